//! The edits worth trying on a case, from coarse to fine.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpscope_launch::Geometry;
use warpscope_ptx::Instruction;

use super::edit::{Change, Edit};
use super::site::Site;
use super::{promote, straight};
use crate::Case;
use crate::analysis::roles;

/// Below this many instructions, single edits do better than ranges.
const SMALL: usize = 48;

/// What the thread with the wrong result did.
#[derive(Default)]
pub(super) struct Trace {
    /// The instructions that it executed, in order.
    pub path: Vec<u32>,
    /// By instruction: what it last computed there.
    pub values: FxHashMap<u32, Vec<u64>>,
    /// Where the buffers and the variables of the launch lay.
    pub memory: Vec<Range<u64>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// What decides which instructions are left.
    Structure,
    /// Also what only makes the case easier to read.
    Polish,
}

impl Depth {
    /// It does not depend on what else is reduced in the same round, so neither does the result.
    pub(super) fn candidates_per_round(self) -> usize {
        match self {
            Self::Structure => 10,
            // Starting the tools costs as much as compiling this many small kernels.
            Self::Polish => 40,
        }
    }
}

/// In tiers. A tier is tried only when those before it have nothing left.
pub(super) fn tiers(
    case: &Case,
    trace: &Trace,
    depth: Depth,
    mut try_tier: impl FnMut(Vec<Edit>) -> bool,
) {
    let functions: Vec<_> =
        case.module.functions().map(|function| (function, roles::widths(function))).collect();
    let sites = functions.iter().flat_map(|(function, widths)| {
        roles::instructions(function).map(move |instruction| Site {
            instruction,
            widths,
            function,
            memory: &trace.memory,
            values: trace.values.get(&instruction.position.line).map_or(&[], Vec::as_slice),
        })
    });
    let sites: Vec<_> = sites.collect();
    if try_tier([one_store(&sites), smaller_launch(case, sites.len() > 200)].concat()) {
        return;
    }
    let mut length = sites.len() / 2;
    while sites.len() > SMALL && length >= sites.len() / 40 && length >= 6 {
        if try_tier(sites.chunks(length).flat_map(range_edits).collect()) {
            return;
        }
        length /= 2;
    }
    let each =
        |edits: &dyn Fn(&Site) -> Vec<Edit>| sites.iter().rev().flat_map(edits).collect::<Vec<_>>();
    let all = |is_dropped: fn(&Instruction) -> bool| {
        sites.iter().filter(move |it| is_dropped(it.instruction)).map(|it| it.replaced([]))
    };
    let exposures = |site: &Site| {
        Vec::from_iter(
            site.exposure()
                .map(|it| Edit::new([it].into_iter().chain(all(roles::is_output_store)))),
        )
    };
    let straightened = Edit::new(all(|it| it.opcode == "bra"));
    let _ = try_tier(
        [each(&|site| site.simplifications()), vec![straightened], promote::edits(&sites)].concat(),
    ) || try_tier(each(&exposures))
        || try_tier(
            [
                each(&|site| site.hidings()),
                smaller_launch(case, true),
                vec![Edit::new([Change::DropPragmas])],
            ]
            .concat(),
        )
        || sites.len() <= SMALL && try_tier(straight::edits(&sites, &trace.path))
        || depth == Depth::Polish
            && try_tier([each(&|site| site.polish(&sites)), smaller_data(case)].concat());
}

fn one_store(sites: &[Site]) -> Vec<Edit> {
    let stores: Vec<_> =
        sites.iter().filter(|site| roles::is_output_store(site.instruction)).collect();
    let groups = stores.chunks(stores.len().div_ceil(12).max(1));
    let without_others = |kept: &[&Site]| {
        let others =
            stores.iter().filter(|store| !kept.iter().any(|it| std::ptr::eq(*it, **store)));
        Edit::new(others.map(|store| store.replaced([])))
    };
    groups.map(without_others).collect()
}

fn smaller_launch(case: &Case, is_wanted: bool) -> Vec<Edit> {
    let Geometry { grid, block: [width, height, depth], .. } = case.launch.geometry;
    let blocks = [
        [1, 1, 1],
        [2, 1, 1],
        [32, 1, 1],
        [width.div_ceil(2), height, depth],
        [width, height.div_ceil(2), 1],
    ];
    let blocks = blocks.map(|block| Edit::new([Change::Block(block), Change::DropDirectives]));
    let grids =
        [[1; 3], grid.map(|size| size.div_ceil(2))].map(|grid| Edit::new([Change::Grid(grid)]));
    grids.into_iter().chain(blocks.into_iter().filter(|_| is_wanted)).collect()
}

fn smaller_data(case: &Case) -> Vec<Edit> {
    let truncations = case.launch.buffers.iter().enumerate().flat_map(|(buffer, it)| {
        [4, 8, 16, 128, it.bytes.len() / 8 * 4]
            .map(|bytes| Change::Truncate { buffer, bytes: bytes.max(4) })
    });
    truncations
        .chain([Change::DropUnusedParameters, Change::DropDirectives])
        .map(|change| Edit::new([change]))
        .collect()
}

/// Deleting a range often leaves a register unwritten; giving its results as constants does not.
fn range_edits(sites: &[Site]) -> [Edit; 2] {
    let is_kept =
        |site: &&Site| site.instruction.opcode == "ret" || roles::is_output_store(site.instruction);
    let frozen =
        sites.iter().filter(|site| !is_kept(site)).filter_map(|site| {
            match roles::result(site.instruction) {
                None => Some(site.replaced([])),
                Some(_) => site.frozen(),
            }
        });
    [
        Edit::new(
            sites
                .iter()
                .filter(|site| site.instruction.opcode != "ret")
                .map(|site| site.replaced([])),
        ),
        Edit::new(frozen),
    ]
}
