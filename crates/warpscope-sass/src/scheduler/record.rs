//! What a launch counts and records, and the limits that it keeps to.

use warpscope_launch::{Control, HeapBlock, Stop, StopKind};

use crate::core::Core;
use crate::footprint::{Register, Role};
use crate::instruction::Instruction;
use crate::lanes::has;
use crate::register::ROWS;

const MOST_TRACED_STEPS: usize = 400_000;
/// Well under a millisecond of work.
const ISSUES_BETWEEN_CANCELLATION_CHECKS: u64 = 1 << 14;

/// What the emulator knows about a launch.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Details {
    /// The offset of the first instruction at which a lane read a uniform register that other lanes
    /// had changed behind its back. Correct code sometimes does this too.
    pub uniform_conflict: Option<u64>,
    pub trace: Vec<Step>,
    /// The addresses of the allocations that were read.
    pub read: Vec<u64>,
    pub reads_clock: bool,
    /// Whether it made, used or freed a block of the heap.
    pub uses_heap: bool,
    pub allocated: Vec<HeapBlock>,
}

/// One instruction that the traced thread came to. Registers and predicates have numbers here.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Step {
    pub offset: u64,
    /// The value of each of `writes`, with a predicate as 0 or 1, and then the words that it stored.
    pub results: Vec<u32>,
    /// With its guard.
    pub reads: Vec<u16>,
    pub writes: Vec<u16>,
    /// The registers that it made a memory address from, which are not in `reads`.
    pub address_reads: Vec<u16>,
    /// The global address that it stored to.
    pub stored_to: Option<u64>,
    /// Whether its guard was false. It then reads only that.
    pub is_skipped: bool,
    /// What it would have written, if it was skipped.
    pub skipped_writes: Vec<u16>,
}

impl Step {
    pub fn is_predicate(register: u16) -> bool {
        usize::from(register) >= ROWS
    }

    /// As nvdisasm prints it.
    pub fn register_name(register: u16) -> String {
        match usize::from(register).checked_sub(ROWS) {
            Some(index) => Register::Predicate(index as u8).to_string(),
            None => Register::Word(register).to_string(),
        }
    }
}

pub(crate) struct Record<'a> {
    pub control: &'a Control,
    /// By all threads.
    pub steps: u64,
    pub most_block_steps: u64,
    pub details: Details,
    issues_since_check: u64,
}

impl<'a> Record<'a> {
    pub fn new(control: &'a Control) -> Self {
        let details = Details::default();
        Self { control, steps: 0, most_block_steps: 0, details, issues_since_check: 0 }
    }

    /// Counts instructions that some lanes issued together, which bring their block to `block_steps`.
    #[inline]
    pub fn count(&mut self, issued: u64, lanes: u32, block_steps: u64) -> Result<(), Stop> {
        self.steps += issued * u64::from(lanes.count_ones());
        self.most_block_steps = self.most_block_steps.max(block_steps);
        self.issues_since_check += issued;
        if self.steps > self.control.step_limit {
            return Err(still_running(self.control.step_limit, "steps"));
        }
        if block_steps > self.control.block_step_limit {
            return Err(still_running(self.control.block_step_limit, "instructions in one block"));
        }
        if self.issues_since_check >= ISSUES_BETWEEN_CANCELLATION_CHECKS {
            self.issues_since_check = 0;
            if self.control.cancellation.is_cancelled() {
                return Err(Stop::cancelled());
            }
        }
        Ok(())
    }

    /// Before `lanes` come to an instruction, while some uniform register has a shadow.
    pub fn look_for_conflict(
        &mut self,
        core: &Core,
        instruction: &Instruction,
        offset: u64,
        lanes: u32,
    ) {
        let warp = &*core.warp;
        let by_guard = instruction.guard().map_or(0, |guard| warp.misled_lanes(guard) & lanes);
        let is_misled = |(role, register)| {
            matches!(role, Role::Read | Role::Address)
                && warp.misled_lanes(register) & core.active != 0
        };
        let footprint = &instruction.footprint;
        if by_guard != 0
            || footprint.uniform_reads & warp.shadowed != 0 && footprint.all().any(is_misled)
        {
            self.details.uniform_conflict.get_or_insert(offset);
        }
    }

    /// After the traced lane has come to an instruction.
    pub fn trace(&mut self, core: &mut Core, instruction: &Instruction, offset: u64, lane: usize) {
        let stored = std::mem::take(&mut core.stored);
        if self.details.trace.len() >= MOST_TRACED_STEPS {
            return;
        }
        let number = |register: Register| register.index() as u16;
        let numbers = |role| instruction.footprint.with_role(role).map(number);
        let mut step = Step { offset, is_skipped: !has(core.active, lane), ..Step::default() };
        if step.is_skipped {
            step.skipped_writes.extend(numbers(Role::Write));
        } else {
            step.reads.extend(numbers(Role::Read));
            step.address_reads.extend(numbers(Role::Address));
            step.writes.extend(numbers(Role::Write));
            step.results.extend(instruction.writes().map(|register| match register {
                Register::Word(row) => core.row(row)[lane],
                Register::Predicate(index) => {
                    has(core.warp.predicates[usize::from(index)], lane).into()
                }
            }));
            step.results.extend(stored.words);
            step.stored_to = stored.global_address;
        }
        step.reads.extend(instruction.guard().map(number));
        self.details.trace.push(step);
    }
}

#[cold]
pub(crate) fn still_running(limit: u64, unit: &str) -> Stop {
    Stop::new(StopKind::Limit, format!("still running after {limit} {unit}"))
}
