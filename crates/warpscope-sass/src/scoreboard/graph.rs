//! The ways that control can pass through a kernel.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::flow::Flow;
use crate::instruction::{Effect, INSTRUCTION_BYTES, Instruction};
use crate::kernel::Slot;
use crate::register::Predicate;

/// Returns and computed jumps have no edges, so nothing is known to be in flight where they land.
pub(super) struct Graph {
    pub blocks: Vec<BasicBlock>,
}

pub(super) struct BasicBlock {
    pub instructions: Range<usize>,
    pub edges: Vec<Edge>,
}

pub(super) struct Edge {
    /// An index of a block.
    pub to: usize,
    /// What is true in the lanes that take it.
    pub holds: Predicate,
}

/// Where an instruction may send lanes, other than onward.
struct Departure {
    distance: Option<i64>,
    /// Whether all the lanes that pass its guard leave.
    is_certain: bool,
}

fn departure(instruction: &Instruction) -> Option<Departure> {
    let flow = match instruction.effect {
        Effect::Flow(flow) => flow,
        // It might be a jump.
        Effect::Unsupported(_) => return Some(Departure { distance: None, is_certain: true }),
        _ => return None,
    };
    let (distance, is_certain) = match flow {
        Flow::Branch { distance, also } | Flow::BranchTogether { distance, also, .. } => {
            (Some(distance), also == Predicate::TRUE)
        }
        Flow::BranchOnConvergence { distance, .. } => (Some(distance), false),
        Flow::Call { distance } => (Some(distance), true),
        Flow::Exit { also } | Flow::Jump { also, .. } | Flow::JumpAbsolute { also, .. } => {
            (None, also == Predicate::TRUE)
        }
        Flow::CallLinked | Flow::Trap => (None, true),
        _ => return None,
    };
    Some(Departure { distance, is_certain })
}

fn target(index: usize, departure: &Departure) -> Option<usize> {
    index.checked_add_signed((departure.distance? / INSTRUCTION_BYTES as i64) as isize)
}

impl Graph {
    pub fn of(slots: &[Slot]) -> Self {
        let mut starts = BTreeSet::from([0]);
        for (index, slot) in slots.iter().enumerate() {
            if let Some(departure) = departure(&slot.instruction) {
                starts.extend(target(index, &departure).into_iter().chain([index + 1]));
            }
        }
        let starts: Vec<_> = starts.range(..slots.len()).copied().collect();
        let ends = starts.iter().skip(1).copied().chain([slots.len()]);
        let block = |(&start, end): (&usize, usize)| {
            let last = &slots[end - 1].instruction;
            let edge = |to: usize, holds| Some(Edge { to: starts.binary_search(&to).ok()?, holds });
            let edges = match departure(last) {
                None => [edge(end, Predicate::TRUE), None],
                Some(departure) => {
                    let stays = if departure.is_certain { !last.guard } else { Predicate::TRUE };
                    let taken = target(end - 1, &departure).and_then(|to| edge(to, last.guard));
                    [edge(end, stays), taken]
                }
            };
            let edges = edges.into_iter().flatten().filter(|edge| edge.holds != Predicate::FALSE);
            BasicBlock { instructions: start..end, edges: edges.collect() }
        };
        Self { blocks: starts.iter().zip(ends).map(block).collect() }
    }
}
