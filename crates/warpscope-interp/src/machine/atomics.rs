//! Atomic updates, one lane after another.

use warpscope_launch::Stop;

use super::access::Access;
use super::context::Context;
use super::locate::View;
use super::watch::{Location, Region};
use crate::float::Format;
use crate::kernel::Destination;
use crate::lanes;
use crate::race::{Agent, Footprint, LINE_BYTES, Nature, Scope, Written};
use crate::value::{Cause, Flaw, Value};

/// What an atomic does to one element of up to eight bytes.
pub(crate) struct Update {
    pub new: Value,
    /// For a sum of floats, their format and the addend.
    pub sum: Option<(Format, Value)>,
    /// Whether it moves a counter on, so that the old value is a ticket.
    pub counts: bool,
}

/// One element of what one lane updates.
pub(crate) struct Element<'a> {
    pub lane: usize,
    /// What all its elements held.
    pub olds: &'a [Value],
    pub index: usize,
    pub is_global: bool,
}

/// An update takes as long as so many plain instructions of a whole warp.
const STEPS_PER_UPDATE: u64 = 4;

impl Context<'_, '_> {
    /// Updates an element for each output, which gets what that held before. `is_awaited` says
    /// whether the program can look at those.
    pub fn update(
        &mut self,
        access: &Access,
        outputs: &[Destination],
        is_awaited: bool,
        update: impl Fn(&Self, &Element) -> Update,
    ) -> Result<(), Stop> {
        let size = access.element_bytes;
        let scope = access.nature.scope.unwrap_or(Scope::Gpu);
        let mut olds = Vec::with_capacity(outputs.len());
        let mut updates = Vec::with_capacity(outputs.len());
        self.for_each_batch(&access.address, size * outputs.len(), |cx, batch| {
            let region = batch.region;
            let first = lanes::first(batch.lanes);
            if !region.is_shared_by_threads() {
                return Err(cx.undefined(first, "an atomic outside global and shared memory"));
            }
            cx.check_writable(batch)?;
            let unwritten = cx.unwritten(region, cx.operation);
            for lane in lanes::each(batch.lanes) {
                let start = batch.offsets[lane] as usize;
                // Whose turn comes first is open, so the update follows nothing that it acquires.
                let agent = cx.agent(lane);
                // A thread that does not look at the result cannot know whom it follows.
                if is_awaited {
                    cx.observe(1 << lane, (region, start), scope, access.acquires);
                }
                let storage = cx.view(region).storage;
                olds.clear();
                olds.extend(
                    (0..outputs.len()).map(|it| storage.value(start + it * size, size, unwritten)),
                );
                let element =
                    |index| Element { lane, olds: &olds, index, is_global: region.is_global() };
                updates.extend((0..outputs.len()).map(|index| update(cx, &element(index))));
                for (index, update) in updates.drain(..).enumerate() {
                    let old = olds[index];
                    if update.counts && is_awaited {
                        cx.warp.knowledge.take_ticket(lane);
                    }
                    cx.run.reads_unwritten_memory |= old.mark.fault == unwritten;
                    let place = (region, start + index * size);
                    let written = cx.replace(&agent, place, (size, access.nature), old, update)?;
                    let is_fixed = written == Written::Ordered && !cx.is_contended();
                    let order = if is_fixed { Cause::NONE } else { cx.cause(Flaw::Order) };
                    cx.set(outputs[index], lane, old.with(order, u64::MAX));
                }
                cx.publish(lane, (region, start), scope, access.releases);
            }
            if is_awaited {
                cx.count_poll(batch, access.nature);
            }
            Ok(())
        })?;
        self.charge(STEPS_PER_UPDATE * u64::from(self.lanes.count_ones()));
        Ok(())
    }

    /// Updates one element for an asynchronous agent.
    pub fn update_at(
        &mut self,
        agent: &Agent,
        (Location { region, offset, .. }, size): (Location, usize),
        nature: Nature,
        update: impl FnOnce(Value) -> Update,
    ) -> Result<(), Stop> {
        let unwritten = self.unwritten(region, self.operation);
        let old = self.view(region).storage.value(offset, size, unwritten);
        self.run.reads_unwritten_memory |= old.mark.fault == unwritten;
        self.replace(agent, (region, offset), (size, nature), old, update(old)).map(drop)
    }

    fn is_contended(&self) -> bool {
        self.run.detector.contended.contains(&self.operation)
    }

    fn replace(
        &mut self,
        agent: &Agent,
        (region, offset): (Region, usize),
        (size, nature): (usize, Nature),
        old: Value,
        Update { new, sum, .. }: Update,
    ) -> Result<Written, Stop> {
        let mut new = new.extract(0, size);
        let is_global = region.is_global();
        if is_global {
            self.check_global_store(region, new, lanes::first(agent.lanes))?;
        }
        if new.bits != old.bits {
            self.count_change(region);
        }
        let order = self.cause(Flaw::Order);
        let View { storage, watch: Some(watch), detector } = self.view(region) else {
            return Ok(Written::Ordered);
        };
        watch.is_read = true;
        if is_global {
            watch.save(storage, offset);
        }
        let place = (offset / LINE_BYTES, Footprint::of_range(agent.lanes, offset, size));
        let written = match detector.write(&mut watch.history, agent, place, nature, false) {
            Ok(written) => written,
            Err(race) => return Err(self.run.race(race)),
        };
        if let Some((format, addend)) = sum {
            for at in (0..size).step_by(format.bytes()) {
                let parts = [old, addend, new].map(|value| value.extract(at, format.bytes()));
                let total =
                    watch.sums.add(offset + at, format, parts, written == Written::Summed, order);
                new = new.insert(at, format.bytes(), total);
            }
        }
        if written == Written::Unordered {
            new = new.with(order, u64::MAX);
        }
        storage.set_value(offset, size, new);
        Ok(written)
    }
}
