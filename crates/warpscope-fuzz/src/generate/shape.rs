//! The options that shape generated programs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use warpscope_check::Error;
use warpscope_interp::{RECENT, VARIANT};

use super::extension::Extension;

/// What the generator builds from more than one form of the instruction table.
pub(super) const CONSTRUCTS: [&str; 10] = [
    "atomic",
    "barrier",
    "call",
    "constant",
    "loop",
    "memory",
    "predication",
    "shared",
    "switch",
    "warp",
];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Shape {
    pub control_flow: ControlFlow,
    pub min_blocks: u32,
    pub max_blocks: u32,
    /// A statement drawn for a block may take a few more instructions to set up its operands.
    pub max_instructions_per_block: u32,
    /// The 32-bit registers that instructions choose among, all of which reach the output.
    pub working_registers: u32,
    pub max_loop_trips: u32,
    /// Bounds the integer operands that are drawn. `None` allows all boundary values.
    pub max_immediate: Option<u64>,
    /// If not empty, the only families to draw from.
    pub only: BTreeSet<String>,
    pub disabled: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ControlFlow {
    /// Either of the others, drawn for each program.
    Mixed,
    Structured,
    Arbitrary,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            control_flow: ControlFlow::Mixed,
            min_blocks: 3,
            max_blocks: 10,
            max_instructions_per_block: 7,
            working_registers: 6,
            max_loop_trips: 8,
            max_immediate: None,
            only: BTreeSet::new(),
            disabled: BTreeSet::new(),
        }
    }
}

/// The names that [`Shape::only`] and [`Shape::disabled`] take, sorted.
pub fn families() -> Vec<&'static str> {
    let of_forms = warpscope_interp::forms().iter().flat_map(|form| form.families.iter().copied());
    let names: BTreeSet<_> = of_forms.chain(CONSTRUCTS).chain(later_families()).collect();
    names.into_iter().collect()
}

/// Disabling all of these gives the programs of version 3, seed for seed.
pub(super) fn later_families() -> impl Iterator<Item = &'static str> {
    Extension::ALL.into_iter().map(Extension::family).chain([RECENT, VARIANT])
}

impl Shape {
    pub fn validate(&self) -> Result<(), Error> {
        let known = families();
        if let Some(unknown) =
            self.only.union(&self.disabled).find(|name| !known.contains(&name.as_str()))
        {
            return Err(Error::Request(format!(
                "there is no family named {unknown}; the families are {}",
                known.join(", ")
            )));
        }
        for (name, value, range) in [
            ("minimum of blocks", self.min_blocks, 1..=self.max_blocks),
            ("maximum of blocks", self.max_blocks, 1..=1000),
            ("number of instructions per block", self.max_instructions_per_block, 1..=1000),
            ("number of working registers", self.working_registers, 1..=128),
            ("number of loop trips", self.max_loop_trips, 0..=4096),
        ] {
            if !range.contains(&value) {
                return Err(Error::Request(format!(
                    "the {name} is {value}; it must be from {} to {}",
                    range.start(),
                    range.end()
                )));
            }
        }
        Ok(())
    }

    pub(super) fn forbids(&self, families: &[&str]) -> bool {
        // Every use of a disputed form fails, which would drown all else, and an approximate one
        // leaves in doubt whatever is computed from its bits. An older ptxas refuses the recent ones.
        // So each must be asked for.
        let is_barred = |family: &str| {
            matches!(family, "approx" | "disputed" | RECENT) && !self.only.contains(family)
        };
        families.iter().any(|family| is_barred(family) || self.disabled.contains(*family))
    }

    pub(super) fn allows(&self, families: &[&str]) -> bool {
        !self.forbids(families)
            && (self.only.is_empty() || families.iter().any(|it| self.only.contains(*it)))
    }
}
