//! What a campaign of C++ does beyond one of PTX: it compiles its programs, tells the front end's
//! faults from those of ptxas, and shrinks the C++ of each finding.

use std::collections::BTreeSet;

use warpscope_check::analysis::features;
use warpscope_check::triage::{Name, Symptom};
use warpscope_check::{Case, Cpp, CppOrigin, Culprit, Error, Oracle, Trial, Verdict};

use super::repeats::{FRONT_END, peculiar};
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
struct Built {
    program: Program,
    compiled: Compiled,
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
fn compile(
    front_end: &FrontEnd,
    oracle: &Oracle,
    programs: &[Program],
) -> Result<Vec<(usize, Compiled)>, Error> {
    let results = front_end.compile(programs, &oracle.settings.limits.cancellation)?;
    Ok((0..).zip(results).filter_map(|(index, result)| Some((index, result.ok()?))).collect())
}

fn fault(oracle: &Oracle, compiled: &Compiled) -> Result<Option<String>, Error> {
    Ok(compiled.front_end_fault(&oracle.reference(&compiled.case)?))
}

fn built(front_end: &FrontEnd, oracle: &Oracle, program: Program) -> Result<Built, Error> {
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

    fn cpp(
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
            cuda::reduce(original.clone(), cuda::FULLY, fails)?
        } else {
            original.clone()
        };
        let shown = built(front_end, oracle, smallest)?;
        let cpp = self.cpp(front_end, &original, &shown, None);
        Ok((self.plan.reduces.then_some(shown.compiled.case), cpp))
    }

    /// Shrinks, names and keeps a program whose PTX is wrong.
    pub(super) fn file_wrong_ptx(
        &self,
        front_end: &FrontEnd,
        oracle: &mut Oracle,
        seed: u64,
    ) -> Result<(), Error> {
        let original = built(front_end, oracle, cuda::generate(seed, &self.plan.shape))?;
        let fails = |round: &[Program]| {
            for (index, compiled) in compile(front_end, oracle, round)? {
                if fault(oracle, &compiled)?.is_some() {
                    return Ok(Some(index));
                }
            }
            Ok(None)
        };
        let mut smallest = original.program.clone();
        if self.plan.reduces {
            smallest = cuda::reduce(smallest, cuda::ROUGHLY, fails)?;
            if let Some(signature) = self.familiar_front_end_fault(&cuda::features(&smallest)) {
                return self.count(seed, &signature);
            }
            smallest = cuda::reduce(smallest, cuda::FULLY, fails)?;
        }
        let shown = built(front_end, oracle, smallest)?;
        let Some(fault) = fault(oracle, &shown.compiled)? else { return self.withdraw(seed) };
        let features = cuda::features(&shown.program);
        let version = [front_end.nvcc.version().to_owned()];
        let name = Name::new(features::signature(Some(FRONT_END), &features, &version), features);
        let cpp = self.cpp(front_end, &original.program, &shown, Some(fault));
        let failure = Failure {
            seed,
            case: original.compiled.case,
            symptom: Symptom::of_front_end(&self.builds[0]),
        };
        self.keep(
            oracle,
            &failure,
            name,
            self.plan.reduces.then_some(shown.compiled.case),
            Some(cpp),
        )
    }
}
