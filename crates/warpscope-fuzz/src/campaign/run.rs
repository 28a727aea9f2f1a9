//! What the workers of a running campaign share.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use warpscope_check::triage::Symptom;
use warpscope_check::{Build, Case, Error, Finding, Oracle, Verdict};
use warpscope_files::stored;
use warpscope_launch::Cancellation;

use super::plan::{Campaign, Plan};
use super::schedule::{Pace, Schedule, Work};
use super::state::{Exception, FILE, State};
use super::summary::Summary;
use crate::cuda::FrontEnd;
use crate::generate::{Generator, Release};

/// When the time is up no work starts, and what is under way has this long to finish.
const GRACE: Duration = Duration::from_secs(2);

pub(super) struct Run<'a> {
    pub campaign: &'a Campaign,
    pub plan: Plan,
    pub generator: Generator,
    /// Present if the programs are C++.
    pub front_end: Option<FrontEnd>,
    pub builds: Vec<Build>,
    ledger: Mutex<Ledger>,
    end: Option<Instant>,
    /// Comes with the caller's, after the grace, and with the first error.
    cancellation: Cancellation,
    error: OnceLock<Error>,
    progress: &'a (dyn Fn(&Summary) + Sync),
}

pub(super) struct Ledger {
    pub state: State,
    pub schedule: Schedule,
    /// Of the pending seeds that this run has confirmed.
    pub symptoms: BTreeMap<u64, Symptom>,
}

pub(super) struct Failure {
    pub seed: u64,
    pub case: Case,
    pub symptom: Symptom,
}

/// For a program that failed once, and gives no symptom when it is tried alone.
pub(super) fn unconfirmed() -> Exception {
    let reason = "the failure does not repeat alone, or stops -O0 as well";
    Exception::undecided(Verdict::Inconclusive, reason)
}

impl<'a> Run<'a> {
    pub fn open(
        campaign: &'a Campaign,
        progress: &'a (dyn Fn(&Summary) + Sync),
    ) -> Result<Self, Error> {
        let end = campaign.time.and_then(|time| Instant::now().checked_add(time));
        let deadline = end.and_then(|end| end.checked_add(GRACE));
        let mut state = State::open(&campaign.folder, campaign.plan())?;
        state.reopen_undecided(campaign.programs(), campaign.settings.time_limit);
        let build = |ptxas| Build::new(ptxas, campaign.arch, campaign.opt);
        let plan = state.plan.clone();
        let oldest = Release::oldest(plan.ptxas.iter().map(String::as_str));
        let run = Self {
            campaign,
            generator: Generator::of_version(
                plan.generator_version,
                &plan.shape,
                plan.arch,
                oldest,
            )?,
            plan,
            front_end: campaign.nvcc.clone().map(|nvcc| FrontEnd { nvcc, target: campaign.arch }),
            builds: campaign.ptxas.iter().map(build).collect(),
            ledger: Mutex::new(Ledger {
                state,
                schedule: Schedule::new(),
                symptoms: BTreeMap::new(),
            }),
            end,
            cancellation: campaign.settings.limits.cancellation.until(deadline),
            error: OnceLock::new(),
            progress,
        };
        run.commit(&run.ledger())?;
        Ok(run)
    }

    /// Stops the other workers. An error that follows a cancellation means nothing: a batch system
    /// signals the tools as well as us.
    pub fn fail(&self, error: Error) {
        if !self.cancellation.is_cancelled() {
            self.error.get_or_init(|| error);
            self.cancellation.cancel();
        }
    }

    pub fn finish(mut self) -> Result<Summary, Error> {
        let summary = Summary::of(&self.ledger().state, &self.campaign.folder);
        self.error.take().map_or(Ok(summary), Err)
    }

    /// One for each worker.
    pub fn oracle(&self) -> Oracle {
        let mut settings = self.campaign.settings.clone();
        settings.is_parallel = false;
        settings.limits.cancellation = self.cancellation.clone();
        Oracle::new(settings)
    }

    pub fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn commit(&self, ledger: &Ledger) -> Result<(), Error> {
        (self.progress)(&Summary::of(&ledger.state, &self.campaign.folder));
        Ok(stored::save(&self.campaign.folder.join(FILE), &ledger.state)?)
    }

    /// For a worker with `shrinking` reductions under way.
    pub fn take_work(&self, shrinking: usize, pace: &Pace) -> Option<Work> {
        let time_left = self.end.map(|end| end.saturating_duration_since(Instant::now()));
        if self.cancellation.is_cancelled() || time_left == Some(Duration::ZERO) {
            return None;
        }
        let Ledger { state, schedule, .. } = &mut *self.ledger();
        schedule.take(self.campaign, state, time_left, shrinking, pace)
    }

    /// Large shapes make even this slow enough to be worth cancelling.
    pub fn case(&self, seed: u64) -> Result<Case, Error> {
        if self.cancellation.is_cancelled() {
            return Err(Error::Cancelled);
        }
        Ok(self.generator.case(seed))
    }

    /// Takes back a failure that does not repeat.
    pub fn withdraw(&self, seed: u64) -> Result<(), Error> {
        let Some(index) = self.plan.index(seed) else { return Ok(()) };
        let mut ledger = self.ledger();
        ledger.state.forget(seed);
        ledger.state.record(index, Some(unconfirmed()));
        self.commit(&ledger)
    }

    /// Counts a failing program under a signature that has a group.
    pub fn count(&self, seed: u64, signature: &str) -> Result<(), Error> {
        let mut ledger = self.ledger();
        ledger.schedule.taken_seeds.remove(&seed);
        let Some(group) = ledger.state.assign(seed, signature) else { return Ok(()) };
        let folder = group.folder.as_ref().map(|name| self.campaign.folder.join(name));
        // The user may have moved a finding away.
        if let Some(folder) = folder.filter(|folder| Finding::folder(folder).is_some()) {
            let mut finding = Finding::load(&folder)?;
            finding.hits = group.hits;
            finding.update(&folder)?;
        }
        self.commit(&ledger)
    }
}
