//! Single precision on the host's vector unit, rounded to nearest. NaNs are left to the exact path.

use super::semantics::{Wide, across_lanes};

#[inline(always)]
fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

#[inline(always)]
fn unless_nan(result: f32) -> (u64, bool) {
    (result.to_bits().into(), !result.is_nan())
}

/// `negation` is the sign bit for a subtraction.
pub(super) fn sum(negation: u64) -> Wide {
    across_lanes(move |&[a, b, ..]| unless_nan(single(a) + single(b ^ negation)))
}

pub(super) fn product(may_fuse: bool) -> Wide {
    across_lanes(move |&[a, b, ..]| {
        let exact = f64::from(single(a)) * f64::from(single(b));
        let (bits, is_number) = unless_nan(exact as f32);
        (bits, is_number & (!may_fuse | (f64::from(exact as f32) == exact)))
    })
}

pub(super) fn fused() -> Wide {
    across_lanes(|&[a, b, c, _]| unless_nan(single(a).mul_add(single(b), single(c))))
}

pub(super) fn from_double() -> Wide {
    across_lanes(|&[a, ..]| unless_nan(f64::from_bits(a) as f32))
}
