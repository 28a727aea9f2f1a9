//! Shrinks a program that ptxas gets wrong, and writes it up as a finding.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;
use warpscope_files::{OutputFolder, Replace};
use warpscope_launch::{Cancellation, Direction};

use super::check::Survey;
use super::open::Program;
use super::tools::Tools;
use crate::arguments::Pattern;
use crate::reduce::{Depth, Reduction};
use crate::triage::{self, Symptom};
use crate::{Build, Case, Draft, Earlier, Error, Finding, Holder, Oracle, Subject, Verdict};

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reduced {
    pub dir: PathBuf,
    pub signature: String,
    pub verdict: Verdict,
    pub original_statements: usize,
    /// `null` if no smaller case was found.
    pub statements: Option<usize>,
    /// False if the search was stopped, so that it may find more when it is run again.
    pub is_finished: bool,
    /// The input that fails, if several could be tried.
    pub pattern: Option<Pattern>,
}

/// Where a reduction goes, and how it is followed.
pub struct Reducing<'a> {
    pub folder: &'a Path,
    /// Whether files that are not of this finding may be replaced.
    pub force: bool,
    /// Ends the search, and keeps the smallest case so far.
    pub enough: Cancellation,
    /// Is given the number of statements after each round.
    pub progress: &'a dyn Fn(usize),
}

struct Failure {
    subject: Subject,
    symptom: Symptom,
    pattern: Option<Pattern>,
}

impl Program {
    /// Only the finding that this program was opened from is replaced unasked.
    fn destination(&self, reducing: &Reducing) -> Result<OutputFolder, Error> {
        let place = reducing.folder.canonicalize().ok();
        let own = self
            .finding
            .as_ref()
            .filter(|(folder, _)| folder.join(".").canonicalize().ok() == place);
        if own.is_some_and(|(_, finding)| finding.source.is_some()) && !reducing.force {
            return Err(Error::Request(
                "the finding's C++ would be lost; choose another folder".into(),
            ));
        }
        let may_replace = reducing.force || own.is_some();
        if !may_replace && Finding::folder(reducing.folder).is_some() {
            let folder = reducing.folder.display();
            return Err(Error::Request(format!(
                "{folder} holds another finding; --force replaces it"
            )));
        }
        let replace = Replace::Never.unless_forced(may_replace);
        Ok(OutputFolder::prepare(reducing.folder, &Finding::FILES, replace)?)
    }

    /// The input that fails, and how.
    fn failure(&self, oracle: &mut Oracle, builds: &[Build]) -> Result<Failure, Error> {
        let mut subject = self.subject(Pattern::Random)?;
        subject.shipped = None;
        let candidates = oracle.candidates(&subject, builds)?.accepted()?;
        let Survey { check, pattern, .. } = self.survey(oracle, &candidates, &mut subject)?;
        // A reproducer compares the outputs.
        for difference in check.runs.iter().flat_map(|run| &run.differences) {
            if let Holder::Input(index) = difference.holder {
                subject.case.launch.buffers[index].direction = Direction::InOut;
            }
        }
        // A reproducer cannot have its buffers where the saved program had them.
        let mut movable = subject.clone();
        for buffer in &mut movable.case.launch.buffers {
            buffer.address = None;
        }
        if movable.case != subject.case
            && let Ok(symptom) = triage::confirm(oracle, &[&movable.case], builds)?.remove(0)
        {
            return Ok(Failure { subject: movable, symptom, pattern });
        }
        match triage::confirm(oracle, &[&subject.case], builds)?.remove(0) {
            Ok(symptom) => Ok(Failure { subject, symptom, pattern }),
            Err(verdict) => {
                let reason = if check.verdict == verdict {
                    &check.reason
                } else {
                    "once it is compiled anew"
                };
                Err(Error::Request(format!("there is nothing to reduce: {verdict}: {reason}")))
            }
        }
    }

    pub fn reduce(&self, tools: &Tools, reducing: &Reducing) -> Result<Reduced, Error> {
        let folder = self.destination(reducing)?;
        let compilers = self.compilers(tools)?;
        let builds = self.builds(&compilers, tools, &[self.level()]);
        let mut oracle = Oracle::new(tools.settings.clone());
        let Failure { subject, symptom, pattern } = self.failure(&mut oracle, &builds)?;
        let (reduced, is_finished) = search(&mut oracle, &subject.case, &symptom, reducing)?;
        // A finding that is reduced again keeps the program that it came from, and its seed.
        let (original, reduced) = match &self.finding {
            Some((folder, finding)) if finding.reduced.is_some() => {
                (finding.original(folder)?, reduced.or(Some(subject.case)))
            }
            _ => (subject, reduced),
        };
        let name = match &reduced {
            Some(case) => {
                triage::names(&mut oracle, &[(case.clone(), &symptom)], &compilers)?.remove(0)
            }
            None => triage::name_unreduced(&original.case, &symptom),
        };
        let earlier = self.finding.as_ref().map(|(_, finding)| finding);
        let generated = earlier.and_then(|finding| finding.generated.clone());
        let hits = earlier.map_or(1, |finding| finding.hits);
        let draft = Draft {
            name,
            symptom: &symptom,
            original: &original,
            reduced,
            generated,
            hits,
            cpp: None,
            earlier: earlier.map(Earlier::OtherCase),
        };
        let finding = draft.save(&mut oracle, &compilers, &folder)?;
        Ok(Reduced {
            dir: reducing.folder.to_owned(),
            signature: finding.signature,
            verdict: finding.verdict,
            original_statements: finding.program.statements,
            statements: finding.reduced.map(|reduced| reduced.statements),
            is_finished,
            pattern,
        })
    }
}

/// The smallest case that is seen to fail by itself, and whether the search came to its end.
fn search(
    oracle: &mut Oracle,
    case: &Case,
    symptom: &Symptom,
    reducing: &Reducing,
) -> Result<(Option<Case>, bool), Error> {
    let whole = oracle.settings.limits.cancellation.clone();
    let mut reduction =
        Reduction::new(case, symptom.verdict, Depth::Polish, &oracle.settings.limits)?;
    oracle.settings.limits.cancellation = reducing.enough.clone();
    let mut searched = Ok(());
    while searched.is_ok() && !reduction.is_settled() {
        (reducing.progress)(reduction.statements());
        searched = triage::reduce_once(oracle, &mut [(&mut reduction, symptom)]);
    }
    oracle.settings.limits.cancellation = whole;
    let is_finished = match searched {
        Err(Error::Cancelled) => false,
        other => other.map(|()| true)?,
    };
    let smallest = reduction.case();
    let again =
        triage::confirm(oracle, &[&smallest], std::slice::from_ref(&symptom.build))?.remove(0);
    let fails = again.is_ok_and(|again| again.verdict == symptom.verdict);
    Ok((fails.then_some(smallest), is_finished))
}
