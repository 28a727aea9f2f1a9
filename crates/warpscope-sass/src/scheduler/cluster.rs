//! Runs the warps of a cluster's blocks in turn.

use warpscope_launch::{Stop, StopKind};

use super::barrier::Barriers;
use super::divergence::{Group, Groups, Wait};
use super::record::Record;
use super::spin::Watch;
use super::turn::{Turn, placed};
use crate::core::{Core, Pending};
use crate::kernel::Kernel;
use crate::lanes::{ALL_LANES, lanes};
use crate::machine::{Block, Machine, Suspended};
use crate::memory::JUNK;
use crate::warp::Warp;

/// A cluster that polls this often, with no proof that it spins, lets the others run.
const POLLS_PER_VISIT: u32 = 1024;
/// Those of the largest block.
const MOST_SPARE_WARPS: usize = 32;

/// Register files to use again, since they are too large to make for each block.
#[derive(Default)]
pub(crate) struct SpareWarps(Vec<Warp>);

/// What the clusters of a launch have in common.
pub(super) struct Context<'a> {
    pub kernel: &'a Kernel,
    pub machine: &'a mut Machine,
    pub spare: &'a mut SpareWarps,
    pub record: Record<'a>,
    pub watch: Watch,
}

struct RunningWarp {
    warp: Warp,
    pending: Pending,
    groups: Groups,
}

struct RunningBlock {
    warps: Vec<RunningWarp>,
    barriers: Barriers,
    steps: u64,
}

pub(super) struct Cluster {
    blocks: Vec<RunningBlock>,
    state: Suspended,
}

/// How a visit to a cluster ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Visit {
    Finished,
    /// It can do nothing until another cluster changes memory.
    Stuck,
    /// It seems to wait for another cluster, but can run on.
    Polling,
}

impl SpareWarps {
    pub fn trim(&mut self) {
        self.0.truncate(MOST_SPARE_WARPS);
    }
}

impl RunningBlock {
    fn start(context: &mut Context) -> Self {
        let threads = context.machine.shape.threads_per_block();
        let start_warp = |index: u32| {
            let mut warp = context.spare.0.pop().unwrap_or_else(Warp::new);
            warp.reset(index, context.kernel.registers);
            let lanes = ALL_LANES >> (32 * (index + 1)).saturating_sub(threads);
            RunningWarp { warp, pending: Pending::default(), groups: Groups::new(lanes) }
        };
        let warps = (0..threads.div_ceil(32)).map(start_warp).collect();
        Self { warps, barriers: Barriers::default(), steps: 0 }
    }

    /// Gives a warp its turn, and the number of its polls. `None` if it cannot run.
    fn run_warp(
        &mut self,
        context: &mut Context,
        rank: usize,
        index: usize,
    ) -> Result<Option<u32>, Stop> {
        let RunningWarp { warp, pending, groups } = &mut self.warps[index];
        groups.wake(context.machine.changes);
        if groups.peek().is_none() {
            return Ok(None);
        }
        let turn = Turn {
            core: Core::new(warp, pending, context.machine, rank),
            groups,
            barriers: &mut self.barriers,
            block_steps: &mut self.steps,
            kernel: context.kernel,
            record: &mut context.record,
            watch: &mut context.watch,
        };
        let polls = turn.run()?;
        self.open_barriers();
        Ok(Some(polls))
    }

    fn open_barriers(&mut self) {
        while let Some(opening) = self.barriers.open(self.warps.iter().map(|it| it.groups.live)) {
            for (running, _) in self.warps.iter_mut().zip(opening.arrived).filter(|it| it.1 != 0) {
                running.warp.barrier_result = opening.result;
                running.groups.release(Wait::Block(opening.id), ALL_LANES);
            }
        }
    }
}

impl Cluster {
    pub fn start(context: &mut Context, index: u64) -> Self {
        let mut cluster = Self { blocks: Vec::new(), state: Suspended::default() };
        for rank in 0..context.machine.shape.blocks_per_cluster() {
            let shape = &context.machine.shape;
            let mut shared = vec![JUNK; shape.shared_bytes as usize];
            shared[shape.reserved_shared.start as usize..shape.reserved_shared.end as usize]
                .fill(0);
            context.kernel.cubin().allocator.prepare(&mut shared, rank);
            let index = shape.block_in_grid(index, rank);
            let running = RunningBlock::start(context);
            let live_lanes = lanes(|warp| running.warps.get(warp).map_or(0, |it| it.groups.live));
            cluster.state.blocks.push(Block {
                index,
                shared,
                live_lanes,
                units: Default::default(),
            });
            cluster.blocks.push(running);
        }
        cluster
    }

    /// What its warps have issued.
    pub fn steps(&self) -> u64 {
        self.blocks.iter().map(|block| block.steps).sum()
    }

    pub fn visit(&mut self, context: &mut Context) -> Result<Visit, Stop> {
        context.machine.exchange(&mut self.state);
        let visit = self.run(context);
        context.machine.exchange(&mut self.state);
        if visit == Ok(Visit::Finished) {
            let warps = self.blocks.iter_mut().flat_map(|block| block.warps.drain(..));
            context.spare.0.extend(warps.map(|running| running.warp));
        }
        visit
    }

    fn run(&mut self, context: &mut Context) -> Result<Visit, Stop> {
        let mut polls = 0;
        loop {
            let mut has_run = false;
            for (rank, block) in self.blocks.iter_mut().enumerate() {
                for index in 0..block.warps.len() {
                    let turn = block.run_warp(context, rank, index)?;
                    has_run |= turn.is_some();
                    polls += turn.unwrap_or_default();
                }
            }
            let machine = &mut *context.machine;
            machine.complete_excess()?;
            if machine.blocks.iter().all(|block| block.live_lanes == [0; 32]) {
                machine.complete_all()?;
                return Ok(Visit::Finished);
            }
            if polls >= POLLS_PER_VISIT {
                self.relieve(machine)?;
                // Each thread may have put off a copy, and this many polls for each is too slow.
                machine.complete_all()?;
                return Ok(Visit::Polling);
            }
            if !has_run && !self.relieve(machine)? && !self.give_up_converging_if_alone() {
                return Ok(Visit::Stuck);
            }
        }
    }

    fn all_groups(&mut self) -> impl Iterator<Item = &mut Groups> {
        self.blocks.iter_mut().flat_map(|block| &mut block.warps).map(|warp| &mut warp.groups)
    }

    /// Does something that was put off, and says whether there was anything.
    fn relieve(&mut self, machine: &mut Machine) -> Result<bool, Stop> {
        let has_worked = machine.complete_oldest()?;
        Ok(has_worked || self.all_groups().map(Groups::pass_yielded).filter(|&it| it).count() > 0)
    }

    /// If nothing here looks at memory, no other cluster can help.
    fn give_up_converging_if_alone(&mut self) -> bool {
        !self.is_parked() && self.give_up_converging()
    }

    pub fn is_parked(&mut self) -> bool {
        self.all_groups().any(|groups| groups.first_parked().is_some())
    }

    pub fn give_up_converging(&mut self) -> bool {
        self.all_groups().any(Groups::give_up_converging)
    }

    /// Names what a stuck cluster waits for.
    pub fn deadlock(&mut self, machine: &mut Machine) -> Stop {
        let warps = self.blocks.iter().enumerate();
        let mut warps =
            warps.flat_map(|(rank, block)| block.warps.iter().map(move |it| (rank, it)));
        machine.exchange(&mut self.state);
        let stop = |message: String, rank, warp: &Warp, group: Group| {
            let thread = warp.first_thread() + group.lanes.trailing_zeros();
            placed(Stop::new(StopKind::Deadlock, message), machine, rank, group.next, thread)
        };
        let parked = warps.clone().find_map(|(rank, running)| {
            let parked = running.groups.first_parked()?;
            let message =
                format!("threads wait for {} that no other thread will change", parked.subject);
            Some(stop(message, rank, &running.warp, parked.group))
        });
        let message = "threads wait for others that never arrive";
        let waiting = warps.find_map(|(rank, running)| {
            let group = running.groups.first_waiting()?;
            Some(stop(message.into(), rank, &running.warp, Group { next: group.next - 1, ..group }))
        });
        machine.exchange(&mut self.state);
        parked.or(waiting).unwrap_or_else(|| Stop::new(StopKind::Deadlock, message))
    }
}
