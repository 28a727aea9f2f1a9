//! Runs one warp until it waits, ends or has had its share.

use warpscope_launch::{Stop, StopKind};

use super::barrier::Barriers;
use super::divergence::{Group, Groups, Parked};
use super::record::Record;
use super::spin::Watch;
use super::steer::Steering;
use crate::core::Core;
use crate::flow::{Arrival, Flow};
use crate::instruction::{Effect, INSTRUCTION_BYTES};
use crate::kernel::Kernel;
use crate::lanes::has;
use crate::machine::Machine;

/// How many trips round loops a warp may make before others get their turn.
const TRIPS_PER_TURN: u32 = 4096;
/// A trip that looks for another thread's work counts as this many.
const TRIPS_PER_POLL: u32 = 128;

pub(super) struct Turn<'a, 'r> {
    pub core: Core<'a>,
    pub groups: &'a mut Groups,
    pub barriers: &'a mut Barriers,
    /// What the block's warps have issued.
    pub block_steps: &'a mut u64,
    pub kernel: &'a Kernel,
    pub record: &'a mut Record<'r>,
    pub watch: &'a mut Watch,
}

/// Says where a stop happened, by an instruction's index and a thread's index in its block.
pub(super) fn placed(
    mut stop: Stop,
    machine: &Machine,
    rank: usize,
    index: usize,
    thread: u32,
) -> Stop {
    stop.place.code_offset = Some(INSTRUCTION_BYTES * index as u64);
    stop.place.block = Some(machine.blocks[rank].index);
    stop.place.thread = Some(machine.shape.thread(thread));
    stop
}

impl Turn<'_, '_> {
    /// Gives the number of trips that polled.
    pub fn run(mut self) -> Result<u32, Stop> {
        let traced_lane = self.record.control.traced_thread.map(|thread| {
            usize::try_from(thread.wrapping_sub(self.core.thread_in_launch(0)))
                .unwrap_or(usize::MAX)
        });
        self.watch.reset(self.core.machine.changes);
        let mut trips = 0;
        let mut polls = 0;
        while trips < TRIPS_PER_TURN
            && let Some(mut group) = self.groups.take()
        {
            self.core.traced_lane = traced_lane.filter(|&lane| lane < 32 && has(group.lanes, lane));
            let flow = self.advance(&mut group)?;
            // Its barrier may open now, and must before the warp can arrive there again.
            if matches!(flow, Some(Flow::SyncBlock(Arrival { waits: false, .. }))) {
                break;
            }
            let has_looped = |next: &Group| next.next < group.next && next.lanes & group.lanes != 0;
            if let Some(looping) = self.groups.peek().filter(has_looped) {
                let is_poll = self.core.polls.subject.is_some() || self.core.polls.has_yielded;
                polls += u32::from(is_poll);
                trips += if is_poll { TRIPS_PER_POLL } else { 1 };
                self.end_trip(looping, trips >= TRIPS_PER_TURN);
            }
        }
        Ok(polls)
    }

    /// Sets a looping group aside if it is spinning, or if it has yielded and the turn is over.
    /// Nothing else lets other lanes overtake it, since they share its uniform registers.
    #[inline]
    fn end_trip(&mut self, looping: Group, is_last: bool) {
        let polls = self.core.polls;
        let subject = polls.subject.or(polls.has_read_shared.then_some("a value in shared memory"));
        let registers = self.kernel.registers;
        let awaited =
            subject.filter(|_| self.watch.is_spinning(&self.core, self.groups, registers));
        self.core.polls = Default::default();
        if awaited.is_none() && !(is_last && polls.has_yielded) {
            return;
        }
        self.groups.take();
        self.groups.yielded |= if polls.has_yielded { looping.lanes } else { 0 };
        match awaited {
            Some(subject) => self.park(looping, subject),
            None => self.groups.defer(looping),
        }
    }

    fn park(&mut self, group: Group, subject: &'static str) {
        self.groups.park(Parked { group, changes: self.core.machine.changes, subject });
    }

    /// Runs a group through its next branch or wait, which it gives.
    #[inline]
    fn advance(&mut self, group: &mut Group) -> Result<Option<Flow>, Stop> {
        self.core.live = self.groups.live;
        self.core.is_split_collective = self.groups.split & group.lanes != 0;
        let first = group.next;
        let flow = self.run_straight(group);
        let last = group.next - 1;
        if let Some(subject) = self.core.awaited.take() {
            self.park(Group { next: last, ..*group }, subject);
        } else if let Some(flow) = flow {
            let order = self.record.control.branch_order;
            let Self { core, groups, barriers, kernel, .. } = self;
            Steering { core, groups, barriers, code: &kernel.code, group: *group }
                .steer(flow, order);
        }
        let issued = (group.next - first) as u64;
        *self.block_steps += issued;
        let counted = self.record.count(issued, group.lanes, *self.block_steps);
        match self.core.stop.take().map_or(counted, Err) {
            Ok(()) => Ok(flow),
            Err(stop) => {
                let lane = self.core.stopped_lane.unwrap_or(self.core.first_lane());
                let thread = self.core.warp.first_thread() + lane as u32;
                Err(placed(stop, self.core.machine, self.core.rank, last, thread))
            }
        }
    }

    /// Runs up to the next flow instruction that any lane executes, and leaves `core.active` as
    /// those lanes. `None` if the core has stopped or must wait.
    #[inline]
    fn run_straight(&mut self, group: &mut Group) -> Option<Flow> {
        let core = &mut self.core;
        loop {
            let offset = INSTRUCTION_BYTES * group.next as u64;
            let slot = self.kernel.slots.get(group.next);
            group.next += 1;
            core.active = group.lanes;
            let Some(slot) = slot else {
                core.halt(StopKind::Fault, "control left the kernel's code");
                return None;
            };
            if slot.scheduling.wait_mask & core.pending.busy != 0 {
                core.drain_scoreboards(slot.scheduling.wait_mask);
            }
            let instruction = &*slot.instruction;
            core.scheduling = slot.scheduling;
            core.active = group.lanes & core.test(instruction.guard);
            if core.warp.shadowed != 0 {
                self.record.look_for_conflict(core, instruction, offset, group.lanes);
            }
            let mut flow = None;
            match &instruction.effect {
                _ if core.active == 0 => {}
                Effect::Data(execute) => execute(core),
                Effect::Flow(own) => flow = Some(*own),
                Effect::Unsupported(what) => core.halt(StopKind::Unsupported, what),
                Effect::Nothing => {}
            }
            if core.stop.is_some() || core.awaited.is_some() {
                return None;
            }
            if let Some(lane) = core.traced_lane {
                self.record.trace(core, instruction, offset, lane);
            }
            if flow.is_some() {
                return flow;
            }
        }
    }
}
