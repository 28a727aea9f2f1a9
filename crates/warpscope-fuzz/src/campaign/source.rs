//! What a campaign of C++ does beyond one of PTX: it compiles its programs, tells the front end's
//! faults from those of ptxas, and shrinks the C++ of each finding.

use std::collections::BTreeSet;

use warpscope_check::analysis::features;
use warpscope_check::triage::{Name, Symptom};
use warpscope_check::{Case, Cpp, CppOrigin, Culprit, Error, Oracle, Trial, Verdict};

use super::repeats::peculiar;
use super::run::{Failure, Run};
use super::state::Exception;
use crate::cuda::{self, Compiled, FrontEnd, Program};

/// A seed's program, as far as it gets before ptxas.
pub(super) enum Drawn {
    Ready(Case),
    WrongPtx,
    /// With what nvcc said.
    Refused(String),
}

/// A program, and what nvcc made of it.
pub(super) struct Built {
    pub program: Program,
    pub compiled: Compiled,
}

impl Drawn {
    /// The case, or else the program's result.
    pub fn ready(self) -> Result<Case, Exception> {
        match self {
            Self::Ready(case) => Ok(case),
            Self::WrongPtx => Err(Exception::failure(Verdict::Miscompile)),
            Self::Refused(said) => Err(Exception::refused("nvcc made no PTX", &said)),
        }
    }
}

/// Those that compile, each with its index.
pub(super) fn compile(
    front_end: &FrontEnd,
    oracle: &Oracle,
    programs: &[Program],
) -> Result<Vec<(usize, Compiled)>, Error> {
    let results = front_end.compile(programs, &oracle.settings.limits.cancellation)?;
    Ok((0..).zip(results).filter_map(|(index, result)| Some((index, result.ok()?))).collect())
}

pub(super) fn fault(oracle: &Oracle, compiled: &Compiled) -> Result<Option<String>, Error> {
    Ok(compiled.front_end_fault(&oracle.reference(&compiled.case)?))
}

pub(super) fn built(
    front_end: &FrontEnd,
    oracle: &Oracle,
    program: Program,
) -> Result<Built, Error> {
    let result = front_end
        .compile(std::slice::from_ref(&program), &oracle.settings.limits.cancellation)?
        .remove(0);
    let compiled = result
        .map_err(|said| Error::Machine(format!("nvcc refuses what it took before: {said}")))?;
    Ok(Built { program, compiled })
}

/// The first of the programs that ptxas gets wrong with all of `peculiar` still in its PTX.
fn first_miscompiled(
    front_end: &FrontEnd,
    oracle: &mut Oracle,
    programs: &[Program],
    symptom: &Symptom,
    peculiar: &BTreeSet<String>,
) -> Result<Option<usize>, Error> {
    let mut compiled = compile(front_end, oracle, programs)?;
    compiled.retain(|(_, it)| features::features(&it.case).is_superset(peculiar));
    let references = oracle.references(compiled.iter().map(|(_, it)| &it.case))?;
    let is_alone = symptom.verdict == Verdict::CompilerCrash;
    let trials = compiled.iter().zip(&references).map(|((_, Compiled { case, .. }), reference)| {
        Trial { case, reference, build: &symptom.build, is_alone }
    });
    let tried = oracle.try_all(&trials.collect::<Vec<_>>())?;
    let mut verdicts = compiled.iter().zip(tried);
    Ok(verdicts
        .find(|(_, tried)| tried.judgement.verdict == symptom.verdict)
        .map(|((index, _), _)| *index))
}

impl Run<'_> {
    pub(super) fn draw(&self, oracle: &Oracle, seeds: &[u64]) -> Result<Vec<Drawn>, Error> {
        let Some(front_end) = &self.front_end else {
            return seeds.iter().map(|&seed| self.case(seed).map(Drawn::Ready)).collect();
        };
        let programs: Vec<_> =
            seeds.iter().map(|&seed| cuda::generate(seed, &self.plan.shape)).collect();
        let mut drawn = Vec::new();
        for result in front_end.compile(&programs, &oracle.settings.limits.cancellation)? {
            drawn.push(match result {
                Ok(compiled) if fault(oracle, &compiled)?.is_some() => Drawn::WrongPtx,
                Ok(compiled) => Drawn::Ready(compiled.case),
                Err(diagnostics) => Drawn::Refused(diagnostics.to_string()),
            });
        }
        Ok(drawn)
    }

    pub(super) fn cpp(
        &self,
        front_end: &FrontEnd,
        original: &Program,
        shown: &Built,
        fault: Option<String>,
    ) -> Cpp {
        let Built { program, compiled } = shown;
        let command = format!("nvcc -arch={} -Xptxas -O{}", self.plan.arch, self.plan.opt);
        Cpp {
            origin: CppOrigin {
                nvcc: front_end.nvcc.version().to_owned(),
                flags: program.flags(),
                stage: if fault.is_some() { Culprit::FrontEnd } else { Culprit::Ptxas },
                expected: compiled.expected.clone(),
            },
            program: cuda::reproducer(original, &command),
            reproducer: cuda::reproducer(program, &command),
            fault,
        }
    }

    /// For a fault of ptxas that has a name: the smallest C++ that shows it, and the case that this
    /// compiles to. There is no case if the campaign does not reduce.
    pub(super) fn shrink_source(
        &self,
        front_end: &FrontEnd,
        oracle: &mut Oracle,
        failure: &Failure,
        name: &Name,
    ) -> Result<(Option<Case>, Cpp), Error> {
        let original = cuda::generate(failure.seed, &self.plan.shape);
        let peculiar = peculiar(&(&name.features & &features::features(&failure.case)));
        let fails = |round: &[Program]| {
            first_miscompiled(front_end, oracle, round, &failure.symptom, &peculiar)
        };
        let smallest = if self.plan.reduces {
            cuda::reduce(original.clone(), fails)?
        } else {
            original.clone()
        };
        let shown = built(front_end, oracle, smallest)?;
        let cpp = self.cpp(front_end, &original, &shown, None);
        Ok((self.plan.reduces.then_some(shown.compiled.case), cpp))
    }
}
