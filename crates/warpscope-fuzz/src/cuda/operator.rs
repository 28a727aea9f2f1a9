//! The operators of C++. What the language leaves undefined gives `None`.

use super::tree::{Binary, Unary};
use super::value::{Type, Value};

pub(super) fn compare(operator: Binary, left: Value, right: Value) -> bool {
    let order = match left.ty {
        Type::Signed(_) => left.signed().cmp(&right.signed()),
        Type::Unsigned(_) => left.bits.cmp(&right.bits),
        _ => match left.float().partial_cmp(&right.float()) {
            Some(order) => order,
            None => return operator == Binary::NotEqual,
        },
    };
    match operator {
        Binary::Less => order.is_lt(),
        Binary::LessOrEqual => order.is_le(),
        Binary::Greater => order.is_gt(),
        Binary::GreaterOrEqual => order.is_ge(),
        Binary::Equal => order.is_eq(),
        _ => order.is_ne(),
    }
}

pub(super) fn shift(operator: Binary, value: Value, count: i128) -> Option<Value> {
    let Value { ty, bits } = value;
    let count = u32::try_from(count).ok().filter(|&count| count < ty.bits())?;
    match (operator, ty.is_signed()) {
        (Binary::ShiftRight, true) => Value::exact(ty, value.signed() >> count),
        (Binary::ShiftRight, false) => Some(Value::wrapped(ty, bits >> count)),
        (_, false) => Some(Value::wrapped(ty, bits << count)),
        (_, true) => {
            (bits >> (ty.bits() - 1 - count) == 0).then(|| Value::wrapped(ty, bits << count))
        }
    }
}

/// Of two operands of one type.
pub(super) fn arithmetic(operator: Binary, left: Value, right: Value) -> Option<Value> {
    let ty = left.ty;
    if !ty.is_integer() {
        let (a, b) = (left.float(), right.float());
        return match operator {
            Binary::Add => Some(Value::rounded(ty, a + b)),
            Binary::Subtract => Some(Value::rounded(ty, a - b)),
            // An exact product is the same whether or not it is fused with a sum.
            Binary::Multiply => Some(Value::rounded(ty, a * b)).filter(|product| {
                let is_tiny =
                    product.float().abs() < f64::from(f32::MIN_POSITIVE) && a != 0.0 && b != 0.0;
                !is_tiny && a.mul_add(b, -product.float()) == 0.0
                    || !a.is_finite()
                    || !b.is_finite()
            }),
            // Fast maths makes the division of floats approximate.
            Binary::Divide if ty == Type::Double => Some(Value::rounded(ty, a / b)),
            _ => None,
        };
    }
    let (a, b) = (left.signed(), right.signed());
    let wrapped = |bits| Some(Value::wrapped(ty, bits));
    match (operator, ty.is_signed()) {
        (Binary::And, _) => wrapped(left.bits & right.bits),
        (Binary::Or, _) => wrapped(left.bits | right.bits),
        (Binary::Xor, _) => wrapped(left.bits ^ right.bits),
        (Binary::Add, true) => Value::exact(ty, a.checked_add(b)?),
        (Binary::Subtract, true) => Value::exact(ty, a.checked_sub(b)?),
        (Binary::Multiply, true) => Value::exact(ty, a.checked_mul(b)?),
        (Binary::Divide, true) => Value::exact(ty, a.checked_div(b)?),
        (_, true) => Value::exact(ty, a.checked_div(b)?).and(Value::exact(ty, a.checked_rem(b)?)),
        (Binary::Add, false) => wrapped(left.bits.wrapping_add(right.bits)),
        (Binary::Subtract, false) => wrapped(left.bits.wrapping_sub(right.bits)),
        (Binary::Multiply, false) => wrapped(left.bits.wrapping_mul(right.bits)),
        (Binary::Divide, false) => wrapped(left.bits.checked_div(right.bits)?),
        (_, false) => wrapped(left.bits.checked_rem(right.bits)?),
    }
}

pub(super) fn unary(operator: Unary, operand: Value) -> Option<Value> {
    let operand = operand.cast(operand.ty.promoted())?;
    match (operator, operand.ty) {
        (Unary::Not, _) => Some(Value::truth(!operand.is_true())),
        (Unary::Complement, ty) => Some(Value::wrapped(ty, !operand.bits)),
        (Unary::Negate, ty) if ty.is_integer() => {
            arithmetic(Binary::Subtract, Value::wrapped(ty, 0), operand)
        }
        (Unary::Negate, ty) => Some(Value::rounded(ty, -operand.float())),
    }
}
