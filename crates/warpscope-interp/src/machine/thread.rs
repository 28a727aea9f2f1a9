//! One thread, which runs until it has to wait for others.

use std::collections::VecDeque;

use warpscope_launch::{Stop, StopKind};

use super::access::PendingCopy;
use super::call::Frame;
use super::race::Clock;
use super::region::Region;
use super::{Machine, flaws};
use crate::program::{Action, Destination, Register};
use crate::value::Value;
use crate::{Step, Written};

const MOST_TRACED_STEPS: usize = 100_000;
/// A thread that polls memory gives way after this many reads.
const POLLS_PER_TURN: u32 = 64;

pub(super) struct Thread<'a> {
    pub index: [u32; 3],
    pub block: [u32; 3],
    pub clock: Clock,
    /// While the thread waits, the operation that it waits at.
    pub next: u32,
    /// The frames of all active calls; the current one starts at `base`.
    pub registers: Vec<Value>,
    pub base: usize,
    pub frames: Vec<Frame>,
    pub locals: Vec<Region<'a>>,
    /// Groups of asynchronous copies. The last is not yet committed.
    pub copies: VecDeque<Vec<PendingCopy>>,
    /// A digest of the branches taken, equal in threads that have never diverged.
    pub path: u64,
    /// The last store since the last barrier.
    pub last_store: Option<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pause {
    Yielded,
    Waiting,
    Exited,
}

impl Thread<'_> {
    #[inline]
    pub fn get(&self, register: Register) -> Value {
        self.registers[self.base + register as usize]
    }

    #[inline]
    pub fn set(&mut self, destination: Destination, value: Value) {
        self.registers[self.base + destination.register as usize] =
            value.narrowed(destination.mask);
    }

    pub fn lane(&self) -> u32 {
        (self.clock.thread - self.clock.block_start) % 32
    }

    fn jump(&mut self, target: u32) {
        self.path = (self.path ^ u64::from(self.next)).wrapping_mul(0x0100_0000_01b3);
        self.next = target;
    }
}

impl<'a> Machine<'a> {
    pub(super) fn resume(&mut self, thread: &mut Thread<'a>) -> Result<Pause, Stop> {
        if thread.frames.is_empty() {
            self.enter(thread, 0)?;
        }
        if self.is_traced(thread) {
            self.run_thread::<true>(thread)
        } else {
            self.run_thread::<false>(thread)
        }
    }

    pub(super) fn is_traced(&self, thread: &Thread) -> bool {
        self.options.traced_thread == Some(thread.clock.thread.into())
    }

    fn run_thread<const IS_TRACED: bool>(
        &mut self,
        thread: &mut Thread<'a>,
    ) -> Result<Pause, Stop> {
        let (operations, mut polls) = (&self.program.operations[..], 0);
        loop {
            let index = thread.next;
            let operation = &operations[index as usize];
            thread.next += 1;
            self.steps += 1;
            let frame = &mut thread.registers[thread.base..];
            let guard = frame[operation.guard as usize];
            if let Action::Compute(compute) = &operation.action {
                if guard.flawed_bytes != 0 {
                    flaws::compute_under(guard, operation.runs_when, compute, frame, index);
                } else if guard.bits == operation.runs_when {
                    flaws::compute(compute, frame, index);
                } else {
                    continue;
                }
            } else if self.steer(guard, index, "the guard")? != operation.runs_when {
                continue;
            } else if let Some(pause) = self.act(thread, &operation.action, index, &mut polls)? {
                return Ok(pause);
            }
            if IS_TRACED {
                self.record(thread, index);
            }
        }
    }

    #[inline]
    fn act(
        &mut self,
        thread: &mut Thread<'a>,
        action: &'a Action,
        index: u32,
        polls: &mut u32,
    ) -> Result<Option<Pause>, Stop> {
        match action {
            Action::Branch(target) => {
                thread.jump(*target);
                self.check_steps(index)?;
                return Ok((*polls >= POLLS_PER_TURN).then_some(Pause::Yielded));
            }
            Action::BranchIndexed(selector, targets) => {
                let chosen = self.steer(thread.get(*selector), index, "the branch")?;
                let past_end = || {
                    self.stop(StopKind::Undefined, index, format!("brx.idx has no target {chosen}"))
                };
                thread.jump(*targets.get(chosen as usize).ok_or_else(past_end)?);
                thread.path ^= chosen;
                self.check_steps(index)?;
            }
            Action::Load(access, outputs) => {
                *polls += u32::from(access.is_strong);
                self.load(thread, access, outputs, index)?;
            }
            Action::Store(access, values) => self.store(thread, access, values, index)?,
            Action::Atomic(access, atomic) => {
                *polls += 1;
                self.atomic(thread, access, atomic, index)?;
            }
            Action::Copy(access, copy) => self.start_copy(thread, access, copy, index)?,
            Action::CommitCopies => {
                let committed = thread.copies.len().max(1);
                thread.copies.resize_with(committed + 1, Vec::new);
            }
            Action::AwaitCopies(kept) => self.finish_copies(thread, *kept)?,
            Action::Fence => self.has_fenced = true,
            Action::Call(call) => {
                self.check_steps(index)?;
                self.call(thread, call, index)?;
            }
            Action::Return if thread.frames.len() > 1 => self.leave(thread),
            Action::Return | Action::Exit => {
                return self.check_steps(index).map(|()| Some(Pause::Exited));
            }
            Action::Barrier(_) | Action::Collective(_) => {
                thread.next = index;
                return Ok(Some(Pause::Waiting));
            }
            Action::Trap => return Err(self.stop(StopKind::Trap, index, "the kernel trapped")),
            Action::Unsupported(what) => return Err(self.stop(StopKind::Unsupported, index, what)),
            Action::Compute(_) | Action::Nothing => {}
        }
        Ok(None)
    }

    #[inline]
    fn check_steps(&self, operation: u32) -> Result<(), Stop> {
        let limit = self.options.step_limit;
        if self.steps > limit {
            return Err(self.stop(
                StopKind::Limit,
                operation,
                format!("still running after {limit} steps"),
            ));
        } else if self.options.cancellation.is_cancelled() {
            return Err(self.stop(StopKind::Limit, operation, "the run was cancelled"));
        }
        Ok(())
    }

    pub(super) fn record(&mut self, thread: &Thread, operation: u32) {
        let outputs = match self.program.action(operation) {
            Action::Compute(compute) => std::slice::from_ref(&compute.output),
            Action::Load(_, outputs) => outputs,
            Action::Atomic(_, atomic) => std::slice::from_ref(&atomic.output),
            Action::Collective(collective) => &collective.outputs,
            _ => &[],
        };
        let written = |output: &Destination| Written {
            value: thread.get(output.register).bits,
            bits: output.mask.count_ones(),
        };
        let results = outputs.iter().filter(|output| output.mask != 0).map(written).collect();
        if self.trace.len() < MOST_TRACED_STEPS {
            self.trace.push(Step { line: self.program.sites[operation as usize].line, results });
        }
    }
}
