//! The probabilities behind a program, drawn afresh for each so that rare mixtures turn up.

use warpscope_interp::{Form, VARIANT};

use super::extension::{Extension, Extensions};
use super::menu::Menu;
use super::shape::{CONSTRUCTS, Shape};
use warpscope_check::Random;

/// Each chance is in percent.
pub(super) struct Policy {
    pub forms: Vec<(u32, Vec<&'static Form>)>,
    /// The constructs in use.
    pub constructs: Vec<&'static str>,
    /// That a source is a constant.
    pub constant: u32,
    /// That an integer constant or an input is at an end of its range.
    pub extremes: u32,
    /// That a source is the latest result of its kind.
    pub chaining: u32,
    /// That a source is one that a recent instruction read.
    pub repeating: u32,
    pub predication: u32,
    /// Weights of a register's first value: a constant, the same in all lanes, or the lane's own.
    pub origins: [u32; 3],
    /// That a branch or a trip count differs by lane.
    pub divergence: u32,
    /// That a region is a loop.
    pub looping: u32,
    pub extensions: Extensions,
}

/// How likely a program is to use a family. Those that compile to long sequences cost the most
/// time, and those that ptxas rewrites the most are where it errs.
fn appetite(family: &str) -> u32 {
    match family {
        "add" | "logic" | "shift" | "compare" | "select" | "convert" | "neg" => 55,
        "float_div" => 2,
        "div" => 6,
        "half" | "float" => 14,
        "video" | "dot" => 14,
        "loop" => 85,
        "predication" | "constant" => 50,
        "memory" | "shared" | "atomic" | "warp" | "call" | "switch" => 8,
        "barrier" => 3,
        _ => 30,
    }
}

impl Policy {
    pub fn draw(random: &mut Random, shape: &Shape, menu: &Menu) -> Self {
        let is_narrowed = !shape.only.is_empty();
        // A program with few families repeats their combinations, which folds need.
        let breadth = random.pick(&[35, 50, 70, 100, 100, 150]);
        let mut forms = Vec::new();
        while forms.is_empty() && !menu.families.is_empty() {
            for (family, groups) in &menu.families {
                if !is_narrowed && !random.percent(appetite(family) * breadth / 100) {
                    continue;
                }
                let weight = random.pick(&[60, 120, 120, 240, 480])
                    / if family.ends_with("div") { 4 } else { 1 };
                let chance = |form: &Form| if form.families.contains(&VARIANT) { 35 } else { 65 };
                let kept: Vec<_> =
                    groups.iter().filter(|it| random.percent(chance(it[0]))).collect();
                forms.extend(
                    kept.iter().map(|&group| (weight / kept.len() as u32 + 1, group.clone())),
                );
            }
        }
        let is_used = |name: &&str| match *name {
            "loop" | "predication" | "constant" => {
                !shape.forbids(&[name]) && random.percent(appetite(name))
            }
            _ => shape.allows(&[name]) && (is_narrowed || random.percent(appetite(name))),
        };
        let constructs: Vec<_> = CONSTRUCTS.into_iter().filter(is_used).collect();
        Self {
            forms,
            constant: random.pick(&[15, 25, 35, 50, 65]),
            extremes: random.pick(&[0, 0, 10, 25, 50]),
            chaining: random.pick(&[30, 50, 70, 85]),
            repeating: random.pick(&[0, 10, 20, 40]),
            predication: if constructs.contains(&"predication") {
                random.pick(&[5, 15, 40])
            } else {
                0
            },
            origins: random.pick(&[
                [1, 1, 4],
                [0, 0, 1],
                [4, 1, 1],
                [1, 0, 1],
                [1, 4, 1],
                [8, 0, 1],
                [1, 1, 1],
            ]),
            divergence: random.pick(&[0, 30, 60, 100]),
            looping: if constructs.contains(&"loop") { random.pick(&[20, 40, 70]) } else { 0 },
            extensions: Extensions::draw(random, shape),
            constructs,
        }
    }

    pub fn uses(&self, construct: &str) -> bool {
        self.constructs.contains(&construct)
    }

    pub fn has(&self, extension: Extension) -> bool {
        self.extensions.chosen.contains(&extension)
    }
}
