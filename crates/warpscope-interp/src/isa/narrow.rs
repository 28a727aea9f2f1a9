//! `cvt` to and from the floats of four and six bits, the scales `ue8m0`, and tf32.

use super::mode::{Mode, pair};
use super::semantics::{Computed, Entry, Flow, Semantics};
use super::spelling::Spelling;
use crate::float::{Format, Round, Tiny};
use crate::types::{F32, Type};

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        opcodes: "cvt",
        forms: &[("approx", 80, "cvt.rna.tf32.f32")],
        decode: |spelling| spelling.flag("tf32").then(|| to_tf32(spelling))?,
    },
    Entry { opcodes: "cvt", forms: &[], decode: tiny },
    Entry { opcodes: "cvt", forms: &[], decode: scales },
];

/// The low bits of a register that are no part of a tf32 value.
pub(crate) const TF32_UNUSED: u64 = 0x1fff;
const SCALE_NAN: u64 = 0xff;
const SCALE_BIAS: i32 = 127;

/// Rounds a single that is not a NaN.
pub(crate) fn round_to_tf32(bits: u64, round: Round) -> u64 {
    let half = TF32_UNUSED.div_ceil(2);
    let bias = match round {
        Round::NearestTiesToAway => half,
        Round::NearestTiesToEven => half - 1 + bits / (2 * half) % 2,
        _ => 0,
    };
    (bits + bias) & !TF32_UNUSED
}

/// From a spelling whose `.tf32` has been taken.
pub(crate) fn to_tf32(spelling: &mut Spelling) -> Option<Semantics> {
    (spelling.ty()? == F32).then_some(())?;
    let round =
        if spelling.flag("rna") { Round::NearestTiesToAway } else { spelling.rounding()? };
    let stays_finite = spelling.flag("satfinite");
    let mode = Mode::new(F32, false, false, spelling.flag("relu"))?;
    let format = Format::F32;
    let semantics = Semantics::new(F32, &[F32], move |&[a, ..]| {
        let a = a & format.mask();
        if format.is_nan(a) {
            return mode.finish_exact(a);
        }
        let rounded = round_to_tf32(a, round);
        let limit = if stays_finite { format.largest() & !TF32_UNUSED } else { u64::MAX };
        mode.finish_exact(rounded & format.sign() | format.magnitude(rounded).min(limit))
    });
    Some(semantics.flowing(Flow::Floats))
}

/// Takes the types of a conversion between a pair that `read` knows and an ordinary type. The flag
/// says whether the pair is the result.
fn sides<T>(spelling: &mut Spelling, read: impl Fn(&str) -> Option<T>) -> Option<(T, Type, bool)> {
    let is_first = |word| read(word).map(|_| true).or(Type::named(word).map(|_| false));
    let is_result = spelling.clone().take(is_first)?;
    Some((spelling.take(read)?, spelling.ty()?, is_result))
}

/// Two floats, from two registers or from the halves of one, to two codes of `width` bits.
fn encode_pair(
    from: Type,
    width: u32,
    encode: impl Fn(f64) -> u64 + Clone + Send + Sync + 'static,
) -> Option<Semantics> {
    let format = from.format()?;
    let is_pair = matches!(from, Type::FloatPair(_));
    let inputs = &[from; 2][usize::from(is_pair)..];
    Some(
        Semantics::new(Type::Bits(2 * width), inputs, move |&[a, b, ..]| {
            let [high, low] = if is_pair { [a >> format.bits(), a] } else { [a, b] };
            encode(format.as_f64(high)) << width | encode(format.as_f64(low))
        })
        .in_registers(),
    )
}

fn decode_pair(
    mode: Mode,
    width: u32,
    decode: impl Fn(u64) -> f64 + Clone + Send + Sync + 'static,
) -> Semantics {
    Semantics::new(mode.ty, &[Type::Bits(2 * width)], move |&[a, ..]| -> Computed {
        let half =
            |code: u64| mode.finish_exact(mode.format.round_f64(decode(code % (1 << width))));
        pair(half(a), half(a >> width), mode.format.bits())
    })
    .in_registers()
}

fn tiny(spelling: &mut Spelling) -> Option<Semantics> {
    let (tiny, other, is_result) = sides(spelling, |word| Tiny::named(word.strip_suffix("x2")?))?;
    spelling.flag("rn").then_some(())?;
    spelling.flag("satfinite");
    let rectifies = spelling.flag("relu");
    let width = tiny.bits().next_power_of_two();
    if is_result {
        return encode_pair(other, width, move |value| {
            let is_cut = rectifies && value.is_sign_negative() && !value.is_nan();
            if is_cut { 0 } else { tiny.nearest(value) }
        });
    }
    Some(decode_pair(Mode::new(other, false, false, rectifies)?, width, move |it| tiny.as_f64(it)))
}

/// The value of a `ue8m0`.
pub(crate) fn scale_as_f64(code: u64) -> f64 {
    if code == SCALE_NAN { f64::NAN } else { 2f64.powi(code as i32 - SCALE_BIAS) }
}

fn scales(spelling: &mut Spelling) -> Option<Semantics> {
    let ((), other, is_result) = sides(spelling, |word| (word == "ue8m0x2").then_some(()))?;
    let rounds_up = spelling.rounding()? == Round::TowardPositive;
    if !is_result {
        return Some(decode_pair(Mode::new(other, false, false, false)?, 8, scale_as_f64));
    }
    let largest = if spelling.flag("satfinite") { SCALE_NAN - 1 } else { SCALE_NAN };
    encode_pair(other, 8, move |value| {
        if value.is_nan() {
            return SCALE_NAN;
        }
        let below =
            Format::F32.magnitude(Format::F32.round_f64(value)) >> Format::F32.fraction_bits();
        (below + u64::from(rounds_up && value.abs() > scale_as_f64(below))).min(largest)
    })
}
