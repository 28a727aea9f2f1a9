//! The types of C++ that programs use, and their values.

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

    /// The nearest float. `None` if that is a 16-bit one and neither zero nor normal.
    pub fn rounded(ty: Type, number: f64) -> Option<Self> {
        let bits = match ty.narrow() {
            Some(narrow) => u128::from(narrow.encode(number)?) * 0x1_0001,
            None if ty == Type::Float => (number as f32).to_bits().into(),
            None => number.to_bits().into(),
        };
        Some(Self::wrapped(ty, bits))
    }

    /// The nearest float, if the number is zero or well inside the type's normal range.
    pub fn normal(ty: Type, number: f64) -> Option<Self> {
        let is_tiny = ty == Type::Float && number != 0.0 && number.abs() < f32::MIN_POSITIVE.into();
        Self::rounded(ty, number).filter(|value| value.float().is_finite() && !is_tiny)
    }

    pub fn is_nan(self) -> bool {
        !self.ty.is_integer() && self.float().is_nan()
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
            (Type::Signed(_), Type::Float) => Self::rounded(to, (self.signed() as f32).into()),
            (Type::Unsigned(_), Type::Float) => Self::normal(to, (self.bits as f32).into()),
            (Type::Signed(_), _) => Self::rounded(to, self.signed() as f64),
            (Type::Unsigned(_), _) => Self::rounded(to, self.bits as f64),
            (_, to) if to.is_integer() => Self::whole(to, self.float().trunc()),
            _ if self.float().is_finite() => {
                Self::rounded(to, self.float()).filter(|value| value.float().is_finite())
            }
            _ => Self::rounded(to, self.float()),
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
    fn encode(&self, number: f64) -> Option<u16> {
        let sign = u16::from(number.is_sign_negative()) << 15;
        if number == 0.0 {
            return Some(sign);
        }
        let exponent = (number.abs().to_bits() >> 52) as i32 - 1023;
        let steps = (number.abs() / 2f64.powi(exponent - self.fraction_bits)).round_ties_even();
        // The leading one of `steps` adds one to the exponent, or two after a carry.
        let magnitude =
            ((exponent + self.bias - 1) << self.fraction_bits).saturating_add(steps as i32);
        let infinity = (2 * self.bias + 1) << self.fraction_bits;
        (number.is_finite() && exponent > -self.bias && magnitude < infinity)
            .then_some(sign | magnitude as u16)
    }

    /// Of zero or a normal value.
    fn decode(&self, bits: u16) -> f64 {
        let magnitude = i32::from(bits & 0x7fff);
        let steps = magnitude & ((1 << self.fraction_bits) - 1) | 1 << self.fraction_bits;
        let scale = 2f64.powi((magnitude >> self.fraction_bits) - self.bias - self.fraction_bits);
        let size = if magnitude == 0 { 0.0 } else { f64::from(steps) * scale };
        if bits >> 15 == 1 { -size } else { size }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The encodings are those of IEEE 754's binary16.
    #[test]
    fn halves_round_to_nearest_even_and_end_at_65504() {
        let half = |number| Value::rounded(Type::Half, number).map(|value| value.bits);
        assert_eq!(
            [half(1.0), half(-2.0), half(65504.0)],
            [Some(0x3c00), Some(0xc000), Some(0x7bff)]
        );
        assert_eq!(
            [half(2049.0), half(2051.0), half(4095.0)],
            [Some(0x6800), Some(0x6802), Some(0x6c00)]
        );
        assert_eq!([half(65520.0), half(1e-5)], [None; 2]);
        assert_eq!(Value { ty: Type::Bfloat, bits: 0x4040 }.float(), 3.0);
    }
}
