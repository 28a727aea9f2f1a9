//! The table's forms, spelled out for those who write programs from them.

use std::sync::LazyLock;

use rustc_hash::FxHashSet;
use warpscope_launch::{Features, Target};

use super::semantics::Domain;
use super::spelling::Spelling;
use super::table::{decode, entries};
use super::variants::{ABBREVIATIONS, SPECIFIC_VARIANTS, VARIANTS};
use crate::float::Format;
use crate::types::Type;

/// The family that all [`variants`] belong to, beside their own.
pub const VARIANT: &str = "variant";

/// One spelling of an instruction that computes on registers.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Form {
    pub mnemonic: String,
    /// Its own family first. `approx` holds those with no exact result, and `disputed` those that
    /// ptxas compiles, at every level, to something other than what the manual says.
    pub families: Vec<&'static str>,
    /// Forms from one pattern of the table share this number.
    pub group: usize,
    /// The first architecture that has it, as in 90.
    minimum_sm: u32,
    /// Whether the target must end in `a` or `f`.
    needs_suffix: bool,
    /// The destination, then the sources.
    pub operands: Vec<Slot>,
    /// Whether the destination is written `d|p`.
    pub writes_predicate_too: bool,
    pub reads_carry: bool,
    pub writes_carry: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Slot {
    pub class: Class,
    /// The width of the whole operand.
    pub bits: u32,
    pub domain: Domain,
    pub selector: Option<String>,
    pub negated: bool,
}

/// How an operand's bits are read. A float class narrower than its operand is packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Class {
    Predicate,
    Integer,
    /// Either of the 8-bit formats.
    F8,
    F16,
    Bf16,
    F32,
    F64,
}

impl Form {
    pub fn is_on(&self, target: Target) -> bool {
        let is_specific = target.features != Features::Portable;
        self.minimum_sm <= target.number && (is_specific || !self.needs_suffix)
    }
}

/// The forms that the entries list, in a fixed order: some for each way that ptxas lowers one.
pub fn forms() -> &'static [Form] {
    static FORMS: LazyLock<Vec<Form>> = LazyLock::new(|| {
        let patterns = entries().flat_map(|entry| entry.forms).enumerate();
        patterns
            .flat_map(|(group, &(family, minimum_sm, pattern))| {
                expand(pattern).into_iter().map(move |text| form(&text, family, group, minimum_sm))
            })
            .collect()
    });
    &FORMS
}

/// Every other form that the manual's syntax allows, in a fixed order.
pub fn variants() -> &'static [Form] {
    static FORMS: LazyLock<Vec<Form>> = LazyLock::new(|| {
        let listed: Vec<_> = entries().flat_map(|entry| entry.forms).collect();
        let mut seen: FxHashSet<_> =
            listed.iter().flat_map(|(_, _, pattern)| expand(pattern)).collect();
        let mut variants = Vec::new();
        let all = VARIANTS.iter().chain(SPECIFIC_VARIANTS).enumerate();
        for (index, &(family, minimum_sm, pattern)) in all {
            let pattern = ABBREVIATIONS
                .iter()
                .fold(pattern.to_owned(), |text, (name, choices)| text.replace(name, choices));
            for text in expand(&pattern).into_iter().filter(|text| seen.insert(text.clone())) {
                let mut variant = form(&text, family, listed.len() + index, minimum_sm);
                variant.needs_suffix = index >= VARIANTS.len();
                variant.families.push(VARIANT);
                variants.push(variant);
            }
        }
        variants
    });
    &FORMS
}

/// The families that cut across the table, to which a mnemonic belongs as well as to its own.
pub fn families_of(mnemonic: &str) -> Vec<&'static str> {
    let words: Vec<_> = mnemonic.split('.').collect();
    let is_comparison = ["set", "vset", "slct"].iter().any(|it| mnemonic.starts_with(it));
    let is_product = ["mul", "mad"].iter().any(|it| mnemonic.starts_with(it));
    [
        ("minmax", mnemonic.contains("min") || mnemonic.contains("max")),
        ("mulhi", is_product && words.contains(&"hi")),
        ("signed_cmp", is_comparison && words.iter().any(|it| ["s16", "s32", "s64"].contains(it))),
    ]
    .into_iter()
    .filter_map(|(family, applies)| applies.then_some(family))
    .collect()
}

fn expand(pattern: &str) -> Vec<String> {
    let Some((head, rest)) = pattern.split_once('{') else { return vec![pattern.to_owned()] };
    let mut choices = Vec::new();
    let (mut depth, mut start) = (0, 0);
    for (index, character) in rest.char_indices() {
        match character {
            '{' => depth += 1,
            '}' if depth > 0 => depth -= 1,
            ',' | '}' if depth == 0 => {
                choices.push(&rest[start..index]);
                start = index + 1;
                if character == '}' {
                    break;
                }
            }
            _ => {}
        }
    }
    let tail = &rest[start..];
    choices.iter().flat_map(|choice| expand(&format!("{head}{choice}{tail}"))).collect()
}

fn form(text: &str, family: &'static str, group: usize, minimum_sm: u32) -> Form {
    let words: Vec<_> = text.split(' ').collect();
    let (mnemonic, decorations) = (words[0], &words[1..]);
    let spelling = Spelling::from_words(mnemonic, decorations);
    let semantics = decode(&spelling).unwrap_or_else(|| panic!("the table cannot decode {text}"));
    let sources = semantics.inputs.iter().copied().zip(semantics.domains);
    let operands = [(semantics.output, Domain::Any)].into_iter().chain(sources).enumerate();
    let mut families = vec![family];
    families.extend(families_of(mnemonic).into_iter().filter(|other| *other != family));
    Form {
        mnemonic: mnemonic.to_owned(),
        families,
        group,
        minimum_sm,
        needs_suffix: false,
        operands: operands
            .map(|(index, (ty, domain))| Slot {
                // A tf32 result is declared as bits.
                class: if index == 0 && mnemonic.contains("tf32") {
                    Class::Integer
                } else {
                    class_of(ty)
                },
                bits: ty.bits(),
                domain,
                selector: spelling.clone().selector(index).map(str::to_owned),
                negated: spelling.clone().negation(index),
            })
            .collect(),
        writes_predicate_too: decorations.first() == Some(&"|"),
        reads_carry: semantics.reads_carry,
        writes_carry: semantics.writes_carry,
    }
}

fn class_of(ty: Type) -> Class {
    match ty.format() {
        None if ty == Type::Pred => Class::Predicate,
        None => Class::Integer,
        Some(Format::E4m3 | Format::E5m2) => Class::F8,
        Some(Format::F16) => Class::F16,
        Some(Format::Bf16) => Class::Bf16,
        Some(Format::F32) => Class::F32,
        Some(Format::F64) => Class::F64,
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::lanes::{self, LANES, Lanes};
    use crate::types::low_bits;

    fn register() -> impl Strategy<Value = Lanes> {
        let edges = [0.0, -0.0, 1.0, 1e-40, 1e-20, f32::MAX, f32::INFINITY, f32::NAN];
        let edges = select(edges.map(|edge| u64::from(edge.to_bits())).to_vec());
        let lanes = vec(prop_oneof![any::<u64>(), edges], LANES);
        lanes.prop_map(|bits| std::array::from_fn(|lane| bits[lane]))
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 16, ..Default::default() })]

        #[test]
        fn a_whole_warp_computes_what_its_lanes_would(registers in [register(), register(), register(), register()]) {
            for form in forms() {
                let Some(semantics) = decode(&Spelling::from_words(&form.mnemonic, &[])) else { continue };
                let mask = |input: usize| semantics.inputs.get(input).map_or(1, |ty| low_bits(ty.bits()));
                let inputs = [0, 1, 2, 3].map(|input| registers[input].map(|bits| bits & mask(input)));
                let mut output = [0; LANES];
                for lane in lanes::each(!semantics.evaluate_warp(inputs.each_ref(), lanes::ALL, &mut output)) {
                    let computed = (semantics.evaluate)(&inputs.map(|input| input[lane]));
                    prop_assert!(computed.is_plain() && computed.bits == output[lane], "{}", form.mnemonic);
                }
            }
        }
    }
}
