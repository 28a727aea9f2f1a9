//! Counts a failure under its signature, and writes a finding if it shows something new.

use warpscope_check::triage::{self, Name};
use warpscope_check::{Case, Cpp, Draft, Error, Finding, Generated, Oracle, Subject};
use warpscope_files::{OutputFolder, Replace};

use super::run::{Failure, Run};

const MOST_NAME_CHARACTERS: usize = 80;
/// Two faults can share a signature, so it keeps this many cases that differ in their opcodes.
const MOST_CASES: usize = 6;

fn folder_name(stem: &str, seed: u64) -> String {
    let harmless = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' };
    let stem: String = stem.chars().take(MOST_NAME_CHARACTERS).map(harmless).collect();
    format!("{stem}-{seed}")
}

impl Run<'_> {
    /// Whether a case of this name should be kept.
    pub(super) fn is_wanted(&self, Name { signature, opcodes, .. }: &Name) -> bool {
        let for_any_version = signature.split('@').next().unwrap_or_default();
        let known = &self.campaign.known;
        if known.contains(signature) || known.contains(for_any_version) {
            return false;
        }
        // Each case of C++ costs a reduction of its source, which would hold up the campaign.
        let may_add_case = self.front_end.is_none() && !opcodes.is_empty();
        self.ledger().state.groups.get(signature).is_none_or(|group| {
            may_add_case
                && group.folder.is_some()
                && group.cases.len() < MOST_CASES
                && !group.cases.contains_key(opcodes)
        })
    }

    /// Within the campaign's folder. Later cases of a signature go beneath the first.
    fn folder_for(&self, name: &Name, seed: u64) -> String {
        let ledger = self.ledger();
        match ledger.state.groups.get(&name.signature).and_then(|group| group.folder.as_ref()) {
            Some(first) => format!("{first}/{}", folder_name(&name.opcodes, seed)),
            None => folder_name(&name.signature, seed),
        }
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

    pub(super) fn file(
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

    /// Writes a folder if the name wants one, and counts the failure.
    pub(super) fn keep(
        &self,
        oracle: &mut Oracle,
        failure: &Failure,
        name: Name,
        reduced: Option<Case>,
        cpp: Option<Cpp>,
    ) -> Result<(), Error> {
        let written = self.is_wanted(&name).then(|| self.folder_for(&name, failure.seed));
        if let Some(written) = &written {
            let generated = Generated {
                seed: failure.seed,
                generator_version: self.plan.generator_version,
                shape: serde_json::json!(self.plan.shape),
            };
            let draft = Draft {
                name: name.clone(),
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
        let is_kept = self.ledger().state.add_case(&name, written.as_deref());
        // Another worker may have found the same fault meanwhile.
        if let Some(spare) = written.filter(|_| !is_kept) {
            let path = self.campaign.folder.join(spare);
            std::fs::remove_dir_all(&path).map_err(warpscope_files::Error::writing(&path))?;
        }
        self.count(failure.seed, &name.signature)
    }
}
