//! Gathers the facts for the report of a finding.

use std::collections::BTreeSet;

use warpscope_cuda::Ptxas;
use warpscope_launch::Target;

use super::departure::{self, Departure};
use crate::analysis::{features, flatten, hide::hiding};
use crate::case::retarget;
use crate::finding::Affected;
use crate::report::Origin;
use crate::{Build, Case, Difference, Error, Executor, Oracle, Output, Run, Subject, Verdict};

/// One for each of the two code generators that current GPUs use.
const OTHER_TARGETS: [Target; 2] = [Target::sm(90), Target::sm(103)];

/// The most operations that are hidden in turn, in search of a workaround.
const MOST_HIDDEN: usize = 8;

pub(crate) struct Explanation {
    pub reason: String,
    pub difference: Option<Difference>,
    pub expected: Vec<Vec<u8>>,
    pub seen_on: BTreeSet<Executor>,
    pub affected: Vec<Affected>,
    pub departure: Option<Departure>,
    pub uniform_conflict: Option<u64>,
    /// Whether the code is right when the lanes that take a branch run first.
    pub is_right_in_other_order: bool,
    /// The instructions that may have to do with the fault, in order.
    pub mnemonics: Vec<String>,
    /// An instruction that is compiled rightly when it is hidden from the optimiser.
    pub cure: Option<String>,
    /// At -O0, and at the level that fails.
    pub listings: [Vec<String>; 2],
}

fn affected(run: &Run) -> Option<Affected> {
    let Origin { ptxas, arch, opt } = run.origin.clone();
    Some(Affected { ptxas: ptxas?, arch: arch?, opt: opt?, verdict: run.verdict? })
}

/// What becomes of the case on other GPUs. One that cannot compile it is left out.
fn elsewhere(
    oracle: &mut Oracle,
    subject: &Subject,
    build: &Build,
    versions: &[Ptxas],
) -> Result<Vec<Affected>, Error> {
    let mut results = Vec::new();
    for target in OTHER_TARGETS.into_iter().filter(|it| it.number != build.target.number) {
        let mut case = subject.case.clone();
        retarget(&mut case.module, target);
        let with = |ptxas: &Ptxas| Build { ptxas: ptxas.clone(), target, ..build.clone() };
        let candidates = oracle.candidates(subject, &Vec::from_iter(versions.iter().map(with)))?;
        results.extend(oracle.compare(&candidates, &case)?.runs.iter().filter_map(affected));
    }
    Ok(results)
}

fn cure(
    oracle: &mut Oracle,
    case: &Case,
    build: &Build,
    mnemonics: &[String],
) -> Result<Option<String>, Error> {
    let mnemonics = mnemonics.iter().rev().take(MOST_HIDDEN);
    let hidden = |mnemonic: &String| hiding(case, |it| it.mnemonic() == *mnemonic);
    let cases: Vec<_> = mnemonics.clone().map(hidden).collect();
    let verdicts = oracle.verdicts(&cases, std::slice::from_ref(build))?;
    Ok(mnemonics.zip(verdicts).find(|it| it.1 == [Verdict::Agree]).map(|it| it.0.clone()))
}

fn is_right_in_other_order(oracle: &mut Oracle, case: &Case, build: &Build) -> Result<bool, Error> {
    if case.launch.geometry.threads() == 1 || oracle.settings.gpu.is_some() {
        return Ok(false);
    }
    Ok(oracle.verdict_in_other_order(case, build)? == Verdict::Agree)
}

impl Explanation {
    /// Of a subject that has `verdict` with `build`. Each of `versions` is tried too; if there are any,
    /// so are every level, other targets and a workaround.
    pub fn new(
        oracle: &mut Oracle,
        subject: &Subject,
        build: &Build,
        verdict: Verdict,
        versions: &[Ptxas],
    ) -> Result<Self, Error> {
        let mut builds = vec![build.at_level(0), build.clone()];
        builds.extend(versions.iter().map(|it| Build { ptxas: it.clone(), ..build.clone() }));
        builds.extend((1..4).filter(|_| !versions.is_empty()).map(|opt| build.at_level(opt)));
        let candidates = oracle.candidates(subject, &builds)?;
        let runs = oracle.compare(&candidates, &subject.case)?.runs;
        let fails =
            |run: &&Run| run.origin == Origin::of_build(build) && run.verdict == Some(verdict);
        let failing: Vec<_> = runs.iter().filter(fails).collect();
        // A GPU's runs come last, and are the ones to keep.
        let mut tried: Vec<_> = runs.iter().rev().filter_map(affected).collect();
        if !versions.is_empty() && oracle.settings.gpu.is_none() {
            tried.extend(elsewhere(oracle, subject, build, versions)?);
        }
        Affected::sort(&mut tried);
        let difference = failing.first().and_then(|run| run.differences.first().cloned());
        let departure = match (&candidates.machines[1], &difference) {
            (Ok(loaded), Some(word)) => {
                departure::departure(&subject.case, loaded, word, &oracle.settings.limits)?
            }
            _ => None,
        };
        let listing = |index: usize| {
            let kernel =
                candidates.machines[index].as_ref().ok().and_then(|it| it.kernel.as_ref().ok());
            kernel.map(|kernel| departure::listing(kernel)).unwrap_or_default()
        };
        let reason = failing.first().and_then(|run| run.reason.clone());
        let mnemonics = features::telling_mnemonics(&flatten::flattened(&subject.case));
        let cure = if versions.is_empty() {
            None
        } else {
            cure(oracle, &subject.case, build, &mnemonics)?
        };
        Ok(Self {
            mnemonics,
            cure,
            is_right_in_other_order: is_right_in_other_order(oracle, &subject.case, build)?,
            reason: reason.unwrap_or_else(|| "a wrong value is stored".into()),
            difference,
            expected: runs[0].outputs.iter().flatten().map(Output::to_vec).collect(),
            seen_on: failing.iter().map(|run| run.executor).collect(),
            affected: tried,
            departure,
            uniform_conflict: failing.iter().find_map(|run| run.uniform_conflict),
            listings: [listing(0), listing(1)],
        })
    }
}
