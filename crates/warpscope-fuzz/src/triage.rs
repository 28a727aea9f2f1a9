//! From a failing case to a finding: reduce it, name it and explain it.

use std::collections::BTreeSet;
use std::path::Path;

use sha2::{Digest, Sha256};
use warpscope_cuda::Ptxas;

use crate::finding::{Finding, Generated, NOTES, PROGRAM, Program, REDUCED};
use crate::oracle::{Build, Judgement, Oracle, Outcome, Subject, Trial, Verdict};
use crate::reduce::{self, Depth, Reduction, Symptom};
use crate::{Case, Error, explain, signature};

/// Starting the tools costs as much as compiling this many small kernels.
pub(crate) const CANDIDATES_ALONE: usize = 40;

/// What groups a case with others.
#[derive(Clone)]
pub(crate) struct Name {
    pub signature: String,
    pub features: BTreeSet<String>,
}

/// What each case does wrong when it is compiled alone, with the first of `builds` at which it
/// does; or else the verdict that it gets.
pub(crate) fn confirm(
    oracle: &mut Oracle,
    cases: &[&Case],
    builds: &[Build],
) -> Result<Vec<Result<Symptom, Verdict>>, Error> {
    let references: Vec<_> = cases.iter().map(|case| oracle.settings.reference(case)).collect();
    let levels: Vec<_> =
        builds.iter().flat_map(|build| [build.clone(), build.at_level(0)]).collect();
    let trials = cases.iter().zip(&references).flat_map(|(case, reference)| {
        levels.iter().map(move |build| Trial { case, reference, build, is_alone: true })
    });
    let tried = oracle.try_all(&trials.collect::<Vec<_>>())?;
    let of_case = |row: &[(Outcome, _)]| {
        let symptoms = row.as_chunks().0.iter().zip(builds).map(
            |([main, unoptimised], build): (&[(Outcome, Judgement); 2], _)| {
                let has_uniform_conflict = main.0.has_uniform_conflict();
                match (main.1.verdict, unoptimised.1.verdict) {
                    (Verdict::Miscompile, Verdict::Miscompile)
                        if matches!(
                            (&main.0, &unoptimised.0),
                            (Outcome::Stopped(_), Outcome::Stopped(_))
                        ) =>
                    {
                        Err(Verdict::Inconclusive)
                    }
                    (verdict, twin) if verdict.is_finding() => Ok(Symptom {
                        build: build.clone(),
                        verdict,
                        is_at_every_level: twin.is_finding(),
                        has_uniform_conflict,
                        has_wrong_value: !main.1.differences.is_empty(),
                    }),
                    (_, twin) if twin.is_finding() => Ok(Symptom {
                        build: build.at_level(0),
                        verdict: twin,
                        is_at_every_level: true,
                        has_uniform_conflict: false,
                        has_wrong_value: !unoptimised.1.differences.is_empty(),
                    }),
                    (verdict, twin) => Err(verdict.max(twin)),
                }
            },
        );
        symptoms
            .reduce(|first, next| first.or_else(|verdict| next.map_err(|other| verdict.max(other))))
            .unwrap_or(Err(Verdict::Inconclusive))
    };
    Ok(tried.chunks(levels.len().max(1)).map(of_case).collect())
}

pub(crate) fn names(
    oracle: &mut Oracle,
    cases: &[(Case, &Symptom)],
    versions: &[Ptxas],
) -> Result<Vec<Name>, Error> {
    let references: Vec<_> =
        cases.iter().map(|(case, _)| oracle.settings.reference(case)).collect();
    let builds: Vec<Vec<_>> = cases
        .iter()
        .map(|(_, it)| {
            versions.iter().map(|ptxas| Build::new(ptxas, &it.build.arch, it.build.opt)).collect()
        })
        .collect();
    let trials =
        cases.iter().zip(&references).zip(&builds).flat_map(|(((case, _), reference), builds)| {
            builds.iter().map(move |build| Trial { case, reference, build, is_alone: true })
        });
    let tried = oracle.try_all(&trials.collect::<Vec<_>>())?;
    let name = |((case, symptom), row): (&(Case, &Symptom), &[(Outcome, Judgement)])| {
        let failing =
            versions.iter().zip(row).filter(|(_, tried)| tried.1.verdict == symptom.verdict);
        let has_conflict = failing.clone().any(|(_, tried)| tried.0.has_uniform_conflict());
        let mut failing: Vec<_> = failing.map(|(ptxas, _)| ptxas.version().to_owned()).collect();
        failing.sort_by_key(|version| warpscope_cuda::version_order(version));
        // What is kept in a uniform register by mistake says nothing about the mistake.
        let features = if has_conflict { Default::default() } else { signature::features(case) };
        let kind = match symptom.verdict {
            Verdict::CompilerCrash => Some("crash"),
            _ if symptom.is_at_every_level => Some("O0"),
            _ => has_conflict.then_some(signature::DIVERGENT_UNIFORM),
        };
        Name { signature: signature::signature(kind, &features, &failing), features }
    };
    Ok(cases.iter().zip(tried.chunks(versions.len().max(1))).map(name).collect())
}

/// For a case that has not been reduced, which can be grouped with no other.
pub(crate) fn name_unreduced(case: &Case, symptom: &Symptom) -> Name {
    let digest = hex::encode(&Sha256::digest(case.module.to_string())[..5]);
    Name {
        signature: format!("unreduced-{digest}@{}", symptom.build.ptxas.version()),
        features: Default::default(),
    }
}

/// What goes into a finding's folder.
pub(crate) struct Draft<'a> {
    pub name: Name,
    pub symptom: &'a Symptom,
    pub original: &'a Subject,
    pub reduced: Option<Case>,
    pub generated: Option<Generated>,
}

impl Draft<'_> {
    /// `versions` are those to try the case on.
    pub fn save(
        self,
        oracle: &mut Oracle,
        versions: &[Ptxas],
        folder: &Path,
    ) -> Result<Finding, Error> {
        let reduced = self
            .reduced
            .map(|case| Subject::parse(case.module.to_string(), case.launch))
            .transpose()?;
        let shown = match &reduced {
            Some(reduced) => reduced.clone(),
            None => Subject::parse(&*self.original.text, self.original.case.launch.clone())?,
        };
        let explanation =
            explain::explain(oracle, &shown, self.symptom, versions, reduced.is_some())?;
        let program = |subject: &Subject| Program {
            statements: subject.case.statements(),
            launch: subject.case.launch.clone(),
        };
        let Build { ptxas, arch, opt } = &self.symptom.build;
        let finding = Finding {
            signature: self.name.signature,
            verdict: self.symptom.verdict,
            hits: 1,
            ptxas: ptxas.version().to_owned(),
            arch: arch.clone(),
            opt: *opt,
            possibly_ours: self.symptom.is_at_every_level
                && self.symptom.verdict == Verdict::Miscompile,
            seen_on: explanation.seen_on.clone(),
            difference: explanation.difference,
            reason: explanation.reason.clone(),
            features: self.name.features,
            affected: explanation.affected.clone(),
            generated: self.generated,
            program: program(self.original),
            reduced: reduced.as_ref().map(program),
        };
        let mut files = vec![
            (PROGRAM, self.original.text.clone()),
            (NOTES, explain::notes(&finding, &shown, &explanation)),
        ];
        files.extend(reduced.map(|reduced| (REDUCED, reduced.text)));
        files.push((
            "reproduce.cu",
            explain::cuda_source(&finding, &shown.case, &explanation.expected),
        ));
        finding.save(folder, &files)?;
        Ok(finding)
    }
}

impl Oracle {
    /// Reduces a case that fails at one of `builds`, and writes the finding to `folder`. `progress`
    /// is given the size after each round, and may return false to make do with that. The inner
    /// error is the verdict of a case that does not fail.
    pub fn reduce(
        &mut self,
        subject: &Subject,
        builds: &[Build],
        folder: &Path,
        progress: impl FnMut(usize) -> bool,
    ) -> Result<Result<Finding, Verdict>, Error> {
        let symptom = match confirm(self, &[&subject.case], builds)?.remove(0) {
            Ok(symptom) => symptom,
            Err(verdict) => return Ok(Err(verdict)),
        };
        let mut reduction = Reduction::new(&subject.case, symptom.clone(), Depth::Polish, self);
        reduce::run(self, &mut [&mut reduction], CANDIDATES_ALONE, progress)?;
        let mut versions: Vec<_> = builds.iter().map(|build| build.ptxas.clone()).collect();
        versions.dedup();
        // An interrupted search, or one that could not even start, has no result to rely on.
        let reduced = Some(reduction.case());
        let reduced =
            match confirm(self, &Vec::from_iter(&reduced), std::slice::from_ref(&symptom.build))?
                .remove(0)
            {
                Ok(again) if again.verdict == symptom.verdict => reduced,
                _ => None,
            };
        let name = match &reduced {
            Some(case) => names(self, &[(case.clone(), &symptom)], &versions)?.remove(0),
            None => name_unreduced(&subject.case, &symptom),
        };
        Draft { name, symptom: &symptom, original: subject, reduced, generated: None }
            .save(self, &versions, folder)
            .map(Ok)
    }
}
