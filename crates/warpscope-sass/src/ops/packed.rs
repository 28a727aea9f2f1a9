//! Additions, minima and differences, of whole words or of the elements packed in them.

use super::comparison::Order;
use super::elements::Integer;
use super::entry::Entry;
use crate::instruction::{Effect, data, vector};
use crate::lanes::{Lanes, has, lanes, mask_of, select};
use crate::operands::Parts;
use crate::register::{Predicate, Signed};

pub(super) const ENTRIES: &[Entry] = &[
    ("VIADD", add),
    ("VIMNMX VIMNMX3 VIADDMNMX IMNMX", extremum),
    ("VABSDIFF VABSDIFF4", absolute_difference),
];

fn element_type(parts: &mut Parts) -> Integer {
    Integer::read(parts, "32 S32 U32 16x2 S16x2 U16x2 S8x4 U8x4").unwrap_or(Integer::S32)
}

fn signed_element(ty: Integer, term: Signed, word: u32, index: u32) -> i64 {
    if term.negated { -ty.get(word, index) } else { ty.get(word, index) }
}

fn add(parts: &mut Parts) -> Option<Effect> {
    let ty = element_type(parts);
    let saturates = parts.has("ISAT");
    let d = parts.result(1)?;
    let [a, b] = [parts.term()?, parts.term()?];
    (!a.inverted && !b.inverted).then_some(())?;
    if ty.width == 32 && !saturates {
        return vector!(|core| {
            let [a, b] = [core.read_term(a), core.read_term(b)];
            core.write(d, lanes(|lane| a[lane].wrapping_add(b[lane])));
        });
    }
    data(move |core| {
        let [left, right] = [core.read(a.source), core.read(b.source)];
        let sum = |lane: usize, index| {
            let sum = signed_element(ty, a, left[lane], index)
                + signed_element(ty, b, right[lane], index);
            if saturates { ty.clamp(sum.into()) as i64 } else { sum }
        };
        core.write(d, lanes(|lane| ty.pack(|index| sum(lane, index))));
    })
}

fn absolute_difference(parts: &mut Parts) -> Option<Effect> {
    let width = if parts.opcode == "VABSDIFF4" { 8 } else { 32 };
    let ty = Integer { width, is_signed: !parts.has("U32 U8") };
    let accumulates = parts.has("ACC") || width == 32;
    let d = parts.result(1)?;
    let sources = [parts.source()?, parts.source()?, parts.source()?];
    data(move |core| {
        let [a, b, c] = sources.map(|source| core.read(source));
        let results = lanes(|lane| {
            let distance = |index| (ty.get(a[lane], index) - ty.get(b[lane], index)).abs();
            match accumulates {
                true => c[lane].wrapping_add((0..32 / width).map(distance).sum::<i64>() as u32),
                false => ty.pack(distance),
            }
        });
        core.write(d, results);
    })
}

/// Of whole words: the minimum in the lanes of that mask, and the maximum elsewhere.
#[inline(always)]
fn extreme_words(a: Lanes<u32>, b: Lanes<u32>, is_signed: bool, minimum: u32) -> Lanes<u32> {
    let flip = u32::from(is_signed) << 31;
    lanes(|lane| {
        let [a, b] = [a[lane] ^ flip, b[lane] ^ flip];
        flip ^ if has(minimum, lane) { a.min(b) } else { a.max(b) }
    })
}

/// The minimum where the last predicate holds, and the maximum elsewhere.
fn extremum(parts: &mut Parts) -> Option<Effect> {
    if let Some(ty) = Integer::read(parts, "S64 U64") {
        return wide_extremum(parts, ty);
    }
    let ty = element_type(parts);
    let rectifies = parts.has("RELU");
    let adds = parts.opcode == "VIADDMNMX";
    let d = parts.result(1)?;
    let took_first = [parts.optional_result(), parts.optional_result()];
    let [a, b] = [parts.term()?, parts.term()?];
    let c = if adds || parts.opcode == "VIMNMX3" { parts.source()? } else { b.source };
    let wants_minimum = parts.predicate()?;
    let has_unknown_sign = a.inverted || b.inverted || !adds && (a.negated || b.negated);
    // For whole words ptxas names one predicate twice, so what the second says is not known.
    let is_second_lost =
        !took_first[1].is_kept() || ty.width == 32 && took_first[1] == took_first[0];
    (!has_unknown_sign && (ty.width == 16 || is_second_lost)).then_some(())?;
    let reported = if ty.width == 16 { 2 } else { 1 };
    if ty.width == 32 && !rectifies && !took_first[0].is_kept() {
        return vector!(|core| {
            let [a, b, c] = [core.read_term(a), core.read_term(b), core.read(c)];
            let minimum = core.test(wants_minimum);
            let both = match adds {
                true => lanes(|lane| a[lane].wrapping_add(b[lane])),
                false => extreme_words(a, b, ty.is_signed, minimum),
            };
            core.write(d, extreme_words(both, c, ty.is_signed, minimum));
        });
    }
    let floor = if rectifies { 0 } else { i64::MIN };
    data(move |core| {
        let [first, second, third] = [a.source, b.source, c].map(|source| core.read(source));
        let minimum = core.test(wants_minimum);
        let results = lanes(|lane| {
            let choose = if has(minimum, lane) { i64::min } else { i64::max };
            ty.pack(|index| {
                let a = signed_element(ty, a, first[lane], index);
                let b = signed_element(ty, b, second[lane], index);
                let both = if adds { ty.get((a + b) as u32, 0) } else { choose(a, b) };
                choose(both, ty.get(third[lane], index)).max(floor)
            })
        });
        core.write(d, results);
        // ptxas sometimes names one predicate for both halves; the low half then wins.
        for index in (0..reported).rev().filter(|&index| took_first[index as usize].is_kept()) {
            let is_first = |lane: usize| ty.get(results[lane], index) == ty.get(first[lane], index);
            core.set(took_first[index as usize], mask_of(is_first));
        }
    })
}

fn wide_extremum(parts: &mut Parts, ty: Integer) -> Option<Effect> {
    let unused = [parts.predicate_result()?, parts.predicate_result()?];
    let d = parts.result(2)?;
    let sources = [parts.sized_source(true)?, parts.sized_source(true)?];
    let wants_minimum = parts.predicate()?;
    (unused == [Predicate::TRUE; 2] && parts.predicate()? == Predicate::FALSE).then_some(())?;
    let flip = u64::from(ty.is_signed) << 63;
    data(move |core| {
        let [a, b] = sources.map(|source| core.read_pair(source));
        let order = Order::of(&a.map(|it| it ^ flip), &b.map(|it| it ^ flip));
        core.write_pair(d, select(order.less ^ core.test(wants_minimum), &b, &a));
    })
}
