//! Spares the work of a timing loop, which makes the same launches again and again.
//!
//! The executors are deterministic. So a launch with the same arguments, which finds the same bytes
//! in every allocation that it uses, has the same verdict and leaves the same bytes.

use std::collections::{BTreeSet, VecDeque};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;
use warpscope_launch::{Dispatch, Geometry, ModuleId};

use super::launch::Launched;
use super::pair::{Emulated, Interpreted};
use super::state::Device;
use super::versions::{MOST_KEPT_BYTES, Version};
use crate::Error;

/// A quicker launch is just made again.
const SHORTEST_REMEMBERED: Duration = Duration::from_millis(2);
/// Copying this much takes a small part of a second of launching.
const COPIED_BYTES_PER_SECOND: f64 = 250e6;
const MOST_LAUNCHES: usize = 4096;
const MOST_RUNS_OF_ONE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Checking {
    Checked,
    Unchecked,
}

/// How a launch used allocations, by their addresses.
#[derive(Clone, Debug)]
pub(super) struct Usage {
    pub touched: BTreeSet<u64>,
    /// Whether no executor read an allocation that was stored to.
    pub is_idempotent: bool,
}

#[derive(PartialEq, Eq, Hash)]
struct Key {
    module: ModuleId,
    kernel: String,
    geometry: Geometry,
    arguments: Vec<Vec<u8>>,
    checking: Checking,
}

#[derive(Default)]
pub(super) struct Repeats(FxHashMap<Key, History>);

#[derive(Default)]
struct History {
    /// The latest last.
    runs: VecDeque<Run>,
    /// What a copy of an allocation may take, for launches as slow as these.
    affordable_bytes: u64,
}

struct Run {
    changes: Vec<Change>,
    launched: Launched,
}

#[derive(Clone, Copy)]
struct Change {
    address: u64,
    before: Version,
    after: Version,
}

impl Device {
    /// The result of `run`, which is called unless that result is known.
    pub(super) fn unless_repeated(
        &mut self,
        dispatch: &Dispatch,
        checking: Checking,
        run: impl FnOnce(&mut Self) -> Result<Launched, Error>,
    ) -> Result<Launched, Error> {
        if !self.skips_repeats {
            return run(self);
        }
        let key = Key {
            module: dispatch.module,
            kernel: dispatch.kernel.to_owned(),
            geometry: dispatch.geometry,
            arguments: dispatch.arguments.to_vec(),
            checking,
        };
        let mut history = self.repeats.0.remove(&key).unwrap_or_default();
        let launched = match self.repeat(&history) {
            Some(launched) => launched,
            None => self.run_and_remember(&mut history, run)?,
        };
        if !history.runs.is_empty() {
            if self.repeats.0.len() >= MOST_LAUNCHES {
                self.repeats.0.clear();
            }
            self.repeats.0.insert(key, history);
        }
        Ok(launched)
    }

    /// `interpreted` is `None` where only the machine code ran.
    pub(super) fn usage(
        &self,
        interpreted: Option<&Interpreted>,
        emulated: &Emulated,
    ) -> Option<Usage> {
        let emulated = emulated.as_ref().ok()?;
        let has_result = !emulated.written.is_empty() || !emulated.printed.is_empty();
        if emulated.details.uses_heap || emulated.details.reads_clock && has_result {
            return None;
        }
        let mut touched = BTreeSet::from_iter(emulated.touched.iter().copied());
        let mut read = BTreeSet::from_iter(&emulated.details.read);
        let mut written = Vec::from_iter(&emulated.written);
        match interpreted {
            Some(Ok(interpreted)) => {
                touched.extend(&interpreted.touched);
                read.extend(&interpreted.details.read);
                written.extend(&interpreted.written);
            }
            // One that stopped does not say what it used.
            Some(Err(_)) => {
                let touched = self.memory.keys().copied().collect();
                return Some(Usage { touched, is_idempotent: false });
            }
            None => {}
        }
        let mut outputs = written.iter().filter_map(|range| self.allocation(range.start));
        Some(Usage { touched, is_idempotent: !outputs.any(|it| read.contains(&it.address)) })
    }

    /// Does what an earlier run did, if one started from what memory holds now.
    fn repeat(&mut self, history: &History) -> Option<Launched> {
        let last = history.runs.back()?;
        for change in &last.changes {
            self.versions.identify(&self.reference, &mut self.emulator, change.address);
        }
        let fits = |change: &Change| {
            self.versions.current(change.address) == Some(change.before)
                && (change.after == change.before || self.versions.is_kept(change.after))
        };
        let Some(run) = history.runs.iter().rfind(|run| run.changes.iter().all(fits)) else {
            // This is a loop, so what has changed since the last run may well come back.
            for change in &last.changes {
                if self.versions.current(change.address) != Some(change.before) {
                    self.keep_if_cheap(change.address, history);
                }
            }
            return None;
        };
        for change in &run.changes {
            self.versions.go_back(change.after);
        }
        Some(run.launched.clone())
    }

    fn keep_if_cheap(&mut self, address: u64, history: &History) {
        if self.allocation(address).is_some_and(|it| it.size_bytes <= history.affordable_bytes) {
            self.versions.keep(&self.reference, &mut self.emulator, address);
        }
    }

    fn run_and_remember(
        &mut self,
        history: &mut History,
        run: impl FnOnce(&mut Self) -> Result<Launched, Error>,
    ) -> Result<Launched, Error> {
        let started = Instant::now();
        self.flush()?;
        let launched = run(self).inspect_err(|_| self.versions.invalidate_all())?;
        let elapsed = started.elapsed();
        let holders = launched.written.iter().filter_map(|range| self.allocation(range.start));
        let outputs: BTreeSet<_> = holders.map(|it| it.address).collect();
        let is_in_loop = !history.runs.is_empty();
        let usage =
            launched.usage.as_ref().filter(|_| is_in_loop || elapsed >= SHORTEST_REMEMBERED);
        let Some(usage) = usage else {
            for &address in &outputs {
                self.versions.invalidate(address);
            }
            return Ok(launched);
        };

        let affordable_bytes = (elapsed.as_secs_f64() * COPIED_BYTES_PER_SECOND) as u64;
        history.affordable_bytes = affordable_bytes.min(MOST_KEPT_BYTES);
        let mut changes = Vec::new();
        for &address in usage.touched.union(&outputs) {
            let is_output = outputs.contains(&address);
            let before = self.versions.current(address);
            if is_output {
                self.versions.invalidate(address);
            }
            let after = self.versions.identify(&self.reference, &mut self.emulator, address);
            if is_output && is_in_loop {
                self.keep_if_cheap(address, history);
            }
            let before =
                if is_output { before.unwrap_or_else(|| self.versions.fresh()) } else { after };
            changes.push(Change { address, before, after });
        }
        if usage.is_idempotent {
            let unchanged = changes.iter().map(|&it| Change { before: it.after, ..it });
            history.add(unchanged.collect(), &launched);
        }
        history.add(changes, &launched);
        Ok(launched)
    }
}

impl History {
    fn add(&mut self, changes: Vec<Change>, launched: &Launched) {
        if self.runs.len() >= MOST_RUNS_OF_ONE {
            self.runs.pop_front();
        }
        let launched = Launched { replay: None, usage: None, ..launched.clone() };
        self.runs.push_back(Run { changes, launched });
    }
}
