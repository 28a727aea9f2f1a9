//! `atom` and `red`.

use warpscope_ptx::Operand;

use super::spaces::{access, shape, without_hints};
use crate::flow::{self, Operands};
use crate::isa::{self, Semantics, Spelling};
use crate::kernel::{Register, SINK};
use crate::lower::{Builder, Lowered, Lowering, known};
use crate::machine::{Access, Context, Element, Update};
use crate::race::{Kind, Nature, Scope};
use crate::types::{F32, Type};
use crate::value::Value;

pub(super) const LOWERINGS: &[(&str, Lowering)] = &[("atom red", atomic)];

enum Operation {
    /// What it computes from the old value and the operand, in shared and in global memory.
    Compute(Box<[Semantics; 2]>),
    Exchange,
    CompareAndSwap,
}

struct Atomic {
    operation: Operation,
    ty: Type,
    is_float_sum: bool,
    is_counter: bool,
    /// For each operand, a register for each element.
    operands: Vec<Vec<Register>>,
}

/// The meaning of an instruction on registers.
pub(super) fn like(mnemonic: &str) -> Lowered<Semantics> {
    known(isa::decode(&Spelling::from_words(mnemonic, &[])))
}

pub(crate) fn computation(name: &str, ty: Type, flushes: bool) -> Lowered<Semantics> {
    let counter =
        |next: fn(u64, u64) -> u64| Semantics::new(ty, &[ty; 2], move |&[a, b, ..]| next(a, b));
    match name {
        "inc" => Ok(counter(|old, limit| if old >= limit { 0 } else { old + 1 })),
        "dec" => Ok(counter(|old, limit| if old == 0 || old > limit { limit } else { old - 1 })),
        "add" if flushes => like("add.rn.ftz.f32"),
        "add" if ty.format().is_some() => like(&format!("add.rn.{ty}")),
        _ => like(&format!("{name}.{ty}")),
    }
}

pub(crate) fn kind(builder: &mut Builder, name: &str, ty: Type, operand: &Operand) -> Kind {
    let family = match (name, operand) {
        ("cas", _) => return Kind::CompareAndSwap,
        ("add", _) if ty.format().is_some() => return Kind::FloatSum,
        ("and" | "or" | "xor" | "add", _) => format!("{name} {}", ty.bits()),
        ("min" | "max", _) => format!("{name} {ty}"),
        ("inc" | "dec", Operand::Integer(limit)) => format!("{name} {limit}"),
        _ => return Kind::Exchange,
    };
    let families = &mut builder.unit.commuting;
    let index = families.iter().position(|known| *known == family).unwrap_or_else(|| {
        families.push(family);
        families.len() - 1
    });
    u8::try_from(index).map_or(Kind::Exchange, Kind::Commuting)
}

fn atomic(builder: &mut Builder, spelling: &mut Spelling, operands: &[Operand]) -> Lowered<()> {
    let (destination, operands) = match (spelling.opcode, without_hints(spelling, operands)) {
        ("atom", [destination, rest @ ..]) => (Some(destination), rest),
        (_, operands) => (None, operands),
    };
    let name = known(spelling.one_of("and or xor cas exch add inc dec min max"))?;
    let (ty, count) = shape(spelling)?;
    let (address, values) = known(operands.split_first())?;
    known((values.len() == 1 + usize::from(name == "cas")).then_some(()))?;
    let stated = access(builder, spelling, address, ty)?;
    let scope = stated.nature.scope.or(Some(Scope::Gpu));
    let access =
        Access { nature: Nature { kind: kind(builder, name, ty, &values[0]), scope }, ..stated };

    // Single-precision subnormals are flushed in global memory, and kept in shared memory.
    let flushes = !spelling.flag("noftz") && ty == F32;
    let operation = match name {
        "exch" => Operation::Exchange,
        "cas" => Operation::CompareAndSwap,
        _ => Operation::Compute(Box::new([
            computation(name, ty, false)?,
            computation(name, ty, flushes)?,
        ])),
    };
    let operands = values.iter().map(|it| builder.sources(it, ty)).collect::<Lowered<Vec<_>>>()?;
    let outputs = destination.map_or(Ok(vec![SINK; count]), |it| builder.destinations(it))?;
    known((outputs.len() == count && operands.iter().all(|it| it.len() == count)).then_some(()))?;
    let is_awaited = destination.is_some_and(|it| !builder.is_never_read(it));
    builder.unit.kernel.has_strong_reads |= is_awaited;
    if !is_awaited {
        let operation = builder.next_operation();
        builder.unit.kernel.unawaited.insert(operation);
    }
    let is_float_sum = access.nature.kind == Kind::FloatSum;
    let is_counter = matches!(name, "add" | "inc" | "dec") && !is_float_sum;
    let atomic = Atomic { operation, ty, is_float_sum, is_counter, operands };
    builder.emit(move |cx| {
        cx.update(&access, &outputs, is_awaited, |cx, element| atomic.update(cx, element))
    });
    Ok(())
}

impl Atomic {
    fn update(&self, cx: &Context, element: &Element) -> Update {
        let size = self.ty.bits() as usize / 8;
        let operand = |which: usize, index: usize| {
            cx.value(self.operands[which][index], element.lane).extract(0, size)
        };
        let old = element.olds[element.index];
        let first = operand(0, element.index);
        let new = match &self.operation {
            Operation::Exchange => first,
            Operation::CompareAndSwap => {
                let pairs =
                    element.olds.iter().enumerate().map(|(index, &old)| [old, operand(0, index)]);
                let is_equal = pairs.clone().all(|[old, expected]| old.bits == expected.bits);
                let doubt = Value::derived(0, pairs.flatten()).cause_as_bits();
                if is_equal { operand(1, element.index) } else { old }.with(doubt, u64::MAX)
            }
            Operation::Compute(semantics) => {
                let operands = Operands::distinct([old, first, Value::exact(0), Value::exact(0)]);
                flow::apply(&semantics[usize::from(element.is_global)], &operands, cx.site())[0]
            }
        };
        Update {
            new,
            sum: self.ty.format().filter(|_| self.is_float_sum).map(|format| (format, first)),
            counts: self.is_counter && new.extract(0, size).bits != old.bits,
        }
    }
}
