//! The functions that PTX declares and the driver supplies: `printf`, `assert`, `malloc` and `free`.

use warpscope_launch::{HeapBlock, Printed, Stop, StopKind};

use super::format::{self, Arguments};
use crate::kernel::Passed;
use crate::lanes;
use crate::layout::{Placed, Space};
use crate::lower::{Builder, Lowered};
use crate::machine::Context;
use crate::memory::Contents;
use crate::value::{Cause, Flaw, Value};

/// Well above CUDA's default of 8 MiB, which a program may have raised.
const HEAP_BYTES: u64 = 128 << 20;
const MOST_PRINTED_BYTES: usize = 64 << 20;
const LONGEST_STRING: u64 = 1 << 20;
/// One call takes as long as so many plain instructions of a whole warp.
const STEPS_PER_CALL: u64 = 64;

/// Takes the bits of the arguments, and gives the result.
type SystemCall = fn(&mut Context, usize, &[u64]) -> Result<Value, Stop>;

pub(super) fn lower(
    builder: &mut Builder,
    name: &str,
    arguments: &[Passed],
    results: &[Passed],
) -> Lowered<()> {
    let call: SystemCall = match (name, arguments.len()) {
        ("vprintf", 2) => print,
        ("__assertfail", 5) => fail_assertion,
        ("malloc", 1) => allocate,
        ("free", 1) => free,
        _ => return Err(format!("{name}, which this module does not define")),
    };
    let arguments = arguments.to_vec();
    let result = results.first().copied();
    builder.emit(move |cx| {
        for lane in lanes::each(cx.lanes) {
            let mut bits = Vec::new();
            for &argument in &arguments {
                let value = cx.take_passed(argument, lane).words().next().unwrap_or_default();
                bits.push(cx.steer_value(value, lane, "the argument")?);
            }
            let mut returned = Contents::exact(vec![0; 8]);
            returned.set(0, 8, call(cx, lane, &bits)?);
            if let Some(result) = result {
                cx.put_passed(result, lane, returned);
            }
            cx.charge(STEPS_PER_CALL);
        }
        Ok(())
    });
    Ok(())
}

/// One thread's view of what it passes to `printf`.
struct Reader<'c, 'a, 'r> {
    cx: &'c mut Context<'a, 'r>,
    lane: usize,
    next: u64,
    count: u64,
    /// The gravest reason why another run may read something else.
    doubt: Cause,
}

impl Reader<'_, '_, '_> {
    fn read(&mut self, address: u64, size: usize) -> Result<u64, Stop> {
        let location = self.cx.locate_at(Space::Generic, address, self.lane, size, 1)?;
        let value = self.cx.read(&self.cx.agent(self.lane), location, size)?.value(0, size);
        let cause = value.cause_as_bits();
        if cause.flaw().is_undefined() {
            return Err(self.cx.misuse(cause, self.lane, "what is printed"));
        }
        self.doubt = self.doubt.graver(cause);
        Ok(value.bits)
    }
}

impl Arguments for Reader<'_, '_, '_> {
    fn next(&mut self, size: usize) -> Result<u64, Stop> {
        let address = self.next.next_multiple_of(size as u64);
        self.next = address + size as u64;
        self.count += 1;
        self.read(address, size)
    }

    fn string(&mut self, address: u64, most_bytes: Option<usize>) -> Result<Vec<u8>, Stop> {
        let mut bytes = Vec::new();
        for offset in 0..most_bytes.map_or(LONGEST_STRING, |most| most as u64) {
            match self.read(address.wrapping_add(offset), 1)? {
                0 => break,
                byte => bytes.push(byte as u8),
            }
        }
        Ok(bytes)
    }

    fn note_address(&mut self) {
        self.doubt = self.doubt.graver(self.cx.cause(Flaw::Machine));
    }
}

fn reader<'c, 'a, 'r>(cx: &'c mut Context<'a, 'r>, lane: usize, next: u64) -> Reader<'c, 'a, 'r> {
    // So far from the end of the address space, no sum below overflows.
    Reader { cx, lane, next: next.min(u64::MAX >> 1), count: 0, doubt: Cause::NONE }
}

/// Returns how many arguments it took, as CUDA's `printf` does.
fn print(cx: &mut Context, lane: usize, arguments: &[u64]) -> Result<Value, Stop> {
    if arguments[0] == 0 {
        return Ok(Value::exact(u32::MAX.into()));
    }
    let mut reader = reader(cx, lane, arguments[1]);
    let pattern = reader.string(arguments[0], None)?;
    let text = String::from_utf8_lossy(&format::printf(&pattern, &mut reader)?).into_owned();
    let Reader { count, doubt, .. } = reader;
    cx.run.printed_bytes += text.len() + size_of::<Printed>();
    if cx.run.printed_bytes > MOST_PRINTED_BYTES {
        return Err(cx.stop(StopKind::Limit, lane, "the kernel prints more than 64 MiB"));
    }
    let thread = Some(cx.run.setting.grid.thread(cx.warp.id, lane));
    cx.run.printed.push(Printed { thread, text, is_fixed: doubt == Cause::NONE });
    Ok(Value::exact(count))
}

fn fail_assertion(cx: &mut Context, lane: usize, arguments: &[u64]) -> Result<Value, Stop> {
    let mut reader = reader(cx, lane, 0);
    let mut text = |index: usize| {
        Ok(String::from_utf8_lossy(&reader.string(arguments[index], None)?).into_owned())
    };
    let (condition, file, function) = (text(0)?, text(1)?, text(3)?);
    let line = arguments[2] as u32;
    Err(cx.stop(
        StopKind::Trap,
        lane,
        format!("{file}:{line}: {function}: assertion `{condition}` failed"),
    ))
}

fn allocate(cx: &mut Context, lane: usize, arguments: &[u64]) -> Result<Value, Stop> {
    let global = &mut *cx.run.global;
    if arguments[0] > HEAP_BYTES - global.heap_bytes {
        return Ok(Value::flawed(0, cx.cause(Flaw::Machine)));
    }
    let size = arguments[0] as usize;
    let address = global.reserve_private(size);
    global
        .insert(Placed { name: "a block from malloc".into(), address, size, alignment: None })?
        .is_heap = true;
    global.heap_bytes += size as u64;
    let thread = cx.run.setting.grid.thread(cx.warp.id, lane);
    cx.run.allocated.push(HeapBlock { thread, address, size_bytes: arguments[0] });
    Ok(Value::exact(address))
}

fn free(cx: &mut Context, lane: usize, arguments: &[u64]) -> Result<Value, Stop> {
    let global = &mut *cx.run.global;
    if global.get(arguments[0]).is_some_and(|region| region.is_heap) {
        let region = global.remove(arguments[0]);
        global.heap_bytes -= region.as_ref().map_or(0, |region| region.placed.size as u64);
        cx.run.freed.extend(region.map(|region| (arguments[0], region)));
    } else if arguments[0] != 0 {
        return Err(cx.undefined(lane, "free of an address that is not a live block from malloc"));
    }
    Ok(Value::exact(0))
}
