//! `vprintf`, `__assertfail`, `malloc` and `free`. Arguments come from R4 on, and results go there.

use warpscope_launch::{HeapBlock, Printed, Stop, StopKind};

use super::printf::{self, string_at};
use crate::core::Core;
use crate::lanes::members;
use crate::machine::Machine;
use crate::memory::window;
use crate::register::{Row, Source};

const FIRST_ARGUMENT: Row = 4;
const MOST_PRINTED_BYTES: usize = 64 << 20;
/// What keeping a call's text costs, beside the text.
const BYTES_PER_PRINT: usize = size_of::<Printed>();
/// A GPU's heap has 8 MiB unless the program asks for more.
const HEAP_BYTES: u64 = 1 << 30;
/// Blocks are rounded to this and lie this far apart, so that an access past one faults.
const HEAP_GRANULE: u64 = 256;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Function {
    Print,
    FailAssertion,
    Allocate,
    Free,
}

impl Function {
    pub fn named(symbol: &str) -> Option<Self> {
        match symbol {
            "vprintf" => Some(Self::Print),
            "__assertfail" => Some(Self::FailAssertion),
            "malloc" => Some(Self::Allocate),
            "free" => Some(Self::Free),
            _ => None,
        }
    }
}

/// Runs a function in the active lanes. The error is the name of one that is not modelled.
pub(crate) fn call(core: &mut Core, function: Result<Function, &str>) {
    let function = match function {
        Ok(function) => function,
        Err(name) => {
            return core.halt(StopKind::Unsupported, format!("the driver's function {name}"));
        }
    };
    core.machine.note_change();
    let pairs = [0, 2, 4, 6].map(|index| core.read_pair(Source::Register(FIRST_ARGUMENT + index)));
    let mut results = [0; 32];
    for lane in members(core.active) {
        let arguments = pairs.each_ref().map(|pair| pair[lane]);
        let result = match function {
            Function::Print => print(core, lane, arguments[0], arguments[1]),
            Function::FailAssertion => Err(failed_assertion(core, lane, arguments)),
            Function::Allocate => {
                let thread = core.thread_in_launch(lane);
                allocate(core.machine, thread, arguments[0])
            }
            Function::Free => free(core.machine, arguments[0]),
        };
        results[lane] = core.report_in(lane, result).unwrap_or_default();
        if core.stop.is_some() {
            return;
        }
    }
    core.write_pair(FIRST_ARGUMENT, results);
}

/// Gives the number of arguments, as CUDA's `printf` does.
fn print(core: &mut Core, lane: usize, format: u64, arguments: u64) -> Result<u64, Stop> {
    if format == 0 {
        return Ok(u64::MAX);
    }
    let formatted = printf::format(core, lane, format, arguments)?;
    core.machine.printed_bytes += BYTES_PER_PRINT + formatted.text.len();
    if core.machine.printed_bytes > MOST_PRINTED_BYTES {
        return Err(Stop::new(StopKind::Limit, "the kernel printed more than 64 MiB"));
    }
    let thread = Some(core.thread_in_launch(lane));
    let text = String::from_utf8_lossy(&formatted.text).into_owned();
    core.machine.printed.push(Printed { thread, text, is_fixed: !formatted.shows_address });
    Ok(formatted.argument_count)
}

fn failed_assertion(
    core: &mut Core,
    lane: usize,
    [condition, file, line, function]: [u64; 4],
) -> Stop {
    let [condition, file, function] = [condition, file, function].map(|address| {
        String::from_utf8_lossy(&string_at(core, lane, address, usize::MAX)).into_owned()
    });
    let line = line as u32;
    Stop::new(StopKind::Trap, format!("{file}:{line}: {function}: assertion `{condition}` failed"))
}

fn charge(size_bytes: u64) -> u64 {
    size_bytes.clamp(1, 2 * HEAP_BYTES).next_multiple_of(HEAP_GRANULE)
}

/// Addresses are never used again, so that a use after `free` faults.
fn allocate(machine: &mut Machine, thread: u64, size_bytes: u64) -> Result<u64, Stop> {
    let heap = &mut machine.heap;
    let address = window::HEAP + heap.next_offset;
    if heap.live_bytes + charge(size_bytes) > HEAP_BYTES || address + HEAP_BYTES >= window::DRIVER {
        return Ok(0);
    }
    machine.global.allocate(address, size_bytes)?;
    heap.allocated.push(HeapBlock { thread, address, size_bytes });
    heap.live_bytes += charge(size_bytes);
    heap.next_offset += charge(size_bytes) + HEAP_GRANULE;
    Ok(address)
}

fn free(machine: &mut Machine, address: u64) -> Result<u64, Stop> {
    if address != 0 {
        let is_in_heap = (window::HEAP..window::DRIVER).contains(&address);
        let size_bytes =
            is_in_heap.then(|| machine.global.free(address)).flatten().ok_or_else(|| {
                Stop::new(
                    StopKind::Fault,
                    format!("cannot free {address:#x}, which malloc did not give"),
                )
            })?;
        machine.heap.live_bytes -= charge(size_bytes);
    }
    Ok(0)
}
