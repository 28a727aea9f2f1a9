//! Compiles cases, runs them on each executor, and says who is right.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use warpscope_cuda::{CompileFailure, Gpu};
use warpscope_launch::{BranchOrder, Launch};
use warpscope_ptx::Module;
use warpscope_sass::{Code, Decoder, Kernel};

use crate::compile::{Compiled, Compiler, Job, Linked, RecentCubins};
use crate::execute::{Loaded, Outcome, Reference, emulate, interpret, on_gpu};
use crate::judge::{Judgement, Verdict, judge};
use crate::{Build, Case, Error, Limits, Settings};

/// With more data than this, runs take turns, since each holds a copy of it.
const MOST_BYTES_SIDE_BY_SIDE: usize = 16 << 20;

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

/// It remembers decoded instructions and recent cubins, so later calls are cheaper.
pub struct Oracle {
    pub settings: Settings,
    decoder: Decoder,
    recent: RecentCubins,
    /// Opened on first use.
    gpu: Option<Gpu>,
}

/// A case, what the reference made of it, and a build to compare with that.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub case: &'a Case,
    pub reference: &'a Reference,
    pub build: &'a Build,
    /// Whether the kernel gets a module to itself.
    pub is_alone: bool,
}

#[derive(Clone, Debug)]
pub struct Tried {
    pub outcome: Outcome,
    pub judgement: Judgement,
}

/// What ptxas made of a case.
pub type Machine = Result<Loaded, CompileFailure>;

/// Machine code to run, with its PTX and what the reference made of that, if there is any.
#[derive(Clone, Copy)]
pub struct Task<'a> {
    pub machine: &'a Machine,
    pub launch: &'a Launch,
    pub module: Option<&'a Module>,
    pub reference: Option<&'a Reference>,
}

impl<'a> Task<'a> {
    pub fn new(machine: &'a Machine, case: &'a Case, reference: &'a Reference) -> Self {
        Self {
            machine,
            launch: &case.launch,
            module: Some(&case.module),
            reference: Some(reference),
        }
    }
}

/// Disassembles kernels, with at most one run of nvdisasm for each architecture.
pub(crate) fn decode(
    decoder: &mut Decoder,
    codes: Vec<Code>,
    settings: &Settings,
) -> Result<Vec<Kernel>, Error> {
    let disassemble = |architecture: &str, code: &[u8]| {
        settings.nvdisasm.disassemble(architecture, code, &settings.limits.cancellation)
    };
    Ok(decoder.decode(codes, disassemble)?)
}

impl Oracle {
    pub fn new(settings: Settings) -> Self {
        Self { settings, decoder: Decoder::default(), recent: RecentCubins::default(), gpu: None }
    }

    pub(crate) fn compiler(&self) -> Compiler<'_> {
        Compiler { settings: &self.settings, recent: &self.recent }
    }

    pub fn reference(&self, case: &Case) -> Result<Reference, Error> {
        interpret(case, &self.settings.limits)
    }

    /// In the order of the cases.
    pub fn references<'a>(
        &self,
        cases: impl IntoIterator<Item = &'a Case>,
    ) -> Result<Vec<Reference>, Error> {
        let limits = &self.settings.limits;
        let cases = Vec::from_iter(cases);
        self.settings.map(&cases, |case| interpret(case, limits)).into_iter().collect()
    }

    pub(crate) fn load(&mut self, compiled: Vec<Compiled>) -> Result<Vec<Machine>, Error> {
        let codes = compiled.iter().flatten().filter_map(|linked| linked.code.clone().ok());
        let mut kernels = decode(&mut self.decoder, codes.collect(), &self.settings)?.into_iter();
        let mut load = |Linked { cubin, name, suffix, code }| {
            let kernel = code.map(|_| Arc::new(kernels.next().expect("each code gives a kernel")));
            Loaded { cubin, name, suffix, kernel }
        };
        Ok(compiled.into_iter().map(|result| result.map(&mut load)).collect())
    }

    /// Compiles and disassembles, with many kernels to a module.
    pub fn machines(&mut self, trials: &[Trial]) -> Result<Vec<Machine>, Error> {
        let jobs =
            trials.iter().map(|it| Job { case: it.case, build: it.build, is_alone: it.is_alone });
        let compiled = self.compiler().all(&jobs.collect::<Vec<_>>())?;
        self.load(compiled)
    }

    pub fn emulate(&self, tasks: &[Task]) -> Result<Vec<Outcome>, Error> {
        self.emulate_in(BranchOrder::default(), tasks)
    }

    fn emulate_in(&self, branch_order: BranchOrder, tasks: &[Task]) -> Result<Vec<Outcome>, Error> {
        let limits = &Limits { branch_order, ..self.settings.limits.clone() };
        let run = |task: &Task| match task.machine {
            Ok(loaded) => emulate(loaded, task.launch, task.module, task.reference, limits),
            Err(failure) => Ok(Outcome::NotCompiled(failure.clone())),
        };
        let size_bytes =
            |task: &Task| task.launch.buffers.iter().map(|it| it.bytes.len()).sum::<usize>();
        if tasks.iter().any(|task| size_bytes(task) > MOST_BYTES_SIDE_BY_SIDE) {
            return tasks.iter().map(run).collect();
        }
        self.settings.map(tasks, run).into_iter().collect()
    }

    pub fn on_gpu(&mut self, tasks: &[Task]) -> Result<Vec<Outcome>, Error> {
        let gpu = match &mut self.gpu {
            Some(gpu) => gpu,
            closed => closed.insert(Gpu::open(self.settings.gpu_time_limit)?),
        };
        let run = |task: &Task| match task.machine {
            Ok(loaded) => on_gpu(gpu, loaded, task.launch, task.module, &self.settings.limits),
            Err(failure) => Ok(Outcome::NotCompiled(failure.clone())),
        };
        tasks.iter().map(run).collect()
    }

    /// Runs each trial on the GPU if the settings have one, and else on the emulator.
    pub fn try_all(&mut self, trials: &[Trial]) -> Result<Vec<Tried>, Error> {
        self.try_in(BranchOrder::default(), trials)
    }

    /// A GPU chooses its own order.
    pub(crate) fn try_in(
        &mut self,
        order: BranchOrder,
        trials: &[Trial],
    ) -> Result<Vec<Tried>, Error> {
        let machines = self.machines(trials)?;
        let tasks = machines
            .iter()
            .zip(trials)
            .map(|(machine, it)| Task::new(machine, it.case, it.reference));
        let tasks = Vec::from_iter(tasks);
        let outcomes = match self.settings.gpu {
            Some(_) => self.on_gpu(&tasks)?,
            None => self.emulate_in(order, &tasks)?,
        };
        let mut tried = Vec::new();
        for (outcome, trial) in outcomes.into_iter().zip(trials) {
            let judgement = judge(trial.case, trial.reference, &outcome, &self.settings)?;
            tried.push(Tried { outcome, judgement });
        }
        Ok(tried)
    }

    /// Of a case compiled alone, with the lanes that take a branch running first.
    pub(crate) fn verdict_in_other_order(
        &mut self,
        case: &Case,
        build: &Build,
    ) -> Result<Verdict, Error> {
        let trial = Trial { case, reference: &self.reference(case)?, build, is_alone: true };
        Ok(self.try_in(BranchOrder::TakenFirst, &[trial])?[0].judgement.verdict)
    }

    /// The verdict on each case at each of the builds.
    pub fn verdicts(
        &mut self,
        cases: &[Case],
        builds: &[Build],
    ) -> Result<Vec<Vec<Verdict>>, Error> {
        let references = self.references(cases)?;
        let trials = cases.iter().zip(&references).flat_map(|(case, reference)| {
            builds.iter().map(move |build| Trial { case, reference, build, is_alone: false })
        });
        let tried = self.try_all(&trials.collect::<Vec<_>>())?;
        let row = |row: &[Tried]| row.iter().map(|it| it.judgement.verdict).collect();
        Ok(tried.chunks(builds.len().max(1)).map(row).collect())
    }
}
