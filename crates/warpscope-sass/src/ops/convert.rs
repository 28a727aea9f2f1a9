//! Conversions of one value between types.

use super::elements::{Integer, byte_shift, half_shift};
use super::entry::Entry;
use crate::core::Core;
use crate::float::{BF16, F16, F32, F64, Format, Real, Rounding};
use crate::host_float::{canonical, flushed, narrowed};
use crate::instruction::{Effect, data, vector};
use crate::lanes::{Lanes, lanes};
use crate::operands::{Parts, width};
use crate::register::{Signed, Source};

pub(super) const ENTRIES: &[Entry] = &[
    ("I2F I2FP", integer_to_float),
    ("F2I", float_to_integer),
    ("F2F FRND", float_to_float),
    ("I2I", |parts| {
        let to = integer_type(parts);
        parts.any_of("S32").and(parts.any_of("SAT"))?;
        let d = parts.result(1)?;
        let a = parts.source()?;
        data(move |core| {
            let a = core.read(a);
            core.write(d, a.map(|word| to.clamp((word as i32).into()) as u32));
        })
    }),
];

pub(super) fn integer_type(parts: &mut Parts) -> Integer {
    Integer::read(parts, "U8 S8 U16 S16 U32 S32 U64 S64").unwrap_or(Integer::S32)
}

/// The float that a conversion reads.
#[derive(Clone, Copy)]
pub(super) struct Input {
    format: Format,
    operand: Signed,
    shift: u32,
    flushes: bool,
}

impl Input {
    pub fn read(parts: &mut Parts, format: Format, flushes: bool) -> Option<Self> {
        let shift = half_shift(parts);
        Some(Self { format, operand: parts.float(format == F64)?, shift, flushes })
    }

    /// Those of idle lanes are NaN.
    pub fn reals(self, core: &mut Core) -> Lanes<Real> {
        let Self { format, operand, shift, flushes } = self;
        let values = core.read_sized(operand.source, format == F64);
        core.in_active(|lane| {
            let bits = operand.with_signs(format, values[lane] >> shift);
            format.unpack(if flushes { format.flushed(bits) } else { bits })
        })
    }

    /// The values, if they are doubles that the host may compute with, and none is a NaN.
    #[inline(always)]
    fn doubles_on_host(self, core: &mut Core) -> Option<Lanes<f64>> {
        (core.machine.has_ieee_host && self.format == F64 && self.shift == 0).then_some(())?;
        let bits = self.operand.floats(core, F64);
        Some(lanes(|lane| f64::from_bits(bits[lane])))
            .filter(|all| !all.iter().any(|it| it.is_nan()))
    }

    /// The values, if they are singles and the host may compute with them.
    #[inline(always)]
    pub fn on_host(self, core: &mut Core) -> Option<Lanes<f32>> {
        (core.machine.has_ieee_host && self.format == F32 && self.shift == 0).then_some(())?;
        let bits = self.operand.singles(core);
        let kept = |bits: u32| if self.flushes { flushed(F32, bits) } else { bits };
        Some(lanes(|lane| f32::from_bits(kept(bits[lane]))))
    }
}

#[inline(always)]
fn whole_on_host(values: Lanes<f32>, rounding: Rounding) -> Lanes<f32> {
    match rounding {
        Rounding::Nearest => lanes(|lane| values[lane].round_ties_even()),
        Rounding::Zero => lanes(|lane| values[lane].trunc()),
        Rounding::Down => lanes(|lane| values[lane].floor()),
        Rounding::Up => lanes(|lane| values[lane].ceil()),
    }
}

fn integer_to_float(parts: &mut Parts) -> Option<Effect> {
    let to = parts.modifier(Format::named).unwrap_or(F32);
    let from = integer_type(parts);
    let is_pair = from.width == 64;
    let rounding = parts.rounding();
    let d = parts.result(width(to == F64))?;
    let shift = half_shift(parts) + byte_shift(parts.suffix("B0 B1 B2 B3"));
    let a = match parts.sized_source(is_pair).filter(|_| shift < 32)? {
        // As for a double, an immediate is the upper word.
        Source::Immediate(upper) if is_pair => Source::Immediate(upper << 32),
        other => other,
    };
    let suits_host = to == F32 && rounding == Rounding::Nearest && !is_pair;
    vector!(|core| {
        if suits_host && core.machine.has_ieee_host {
            let words = core.read(a);
            let words = lanes(|lane| from.extend(words[lane] >> shift));
            let singles = match from.is_signed {
                true => lanes(|lane| (words[lane] as i32 as f32).to_bits()),
                false => lanes(|lane| (words[lane] as f32).to_bits()),
            };
            return core.write(d, singles);
        }
        let a = core.read_sized(a, is_pair);
        let number = |bits: u64| match (is_pair, from.is_signed) {
            (true, true) => i128::from(bits as i64),
            (true, false) => i128::from(bits),
            _ => from.get(bits as u32 >> shift, 0).into(),
        };
        let results = core.in_active(|lane| to.pack(Real::integer(number(a[lane])), rounding));
        core.write_sized(d, results, to == F64);
    })
}

fn float_to_integer(parts: &mut Parts) -> Option<Effect> {
    let from = parts.modifier(Format::named).unwrap_or(F32);
    let to = integer_type(parts);
    let rounding = parts.rounding();
    let top_bit = (if to.is_signed { -1 } else { 1 }) << (to.width - 1);
    let for_nan = if parts.has("NTZ") { 0 } else { top_bit };
    let flushes = parts.has("FTZ");
    let d = parts.result(width(to.width == 64))?;
    let a = Input::read(parts, from, flushes)?;
    let [least, most] = [i128::MIN, i128::MAX].map(|bound| to.clamp(bound) as i64);
    vector!(|core| {
        if let Some(singles) = a.on_host(core).filter(|_| to.width <= 32) {
            let whole = whole_on_host(singles, rounding);
            let convert = |it: f32| {
                if it.is_nan() { for_nan as i64 } else { (it as i64).max(least).min(most) }
            };
            return core.write(d, lanes(|lane| convert(whole[lane]) as u32));
        }
        let convert = |real: Real| real.to_integer(rounding).map_or(for_nan, |it| to.clamp(it));
        let results = a.reals(core).map(|real| convert(real) as u64);
        core.write_sized(d, results, to.width == 64);
    })
}

fn float_to_float(parts: &mut Parts) -> Option<Effect> {
    let to = parts.modifier(Format::named).unwrap_or(F32);
    let makes_whole = parts.opcode == "FRND";
    let from = if makes_whole { to } else { parts.modifier(Format::named)? };
    let rounding = parts.rounding();
    let flushes = parts.has("FTZ");
    let d = parts.result(width(to == F64))?;
    let a = Input::read(parts, from, flushes && from == F32)?;
    let narrows_on_host = [F16, BF16].contains(&to) && rounding == Rounding::Nearest;
    let makes_single_on_host = to == F32 && rounding == Rounding::Nearest && !flushes;
    vector!(|core| {
        if makes_single_on_host && let Some(doubles) = a.doubles_on_host(core) {
            return core.write(d, lanes(|lane| (doubles[lane] as f32).to_bits()));
        }
        let results = match a.on_host(core) {
            Some(singles) if to == F64 && !singles.iter().any(|it| it.is_nan()) => {
                lanes(|lane| f64::from(singles[lane]).to_bits())
            }
            Some(singles) if makes_whole => {
                let whole = whole_on_host(singles, rounding);
                lanes(|lane| canonical(whole[lane]).into())
            }
            Some(singles) if narrows_on_host => lanes(|lane| narrowed(to, singles[lane]).into()),
            _ => a.reals(core).map(|real| {
                let bits = to.pack(if makes_whole { real.whole(rounding) } else { real }, rounding);
                if flushes && to == F32 { to.flushed(bits) } else { bits }
            }),
        };
        core.write_sized(d, results, to == F64);
    })
}
