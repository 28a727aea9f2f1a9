//! Gives a batch of programs their verdicts.

use std::time::Instant;

use warpscope_check::{Build, Case, Error, Oracle, Outcome, Trial, Tried, Verdict, triage};
use warpscope_cuda::CompileFailure;
use warpscope_launch::StopKind;

use super::run::{Failure, Run, unconfirmed};
use super::state::Exception;

/// One program in this many is run at -O0 as well, as a test of the two executors.
const UNOPTIMISED_SAMPLE: u64 = 64;

/// `None` if the program agrees. Generated programs fit their launches, so a cubin without the
/// kernel shows a tool that is unfit for the whole campaign.
fn exception_of(tried: Tried, seed: u64) -> Result<Option<Exception>, Error> {
    let verdict = tried.judgement.verdict;
    let time_limit = match tried.outcome {
        Outcome::NotCompiled(CompileFailure::Refused(said)) => {
            return Ok(Some(Exception::refused("ptxas refused the source", &said)));
        }
        Outcome::Stopped(stop) if stop.kind == StopKind::BadLaunch => {
            return Err(Error::Request(format!("for seed {seed}, the cubin is unfit: {stop}")));
        }
        Outcome::NotCompiled(CompileFailure::TimedOut(limit)) => Some(limit),
        _ => None,
    };
    let mut exception = match verdict {
        Verdict::Agree => return Ok(None),
        _ if verdict.is_finding() => Exception::failure(verdict),
        _ => Exception::undecided(verdict, &tried.judgement.reason.unwrap_or_default()),
    };
    exception.time_limit = time_limit;
    Ok(Some(exception))
}

/// Generated programs are valid, so a ptxas that refuses one lacks some instruction, and one that
/// refuses them all is unfit for the campaign.
fn require_accepted(build: &Build, trials: &[Trial], tried: &[Tried]) -> Result<(), Error> {
    let own = trials.iter().zip(tried).filter(|(trial, _)| trial.build == build);
    let refusals = own.map(|(_, tried)| match &tried.outcome {
        Outcome::NotCompiled(refusal @ CompileFailure::Refused(_)) => Some(refusal),
        _ => None,
    });
    match refusals.collect::<Option<Vec<_>>>().as_deref() {
        Some([first, _, ..]) => {
            Err(Error::Request(format!("with {}, {first}", build.ptxas.version())))
        }
        _ => Ok(()),
    }
}

impl Run<'_> {
    pub(super) fn hunt(&self, oracle: &mut Oracle, batch: &[u64]) -> Result<(), Error> {
        let started = Instant::now();
        let all_seeds: Vec<_> = batch.iter().map(|&index| self.plan.seed(index)).collect();
        let mut results = Vec::new();
        let (mut indices, mut seeds, mut cases) = (Vec::new(), Vec::new(), Vec::new());
        for (&index, drawn) in batch.iter().zip(self.draw(oracle, &all_seeds)?) {
            match drawn.ready() {
                Ok(case) => {
                    indices.push(index);
                    seeds.push(self.plan.seed(index));
                    cases.push(case);
                }
                Err(exception) => results.push((index, Some(exception))),
            }
        }
        let mut exceptions = self.try_together(oracle, &seeds, &cases)?;

        let is_suspect =
            |place: &usize| exceptions[*place].as_ref().is_some_and(|it| it.verdict.is_finding());
        let suspects: Vec<_> = (0..cases.len()).filter(is_suspect).collect();
        let suspect_cases: Vec<_> = suspects.iter().map(|&place| &cases[place]).collect();
        let symptoms = triage::confirm(oracle, &suspect_cases, &self.builds)?;
        let mut failures = Vec::new();
        for (place, symptom) in suspects.into_iter().zip(symptoms) {
            let confirmed = symptom.as_ref().map(|symptom| Exception::failure(symptom.verdict));
            exceptions[place] = Some(confirmed.unwrap_or_else(|_| unconfirmed()));
            if let Ok(symptom) = symptom {
                failures.push(Failure { seed: seeds[place], case: cases[place].clone(), symptom });
            }
        }

        results.extend(indices.into_iter().zip(exceptions));
        let mut ledger = self.ledger();
        for (index, exception) in results {
            ledger.state.record(index, exception);
            ledger.schedule.taken_indices.remove(&index);
        }
        ledger.schedule.time_per_program = Some(started.elapsed() / batch.len() as u32);
        ledger.schedule.taken_seeds.extend(failures.iter().map(|failure| failure.seed));
        self.commit(&ledger)?;
        drop(ledger);
        self.set_aside(oracle, failures)
    }

    /// The gravest result of each case, with many kernels to a module.
    fn try_together(
        &self,
        oracle: &mut Oracle,
        seeds: &[u64],
        cases: &[Case],
    ) -> Result<Vec<Option<Exception>>, Error> {
        let references = oracle.references(cases)?;
        let unoptimised = self.builds[0].at_level(0);
        let mut owners = Vec::new();
        let mut trials = Vec::new();
        for (place, (case, reference)) in cases.iter().zip(&references).enumerate() {
            let sample = seeds[place].is_multiple_of(UNOPTIMISED_SAMPLE).then_some(&unoptimised);
            for build in self.builds.iter().chain(sample) {
                owners.push(place);
                trials.push(Trial { case, reference, build, is_alone: false });
            }
        }
        let gravity = |exception: &Option<Exception>| exception.as_ref().map(|it| it.verdict);
        let mut gravest = vec![None; cases.len()];
        let tried = oracle.try_all(&trials)?;
        for build in &self.builds {
            require_accepted(build, &trials, &tried)?;
        }
        for (place, tried) in owners.into_iter().zip(tried) {
            let exception = exception_of(tried, seeds[place])?;
            if gravity(&exception) > gravity(&gravest[place]) {
                gravest[place] = exception;
            }
        }
        Ok(gravest)
    }

    /// Failures of an unfamiliar kind wait for company: a round of reduction costs much the same for
    /// one as for many.
    fn set_aside(&self, oracle: &mut Oracle, failures: Vec<Failure>) -> Result<(), Error> {
        if !self.campaign.reduces {
            return self.file_unreduced(oracle, &failures);
        }
        for Failure { seed, symptom, .. } in self.without_familiar(oracle, failures)? {
            let mut ledger = self.ledger();
            ledger.symptoms.insert(seed, symptom);
            ledger.schedule.taken_seeds.remove(&seed);
        }
        Ok(())
    }
}
