//! What one run of machine code, beside the reference, says about the compiler.

mod compare;
mod values;
mod verdict;

use warpscope_cuda::CompileFailure;
use warpscope_interp::Details;
use warpscope_launch::{Completion, Stop, StopKind};

pub use compare::Closeness;
pub(crate) use compare::Comparison;
pub use values::{Difference, Value};
pub(crate) use values::{Mismatch, Standard};
pub use verdict::Verdict;

use crate::execute::{Finished, Headroom, Outcome, Reference, interpret_relocated};
use crate::{Case, Error, Settings};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: Option<String>,
    /// Present if both runs came to their end.
    pub(crate) mismatch: Option<Mismatch>,
    pub(crate) closeness: Closeness,
}

impl Judgement {
    pub fn new(verdict: Verdict, reason: impl ToString) -> Self {
        let reason = Some(reason.to_string());
        Self { verdict, reason, mismatch: None, closeness: Closeness::default() }
    }

    pub(crate) fn of_reference(stop: &Stop) -> Self {
        let verdict = match stop.kind {
            StopKind::Undefined | StopKind::Deadlock | StopKind::Trap => Verdict::Undefined,
            StopKind::Unsupported => Verdict::Unsupported,
            _ => Verdict::Inconclusive,
        };
        Self::new(verdict, format!("the reference stopped: {stop}"))
    }

    /// Of machine code that stops where the reference does not.
    pub(crate) fn of_stop(expected: &Completion<Details>, stop: &Stop) -> Self {
        let verdict = match stop.kind {
            StopKind::Unsupported | StopKind::BadLaunch => Verdict::Unsupported,
            // Another path may be a permitted one, and a long run may just be slow.
            _ if expected.details.control_doubt.is_some() => Verdict::Inconclusive,
            _ if expected.details.skips_loads => Verdict::Inconclusive,
            StopKind::Limit if Headroom::after(expected) == Headroom::Scant => {
                Verdict::Inconclusive
            }
            _ => Verdict::Miscompile,
        };
        Self::new(verdict, format!("the machine code stopped: {stop}"))
    }

    /// The first words that differ.
    pub fn differences(&self) -> &[Difference] {
        self.mismatch.as_ref().map_or(&[], |mismatch| &mismatch.differences)
    }
}

pub(crate) fn judge(
    case: &Case,
    reference: &Reference,
    outcome: &Outcome,
    settings: &Settings,
) -> Result<Judgement, Error> {
    Ok(match (reference, outcome) {
        (_, Outcome::NotCompiled(crash @ CompileFailure::Crashed(_))) => {
            Judgement::new(Verdict::CompilerCrash, crash)
        }
        (Err(stop), _) => Judgement::of_reference(stop),
        (_, Outcome::NotCompiled(failure)) => Judgement::new(Verdict::Inconclusive, failure),
        (Ok(expected), Outcome::Stopped(stop)) => Judgement::of_stop(&expected.completion, stop),
        (Ok(expected), Outcome::Finished(finished)) => {
            let mut standard =
                Standard { device: &mut expected.device(), regions: &expected.regions };
            let comparison = Comparison::new(standard.device, &expected.completion, finished);
            conclude(comparison, &mut standard, case, finished, settings)?
        }
    })
}

/// Gives each difference the benefit of what doubt there is, and judges by the rest.
pub(crate) fn conclude(
    mut comparison: Comparison,
    standard: &mut Standard,
    case: &Case,
    finished: &Finished,
    settings: &Settings,
) -> Result<Judgement, Error> {
    comparison.keep_within(standard.regions);
    if let Some(tolerance) = settings.tolerance {
        comparison.tolerate(standard, &finished.patches, tolerance)?;
    }
    if !comparison.wrong.is_empty() {
        let moved = interpret_relocated(case, &settings.limits, settings.gpu.is_some())?;
        comparison.excuse_addresses(standard, moved.as_ref().ok())?;
    }
    let (verdict, reason) = comparison.verdict();
    let shown =
        if verdict == Verdict::Miscompile { &comparison.wrong } else { &comparison.doubted };
    let mismatch = standard.mismatch(shown, comparison.element, &finished.patches)?;
    Ok(Judgement { verdict, reason, mismatch: Some(mismatch), closeness: comparison.closeness })
}
