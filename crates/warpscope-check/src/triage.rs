//! From a failing case to a finding: confirm it, reduce it and name it.

use std::collections::BTreeSet;

use sha2::{Digest, Sha256};
use warpscope_cuda::Ptxas;
use warpscope_launch::BranchOrder;

use crate::analysis::features;
use crate::reduce::{self, Candidate, Reduction, Test};
use crate::{Build, Case, Error, Oracle, Outcome, Trial, Tried, Verdict};

/// What a case does wrong, and must go on doing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Symptom {
    pub build: Build,
    pub verdict: Verdict,
    /// Whether -O0 fails too.
    pub is_at_every_level: bool,
    /// Whether lanes of the failing code disagree about a uniform register.
    pub has_uniform_conflict: bool,
    /// With such a conflict: whether it also fails when the lanes that take a branch run first. A
    /// GPU may run either side first, so a reduction keeps that.
    pub fails_in_either_order: bool,
    /// Whether a wrong value is stored, as opposed to a fault, a hang or a crash.
    pub has_wrong_value: bool,
}

/// What groups a case with others.
#[derive(Clone, PartialEq, Eq)]
pub struct Name {
    pub signature: String,
    pub features: BTreeSet<String>,
    /// Such as `and+lop3`. It tells cases of one signature apart, unless it is empty.
    pub opcodes: String,
}

impl Name {
    pub fn new(signature: String, features: BTreeSet<String>) -> Self {
        Self { signature, features, opcodes: String::new() }
    }
}

impl Symptom {
    /// Of PTX that is wrong before `build` has seen it.
    pub fn of_front_end(build: &Build) -> Self {
        Self {
            build: build.clone(),
            verdict: Verdict::Miscompile,
            is_at_every_level: false,
            has_uniform_conflict: false,
            fails_in_either_order: false,
            has_wrong_value: true,
        }
    }

    /// Or else the verdict of a case that does not fail with `build` or at -O0.
    fn of(build: &Build, main: &Tried, unoptimised: &Tried) -> Result<Self, Verdict> {
        let is_at_every_level = unoptimised.judgement.verdict.is_finding();
        let stops = |tried: &Tried| {
            tried.judgement.verdict == Verdict::Miscompile
                && matches!(tried.outcome, Outcome::Stopped(_))
        };
        let (failing, build) = match main.judgement.verdict {
            _ if stops(main) && stops(unoptimised) => return Err(Verdict::Inconclusive),
            verdict if verdict.is_finding() => (main, build.clone()),
            _ if is_at_every_level => (unoptimised, build.at_level(0)),
            verdict => return Err(verdict.max(unoptimised.judgement.verdict)),
        };
        Ok(Self {
            build,
            verdict: failing.judgement.verdict,
            is_at_every_level,
            has_uniform_conflict: main.judgement.verdict.is_finding()
                && main.outcome.has_uniform_conflict(),
            fails_in_either_order: false,
            has_wrong_value: !failing.judgement.differences().is_empty(),
        })
    }

    fn is_shown_by(&self, main: &Tried, unoptimised: Option<&Tried>) -> bool {
        main.judgement.verdict == self.verdict
            && main.judgement.differences().is_empty() != self.has_wrong_value
            && unoptimised
                .is_none_or(|it| it.judgement.verdict.is_finding() == self.is_at_every_level)
    }
}

/// Each case with each of its builds, compiled alone. There is a row for each case.
fn try_alone(oracle: &mut Oracle, cases: &[(&Case, Vec<Build>)]) -> Result<Vec<Vec<Tried>>, Error> {
    let references = oracle.references(cases.iter().map(|(case, _)| *case))?;
    let trials = cases.iter().zip(&references).flat_map(|((case, builds), reference)| {
        builds.iter().map(move |build| Trial { case, reference, build, is_alone: true })
    });
    let mut tried = oracle.try_all(&trials.collect::<Vec<_>>())?.into_iter();
    Ok(cases.iter().map(|(_, builds)| tried.by_ref().take(builds.len()).collect()).collect())
}

/// What each case does wrong when it is compiled alone, with the first of `builds` at which it
/// does; or else the verdict that it gets.
pub fn confirm(
    oracle: &mut Oracle,
    cases: &[&Case],
    builds: &[Build],
) -> Result<Vec<Result<Symptom, Verdict>>, Error> {
    let levels: Vec<_> =
        builds.iter().flat_map(|build| [build.clone(), build.at_level(0)]).collect();
    let cases: Vec<_> = cases.iter().map(|&case| (case, levels.clone())).collect();
    let of_row = |row: Vec<Tried>| {
        let mut gravest = None;
        for ([main, unoptimised], build) in row.as_chunks().0.iter().zip(builds) {
            match Symptom::of(build, main, unoptimised) {
                Ok(symptom) => return Ok(symptom),
                Err(verdict) => gravest = gravest.max(Some(verdict)),
            }
        }
        Err(gravest.unwrap_or(Verdict::Inconclusive))
    };
    let mut symptoms: Vec<_> = try_alone(oracle, &cases)?.into_iter().map(of_row).collect();
    for (symptom, (case, _)) in symptoms.iter_mut().zip(&cases) {
        if let Ok(symptom @ Symptom { has_uniform_conflict: true, .. }) = symptom {
            symptom.fails_in_either_order =
                oracle.verdict_in_other_order(case, &symptom.build)? == symptom.verdict;
        }
    }
    Ok(symptoms)
}

/// Passes the candidates that have come to fail in one order of lanes only.
fn keep_either_order(
    oracle: &mut Oracle,
    candidates: &[Candidate],
    symptoms: &[&Symptom],
    tests: &mut [Test],
) -> Result<(), Error> {
    let mut trials = Vec::new();
    let mut doubted = Vec::new();
    for (Candidate { reduction, case, reference, is_strict }, test) in candidates.iter().zip(tests)
    {
        let symptom = symptoms[*reduction];
        if symptom.fails_in_either_order && matches!(test, Test::Fails(_)) {
            trials.push(Trial { case, reference, build: &symptom.build, is_alone: *is_strict });
            doubted.push((test, symptom.verdict));
        }
    }
    for (tried, (test, verdict)) in
        oracle.try_in(BranchOrder::TakenFirst, &trials)?.iter().zip(doubted)
    {
        if tried.judgement.verdict != verdict {
            *test = Test::Passes;
        }
    }
    Ok(())
}

/// Shrinks cases by one round, side by side, while each keeps its symptom.
pub fn reduce_once(
    oracle: &mut Oracle,
    searches: &mut [(&mut Reduction, &Symptom)],
) -> Result<(), Error> {
    let (mut reductions, symptoms): (Vec<_>, Vec<&Symptom>) =
        searches.iter_mut().map(|(reduction, symptom)| (&mut **reduction, *symptom)).unzip();
    let unoptimised: Vec<_> = symptoms.iter().map(|symptom| symptom.build.at_level(0)).collect();
    let limits = oracle.settings.limits.clone();
    reduce::round(&mut reductions, &limits, |candidates| {
        let mut trials = Vec::new();
        for &Candidate { reduction, ref case, ref reference, is_strict } in candidates {
            let Symptom { build, verdict, .. } = symptoms[reduction];
            let is_alone = is_strict || *verdict == Verdict::CompilerCrash;
            let trial = Trial { case, reference, build, is_alone };
            trials.push(trial);
            trials.extend(is_strict.then(|| Trial { build: &unoptimised[reduction], ..trial }));
        }
        let tried = oracle.try_all(&trials)?;
        let mut tried = tried.iter();
        let test = |candidate: &Candidate| {
            let main = tried.next()?;
            let twin = if candidate.is_strict { tried.next() } else { None };
            let fails = symptoms[candidate.reduction].is_shown_by(main, twin);
            fails.then(|| Test::Fails(main.judgement.differences().first().cloned()))
        };
        let mut tests: Vec<_> =
            candidates.iter().map(test).map(|test| test.unwrap_or(Test::Passes)).collect();
        keep_either_order(oracle, candidates, &symptoms, &mut tests)?;
        Ok(tests)
    })
}

/// The name of each reduced case, which says which of `versions` it fails on.
pub fn names(
    oracle: &mut Oracle,
    cases: &[(Case, &Symptom)],
    versions: &[Ptxas],
) -> Result<Vec<Name>, Error> {
    let with_builds = cases.iter().map(|(case, symptom)| {
        let build = |ptxas: &Ptxas| Build { ptxas: ptxas.clone(), ..symptom.build.clone() };
        (case, versions.iter().map(build).collect())
    });
    let rows = try_alone(oracle, &with_builds.collect::<Vec<_>>())?;
    let name = |((case, symptom), row): (&(Case, &Symptom), Vec<Tried>)| {
        let failing =
            versions.iter().zip(&row).filter(|(_, it)| it.judgement.verdict == symptom.verdict);
        let has_conflict = failing.clone().any(|(_, tried)| tried.outcome.has_uniform_conflict());
        let mut failing: Vec<_> = failing.map(|(ptxas, _)| ptxas.version().to_owned()).collect();
        failing.sort_by_key(|version| warpscope_cuda::version_order(version));
        // What is kept in a uniform register by mistake says nothing about the mistake.
        let features = if has_conflict { BTreeSet::new() } else { features::features(case) };
        let kind = match symptom.verdict {
            Verdict::CompilerCrash => Some("crash"),
            _ if symptom.is_at_every_level => Some("O0"),
            _ => has_conflict.then_some(features::DIVERGENT_UNIFORM),
        };
        let opcodes = if has_conflict { String::new() } else { features::opcodes(case) };
        Name { signature: features::signature(kind, &features, &failing), features, opcodes }
    };
    Ok(cases.iter().zip(rows).map(name).collect())
}

/// For a case that has not been reduced, which can be grouped with no other.
pub fn name_unreduced(case: &Case, symptom: &Symptom) -> Name {
    let digest = hex::encode(&Sha256::digest(case.module.to_string())[..5]);
    Name::new(format!("unreduced-{digest}@{}", symptom.build.ptxas.version()), BTreeSet::new())
}
