//! The types of C++ that programs use, and their values.

use std::cmp::Ordering;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Type {
    Signed(u32),
    Unsigned(u32),
    Half,
    Bfloat,
    /// Two of them. As a number, it is its low half.
    Half2,
    Bfloat2,
    Float,
    Double,
}

pub(super) const INT: Type = Type::Signed(32);
pub(super) const UINT: Type = Type::Unsigned(32);
pub(super) const LONG: Type = Type::Signed(64);
pub(super) const ULONG: Type = Type::Unsigned(64);
pub(super) const BYTE: Type = Type::Unsigned(8);

/// A value as memory holds it, with zeros above the width of its type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Value {
    pub ty: Type,
    pub bits: u128,
}

/// The widths of a 16-bit float's fraction, and the bias of its exponent.
struct Narrow {
    fraction_bits: i32,
    bias: i32,
}

impl Type {
    pub fn bits(self) -> u32 {
        match self {
            Self::Signed(bits) | Self::Unsigned(bits) => bits,
            Self::Half | Self::Bfloat => 16,
            Self::Float | Self::Half2 | Self::Bfloat2 => 32,
            Self::Double => 64,
        }
    }

    pub fn size_bytes(self) -> usize {
        self.bits() as usize / 8
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Signed(_) | Self::Unsigned(_))
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Signed(_))
    }

    /// Whether only intrinsics work on it.
    pub fn is_narrow_float(self) -> bool {
        self.narrow().is_some()
    }

    pub fn unsigned(self) -> Self {
        Self::Unsigned(self.bits())
    }

    /// The type of a pair's halves. Any other is its own.
    pub fn lane(self) -> Self {
        match self {
            Self::Half2 => Self::Half,
            Self::Bfloat2 => Self::Bfloat,
            other => other,
        }
    }

    pub fn least_normal(self) -> f64 {
        match self.narrow() {
            Some(narrow) => 2f64.powi(1 - narrow.bias),
            None if self == Self::Float => f32::MIN_POSITIVE.into(),
            None => f64::MIN_POSITIVE,
        }
    }

    /// The nearest number that an integer of up to 64 bits holds.
    pub fn clamp(self, number: i128) -> i128 {
        let most = (1 << (self.bits() - u32::from(self.is_signed()))) - 1;
        number.clamp(if self.is_signed() { !most } else { 0 }, most)
    }

    /// After the integer promotions.
    pub fn promoted(self) -> Self {
        if self.is_integer() && self.bits() < 32 { INT } else { self }
    }

    /// After the usual arithmetic conversions.
    pub fn common(self, other: Self) -> Self {
        let rank = |ty: &Self| (!ty.is_integer(), ty.bits(), !ty.is_signed());
        std::cmp::max_by_key(self.promoted(), other.promoted(), rank)
    }

    fn narrow(self) -> Option<Narrow> {
        match self.lane() {
            Self::Half => Some(Narrow { fraction_bits: 10, bias: 15 }),
            Self::Bfloat => Some(Narrow { fraction_bits: 7, bias: 127 }),
            _ => None,
        }
    }
}

impl Value {
    /// Keeps the low bits, as a conversion between integers does.
    pub fn wrapped(ty: Type, bits: u128) -> Self {
        Self { ty, bits: bits & u128::MAX >> (128 - ty.bits()) }
    }

    pub fn truth(holds: bool) -> Self {
        Self::wrapped(INT, holds.into())
    }

    /// `None` if a signed type cannot hold it.
    pub fn exact(ty: Type, number: i128) -> Option<Self> {
        Some(Self::wrapped(ty, number as u128)).filter(|value| value.signed() == number)
    }

    /// The nearest float.
    pub fn rounded(ty: Type, number: f64) -> Self {
        let bits = match ty.narrow() {
            Some(narrow) => u128::from(narrow.encode(number)) * 0x1_0001,
            None if ty == Type::Float => (number as f32).to_bits().into(),
            None => number.to_bits().into(),
        };
        Self::wrapped(ty, bits)
    }

    /// The nearest float, if the number is zero or inside the type's normal range.
    pub fn normal(ty: Type, number: f64) -> Option<Self> {
        let is_tiny = number != 0.0 && number.abs() < ty.least_normal();
        Some(Self::rounded(ty, number)).filter(|value| value.float().is_finite() && !is_tiny)
    }

    /// Of a pair: whether either half is.
    pub fn is_nan(self) -> bool {
        !self.ty.is_integer() && self.lanes().any(|it| it.float().is_nan())
    }

    pub fn lanes(self) -> impl Iterator<Item = Self> {
        let lane = self.ty.lane();
        (0..self.ty.bits())
            .step_by(lane.bits() as usize)
            .map(move |at| Self::wrapped(lane, self.bits >> at))
    }

    /// Of an integer, extended as its type says.
    pub fn signed(self) -> i128 {
        let spare = 128 - self.ty.bits();
        if self.ty.is_signed() { (self.bits << spare) as i128 >> spare } else { self.bits as i128 }
    }

    pub fn float(self) -> f64 {
        match self.ty.narrow() {
            Some(narrow) => narrow.decode(self.bits as u16),
            None if self.ty == Type::Float => f32::from_bits(self.bits as u32).into(),
            None => f64::from_bits(self.bits as u64),
        }
    }

    pub fn is_true(self) -> bool {
        if self.ty.is_integer() { self.bits != 0 } else { self.float() != 0.0 }
    }

    /// A cast. `None` if C++ leaves it undefined.
    pub fn cast(self, to: Type) -> Option<Self> {
        match (self.ty, to) {
            (from, to) if from == to => Some(self),
            (from, to) if from.is_integer() && to.is_integer() => {
                Some(Self::wrapped(to, self.signed() as u128))
            }
            (Type::Signed(_), Type::Float) => Self::normal(to, (self.signed() as f32).into()),
            (Type::Unsigned(_), Type::Float) => Self::normal(to, (self.bits as f32).into()),
            (Type::Signed(_), _) => Self::normal(to, self.signed() as f64),
            (Type::Unsigned(_), _) => Self::normal(to, self.bits as f64),
            (_, to) if to.is_integer() => Self::whole(to, self.float().trunc()),
            _ => Some(Self::rounded(to, self.float()))
                .filter(|value| value.float().is_finite() || !self.float().is_finite()),
        }
    }

    /// A float with no fraction as an integer, if the type can hold it.
    pub fn whole(ty: Type, number: f64) -> Option<Self> {
        let end = 2f64.powi(ty.bits() as i32 - i32::from(ty.is_signed()));
        let start = if ty.is_signed() { -end } else { 0.0 };
        let bits = if number < 0.0 { number as i128 as u128 } else { number as u128 };
        (start..end).contains(&number).then(|| Self::wrapped(ty, bits))
    }

    pub fn bytes(self) -> impl Iterator<Item = u8> {
        self.bits.to_le_bytes().into_iter().take(self.ty.size_bytes())
    }
}

impl Narrow {
    fn infinity(&self) -> i32 {
        (2 * self.bias + 1) << self.fraction_bits
    }

    fn encode(&self, number: f64) -> u16 {
        if number.is_nan() {
            return 0x7fff;
        }
        let exponent =
            ((number.abs().to_bits() >> 52) as i32 - 1023).clamp(1 - self.bias, self.bias);
        let steps = (number.abs() / 2f64.powi(exponent - self.fraction_bits)).round_ties_even();
        // The leading one of `steps` adds one to the exponent, or two after a carry.
        let magnitude =
            ((exponent + self.bias - 1) << self.fraction_bits).saturating_add(steps as i32);
        u16::from(number.is_sign_negative()) << 15 | magnitude.min(self.infinity()) as u16
    }

    fn decode(&self, bits: u16) -> f64 {
        let magnitude = i32::from(bits & 0x7fff);
        let field = (magnitude >> self.fraction_bits).max(1);
        let steps = magnitude - ((field - 1) << self.fraction_bits);
        let size = match magnitude.cmp(&self.infinity()) {
            Ordering::Less => f64::from(steps) * 2f64.powi(field - self.bias - self.fraction_bits),
            Ordering::Equal => f64::INFINITY,
            Ordering::Greater => f64::NAN,
        };
        if bits >> 15 == 1 { -size } else { size }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The encodings are those of IEEE 754's binary16.
    #[test]
    fn halves_round_to_nearest_even_and_end_at_65504() {
        let half = |number| Value::rounded(Type::Half, number).bits;
        assert_eq!([1.0, -2.0, 65504.0].map(half), [0x3c00, 0xc000, 0x7bff]);
        assert_eq!([2049.0, 2051.0, 4095.0].map(half), [0x6800, 0x6802, 0x6c00]);
        assert_eq!([65520.0, 6e-8, 2e-8].map(half), [0x7c00, 1, 0]);
        assert_eq!(Value { ty: Type::Half, bits: 0x8200 }.float(), -(2f64.powi(-15)));
        assert_eq!(Value { ty: Type::Bfloat, bits: 0x4040 }.float(), 3.0);
    }
}
