//! What a campaign has done, as `campaign.json` keeps it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use warpscope_check::triage::Name;
use warpscope_check::{Error, Verdict};
use warpscope_files::stored;

use super::plan::Plan;

pub(super) const FILE: &str = "campaign.json";
const MOST_REASONS: usize = 100;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct State {
    pub plan: Plan,
    /// The indices, within the shard, of the programs that have a verdict. Sorted and merged.
    pub done: Vec<Range<u64>>,
    pub verdicts: BTreeMap<Verdict, u64>,
    /// Why programs were not decided.
    pub undecided: BTreeMap<String, u64>,
    #[serde(default)]
    pub undecided_seeds: BTreeMap<String, u64>,
    /// The seeds of failing programs that are still to be reduced.
    pub pending: BTreeSet<u64>,
    pub groups: BTreeMap<String, Group>,
    /// By seed, the programs that did not agree. Release 0.1.0 kept only the counts above.
    #[serde(default)]
    exceptions: BTreeMap<u64, Exception>,
}

/// The programs with one signature.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Group {
    /// Within the campaign's folder. `None` if the signature is muted.
    pub folder: Option<String>,
    pub hits: u64,
    pub features: BTreeSet<String>,
    /// By their opcodes, the folders of the cases that are kept: that one, and those beneath it.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub cases: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Exception {
    pub verdict: Verdict,
    /// Why it is undecided.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The time in which ptxas did not finish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time_limit: Option<Duration>,
    /// The group that it is counted in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    signature: Option<String>,
}

impl Exception {
    pub fn failure(verdict: Verdict) -> Self {
        Self { verdict, reason: None, time_limit: None, signature: None }
    }

    pub fn undecided(verdict: Verdict, reason: &str) -> Self {
        let cause = reason.rsplit_once(" (").map_or(reason, |(cause, _place)| cause);
        Self { reason: Some(cause.to_owned()), ..Self::failure(verdict) }
    }

    /// With the first error of a tool, less the place in a scratch file that it is about.
    pub fn refused(what: &str, diagnostics: &str) -> Self {
        let lines = || diagnostics.lines().filter(|line| !line.trim().is_empty());
        let error = lines().find_map(|line| Some(line.split_once("error")?.1));
        let said = error.or(lines().next()).unwrap_or_default().trim_start_matches([':', ' ']);
        Self::undecided(Verdict::Inconclusive, &format!("{what}: {said}"))
    }
}

pub(super) fn keep_least(seeds: &mut BTreeMap<String, u64>, reason: String, seed: u64) {
    seeds.entry(reason).and_modify(|least| *least = seed.min(*least)).or_insert(seed);
}

fn decrease(count: Option<&mut u64>) {
    if let Some(count) = count {
        *count = count.saturating_sub(1);
    }
}

impl State {
    /// The state in `folder`, which must have this plan, or else a new one. A campaign of PTX goes
    /// on with the version of the generator that began it.
    pub fn open(folder: &Path, mut plan: Plan) -> Result<Self, Error> {
        if !folder.join(FILE).exists() {
            return Ok(Self {
                plan,
                done: Vec::new(),
                verdicts: Verdict::ALL.map(|verdict| (verdict, 0)).into(),
                undecided: BTreeMap::new(),
                undecided_seeds: BTreeMap::new(),
                pending: BTreeSet::new(),
                groups: BTreeMap::new(),
                exceptions: BTreeMap::new(),
            });
        }
        let state: Self = stored::load(&folder.join(FILE))?;
        if plan.nvcc.is_none() {
            plan.generator_version = state.plan.generator_version;
        }
        let held = serde_json::json!(state.plan);
        let asked = serde_json::json!(plan);
        match held.as_object().into_iter().flatten().find(|(name, value)| asked[name] != **value) {
            Some((name, value)) => Err(Error::Request(format!(
                "{} holds a campaign whose {name} is {value}; choose another folder",
                folder.display()
            ))),
            None => Ok(state),
        }
    }

    pub fn programs(&self) -> u64 {
        self.done.iter().map(|range| range.end.saturating_sub(range.start)).sum()
    }

    /// Whether the verdict of each single program is known.
    pub fn is_itemised(&self) -> bool {
        let others = self.verdicts.iter().filter(|(verdict, _)| **verdict != Verdict::Agree);
        others.map(|(_, count)| count).sum::<u64>() == self.exceptions.len() as u64
    }

    /// The place in `done` of the range that holds a seed.
    fn place_of(&self, seed: u64) -> Option<(usize, u64)> {
        let index = self.plan.index(seed)?;
        let place = self.done.partition_point(|range| range.end <= index);
        self.done.get(place)?.contains(&index).then_some((place, index))
    }

    pub fn has_done(&self, seed: u64) -> bool {
        self.place_of(seed).is_some()
    }

    /// The indices of the programs that have no verdict, in order.
    pub fn left(&self) -> impl Iterator<Item = u64> {
        let starts = [0].into_iter().chain(self.done.iter().map(|range| range.end));
        let ends = self.done.iter().map(|range| range.start).chain([u64::MAX]);
        starts.zip(ends).flat_map(|(start, end)| start..end)
    }

    /// Gives the program with this index its verdict. One with no exception agrees.
    pub fn record(&mut self, index: u64, exception: Option<Exception>) {
        let place = self.done.partition_point(|range| range.start < index);
        self.done.insert(place, index..index + 1);
        self.done.dedup_by(|next, previous| {
            let is_adjacent = previous.end == next.start;
            previous.end = if is_adjacent { next.end } else { previous.end };
            is_adjacent
        });
        let verdict = exception.as_ref().map_or(Verdict::Agree, |exception| exception.verdict);
        *self.verdicts.entry(verdict).or_default() += 1;
        let Some(mut exception) = exception else { return };
        let seed = self.plan.seed(index);
        if let Some(reason) = &mut exception.reason {
            if self.undecided.len() >= MOST_REASONS && !self.undecided.contains_key(reason) {
                *reason = "other reasons".into();
            }
            *self.undecided.entry(reason.clone()).or_default() += 1;
            keep_least(&mut self.undecided_seeds, reason.clone(), seed);
        } else {
            self.pending.insert(seed);
        }
        self.exceptions.insert(seed, exception);
    }

    /// Gives a name its group, and says whether the case in `folder` has a place in that.
    pub fn add_case(&mut self, name: &Name, folder: Option<&str>) -> bool {
        let group = self.groups.entry(name.signature.clone()).or_insert_with(|| Group {
            folder: folder.map(str::to_owned),
            features: name.features.clone(),
            ..Group::default()
        });
        let Some((folder, first)) = folder.zip(group.folder.as_ref()) else { return false };
        Path::new(folder).starts_with(first)
            && group.cases.entry(name.opcodes.clone()).or_insert(folder.to_owned()) == folder
    }

    /// Counts a failing program in its group, and gives that.
    pub fn assign(&mut self, seed: u64, signature: &str) -> Option<&Group> {
        let group = self.groups.get_mut(signature)?;
        group.hits += 1;
        self.pending.remove(&seed);
        if let Some(exception) = self.exceptions.get_mut(&seed) {
            exception.signature = Some(signature.to_owned());
        }
        Some(group)
    }

    /// Takes a program out of every count, as if it had never run.
    pub fn forget(&mut self, seed: u64) {
        let Some((place, index)) = self.place_of(seed) else { return };
        let Range { start, end } = self.done[place];
        let around = [start..index, index + 1..end].into_iter().filter(|range| !range.is_empty());
        self.done.splice(place..=place, around);
        let verdict = if self.pending.remove(&seed) { Verdict::Miscompile } else { Verdict::Agree };
        let exception = self.exceptions.remove(&seed).unwrap_or(Exception::failure(verdict));
        decrease(self.verdicts.get_mut(&exception.verdict));
        decrease(exception.signature.and_then(|it| Some(&mut self.groups.get_mut(&it)?.hits)));
        if let Some(reason) = exception.reason {
            decrease(self.undecided.get_mut(&reason));
            self.undecided.retain(|_, count| *count > 0);
            if self.undecided_seeds.get(&reason) == Some(&seed) {
                self.undecided_seeds.remove(&reason);
                let mut others = self.exceptions.iter();
                let next = others.find(|(_, other)| other.reason.as_ref() == Some(&reason));
                self.undecided_seeds.extend(next.map(|(&seed, _)| (reason.clone(), seed)));
            }
        }
    }

    /// Has the undecided among the first `programs` tried again, since the cause may have gone. A
    /// program that kept ptxas busy would only do so again, unless `time_limit` is longer now.
    pub fn reopen_undecided(&mut self, programs: u64, time_limit: Duration) {
        let is_worth_trying = |(seed, exception): &(&u64, &Exception)| {
            exception.reason.is_some()
                && exception.time_limit < Some(time_limit)
                && self.plan.index(**seed).is_some_and(|index| index < programs)
        };
        let seeds: Vec<_> =
            self.exceptions.iter().filter(is_worth_trying).map(|(&seed, _)| seed).collect();
        for seed in seeds {
            self.forget(seed);
        }
    }
}
