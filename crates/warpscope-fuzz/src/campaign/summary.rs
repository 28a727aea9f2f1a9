//! The totals of one campaign or of many.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use warpscope_check::Verdict;

use super::state::{Group, State};

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Summary {
    pub programs: u64,
    pub verdicts: BTreeMap<Verdict, u64>,
    /// How many programs each gap or doubt left undecided.
    pub undecided: BTreeMap<String, u64>,
    /// The least seed that shows each of those.
    pub undecided_seeds: BTreeMap<String, u64>,
    pub findings: Vec<Tally>,
    /// Failing programs with a known signature.
    pub muted: u64,
    /// Failing programs that there was no time to reduce. The same command goes on with them.
    pub pending: u64,
    /// Runs of a program that another of the campaigns had run too. They are in no other count.
    pub repeated: u64,
    /// Set if campaigns that keep only totals overlap in part. `programs` is still right, but a
    /// program that did not agree may be counted twice in `verdicts` and in the hits.
    pub is_approximate: bool,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Tally {
    pub dir: PathBuf,
    pub signature: String,
    pub hits: u64,
    /// Further folders with this signature and other opcodes. They may be other faults.
    pub cases: Vec<PathBuf>,
}

impl Summary {
    pub(super) fn of(state: &State, folder: &Path) -> Self {
        let tally = |(signature, group): (&String, &Group)| {
            let dir = folder.join(group.folder.as_ref()?);
            let cases = group.cases.values().map(|case| folder.join(case));
            let cases = cases.filter(|case| *case != dir).collect();
            Some(Tally { dir, signature: signature.clone(), hits: group.hits, cases })
        };
        let muted = state.groups.values().filter(|group| group.folder.is_none());
        Self {
            programs: state.programs(),
            verdicts: state.verdicts.clone(),
            undecided: state.undecided.clone(),
            undecided_seeds: state.undecided_seeds.clone(),
            findings: state.groups.iter().filter_map(tally).collect(),
            muted: muted.map(|group| group.hits).sum(),
            pending: state.pending.len() as u64,
            ..Self::default()
        }
    }

    /// The programs on which ptxas was seen to be right or wrong.
    pub fn decided(&self) -> u64 {
        let is_decided = |verdict: Verdict| verdict == Verdict::Agree || verdict.is_finding();
        self.verdicts.iter().filter(|(verdict, _)| is_decided(**verdict)).map(|(_, n)| n).sum()
    }
}
