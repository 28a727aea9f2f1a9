//! What the lanes of one warp know of other accesses, and what their fences have covered.

use super::access::{Agent, Scope};
use super::clock::Clock;
use super::handover::Handover;
use crate::lanes::{self, LANES};

pub(crate) struct Knowledge {
    warp: u32,
    epoch: u32,
    /// Sets of lanes that know the same. A warp that has not diverged has one.
    groups: Vec<(u32, Clock)>,
    /// By lane, then by scope.
    fences: Option<Box<[[Fence; Scope::ALL.len()]; LANES]>>,
}

#[derive(Default)]
struct Fence {
    /// What the lane knew at its last releasing fence of this scope or a wider one, and its epoch.
    released: Option<(Clock, u32)>,
    /// The same for its last `fence.sc`, until the lane hands that over at a barrier.
    sequenced: Option<(Clock, u32)>,
    /// What the `fence.sc` of others covered, before barriers that the lane has passed.
    inherited: Clock,
    /// What its strong reads have come across, which an acquiring fence will make known.
    observed: Clock,
    /// The part of that which its next barrier will make known, since it has taken a ticket.
    ticket: Clock,
}

impl Knowledge {
    pub fn new(warp: u32) -> Self {
        Self { warp, epoch: 1, groups: vec![(lanes::ALL, Clock::default())], fences: None }
    }

    /// The first of `lanes`, and those of the others that know the same.
    #[inline]
    pub fn agent(&self, lanes: u32, operation: u32) -> Agent {
        let first = lanes::first(lanes);
        let group = self.groups.iter().find(|group| lanes::has(group.0, first));
        let (alike, known) = group.expect("every lane is in a group");
        Agent {
            id: self.warp,
            lanes: lanes & alike,
            epoch: self.epoch,
            known: known.clone(),
            fenced: None,
            operation,
        }
    }

    /// All that the lanes have done or know of.
    pub fn release(&mut self, lanes: u32) -> Clock {
        let mut known = Clock::default();
        for (_, clock) in self.groups.iter().filter(|group| group.0 & lanes != 0) {
            known.join(clock);
        }
        known.with(self.warp, lanes, self.end_epoch())
    }

    fn end_epoch(&mut self) -> u32 {
        let epoch = self.epoch;
        self.epoch = epoch.saturating_add(1);
        epoch
    }

    pub fn acquire(&mut self, mut lanes: u32, clock: &Clock) {
        while lanes != 0 && !clock.is_empty() {
            let mut agent = self.agent(lanes, 0);
            agent.known.join(clock);
            self.replace(agent.lanes, agent.known);
            lanes &= !agent.lanes;
        }
    }

    /// As `acquire`, for a clock that already has all that the lanes know.
    pub fn replace(&mut self, mut lanes: u32, clock: Clock) {
        self.groups.retain_mut(|(members, known)| {
            if known.is_same(&clock) {
                lanes |= *members;
            }
            *members &= !lanes;
            *members != 0
        });
        self.groups.push((lanes, clock));
    }

    fn fences_of(&mut self, lane: usize) -> &mut [Fence] {
        &mut self.fences.get_or_insert_default()[lane]
    }

    /// Lanes that had one clock go on sharing one.
    fn join_each(
        &mut self,
        lanes: u32,
        scope: Scope,
        clock: &Clock,
        part: fn(&mut Fence) -> &mut Clock,
    ) {
        let mut before = Clock::default();
        let mut after = clock.clone();
        for lane in lanes::each(lanes) {
            let own = part(&mut self.fences_of(lane)[scope as usize]);
            if !own.is_same(&before) {
                before = own.clone();
                after = own.clone();
                after.join(clock);
            }
            *own = after.clone();
        }
    }

    pub fn observe(&mut self, lanes: u32, scope: Scope, clock: &Clock) {
        self.join_each(lanes, scope, clock, |fence| &mut fence.observed);
    }

    /// The lane has counted itself with an atomic. If a fence came first, this is how the CUDA
    /// programming guide finds the last block to finish, which then reads with no second fence.
    pub fn take_ticket(&mut self, lane: usize) {
        let Some(fences) = &mut self.fences else { return };
        for fence in &mut fences[lane] {
            if fence.released.is_some() || !fence.inherited.is_empty() {
                fence.ticket = fence.observed.clone();
            }
        }
    }

    /// For lanes that arrive at a barrier. `known` is what all who pass it will know.
    pub fn hand_over(&mut self, lanes: u32, handover: &mut Handover, known: &mut Clock) {
        let Some(fences) = &mut self.fences else { return };
        for scope in 0..Scope::ALL.len() {
            let mut fenced_together: Vec<(u32, Clock, u32)> = Vec::new();
            for lane in lanes::each(lanes) {
                let fence = &mut fences[lane][scope];
                known.join(&std::mem::take(&mut fence.ticket));
                handover.fenced[scope].join(&fence.inherited);
                handover.observed[scope].join(&fence.observed);
                let Some((covered, epoch)) = fence.sequenced.take() else { continue };
                match fenced_together.last_mut() {
                    Some((set, clock, at)) if *at == epoch && clock.is_same(&covered) => {
                        *set |= 1 << lane;
                    }
                    _ => fenced_together.push((1 << lane, covered, epoch)),
                }
            }
            for (set, covered, epoch) in fenced_together {
                handover.fenced[scope].join(&covered.with(self.warp, set, epoch));
            }
        }
    }

    /// For lanes that pass a barrier.
    pub fn inherit(&mut self, lanes: u32, handover: &Handover) {
        if handover.is_empty() {
            return;
        }
        for scope in Scope::ALL {
            let fenced = &handover.fenced[scope as usize];
            self.join_each(lanes, scope, fenced, |fence| &mut fence.inherited);
            self.observe(lanes, scope, &handover.observed[scope as usize]);
        }
    }

    pub fn acquiring_fence(&mut self, lanes: u32, scope: Scope) {
        if self.fences.is_none() {
            return;
        }
        for scope in scope.and_narrower() {
            let mut observed: Vec<(u32, Clock)> = Vec::new();
            for lane in lanes::each(lanes) {
                let clock = std::mem::take(&mut self.fences_of(lane)[scope as usize].observed);
                match observed.last_mut().filter(|last| last.1.is_same(&clock)) {
                    Some(last) => last.0 |= 1 << lane,
                    None => observed.push((1 << lane, clock)),
                }
            }
            for (lanes, clock) in observed {
                self.acquire(lanes, &clock);
            }
        }
    }

    pub fn releasing_fence(&mut self, lanes: u32, scope: Scope, is_sequential: bool) {
        let epoch = self.end_epoch();
        for lane in lanes::each(lanes) {
            let known = self.agent(1 << lane, 0).known;
            for scope in scope.and_narrower() {
                let fence = &mut self.fences_of(lane)[scope as usize];
                fence.released = Some((known.clone(), epoch));
                if is_sequential {
                    fence.sequenced = fence.released.clone();
                }
            }
        }
    }

    pub fn has_fenced(&self) -> bool {
        self.fences.is_some()
    }

    /// What a strong write by the lane passes on, because of a fence before it.
    pub fn fenced(&self, lane: usize, scope: Scope) -> Option<Clock> {
        let fence = &self.fences.as_ref()?[lane][scope as usize];
        let mut covered = fence.inherited.clone();
        if let Some((known, epoch)) = &fence.released {
            covered.join(&known.with(self.warp, 1 << lane, *epoch));
        }
        (!covered.is_empty()).then_some(covered)
    }
}
