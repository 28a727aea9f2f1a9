//! Functions that work on each byte or half of a word.

use super::Family;
use crate::cuda::value::{INT, Type, UINT, Value};

/// Of the parts at one place in each argument.
type PartRule = fn(&[i128]) -> i128;

fn parts(word: Value, ty: Type) -> impl Iterator<Item = i128> {
    (0..32).step_by(ty.bits() as usize).map(move |at| Value::wrapped(ty, word.bits >> at).signed())
}

fn each_part(
    arguments: &[Value],
    ty: Type,
    rule: impl Fn(&[i128]) -> Option<i128>,
) -> Option<u128> {
    let result = |at: u32| {
        let part = |word: &Value| Value::wrapped(ty, word.bits >> at).signed();
        let result = rule(&arguments.iter().map(part).collect::<Vec<_>>())?;
        Some(Value::wrapped(ty, result as u128).bits << at)
    };
    (0..32).step_by(ty.bits() as usize).map(result).sum()
}

fn add_wrapping(family: &mut Family, name: String, arity: usize, part: Type, rule: PartRule) {
    family.add(UINT, name, &vec![UINT; arity], move |it| each_part(it, part, |it| Some(rule(it))));
}

fn add_saturating(family: &mut Family, name: String, arity: usize, part: Type, rule: PartRule) {
    family.add(UINT, name, &vec![UINT; arity], move |it| {
        each_part(it, part, |it| Some(part.clamp(rule(it))))
    });
}

const SUMS: [(&str, PartRule); 2] = [("add", |it| it[0] + it[1]), ("sub", |it| it[0] - it[1])];
const SIGNS: [(&str, PartRule); 2] = [("abs", |it| it[0].abs()), ("neg", |it| -it[0])];
const UNSIGNED: [(&str, PartRule); 4] = [
    ("avgu", |it| (it[0] + it[1] + 1) / 2),
    ("haddu", |it| (it[0] + it[1]) / 2),
    ("cmpeq", |it| -i128::from(it[0] == it[1])),
    ("cmpne", |it| -i128::from(it[0] != it[1])),
];
const OF_EITHER_SIGN: [(&str, PartRule); 7] = [
    ("max", |it| it[0].max(it[1])),
    ("min", |it| it[0].min(it[1])),
    ("absdiff", |it| (it[0] - it[1]).abs()),
    ("cmplt", |it| -i128::from(it[0] < it[1])),
    ("cmple", |it| -i128::from(it[0] <= it[1])),
    ("cmpgt", |it| -i128::from(it[0] > it[1])),
    ("cmpge", |it| -i128::from(it[0] >= it[1])),
];

pub(super) fn bytes_and_halves(family: &mut Family) {
    for (count, bits) in [(2, 16), (4, 8)] {
        let (signed, unsigned) = (Type::Signed(bits), Type::Unsigned(bits));
        for (name, rule) in SUMS.into_iter().chain(UNSIGNED) {
            add_wrapping(family, format!("__v{name}{count}"), 2, unsigned, rule);
        }
        for (name, rule) in SIGNS {
            add_wrapping(family, format!("__v{name}{count}"), 1, signed, rule);
            add_saturating(family, format!("__v{name}ss{count}"), 1, signed, rule);
        }
        for (part, sign) in [(signed, 's'), (unsigned, 'u')] {
            for (name, rule) in SUMS {
                add_saturating(family, format!("__v{name}{sign}s{count}"), 2, part, rule);
            }
            for (name, rule) in OF_EITHER_SIGN {
                add_wrapping(family, format!("__v{name}{sign}{count}"), 2, part, rule);
            }
            family.add(UINT, format!("__vsad{sign}{count}"), &[UINT; 2], move |it| {
                Some(parts(it[0], part).zip(parts(it[1], part)).map(|(a, b)| a.abs_diff(b)).sum())
            });
        }
    }
    for (ty, sign) in [(INT, Type::Signed as fn(u32) -> Type), (UINT, Type::Unsigned)] {
        for (name, bits, skipped) in [("__dp4a", 8, 0), ("__dp2a_lo", 16, 0), ("__dp2a_hi", 16, 2)]
        {
            family.add(ty, name, &[ty; 3], move |it| {
                let pairs = parts(it[0], sign(bits)).zip(parts(it[1], sign(8)).skip(skipped));
                Some((pairs.map(|(a, b)| a * b).sum::<i128>() + it[2].signed()) as u128)
            });
        }
    }
}

/// The DPX functions, which take a minimum or a maximum of a sum or of three.
pub(super) fn dynamic_programming(family: &mut Family) {
    let kinds = [
        ("s32", INT, INT),
        ("u32", UINT, UINT),
        ("s16x2", UINT, Type::Signed(16)),
        ("u16x2", UINT, Type::Unsigned(16)),
    ];
    let extremes = [("min", i128::min as fn(i128, i128) -> i128), ("max", i128::max)];
    for (kind, word, part) in kinds {
        for (name, extreme) in extremes {
            let floors = [("", i128::MIN), ("_relu", 0)];
            for (relu, floor) in floors.into_iter().take(1 + usize::from(part.is_signed())) {
                let of_all = move |arguments: &[Value]| {
                    each_part(arguments, part, |it| {
                        Some(it.iter().copied().reduce(extreme)?.max(floor))
                    })
                };
                family.add(word, format!("__vi{name}3_{kind}{relu}"), &[word; 3], of_all);
                if floor == 0 {
                    family.add(word, format!("__vi{name}_{kind}{relu}"), &[word; 2], of_all);
                }
                // The documentation does not say what becomes of a sum that does not fit.
                family.add(word, format!("__viadd{name}_{kind}{relu}"), &[word; 3], move |it| {
                    each_part(it, part, |it| {
                        let sum = Value::exact(part, it[0] + it[1])?.signed();
                        Some(extreme(sum, it[2]).max(floor))
                    })
                });
            }
        }
    }
}
