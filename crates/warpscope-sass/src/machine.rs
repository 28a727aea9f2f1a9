//! What lies outside a warp: the device's memory, and the cluster that is running.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use warpscope_launch::{HeapBlock, Printed, Stop, StopKind};

use crate::lanes::{Lanes, members};
use crate::memory::{Constants, Global, Location, window};
use crate::shape::Shape;
use crate::units::{BlockUnits, ClusterUnits};

/// Past this, the oldest completes, so that an endless loop does not fill the host's memory.
const MOST_DEFERRED: usize = 1 << 14;

/// An asynchronous operation, to be carried out when something waits for it.
pub(crate) type Work = Box<dyn FnOnce(&mut Machine) -> Result<(), Stop> + Send>;

#[derive(Default)]
pub(crate) struct Block {
    /// Its place in the grid.
    pub index: [u32; 3],
    pub shared: Vec<u8>,
    /// By warp, the lanes that have not exited.
    pub live_lanes: [u32; 32],
    pub units: BlockUnits,
}

/// The fields of [`Machine`] that belong to a cluster, while another runs.
#[derive(Default)]
pub(crate) struct Suspended {
    pub blocks: Vec<Block>,
    units: ClusterUnits,
    deferred: VecDeque<(u64, Work)>,
}

/// What `malloc` has handed out.
#[derive(Default)]
pub(crate) struct Heap {
    pub live_bytes: u64,
    pub next_offset: u64,
    /// By this launch.
    pub allocated: Vec<HeapBlock>,
}

#[derive(Default)]
pub(crate) struct Machine {
    pub global: Global,
    pub heap: Heap,
    pub constants: Constants,
    pub shape: Shape,
    /// False if the process has told the CPU to flush subnormals, or to round another way.
    pub has_ieee_host: bool,
    /// Counts whatever a thread may be waiting for.
    pub changes: u64,
    /// It advances only as it is read.
    pub clock: u64,
    pub printed: Vec<Printed>,
    pub printed_bytes: usize,
    /// By rank.
    pub blocks: Vec<Block>,
    pub units: ClusterUnits,
    deferred: VecDeque<(u64, Work)>,
}

/// What a warp's `LDGSTS` has read, on its way to shared memory.
pub(crate) struct AsyncCopy {
    pub rank: usize,
    pub lanes: u32,
    pub offsets: Lanes<u32>,
    pub size: usize,
    pub values: Box<Lanes<[u8; 16]>>,
}

#[cold]
pub(crate) fn bad_access(verb: &str, location: Location, size: usize) -> Stop {
    if matches!(location, Location::Global(window::DRIVER..window::CODE)) {
        return Stop::new(StopKind::Unsupported, "a variable that the cubin does not define");
    }
    Stop::new(StopKind::Fault, format!("cannot {verb} {size} bytes at {location}"))
}

impl Machine {
    /// Swaps the running cluster for another.
    pub fn exchange(&mut self, other: &mut Suspended) {
        std::mem::swap(&mut self.blocks, &mut other.blocks);
        std::mem::swap(&mut self.units, &mut other.units);
        std::mem::swap(&mut self.deferred, &mut other.deferred);
    }

    /// Wakes the threads that wait, to look again.
    #[inline(always)]
    pub fn note_change(&mut self) {
        self.changes = self.changes.wrapping_add(1);
    }

    #[inline]
    pub fn shared(&self, rank: usize, offset: u32, size: usize) -> Result<&[u8], Stop> {
        let rest = self.blocks.get(rank).and_then(|block| block.shared.get(offset as usize..));
        let bytes = rest.and_then(|rest| rest.get(..size));
        bytes.ok_or_else(|| bad_access("read", Location::Shared { rank, offset }, size))
    }

    #[inline]
    pub fn shared_mut(&mut self, rank: usize, offset: u32, size: usize) -> Result<&mut [u8], Stop> {
        self.note_change();
        let rest = self.blocks.get_mut(rank).and_then(|it| it.shared.get_mut(offset as usize..));
        let bytes = rest.and_then(|rest| rest.get_mut(..size));
        bytes.ok_or_else(|| bad_access("write", Location::Shared { rank, offset }, size))
    }

    #[inline]
    pub fn read_global(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop> {
        let loaded = self.global.load(address, bytes);
        loaded.ok_or_else(|| bad_access("read", Location::Global(address), bytes.len()))
    }

    #[inline]
    pub fn write_global(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop> {
        self.note_change();
        let stored = self.global.store(address, bytes);
        stored.ok_or_else(|| bad_access("write", Location::Global(address), bytes.len()))
    }

    /// Leaves work until its tag is completed, or until the cluster cannot go on without it.
    pub fn defer(&mut self, tag: u64, work: Work) {
        self.note_change();
        self.deferred.push_back((tag, work));
    }

    /// Does the work with these tags, in order.
    pub fn complete(&mut self, tags: RangeInclusive<u64>) -> Result<(), Stop> {
        while self.complete_first(tags.clone())? {}
        Ok(())
    }

    /// Does the oldest work with one of these tags, and says whether there was any.
    pub fn complete_first(&mut self, tags: RangeInclusive<u64>) -> Result<bool, Stop> {
        let position = self.deferred.iter().position(|(tag, _)| tags.contains(tag));
        position.map_or(Ok(false), |position| self.complete_at(position))
    }

    pub fn complete_oldest(&mut self) -> Result<bool, Stop> {
        self.complete_at(0)
    }

    pub fn complete_all(&mut self) -> Result<(), Stop> {
        while self.complete_oldest()? {}
        Ok(())
    }

    pub fn complete_excess(&mut self) -> Result<(), Stop> {
        while self.deferred.len() > MOST_DEFERRED {
            self.complete_oldest()?;
        }
        Ok(())
    }

    fn complete_at(&mut self, position: usize) -> Result<bool, Stop> {
        let Some((_, work)) = self.deferred.remove(position) else { return Ok(false) };
        self.note_change();
        work(self).map(|()| true)
    }
}

impl AsyncCopy {
    pub fn land(&self, machine: &mut Machine) -> Result<(), Stop> {
        for lane in members(self.lanes) {
            let bytes = machine.shared_mut(self.rank, self.offsets[lane], self.size)?;
            bytes.copy_from_slice(&self.values[lane][..self.size]);
        }
        Ok(())
    }
}
