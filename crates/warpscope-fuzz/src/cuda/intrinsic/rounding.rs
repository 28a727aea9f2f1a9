//! The four directions of rounding, worked out from the host's rounding to nearest.

use crate::cuda::value::{Type, Value};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Direction {
    Nearest,
    Zero,
    Up,
    Down,
}

/// Each with the end of its functions' names.
pub(super) const DIRECTIONS: [(&str, Direction); 4] = [
    ("rn", Direction::Nearest),
    ("rz", Direction::Zero),
    ("ru", Direction::Up),
    ("rd", Direction::Down),
];

/// Below this, the error of a product of doubles may itself be lost.
const SMALLEST_DOUBLE: f64 = 1e-280;

/// A real number: the nearest double, and a number with the sign of what is left over.
#[derive(Clone, Copy)]
pub(super) struct Real {
    pub near: f64,
    pub rest: f64,
}

impl Real {
    pub fn exact(near: f64) -> Self {
        Self { near, rest: 0.0 }
    }

    pub fn integer(number: i128) -> Self {
        let near = number as f64;
        Self { near, rest: (number - near as i128) as f64 }
    }

    pub fn sum(a: f64, b: f64) -> Self {
        let near = a + b;
        let (large, small) = if a.abs() >= b.abs() { (a, b) } else { (b, a) };
        Self { near, rest: small - (near - large) }
    }

    pub fn product(a: f64, b: f64) -> Self {
        Self { near: a * b, rest: a.mul_add(b, -(a * b)) }
    }

    pub fn quotient(a: f64, b: f64) -> Self {
        Self { near: a / b, rest: (-(a / b)).mul_add(b, a) * b.signum() }
    }

    pub fn root(a: f64) -> Self {
        Self { near: a.sqrt(), rest: (-a.sqrt()).mul_add(a.sqrt(), a) }
    }

    /// `None` for a directed rounding near the ends of the type's range, and for a zero rounded down,
    /// whose sign depends on how it came about.
    pub fn rounded(self, ty: Type, direction: Direction) -> Option<Value> {
        if direction == Direction::Nearest {
            return Some(Value::rounded(
                ty,
                if ty == Type::Double { self.near } else { self.odd() },
            ));
        }
        let nearest = Value::normal(ty, self.near)?;
        if self.near == 0.0 {
            return (self.rest == 0.0 && direction != Direction::Down).then_some(nearest);
        } else if self.near.abs() < SMALLEST_DOUBLE {
            return None;
        }
        let gap = self.near - nearest.float();
        let excess = if gap == 0.0 { self.rest } else { gap };
        let is_too_small = excess != 0.0 && (excess > 0.0) == (self.near > 0.0);
        let is_too_large = excess != 0.0 && !is_too_small;
        let rounds_away =
            direction == if self.near > 0.0 { Direction::Up } else { Direction::Down };
        let bits = match rounds_away {
            true => nearest.bits + u128::from(is_too_small),
            false => nearest.bits - u128::from(is_too_large),
        };
        Value::normal(ty, Value::wrapped(ty, bits).float())
    }

    /// Of the two doubles around the number, the one that cannot be a tie in a narrower type. With it,
    /// rounding twice does no harm.
    fn odd(self) -> f64 {
        match self.rest {
            _ if self.near.to_bits() % 2 == 1 || self.near == 0.0 || !self.near.is_finite() => {
                self.near
            }
            rest if rest > 0.0 => self.near.next_up(),
            rest if rest < 0.0 => self.near.next_down(),
            _ => self.near,
        }
    }
}

impl Direction {
    pub fn whole(self, number: f64) -> f64 {
        match self {
            Self::Nearest => number.round_ties_even(),
            Self::Zero => number.trunc(),
            Self::Up => number.ceil(),
            Self::Down => number.floor(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn floats(real: Real) -> [u128; 4] {
        DIRECTIONS.map(|(_, direction)| real.rounded(Type::Float, direction).unwrap().bits)
    }

    /// The encodings are those of IEEE 754's binary32.
    #[test]
    fn each_direction_picks_its_neighbour() {
        let third = [0x3eaa_aaab, 0x3eaa_aaaa, 0x3eaa_aaab, 0x3eaa_aaaa];
        assert_eq!(floats(Real::quotient(1.0, 3.0)), third);
        let below_minus_one = [0xbf80_0000, 0xbf80_0000, 0xbf80_0000, 0xbf80_0001];
        assert_eq!(floats(Real::sum(-1.0, -1e-30)), below_minus_one);
        let past_a_tie = [0x5d80_0001, 0x5d80_0000, 0x5d80_0001, 0x5d80_0000];
        assert_eq!(floats(Real::integer((1 << 60) + (1 << 36) + 1)), past_a_tie);
    }
}
