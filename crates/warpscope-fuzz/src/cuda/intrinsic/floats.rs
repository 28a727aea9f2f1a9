//! Functions of `float` and `double` that have one right result.

use super::Family;
use super::rounding::{DIRECTIONS, Real};
use crate::cuda::value::Type::{self, Double, Float};
use crate::cuda::value::{INT, LONG, UINT, Value};

type Rule<T> = fn(&[f64]) -> T;

pub(super) fn numbers(arguments: &[Value]) -> Vec<f64> {
    arguments.iter().map(|it| it.float()).collect()
}

/// Which of two zeros is the lesser is left open.
pub(super) fn ordered(numbers: &[f64], rule: fn(f64, f64) -> f64) -> Option<f64> {
    numbers.iter().any(|&it| it != 0.0).then(|| rule(numbers[0], numbers[1]))
}

/// Their results need no rounding.
const EXACT: [(&str, usize, Rule<Option<f64>>); 9] = [
    ("fabs", 1, |it| Some(it[0].abs())),
    ("floor", 1, |it| Some(it[0].floor())),
    ("ceil", 1, |it| Some(it[0].ceil())),
    ("trunc", 1, |it| Some(it[0].trunc())),
    ("rint", 1, |it| Some(it[0].round_ties_even())),
    ("round", 1, |it| Some(it[0].round())),
    ("fmin", 2, |it| ordered(it, f64::min)),
    ("fmax", 2, |it| ordered(it, f64::max)),
    ("copysign", 2, |it| (!it[1].is_nan()).then(|| it[0].copysign(it[1]))),
];

const ROUNDED: [(&str, usize, Rule<Real>); 6] = [
    ("add", 2, |it| Real::sum(it[0], it[1])),
    ("sub", 2, |it| Real::sum(it[0], -it[1])),
    ("mul", 2, |it| Real::product(it[0], it[1])),
    ("div", 2, |it| Real::quotient(it[0], it[1])),
    ("rcp", 1, |it| Real::quotient(1.0, it[0])),
    ("sqrt", 1, |it| Real::root(it[0])),
];

/// A NaN has no fixed bits.
fn add_views(family: &mut Family, float: Type, integer: Type, names: [&str; 2]) {
    family.add(integer, names[0], &[float], |it| (!it[0].is_nan()).then_some(it[0].bits));
    family.add(float, names[1], &[integer], move |it| {
        (!Value::wrapped(float, it[0].bits).is_nan()).then_some(it[0].bits)
    });
}

pub(super) fn plain(family: &mut Family) {
    for (ty, suffix) in [(Float, "f"), (Double, "")] {
        for (name, arity, rule) in EXACT {
            family.add(ty, format!("{name}{suffix}"), &vec![ty; arity], move |it| {
                Some(Value::rounded(ty, rule(&numbers(it))?).bits)
            });
        }
        let tests = [("isnan", f64::is_nan as fn(f64) -> bool), ("isinf", f64::is_infinite)];
        for (name, test) in tests {
            family.add(INT, format!("(int)(bool){name}"), &[ty], move |it| {
                Some(test(it[0].float()).into())
            });
        }
    }
    family.add(Float, "fmaf", &[Float; 3], |it| {
        let [a, b, c] = [0, 1, 2].map(|index| it[index].float() as f32);
        Some(Value::rounded(Float, a.mul_add(b, c).into()).bits)
    });
    family.add(Double, "fma", &[Double; 3], |it| {
        Some(Value::rounded(Double, it[0].float().mul_add(it[1].float(), it[2].float())).bits)
    });
    family.add(Float, "__saturatef", &[Float], |it| {
        Some(Value::rounded(Float, saturated(it[0].float(), 1.0)?).bits)
    });
    add_views(family, Float, UINT, ["__float_as_uint", "__uint_as_float"]);
    add_views(family, Float, INT, ["__float_as_int", "__int_as_float"]);
    add_views(family, Double, LONG, ["__double_as_longlong", "__longlong_as_double"]);
}

/// Between zero and `most`. Whether a negative zero keeps its sign is left open.
pub(super) fn saturated(number: f64, most: f64) -> Option<f64> {
    let is_open = number == 0.0 && number.is_sign_negative();
    (!is_open).then_some(if number > 0.0 { number.min(most) } else { 0.0 })
}

pub(super) fn directed(family: &mut Family) {
    for (suffix, direction) in DIRECTIONS {
        for (ty, letter) in [(Float, 'f'), (Double, 'd')] {
            for (name, arity, rule) in ROUNDED {
                family.add(ty, format!("__{letter}{name}_{suffix}"), &vec![ty; arity], move |it| {
                    Some(rule(&numbers(it)).rounded(ty, direction)?.bits)
                });
            }
        }
        // A double holds the product of two floats.
        family.add(Float, format!("__fmaf_{suffix}"), &[Float; 3], move |it| {
            let sum = Real::sum(it[0].float() * it[1].float(), it[2].float());
            Some(sum.rounded(Float, direction)?.bits)
        });
    }
}
