//! Carries out the instructions that decide which lanes run where.

use warpscope_launch::{BranchOrder, StopKind};

use super::barrier::Barriers;
use super::divergence::{Group, Groups, Wait};
use crate::core::Core;
use crate::driver;
use crate::flow::Flow;
use crate::instruction::INSTRUCTION_BYTES;
use crate::lanes::partition;
use crate::link::{Code, Destination};
use crate::register::{Row, Signed, Source};

/// An instruction index past the end of any kernel.
const OUTSIDE: u64 = 1 << 31;
/// Where a caller leaves its return address.
const RETURN_ADDRESS: Row = 20;

/// One group at one instruction. The lanes that execute it are `core.active`.
pub(super) struct Steering<'a, 'c> {
    pub core: &'a mut Core<'c>,
    pub groups: &'a mut Groups,
    pub barriers: &'a mut Barriers,
    pub code: &'a Code,
    /// Its `next` is already past the instruction.
    pub group: Group,
}

fn group_at(offset: u64, lanes: u32) -> Group {
    let is_aligned = offset.is_multiple_of(INSTRUCTION_BYTES);
    let next = if is_aligned { (offset / INSTRUCTION_BYTES).min(OUTSIDE) } else { OUTSIDE };
    Group { next: next as usize, lanes }
}

impl Steering<'_, '_> {
    #[inline]
    pub fn steer(mut self, flow: Flow, order: BranchOrder) {
        if let (Flow::Branch { distance, also }, BranchOrder::TakenFirst) = (&flow, order) {
            let taken = self.core.active & self.core.test(*also);
            self.groups.push(self.onward(self.group.lanes & !taken));
            self.branch(*distance, taken);
            return;
        }
        let departed = self.carry_out(flow);
        // These are pushed last, so they run before the lanes that branched or were released.
        self.groups.push(self.onward(self.group.lanes & !departed));
    }

    fn onward(&self, lanes: u32) -> Group {
        Group { next: self.group.next, lanes }
    }

    fn offset_at(&self, distance: i64) -> u64 {
        (INSTRUCTION_BYTES * (self.group.next as u64 - 1)).wrapping_add_signed(distance)
    }

    #[inline]
    fn branch(&mut self, distance: i64, taken: u32) -> u32 {
        self.groups.push(group_at(self.offset_at(distance), taken));
        taken
    }

    /// Gives the lanes that do not go straight on.
    #[inline]
    fn carry_out(&mut self, flow: Flow) -> u32 {
        let active = self.core.active;
        match flow {
            Flow::Branch { distance, also } => {
                return self.branch(distance, active & self.core.test(also));
            }
            Flow::Call { distance } => return self.branch(distance, active),
            Flow::BranchTogether { distance, also, if_any } => {
                let willing = active & self.core.test(also);
                let is_taken = if if_any { willing != 0 } else { willing == self.group.lanes };
                return self.branch(distance, if is_taken { self.group.lanes } else { 0 });
            }
            Flow::BranchOnConvergence { distance, mask, if_converged } => {
                let mask = self.core.read_term(mask)[self.core.first_lane()];
                // The group goes one way, since ptxas leaves nowhere for it to meet again. A lane
                // whose guard is false counts as absent.
                let lanes = self.group.lanes;
                let is_converged = mask & self.groups.live == active && active == lanes;
                return self.branch(distance, if is_converged == if_converged { lanes } else { 0 });
            }
            Flow::Jump { also, pair, distance } => {
                self.core.active &= self.core.test(also);
                for (target, lanes) in self.targets(pair) {
                    self.groups
                        .push(group_at(self.offset_at(distance).wrapping_add(target), lanes));
                }
                return self.core.active;
            }
            Flow::JumpAbsolute { also, pair, offset } => {
                let active = active & self.core.test(also);
                self.core.active = active;
                for (target, lanes) in self.targets(pair) {
                    self.go_to(target.wrapping_add_signed(offset), lanes);
                }
                return active;
            }
            Flow::CallLinked => {
                match self.code.calls.get(&(self.group.next - 1)) {
                    Some(&address) => self.go_to(address, active),
                    None => self.core.halt(StopKind::Unsupported, "a call to an absolute address"),
                }
                return active;
            }
            Flow::Exit { also } => return self.exit(active & self.core.test(also)),
            Flow::Converge { barrier } => {
                self.groups.wait(Wait::Convergence(barrier), self.onward(active));
                return active;
            }
            Flow::SyncWarp { mask, separates } => return self.sync_warp(mask, separates),
            Flow::SyncBlock(arrival) => {
                let id = self.barriers.arrive(self.core, arrival);
                if arrival.waits {
                    self.groups.wait(Wait::Block(id), self.onward(active));
                    return active;
                }
            }
            Flow::TakeAddress { to, distance } => {
                self.core.write_pair(to, [self.code.address_at(self.offset_at(distance)); 32]);
            }
            Flow::Trap => self.core.halt(StopKind::Trap, "the kernel trapped"),
            Flow::Expect { barrier } => self.groups.barriers[barrier] = active,
            Flow::Leave { barrier, also } => {
                self.groups.leave(barrier, active & self.core.test(also))
            }
            Flow::SaveBarrier { barrier, to, clears } => {
                self.core.write(to, [self.groups.barriers[barrier]; 32]);
                self.groups.barriers[barrier] &= if clears { 0 } else { u32::MAX };
            }
            Flow::RestoreBarrier { barrier, from } => {
                self.groups.barriers[barrier] = self.core.read_first(from);
            }
            Flow::EndCollective => self.groups.split &= !active,
            Flow::Drain { scoreboard, left, others } => {
                self.core.drain_scoreboard(scoreboard, left);
                self.core.drain_scoreboards(others);
            }
        }
        0
    }

    /// The values in a register pair, each with its lanes. The lowest lane's comes last, to run first.
    fn targets(&mut self, pair: Row) -> impl Iterator<Item = (u64, u32)> + use<> {
        partition(self.core.active, &self.core.read_pair(Source::Register(pair))).into_iter().rev()
    }

    /// To an absolute address.
    fn go_to(&mut self, address: u64, lanes: u32) {
        let Some(Destination::Driver(function)) = self.code.destination(address) else {
            return self.go_to_code(address, lanes);
        };
        self.core.active = lanes;
        driver::call(self.core, function);
        for (address, lanes) in self.targets(RETURN_ADDRESS) {
            self.go_to_code(address, lanes);
        }
    }

    fn go_to_code(&mut self, address: u64, lanes: u32) {
        match self.code.destination(address) {
            Some(Destination::Offset(offset)) => self.groups.push(group_at(offset, lanes)),
            _ => self
                .core
                .halt(StopKind::Fault, format!("a jump to {address:#x}, where there is no code")),
        }
    }

    fn exit(&mut self, leaving: u32) -> u32 {
        self.groups.exit(leaving);
        self.core.machine.blocks[self.core.rank].live_lanes[self.core.warp.index as usize] &=
            !leaving;
        self.core.machine.note_change();
        if self.groups.live == 0 {
            self.core.drain_scoreboards(u8::MAX);
            let copies = self.core.take_all_copies();
            self.core.land(copies);
        }
        leaving
    }

    fn sync_warp(&mut self, mask: Signed, separates: bool) -> u32 {
        let active = self.core.active;
        if active == self.groups.live && !separates {
            self.groups.split &= !active;
            return 0;
        }
        let parts = partition(active, &self.core.read_term(mask));
        let is_complete = parts.iter().all(|(mask, _)| mask & self.groups.live & !active == 0);
        if is_complete && (!separates || parts.len() == 1) {
            self.groups.split &= !active;
            return 0;
        }
        for (mask, lanes) in parts.into_iter().rev() {
            self.groups.wait(Wait::Lanes(mask), self.onward(lanes));
        }
        active
    }
}
