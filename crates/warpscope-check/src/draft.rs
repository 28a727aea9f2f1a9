//! Writes a finding's folder.

use warpscope_cuda::Ptxas;
use warpscope_files::OutputFolder;

use crate::explain::{self, Explanation};
use crate::finding::{
    CPP_PROGRAM, CppOrigin, Finding, Generated, NOTES, PROGRAM, REDUCED, REPRODUCER, Stage,
};
use crate::triage::{Name, Symptom};
use crate::{Case, Error, Executor, Oracle, Subject, Verdict};

/// What goes into a finding's folder.
pub struct Draft<'a> {
    pub name: Name,
    pub symptom: &'a Symptom,
    pub original: &'a Subject,
    pub reduced: Option<Case>,
    pub generated: Option<Generated>,
    pub hits: u64,
    pub cpp: Option<Cpp>,
    pub earlier: Option<Earlier<'a>>,
}

/// The finding that a draft replaces, whose title and description are kept.
#[derive(Clone, Copy)]
pub enum Earlier<'a> {
    /// Where it was seen to fail still holds.
    SameCase(&'a Finding),
    OtherCase(&'a Finding),
}

/// The C++ that a draft's cases were compiled from, as whole files that check themselves.
pub struct Cpp {
    pub origin: CppOrigin,
    pub program: String,
    /// Of the reduced case, if there is one.
    pub reproducer: String,
    /// How the PTX fails it, if that is the fault.
    pub fault: Option<String>,
}

impl Draft<'_> {
    /// `versions` are those to try a reduced case on.
    pub fn save(
        self,
        oracle: &mut Oracle,
        versions: &[Ptxas],
        folder: &OutputFolder,
    ) -> Result<Finding, Error> {
        // Parsing the text anew gives the report the line numbers of the files.
        let reduced =
            self.reduced.map(|case| Subject::parse(&case.module.to_string(), case.launch));
        let reduced = reduced.transpose()?;
        let Symptom { build, verdict, is_at_every_level, .. } = self.symptom;
        let (mut shown, versions) = match &reduced {
            Some(reduced) => (reduced.clone(), versions),
            None => {
                (Subject::parse(&self.original.text, self.original.case.launch.clone())?, &[][..])
            }
        };
        crate::case::retarget(&mut shown.case.module, build.target);
        let explanation = Explanation::new(oracle, &shown, build, *verdict, versions)?;
        let fault = self.cpp.as_ref().and_then(|cpp| cpp.fault.as_ref());
        let earlier = self.earlier.map(|(Earlier::SameCase(it) | Earlier::OtherCase(it))| it);
        let mut finding = Finding {
            title: earlier.and_then(|it| it.title.clone()),
            description: earlier.and_then(|it| it.description.clone()),
            signature: self.name.signature,
            verdict: *verdict,
            hits: self.hits,
            ptxas: build.ptxas.version().to_owned(),
            arch: build.target,
            opt: build.opt,
            flags: build.flags.clone(),
            possibly_ours: *is_at_every_level && *verdict == Verdict::Miscompile,
            seen_on: fault.map_or(explanation.seen_on.clone(), |_| [Executor::Reference].into()),
            difference: explanation.difference.clone(),
            reason: fault.cloned().unwrap_or(explanation.reason.clone()),
            features: self.name.features,
            affected: explanation.affected.clone(),
            generated: self.generated,
            source: self.cpp.as_ref().map(|cpp| cpp.origin.clone()),
            program: Stage::of(self.original),
            reduced: reduced.as_ref().map(Stage::of),
        };
        if let Some(Earlier::SameCase(earlier)) = self.earlier {
            finding.keep_sightings(earlier);
        }
        let notes = explain::notes(
            &finding,
            &shown,
            &explanation,
            self.cpp.as_ref().map(|it| &*it.reproducer),
        );
        let mut files = vec![(PROGRAM, self.original.text.to_string()), (NOTES, notes)];
        match self.cpp {
            Some(cpp) => files.extend([(CPP_PROGRAM, cpp.program), (REPRODUCER, cpp.reproducer)]),
            None => files.push((
                REPRODUCER,
                explain::cuda_source(&finding, &shown.case, &explanation.expected),
            )),
        }
        files.extend(reduced.map(|reduced| (REDUCED, reduced.text.to_string())));
        finding.save(folder, files)?;
        Ok(finding)
    }
}
