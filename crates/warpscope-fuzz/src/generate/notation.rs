//! Reads a pattern as a tree. A rewrite goes wrong where one of its conditions was not checked, so
//! the tree may miss its pattern narrowly: by a sign, a constant or a variable.

use std::collections::BTreeMap;

use warpscope_check::Random;
use warpscope_interp::{Class, Domain, Form, Slot};

use super::Builder;
use super::compute::kind_of;
use super::expression::{Expression, VARIABLES};
use super::patterns::ABBREVIATIONS;
use super::pools::{Kind, PREDICATE};
use super::values::{self, mask};

/// The chance, in percent, that one part of a tree is not what its pattern says.
const NEAR_MISS: u32 = 7;
/// The chance that a value in a pattern is a tree of its own.
const NESTING: u32 = 25;

/// A pattern whose choices have been made, as it is being read.
struct Reading<'a> {
    words: std::str::SplitWhitespace<'a>,
    bits: u32,
    depth: u32,
    constants: BTreeMap<&'static str, u64>,
    holes: BTreeMap<&'a str, Expression>,
    first_variable: u64,
}

/// Replaces each list in braces by one of its choices, from the innermost.
fn choose(random: &mut Random, mut text: String) -> String {
    while let Some(end) = text.find('}') {
        let start = text[..end].rfind('{').unwrap_or_default();
        let choices: Vec<_> = text[start + 1..end].split(',').collect();
        let choice = random.pick(&choices).to_owned();
        text.replace_range(start..=end, &choice);
    }
    text
}

fn float_type((class, bits): Kind) -> &'static str {
    match (class, bits) {
        (Class::F16, 16) => "f16",
        (Class::F16, _) => "f16x2",
        (Class::Bf16, 16) => "bf16",
        (Class::Bf16, _) => "bf16x2",
        (Class::F32, 64) => "f32x2",
        (Class::F64, _) => "f64",
        _ => "f32",
    }
}

/// Mostly one that moves whole bytes as a shift or an extension would.
fn selector(random: &mut Random) -> u64 {
    let usual = [0x3210, 0x5410, 0x7632, 0x0123, 0x1032, 0x4440, 0x7771, 0x8880, 0x9910, 0xbb32];
    let nibbles = random.pick(&[0x7777, 0x7777, 0xffff]);
    if random.percent(40) { random.pick(&usual) } else { random.bits() & nibbles }
}

impl Builder<'_> {
    pub(super) fn instance(&mut self, pattern: &str, kind: Kind, depth: u32) -> Option<Expression> {
        let (_, bits) = if kind == PREDICATE { self.integer_kind() } else { kind };
        let text = ABBREVIATIONS
            .iter()
            .fold(pattern.to_owned(), |text, (name, choices)| text.replace(name, choices));
        // Every form has a fixed number of sources, so the brackets are only for the reader.
        let text = choose(self.random, text)
            .replace(['(', ')'], " ")
            .replace('#', &bits.to_string())
            .replace('@', &(bits / 2).to_string())
            .replace('?', self.random.pick(&["u", "s"]))
            .replace('%', float_type(kind));
        let mut reading = Reading {
            words: text.split_whitespace(),
            bits,
            depth,
            constants: self.related_constants(bits),
            holes: BTreeMap::new(),
            first_variable: self.random.below(VARIABLES),
        };
        let tree = self.read_tree(&mut reading, kind, None)?;
        debug_assert!(reading.words.next().is_none(), "{text} has too many operands");
        Some(tree)
    }

    fn related_constants(&mut self, bits: u32) -> BTreeMap<&'static str, u64> {
        let width = u64::from(bits);
        let [k, j] = [(); 2].map(|()| {
            let any = self.random.below(width);
            self.random.pick(&[1, 8, width / 2, width - 8, width - 1, any, any, any, any])
        });
        let [x, y] = [(); 2].map(|()| self.constant((Class::Integer, bits), Domain::Any));
        let low = (1 << j) - 1;
        BTreeMap::from([
            ("k", k),
            ("j", j),
            ("k+j", k + j),
            ("W", width),
            ("W-k", width - k),
            ("W-j", width - j),
            ("bit", 1 << k),
            ("low", low),
            ("field", low << k),
            ("byte", 0xff << (k & !7)),
            ("sign", 1 << (bits - 1)),
            ("x", x),
            ("y", y),
        ])
    }

    /// `slot` is the operand that the tree is for, if it is for one.
    fn read_tree(
        &mut self,
        reading: &mut Reading,
        kind: Kind,
        slot: Option<&Slot>,
    ) -> Option<Expression> {
        let word = reading.words.next();
        debug_assert!(word.is_some(), "a pattern has too few operands");
        let word = word?;
        let bits = if kind == PREDICATE { reading.bits } else { kind.1 };
        Some(match word {
            "a" | "b" | "c" | "n" | "p" | "q" => {
                if !reading.holes.contains_key(word) {
                    let hole = self.hole(reading, kind);
                    reading.holes.insert(word, hole);
                }
                let is_missed = self.random.percent(NEAR_MISS / 2);
                if is_missed { self.variable() } else { reading.holes[word].clone() }
            }
            "pack" => {
                let bits = bits.max(32);
                let half = (Class::Integer, bits / 2);
                let halves = [(); 2].map(|()| self.read_tree(reading, half, None));
                Expression::Pack { bits, halves: halves.into_iter().collect::<Option<_>>()? }
            }
            "lo" | "hi" => {
                let bits = (2 * bits).min(64);
                let whole = self.read_tree(reading, (Class::Integer, bits), None)?;
                Expression::Half { bits, is_high: word == "hi", whole: Box::new(whole) }
            }
            _ if word.starts_with("ld.") => {
                Expression::Load { is_signed: word.contains('s'), bits: word[4..].parse().ok()? }
            }
            _ if word.contains('.') => {
                let form = self.menu.named(word)?;
                let mut sources = Vec::new();
                for slot in &form.operands[1..] {
                    sources.push(self.read_tree(reading, kind_of(slot), Some(slot))?);
                }
                Expression::Apply(self.or_sibling(form), sources)
            }
            _ => {
                let value = match word {
                    "_" => self.constant(kind, slot.map_or(Domain::Any, |slot| slot.domain)),
                    "sel" => selector(self.random),
                    "unit" => values::special_float(self.random, kind.0, kind.1),
                    _ => named_constant(&reading.constants, word)?,
                };
                slot.map_or(Expression::Constant(value), |slot| self.near(value, slot))
            }
        })
    }

    fn hole(&mut self, reading: &Reading, kind: Kind) -> Expression {
        let chance = if kind.0 == Class::Integer { NESTING } else { 2 * NESTING };
        if reading.depth > 0 && self.random.percent(chance) {
            return self.grown(kind, reading.depth - 1);
        }
        Expression::Variable((reading.first_variable + reading.holes.len() as u64) % VARIABLES)
    }

    /// The form, or now and then one like it.
    pub(super) fn or_sibling(&mut self, form: &'static Form) -> &'static Form {
        if !self.random.percent(NEAR_MISS) {
            return form;
        }
        let siblings = self.menu.siblings(form);
        if siblings.is_empty() { form } else { self.random.pick(siblings) }
    }

    /// The constant, or now and then one next to it, or any.
    pub(super) fn near(&mut self, value: u64, slot: &Slot) -> Expression {
        if !self.random.percent(2 * NEAR_MISS) {
            return Expression::Constant(value);
        }
        let any = self.constant((slot.class, slot.bits), slot.domain);
        let near = self.random.pick(&[value.wrapping_add(1), value.wrapping_sub(1), any]);
        Expression::Constant(near & mask(slot.bits))
    }
}

fn named_constant(constants: &BTreeMap<&str, u64>, word: &str) -> Option<u64> {
    let of = |word| named_constant(constants, word);
    if let Some(&value) = constants.get(word) {
        Some(value)
    } else if let Some(rest) = word.strip_prefix('~') {
        Some(!of(rest)?)
    } else if let Some(rest) = word.strip_prefix('-') {
        Some(of(rest)?.wrapping_neg())
    } else if let Some(rest) = word.strip_suffix("+1") {
        Some(of(rest)?.wrapping_add(1))
    } else if let Some(rest) = word.strip_suffix("-1") {
        Some(of(rest)?.wrapping_sub(1))
    } else {
        word.parse().ok()
    }
}

#[cfg(test)]
mod tests {
    use warpscope_check::Target;

    use super::super::Shape;
    use super::super::menu::Menu;
    use super::super::patterns::{FLOATS, INTEGERS, OPERANDS, PREDICATES};
    use super::super::policy::Policy;
    use super::super::pools::WORD;
    use super::*;

    /// One with a misspelt word would be passed over in silence.
    #[test]
    fn every_pattern_mostly_gives_a_tree_at_some_width() {
        let shape = Shape::default();
        let menu = Menu::new(&shape, Target::sm(90), crate::generate::Release::CURRENT);
        let mut random = Random::new(1);
        let policy = Policy::draw(&mut random, &shape, &menu);
        let mut items = Vec::new();
        let mut builder = Builder::new(&shape, &policy, &menu, &mut random, &mut items, None);
        let integers = [WORD, (Class::Integer, 16), (Class::Integer, 64)];
        let floats = [(Class::F32, 32), (Class::F16, 32), (Class::F64, 64)];
        let lists = [
            (OPERANDS, integers),
            (INTEGERS, integers),
            (PREDICATES, [PREDICATE; 3]),
            (FLOATS, floats),
        ];
        for (patterns, kinds) in lists {
            for pattern in patterns {
                let trees =
                    |kind| (0..20).filter_map(|_| builder.instance(pattern, kind, 0)).count();
                assert!(kinds.map(trees).into_iter().any(|count| count >= 10), "{pattern}");
            }
        }
    }
}
