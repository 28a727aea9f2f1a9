//! A kernel in the form that runs: names resolved, and one flat list of operations.

use std::collections::BTreeSet;
use std::sync::Arc;

use warpscope_launch::Stop;

use crate::kernel::{Compute, Kernel, Passed, Register};
use crate::machine::Context;

pub(crate) struct Program {
    pub kernel: Arc<Kernel>,
    pub operations: Vec<Operation>,
}

pub(crate) struct Operation {
    pub guard: Option<Guard>,
    pub action: Action,
    /// Of lanes that have gone different ways, those at the lowest rank run first.
    pub rank: u32,
}

#[derive(Clone, Copy)]
pub(crate) struct Guard {
    pub predicate: Register,
    pub is_negated: bool,
    /// Whether it decides no more than how often a loop looks at a flag.
    pub only_waits: bool,
}

pub(crate) type Effect = Box<dyn Fn(&mut Context) -> Result<(), Stop> + Send + Sync>;

pub(crate) enum Action {
    Compute(Arc<Compute>),
    /// Anything that reaches beyond a thread's registers, and then goes on to the next operation.
    Effect(Effect),
    Branch(u32),
    BranchIndexed(Register, Vec<u32>),
    Call(Box<Call>),
    Return,
    Exit,
    Unsupported(String),
}

pub(crate) struct Call {
    /// Holds a function's address.
    pub target: Register,
    pub arguments: Vec<Passed>,
    pub results: Vec<Passed>,
}

impl Operation {
    /// Where it can jump to.
    pub fn targets(&self) -> &[u32] {
        match &self.action {
            Action::Branch(target) => std::slice::from_ref(target),
            Action::BranchIndexed(_, targets) => targets,
            _ => &[],
        }
    }

    /// Where it can go next, if its own index is `index`.
    pub fn successors(&self, index: u32) -> impl Iterator<Item = u32> {
        use Action::{Branch, BranchIndexed, Exit, Return};
        let ends = matches!(self.action, Branch(_) | BranchIndexed(..) | Return | Exit);
        let falls_through = self.guard.is_some() || !ends;
        self.targets().iter().copied().chain(falls_through.then_some(index + 1))
    }
}

impl Program {
    pub fn gaps(&self) -> Vec<String> {
        let gaps = self.operations.iter().filter_map(|operation| match &operation.action {
            Action::Unsupported(what) => Some(what.clone()),
            _ => None,
        });
        gaps.collect::<BTreeSet<_>>().into_iter().collect()
    }
}
