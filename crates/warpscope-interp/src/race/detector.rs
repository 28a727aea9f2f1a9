//! Checks each access against the earlier ones, and on a second run against later ones too.

use rustc_hash::FxHashSet;

use super::access::{Agent, Kind, Nature, Topology};
use super::clock::Numbering;
use super::footprint::Footprint;
use super::history::{History, Record};
use super::judge::{Judge, Race, Taint};
use super::suspects::Suspects;
use crate::lanes;
use crate::value::Flaw;

/// Reads of a global allocation that nothing has written are no longer recorded after so many.
const FREE_READS: u64 = 1 << 14;

/// What the order of strong writes means for the value that they leave. Later variants are graver.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Written {
    Ordered,
    Commuting,
    Summed,
    Unordered,
}

pub(crate) struct Detector {
    pub judge: Judge,
    /// The instructions that read what unordered strong writes change.
    pub contended: FxHashSet<u32>,
    suspects: Suspects,
    clocks: Numbering,
    free_reads: u64,
    pub is_second_run: bool,
    /// The run has to start again, since memory whose reads were left out has been written.
    pub needs_all_reads: bool,
}

impl Detector {
    pub fn new(topology: Topology, first_site: u32) -> Self {
        Self::with_judge(Judge::new(topology, first_site))
    }

    fn with_judge(judge: Judge) -> Self {
        Self {
            judge,
            contended: FxHashSet::default(),
            suspects: Suspects::default(),
            clocks: Numbering::default(),
            free_reads: FREE_READS,
            is_second_run: false,
            needs_all_reads: false,
        }
    }

    pub fn recording_all_reads(self) -> Self {
        Self { free_reads: u64::MAX, ..Self::with_judge(self.judge.afresh()) }
    }

    /// For a run that repeats the last one step for step.
    pub fn for_second_run(self) -> Self {
        let Self { contended, mut suspects, judge, .. } = self;
        suspects.writes = 0;
        Self { contended, suspects, is_second_run: true, ..Self::with_judge(judge.afresh()) }
    }

    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    #[inline]
    pub fn read(
        &mut self,
        history: &mut History,
        agent: &Agent,
        (line, footprint): (usize, Footprint),
        nature: Nature,
        taints: &mut Vec<Taint>,
    ) {
        let read = Record::new(agent, footprint, nature);
        let is_global = history.is_global();
        if self.is_second_run {
            self.suspects.ask(&mut self.judge, (history.identity, line), &read, taints);
        } else if is_global && !history.is_written {
            history.lacks_reads |= self.free_reads == 0;
            self.free_reads = self.free_reads.saturating_sub(1);
        }
        let is_recorded = !self.is_second_run && !history.lacks_reads;
        if !is_recorded && !history.is_written {
            return;
        }
        let records = history.line(line);
        let is_special = nature.kind == Kind::NonCoherent || agent.fenced.is_some();
        let known_taints = taints.len();
        if is_special || !records.is_settled_for(&agent.known, &mut self.clocks) {
            for (index, write) in records.writes.iter().enumerate() {
                if !write.is_idle && (is_special || write.may_clash(agent, &footprint)) {
                    self.read_after(&records.writes, index, agent, (line, &read), taints);
                }
            }
        }
        if nature.scope.is_some() && taints.len() > known_taints {
            let nature = Nature { kind: Kind::Observation, ..nature };
            records.add_write(Record { nature, is_idle: true, ..read }, agent);
        }
        if is_recorded {
            records.add_read(read, is_global);
        }
    }

    /// Whether reads of this memory need not be shown to the detector at all.
    #[inline]
    pub fn ignores_reads(&self, history: &History) -> bool {
        history.lacks_reads && !history.is_written || history.is_trusted
    }

    #[cold]
    fn read_after(
        &mut self,
        writes: &[Record],
        index: usize,
        agent: &Agent,
        (line, read): (usize, &Record),
        taints: &mut Vec<Taint>,
    ) {
        let write = &writes[index];
        let common = write.footprint.bytes & read.footprint.bytes;
        if common == 0 {
            return;
        } else if read.nature.kind == Kind::NonCoherent {
            return taints.push(self.judge.taint(read, line, common, Flaw::NonCoherent));
        }
        let mut unfenced = 0;
        // Triton feeds its products from `cp.async` with no proxy fence.
        if let Some(fenced) = &agent.fenced
            && write.agent < Agent::FIRST_ASYNCHRONOUS
            && write.nature.kind != Kind::Landing
        {
            unfenced = write.footprint.bytes_of(write.open_lanes(fenced)) & common;
        }
        if unfenced != 0 {
            taints.push(self.judge.taint(read, line, unfenced, Flaw::Unfenced));
        }
        for lane in lanes::each(read.footprint.lanes) {
            let own = read.footprint.bytes_of(1 << lane) & common;
            let rivals = write.rivals(agent, lane, own);
            if rivals == 0 {
                continue;
            }
            let mut bytes = own & write.footprint.bytes_of(rivals);
            // A read that follows another write of the same value gets that value either way.
            for repeat in writes.iter().filter(|it| it.repeats_a_value()) {
                bytes &= !repeat.bytes_before(agent, lane, bytes);
            }
            if !self.judge.may_contend(read, write) {
                bytes &= !self.judge.observed(write, &writes[index + 1..], (agent, lane), bytes);
            }
            if bytes != 0 {
                let cause = self.judge.unordered_read((read, lane), (write, lanes::first(rivals)));
                taints.push(Taint { lanes: 1 << lane, line, bytes, cause });
            }
        }
    }

    /// `is_idle` says that the write leaves the bytes as they were, which no reader can notice.
    #[inline]
    pub fn write(
        &mut self,
        history: &mut History,
        agent: &Agent,
        (line, footprint): (usize, Footprint),
        nature: Nature,
        is_idle: bool,
    ) -> Result<Written, Race> {
        let write = Record { is_idle, ..Record::new(agent, footprint, nature) };
        self.suspects.writes += 1;
        self.needs_all_reads |= history.lacks_reads;
        history.is_written = true;
        let key = (history.identity, line);
        let records = history.line(line);
        let mut written = Written::Ordered;
        if nature.kind != Kind::Landing {
            for (index, earlier) in records.writes.iter().enumerate() {
                let matters = !is_idle || earlier.nature.is_atomic();
                if matters && earlier.may_clash(agent, &footprint) {
                    written =
                        written.max(self.write_after(&records.writes[index..], agent, &write)?);
                }
            }
            if !is_idle && self.follows_open_reads(&records.reads, agent, &write) {
                self.suspects.add(key, agent, write);
            }
        }
        records.add_write(write, agent);
        Ok(written)
    }

    /// `writes` are the earlier one in question, and those since.
    fn write_after(
        &mut self,
        writes: &[Record],
        agent: &Agent,
        write: &Record,
    ) -> Result<Written, Race> {
        let earlier = &writes[0];
        let mut clashes = clashes(earlier, agent, write);
        if earlier.nature.kind == Kind::Observation {
            return Ok(Written::Ordered);
        } else if !self.judge.may_contend(earlier, write) {
            let is_unobserved = |&(lane, _): &(usize, usize)| {
                let bytes = write.footprint.bytes_of(1 << lane) & earlier.footprint.bytes;
                self.judge.observed(earlier, &writes[1..], (agent, lane), bytes) != bytes
            };
            return match clashes.find(is_unobserved) {
                Some((lane, rival)) => {
                    Err(self.judge.race_between((write, lane), (earlier, rival)))
                }
                None => Ok(Written::Ordered),
            };
        } else if clashes.next().is_none() {
            return Ok(Written::Ordered);
        }
        if earlier.nature.is_atomic() {
            self.contended.insert(earlier.operation);
        }
        Ok(match (earlier.nature.kind, write.nature.kind) {
            (Kind::Commuting(a), Kind::Commuting(b)) if a == b => Written::Commuting,
            (Kind::FloatSum, Kind::FloatSum) => Written::Summed,
            _ => Written::Unordered,
        })
    }

    #[inline]
    fn follows_open_reads(&mut self, reads: &[Record], agent: &Agent, write: &Record) -> bool {
        let mut is_suspect = false;
        for read in reads.iter().filter(|it| it.footprint.bytes & write.footprint.bytes != 0) {
            if matches!(read.nature.kind, Kind::Crowd | Kind::NonCoherent) {
                is_suspect = true;
            } else if read.may_clash(agent, &write.footprint)
                && clashes(read, agent, write).next().is_some()
            {
                if self.judge.may_contend(read, write) {
                    self.contended.insert(read.operation);
                } else {
                    is_suspect = true;
                }
            }
        }
        is_suspect
    }
}

/// Each lane of `write` that has one, with a lane of `earlier` that is not ordered before it.
fn clashes(
    earlier: &Record,
    agent: &Agent,
    write: &Record,
) -> impl Iterator<Item = (usize, usize)> {
    lanes::each(write.footprint.lanes).filter_map(move |lane| {
        let rivals = earlier.rivals(agent, lane, write.footprint.bytes_of(1 << lane));
        (rivals != 0).then(|| (lane, lanes::first(rivals)))
    })
}
