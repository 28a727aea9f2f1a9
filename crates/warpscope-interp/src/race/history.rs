//! The accesses to one allocation that a later one could still race with.

use rustc_hash::FxHashMap;

use super::access::{Agent, Kind, Nature};
use super::clock::{Clock, Numbering};
use super::footprint::{Footprint, LINE_BYTES};
use crate::lanes;

const PAGE_LINES: usize = 8;
/// A lone write is as quickly compared with each read.
const FEWEST_SETTLED_WRITES: usize = 2;
/// Of the atomic or equal writes to a byte that nothing orders, the first and latest are kept.
const MOST_CONCURRENT_WRITES: usize = 8;
/// How many of a line's latest reads a new one tries to join.
const MERGED_READS: usize = 4;
/// Past so many records, a line keeps only a summary of its reads.
const MOST_READS: usize = 128;
/// Global memory is large, so there the summary starts as soon as a few warps read the same bytes.
const MOST_REPEATED_GLOBAL_READS: usize = 5;

#[derive(Clone, Copy)]
pub(super) struct Record {
    pub footprint: Footprint,
    pub agent: u32,
    pub epoch: u32,
    pub operation: u32,
    pub nature: Nature,
    /// A write that left the value as it was.
    pub is_idle: bool,
}

#[derive(Default)]
pub(super) struct Line {
    pub writes: Vec<Record>,
    /// These may claim more than happened.
    pub reads: Vec<Record>,
    /// The number of a clock that has been found to know of all the writes, or 0.
    settled_for: u64,
}

pub(crate) struct History {
    /// The same in every run of the launch: the block, if it is shared memory, and the address.
    pub(super) identity: (Option<u32>, u64),
    pages: FxHashMap<usize, Box<[Line; PAGE_LINES]>>,
    pub(super) is_written: bool,
    /// Whether reads were left out, in the hope that nothing would ever be written here.
    pub(super) lacks_reads: bool,
    /// Whether its reads are taken on trust.
    pub is_trusted: bool,
}

impl Record {
    #[inline]
    pub fn new(agent: &Agent, footprint: Footprint, nature: Nature) -> Self {
        let Agent { id, epoch, operation, .. } = *agent;
        Self { footprint, agent: id, epoch, operation, nature, is_idle: false }
    }

    pub fn repeats_a_value(&self) -> bool {
        self.is_idle && self.nature.kind != Kind::Observation
    }

    /// The lanes whose part in this access is not known to be over.
    #[inline]
    pub fn open_lanes(&self, known: &Clock) -> u32 {
        self.footprint.lanes & !known.lanes_past(self.agent, self.epoch)
    }

    /// A quick test, which may say yes where [`Self::rivals`] finds none.
    #[inline]
    pub fn may_clash(&self, agent: &Agent, footprint: &Footprint) -> bool {
        self.footprint.bytes & footprint.bytes != 0
            && !(self.agent == agent.id && self.footprint.has_same_owners(footprint))
            && self.open_lanes(&agent.known) != 0
    }

    /// The lanes that touched `bytes` in this access, and are not ordered before a lane of `agent`.
    pub fn rivals(&self, agent: &Agent, lane: usize, bytes: u128) -> u32 {
        let itself = if self.agent == agent.id { 1 << lane } else { 0 };
        self.footprint.lanes_at(bytes) & self.open_lanes(&agent.known) & !itself
    }

    /// Those of `bytes` that this access touched before a lane of `agent` came to them.
    pub fn bytes_before(&self, agent: &Agent, lane: usize, bytes: u128) -> u128 {
        let ordered = self.footprint.lanes_at(bytes) & !self.rivals(agent, lane, bytes);
        self.footprint.bytes_of(ordered) & bytes
    }

    /// Takes in a later access, if the two can be told as one.
    #[inline]
    fn absorb(&mut self, later: &Self) -> bool {
        let (ours, theirs) = (&mut self.footprint, &later.footprint);
        if self.agent != later.agent
            || self.nature != later.nature
            || self.is_idle != later.is_idle
            || !ours.has_same_shape(theirs)
        {
            return false;
        }
        let is_same_time = self.epoch == later.epoch;
        if ours.lanes == theirs.lanes && (is_same_time || ours.bytes & !theirs.bytes == 0) {
            ours.bytes |= theirs.bytes;
            self.epoch = later.epoch;
        } else if is_same_time && !ours.is_strided() && { ours.bytes } == { theirs.bytes } {
            ours.lanes |= theirs.lanes;
        } else {
            return false;
        }
        true
    }
}

/// Most lines only ever hold one record of each kind.
fn push(records: &mut Vec<Record>, record: Record) {
    if records.len() == records.capacity() {
        records.reserve_exact(records.len().max(1));
    }
    records.push(record);
}

fn clear(records: &mut Vec<Record>, bytes: u128, applies: impl Fn(&Record) -> bool) {
    records.retain_mut(|record| {
        if record.footprint.bytes & bytes != 0 && applies(record) {
            record.footprint.bytes &= !bytes;
        }
        record.footprint.bytes != 0
    });
}

impl Line {
    /// Whether all the writes are known to be over. With only a few, this does not look.
    #[inline]
    pub fn is_settled_for(&mut self, known: &Clock, numbering: &mut Numbering) -> bool {
        if self.writes.len() < FEWEST_SETTLED_WRITES || known.is_empty() {
            return false;
        }
        let number = numbering.of(known);
        let is_over = |write: &Record| write.open_lanes(known) == 0;
        if self.settled_for != number && self.writes.iter().rev().all(is_over) {
            self.settled_for = number;
        }
        self.settled_for == number
    }

    #[inline]
    pub fn add_read(&mut self, read: Record, is_global: bool) {
        let bytes = read.footprint.bytes;
        let is_summary = read.nature.kind == Kind::NonCoherent;
        if let Some(first) = self.reads.first_mut()
            && first.nature.kind == Kind::Crowd
        {
            first.footprint.bytes |= bytes;
            return;
        }
        for earlier in self.reads.iter_mut().rev().take(MERGED_READS) {
            if is_summary && earlier.nature == read.nature {
                earlier.footprint =
                    Footprint::shared_by(lanes::ALL, earlier.footprint.bytes | bytes);
                return;
            }
            // Only for a strong read does it matter later which instruction it was.
            let is_alike = read.nature.scope.is_none() || earlier.operation == read.operation;
            if is_alike && earlier.absorb(&read) {
                return;
            }
        }
        let repeats = || self.reads.iter().filter(|it| it.footprint.bytes & bytes != 0).count();
        let is_popular = is_global && repeats() >= MOST_REPEATED_GLOBAL_READS;
        push(&mut self.reads, read);
        if !is_popular && self.reads.len() > MOST_READS {
            self.merge_reads_by_warp();
        }
        if is_popular || self.reads.len() > MOST_READS {
            let bytes = self.reads.iter().fold(0, |all, it| all | it.footprint.bytes);
            let footprint = Footprint::shared_by(lanes::ALL, bytes);
            let nature = Nature { kind: Kind::Crowd, scope: None };
            self.reads = vec![Record { footprint, nature, ..read }];
        }
    }

    fn merge_reads_by_warp(&mut self) {
        let identity = |it: &Record| (it.agent, it.nature.scope.map(|scope| (scope, it.operation)));
        self.reads.sort_by_key(identity);
        self.reads.dedup_by(|next, kept| {
            let is_alike = identity(next) == identity(kept) && next.nature == kept.nature;
            if is_alike {
                let lanes = kept.footprint.lanes | next.footprint.lanes;
                let bytes = kept.footprint.bytes | next.footprint.bytes;
                kept.footprint = Footprint::shared_by(lanes, bytes);
                kept.epoch = kept.epoch.max(next.epoch);
            }
            is_alike
        });
    }

    /// Records a write, in place of the accesses that can race with nothing that it cannot.
    pub fn add_write(&mut self, write: Record, agent: &Agent) {
        let bytes = write.footprint.bytes;
        self.settled_for = 0;
        if write.nature.scope.is_none() && !write.is_idle {
            clear(&mut self.reads, bytes, |_| true);
            clear(&mut self.writes, bytes, |_| true);
        } else {
            clear(&mut self.writes, bytes, |earlier| {
                let is_alike = earlier.nature == write.nature && earlier.is_idle == write.is_idle;
                let is_outdated = earlier.is_idle && !write.is_idle;
                is_outdated || is_alike && !earlier.may_clash(agent, &write.footprint)
            });
            self.limit_concurrent_writes(bytes);
        }
        let last = self.writes.last_mut().filter(|last| last.operation == write.operation);
        if !last.is_some_and(|last| last.absorb(&write)) {
            push(&mut self.writes, write);
        }
    }

    fn limit_concurrent_writes(&mut self, bytes: u128) {
        let overlaps = |record: &&mut Record| record.footprint.bytes & bytes != 0;
        if self.writes.iter_mut().filter(overlaps).count() <= MOST_CONCURRENT_WRITES {
            return;
        }
        let mut oldest = self.writes.iter_mut().filter(overlaps);
        if let (Some(first), Some(second)) = (oldest.next(), oldest.next()) {
            second.footprint.bytes &= !bytes;
            // A read that follows the forgotten write has the value, whoever stored it first.
            first.is_idle |= second.repeats_a_value() && !first.nature.is_atomic();
        }
    }
}

impl History {
    pub fn global(address: u64) -> Self {
        let pages = FxHashMap::default();
        Self {
            identity: (None, address),
            pages,
            is_written: false,
            lacks_reads: false,
            is_trusted: false,
        }
    }

    pub fn shared(block: u32, address: u64) -> Self {
        Self { identity: (Some(block), address), ..Self::global(address) }
    }

    pub(super) fn is_global(&self) -> bool {
        self.identity.0.is_none()
    }

    #[inline]
    pub(super) fn line(&mut self, line: usize) -> &mut Line {
        &mut self.pages.entry(line / PAGE_LINES).or_default()[line % PAGE_LINES]
    }

    /// The agent, the lane and the operation that last stored to the byte at `offset`.
    pub fn writer(&self, offset: usize) -> Option<(u32, usize, u32)> {
        let line = offset / LINE_BYTES;
        let writes = &self.pages.get(&(line / PAGE_LINES))?[line % PAGE_LINES].writes;
        writes.iter().rev().filter(|it| it.nature.kind != Kind::Observation).find_map(|write| {
            let lanes = write.footprint.lanes_at(1 << (offset % LINE_BYTES));
            Some((write.agent, lanes.checked_ilog2()? as usize, write.operation))
        })
    }
}
