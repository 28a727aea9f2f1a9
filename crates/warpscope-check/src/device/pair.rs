//! Judges the two runs of a launch, and makes the two memories alike again.

use std::ops::Range;

use warpscope_cuda::CompileFailure;
use warpscope_launch::{Completion, Device as _, Dispatch, Launch, Stop};

use super::capture::Before;
use super::state::Device;
use crate::check::excuse_unrelated;
use crate::execute::{Finished, Layout, Patch, read_patches, regions};
use crate::judge::{Comparison, Judgement, Standard, conclude};
use crate::{Case, Error, Executor, Verdict};

pub(super) type Interpreted = Result<Completion<warpscope_interp::Details>, Stop>;
pub(super) type Emulated = Result<Completion<warpscope_sass::Details>, Stop>;

pub(super) struct Pair<'a> {
    pub dispatch: &'a Dispatch<'a>,
    pub interpreted: Interpreted,
    pub emulated: Emulated,
    /// What the bytes that the reference wrote were before.
    pub undo: Vec<Patch>,
    /// The launch with its memory, once something has needed it.
    pub captured: Option<Launch>,
}

impl Pair<'_> {
    pub fn written(&self) -> Vec<Range<u64>> {
        let by_reference = self.interpreted.iter().flat_map(|it| &it.written);
        by_reference.chain(self.emulated.iter().flat_map(|it| &it.written)).cloned().collect()
    }
}

impl Device {
    pub(super) fn captured(&mut self, pair: &mut Pair) -> Result<Launch, Error> {
        if let Some(launch) = &pair.captured {
            return Ok(launch.clone());
        }
        let by_reference = pair.interpreted.iter().flat_map(|it| &it.touched);
        let by_emulator = pair.emulated.iter().flat_map(|it| &it.touched);
        let touched: Vec<_> = by_reference.chain(by_emulator).copied().collect();
        let written = pair.written();
        let mut written: Vec<_> = written
            .iter()
            .filter_map(|it| self.allocation(it.start))
            .map(|it| it.address)
            .collect();
        written.dedup();
        let before = Before::InReference { undo: &pair.undo };
        let launch = self.capture(pair.dispatch, &before, &touched, &written)?;
        Ok(pair.captured.insert(launch).clone())
    }

    pub(super) fn judge(
        &mut self,
        pair: &mut Pair,
        objection: Option<&Stop>,
    ) -> Result<Judgement, Error> {
        let machine = self.modules[pair.dispatch.module.0].code.machine.clone();
        let mut judgement = match (&machine, &pair.interpreted, &pair.emulated) {
            (Err(crash @ CompileFailure::Crashed(_)), ..) => {
                Judgement::new(Verdict::CompilerCrash, crash)
            }
            (_, Err(stop), _) => Judgement::of_reference(stop),
            _ if let Some(stop) = objection => Judgement::of_reference(stop),
            (Err(failure), ..) => Judgement::new(Verdict::Inconclusive, failure),
            (_, Ok(expected), Err(stop)) => {
                let mut judgement = Judgement::of_stop(expected, stop);
                // With no unoptimised code beside it, a stop may as well be a gap of the emulator.
                if judgement.verdict == Verdict::Miscompile {
                    judgement.verdict = Verdict::Inconclusive;
                }
                judgement
            }
            (_, Ok(expected), Ok(actual)) => {
                let finished = Finished {
                    patches: self.emulated_patches(pair.written())?,
                    printed: Some(actual.printed.clone()),
                    uniform_conflict: actual.details.uniform_conflict,
                    hazard: self.modules[pair.dispatch.module.0]
                        .hazards
                        .get(pair.dispatch.kernel)
                        .cloned(),
                };
                let comparison = Comparison::new(&self.reference, expected, &finished);
                self.conclude(pair, comparison, &finished)?
            }
        };
        if let Some((ptx, cubin)) = machine.ok().and_then(|it| Some((it.unrelated_ptx?, it.target)))
        {
            excuse_unrelated(&mut judgement, ptx, cubin);
        }
        Ok(judgement)
    }

    fn conclude(
        &mut self,
        pair: &mut Pair,
        comparison: Comparison,
        finished: &Finished,
    ) -> Result<Judgement, Error> {
        let tree = self.modules[pair.dispatch.module.0].tree().cloned();
        let Some(tree) = tree.filter(|_| !comparison.is_clean()) else {
            let (verdict, reason) = comparison.verdict();
            return Ok(Judgement {
                verdict,
                reason,
                mismatch: None,
                closeness: comparison.closeness,
            });
        };
        let case = Case::new(tree.isolate(pair.dispatch.kernel), self.captured(pair)?);
        let layout = Layout::new(&case.launch, Some(&case.module));
        let regions = regions(&case.launch, &case.module, &layout, &[]);
        let mut standard = Standard { device: &mut self.reference, regions: &regions };
        conclude(comparison, &mut standard, &case, finished, &self.settings)
    }

    /// Gives both executors the values that the program is to see. Returns what may have changed.
    pub(super) fn reconcile(&mut self, pair: &Pair) -> Result<Vec<Range<u64>>, Error> {
        let written = match (&pair.interpreted, &pair.emulated, &pair.captured) {
            (Ok(_), Ok(_), _) => pair.written(),
            // One that stopped does not say what it wrote.
            (.., Some(launch)) => {
                let places = launch
                    .buffers
                    .iter()
                    .filter_map(|it| Some((it.address?, it.bytes.len() as u64)));
                places.map(|(start, size)| start..start + size).chain(pair.written()).collect()
            }
            _ => self.all_memory(),
        };
        match (self.shown, &pair.interpreted, &pair.emulated) {
            (Executor::Reference, Ok(_), _) | (_, Ok(_), Err(_)) => self.send_to_emulator(written),
            (_, Ok(_), Ok(_)) => {
                let patches = self.emulated_patches(written)?;
                for patch in &patches {
                    self.reference.adopt(patch.address, &patch.bytes);
                }
                Ok(patches.iter().map(Patch::range).collect())
            }
            (_, Err(_), _) => self.send_to_reference(written),
        }
    }

    /// What the emulator holds, with the reference's addresses where those are known.
    fn emulated_patches(&mut self, ranges: Vec<Range<u64>>) -> Result<Vec<Patch>, Stop> {
        read_patches(ranges, |address, bytes| {
            self.emulator.read(address, bytes)?;
            if !self.aliases.is_empty() {
                let mut own = vec![0; bytes.len()];
                self.reference.read(address, &mut own)?;
                self.aliases.for_reference(address, &own, bytes);
            }
            Ok(())
        })
    }

    pub(super) fn all_memory(&self) -> Vec<Range<u64>> {
        self.memory.iter().map(|(&start, it)| start..start + it.allocation.size_bytes).collect()
    }

    /// Returns the ranges, sorted and with no overlap.
    pub(super) fn send_to_emulator(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> Result<Vec<Range<u64>>, Error> {
        let patches = read_patches(ranges, |at, bytes| self.reference.read(at, bytes))?;
        for patch in &patches {
            self.emulator
                .write(patch.address, &self.aliases.for_emulator(patch.address, &patch.bytes))?;
            self.reference.adopt(patch.address, &patch.bytes);
        }
        Ok(patches.iter().map(Patch::range).collect())
    }

    /// The reference has not seen these bytes made, so it takes them all as defined.
    pub(super) fn send_to_reference(
        &mut self,
        ranges: Vec<Range<u64>>,
    ) -> Result<Vec<Range<u64>>, Error> {
        let patches = self.emulated_patches(ranges)?;
        for patch in &patches {
            self.reference.write(patch.address, &patch.bytes)?;
        }
        Ok(patches.iter().map(Patch::range).collect())
    }
}
