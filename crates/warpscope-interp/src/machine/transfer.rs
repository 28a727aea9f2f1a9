//! Reads and writes of any length by one agent, and what they share with those of a whole warp.

use warpscope_launch::Stop;

use super::context::Context;
use super::locate::View;
use super::watch::{Location, Region};
use crate::lanes;
use crate::memory::{Contents, Storage, pieces};
use crate::race::{Agent, Footprint, LINE_BYTES, Nature, Taint};
use crate::value::{Cause, Flaw, Value, bytes_as_bits};

/// Whether storing `new` over `old` changes nothing that a reader could rely on.
pub(super) fn is_idle(old: Value, new: Value) -> bool {
    // A copy in flight carries the bits that it will leave.
    let is_copy = |value: Value| value.mark.fault.flaw() == Flaw::CopyInFlight;
    let undefined =
        |value: Value| if is_copy(value) && is_copy(new) { 0 } else { value.mark.undefined };
    undefined(old) == undefined(new) && (old.bits ^ new.bits) & !undefined(new) == 0
}

/// The value that a lane has read at `offset`, with what the race detector found.
pub(super) fn tainted(
    mut value: Value,
    taints: &[Taint],
    lane: usize,
    offset: usize,
    size: usize,
) -> Value {
    for taint in taints {
        if lanes::has(taint.lanes, lane) && taint.line == offset / LINE_BYTES {
            let bytes = (taint.bytes >> (offset % LINE_BYTES)) as u8 & u8::MAX >> (8 - size);
            value = value.with(taint.cause, bytes_as_bits(bytes));
        }
    }
    value
}

fn keeps(
    storage: &Storage,
    offset: usize,
    contents: &Contents,
    part: std::ops::Range<usize>,
) -> bool {
    let range = offset + part.start..offset + part.end;
    if contents.is_exact() {
        let is_same = storage.bytes(range.clone()) == &contents.bytes[part.clone()];
        if !is_same || storage.is_plain(range) {
            return is_same;
        }
    }
    pieces(part, 8).all(|word| {
        let old = storage.value(offset + word.start, word.len(), Cause::UNWRITTEN);
        is_idle(old, contents.value(word.start, word.len()))
    })
}

impl Context<'_, '_> {
    /// The cause for bytes of a region that nothing has written, as read by an operation.
    pub(super) fn unwritten(&self, region: Region, operation: u32) -> Cause {
        let is_global = region.is_global();
        let flaw = if is_global { Flaw::UnwrittenGlobal } else { Flaw::Uninitialised };
        Cause::new(flaw, self.run.setting.kernel.first_site + operation)
    }

    pub fn read(
        &mut self,
        agent: &Agent,
        location: Location,
        size: usize,
    ) -> Result<Contents, Stop> {
        let Location { region, offset, .. } = location;
        let unwritten = self.unwritten(region, agent.operation);
        let View { storage, watch, detector } = self.view(region);
        let mut contents = storage.contents(offset..offset + size, unwritten);
        let mut taints = Vec::new();
        if let Some(watch) = watch {
            watch.is_read = true;
            for line in pieces(offset..offset + size, LINE_BYTES) {
                let footprint = Footprint::of_range(agent.lanes, line.start, line.len());
                let place = (line.start / LINE_BYTES, footprint);
                detector.read(&mut watch.history, agent, place, Nature::WEAK, &mut taints);
            }
        }
        if !contents.is_exact() {
            self.run.reads_unwritten_memory |=
                contents.words().any(|word| word.mark.fault == unwritten);
        }
        if !taints.is_empty() {
            for word in pieces(offset..offset + size, 8) {
                let value = contents.value(word.start - offset, word.len());
                let value =
                    tainted(value, &taints, lanes::first(agent.lanes), word.start, word.len());
                contents.set(word.start - offset, word.len(), value);
            }
        }
        Ok(contents)
    }

    pub fn write(
        &mut self,
        agent: &Agent,
        location: Location,
        contents: &Contents,
    ) -> Result<(), Stop> {
        self.write_as(agent, location, contents, Nature::WEAK, true)
    }

    /// Gives bytes a flaw, until they are written again.
    pub fn poison(
        &mut self,
        agent: &Agent,
        location: Location,
        size: usize,
        cause: Cause,
    ) -> Result<(), Stop> {
        let contents = Contents::flawed(vec![0; size], cause);
        self.write_as(agent, location, &contents, Nature::WEAK, false)
    }

    pub fn write_as(
        &mut self,
        agent: &Agent,
        location: Location,
        contents: &Contents,
        nature: Nature,
        may_be_idle: bool,
    ) -> Result<(), Stop> {
        let Location { region, offset, .. } = location;
        if location.is_global() && !contents.is_exact() {
            for word in contents.words() {
                self.check_global_store(region, word, lanes::first(agent.lanes))?;
            }
        }
        let View { storage, watch, detector } = self.view(region);
        let mut has_changed = false;
        if let Some(watch) = watch {
            for line in pieces(offset..offset + contents.bytes.len(), LINE_BYTES) {
                if location.is_global() {
                    watch.save(storage, line.start);
                }
                let part = line.start - offset..line.end - offset;
                let is_idle = may_be_idle && keeps(storage, offset, contents, part);
                has_changed |= !is_idle;
                let footprint = Footprint::of_range(agent.lanes, line.start, line.len());
                let place = (line.start / LINE_BYTES, footprint);
                if let Err(race) = detector.write(&mut watch.history, agent, place, nature, is_idle)
                {
                    return Err(self.run.race(race));
                }
            }
        }
        storage.set_contents(offset, contents);
        if has_changed {
            self.count_change(region);
        }
        Ok(())
    }

    /// Storing a value in global memory is a use of it, if it came from a race. Other undefined
    /// bytes, such as the padding of a struct, matter only if the host looks at them.
    pub(super) fn check_global_store(
        &mut self,
        region: Region,
        value: Value,
        lane: usize,
    ) -> Result<(), Stop> {
        if value.mark.undefined == 0 {
            return Ok(());
        } else if value.mark.fault.flaw() >= Flaw::NonCoherent {
            return Err(self.misuse(value.mark.fault, lane, "the store"));
        }
        if let Some(watch) = self.view(region).watch {
            watch.has_undefined_stores = true;
        }
        Ok(())
    }

    #[inline]
    pub(super) fn count_change(&mut self, region: Region) {
        match region {
            Region::Global(_) => self.run.changes.global += 1,
            Region::Shared(..) => self.run.changes.in_cluster += 1,
            Region::Local(_) | Region::Parameter(_) => self.run.local_changes += 1,
        }
    }
}
