//! Conversions that put two values in one register.

use super::convert::{Input, integer_type};
use super::elements::Integer;
use super::elements::{byte_shift, half_shift};
use super::entry::Entry;
use super::narrow::{Narrow, Narrowing};
use crate::core::Core;
use crate::float::{BF16, F16, F32, Real, Rounding, TF32};
use crate::host_float::narrowed;
use crate::instruction::{Effect, data, vector};
use crate::lanes::{Lanes, lanes};
use crate::operands::Parts;
use crate::register::{Row, Source};

pub(super) const ENTRIES: &[Entry] = &[
    ("F2FP", pack_floats),
    ("I2IP", |parts| {
        let to = Integer::read(parts, "U2 S2 U4 S4 U8 S8 U16 S16")?;
        parts.any_of("S32").and(parts.any_of("SAT"))?;
        let d = parts.result(1)?;
        let sources = [parts.source()?, parts.source()?];
        // Below a byte, the last operand says how many of its bits there is room for.
        if to.width < 8 {
            parts.suffix(if to.width == 4 { "24" } else { "28" });
        }
        let rest = Rest::read(parts)?;
        data(move |core| {
            let convert = |word: u32| to.clamp((word as i32).into()) as u32;
            let [a, b] = sources.map(|source| core.read(source).map(convert));
            let results = packed(rest.words(core), a, b, to.width);
            core.write(d, results);
        })
    }),
    ("F2IP", |parts| {
        let to = Some(integer_type(parts)).filter(|to| to.width == 8)?;
        parts.any_of("F32").and(parts.any_of("NTZ"))?;
        let rounding = parts.rounding();
        let d = parts.result(1)?;
        let inputs = [Input::read(parts, F32, false)?, Input::read(parts, F32, false)?];
        let rest = Rest::read(parts)?;
        data(move |core| {
            let convert = |real: Real| to.clamp(real.to_integer(rounding).unwrap_or(0)) as u32;
            let [a, b] = inputs.map(|input| input.reals(core).map(convert));
            let results = packed(rest.words(core), a, b, to.width);
            core.write(d, results);
        })
    }),
];

/// The half of a third operand that fills the top of a packed result.
#[derive(Clone, Copy)]
struct Rest {
    source: Source,
    shift: u32,
}

impl Rest {
    fn read(parts: &mut Parts) -> Option<Self> {
        let shift = half_shift(parts);
        if parts.remaining() == 0 {
            return Some(Self { source: Source::ZERO, shift });
        }
        // An immediate here is plain bits, but nvdisasm may print it as a float.
        let operand = parts.float(false).filter(|it| !it.negated && !it.absolute)?;
        Some(Self { source: operand.source, shift })
    }

    #[inline(always)]
    fn words(self, core: &mut Core) -> Lanes<u32> {
        let words = core.read(self.source);
        lanes(|lane| words[lane] >> self.shift)
    }
}

#[inline(always)]
fn packed(rest: Lanes<u32>, a: Lanes<u32>, b: Lanes<u32>, width: u32) -> Lanes<u32> {
    let low_bits = (1 << width) - 1;
    lanes(|lane| (rest[lane] << width | a[lane] & low_bits) << width | b[lane] & low_bits)
}

#[inline(always)]
fn narrow(core: &mut Core, narrowing: Narrowing, input: Input) -> Lanes<u32> {
    let Narrowing { to, rounding, stays_finite, rectifies } = narrowing;
    let is_plain = rounding == Rounding::Nearest && !stays_finite && !rectifies;
    match (to, input.on_host(core)) {
        (Narrow::Ordinary(to @ (F16 | BF16)), Some(singles)) if is_plain => {
            lanes(|lane| narrowed(to, singles[lane]))
        }
        _ => input.reals(core).map(|real| narrowing.exact(real)),
    }
}

fn pack_floats(parts: &mut Parts) -> Option<Effect> {
    let to = parts.modifier(Narrow::named).unwrap_or(Narrow::Ordinary(F16));
    let from = parts.modifier(Narrow::named).unwrap_or(Narrow::Ordinary(F32));
    let layouts = match to {
        Narrow::Ordinary(TF32) => "PACK_B",
        _ if to.width() > 16 => return None,
        _ => "PACK_AB PACK_AB_MERGE_C UNPACK_B UNPACK_B_MERGE_C MERGE_C",
    };
    let layout = parts.any_of(layouts)?;
    let [stays_finite, rectifies] = ["SATFINITE", "RELU"].map(|name| parts.has(name));
    let narrowing = Narrowing { to, rounding: parts.rounding(), stays_finite, rectifies };
    let d = parts.result(1)?;
    if layout.starts_with("UNPACK") {
        return convert_pair(parts, d, from, narrowing);
    }
    let Narrow::Ordinary(from) = from else { return None };
    let a =
        if layout.starts_with("PACK_AB") { Some(Input::read(parts, from, false)?) } else { None };
    let b = Input::read(parts, from, false)?;
    if layout == "PACK_B" {
        return data(move |core| {
            let results = narrow(core, narrowing, b);
            core.write(d, results);
        });
    }
    let rest = Rest::read(parts)?;
    vector!(|core| {
        let rest = rest.words(core);
        let high = if let Some(a) = a { narrow(core, narrowing, a) } else { rest };
        let low = narrow(core, narrowing, b);
        core.write(d, packed(rest, high, low, to.width()));
    })
}

/// Converts two values that share a register.
fn convert_pair(parts: &mut Parts, d: Row, from: Narrow, narrowing: Narrowing) -> Option<Effect> {
    let shift = half_shift(parts).max(byte_shift(parts.suffix("B0 B1 B2 B3")));
    let b = parts.float(false).filter(|_| from.width() <= 16)?;
    let unpack = move |bits: u32| match from {
        Narrow::Ordinary(format) => format.unpack(b.with_signs(format, bits.into())),
        _ => from.unpack(bits),
    };
    if (b.negated || b.absolute) && !matches!(from, Narrow::Ordinary(_)) {
        return None;
    }
    let rest = Rest::read(parts)?;
    data(move |core| {
        let words = core.read(b.source);
        let convert = |bits: u32| narrowing.exact(unpack(bits));
        let [high, low] = [from.width(), 0].map(|up| words.map(|it| convert(it >> shift >> up)));
        let results = packed(rest.words(core), high, low, narrowing.to.width());
        core.write(d, results);
    })
}
