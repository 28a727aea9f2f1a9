//! Sorts failing programs into groups, and writes a finding for each new group.

use warpscope_check::reduce::{Depth, Reduction};
use warpscope_check::triage::{self, Name};
use warpscope_check::{Case, Cpp, Draft, Error, Finding, Generated, Oracle, Subject};
use warpscope_files::{OutputFolder, Replace};

use super::run::{Failure, Run};
use super::source::Drawn;
use super::state::Group;

/// Candidates in a round for each of the reductions that run side by side. It is fixed, so that a
/// program's signature does not depend on its company.
const CANDIDATES: usize = 10;
const MOST_NAME_CHARACTERS: usize = 80;

/// A failure that is being reduced, and others that have come to the same signature.
struct Shrinking<'a> {
    failure: &'a Failure,
    reduction: Reduction,
    twins: Vec<u64>,
}

fn folder_name(signature: &str, seed: u64) -> String {
    let harmless = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' };
    let stem: String = signature.chars().take(MOST_NAME_CHARACTERS).map(harmless).collect();
    format!("{stem}-{seed}")
}

impl Run<'_> {
    pub(super) fn sort(&self, oracle: &mut Oracle, seeds: &[u64]) -> Result<(), Error> {
        let failures = self.confirmed(oracle, seeds)?;
        if !self.campaign.reduces {
            return self.file_unreduced(oracle, &failures);
        }
        let failures = self.without_familiar(oracle, failures)?;
        let mut all = Vec::new();
        for failure in &failures {
            let Failure { case, symptom, .. } = failure;
            let limits = &oracle.settings.limits;
            let reduction = Reduction::new(case, symptom.verdict, Depth::Structure, limits)?;
            all.push(Shrinking { failure, reduction, twins: Vec::new() });
        }

        // Only the first case of a new signature is worth making easy to read.
        let names = self.shrink(oracle, &mut all, CANDIDATES)?;
        let mut signatures = Vec::new();
        let mut newcomers: Vec<Shrinking> = Vec::new();
        for (mut shrinking, name) in all.into_iter().zip(names) {
            if !shrinking.reduction.has_result() || !self.is_wanted(&name) {
                self.file_shrunk(oracle, &shrinking, name)?;
            } else if let Some(first) = signatures.iter().position(|it| *it == name.signature) {
                newcomers[first].twins.push(shrinking.failure.seed);
            } else {
                shrinking.reduction.deepen();
                newcomers.push(shrinking);
                signatures.push(name.signature);
            }
        }

        // That can free more instructions, and so show a case to be a repeat after all.
        let names = self.shrink(oracle, &mut newcomers, triage::CANDIDATES_ALONE)?;
        for (shrinking, name) in newcomers.iter().zip(names) {
            self.file_shrunk(oracle, shrinking, name)?;
        }
        Ok(())
    }

    /// Takes each reduction to its end, and names what is left.
    fn shrink(
        &self,
        oracle: &mut Oracle,
        all: &mut [Shrinking],
        candidates: usize,
    ) -> Result<Vec<Name>, Error> {
        let mut searches: Vec<_> =
            all.iter_mut().map(|it| (&mut it.reduction, &it.failure.symptom)).collect();
        triage::reduce(oracle, &mut searches, candidates, &|_| {})?;
        let reduced: Vec<_> =
            all.iter().map(|it| (it.reduction.case(), &it.failure.symptom)).collect();
        triage::names(oracle, &reduced, &self.campaign.ptxas)
    }

    fn file_shrunk(
        &self,
        oracle: &mut Oracle,
        shrunk: &Shrinking,
        name: Name,
    ) -> Result<(), Error> {
        let Shrinking { failure, reduction, twins } = shrunk;
        let reduced = reduction.has_result().then(|| reduction.case());
        let name = match reduced {
            Some(_) => name,
            None => triage::name_unreduced(&failure.case, &failure.symptom),
        };
        let signature = name.signature.clone();
        self.file(oracle, failure, name, reduced)?;
        twins.iter().try_for_each(|&seed| self.count(seed, &signature))
    }

    pub(super) fn file_unreduced(
        &self,
        oracle: &mut Oracle,
        failures: &[Failure],
    ) -> Result<(), Error> {
        for failure in failures {
            self.file(
                oracle,
                failure,
                triage::name_unreduced(&failure.case, &failure.symptom),
                None,
            )?;
        }
        Ok(())
    }

    /// Those that an earlier run left pending are confirmed again, since only their seeds are kept.
    fn confirmed(&self, oracle: &mut Oracle, seeds: &[u64]) -> Result<Vec<Failure>, Error> {
        let mut failures = Vec::new();
        for (&seed, drawn) in seeds.iter().zip(self.draw(oracle, seeds)?) {
            let Drawn::Ready(case) = drawn else {
                match (drawn, &self.front_end) {
                    (Drawn::WrongPtx, Some(front_end)) => {
                        self.file_wrong_ptx(front_end, oracle, seed)?
                    }
                    _ => self.withdraw(seed)?,
                }
                continue;
            };
            let known = self.ledger().symptoms.remove(&seed);
            let symptom = match known {
                Some(symptom) => Ok(symptom),
                None => triage::confirm(oracle, &[&case], &self.builds)?.remove(0),
            };
            match symptom {
                Ok(symptom) => failures.push(Failure { seed, case, symptom }),
                Err(_) => self.withdraw(seed)?,
            }
        }
        Ok(failures)
    }

    /// Whether the signature needs a folder and has none.
    fn is_wanted(&self, Name { signature, .. }: &Name) -> bool {
        let for_any_version = signature.split('@').next().unwrap_or_default();
        let known = &self.campaign.known;
        !known.contains(signature)
            && !known.contains(for_any_version)
            && !self.ledger().state.groups.contains_key(signature)
    }

    fn file(
        &self,
        oracle: &mut Oracle,
        failure: &Failure,
        name: Name,
        reduced: Option<Case>,
    ) -> Result<(), Error> {
        match self.front_end.as_ref().filter(|_| self.is_wanted(&name)) {
            Some(front_end) => {
                let (reduced, cpp) = self.shrink_source(front_end, oracle, failure, &name)?;
                self.keep(oracle, failure, name, reduced, Some(cpp))
            }
            None => self.keep(oracle, failure, name, reduced, None),
        }
    }

    /// Writes a folder if the signature wants one, and counts the failure.
    pub(super) fn keep(
        &self,
        oracle: &mut Oracle,
        failure: &Failure,
        name: Name,
        reduced: Option<Case>,
        cpp: Option<Cpp>,
    ) -> Result<(), Error> {
        let Name { signature, features } = name.clone();
        let written = self.is_wanted(&name).then(|| folder_name(&signature, failure.seed));
        if let Some(written) = &written {
            let generated = Generated {
                seed: failure.seed,
                generator_version: self.plan.generator_version,
                shape: serde_json::json!(self.plan.shape),
            };
            let draft = Draft {
                name,
                symptom: &failure.symptom,
                original: &Subject::new(failure.case.clone()),
                reduced,
                generated: Some(generated),
                hits: 1,
                cpp,
                earlier: None,
            };
            // One that is there already is ours, from a run that was killed before it counted it.
            let path = self.campaign.folder.join(written);
            let folder = OutputFolder::prepare(&path, &Finding::FILES, Replace::Always)?;
            draft.save(oracle, &self.campaign.ptxas, &folder)?;
        }
        let group = Group { folder: written.clone(), hits: 0, features };
        let kept = self.ledger().state.groups.entry(signature.clone()).or_insert(group).clone();
        // Another worker may have found the same fault meanwhile.
        if let Some(spare) = written.filter(|written| kept.folder.as_ref() != Some(written)) {
            let path = self.campaign.folder.join(spare);
            std::fs::remove_dir_all(&path).map_err(warpscope_files::Error::writing(&path))?;
        }
        self.count(failure.seed, &signature)
    }
}
