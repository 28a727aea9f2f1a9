//! Loads and stores by a whole warp.

use warpscope_launch::Stop;

use super::batch::Batch;
use super::context::{Context, REPEATED_POLL};
use super::locate::{Address, View, view};
use super::transfer::{is_idle, tainted};
use crate::kernel::{Destination, Traced};
use crate::lanes::{self, LANES, Lanes};
use crate::memory::Storage;
use crate::race::{Footprint, Nature, Written, runs};
use crate::types::low_bits;
use crate::value::{Cause, Flaw};

/// So many lanes that go one by one take as long as a plain instruction of the whole warp.
const LANES_PER_STEP: u32 = 2;

#[derive(Clone, Copy)]
pub(crate) struct Access {
    pub address: Address,
    pub element_bytes: usize,
    pub sign_extends: bool,
    pub nature: Nature,
    pub acquires: bool,
    pub releases: bool,
}

impl Access {
    pub fn plain(address: Address, element_bytes: usize) -> Self {
        let nature = Nature::WEAK;
        Self {
            address,
            element_bytes,
            sign_extends: false,
            nature,
            acquires: false,
            releases: false,
        }
    }
}

/// Stores exact bits for some lanes, and returns those that changed what was there.
#[inline]
fn scatter<const SIZE: usize>(
    storage: &mut Storage,
    batch: &Batch,
    shift: usize,
    bits: &Lanes,
) -> u32 {
    let mask = low_bits(8 * SIZE as u32);
    let mut changed = 0;
    for lane in lanes::each(batch.lanes) {
        let offset = batch.offsets[lane] as usize + shift;
        let is_same = (storage.bits(offset) ^ bits[lane]) & mask == 0
            && (storage.is_plain_at(offset, SIZE) || storage.is_defined(offset, SIZE));
        changed |= u32::from(!is_same) << lane;
        storage.set_bits::<SIZE>(offset, bits[lane]);
    }
    changed
}

impl Context<'_, '_> {
    pub fn load(&mut self, access: &Access, outputs: &[Destination]) -> Result<(), Stop> {
        let size = access.element_bytes * outputs.len();
        self.for_each_batch(&access.address, size, |cx, batch| {
            cx.load_batch(batch, access, outputs);
            cx.count_poll(batch, access.nature);
            if let Some(scope) = access.nature.scope {
                for (offset, lanes) in lanes::by_value(&batch.offsets, batch.lanes) {
                    cx.observe(lanes, (batch.region, offset as usize), scope, access.acquires);
                }
            }
            Ok(())
        })?;
        for &output in outputs {
            self.note_written(output, self.lanes);
        }
        Ok(())
    }

    /// A strong read, or any that repeats itself, may be waiting for another thread.
    #[inline]
    pub(super) fn count_poll(&mut self, batch: &Batch, nature: Nature) {
        let region = batch.region;
        let read = (self.operation, batch.offsets[lanes::first(batch.lanes)]);
        let is_repeated = std::mem::replace(&mut self.warp.last_read, read) == read;
        let weight = if is_repeated { REPEATED_POLL } else { nature.scope.is_some().into() };
        if weight != 0 && region.is_shared_by_threads() {
            self.warp.polls.weight += weight;
            self.warp.polls.is_global |= region.is_global();
        }
    }

    #[inline]
    fn load_batch(&mut self, batch: &Batch, access: &Access, outputs: &[Destination]) {
        let element = access.element_bytes;
        let size = element * outputs.len();
        let unwritten = self.unwritten(batch.region, self.operation);
        let order = self.cause(Flaw::Order);
        let View { storage, mut watch, detector } =
            view(self.run, self.cluster, &mut self.warp.frames, batch.region);
        if let Some(watch) = &mut watch {
            watch.is_read = true;
        }

        let mut taints = Vec::new();
        let mut steps = 0;
        if let Some(watch) = watch.filter(|watch| !detector.ignores_reads(&watch.history)) {
            let mut remaining = batch.lanes;
            while remaining != 0 {
                let agent = self.warp.knowledge.agent(remaining, self.operation);
                remaining &= !agent.lanes;
                for run in runs(&batch.offsets, agent.lanes, 0, size) {
                    detector.read(&mut watch.history, &agent, run, access.nature, &mut taints);
                    steps += 1;
                }
            }
        }
        let is_contended =
            access.nature.scope.is_some() && detector.contended.contains(&self.operation);
        let open =
            if is_contended { lanes::ALL } else { storage.marked_lanes(&batch.offsets, size) };
        let marked = taints.iter().fold(open & batch.lanes, |marked, taint| marked | taint.lanes);

        let unused = 64 - 8 * element as u32;
        let mut has_unwritten = false;
        let mut bits = [0; LANES];
        for (index, &output) in outputs.iter().enumerate() {
            let offset = |lane: usize| batch.offsets[lane] as usize + index * element;
            storage.gather(&batch.offsets, index * element, &mut bits);
            let mut mask = output.mask & u64::MAX >> unused;
            if access.sign_extends && mask != output.mask {
                bits = bits.map(|bits| ((bits << unused) as i64 >> unused) as u64);
                mask = output.mask;
            }
            self.warp.registers.set_bits(Destination { mask, ..output }, batch.lanes, &bits);
            for lane in lanes::each(marked) {
                let value = storage.value(offset(lane), element, unwritten);
                has_unwritten |= value.mark.fault == unwritten;
                let value = tainted(value, &taints, lane, offset(lane), element);
                let value =
                    if is_contended { value.with(order, u64::MAX >> unused) } else { value };
                let value = if access.sign_extends { value.sign_extended(element) } else { value };
                self.warp.registers.set(output, lane, value);
            }
        }
        self.run.reads_unwritten_memory |= has_unwritten;
        self.charge(((steps + marked.count_ones()) / LANES_PER_STEP).into());
    }

    pub fn store(&mut self, access: &Access, values: &[Traced]) -> Result<(), Stop> {
        let size = access.element_bytes * values.len();
        self.for_each_batch(&access.address, size, |cx, batch| {
            cx.check_writable(batch)?;
            let changed = cx.store_data(batch, access.element_bytes, values)?;
            if changed != 0 {
                cx.count_change(batch.region);
            }
            cx.watch_stores(batch, access, size, changed)
        })
    }

    pub(super) fn check_writable(&mut self, batch: &Batch) -> Result<(), Stop> {
        if batch.is_read_only {
            return Err(self.undefined(lanes::first(batch.lanes), "a store to read-only memory"));
        }
        let is_shared = batch.region.is_shared_by_threads();
        if is_shared && !self.run.setting.kernel.behind_barrier.is_empty() {
            self.warp.last_stores.resize(LANES, None);
            for lane in lanes::each(batch.lanes) {
                self.warp.last_stores[lane] = Some(self.operation);
            }
        }
        Ok(())
    }

    /// Returns the lanes that changed what was there.
    #[inline]
    fn store_data(
        &mut self,
        batch: &Batch,
        element: usize,
        values: &[Traced],
    ) -> Result<u32, Stop> {
        let is_global = batch.region.is_global();
        for &Traced { register, .. } in values.iter().filter(|_| is_global) {
            for lane in lanes::each(self.marked(register) & batch.lanes) {
                let value = self.value(register, lane).extract(0, element);
                self.check_global_store(batch.region, value, lane)?;
            }
        }
        let unwritten = self.cause(Flaw::Uninitialised);
        let mut roundings = Vec::new();
        for (index, &stored) in values.iter().enumerate() {
            let sets = self.merge_roundings(batch.lanes, &batch.offsets, stored, 0..element);
            roundings.extend(sets.into_iter().map(|(set, merged)| (index, set, merged)));
        }
        let View { storage, watch, .. } =
            view(self.run, self.cluster, &mut self.warp.frames, batch.region);
        if let Some(watch) = watch.filter(|_| is_global) {
            for lane in lanes::each(batch.lanes) {
                watch.save(storage, batch.offsets[lane] as usize);
            }
        }
        let registers = &self.warp.registers;
        let mut changed = 0;
        for (index, &Traced { register, .. }) in values.iter().enumerate() {
            let shift = index * element;
            if registers.marked(register) & batch.lanes == 0 && roundings.is_empty() {
                let scatter = [scatter::<1>, scatter::<2>, scatter::<4>, scatter::<8>]
                    [element.ilog2() as usize];
                changed |= scatter(storage, batch, shift, registers.bits(register));
                continue;
            }
            for lane in lanes::each(batch.lanes) {
                let offset = batch.offsets[lane] as usize + shift;
                let own = registers.value(register, lane, unwritten).extract(0, element);
                let mut sets = roundings.iter();
                let own_set = sets.find(|&&(of, set, _)| of == index && lanes::has(set, lane));
                let value = own_set.map_or(own, |&(_, _, merged)| merged);
                changed |=
                    u32::from(!is_idle(storage.value(offset, element, unwritten), value)) << lane;
                storage.set_value(offset, element, value);
            }
        }
        Ok(changed)
    }

    #[inline]
    fn watch_stores(
        &mut self,
        batch: &Batch,
        access: &Access,
        size: usize,
        changed: u32,
    ) -> Result<(), Stop> {
        let order = self.cause(Flaw::Order);
        let View { storage, watch, detector } =
            view(self.run, self.cluster, &mut self.warp.frames, batch.region);
        let Some(watch) = watch else { return Ok(()) };
        let mut steps = 0;
        let mut remaining = batch.lanes;
        while remaining != 0 {
            let agent = self.warp.knowledge.agent(remaining, self.operation);
            remaining &= !agent.lanes;
            for (line, run) in runs(&batch.offsets, agent.lanes, changed, size) {
                let is_idle = run.lanes & changed == 0;
                for footprint in lane_by_lane_if(!is_idle && !run.is_strided(), run) {
                    steps += 1;
                    match detector.write(
                        &mut watch.history,
                        &agent,
                        (line, footprint),
                        access.nature,
                        is_idle,
                    ) {
                        Ok(Written::Ordered) => {}
                        Ok(_) => doubt(storage, batch, footprint.lanes, size, order),
                        Err(race) => return Err(self.run.race(race)),
                    }
                }
            }
        }
        if !watch.releases.is_empty() {
            for lane in lanes::each(batch.lanes) {
                watch.releases.overwrite(batch.offsets[lane] as usize, (self.warp.id, lane));
            }
        }
        if let Some(scope) = access.nature.scope {
            for lane in lanes::each(batch.lanes) {
                self.publish(
                    lane,
                    (batch.region, batch.offsets[lane] as usize),
                    scope,
                    access.releases,
                );
            }
        }
        self.charge(steps);
        Ok(())
    }
}

/// Lanes that store different values to the same bytes have to meet each other in the detector.
fn lane_by_lane_if(splits: bool, run: Footprint) -> impl Iterator<Item = Footprint> {
    let whole = (!splits).then_some(run);
    let parts = lanes::each(if splits { run.lanes } else { 0 });
    whole.into_iter().chain(parts.map(move |lane| Footprint::shared_by(1 << lane, run.bytes)))
}

/// Which of several strong stores comes last is the machine's choice.
fn doubt(storage: &mut Storage, batch: &Batch, lanes: u32, size: usize, cause: Cause) {
    for lane in lanes::each(lanes) {
        let start = batch.offsets[lane] as usize;
        for offset in (start..start + size).step_by(8) {
            let value = storage.value(offset, size.min(8), Cause::NONE);
            storage.set_value(offset, size.min(8), value.with(cause, u64::MAX));
        }
    }
}
