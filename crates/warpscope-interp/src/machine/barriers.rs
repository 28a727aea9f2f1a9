//! The sixteen barriers of a block.

use crate::lanes::{self, LANES};
use crate::race::{Clock, Handover};
use crate::value::{Cause, Value};

pub(super) const BARRIERS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Tally {
    All,
    Any,
    Uniform,
    Count,
    Ballot,
}

/// The predicates of some threads.
#[derive(Clone, Copy, Default)]
pub(crate) struct Votes {
    voters: u32,
    ayes: u32,
    ballot: u32,
    /// The lanes and the number of the votes that could have gone the other way, and why.
    open_lanes: u32,
    open: u32,
    open_ayes: u32,
    cause: Cause,
}

/// Lanes of one warp that come to a barrier.
pub(crate) struct Arrival {
    pub barrier: usize,
    /// `None` for the whole block.
    pub expected_threads: Option<u64>,
    pub lanes: u32,
    pub waits: bool,
    pub is_aligned: bool,
}

#[derive(Default)]
pub(super) struct Barrier {
    /// By warp: the lanes that have arrived, those of them that wait, and at which operation.
    arrived: [u32; LANES],
    waiting: [u32; LANES],
    operations: [u32; LANES],
    pub expected_threads: Option<u64>,
    pub last_operation: u32,
    pub clock: Clock,
    pub handover: Handover,
    pub votes: Votes,
}

/// Lanes that a barrier has let go, and that have yet to notice.
pub(super) struct Pass {
    pub lanes: u32,
    pub clock: Clock,
    pub handover: Handover,
    pub votes: Votes,
}

impl Votes {
    pub fn add(&mut self, lane: usize, vote: Value) {
        let is_aye = u32::from(vote.bits != 0);
        self.voters += 1;
        self.ayes += is_aye;
        self.ballot |= is_aye << lane;
        let cause = vote.cause_as_bits();
        if cause != Cause::NONE {
            self.open_lanes |= 1 << lane;
            self.open += 1;
            self.open_ayes += is_aye;
            self.cause = self.cause.graver(cause);
        }
    }

    pub fn tally(&self, tally: Tally) -> Value {
        let sure_ayes = self.ayes - self.open_ayes;
        let has_sure_no = sure_ayes + self.open < self.voters;
        let unless = |is_decided: bool| if is_decided { 0 } else { 1 };
        let (bits, open_bits) = match tally {
            Tally::All => ((self.ayes == self.voters).into(), unless(has_sure_no)),
            Tally::Any => ((self.ayes > 0).into(), unless(sure_ayes > 0)),
            Tally::Uniform => {
                let is_uniform = self.ayes == 0 || self.ayes == self.voters;
                (is_uniform.into(), unless(has_sure_no && sure_ayes > 0))
            }
            Tally::Count => (self.ayes, u32::MAX),
            Tally::Ballot => (self.ballot, self.open_lanes),
        };
        Value::exact(bits.into()).with(self.cause, open_bits.into())
    }
}

impl Barrier {
    /// Returns false if the warp has to come by one instruction, and has come by two.
    pub fn arrive(&mut self, warp: usize, operation: u32, arrival: &Arrival) -> bool {
        let is_split = self.waiting[warp] != 0 && self.operations[warp] != operation;
        self.arrived[warp] |= arrival.lanes;
        if arrival.waits {
            self.waiting[warp] |= arrival.lanes;
        }
        self.operations[warp] = operation;
        self.last_operation = operation;
        self.expected_threads = arrival.expected_threads;
        !(is_split && arrival.is_aligned)
    }

    /// A warp counts in full once its threads have all arrived or exited.
    pub fn is_complete(&self, live: &[u32]) -> bool {
        let warps = || live.iter().zip(self.arrived);
        match self.expected_threads {
            Some(threads) => {
                let whole =
                    warps().filter(|(live, arrived)| *arrived != 0 && *live & !arrived == 0);
                (LANES * whole.count()) as u64 >= threads
            }
            None => warps().all(|(live, arrived)| live & !arrived == 0),
        }
    }

    /// Each warp that waits, with its lanes.
    pub fn waiters(&self) -> impl Iterator<Item = (usize, u32)> {
        lanes::each(lanes::mask_of(|warp| self.waiting[warp] != 0)).map(|it| (it, self.waiting[it]))
    }
}
