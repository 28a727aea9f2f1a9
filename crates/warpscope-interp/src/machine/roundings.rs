//! Lanes that store their own roundings of one quantity to one place.
//!
//! After a butterfly reduction, Triton has every lane store the result to the same word. The lanes
//! have rounded differently if a product was fused into the first step, or if the combination is
//! symmetric only in exact arithmetic, as Welford's is. To tell that from a race, the arithmetic
//! since the shuffles is done again on intervals that hold the unrounded result. The intervals of
//! one quantity must meet, however much cancels.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::context::Context;
use crate::float::Format;
use crate::flow::{self, Operands};
use crate::isa::Flow;
use crate::kernel::{Compute, Derivation, Step, Traced};
use crate::lanes::{self, LANES, Lanes};
use crate::types::Type;
use crate::value::{Cause, Flaw, Value};

/// What one lane holds, with bounds on what exact arithmetic would have given.
#[derive(Clone, Copy)]
struct Enclosure {
    value: Value,
    /// The lanes whose values went into it.
    sources: u32,
}

/// By the index of the step.
type Replayed = BTreeMap<usize, [Enclosure; LANES]>;

impl Context<'_, '_> {
    /// Each set of lanes that store roundings of one quantity, and what stands for them all. They
    /// store the `bytes` of a register, each lane at its own of the `places`.
    pub fn merge_roundings(
        &self,
        storing: u32,
        places: &Lanes,
        stored: Traced,
        bytes: Range<usize>,
    ) -> Vec<(u32, Value)> {
        let Some(last) = stored.step else { return Vec::new() };
        let first_place = places[lanes::first(storing)];
        if !lanes::each(storing).skip(1).any(|lane| places[lane] == first_place) {
            return Vec::new();
        }
        let part = |value: Value| value.extract(bytes.start, bytes.len());
        let bits = self.bits(stored.register);
        let mut replayed = None;
        let mut merged = Vec::new();
        for (_, set) in lanes::by_value(places, storing) {
            if lanes::by_value(bits, set).count() > 1 {
                let row = &replayed.get_or_insert_with(|| self.replay(last))[&last];
                let enclosure =
                    |lane: usize| Enclosure { value: part(row[lane].value), ..row[lane] };
                let enclosures: Vec<_> = lanes::each(set).map(enclosure).collect();
                let values = lanes::each(set).map(|lane| part(self.value(stored.register, lane)));
                let values: Vec<_> = values.collect();
                let value = merge(&values, &enclosures, bytes.len(), self.cause(Flaw::Order));
                merged.extend(value.map(|value| (set, value)));
            }
        }
        merged
    }

    /// Does `last` again, with the steps that lead to it.
    fn replay(&self, last: usize) -> Replayed {
        let steps = &self.run.setting.kernel.steps;
        let mut needed = BTreeSet::new();
        let mut pending = vec![last];
        while let Some(index) = pending.pop() {
            if needed.insert(index) {
                pending.extend(steps[index].inputs.iter().filter_map(|input| input.step));
            }
        }
        let mut replayed = Replayed::new();
        for index in needed {
            let row = std::array::from_fn(|lane| self.enclose(&steps[index], lane, &replayed));
            replayed.insert(index, row);
        }
        replayed
    }

    fn enclose(&self, step: &Step, lane: usize, replayed: &Replayed) -> Enclosure {
        let as_it_is = |register, lane: usize| Enclosure {
            value: Value::exact(self.bits(register)[lane]),
            sources: 1 << lane,
        };
        let input = |input: Traced, lane: usize| match input.step {
            Some(index) => replayed[&index][lane],
            None => as_it_is(input.register, lane),
        };
        let Enclosure { value, sources } = match &step.derivation {
            Derivation::Butterfly => {
                let [sent, distance, ..] = step.inputs;
                input(sent, (lane ^ self.bits(distance.register)[lane] as usize) % LANES)
            }
            Derivation::Computed(compute) => {
                let inputs = step.inputs.map(|it| input(it, lane));
                Enclosure {
                    value: compute_outward(compute, inputs.map(|it| it.value), self.site()),
                    sources: inputs.iter().fold(0, |all, it| all | it.sources),
                }
            }
        };
        let held = as_it_is(step.output.register, lane);
        match value.narrowed(step.output.mask) {
            // The step was skipped, or one of its registers has been written since.
            value if value.bits != held.value.bits => held,
            value if value.open_bits() != 0 => Enclosure { sources, ..held },
            value => Enclosure { value, sources },
        }
    }
}

/// Inputs that come from outside the steps are roundings too: a shuffled product is one.
fn compute_outward(compute: &Compute, mut values: [Value; 4], site: u32) -> Value {
    let semantics = &compute.semantics;
    let apply =
        |values| flow::apply(semantics, &Operands { values, twins: compute.twins }, site)[0];
    if !matches!(semantics.flow, Flow::Floats | Flow::Fuses | Flow::Waves) {
        return apply(values);
    }
    let cause = Cause::new(Flaw::Order, site);
    for (value, &ty) in values.iter_mut().zip(&semantics.inputs) {
        if value.is_exact() {
            *value = widened(*value, ty, cause);
        }
    }
    widened(apply(values), semantics.output, cause)
}

/// Moves the bounds of each float outward by one step. A zero or an infinity stays as it is.
fn widened(mut value: Value, ty: Type, cause: Cause) -> Value {
    let Some(format) = ty.format() else { return value };
    for index in 0..(ty.bits() / format.bits()) as usize {
        let Ok(mut span) = value.span(format, index) else { continue };
        for (end, outward) in [(span.low, -1), (span.high, 1)] {
            if (1..format.largest()).contains(&format.magnitude(end)) {
                span.include(format, format.with_rank(format.rank(end) + outward));
            }
        }
        value =
            value.insert(index * format.bytes(), format.bytes(), span.into_value(format, cause));
    }
    value
}

/// One of the values, with bounds that hold them all. `None` unless they were made from the same
/// lanes, and differ only in floats whose enclosures meet.
fn merge(values: &[Value], enclosures: &[Enclosure], size: usize, cause: Cause) -> Option<Value> {
    if enclosures.iter().any(|it| it.sources != enclosures[0].sources) {
        return None;
    }
    let mut merged = values[0];
    let mut rounded_bits = 0;
    for end in 1..=size {
        let format = enclosures.iter().find_map(|it| it.value.leading_format(end));
        let Some(format) = format.filter(|it| it.bytes() <= end) else { continue };
        let offset = end - format.bytes();
        let float = |value: &Value| value.extract(offset, format.bytes());
        if do_meet(enclosures.iter().map(|it| float(&it.value)), format) {
            merged = merged.insert(
                offset,
                format.bytes(),
                hull(values.iter().map(float), format, cause),
            );
            rounded_bits |= format.mask() << (8 * offset);
        }
    }
    values.iter().all(|it| (it.bits ^ merged.bits) & !rounded_bits == 0).then_some(merged)
}

fn do_meet(floats: impl Iterator<Item = Value>, format: Format) -> bool {
    let mut low = f64::NEG_INFINITY;
    let mut high = f64::INFINITY;
    for float in floats {
        match float.interval(format, 0) {
            Ok(interval) if !interval.value.is_nan() => {
                low = low.max(interval.low);
                high = high.min(interval.high);
            }
            _ => return false,
        }
    }
    low <= high
}

/// The first float, with bounds or doubts that cover the others.
fn hull(floats: impl Iterator<Item = Value>, format: Format, cause: Cause) -> Value {
    let cover = |all: Value, next: Value| match (all.span(format, 0), next.span(format, 0)) {
        (Ok(mut span), Ok(other)) => {
            span.include(format, other.low);
            span.include(format, other.high);
            span.into_value(format, cause)
        }
        _ => Value::derived(all.bits, [all, next]).narrowed(format.mask()),
    };
    floats.reduce(cover).unwrap_or_default()
}
