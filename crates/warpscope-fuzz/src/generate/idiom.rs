//! Trees drawn by how often shipped PTX feeds each operand from each instruction or immediate.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use warpscope_interp::Form;

use super::Builder;
use super::expression::{Expression, VARIABLES};

#[derive(Clone, Copy)]
enum Feeder {
    Instruction(&'static str),
    Immediate(u64),
    Load { is_signed: bool, bits: u32 },
    Pack { bits: u32 },
    Half { bits: u32, is_high: bool },
    Other,
}

#[derive(Default)]
struct Idioms {
    roots: Vec<(u32, &'static str)>,
    /// By instruction and operand.
    feeders: BTreeMap<(&'static str, usize), Vec<(u32, Feeder)>>,
}

impl Feeder {
    fn named(name: &'static str) -> Option<Self> {
        if let Some(digits) = name.strip_prefix('#') {
            return u64::from_str_radix(digits, 16).ok().map(Self::Immediate);
        }
        let Some((opcode, ty)) = name.split_once('.') else { return Some(Self::Other) };
        let bits = ty[1..].parse().ok();
        Some(match opcode {
            "ld" => Self::Load { is_signed: ty.starts_with('s'), bits: bits? },
            "pack" => Self::Pack { bits: bits.filter(|bits| [32, 64].contains(bits))? },
            "low" | "high" => Self::Half {
                bits: bits.filter(|bits| [32, 64].contains(bits))?,
                is_high: opcode == "high",
            },
            _ => Self::Instruction(name),
        })
    }
}

/// By the plain counts, address arithmetic would be nearly all that is drawn.
fn weight(count: u32) -> u32 {
    (16 * count).isqrt()
}

static IDIOMS: LazyLock<Idioms> = LazyLock::new(|| {
    let mut idioms = Idioms::default();
    for line in include_str!("idioms.tsv").lines().filter(|line| !line.starts_with('#')) {
        let mut words = line.split_whitespace();
        let consumer = words.next().unwrap_or_default();
        let operand = words.next().and_then(|it| it.parse().ok()).unwrap_or_default();
        let feeder = |cell: &'static str| {
            let (name, count) = cell.split_once('=')?;
            Some((weight(count.parse().ok()?), Feeder::named(name)?))
        };
        let feeders: Vec<_> = words.filter_map(feeder).collect();
        if operand == 1 {
            idioms.roots.push((feeders.iter().map(|(weight, _)| weight).sum(), consumer));
        }
        idioms.feeders.insert((consumer, operand), feeders);
    }
    idioms
});

impl Builder<'_> {
    pub(super) fn idiom_statement(&mut self) {
        let depth = self.random.pick(&[1, 2, 2, 3]);
        let tree = self.idiom(depth);
        self.evaluate(&tree);
    }

    /// `depth` is the longest run of instructions that feed the last one.
    pub(super) fn idiom(&mut self, depth: u32) -> Expression {
        let root = (0..8).find_map(|_| self.menu.named(self.random.weighted(&IDIOMS.roots)?));
        root.map_or(Expression::Variable(0), |form| self.fed(form, depth))
    }

    fn fed(&mut self, form: &'static Form, depth: u32) -> Expression {
        // One operand carries the chain, and the others are short, to keep the tree small.
        let longest = self.random.between(1, form.operands.len() as u32 - 1) as usize;
        let sources = (1..form.operands.len()).map(|operand| {
            let is_long = operand == longest || self.random.percent(40);
            self.feeding(form, operand, if is_long { depth } else { 0 })
        });
        let sources = sources.collect();
        Expression::Apply(self.or_sibling(form), sources)
    }

    fn feeding(&mut self, consumer: &'static Form, operand: usize, depth: u32) -> Expression {
        let feeders = IDIOMS.feeders.get(&(consumer.mnemonic.as_str(), operand));
        let feeder = feeders.and_then(|it| self.random.weighted(it)).unwrap_or(&Feeder::Other);
        let variable = Expression::Variable(self.random.below(VARIABLES));
        match *feeder {
            Feeder::Immediate(value) => self.near(value, &consumer.operands[operand]),
            Feeder::Load { is_signed, bits } => Expression::Load { is_signed, bits },
            _ if depth == 0 => variable,
            Feeder::Instruction(mnemonic) => {
                self.menu.named(mnemonic).map_or(variable, |form| self.fed(form, depth - 1))
            }
            Feeder::Pack { bits } => {
                let high = Expression::Variable(self.random.below(VARIABLES));
                Expression::Pack { bits, halves: vec![variable, high] }
            }
            Feeder::Half { bits, is_high } => {
                Expression::Half { bits, is_high, whole: Box::new(variable) }
            }
            Feeder::Other => variable,
        }
    }
}

#[cfg(test)]
mod tests {
    use warpscope_check::Target;

    use super::super::Shape;
    use super::super::menu::Menu;
    use super::*;

    #[test]
    fn nearly_all_that_libraries_compute_is_a_form_of_the_table() {
        let menu = Menu::new(&Shape::default(), Target::sm(120), crate::generate::Release::CURRENT);
        let exact = IDIOMS.roots.iter().filter(|(_, it)| !it.contains("approx"));
        let (known, unknown): (Vec<_>, Vec<_>) =
            exact.partition(|(_, it)| menu.named(it).is_some());
        let total = |roots: &[&(u32, &str)]| roots.iter().map(|it| it.0).sum::<u32>();
        assert!(known.len() > 200 && total(&unknown) * 30 < total(&known), "{unknown:?}");
    }
}
