//! Bounds on the results of float instructions.
//!
//! Rounding keeps the order of numbers, so running an instruction itself on the ends of its inputs
//! gives the ends of its result, with nothing added for safety.

use super::corners::{Operands, Points};
use crate::float::Format;
use crate::isa::{Computed, Flow, MAX_INPUTS, Semantics};
use crate::types::{F32, Type, low_bits};
use crate::value::{Cause, Flaw, Span, Value};

/// What is known so far of one float of the output, or of an integer output as a whole.
#[derive(Clone, Copy)]
struct Element {
    span: Span,
    /// Why it has bounds.
    origin: Cause,
    /// Why it has none.
    flaw: Cause,
}

fn element_count(ty: Type) -> usize {
    if matches!(ty, Type::FloatPair(_)) { 2 } else { 1 }
}

/// What the exact product may be, given the rounded one, which may also have been flushed.
fn unrounded(span: Span, format: Format) -> Span {
    let infinity = format.largest() as i64 + 1;
    let step = |bits: u64, by: i64| {
        let is_outward = (bits & format.sign() != 0) == (by < 0);
        if format.magnitude(bits) == 0 {
            return if is_outward { bits | format.smallest_normal() } else { bits };
        }
        format.with_rank((format.rank(bits) + by).clamp(!infinity, infinity))
    };
    Span { low: step(span.low, -1), high: step(span.high, 1), ..span }
}

/// An instruction that changes only the sign or the exponent of a product may be folded away.
fn has_same_digits(a: f64, b: f64) -> bool {
    (a.to_bits() ^ b.to_bits()) & low_bits(Format::F64.fraction_bits()) == 0
}

pub(super) fn bound(
    semantics: &Semantics,
    operands: &Operands,
    computed: Computed,
    site: u32,
) -> Value {
    // Nearly all bounds are on single floats, and a copy that is compiled for those is much quicker.
    if semantics.output == F32 && semantics.inputs.iter().all(|&ty| ty == F32) {
        return bound_as(|_| F32, semantics, operands, computed, site);
    }
    bound_as(|ty| ty, semantics, operands, computed, site)
}

#[inline(always)]
fn bound_as(
    known: impl Fn(Type) -> Type + Copy,
    semantics: &Semantics,
    operands: &Operands,
    computed: Computed,
    site: u32,
) -> Value {
    let is_approximate = semantics.limits.is_some();
    let origin = if is_approximate { Cause::new(Flaw::Approximate, site) } else { Cause::NONE };
    let mut elements = [Element { span: Span::point(computed.bits), origin, flaw: Cause::NONE }; 2];
    let elements = &mut elements[..element_count(known(semantics.output))];
    let Some(format) = known(semantics.output).format() else {
        let points = open_inputs(known, semantics, operands, elements, site);
        return integer_result(semantics, operands, &points, computed.bits, elements[0]);
    };
    for (index, element) in elements.iter_mut().enumerate() {
        element.span = Span::point(computed.bits >> (index as u32 * format.bits()) & format.mask());
    }
    let points = open_inputs(known, semantics, operands, elements, site);

    include(elements, format, computed, site);
    operands.for_each_corner(
        &points,
        #[inline(always)]
        |corner| match &semantics.limits {
            Some(limits) => {
                for limit in limits {
                    include(elements, format, limit(corner), site);
                }
            }
            None => include(elements, format, (semantics.evaluate)(corner), site),
        },
    );

    if semantics.flow == Flow::Waves {
        return with_bulge(elements[0].into_value(format, site), operands.values[0], format);
    }
    let low = elements[0].into_value(format, site);
    match elements.get(1) {
        Some(high) => low.insert(format.bytes(), format.bytes(), high.into_value(format, site)),
        None => low,
    }
}

/// Finds the points to try for each input, and tells each element what reaches it.
#[inline(always)]
fn open_inputs(
    known: impl Fn(Type) -> Type,
    semantics: &Semantics,
    operands: &Operands,
    elements: &mut [Element],
    site: u32,
) -> [Points; MAX_INPUTS] {
    let mut points = operands.bits().map(Points::one);
    for (input, (&ty, value)) in semantics.inputs.iter().zip(&operands.values).enumerate() {
        let ty = known(ty);
        let Some(format) = ty.format().filter(|_| !value.is_exact()) else { continue };
        // Where two floats are packed into a pair, the first goes into the upper half.
        let is_packed = element_count(ty) < elements.len();
        for index in 0..element_count(ty) {
            let element = &mut elements[if is_packed { 1 - input } else { index }];
            let mut span = match value.span(format, index) {
                Ok(span) if format.is_nan(span.bits) => continue,
                Ok(span) => span,
                Err(cause) => {
                    element.flaw = element.flaw.graver(cause);
                    continue;
                }
            };
            if span.low != span.high {
                element.origin = element.origin.graver(value.mark.origin);
            }
            if span.is_product && semantics.flow == Flow::Fuses {
                span = unrounded(span, format);
                element.origin = element.origin.graver(Cause::new(Flaw::Contraction, site));
            } else if let Some(output) =
                known(semantics.output).format().filter(|_| span.is_product)
            {
                let result = output.as_f64(element.span.bits);
                element.span.is_product |= has_same_digits(format.as_f64(span.bits), result);
            }
            points[input].open(format, index, &span);
        }
    }
    points
}

#[inline(always)]
fn include(elements: &mut [Element], format: Format, result: Computed, site: u32) {
    for (index, element) in elements.iter_mut().enumerate() {
        element.include(format, result, index * format.bytes(), site);
    }
}

impl Element {
    /// Takes in the float at byte `offset` of one possible result.
    #[inline(always)]
    fn include(&mut self, format: Format, result: Computed, offset: usize, site: u32) {
        let bits = result.bits >> (8 * offset) & format.mask();
        if result.flawed_bytes >> offset & 1 != 0 {
            self.flaw = self.flaw.graver(Cause::new(result.flaw, site));
        } else if format.is_nan(bits) != format.is_nan(self.span.bits) {
            self.flaw = self.flaw.graver(self.origin);
        } else {
            self.span.include(format, bits);
            self.span.is_product |= result.product_bytes >> offset & 1 != 0;
        }
    }

    #[inline(always)]
    fn into_value(self, format: Format, site: u32) -> Value {
        if self.flaw != Cause::NONE {
            Value::unbounded(format, self.span.bits, self.flaw)
        } else if format.is_nan(self.span.bits) {
            Value::nan_like(format, self.span.bits, Cause::new(Flaw::NanPayload, site))
        } else {
            self.span.into_value(format, self.origin)
        }
    }
}

/// Between two angles, a sine strays from the line that joins them by an eighth of the square of
/// their distance at most.
fn with_bulge(result: Value, angle: Value, format: Format) -> Value {
    match (result.interval(format, 0), angle.interval(format, 0)) {
        (Ok(wave), Ok(angle)) if angle.low < angle.high && !wave.value.is_nan() => {
            let bulge = (angle.high - angle.low).powi(2) / 8.0;
            let (low, high) = (wave.low - bulge, wave.high + bulge);
            Value::bounded(format, result.bits, low, high, result.mark.origin)
        }
        _ => result,
    }
}

/// The result moves one way with the float, so bits above those in which its ends differ are fixed.
fn integer_result(
    semantics: &Semantics,
    operands: &Operands,
    points: &[Points; MAX_INPUTS],
    bits: u64,
    element: Element,
) -> Value {
    let mut differing = 0;
    operands
        .for_each_corner(points, |corner| differing |= (semantics.evaluate)(corner).bits ^ bits);
    Value::flawed(bits, element.flaw).with(element.origin, low_bits(64 - differing.leading_zeros()))
}
