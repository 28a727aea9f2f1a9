//! The families that aim at one part of an optimiser, and how much of a program they make up.
//!
//! One that is disabled takes nothing from the random stream.

use warpscope_check::Random;

use super::Builder;
use super::shape::Shape;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Extension {
    Aliasing,
    Branch,
    Idiom,
    Induction,
    Lanes,
    Pattern,
    Pipeline,
    Pressure,
    Unroll,
}

/// What a program has drawn.
#[derive(Default)]
pub(super) struct Extensions {
    pub chosen: Vec<Extension>,
    /// The weights with which they give a block a statement, against 100 for a plain one.
    statements: Vec<(u32, Option<Extension>)>,
    /// The kernel's `.maxnreg`.
    pub most_registers: Option<u32>,
}

impl Extension {
    pub const ALL: [Self; 9] = [
        Self::Aliasing,
        Self::Branch,
        Self::Idiom,
        Self::Induction,
        Self::Lanes,
        Self::Pattern,
        Self::Pipeline,
        Self::Pressure,
        Self::Unroll,
    ];

    pub fn family(self) -> &'static str {
        match self {
            Self::Aliasing => "aliasing",
            Self::Branch => "branch",
            Self::Idiom => "idiom",
            Self::Induction => "induction",
            Self::Lanes => "lanes",
            Self::Pattern => "pattern",
            Self::Pipeline => "pipeline",
            Self::Pressure => "pressure",
            Self::Unroll => "unroll",
        }
    }

    /// How many programs in 1,000 use it. The rare ones cost several times as much as the others.
    fn appetite(self) -> u64 {
        match self {
            Self::Pattern => 450,
            Self::Idiom | Self::Branch => 200,
            Self::Induction => 200,
            Self::Aliasing => 60,
            Self::Lanes => 40,
            Self::Pipeline | Self::Pressure | Self::Unroll => 12,
        }
    }

    fn statement_weight(self) -> u32 {
        match self {
            Self::Pattern => 100,
            Self::Idiom => 70,
            Self::Branch | Self::Lanes => 15,
            Self::Aliasing => 12,
            Self::Induction | Self::Pipeline | Self::Pressure | Self::Unroll => 0,
        }
    }
}

impl Extensions {
    pub fn draw(random: &mut Random, shape: &Shape) -> Self {
        let mut drawn = Self::default();
        for extension in Extension::ALL {
            let is_chosen = shape.allows(&[extension.family()])
                && (!shape.only.is_empty() || random.below(1000) < extension.appetite())
                && !(extension == Extension::Induction && shape.forbids(&["loop"]));
            if is_chosen {
                let weight = extension.statement_weight() * random.pick(&[1, 1, 2, 4]) / 2;
                drawn.chosen.push(extension);
                drawn.statements.push((weight, Some(extension)));
            }
        }
        if !drawn.chosen.is_empty() {
            drawn.statements.push((100, None));
        }
        if drawn.chosen.contains(&Extension::Pressure) {
            // The instructions of a pipeline need many registers at once.
            let least = if drawn.chosen.contains(&Extension::Pipeline) { 128 } else { 0 };
            let limits = [Some(24), Some(32), Some(32), Some(40), Some(64), Some(128), None];
            drawn.most_registers = random.pick(&limits).map(|most| most.max(least));
        }
        drawn
    }
}

impl Builder<'_> {
    /// Returns whether it wrote one. If not, it is a plain statement's turn.
    pub(super) fn extended_statement(&mut self) -> bool {
        let weights = &self.policy.extensions.statements;
        if weights.is_empty() {
            return false;
        }
        match self.random.weighted(weights).copied().flatten() {
            Some(Extension::Pattern) => self.pattern_statement(),
            Some(Extension::Idiom) => self.idiom_statement(),
            Some(Extension::Branch) => self.short_branches(),
            Some(Extension::Aliasing) if self.threads.is_some() => self.overlapping_accesses(),
            Some(Extension::Lanes) if self.is_converged => self.across_lanes(),
            _ => return false,
        }
        true
    }
}
