//! What integer arithmetic makes of bits that are open.

use super::corners::{Operands, Points};
use crate::isa::{Flow, MAX_INPUTS, Semantics};
use crate::types::low_bits;
use crate::value::{Cause, Span, Value};

pub(super) fn spread(semantics: &Semantics, operands: &Operands, bits: u64) -> Value {
    let values = operands.narrowed(semantics);
    let mask = low_bits(semantics.output.bits());
    if matches!(semantics.flow, Flow::Adds | Flow::Orders)
        && let Some(bounded) = on_patterns(semantics, operands, &values, bits & mask)
    {
        return bounded;
    }
    let as_bits = values.map(Value::as_bits);
    let open = as_bits.iter().fold(0, |open, value| open | value.open_bits());
    if open == 0 {
        // Adding zero to a product, or the like, may be folded away, and leave it to be fused.
        let kept = values.iter().find(|value| value.has_product() && value.bits == bits & mask);
        return Value { bits, ..kept.copied().unwrap_or_default() };
    }
    let reached = match semantics.flow {
        Flow::Carries => u64::MAX << open.trailing_zeros(),
        Flow::Adds => {
            let ends = |it: Value| Points::two(it.bits & !it.open_bits(), it.bits | it.open_bits());
            let mut reached = open;
            Operands::distinct(as_bits).for_each_corner(&as_bits.map(ends), |corner| {
                reached |= (semantics.evaluate)(corner).bits ^ bits;
            });
            reached
        }
        Flow::Elements(width) => {
            let elements =
                (0..semantics.output.bits() / width).map(|it| low_bits(width) << (it * width));
            elements.filter(|element| element & open != 0).fold(0, |all, element| all | element)
        }
        _ => u64::MAX,
    };
    Value::exact(bits).with(Value::derived(0, as_bits).cause_as_bits(), reached)
}

/// nvcc leaves undefined the bytes that a short dot product does not need.
pub(super) fn dot(operands: &Operands, bits: u64, terms: usize, first_byte: usize) -> Value {
    let [left, right, addend, _] = operands.values.map(Value::as_bits);
    let size = 4 / terms;
    let factors = (0..terms)
        .map(|term| [left.extract(term * size, size), right.extract(first_byte + term, 1)]);
    let is_zero = |factor: &Value| factor.is_exact() && factor.bits == 0;
    let counted = factors.filter(|pair| !pair.iter().any(is_zero)).flatten();
    Value::derived(bits, counted.chain([addend.extract(0, 4)]))
}

/// The patterns of floats of one sign are in the order of their magnitudes. So bounds survive the
/// integer arithmetic with which `logf` scales a float, or an atomic keeps the greatest.
fn on_patterns(
    semantics: &Semantics,
    operands: &Operands,
    values: &[Value; MAX_INPUTS],
    bits: u64,
) -> Option<Value> {
    let size = semantics.output.bits() as usize / 8;
    let bounded = values.iter().find(|it| it.mark.parts != 0 && it.mark.origin != Cause::NONE)?;
    let format = bounded.leading_format(size).filter(|format| format.bytes() == size)?;
    let mut points = operands.bits().map(Points::one);
    for (points, value) in points.iter_mut().zip(values).filter(|it| !it.1.is_exact()) {
        let span = value.span(format, 0).ok()?;
        // Two ranges as narrow as this cannot wrap around and come back with the same sign.
        let is_narrow = span.low.abs_diff(span.high) < format.sign() / 2;
        if span.crosses_zero(format) || format.is_nan(span.bits) || !is_narrow {
            return None;
        }
        *points = Points::two(span.low, span.high);
    }
    let mut span = Span { is_product: bounded.has_product(), ..Span::point(bits) };
    operands.for_each_corner(&points, |corner| {
        span.include(format, (semantics.evaluate)(corner).bits & format.mask());
    });
    (!span.crosses_zero(format)).then(|| span.into_value(format, bounded.mark.origin))
}
