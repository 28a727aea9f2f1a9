//! Adds campaigns and findings up, and counts a program once however many of them ran it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use warpscope_check::{Error, Finding, Verdict};
use warpscope_files::stored;

use super::state::{FILE, State, keep_least};
use super::summary::{Summary, Tally};

/// Overlapping campaigns are compared seed by seed. This many are a year's work for one core.
const MOST_COMPARED_PROGRAMS: u64 = 1 << 30;

/// The findings with one signature.
struct Merged {
    hits: u64,
    statements: usize,
    folder: PathBuf,
    /// Every folder that was counted. The hits of one include those of the cases beneath it.
    counted: Vec<PathBuf>,
    cases: Vec<PathBuf>,
}

impl Summary {
    /// Merges the campaigns and findings at or below some folders. Findings with one signature
    /// become one, which keeps the folder with the smallest program.
    pub fn merged(roots: &[PathBuf]) -> Result<Self, Error> {
        let mut campaigns = Vec::new();
        let mut findings = BTreeMap::new();
        for folder in folders_under(roots)? {
            if folder.join(FILE).is_file() {
                campaigns.push(stored::load::<State>(&folder.join(FILE))?);
            }
            if Finding::folder(&folder).is_some() {
                add_finding(&mut findings, folder)?;
            }
        }
        if campaigns.is_empty() && findings.is_empty() {
            return Err(Error::Request("no campaign or finding is in these folders".into()));
        }
        // Repeats are taken from the later campaign, which should know what each one gave.
        campaigns.sort_by_cached_key(|state| (state.is_itemised(), Reverse(state.programs())));
        let verdicts = Verdict::ALL.map(|verdict| (verdict, 0)).into();
        let mut total = Self { verdicts, ..Self::default() };
        for (place, whole) in campaigns.iter().enumerate() {
            let own = without_repeats(whole, &campaigns[..place])?;
            let repeated = whole.programs() - own.as_ref().map_or(0, State::programs);
            total.repeated += repeated;
            total.is_approximate |= repeated > 0 && own.is_some() && !whole.is_itemised();
            for (signature, group) in whole.groups.iter().filter(|(_, it)| it.folder.is_some()) {
                let own_hits = own.as_ref().map_or(0, |own| own.groups[signature].hits);
                if let Some(merged) = findings.get_mut(signature) {
                    merged.hits = merged.hits.saturating_sub(group.hits - own_hits).max(1);
                }
            }
            if let Some(own) = own {
                total.add(Self::of(&own, Path::new("")));
            }
        }
        let tally = |(signature, Merged { hits, folder, cases, .. })| Tally {
            dir: folder,
            signature,
            hits,
            cases,
        };
        total.findings = findings.into_iter().map(tally).collect();
        Ok(total)
    }

    fn add(&mut self, other: Self) {
        self.programs += other.programs;
        self.muted += other.muted;
        self.pending += other.pending;
        for (reason, seed) in other.undecided_seeds {
            keep_least(&mut self.undecided_seeds, reason, seed);
        }
        for (verdict, count) in other.verdicts {
            *self.verdicts.entry(verdict).or_default() += count;
        }
        for (reason, count) in other.undecided {
            *self.undecided.entry(reason).or_default() += count;
        }
    }
}

/// Each once, under the first name that leads to it. Hidden ones hold only unfinished writing.
fn folders_under(roots: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut seen = BTreeSet::new();
    let mut folders = Vec::new();
    for root in roots {
        let walk = walkdir::WalkDir::new(root).sort_by_file_name().into_iter();
        for entry in walk.filter_entry(is_visible) {
            let entry =
                entry.map_err(|cause| warpscope_files::Error::reading(root)(cause.into()))?;
            let is_record = entry.file_name() == FILE
                || entry.path().is_file() && Finding::folder(entry.path()).is_some();
            let folder = entry.path().parent().filter(|_| is_record).map(Path::to_owned);
            folders.extend(folder.filter(|folder| seen.insert(folder.canonicalize().ok())));
        }
    }
    // A folder comes before those beneath it, whatever their names.
    folders.sort_by_key(|folder| folder.components().count());
    Ok(folders)
}

fn add_finding(findings: &mut BTreeMap<String, Merged>, folder: PathBuf) -> Result<(), Error> {
    let Finding { signature, hits, program, reduced, .. } = Finding::load(&folder)?;
    let statements = reduced.unwrap_or(program).statements;
    let merged = findings.entry(signature).or_insert_with(|| Merged {
        hits: 0,
        statements,
        folder: folder.clone(),
        counted: Vec::new(),
        cases: Vec::new(),
    });
    if merged.counted.iter().any(|above| folder.starts_with(above)) {
        merged.cases.push(folder);
        return Ok(());
    }
    merged.hits = merged.hits.saturating_add(hits);
    if statements < merged.statements {
        merged.statements = statements;
        merged.folder.clone_from(&folder);
    }
    merged.counted.push(folder);
    Ok(())
}

/// What is left of a campaign without the programs of earlier ones. `None` if they have them all.
fn without_repeats(whole: &State, earlier: &[State]) -> Result<Option<State>, Error> {
    let earlier: Vec<_> = earlier.iter().filter(|other| may_overlap(whole, other)).collect();
    let mut own = whole.clone();
    if earlier.is_empty() {
        return Ok(Some(own));
    }
    if whole.programs() > MOST_COMPARED_PROGRAMS {
        return Err(Error::Request(format!(
            "campaigns of more than {MOST_COMPARED_PROGRAMS} programs overlap; report them apart"
        )));
    }
    for seed in whole.done.iter().cloned().flatten().map(|index| whole.plan.seed(index)) {
        if earlier.iter().any(|other| other.has_done(seed)) {
            own.forget(seed);
        }
    }
    Ok(Some(own).filter(|own| own.programs() > 0))
}

/// False for the shards of one campaign, and for campaigns whose seeds lie apart.
fn may_overlap(one: &State, other: &State) -> bool {
    let span = |state: &State| {
        state.done.last().map_or(0, |range| range.end.saturating_mul(state.plan.stride()))
    };
    let forwards = other.plan.seed(0).wrapping_sub(one.plan.seed(0));
    let backwards = forwards.wrapping_neg();
    let common_stride = greatest_common_divisor(one.plan.stride(), other.plan.stride());
    let meets =
        |distance: u64, span: u64| distance < span && distance.is_multiple_of(common_stride);
    (meets(forwards, span(one)) || meets(backwards, span(other)))
        && one.plan.tests_alike(&other.plan)
}

fn greatest_common_divisor(a: u64, b: u64) -> u64 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}
