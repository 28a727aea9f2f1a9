//! Everything that orders memory: barriers, fences, releases and acquires.

use warpscope_launch::{Stop, StopKind};

use super::barriers::{Arrival, BARRIERS, Barrier, Pass, Votes};
use super::context::Context;
use super::locate::view;
use super::watch::Region;
use crate::kernel::Register;
use crate::lanes;
use crate::race::{Agent, Clock, Handover, Scope};

impl Context<'_, '_> {
    /// All that the lanes have done or know of.
    pub fn release(&mut self, lanes: u32) -> Clock {
        self.warp.knowledge.release(lanes)
    }

    pub fn acquire(&mut self, lanes: u32, clock: &Clock) {
        self.warp.knowledge.acquire(lanes, clock);
    }

    pub fn synchronise(&mut self, lanes: u32) {
        let mut clock = self.release(lanes);
        let mut handover = Handover::default();
        let knowledge = &mut self.warp.knowledge;
        knowledge.hand_over(lanes, &mut handover, &mut clock);
        knowledge.replace(lanes, clock);
        knowledge.inherit(lanes, &handover);
    }

    /// The thread itself, as it is now.
    pub fn agent(&self, lane: usize) -> Agent {
        self.warp.knowledge.agent(1 << lane, self.operation)
    }

    /// The number of a new agent, for asynchronous operations that `lanes` start.
    pub fn spawn(&mut self, lanes: u32) -> u32 {
        self.run.detector.judge.spawn(self.warp.id, lanes::first(lanes))
    }

    /// What an arrival passes on. A relaxed one has only what its thread's last fence covered.
    pub fn release_unless(&mut self, is_relaxed: bool, lanes: u32) -> Clock {
        if !is_relaxed {
            return self.release(lanes);
        }
        let mut clock = Clock::default();
        for fenced in
            lanes::each(lanes).filter_map(|it| self.warp.knowledge.fenced(it, Scope::Block))
        {
            clock.join(&fenced);
        }
        clock
    }

    pub fn fence(&mut self, scope: Scope, acquires: bool, releases: bool) {
        if acquires {
            self.warp.knowledge.acquiring_fence(self.lanes, scope);
        }
        if releases {
            self.warp.knowledge.releasing_fence(self.lanes, scope, false);
        }
    }

    /// `fence.sc`, which `membar` is too.
    pub fn sequential_fence(&mut self, scope: Scope) {
        self.warp.knowledge.acquiring_fence(self.lanes, scope);
        self.warp.knowledge.releasing_fence(self.lanes, scope, true);
    }

    /// A strong read learns what was released at its location: now, or at a later fence.
    pub(super) fn observe(
        &mut self,
        lanes: u32,
        (region, offset): (Region, usize),
        scope: Scope,
        acquires: bool,
    ) {
        let kernel = self.run.setting.kernel;
        let topology = self.run.setting.grid.topology;
        let Some(watch) = view(self.run, self.cluster, &mut self.warp.frames, region).watch else {
            return;
        };
        if watch.releases.is_empty() {
            return;
        }
        for scope in kernel.scopes(scope) {
            match watch.releases.get(offset, scope, topology.instance(scope, self.warp.id)) {
                Some(clock) if acquires => self.warp.knowledge.acquire(lanes, clock),
                Some(clock) => self.warp.knowledge.observe(lanes, scope, clock),
                None => {}
            }
        }
    }

    /// A strong write passes on all that its thread knows, or else what an earlier fence covered.
    pub(super) fn publish(
        &mut self,
        lane: usize,
        (region, offset): (Region, usize),
        scope: Scope,
        releases: bool,
    ) {
        let can_release = releases || self.warp.knowledge.has_fenced();
        if !can_release || !self.run.setting.kernel.has_strong_reads {
            return;
        }
        let kernel = self.run.setting.kernel;
        let topology = self.run.setting.grid.topology;
        let own = releases.then(|| self.release(1 << lane));
        let Some(watch) = view(self.run, self.cluster, &mut self.warp.frames, region).watch else {
            return;
        };
        for scope in kernel.scopes(scope) {
            if let Some(clock) = own.clone().or_else(|| self.warp.knowledge.fenced(lane, scope)) {
                let instance = topology.instance(scope, self.warp.id);
                watch.releases.add(offset, (scope, instance), (self.warp.id, lane), clock);
            }
        }
    }

    /// The active lanes that have yet to arrive at the barrier that they are at.
    pub fn newcomers(&mut self) -> u32 {
        let index = self.warp.index;
        self.lanes & !self.block().at_barrier[index]
    }

    pub fn arrive(&mut self, arrival: &Arrival, vote: Option<Register>) -> Result<(), Stop> {
        let first = lanes::first(arrival.lanes);
        if arrival.barrier >= BARRIERS {
            return Err(self.undefined(first, "there are only 16 barriers"));
        }
        let mut barrier = self.block().barriers[arrival.barrier].take().unwrap_or_default();
        if !barrier.arrive(self.warp.index, self.operation, arrival) {
            let message =
                "a barrier is not reached by all threads: others of the warp are at another one";
            return Err(self.undefined(first, message));
        }
        barrier.clock.join(&self.release(arrival.lanes));
        self.warp.knowledge.hand_over(arrival.lanes, &mut barrier.handover, &mut barrier.clock);
        if let Some(vote) = vote {
            for lane in lanes::each(arrival.lanes) {
                barrier.votes.add(lane, self.value(vote, lane));
            }
        }
        if !self.warp.last_stores.is_empty() {
            for lane in lanes::each(arrival.lanes) {
                self.warp.last_stores[lane] = None;
            }
        }
        let index = self.warp.index;
        let block = self.block();
        if arrival.waits {
            block.at_barrier[index] |= arrival.lanes;
        }
        block.barriers[arrival.barrier] = Some(barrier);
        self.open_if_complete(arrival.barrier)
    }

    fn open_if_complete(&mut self, id: usize) -> Result<(), Stop> {
        let block = &mut self.cluster.blocks[self.warp.rank];
        let Some(mut barrier) = block.barriers[id].take_if(|it| it.is_complete(&block.live)) else {
            return Ok(());
        };
        if barrier.expected_threads.is_none() {
            barrier.clock.join(&block.exited);
            self.check_none_went_around(&barrier)?;
        }
        for (warp, lanes) in barrier.waiters() {
            let pass = Pass {
                lanes,
                clock: barrier.clock.clone(),
                handover: barrier.handover.clone(),
                votes: barrier.votes,
            };
            self.block().passes[warp].push(pass);
        }
        Ok(())
    }

    /// PTX releases a barrier whose other threads have exited, and kernels that return early rely
    /// on that. A thread that skipped just the barrier, and went on to store, is another matter.
    fn check_none_went_around(&mut self, barrier: &Barrier) -> Result<(), Stop> {
        let stores = std::mem::take(&mut self.block().last_stores);
        let Some(is_behind) = self.run.setting.kernel.behind_barrier.get(&barrier.last_operation)
        else {
            return Ok(());
        };
        let Some(&(_, thread)) = stores.iter().find(|store| is_behind[store.0 as usize]) else {
            return Ok(());
        };
        let message = "a barrier is not reached by all threads: this one went around it".into();
        Err(self.run.stop(StopKind::Undefined, barrier.last_operation, thread, message))
    }

    /// Some active lanes that a barrier has let go, with the votes that were cast at it.
    pub fn take_pass(&mut self, among: u32) -> Option<(u32, Votes)> {
        let index = self.warp.index;
        let block = &mut self.cluster.blocks[self.warp.rank];
        let passes = &mut block.passes[index];
        let pass = passes.iter_mut().find(|pass| pass.lanes & among != 0)?;
        let (lanes, votes) = (pass.lanes & among, pass.votes);
        self.warp.knowledge.replace(lanes, pass.clock.clone());
        self.warp.knowledge.inherit(lanes, &pass.handover);
        pass.lanes &= !lanes;
        passes.retain(|pass| pass.lanes != 0);
        block.at_barrier[index] &= !lanes;
        Some((lanes, votes))
    }

    pub fn exit(&mut self, lanes: u32) -> Result<(), Stop> {
        let is_in_company = self.cluster_blocks() > 1;
        self.warp.live &= !lanes;
        self.note_change();
        let block = &mut self.cluster.blocks[self.warp.rank];
        block.live[self.warp.index] &= !lanes;
        if !self.run.setting.kernel.has_barriers && !is_in_company {
            return Ok(());
        }
        block.exited.join(&self.warp.knowledge.release(lanes));
        for lane in lanes::each(lanes) {
            if let Some(&Some(store)) = self.warp.last_stores.get(lane) {
                block.last_stores.push((store, (self.warp.id, lane)));
            }
        }
        (0..BARRIERS).try_for_each(|id| self.open_if_complete(id))
    }
}
