//! Pairs of floats: half precision in one register, single precision in two.

use warpscope_launch::StopKind;

use super::arithmetic::Arithmetic;
use super::comparison::{Combiner, Condition, Extremum, Order, flushed_if};
use super::elements::half_shift;
use super::entry::Entry;
use super::pair::Pair;
use crate::core::Core;
use crate::float::{BF16, F16, F32, Format, Rounding};
use crate::instruction::{Effect, data, vector};
use crate::lanes::{Lanes, lanes, members, select};
use crate::operands::Parts;
use crate::register::{Predicate, Row, Source, after};

pub(super) const ENTRIES: &[Entry] = &[
    ("HADD2 HMUL2 HFMA2", half_arithmetic),
    ("FADD2 FMUL2 FFMA2", single_arithmetic),
    ("FHADD FHFMA", mixed_arithmetic),
    ("HMNMX2 VHMNMX", extremum),
    ("HSET2", |parts| {
        let format = format_of(parts);
        let truth = if parts.has("BF") { format.one() as u32 } else { 0xffff };
        let d = parts.result(1)?;
        let comparison = Comparison::read(parts, format)?;
        data(move |core| {
            let [low, high] =
                comparison.test(core).map(|holds| select(holds, &[truth; 32], &[0; 32]));
            core.write(d, joined(low, high));
        })
    }),
    ("HSETP2", |parts| {
        let format = format_of(parts);
        let needs_both = parts.has("H_AND");
        let [p, q] = [parts.predicate_result()?, parts.predicate_result()?];
        let comparison = Comparison::read(parts, format).filter(|_| !needs_both || !q.is_kept())?;
        data(move |core| {
            let [low, high] = comparison.test(core);
            core.set(q, high);
            core.set(p, if needs_both { low & high } else { low });
        })
    }),
];

fn format_of(parts: &mut Parts) -> Format {
    if parts.has("BF16_V2") { BF16 } else { F16 }
}

#[inline(always)]
fn joined(low: Lanes<u32>, high: Lanes<u32>) -> Lanes<u32> {
    lanes(|lane| high[lane] << 16 | low[lane])
}

fn half_arithmetic(parts: &mut Parts) -> Option<Effect> {
    parts.ignore("MMA");
    let format = format_of(parts);
    let widens = parts.opcode == "HADD2" && parts.has("F32");
    let arithmetic = Arithmetic::read(parts, if widens { F32 } else { format });
    let d = parts.result(1)?;
    let [a, b, c] = Pair::read_for(arithmetic, parts, format)?;
    if widens {
        return widening_sum(arithmetic, d, [a, b]);
    }
    // ptxas loads integer constants this way.
    let fixed = |half| Some(arithmetic.exact([a.fixed(half)?, b.fixed(half)?, c.fixed(half)?]));
    if let Some((low, high)) = fixed(0).zip(fixed(1)) {
        return data(move |core| core.write(d, [(high << 16 | low) as u32; 32]));
    }
    vector!(|core| {
        let mut results = [[0; 32]; 2];
        for (half, result) in results.iter_mut().enumerate() {
            let operands = [a.values(core, half), b.values(core, half), c.values(core, half)];
            *result = arithmetic.on_halves(core, operands);
        }
        core.write(d, joined(results[0], results[1]));
    })
}

/// `HADD2.F32` adds the low halves and gives a single. Mostly one is zero, and that converts the
/// other. For sm_75 ptxas also merges a real sum into it, and how that is rounded is not known.
fn widening_sum(arithmetic: Arithmetic, d: Row, [a, b]: [Pair; 2]) -> Option<Effect> {
    let only_converts =
        [a, b].iter().any(|it| it.fixed(0).is_some_and(|bits| (bits as u16) << 1 == 0));
    let is_half = |single: u32| {
        let half = F16.pack(F32.unpack(single.into()), Rounding::Nearest);
        F32.is_nan(single.into())
            || F32.pack(F16.unpack(half), Rounding::Nearest) == u64::from(single)
    };
    vector!(|core| {
        let operands = [a.as_singles(core), b.as_singles(core), [0; 32]];
        let sums = arithmetic.on_singles(core, operands);
        if !only_converts && !members(core.active).all(|lane| is_half(sums[lane])) {
            core.halt(StopKind::Unsupported, "HADD2.F32 of a sum that is not exact as a half");
        }
        core.write(d, sums);
    })
}

/// The last operand and the result are singles, and the others are halves.
fn mixed_arithmetic(parts: &mut Parts) -> Option<Effect> {
    let format = if parts.has("BF16") { BF16 } else { F16 };
    let arithmetic = Arithmetic::read(parts, F32);
    let d = parts.result(1)?;
    let mut read_half = || {
        let element = half_shift(parts) / 16;
        // The encoding of an immediate has not been seen.
        let operand = parts.float(false).filter(|it| !matches!(it.source, Source::Immediate(_)))?;
        Some(Pair::repeating(operand, format, element))
    };
    let a = read_half()?;
    let b = if arithmetic.is_fused() { Some(read_half()?) } else { None };
    let c = parts.float(false)?;
    vector!(|core| {
        let [a, c] = [a.as_singles(core), c.singles(core)];
        let operands = if let Some(b) = b { [a, b.as_singles(core), c] } else { [a, c, [0; 32]] };
        core.write(d, arithmetic.on_singles(core, operands));
    })
}

fn single_arithmetic(parts: &mut Parts) -> Option<Effect> {
    let arithmetic = Arithmetic::read(parts, F32);
    let d = parts.result(2)?;
    let [a, b, c] = Pair::read_for(arithmetic, parts, F32)?;
    vector!(|core| {
        let mut results = [[0; 32]; 2];
        for (half, result) in results.iter_mut().enumerate() {
            let operands = [a.values(core, half), b.values(core, half), c.values(core, half)];
            *result = arithmetic.on_singles(core, operands);
        }
        core.write(d, results[0]);
        core.write(after(d, 1), results[1]);
    })
}

fn extremum(parts: &mut Parts) -> Option<Effect> {
    let format = format_of(parts);
    let extremum = Extremum::read(parts, format);
    let d = parts.result(1)?;
    let [a, b] = [Pair::read(parts, format)?, Pair::read(parts, format)?];
    let c = if parts.opcode == "VHMNMX" { Some(Pair::read(parts, format)?) } else { None };
    let p = parts.predicate()?;
    data(move |core| {
        let [low, high] = [0, 1].map(|half| {
            let raw = [a.raw(core, half), b.raw(core, half)];
            let mut signs = lanes(|lane| (raw[0][lane] ^ raw[1][lane]).into());
            let mut best = a.values(core, half).map(u64::from);
            for next in [Some(b), c].into_iter().flatten() {
                let next = next.values(core, half).map(u64::from);
                best = extremum.apply(best, next, core.test(p), &signs);
                signs = [0; 32];
            }
            best.map(|bits| bits as u32)
        });
        core.write(d, joined(low, high));
    })
}

#[derive(Clone, Copy)]
struct Comparison {
    condition: Condition,
    combiner: Combiner,
    flushes: bool,
    operands: [Pair; 2],
    other: Predicate,
}

impl Comparison {
    fn read(parts: &mut Parts, format: Format) -> Option<Self> {
        Some(Self {
            condition: Condition::read(parts)?,
            combiner: Combiner::read(parts)?,
            flushes: parts.has("FTZ"),
            operands: [Pair::read(parts, format)?, Pair::read(parts, format)?],
            other: parts.predicate()?,
        })
    }

    /// The lanes in which it holds, for the low and for the high halves.
    fn test(self, core: &mut Core) -> [u32; 2] {
        let format = self.operands[0].format;
        [0, 1].map(|half| {
            let values = self.operands.map(|operand| operand.values(core, half).map(u64::from));
            let [a, b] = values.map(|values| flushed_if(self.flushes, format, values));
            let holds = self.condition.test(Order::of_floats(format, &a, &b));
            self.combiner.apply(holds, core.test(self.other))
        })
    }
}
