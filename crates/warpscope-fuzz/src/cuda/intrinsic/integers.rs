//! Functions of whole integers.

use super::Family;
use crate::cuda::value::{INT, LONG, UINT, ULONG, Value};

pub(super) fn extremes(family: &mut Family) {
    for ty in [INT, UINT, LONG, ULONG] {
        family.add(ty, "min", &[ty; 2], |it| Some(it[0].signed().min(it[1].signed()) as u128));
        family.add(ty, "max", &[ty; 2], |it| Some(it[0].signed().max(it[1].signed()) as u128));
    }
    for (ty, name) in [(INT, "abs"), (LONG, "llabs")] {
        family.add(ty, name, &[ty], move |it| Some(Value::exact(ty, it[0].signed().abs())?.bits));
    }
}

/// The second argument above the first.
fn joined(arguments: &[Value]) -> u128 {
    arguments[1].bits << 32 | arguments[0].bits
}

fn permuted(arguments: &[Value]) -> Option<u128> {
    let byte =
        |index: u32| joined(arguments) >> (8 * (arguments[2].bits >> (4 * index) & 7)) & 0xff;
    Some((0..4).map(|index| byte(index) << (8 * index)).sum())
}

fn counts(family: &mut Family) {
    for (signed, suffix) in [(INT, ""), (LONG, "ll")] {
        let (unsigned, spare) = (signed.unsigned(), 128 - signed.bits());
        family.add(INT, format!("__popc{suffix}"), &[unsigned], |it| {
            Some(it[0].bits.count_ones().into())
        });
        family.add(INT, format!("__clz{suffix}"), &[signed], move |it| {
            Some((it[0].bits.leading_zeros() - spare).into())
        });
        family.add(INT, format!("__ffs{suffix}"), &[signed], |it| {
            Some(if it[0].bits == 0 { 0 } else { (it[0].bits.trailing_zeros() + 1).into() })
        });
        family.add(unsigned, format!("__brev{suffix}"), &[unsigned], move |it| {
            Some(it[0].bits.reverse_bits() >> spare)
        });
    }
}

fn products(family: &mut Family) {
    let upper = [(INT, "__mulhi"), (UINT, "__umulhi"), (LONG, "__mul64hi"), (ULONG, "__umul64hi")];
    for (ty, name) in upper {
        family.add(ty, name, &[ty; 2], move |it| {
            Some((it[0].signed().wrapping_mul(it[1].signed()) >> ty.bits()) as u128)
        });
    }
    family.add(UINT, "__umul24", &[UINT; 2], |it| {
        Some((it[0].bits & 0xff_ffff) * (it[1].bits & 0xff_ffff))
    });
    family.add(INT, "__mul24", &[INT; 2], |it| {
        let low = |value: Value| value.signed() << 104 >> 104;
        Some((low(it[0]) * low(it[1])) as u128)
    });
}

pub(super) fn bits(family: &mut Family) {
    counts(family);
    products(family);
    family.add(UINT, "__byte_perm", &[UINT; 3], permuted);
    let wrapped: fn(u128) -> u128 = |count| count & 31;
    for (suffix, count) in [("", wrapped), ("c", |count| count.min(32))] {
        family.add(UINT, format!("__funnelshift_l{suffix}"), &[UINT; 3], move |it| {
            Some(joined(it) << count(it[2].bits) >> 32)
        });
        family.add(UINT, format!("__funnelshift_r{suffix}"), &[UINT; 3], move |it| {
            Some(joined(it) >> count(it[2].bits))
        });
    }
    for (ty, prefix) in [(INT, "__"), (UINT, "__u")] {
        for (name, carry) in [("hadd", 0), ("rhadd", 1)] {
            family.add(ty, format!("{prefix}{name}"), &[ty; 2], move |it| {
                Some(((it[0].signed() + it[1].signed() + carry) >> 1) as u128)
            });
        }
        family.add(UINT, format!("{prefix}sad"), &[ty, ty, UINT], |it| {
            Some(it[0].signed().abs_diff(it[1].signed()) + it[2].bits)
        });
    }
}
