//! What branches, calls and barriers ask of the scheduler.

use crate::register::{Predicate, Row, Signed, Source};

/// Distances are in bytes from the instruction itself.
#[derive(Clone, Copy)]
pub(crate) enum Flow {
    Branch {
        distance: i64,
        also: Predicate,
    },
    /// A branch that leaves a return address in registers. There is no stack of them.
    Call {
        distance: i64,
    },
    /// All lanes branch if any would, or only if all would.
    BranchTogether {
        distance: i64,
        also: Predicate,
        if_any: bool,
    },
    /// Branches on whether the running lanes are exactly those of a mask.
    BranchOnConvergence {
        distance: i64,
        mask: Signed,
        if_converged: bool,
    },
    /// To a distance plus a register pair.
    Jump {
        also: Predicate,
        pair: Row,
        distance: i64,
    },
    JumpAbsolute {
        also: Predicate,
        pair: Row,
        offset: i64,
    },
    /// To where a relocation says.
    CallLinked,
    /// Writes the absolute address of an instruction to a register pair.
    TakeAddress {
        to: Row,
        distance: i64,
    },
    Exit {
        also: Predicate,
    },
    Trap,
    Expect {
        barrier: usize,
    },
    Leave {
        barrier: usize,
        also: Predicate,
    },
    Converge {
        barrier: usize,
    },
    SaveBarrier {
        barrier: usize,
        to: Row,
        clears: bool,
    },
    RestoreBarrier {
        barrier: usize,
        from: Source,
    },
    /// `separates` if lanes with different masks go on apart.
    SyncWarp {
        mask: Signed,
        separates: bool,
    },
    EndCollective,
    SyncBlock(Arrival),
    /// Waits until at most `left` operations are in flight on a scoreboard, and none on `others`.
    Drain {
        scoreboard: usize,
        left: usize,
        others: u8,
    },
}

/// The operands of `BAR`.
#[derive(Clone, Copy)]
pub(crate) struct Arrival {
    pub id: Source,
    /// Zero for the whole block.
    pub threads: Source,
    pub waits: bool,
    pub vote: Predicate,
    pub needs_all_votes: bool,
}
