//! Runs a launch: once, or again from the same memory when the first run has raised a question.

use warpscope_launch::{Stop, StopKind};

use super::clusters::run_grid;
use crate::layout::{GRID_WORKSPACE, Placed};
use crate::machine::{Run, Setting};
use crate::memory::GlobalMemory;
use crate::program::Program;
use crate::race::{Agent, Detector};
use crate::value::Cause;

/// A size and a barrier, as cooperative groups lay them out.
const WORKSPACE_BYTES: usize = 8;

pub(crate) fn run<'r>(
    program: &Program,
    setting: Setting<'r>,
    global: &'r mut GlobalMemory,
) -> Result<Run<'r>, Stop> {
    let Setting { grid, control, kernel, .. } = setting;
    let threads = grid.geometry.threads();
    let warps = grid.geometry.blocks().saturating_mul(grid.topology.block_warps.into());
    if threads > control.step_limit || warps >= u64::from(Agent::FIRST_ASYNCHRONOUS) {
        return Err(Stop::new(
            StopKind::Limit,
            format!("{threads} threads are past the limit on steps"),
        ));
    }
    global.remove(GRID_WORKSPACE);
    if grid.geometry.cooperative {
        let name = "the workspace of the grid".into();
        let placed =
            Placed { name, address: GRID_WORKSPACE, size: WORKSPACE_BYTES, alignment: None };
        global.insert(placed)?.storage.assume_written(0..WORKSPACE_BYTES);
    }

    let first_private = global.next_private;
    let mut run = Run::new(setting, global, Detector::new(grid.topology, kernel.first_site));
    loop {
        let mut finished_blocks = 0;
        control.progress.expect_blocks(grid.geometry.blocks());
        let ended = run_grid(&mut run, program, &mut finished_blocks);
        control.progress.finish_blocks(grid.geometry.blocks() - finished_blocks);
        let next: fn(Detector) -> Detector = match ended {
            _ if run.detector.needs_all_reads => Detector::recording_all_reads,
            Ok(()) if needs_second_run(&run) => Detector::for_second_run,
            ended => return ended.map(|()| run),
        };
        undo(&mut run);
        run.global.next_private = first_private;
        run = Run::new(setting, run.global, next(run.detector));
    }
}

/// The first thread to reach an atomic cannot know that others will, nor a read that a write will
/// race with it.
fn needs_second_run(run: &Run) -> bool {
    let unawaited = &run.setting.kernel.unawaited;
    // Doubt about control already covers whatever contention could add.
    let is_contended =
        run.control_doubt == Cause::NONE && !run.detector.contended.is_subset(unawaited);
    !run.detector.is_second_run && (is_contended || run.detector.has_suspects())
}

/// Puts global memory back as it was before the run.
fn undo(run: &mut Run) {
    for (_, region) in run.freed.drain() {
        run.global.heap_bytes += region.placed.size as u64;
        run.global.put_back(region);
    }
    for block in run.allocated.drain(..) {
        let region = run.global.remove(block.address);
        run.global.heap_bytes -= region.map_or(0, |region| region.placed.size as u64);
    }
    for (address, watch) in run.watches.drain() {
        let Some(region) = run.global.get_mut(address) else { continue };
        for (page, original) in watch.originals {
            region.storage.restore(page, original);
        }
    }
}
