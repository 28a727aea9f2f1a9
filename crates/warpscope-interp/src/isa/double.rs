//! Double precision on the host's vector unit, rounded to nearest. NaNs are left to the exact path.

use super::semantics::{Wide, across_lanes};

#[inline(always)]
fn unless_nan(result: f64) -> (u64, bool) {
    (result.to_bits(), !result.is_nan())
}

/// `negation` is the sign bit for a subtraction.
pub(super) fn sum(negation: u64) -> Wide {
    across_lanes(move |&[a, b, ..]| unless_nan(f64::from_bits(a) + f64::from_bits(b ^ negation)))
}

pub(super) fn fused() -> Wide {
    across_lanes(|&[a, b, c, _]| {
        unless_nan(f64::from_bits(a).mul_add(f64::from_bits(b), f64::from_bits(c)))
    })
}

pub(super) fn from_single() -> Wide {
    across_lanes(|&[a, ..]| unless_nan(f32::from_bits(a as u32).into()))
}
