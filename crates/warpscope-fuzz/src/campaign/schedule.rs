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
/// Smaller rounds, and failures that are likely to be repeats, get this share of hunting's time.
const SPARE_SHARE: f64 = 0.25;
/// Reducing takes a while, so failures wait for company no longer than this, and not at all in the
/// last stretch of a campaign.
const LONGEST_WAIT: Duration = Duration::from_secs(150);
const LAST_STRETCH: Duration = Duration::from_secs(75);

pub(super) enum Work {
    /// The indices of programs to check.
    Hunt(Vec<u64>),
    /// The seeds of failing programs to group.
    Admit(Vec<u64>),
    /// The seed of one that was put off.
    Revisit(u64),
    /// A round of the worker's reductions.
    Shrink,
}

/// The time that a worker may spend on rounds that are not full, and on what was put off.
#[derive(Default)]
pub(super) struct Pace {
    credit_seconds: f64,
}

impl Pace {
    /// `shrinking` is the number of reductions that were under way when the work began.
    pub fn account(&mut self, work: &Work, shrinking: usize, time: Duration) {
        let seconds = time.as_secs_f64();
        let change = match work {
            Work::Hunt(_) => seconds * SPARE_SHARE,
            Work::Shrink if shrinking >= FULL_ROUND => 0.0,
            Work::Admit(_) => 0.0,
            Work::Shrink | Work::Revisit(_) => -seconds,
        };
        self.credit_seconds = LONGEST_BATCH.as_secs_f64().min(self.credit_seconds + change);
    }
}

pub(super) struct Schedule {
    /// What some worker has in hand.
    pub taken_indices: BTreeSet<u64>,
    pub taken_seeds: BTreeSet<u64>,
    /// In the latest batch.
    pub time_per_program: Option<Duration>,
    last_sorted: Instant,
    /// The pending seeds that have been put off. Each is, only once.
    put_off: BTreeSet<u64>,
}

impl Schedule {
    pub fn new() -> Self {
        Self {
            taken_indices: BTreeSet::new(),
            taken_seeds: BTreeSet::new(),
            time_per_program: None,
            last_sorted: Instant::now(),
            put_off: BTreeSet::new(),
        }
    }

    /// Leaves a failure until there is time to spare. False if this is that time.
    pub fn put_off(&mut self, seed: u64) -> bool {
        self.put_off.insert(seed) && self.taken_seeds.remove(&seed)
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
        let waiting = || state.pending.difference(&self.taken_seeds).copied();
        let failures = waiting().filter(|seed| !self.put_off.contains(seed));
        let failures: Vec<_> = failures.take(LARGEST_ROUND - shrinking).collect();
        let put_off = waiting().find(|seed| self.put_off.contains(seed));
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
        let has_credit = pace.credit_seconds > 0.0;
        if shrinking > 0 && (is_ending || has_credit) {
            return Some(Work::Shrink);
        }
        if let Some(seed) = put_off.filter(|_| has_credit || batch.is_empty()) {
            self.taken_seeds.insert(seed);
            return Some(Work::Revisit(seed));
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
