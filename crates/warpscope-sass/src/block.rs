//! Runs the warps of one block in turn.

use warpscope_launch::{Stop, StopKind};

use crate::core::{Core, Source, Warp, has, mask_of};
use crate::divergence::{Group, Groups, Wait};
use crate::link::UNDEFINED_SYMBOL;
use crate::memory::Memory;
use crate::ops::{Barrier, Control, Effect};
use crate::{Execution, Kernel, Options, Step};

const MOST_TRACED_STEPS: usize = 400_000;
/// An instruction index past the end of any kernel.
const OUTSIDE: u64 = 1 << 31;
/// A group that keeps reading what others may write gives way after this many reads.
const POLLS_PER_TURN: u32 = 4096;

#[derive(Clone, Copy, Default)]
struct BlockBarrier {
    /// By warp.
    arrived: [u32; 32],
    expected_threads: u32,
    ayes: u32,
    needs_all_votes: bool,
}

pub(crate) struct Block<'a> {
    kernel: &'a Kernel,
    options: &'a Options,
    execution: &'a mut Execution,
    barriers: [BlockBarrier; 16],
}

pub(crate) fn run(
    kernel: &Kernel,
    options: &Options,
    memory: &mut Memory,
    execution: &mut Execution,
) -> Result<(), Stop> {
    let threads: u32 = memory.position.block_size.iter().product();
    let new_warp = |first: u32| {
        (Warp::new(first), Groups::new(mask_of(|lane| first + (lane as u32) < threads)))
    };
    let mut warps: Vec<_> = (0..threads).step_by(32).map(new_warp).collect();
    let mut block = Block { kernel, options, execution, barriers: Default::default() };
    loop {
        let mut has_progressed = false;
        for index in 0..warps.len() {
            let (warp, groups) = &mut warps[index];
            has_progressed |= block.run_warp(warp, groups, memory)?;
            block.release_barriers(&mut warps);
        }
        if !has_progressed && !warps.iter_mut().any(|(_, groups)| groups.give_up_converging()) {
            let Some(stuck) = warps.iter().find_map(|(_, groups)| groups.first_waiting()) else {
                return Ok(());
            };
            let mut stop =
                Stop::new(StopKind::Deadlock, "threads wait for others that never arrive");
            stop.place.code_offset = Some(16 * (stuck.next as u64 - 1));
            return Err(stop);
        }
    }
}

impl Block<'_> {
    /// Returns whether anything ran.
    fn run_warp(
        &mut self,
        warp: &mut Warp,
        groups: &mut Groups,
        memory: &mut Memory,
    ) -> Result<bool, Stop> {
        let first_in_launch = memory.position.first_thread + u64::from(warp.first_thread);
        let traced_lane = self
            .options
            .traced_thread
            .map(|thread| thread.wrapping_sub(first_in_launch))
            .filter(|&lane| lane < 32);
        let mut core = Core {
            warp,
            memory,
            active: 0,
            stop: None,
            has_uniform_conflict: false,
            polls: 0,
            is_split_collective: false,
            traced: None,
        };
        let mut has_run = false;
        while let Some(mut group) = groups.take() {
            has_run = true;
            core.is_split_collective = groups.split & group.lanes != 0;
            let control =
                self.run_straight(&mut core, &mut group, traced_lane.map(|lane| lane as usize));
            if let Some(control) = control {
                self.steer(&mut core, groups, group, control);
            }
            if self.execution.steps > self.options.step_limit {
                core.halt(
                    StopKind::Limit,
                    format!("still running after {} steps", self.options.step_limit),
                );
            } else if self.options.cancellation.is_cancelled() {
                core.halt(StopKind::Limit, "the run was cancelled");
            }
            if let Some(mut stop) = core.stop.take() {
                stop.place.code_offset = Some(16 * (group.next as u64 - 1));
                stop.place.block = Some(core.memory.position.block);
                stop.place.thread = Some(
                    core.memory.position.thread(core.warp.first_thread + core.first_lane() as u32),
                );
                return Err(stop);
            }
            if core.polls >= POLLS_PER_TURN {
                groups.take().into_iter().for_each(|spinning| groups.defer(spinning));
                break;
            }
        }
        Ok(has_run)
    }

    /// Runs up to the next control instruction that any lane takes, and leaves `core.active` as
    /// those lanes. `None` if the core has stopped.
    fn run_straight(
        &mut self,
        core: &mut Core,
        group: &mut Group,
        traced_lane: Option<usize>,
    ) -> Option<Control> {
        let width = u64::from(group.lanes.count_ones());
        loop {
            let offset = 16 * group.next as u64;
            let instruction = self.kernel.instructions.get(group.next);
            group.next += 1;
            let Some(instruction) = instruction else {
                core.halt(StopKind::Fault, "control left the kernel's code");
                return None;
            };
            self.execution.steps += width;
            core.active = group.lanes;
            core.active &= core.test(instruction.guard);
            if let Some(lane) = traced_lane.filter(|&lane| {
                has(core.active, lane) && self.execution.trace.len() < MOST_TRACED_STEPS
            }) {
                core.traced = Some((
                    lane,
                    Step {
                        offset,
                        results: vec![],
                        reads: vec![],
                        writes: vec![],
                        address_reads: vec![],
                        stored_to: None,
                    },
                ));
            }
            let control = match &instruction.effect {
                _ if core.active == 0 => None,
                Effect::Control(control) => Some(*control),
                Effect::Data(execute) => {
                    execute(core);
                    None
                }
                Effect::Unsupported(what) => {
                    core.halt(StopKind::Unsupported, what);
                    None
                }
                Effect::Nothing => None,
            };
            if core.traced.is_some() {
                self.execution.trace.extend(core.traced.take().map(|traced| traced.1));
            }
            if core.has_uniform_conflict {
                self.execution.uniform_conflict.get_or_insert(offset);
            }
            if control.is_some() || core.stop.is_some() {
                return control;
            }
        }
    }

    /// `group.next` is already past the instruction.
    fn steer(&mut self, core: &mut Core, groups: &mut Groups, group: Group, control: Control) {
        let (here, active) = (16 * (group.next as u64 - 1), core.active);
        let onward = |lanes: u32| Group { next: group.next, lanes };
        let at = |address: u64, lanes: u32| Group {
            next: if address.is_multiple_of(16) { (address / 16).min(OUTSIDE) } else { OUTSIDE }
                as usize,
            lanes,
        };
        let mut branch = |distance: i64, taken: u32| {
            groups.push(at(here.wrapping_add_signed(distance), taken));
            // The lanes that fall through run first.
            groups.push(onward(group.lanes & !taken));
        };
        // Those that go on at once; they are pushed last, to run before any that this releases.
        let continuing = match control {
            Control::Branch { distance, also } => {
                return branch(distance, active & core.test(also));
            }
            Control::BranchTogether { distance, also, if_any } => {
                let willing = active & core.test(also);
                let is_taken = if if_any { willing != 0 } else { willing == group.lanes };
                return branch(distance, if is_taken { group.lanes } else { 0 });
            }
            Control::BranchOnConvergence { distance, mask, if_converged } => {
                let is_converged = mask.words(core)[core.first_lane()] & groups.live == group.lanes;
                groups.push(at(
                    here.wrapping_add_signed(distance),
                    if is_converged == if_converged { active } else { 0 },
                ));
                if is_converged == if_converged { group.lanes & !active } else { group.lanes }
            }
            Control::Jump { pair, distance } => {
                let (targets, base) = (
                    core.read_pair(Source::Register(pair)),
                    distance.map_or(0, |it| here.wrapping_add_signed(it)),
                );
                if targets[core.first_lane()] == UNDEFINED_SYMBOL {
                    core.halt(
                        StopKind::Unsupported,
                        "a call to a function of the driver, such as printf",
                    );
                }
                partition(active, &targets)
                    .into_iter()
                    .rev()
                    .for_each(|(target, lanes)| groups.push(at(base.wrapping_add(target), lanes)));
                group.lanes & !active
            }
            Control::CallLinked => {
                match self.kernel.code.calls.get(&(group.next - 1)) {
                    Some(&target) => groups.push(at(target, active)),
                    None => core.halt(StopKind::Unsupported, "a call to an absolute address"),
                }
                group.lanes & !active
            }
            Control::Exit { also } => {
                let leaving = active & core.test(also);
                groups.exit(leaving);
                group.lanes & !leaving
            }
            Control::Trap => return core.halt(StopKind::Trap, "the kernel trapped"),
            Control::Expect { barrier } => {
                groups.barriers[barrier] = active;
                group.lanes
            }
            Control::Leave { barrier, also } => {
                groups.leave(barrier, active & core.test(also));
                group.lanes
            }
            Control::Converge { barrier } => {
                groups.wait(Wait::Convergence(barrier), onward(active));
                group.lanes & !active
            }
            Control::SaveBarrier { barrier, to, clears } => {
                core.write(to, [groups.barriers[barrier]; 32]);
                groups.barriers[barrier] &= if clears { 0 } else { u32::MAX };
                group.lanes
            }
            Control::RestoreBarrier { barrier, from } => {
                groups.barriers[barrier] = core.read(from)[core.first_lane()];
                group.lanes
            }
            Control::SyncWarp { mask, separates } => {
                let parts = partition(active, &mask.words(core));
                let is_complete = parts.iter().all(|(mask, _)| mask & groups.live & !active == 0);
                if is_complete && (!separates || parts.len() == 1) {
                    groups.split &= !active;
                    group.lanes
                } else {
                    parts
                        .into_iter()
                        .rev()
                        .for_each(|(mask, lanes)| groups.wait(Wait::Lanes(mask), onward(lanes)));
                    group.lanes & !active
                }
            }
            Control::EndCollective => {
                groups.split &= !active;
                group.lanes
            }
            Control::SyncBlock(barrier) => {
                let id = self.arrive(core, barrier);
                if barrier.waits {
                    groups.wait(Wait::Block(id), onward(active));
                }
                if barrier.waits { group.lanes & !active } else { group.lanes }
            }
        };
        groups.push(onward(continuing));
    }

    fn arrive(&mut self, core: &mut Core, operands: Barrier) -> usize {
        let (id, threads) = (
            core.read(operands.id)[core.first_lane()] as usize % 16,
            core.read(operands.threads)[core.first_lane()],
        );
        // When both are registers, they are one register: the count lies above the barrier's number.
        let is_packed =
            matches!(operands.id, Source::Register(_)) && operands.id == operands.threads;
        let barrier = &mut self.barriers[id];
        barrier.expected_threads = if is_packed { threads >> 4 } else { threads } & 0xfff;
        barrier.arrived[core.warp.first_thread as usize / 32] |= core.active;
        barrier.ayes += (core.test(operands.vote) & core.active).count_ones();
        barrier.needs_all_votes = operands.needs_all_votes;
        id
    }

    fn release_barriers(&mut self, warps: &mut [(Warp, Groups)]) {
        for (id, barrier) in
            self.barriers.iter_mut().enumerate().filter(|it| it.1.arrived[..] != [0; 32])
        {
            let states = warps
                .iter()
                .zip(barrier.arrived)
                .map(|((_, groups), arrived)| (arrived, groups.live & !arrived));
            let is_open = match barrier.expected_threads {
                0 => states.clone().all(|(_, missing)| missing == 0),
                threads => {
                    32 * states.filter(|&(arrived, missing)| arrived != 0 && missing == 0).count()
                        as u32
                        >= threads
                }
            };
            if !is_open {
                continue;
            }
            let BlockBarrier { arrived, ayes, needs_all_votes, .. } = std::mem::take(barrier);
            let holds = if needs_all_votes {
                ayes == arrived.iter().map(|it| it.count_ones()).sum::<u32>()
            } else {
                ayes > 0
            };
            for ((warp, groups), _) in warps.iter_mut().zip(arrived).filter(|it| it.1 != 0) {
                warp.barrier_result = (ayes, holds);
                groups.release(Wait::Block(id), u32::MAX);
            }
        }
    }
}

/// The distinct values in some lanes, each with the lanes that hold it, lowest lane first.
fn partition<T: Copy + PartialEq>(mut lanes: u32, values: &[T; 32]) -> Vec<(T, u32)> {
    let mut parts = Vec::new();
    while lanes != 0 {
        let value = values[lanes.trailing_zeros() as usize];
        let alike = mask_of(|lane| values[lane] == value) & lanes;
        parts.push((value, alike));
        lanes &= !alike;
    }
    parts
}
