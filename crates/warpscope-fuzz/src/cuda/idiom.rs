//! What people write by hand, and compilers look for.

use super::expression::{Builder, RELATIONS};
use super::tree::Binary::*;
use super::tree::{Expression, TABLE_LENGTH, Unary};
use super::value::{BYTE, INT, Type};

/// The start of every idiom.
struct Subject {
    /// An integer type that arithmetic is done in.
    ty: Type,
    value: Expression,
    /// The same value, in the type without a sign.
    bits: Expression,
    /// For further operands.
    depth: u32,
}

type Idiom = fn(&mut Builder, Subject) -> Expression;

const IDIOMS: [Idiom; 17] = [
    Builder::magnitude,
    Builder::rotation,
    Builder::halves_joined,
    Builder::extreme,
    Builder::extreme,
    Builder::carry,
    Builder::field,
    Builder::signed_field,
    Builder::field_inserted,
    Builder::clamp,
    Builder::lookup,
    Builder::bytes_gathered,
    Builder::wide_product,
    Builder::division_by_constant,
    Builder::distance,
    Builder::mask_of_truth,
    Builder::saturating_sum,
];
const NARROW: [Type; 4] = [Type::Signed(8), BYTE, Type::Signed(16), Type::Unsigned(16)];

fn number(number: u32) -> Expression {
    Expression::number(INT, number.into())
}

fn select(condition: Expression, first: Expression, second: Expression) -> Expression {
    Expression::Select(Box::new([condition, first, second]))
}

impl Builder {
    pub(super) fn idiom(&mut self, depth: u32) -> Expression {
        let ty = self.integer_type().promoted();
        let value = self.typed(ty, depth);
        let bits = self.program.converted(value.clone(), ty.unsigned());
        self.random.pick(&IDIOMS)(self, Subject { ty, value, bits, depth })
    }

    fn magnitude(&mut self, Subject { ty, value, bits, .. }: Subject) -> Expression {
        let negated = Expression::number(ty.unsigned(), 0).binary(Subtract, bits.clone());
        select(value.binary(self.random.pick(&[Less, Less, Greater]), number(0)), negated, bits)
    }

    fn rotation(&mut self, Subject { ty, bits, depth, .. }: Subject) -> Expression {
        let distance = self.random.between(1, ty.bits() - 1);
        let lower =
            if self.random.percent(60) { bits.clone() } else { self.typed(ty.unsigned(), depth) };
        let lower = lower.binary(ShiftRight, number(ty.bits() - distance));
        bits.binary(ShiftLeft, number(distance))
            .binary(self.random.pick(&[Or, Or, Add, Xor]), lower)
    }

    fn halves_joined(&mut self, Subject { ty, bits, depth, .. }: Subject) -> Expression {
        let low = self.typed(Type::Unsigned(ty.bits() / 2), depth);
        bits.binary(ShiftLeft, number(ty.bits() / 2)).binary(Or, low)
    }

    /// Of two or three, in a narrow type too.
    fn extreme(&mut self, Subject { value, depth, .. }: Subject) -> Expression {
        let ty = self.random.pick(&self.taste.types);
        let ty = if ty.is_narrow_float() { Type::Float } else { ty };
        let mut extreme = self.program.converted(value, ty);
        for _ in 0..self.random.between(1, 2) {
            let other = self.typed(ty, depth);
            let relation = self.random.pick(&RELATIONS[..4]);
            extreme = select(extreme.clone().binary(relation, other.clone()), extreme, other);
        }
        extreme
    }

    fn carry(&mut self, Subject { ty, bits, depth, .. }: Subject) -> Expression {
        let other = self.typed(ty.unsigned(), depth);
        let (operator, relation) = self.random.pick(&[(Add, Less), (Subtract, Greater)]);
        let carry = bits.clone().binary(operator, other).binary(relation, bits);
        match self.random.percent(50) {
            true => self.typed(ty.unsigned(), 0).binary(operator, carry),
            false => carry,
        }
    }

    /// The first bit of a field, mostly where a byte or a nibble starts.
    fn position(&mut self, ty: Type) -> u32 {
        let grain = self.random.pick(&[1, 4, 8, 8]);
        self.random.between(0, ty.bits() - 1) / grain * grain
    }

    fn mask(&mut self) -> u128 {
        (1 << self.random.pick(&[1, 3, 4, 7, 8, 8, 8, 15, 16, 24])) - 1
    }

    fn field(&mut self, Subject { ty, value, .. }: Subject) -> Expression {
        let mask = Expression::number(ty.unsigned(), self.mask());
        value.binary(ShiftRight, number(self.position(ty))).binary(And, mask)
    }

    fn signed_field(&mut self, Subject { ty, bits, .. }: Subject) -> Expression {
        let raised = bits.binary(ShiftLeft, number(self.position(ty)));
        let signed = self.program.converted(raised, Type::Signed(ty.bits()));
        signed.binary(ShiftRight, number(self.position(ty)))
    }

    fn field_inserted(&mut self, Subject { ty, bits, depth, .. }: Subject) -> Expression {
        let (unsigned, position) = (ty.unsigned(), self.position(ty));
        let mask = self.mask() << position;
        let field = self.typed(unsigned, depth).binary(ShiftLeft, number(position));
        let kept = bits.binary(And, Expression::number(unsigned, !mask));
        kept.binary(Or, field.binary(And, Expression::number(unsigned, mask)))
    }

    fn clamp(&mut self, Subject { ty, value, .. }: Subject) -> Expression {
        let narrow = match self.random.percent(25) {
            true => self.random.pick(&[Type::Signed(ty.bits() / 2), Type::Unsigned(ty.bits() / 2)]),
            false => self.random.pick(&NARROW),
        };
        let least = if ty.is_signed() { narrow.clamp(i128::MIN) } else { 0 };
        let [least, most] =
            [least, narrow.clamp(i128::MAX)].map(|end| Expression::number(ty, end as u128));
        let capped = select(value.clone().binary(Greater, most.clone()), most, value.clone());
        self.program.converted(select(value.binary(Less, least.clone()), least, capped), narrow)
    }

    fn lookup(&mut self, Subject { value, .. }: Subject) -> Expression {
        self.table_entry(value)
    }

    /// By the low byte of an integer, in either half of the table.
    pub(super) fn table_entry(&mut self, key: Expression) -> Expression {
        let page = self.integer(1).binary(And, number(TABLE_LENGTH as u32 / 2));
        Expression::Table(self.program.converted(key, BYTE).binary(Or, page).into())
    }

    /// Swaps of bytes, and words that are packed from several.
    fn bytes_gathered(&mut self, Subject { ty, bits, .. }: Subject) -> Expression {
        let unsigned = ty.unsigned();
        let sources = [bits.clone(), bits, self.typed(unsigned, 0)];
        let byte = |index: u32| {
            let from = 8 * self.random.between(0, ty.bits() / 8 - 1);
            let byte = self.random.pick(&sources).binary(ShiftRight, number(from));
            byte.binary(And, Expression::number(unsigned, 0xff))
                .binary(ShiftLeft, number(8 * index))
        };
        (0..4).map(byte).reduce(|low, high| low.binary(Or, high)).expect("there are four")
    }

    /// Of operands that have half its width, and then its upper half or a sum.
    fn wide_product(&mut self, Subject { ty, value, depth, .. }: Subject) -> Expression {
        let halves = [Type::Signed(ty.bits() / 2), Type::Unsigned(ty.bits() / 2)];
        let factors = [value, self.typed(ty, depth)];
        let [first, second] = factors.map(|factor| {
            let half = self.random.pick(&halves);
            self.program.converted(self.program.converted(factor, half), ty)
        });
        let product = first.binary(Multiply, second);
        match self.random.below(3) {
            0 => product.binary(ShiftRight, number(ty.bits() / 2)),
            1 => {
                self.typed(ty.unsigned(), depth).binary(self.random.pick(&[Add, Subtract]), product)
            }
            _ => product,
        }
    }

    fn division_by_constant(&mut self, Subject { ty, value, .. }: Subject) -> Expression {
        let divisor = match self.random.below(3) {
            0 => 1 << self.position(ty),
            1 => self.random.pick(&[3, 5, 6, 7, 10, 12, 60, 100, 255, 1000, 65535, -2, -3, -8]),
            _ => self.random.integer(32).into(),
        };
        let divisor: i128 = divisor;
        value
            .binary(self.random.pick(&[Divide, Remainder]), Expression::number(ty, divisor as u128))
    }

    fn distance(&mut self, Subject { ty, value, bits, depth }: Subject) -> Expression {
        let other = self.typed(ty, depth);
        let rising = other.clone().binary(Subtract, bits.clone());
        let falling = match self.random.percent(70) {
            true => bits.binary(Subtract, other.clone()),
            false => Expression::number(ty.unsigned(), 0),
        };
        select(value.binary(Less, other), rising, falling)
    }

    fn mask_of_truth(&mut self, Subject { ty, bits, depth, .. }: Subject) -> Expression {
        let truth = self.condition(depth);
        let mask =
            Expression::Unary(Unary::Negate, self.program.converted(truth, ty.unsigned()).into());
        match self.random.percent(30) {
            true => bits.binary(Xor, mask.clone()).binary(Subtract, mask),
            false => bits.binary(self.random.pick(&[And, Or, Xor, Add]), mask),
        }
    }

    fn saturating_sum(&mut self, Subject { ty, bits, depth, .. }: Subject) -> Expression {
        let sum = bits.clone().binary(Add, self.typed(ty.unsigned(), depth));
        select(sum.clone().binary(Less, bits), Expression::number(ty.unsigned(), u128::MAX), sum)
    }
}
