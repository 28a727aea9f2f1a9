//! The tools and the limits of a check.

use std::time::Duration;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use warpscope_cuda::{GpuDescription, Nvdisasm, Ptxas};
use warpscope_launch::{BranchOrder, Cancellation, Control, Progress, Target};

/// One way to compile.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Build {
    pub ptxas: Ptxas,
    pub target: Target,
    pub opt: u8,
    /// More flags for ptxas, such as `--fmad=false`.
    pub flags: Vec<String>,
}

/// A float `x` is close to the reference's `r` if `|x - r| <= absolute + relative * |r|`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Tolerance {
    pub relative: f64,
    pub absolute: f64,
}

/// How runs on the CPU are limited and watched.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Limits {
    /// The most instructions that the reference may execute, in all threads together. By default
    /// each block has a limit of its own as well. The emulator's follow from what the reference
    /// needed.
    pub steps: Option<u64>,
    /// Ends the tools and the executors early, with [`Error::Cancelled`](crate::Error::Cancelled).
    pub cancellation: Cancellation,
    pub progress: Progress,
    pub(crate) branch_order: BranchOrder,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    pub nvdisasm: Nvdisasm,
    /// A check runs here as well as on the emulator; a campaign or a reduction runs here instead.
    pub gpu: Option<GpuDescription>,
    pub limits: Limits,
    /// For each run of ptxas.
    pub time_limit: Duration,
    /// For each kernel on a GPU.
    pub gpu_time_limit: Duration,
    pub tolerance: Option<Tolerance>,
    /// Whether one call may use all cores.
    pub is_parallel: bool,
}

impl Build {
    pub fn new(ptxas: &Ptxas, target: Target, opt: u8) -> Self {
        Self { ptxas: ptxas.clone(), target, opt, flags: Vec::new() }
    }

    pub fn at_level(&self, opt: u8) -> Self {
        Self { opt, ..self.clone() }
    }
}

impl Tolerance {
    pub fn new(relative: f64, absolute: f64) -> Self {
        Self { relative, absolute }
    }

    pub(crate) fn accepts(self, expected: f64, actual: f64) -> bool {
        let is_close = (actual - expected).abs() <= self.absolute + self.relative * expected.abs();
        expected.is_finite() && is_close || expected.is_nan() && actual.is_nan()
    }
}

impl Limits {
    pub fn with_steps(&self, steps: u64) -> Self {
        Self { steps: Some(steps), ..self.clone() }
    }

    pub(crate) fn control(&self) -> Control {
        Control {
            step_limit: self.steps.unwrap_or(Control::DEFAULT_STEP_LIMIT),
            block_step_limit: self.steps.unwrap_or(Control::DEFAULT_BLOCK_STEP_LIMIT),
            traced_thread: None,
            branch_order: self.branch_order,
            cancellation: self.cancellation.clone(),
            progress: self.progress.clone(),
        }
    }
}

impl Settings {
    pub fn new(nvdisasm: Nvdisasm) -> Self {
        Self {
            nvdisasm,
            gpu: None,
            limits: Limits::default(),
            time_limit: Duration::from_secs(120),
            gpu_time_limit: Duration::from_secs(10),
            tolerance: None,
            is_parallel: true,
        }
    }

    pub fn map<T: Sync, R: Send>(
        &self,
        items: &[T],
        work: impl Fn(&T) -> R + Sync + Send,
    ) -> Vec<R> {
        if self.is_parallel && items.len() > 1 {
            items.par_iter().map(work).collect()
        } else {
            items.iter().map(work).collect()
        }
    }
}
