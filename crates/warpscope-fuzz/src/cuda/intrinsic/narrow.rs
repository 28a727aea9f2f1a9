//! Functions of the 16-bit floats, alone and in pairs.

use super::Family;
use super::floats::{numbers, ordered, saturated};
use super::rounding::{Direction, Real};
use crate::cuda::value::Type::{self, Bfloat, Bfloat2, Float, Half, Half2};
use crate::cuda::value::{INT, UINT, Value};

/// A function's name before and after the `2` of its form for pairs.
type Name = (&'static str, &'static str);
type Rule = fn(&[f64]) -> Option<Real>;
type Relation = fn(&f64, &f64) -> bool;

fn fused(numbers: &[f64]) -> Real {
    Real::sum(numbers[0] * numbers[1], numbers[2])
}

fn capped(real: Real, most: f64) -> Option<Real> {
    let near = saturated(real.near, most)?;
    Some(if near == real.near { real } else { Real::exact(near) })
}

fn keeping_nan(numbers: &[f64], rule: fn(f64, f64) -> f64) -> Option<Real> {
    let nan = numbers.iter().copied().find(|it| it.is_nan());
    nan.or_else(|| ordered(numbers, rule)).map(Real::exact)
}

const OF_BOTH_FORMATS: [(Name, usize, Rule); 11] = [
    (("add", "_rn"), 2, |it| Some(Real::sum(it[0], it[1]))),
    (("sub", "_rn"), 2, |it| Some(Real::sum(it[0], -it[1]))),
    (("mul", "_rn"), 2, |it| Some(Real::product(it[0], it[1]))),
    (("fma", ""), 3, |it| Some(fused(it))),
    (("fma", "_relu"), 3, |it| {
        capped(fused(it), f64::INFINITY).filter(|_| !fused(it).near.is_nan())
    }),
    (("neg", ""), 1, |it| Some(Real::exact(-it[0]))),
    (("abs", ""), 1, |it| Some(Real::exact(it[0].abs()))),
    (("min", ""), 2, |it| ordered(it, f64::min).map(Real::exact)),
    (("max", ""), 2, |it| ordered(it, f64::max).map(Real::exact)),
    (("min", "_nan"), 2, |it| keeping_nan(it, f64::min)),
    (("max", "_nan"), 2, |it| keeping_nan(it, f64::max)),
];
const SATURATING: [(Name, usize, Rule); 2] = [
    (("add", "_sat"), 2, |it| capped(Real::sum(it[0], it[1]), 1.0)),
    (("fma", "_sat"), 3, |it| capped(fused(it), 1.0)),
];
const RELATIONS: [(&str, Relation); 6] = [
    ("lt", f64::lt),
    ("le", f64::le),
    ("gt", f64::gt),
    ("ge", f64::ge),
    ("eq", f64::eq),
    ("ne", |a, b| a.partial_cmp(b).is_some_and(|order| order.is_ne())),
];

/// Applies a rule to the low halves of the arguments, and to the high ones if they are pairs.
fn each_half(arguments: &[Value], rule: impl Fn(&[f64]) -> Option<u128>) -> Option<u128> {
    let ty = arguments[0].ty;
    let result = |at: u32| {
        let halves = arguments.iter().map(|it| Value::wrapped(ty.lane(), it.bits >> at));
        Some(rule(&numbers(&halves.collect::<Vec<_>>()))? << at)
    };
    (0..ty.bits()).step_by(16).map(result).sum()
}

pub(super) fn arithmetic(family: &mut Family) {
    for (ty, two) in [(Half, ""), (Bfloat, ""), (Half2, "2"), (Bfloat2, "2")] {
        for ((stem, suffix), arity, rule) in OF_BOTH_FORMATS.into_iter().chain(SATURATING) {
            family.add(ty, format!("__h{stem}{two}{suffix}"), &vec![ty; arity], move |it| {
                each_half(it, |it| Some(rule(it)?.rounded(ty.lane(), Direction::Nearest)?.bits))
            });
        }
        for (name, holds) in RELATIONS {
            let giving = move |truth: u128| {
                move |arguments: &[Value]| {
                    each_half(arguments, |it| Some(truth * u128::from(holds(&it[0], &it[1]))))
                }
            };
            if ty == ty.lane() {
                family.add(INT, format!("(int)__h{name}"), &[ty; 2], giving(1));
            } else {
                let one = Value::rounded(ty.lane(), 1.0);
                family.add(ty, format!("__h{name}2"), &[ty; 2], giving(one.bits));
                family.add(UINT, format!("__h{name}2_mask"), &[ty; 2], giving(0xffff));
            }
        }
    }
}

/// Into pairs and out of them, and to and from bits.
pub(super) fn layout(family: &mut Family) {
    const WORD: Type = Type::Unsigned(16);
    for (pair, name) in [(Half2, "half"), (Bfloat2, "bfloat16")] {
        let one = pair.lane();
        family.add(pair, format!("__float2{name}2_rn"), &[Float], move |it| {
            Some(Value::rounded(pair, it[0].float()).bits)
        });
        family.add(pair, format!("__floats2{name}2_rn"), &[Float; 2], move |it| {
            let [low, high] = [0, 1].map(|index| Value::rounded(one, it[index].float()));
            Some(high.bits << 16 | low.bits)
        });
        family.add(pair, format!("__halves2{name}2"), &[one; 2], |it| {
            Some(it[1].bits << 16 | it[0].bits)
        });
        family.add(pair, "__lowhigh2highlow", &[pair], |it| {
            Some(it[0].bits << 16 | it[0].bits >> 16)
        });
        for (side, at) in [("low", 0), ("high", 16)] {
            let half = move |it: &[Value]| Value::wrapped(one, it[0].bits >> at);
            family.add(Float, format!("__{side}2float"), &[pair], move |it| {
                Some(Value::rounded(Float, half(it).float()).bits)
            });
            family.add(one, format!("__{side}2{name}"), &[pair], move |it| Some(half(it).bits));
            family.add(pair, format!("__{side}s2{name}2"), &[pair; 2], move |it| {
                Some(half(&it[1..]).bits << 16 | half(it).bits)
            });
        }
        family.add(WORD, format!("__{name}_as_ushort"), &[one], |it| {
            (!it[0].is_nan()).then_some(it[0].bits)
        });
        family.add(one, format!("__ushort_as_{name}"), &[WORD], move |it| {
            (!Value::wrapped(one, it[0].bits).is_nan()).then_some(it[0].bits)
        });
    }
}
