//! Decides what a free worker does next.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::plan::Campaign;
use super::state::State;

/// Enough programs to make the start of nvdisasm a small part of their cost.
const LARGEST_BATCH: usize = 512;
/// Under a time limit, a batch of this size first shows how long programs take.
const FIRST_BATCH: usize = 4;
/// A batch that is cut short is lost, so none is planned for more than this, or for more than this
/// share of the time that is left.
const LONGEST_BATCH: Duration = Duration::from_secs(60);
const SHARE_OF_TIME_LEFT: f64 = 0.7;
/// A round with this many reductions in it is worth the start of the tools.
const FULL_ROUND: usize = 16;
const LARGEST_ROUND: usize = 32;
/// Smaller rounds get one part of the time for this many that hunting has had.
const HUNTING_PARTS: u32 = 4;
/// Reducing takes a while, so failures wait for company no longer than this, and not at all in the
/// last stretch of a campaign.
const LONGEST_WAIT: Duration = Duration::from_secs(150);
const LAST_STRETCH: Duration = Duration::from_secs(75);

pub(super) enum Work {
    /// The indices of programs to check.
    Hunt(Vec<u64>),
    /// The seeds of failing programs to group.
    Admit(Vec<u64>),
    /// A round of the worker's reductions.
    Shrink,
}

/// The time that a worker may spend on rounds that are not full.
#[derive(Default)]
pub(super) struct Pace {
    credit: Duration,
}

impl Pace {
    pub fn hunted(&mut self, time: Duration) {
        self.credit = LONGEST_BATCH.min(self.credit + time / HUNTING_PARTS);
    }

    pub fn shrank(&mut self, time: Duration) {
        self.credit = self.credit.saturating_sub(time);
    }
}

pub(super) struct Schedule {
    /// What some worker has in hand.
    pub taken_indices: BTreeSet<u64>,
    pub taken_seeds: BTreeSet<u64>,
    /// In the latest batch.
    pub time_per_program: Option<Duration>,
    last_sorted: Instant,
}

impl Schedule {
    pub fn new() -> Self {
        Self {
            taken_indices: BTreeSet::new(),
            taken_seeds: BTreeSet::new(),
            time_per_program: None,
            last_sorted: Instant::now(),
        }
    }

    pub fn take(
        &mut self,
        campaign: &Campaign,
        state: &State,
        time_left: Option<Duration>,
        shrinking: usize,
        pace: &Pace,
    ) -> Option<Work> {
        if shrinking >= FULL_ROUND {
            return Some(Work::Shrink);
        }
        let programs = campaign.programs();
        let fair_share = programs.div_ceil(campaign.jobs.max(1) as u64);
        let size = fair_share.min(self.batch_size(time_left) as u64) as usize;
        let left = state.left().take_while(|&index| index < programs);
        let batch: Vec<_> =
            left.filter(|index| !self.taken_indices.contains(index)).take(size).collect();
        let failures = state.pending.difference(&self.taken_seeds).copied();
        let failures: Vec<_> = failures.take(LARGEST_ROUND - shrinking).collect();
        let is_ending = batch.is_empty() || time_left.is_some_and(|left| left < LAST_STRETCH);
        let is_due = failures.len() >= FULL_ROUND
            || shrinking > 0
            || is_ending
            || !campaign.reduces
            || self.last_sorted.elapsed() > LONGEST_WAIT;
        if is_due && !failures.is_empty() {
            self.taken_seeds.extend(&failures);
            self.last_sorted = Instant::now();
            return Some(Work::Admit(failures));
        }
        if shrinking > 0 && (is_ending || !pace.credit.is_zero()) {
            return Some(Work::Shrink);
        }
        self.taken_indices.extend(&batch);
        (!batch.is_empty()).then_some(Work::Hunt(batch))
    }

    fn batch_size(&self, time_left: Option<Duration>) -> usize {
        let Some(time_per_program) = self.time_per_program else {
            return if time_left.is_some() { FIRST_BATCH } else { LARGEST_BATCH };
        };
        let affordable = time_left.map(|left| left.mul_f64(SHARE_OF_TIME_LEFT));
        let time = affordable.map_or(LONGEST_BATCH, |time| time.min(LONGEST_BATCH));
        (time.div_duration_f64(time_per_program) as usize).clamp(1, LARGEST_BATCH)
    }
}
