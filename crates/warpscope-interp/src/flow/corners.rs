//! Evaluates a computation at the corners of the box that its inputs may lie in.

use crate::float::Format;
use crate::isa::{Computed, Inputs, MAX_INPUTS, Semantics};
use crate::types::{Type, low_bits};
use crate::value::{Cause, Span, Value};

/// The inputs of one lane.
pub(crate) struct Operands {
    pub values: [Value; MAX_INPUTS],
    /// For each, the first input that is the same register, and so always has the same value.
    pub twins: [u8; MAX_INPUTS],
}

/// The values of one input at which a result can be at its extreme: the two ends, and for floats
/// that cross zero, both zeros. The floats of a pair move together, each through its own points.
#[derive(Clone, Copy)]
pub(super) struct Points {
    values: [u64; 4],
    count: usize,
}

impl Operands {
    pub fn distinct(values: [Value; MAX_INPUTS]) -> Self {
        Self { values, twins: [0, 1, 2, 3] }
    }

    #[inline(always)]
    pub(super) fn bits(&self) -> Inputs {
        [0, 1, 2, 3].map(|index| self.values[index].bits)
    }

    /// The inputs, without the bits of their registers that the instruction does not read.
    pub(super) fn narrowed(&self, semantics: &Semantics) -> [Value; MAX_INPUTS] {
        std::array::from_fn(|index| match semantics.inputs.get(index) {
            Some(ty) => {
                self.values[index].narrowed(low_bits(ty.bits()) & semantics.read_bits[index])
            }
            None => self.values[index],
        })
    }

    #[inline(always)]
    pub(super) fn for_each_corner(
        &self,
        points: &[Points; MAX_INPUTS],
        mut visit: impl FnMut(&Inputs),
    ) {
        let twins = self.twins.map(usize::from);
        let count = |index: usize| if twins[index] == index { points[index].count } else { 1 };
        for a in 0..count(0) {
            for b in 0..count(1) {
                for c in 0..count(2) {
                    let chosen = [a, b, c, 0];
                    visit(&twins.map(|twin| points[twin].values[chosen[twin]]));
                }
            }
        }
    }
}

impl Points {
    #[inline(always)]
    pub fn one(bits: u64) -> Self {
        Self { values: [bits; 4], count: 1 }
    }

    pub fn two(low: u64, high: u64) -> Self {
        Self { values: [low, high, low, low], count: if low == high { 1 } else { 2 } }
    }

    /// Lets the float at `index` range over `span`.
    #[inline(always)]
    pub fn open(&mut self, format: Format, index: usize, span: &Span) {
        if span.low == span.high {
            return;
        }
        let shift = index as u32 * format.bits();
        let crosses_zero = span.crosses_zero(format);
        let [below, above] = if crosses_zero { [format.sign(), 0] } else { [span.low; 2] };
        for (value, point) in self.values.iter_mut().zip([span.low, span.high, below, above]) {
            *value = *value & !(format.mask() << shift) | point << shift;
        }
        self.count = self.count.max(if crosses_zero { 4 } else { 2 });
    }

    /// For a scalar. Fails for a float that has no bounds.
    pub fn of(value: Value, ty: Type) -> Result<Self, Cause> {
        if let Some(format) = ty.format() {
            let mut points = Self::one(value.bits);
            points.open(format, 0, &value.span(format, 0)?);
            return Ok(points);
        }
        let open = value.as_bits().open_bits() & low_bits(ty.bits());
        let sign = if ty.is_signed() { open & 1 << (ty.bits() - 1) } else { 0 };
        Ok(Self::two((value.bits & !open) ^ sign, (value.bits | open) ^ sign))
    }

    pub fn iter(&self) -> impl Iterator<Item = u64> {
        self.values[..self.count].iter().copied()
    }
}

/// A comparison is in doubt only if its inputs can move far enough to change it.
pub(super) fn compare(
    semantics: &Semantics,
    operands: &Operands,
    computed: Computed,
    tests_equality: bool,
) -> [Value; 2] {
    let values = operands.narrowed(semantics);
    let mut results = [computed.bits, computed.second.into()].map(Value::exact);
    let ty = semantics.inputs[0];
    let (element, count) = match ty {
        Type::FloatPair(format) => (Type::Float(format), 2),
        _ => (ty, 1),
    };
    for index in 0..count {
        let size = element.bits() as usize / 8;
        let mut own = values;
        for value in own.iter_mut().take(2) {
            *value = value.extract(index * size, size);
        }
        if is_decided(semantics, operands.twins, own, element, tests_equality) {
            continue;
        }
        let cause = Value::derived(0, own).cause_as_bits();
        let reached = match (count, semantics.output) {
            (1, _) => [u64::MAX, 1],
            (_, Type::Pred) => [0, 1].map(|it| u64::from(it == index)),
            _ => [low_bits(element.bits()) << (8 * index * size), 0],
        };
        results = [0, 1].map(|it| results[it].with(cause, reached[it]));
    }
    results
}

fn is_decided(
    semantics: &Semantics,
    twins: [u8; MAX_INPUTS],
    values: [Value; MAX_INPUTS],
    ty: Type,
    tests_equality: bool,
) -> bool {
    let [a, b, c, _] = values;
    let (Ok(left), Ok(right), Ok(other)) =
        (Points::of(a, ty), Points::of(b, ty), Points::of(c, Type::Pred))
    else {
        return false;
    };
    let can_move = left.count > 1 || right.count > 1;
    if tests_equality && twins[1] != 0 && can_move {
        let may_meet = match ty.format() {
            Some(format) => {
                let end = |points: &Points, end: usize| format.as_f64(points.values[end]);
                end(&left, 0) <= end(&right, 1) && end(&right, 0) <= end(&left, 1)
            }
            None => (a.bits ^ b.bits) & !(a.as_bits().open_bits() | b.as_bits().open_bits()) == 0,
        };
        if may_meet {
            return false;
        }
    }
    let operands = Operands { values, twins };
    let outcome = |inputs: &Inputs| {
        let computed = (semantics.evaluate)(inputs);
        (computed.bits, computed.second)
    };
    let expected = outcome(&operands.bits());
    let mut is_same = true;
    let points = [left, right, other, Points::one(0)];
    operands.for_each_corner(&points, |corner| is_same &= outcome(corner) == expected);
    is_same
}
