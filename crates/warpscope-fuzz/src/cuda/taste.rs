//! What one program draws from.

use warpscope_check::Random;

use super::intrinsic::{FAMILIES, Intrinsic};
use super::tree::Binary::{self, *};
use super::value::{INT, Type, UINT, Value};

/// The probabilities behind a program, drawn afresh for each so that rare mixtures turn up.
pub(super) struct Taste {
    /// The types of variables and casts.
    pub types: Vec<Type>,
    pub operators: Vec<Binary>,
    pub intrinsics: Vec<&'static Intrinsic>,
    /// That an operand is a constant, in percent.
    pub constant: u32,
    /// That an operation is a call of an intrinsic, or of a function that is not inlined.
    pub call: u32,
    pub outlined: u32,
    /// That a float which is loaded is such a value as zero or NaN.
    pub special: u32,
    /// That a variable is an array.
    pub array: u32,
    /// Weights of a first value: a constant, the same in all threads, or the thread's own.
    pub origins: [u32; 3],
}

impl Taste {
    pub fn draw(random: &mut Random) -> Self {
        let mut types = vec![INT, UINT];
        for (bits, chance) in [(8, 45), (16, 55), (64, 60), (128, 15)] {
            if random.percent(chance) {
                types.extend([Type::Signed(bits), Type::Unsigned(bits)]);
            }
        }
        for (floats, chance) in [
            (&[Type::Float][..], 35),
            (&[Type::Double], 12),
            (&[Type::Half], 14),
            (&[Type::Bfloat], 6),
            (&[Type::Half, Type::Bfloat], 5),
            (&[Type::Half, Type::Half2], 6),
            (&[Type::Bfloat, Type::Bfloat2], 4),
        ] {
            // Twice, since the integers come in pairs.
            types.extend(floats.repeat(if random.percent(chance) { 2 } else { 0 }));
        }
        let mut operators = vec![Add, Subtract];
        for (operator, chance) in [
            (Multiply, 60),
            (And, 70),
            (Or, 60),
            (Xor, 50),
            (ShiftLeft, 60),
            (ShiftRight, 70),
            (Divide, 12),
            (Remainder, 10),
        ] {
            operators.extend(random.percent(chance).then_some(operator));
        }
        Self {
            intrinsics: intrinsics(random, &types),
            types,
            operators,
            constant: random.pick(&[15, 25, 40]),
            call: random.pick(&[10, 20, 45]),
            outlined: random.pick(&[0, 0, 0, 0, 0, 0, 0, 4]),
            special: random.pick(&[0, 0, 30]),
            array: random.pick(&[0, 15, 15, 50]),
            origins: random.pick(&[[1, 1, 4], [0, 0, 1], [4, 1, 1], [1, 4, 1], [1, 0, 1]]),
        }
    }
}

/// A few of each family that the program uses, so that each meets the others often.
fn intrinsics(random: &mut Random, types: &[Type]) -> Vec<&'static Intrinsic> {
    let is_at_hand = |ty: &Type| {
        ty.is_integer() && ty.bits() <= 32
            || types.contains(ty)
            || *ty == Type::Float && types.iter().any(|it| it.is_narrow_float())
    };
    let mut chosen = Vec::new();
    for family in FAMILIES.iter() {
        let fits = |it: &&Intrinsic| it.parameters.iter().all(is_at_hand) && is_at_hand(&it.result);
        let fitting: Vec<_> = family.members.iter().filter(fits).collect();
        if !fitting.is_empty() && random.percent(family.chance) {
            chosen.extend((0..random.between(2, 6)).map(|_| random.pick(&fitting)));
        }
    }
    chosen
}

/// `special` is the chance, in percent, that a float is such a value as zero or NaN.
pub(super) fn draw_value(random: &mut Random, ty: Type, special: u32) -> Value {
    if ty.is_integer() {
        let low = u128::from(random.integer(ty.bits().min(64)));
        let high = if ty.bits() > 64 && random.percent(60) { random.integer(64) } else { 0 };
        return Value::wrapped(ty, u128::from(high) << 64 | low);
    }
    if ty.lane() != ty {
        let [low, high] = [(); 2].map(|()| draw_value(random, ty.lane(), special).bits);
        return Value::wrapped(ty, high << 16 | low);
    }
    if random.percent(special) {
        return draw_special(random, ty);
    }
    std::iter::repeat_with(|| draw_float(random, ty)).flatten().next().expect("it has no end")
}

/// Where an identity of real numbers fails for floats. Fast maths leaves only halves' subnormals fixed.
fn draw_special(random: &mut Random, ty: Type) -> Value {
    let tiny = ty.least_normal() / if ty == Type::Half { 4.0 } else { 1.0 };
    let size = random.pick(&[0.0, 0.0, 1.0, f64::INFINITY, f64::NAN, f64::NAN, tiny]);
    Value::rounded(ty, random.pick(&[size, -size]))
}

/// `None` if the type does not hold the number that was drawn.
fn draw_float(random: &mut Random, ty: Type) -> Option<Value> {
    let sign = random.pick(&[1.0, 1.0, -1.0]);
    let number = match random.below(100) {
        0..=34 => random.below(9) as f64,
        35..=59 => random.below(64) as f64 / 4.0,
        60..=79 => 2f64.powi(random.pick(&[-4, -1, -1, 7, 8, 11, 15, 16, 23, 24, 31, 32, 53, 63])),
        _ => random.integer(32) as f64 / random.pick(&[1.0, 256.0, 65536.0, 3.0]),
    };
    let value = Value::normal(ty, sign * number)?;
    // The neighbours of a round number are where conversions go wrong.
    let step = if number != 0.0 && random.percent(25) { random.pick(&[1, u128::MAX]) } else { 0 };
    Value::normal(ty, Value::wrapped(ty, value.bits.wrapping_add(step)).float())
}
