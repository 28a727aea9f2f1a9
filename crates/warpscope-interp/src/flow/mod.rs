//! Carries what is open about the inputs of a computation to its results.

mod corners;
mod floats;
mod integers;
mod routes;

use crate::float::Format;
use crate::isa::{Computed, Flow, Semantics};
use crate::value::{Cause, Flaw, Span, Value, bytes_as_bits};
pub(crate) use corners::Operands;
use corners::Points;

/// The output and the second result of one lane, for an instruction at `site`.
pub(crate) fn apply(semantics: &Semantics, operands: &Operands, site: u32) -> [Value; 2] {
    let computed = (semantics.evaluate)(&operands.bits());
    let mut second = Value::exact(computed.second.into());
    let is_exact = operands.values.iter().all(Value::is_exact);
    let output = match semantics.flow {
        _ if is_exact && semantics.limits.is_none() => with_own_marks(semantics, computed, site),
        Flow::Copies => operands.values[0],
        Flow::Selects => select(semantics, operands, computed.bits),
        Flow::Packs => pack(semantics, operands),
        Flow::Unpacks(index) => {
            let size = semantics.output.bits() as usize / 8;
            operands.values[0].extract(usize::from(index) * size, size)
        }
        Flow::Floats | Flow::Fuses | Flow::Waves => {
            floats::bound(semantics, operands, computed, site)
        }
        Flow::Compares { tests_equality } => {
            return corners::compare(semantics, operands, computed, tests_equality);
        }
        Flow::Routes(data) => routes::follow(semantics, operands, computed.bits, data),
        Flow::Dots { terms, first_byte } => {
            integers::dot(operands, computed.bits, terms, first_byte)
        }
        Flow::Mixes | Flow::Carries | Flow::Adds | Flow::Orders | Flow::Elements(_) => {
            second = Value::derived(second.bits, operands.narrowed(semantics));
            integers::spread(semantics, operands, computed.bits)
        }
    };
    if computed.flawed_bytes == 0 {
        return [output, second];
    }
    let own = Cause::new(computed.flaw, site);
    [output.with(own, bytes_as_bits(computed.flawed_bytes)), second.with(own, 1)]
}

fn with_own_marks(semantics: &Semantics, computed: Computed, site: u32) -> Value {
    let mut value = Value::exact(computed.bits);
    let Some(format) = semantics.output.format() else { return value };
    for offset in (0..semantics.output.bits() as usize / 8).step_by(format.bytes()) {
        let bits = computed.bits >> (8 * offset) & format.mask();
        let element = if computed.nan_bytes >> offset & 1 != 0 {
            Value::nan_like(format, bits, Cause::new(Flaw::NanPayload, site))
        } else if computed.product_bytes >> offset & 1 != 0 {
            Span { is_product: true, ..Span::point(bits) }.into_value(format, Cause::NONE)
        } else {
            continue;
        };
        value = value.insert(offset, format.bytes(), element);
    }
    value
}

fn pack(semantics: &Semantics, operands: &Operands) -> Value {
    let size = semantics.inputs[0].bits() as usize / 8;
    let parts = operands.values.iter().take(semantics.inputs.len()).enumerate();
    parts.fold(Value::exact(0), |whole, (index, &part)| whole.insert(index * size, size, part))
}

fn select(semantics: &Semantics, operands: &Operands, bits: u64) -> Value {
    let [first, second, tested, _] = operands.values;
    let takes_second = |tested: u64| (semantics.evaluate)(&[0, 1, tested, 0]).bits != 0;
    let [chosen, other] = if takes_second(tested.bits) { [second, first] } else { [first, second] };
    let is_certain =
        |points: Points| points.iter().all(|it| takes_second(it) == takes_second(tested.bits));
    if tested.is_exact() || Points::of(tested, semantics.inputs[2]).is_ok_and(is_certain) {
        return Value { bits, ..chosen };
    }
    let size = semantics.output.bits().div_ceil(8) as usize;
    let format = semantics.output.format().or(chosen.leading_format(size));
    either(chosen, other, format.filter(|it| it.bytes() == size), tested.cause_as_bits())
}

/// What a register holds if it is not known, because of `cause`, whether `chosen` or `other` went
/// into it.
pub(crate) fn either(chosen: Value, other: Value, format: Option<Format>, cause: Cause) -> Value {
    let format = format.filter(|_| cause.flaw().is_rounding());
    if let Some(format) = format
        && let (Ok(mut span), Ok(rival)) = (chosen.span(format, 0), other.span(format, 0))
        && !format.is_nan(span.bits)
        && !format.is_nan(rival.bits)
    {
        span.include(format, rival.low);
        span.include(format, rival.high);
        span.is_product |= rival.is_product;
        return span.into_value(format, cause);
    }
    let other = other.as_bits();
    // Bits that only the other one leaves undefined are so only in a run that chooses it.
    chosen.as_bits().with(cause, (chosen.bits ^ other.bits) | other.open_bits())
}
