//! Constants at which arithmetic changes its behaviour.

use warpscope_interp::{Class, Domain};

use warpscope_check::Random;

pub(crate) fn mask(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// The ends of the signed and unsigned ranges, where negating, rounding and clamping go wrong.
pub(super) fn extreme(random: &mut Random, bits: u32) -> u64 {
    let least = 1u64 << (bits - 1);
    random.pick(&[least, least, least - 1, least - 1, least + 1, mask(bits), mask(bits), 0, 1])
}

/// The widths of a float class: in all, and of the fraction.
pub(crate) fn widths(class: Class) -> Option<(u32, u32)> {
    Some(match class {
        Class::F8 => (8, 2),
        Class::F16 => (16, 10),
        Class::Bf16 => (16, 7),
        Class::F32 => (32, 23),
        Class::F64 => (64, 52),
        _ => return None,
    })
}

fn float(random: &mut Random, (bits, fraction_bits): (u32, u32)) -> u64 {
    let top = mask(bits - 1 - fraction_bits);
    let exponent = match random.below(12) {
        0 => 0,
        1 => random.pick(&[top, top, top - 1, 1]),
        2 => random.below(top),
        3 | 4 => top / 2 + random.pick(&[7, 8, 15, 16, 23, 24, 31, 32, 63, 64]),
        _ => top / 2 - 3 + random.below(10),
    };
    let fraction = match random.below(8) {
        0..=2 => 0,
        3 => random.pick(&[1, u64::MAX]),
        4 | 5 => random.below(8) << fraction_bits.saturating_sub(3),
        _ => random.bits(),
    };
    random.below(2) << (bits - 1)
        | exponent.min(top) << fraction_bits
        | fraction & mask(fraction_bits)
}

/// A float that identities are about, in each element: 0, 1, 2, a half or infinity, of either sign.
pub(super) fn special_float(random: &mut Random, class: Class, bits: u32) -> u64 {
    let Some((width, fraction_bits)) = widths(class) else { return random.below(2) };
    let top = mask(width - 1 - fraction_bits);
    let exponent =
        random.pick(&[0, 0, 0, top / 2, top / 2, top / 2, top / 2 + 1, top / 2 - 1, top]);
    let element = u64::from(random.percent(30)) << (width - 1) | exponent << fraction_bits;
    (0..bits).step_by(width as usize).fold(0, |all, shift| all | element << shift)
}

pub(crate) fn constant(random: &mut Random, class: Class, bits: u32, domain: Domain) -> u64 {
    if let Some(widths) = widths(class) {
        return (0..bits)
            .step_by(widths.0 as usize)
            .fold(0, |all, shift| all | float(random, widths) << shift);
    }
    let count = |random: &mut Random| match random.below(10) {
        0..=3 => random.pick(&[0, 1, 7, 8, 15, 16, 24, 30, 31, 31, 32, 32, 33, 63, 64]),
        4..=8 => random.below(32),
        _ => random.below(72),
    };
    match domain {
        _ if class == Class::Predicate => random.below(2),
        Domain::Count if random.percent(90) => count(random),
        Domain::Within(limit) if random.percent(90) => count(random) & u64::from(limit),
        Domain::Within(limit) => random.integer(bits) & u64::from(limit),
        Domain::Table => random.below(256),
        Domain::Divisor => {
            Some(random.integer(bits)).filter(|&it| it != 0 && it != mask(bits)).unwrap_or(3)
        }
        _ => random.integer(bits),
    }
}
