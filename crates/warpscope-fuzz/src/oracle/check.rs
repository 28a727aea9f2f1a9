//! One case on every executor.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use warpscope_cuda::CompileFailure;
use warpscope_launch::{Launch, Stop, StopKind};

use super::compare::{Difference, Tolerance};
use super::{Build, Judgement, Oracle, Outcome, Verdict, compile, emulator_limit, judge, on_gpu};
use crate::{Case, Error};

const MOST_LISTED_DIFFERENCES: usize = 64;

/// What to check.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Subject {
    pub case: Case,
    /// What ptxas reads, so that its messages have the user's line numbers.
    pub text: String,
    /// A cubin that was made from this PTX elsewhere, and the version of the ptxas that made it.
    pub shipped: Option<(Arc<[u8]>, Option<String>)>,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema,
)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Executor {
    Reference,
    Emulator,
    Gpu,
}

/// One string of hex digits for each `out` or `inout` buffer, with the bytes in memory order.
pub type Outputs = Vec<String>;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Check {
    pub verdict: Verdict,
    /// One sentence on the verdict.
    pub reason: String,
    /// Set when unoptimised code is wrong too, which may be a fault of our executors.
    pub possibly_ours: bool,
    /// The tolerance, if any result agrees only within it.
    pub tolerance: Option<Tolerance>,
    /// The reference comes first.
    pub runs: Vec<Run>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Run {
    pub executor: Executor,
    /// The version of ptxas.
    pub ptxas: Option<String>,
    pub arch: Option<String>,
    /// `null` for the reference and for a shipped cubin.
    pub opt: Option<u8>,
    /// `null` if the kernel did not run to its end.
    pub outputs: Option<Outputs>,
    pub stop: Option<Stop>,
    /// Of this run beside the reference.
    pub verdict: Option<Verdict>,
    pub reason: Option<String>,
    pub differing_words: Option<usize>,
    /// The first 64.
    pub differences: Vec<Difference>,
    /// The code offset at which a lane first read a uniform register that others had changed.
    pub uniform_conflict: Option<u64>,
}

impl Subject {
    pub fn new(case: Case) -> Self {
        Self { text: case.module.to_string(), case, shipped: None }
    }

    /// `text` must mean what the case's module does.
    pub fn with_text(case: Case, text: String) -> Self {
        Self { case, text, shipped: None }
    }

    pub fn parse(text: impl Into<String>, launch: Launch) -> Result<Self, Error> {
        let text = text.into();
        Ok(Self { case: Case::new(warpscope_ptx::parse(&text)?, launch), text, shipped: None })
    }
}

impl Run {
    fn new(executor: Executor, outcome: &Outcome) -> Self {
        let (outputs, stop, uniform_conflict) = match outcome {
            Outcome::Finished { outputs, uniform_conflict } => {
                (Some(outputs.iter().map(hex::encode).collect()), None, *uniform_conflict)
            }
            Outcome::Stopped(stop) => (None, Some(stop.clone()), None),
            Outcome::NotCompiled(_) => (None, None, None),
        };
        let (ptxas, arch, opt, verdict, reason, differing_words, differences) = Default::default();
        Self {
            executor,
            ptxas,
            arch,
            opt,
            outputs,
            stop,
            verdict,
            reason,
            differing_words,
            differences,
            uniform_conflict,
        }
    }

    /// Such as `ptxas 13.2.78 -O3`.
    pub fn label(&self) -> String {
        let built = match (&self.ptxas, self.opt) {
            _ if self.executor == Executor::Reference => return "the reference".into(),
            (Some(version), Some(opt)) => format!("ptxas {version} -O{opt}"),
            _ => "the shipped cubin".into(),
        };
        if self.executor == Executor::Gpu { built + " on the GPU" } else { built }
    }

    fn is_unoptimised_twin_of(&self, other: &Self) -> bool {
        self.opt == Some(0)
            && (self.executor, &self.ptxas, &self.arch)
                == (other.executor, &other.ptxas, &other.arch)
    }
}

impl Oracle {
    /// Fails if ptxas refuses the source, or the launch does not fit the kernel.
    pub fn check(&mut self, subject: &Subject, builds: &[Build]) -> Result<Check, Error> {
        let (check, refusal) = self.check_despite_refusals(subject, builds)?;
        refusal.map_or(Ok(check), |refusal| Err(Error::Request(refusal)))
    }

    /// As [`Self::check`], but a build that refuses the source gives a run with no verdict.
    pub fn survey(&mut self, subject: &Subject, builds: &[Build]) -> Result<Check, Error> {
        Ok(self.check_despite_refusals(subject, builds)?.0)
    }

    fn check_despite_refusals(
        &mut self,
        subject: &Subject,
        builds: &[Build],
    ) -> Result<(Check, Option<String>), Error> {
        let (case, settings) = (&subject.case, self.settings.clone());
        let compiled =
            settings.map(builds, |build| compile::alone(&settings, &subject.text, case, build));
        let mut compiled = compiled.into_iter().collect::<Result<Vec<_>, _>>()?;
        let refusal = compiled
            .iter()
            .find_map(|it| it.as_ref().err().filter(|it| matches!(it, CompileFailure::Refused(_))))
            .map(ToString::to_string);
        let mut origins: Vec<_> = builds
            .iter()
            .map(|it| (Some(it.ptxas.version().to_owned()), Some(it.arch.clone()), Some(it.opt)))
            .collect();
        if let Some((cubin, ptxas)) = &subject.shipped {
            compiled.extend(compile::machines(cubin.clone(), [case.launch.kernel.clone()]).map(Ok));
            origins.push((ptxas.clone(), None, None));
        }
        let (expected, loaded) = rayon::join(|| settings.reference(case), || self.load(compiled));
        if let (Err(stop @ Stop { kind: StopKind::BadLaunch, .. }), None) = (&expected, &refusal) {
            return Err(Error::Request(stop.to_string()));
        }
        let (loaded, limit) = (loaded?, emulator_limit(&expected));
        let mut outcomes = vec![(
            Executor::Emulator,
            settings.map(&loaded, |it| settings.emulate(it, &case.launch, limit)),
        )];
        if let Some(gpu) = &settings.gpu {
            outcomes
                .push((Executor::Gpu, on_gpu(gpu, loaded.iter().map(|it| (it, &case.launch)))?));
        }

        let first = expected.clone().map_or_else(Outcome::Stopped, |it| Outcome::Finished {
            outputs: it.outputs,
            uniform_conflict: None,
        });
        let (mut runs, mut tolerated) = (vec![Run::new(Executor::Reference, &first)], 0);
        for (executor, outcomes) in outcomes {
            for (outcome, (ptxas, arch, opt)) in outcomes.iter().zip(origins.clone()) {
                let Judgement { verdict, reason, mut differences, tolerated_words } =
                    judge(case, &expected, outcome, &settings);
                let run = Run::new(executor, outcome);
                let differing_words =
                    (expected.is_ok() && run.outputs.is_some()).then_some(differences.len());
                differences.truncate(MOST_LISTED_DIFFERENCES);
                tolerated += tolerated_words;
                let verdict = Some(verdict).filter(|_| {
                    !matches!(outcome, Outcome::NotCompiled(CompileFailure::Refused(_)))
                });
                runs.push(Run {
                    ptxas,
                    arch,
                    opt,
                    verdict,
                    reason,
                    differing_words,
                    differences,
                    ..run
                });
            }
        }
        Ok((Check::of(runs, settings.tolerance.filter(|_| tolerated > 0)), refusal))
    }

    /// Runs a cubin with no reference to compare it with.
    pub fn run(
        &mut self,
        executor: Executor,
        cubin: Arc<[u8]>,
        launch: &Launch,
    ) -> Result<Result<Vec<Vec<u8>>, Stop>, Error> {
        let machine = compile::machines(cubin, [launch.kernel.clone()]).map(Ok).collect();
        let loaded = self.load(machine)?;
        let outcome = match self.settings.gpu.as_ref().filter(|_| executor == Executor::Gpu) {
            Some(gpu) => on_gpu(gpu, loaded.iter().map(|it| (it, launch)))?.remove(0),
            None => self.settings.emulate(
                &loaded[0],
                launch,
                self.settings.step_limit.saturating_mul(10),
            ),
        };
        match outcome {
            Outcome::Finished { outputs, .. } => Ok(Ok(outputs)),
            Outcome::Stopped(stop) => Ok(Err(stop)),
            Outcome::NotCompiled(failure) => Err(Error::Request(failure.to_string())),
        }
    }

    pub fn compile(
        &self,
        subject: &Subject,
        build: &Build,
    ) -> Result<Result<Arc<[u8]>, CompileFailure>, Error> {
        Ok(compile::alone(&self.settings, &subject.text, &subject.case, build)?
            .map(|machine| machine.cubin))
    }
}

impl Check {
    fn of(mut runs: Vec<Run>, tolerance: Option<Tolerance>) -> Self {
        // Code that stops short even unoptimised more likely shows a gap of ours than a bug.
        for index in 0..runs.len() {
            let always_stops = runs.iter().any(|it| {
                it.stop.is_some()
                    && (it.is_unoptimised_twin_of(&runs[index])
                        || it.ptxas.is_some() && it.opt.is_none())
            });
            if runs[index].verdict == Some(Verdict::Miscompile)
                && runs[index].stop.is_some()
                && always_stops
            {
                runs[index].verdict = Some(Verdict::Inconclusive);
            }
        }
        // Where the same code ran on a GPU, the GPU has the last word.
        let overrules = |gpu: &Run, run: &Run| {
            let is_decided = matches!(gpu.verdict, Some(Verdict::Agree | Verdict::Miscompile));
            gpu.executor > run.executor
                && is_decided
                && (&gpu.ptxas, &gpu.arch, gpu.opt) == (&run.ptxas, &run.arch, run.opt)
        };
        let standing: Vec<_> =
            runs[1..].iter().filter(|run| !runs.iter().any(|gpu| overrules(gpu, run))).collect();
        let verdict =
            standing.iter().filter_map(|run| run.verdict).max().unwrap_or(Verdict::Inconclusive);
        let deciding: Vec<_> = standing.iter().filter(|run| run.verdict == Some(verdict)).collect();
        let possibly_ours = verdict == Verdict::Miscompile
            && deciding.iter().all(|run| deciding.iter().any(|it| it.is_unoptimised_twin_of(run)));
        let labels =
            deciding.iter().map(|run| run.label()).collect::<std::collections::BTreeSet<_>>();
        let labels = labels.into_iter().collect::<Vec<_>>().join(", ");
        let reason = match (verdict, deciding.iter().find_map(|run| run.reason.as_ref())) {
            (Verdict::Agree, _) if tolerance.is_some() => {
                "every run gives the reference's result, within the tolerance".into()
            }
            (Verdict::Agree, _)
                if standing.len() + 1 < runs.len()
                    && runs.iter().any(|it| it.verdict > Some(verdict)) =>
            {
                "the GPU gives the reference's result, and the emulator does not".into()
            }
            (Verdict::Agree, _) => "every run gives the reference's result".into(),
            (_, Some(reason)) if runs[0].stop.is_some() && !verdict.is_finding() => reason.clone(),
            (_, Some(reason)) => format!("{labels}: {reason}"),
            (_, None) => format!("the result is wrong with {labels}"),
        };
        Self { verdict, reason, possibly_ours, tolerance, runs }
    }
}
