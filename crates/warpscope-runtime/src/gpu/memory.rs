//! Allocations of every kind.
//!
//! Pinned and managed memory lies in the program, and the device holds a copy at the same address,
//! which is brought up to date around each launch.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use warpscope_launch::Allocation;

use super::handles::{Handle, Table};
use super::{DEFAULT_POOL, Gpu};
use crate::pages::{map_pages, retire};
use crate::program::{Mirror, Program};
use crate::status::{Outcome, Status};

/// Linux maps nothing of a program here.
pub const DEVICE_ADDRESSES: Range<u64> = 0x2000_0000_0000..0x4000_0000_0000;
/// The alignment of allocations and the least gap after one, so that an overrun hits no other.
pub const GRANULE_BYTES: u64 = 2 << 20;
/// The pool of the allocations that graphs make.
pub const GRAPH_POOL: Handle = Handle(0x300);
/// The most that is held in passing.
const CHUNK_BYTES: u64 = 1 << 20;
/// Larger pinned memory is mostly for staging, so kernels get it only once they have its address.
const MOST_EAGER_PINNED_BYTES: u64 = 1 << 20;

pub struct Memory {
    regions: BTreeMap<u64, Region>,
    /// The regions that lie in the program, and those of them that the device has.
    hidden: BTreeSet<u64>,
    pub mirrors: BTreeMap<u64, Mirror>,
    next_address: u64,
    made: u64,
    pub used_bytes: u64,
    pub pools: Table<Pool>,
    pub current_pool: Handle,
    pub reserved: BTreeMap<u64, u64>,
    pub physical: Table<Physical>,
}

#[derive(Clone, Copy)]
pub struct Region {
    pub address: u64,
    pub size_bytes: u64,
    pub kind: Kind,
    pub context: Handle,
    /// Counts from 1, in the order of allocation.
    pub number: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Device,
    Pooled(Handle),
    Mapped(Handle),
    Managed,
    ManagedVariable,
    Pinned { flags: u32 },
    Registered { flags: u32 },
}

#[derive(Default)]
pub struct Pool {
    pub used_bytes: u64,
    pub most_used_bytes: u64,
    pub attributes: HashMap<u32, u64>,
}

/// Memory of `cuMemCreate`, which keeps its bytes while it is not mapped.
pub struct Physical {
    pub size_bytes: u64,
    pub properties: [u64; 4],
    pub is_mapped: bool,
    pub is_released: bool,
    pub kept: Vec<u8>,
}

impl Default for Memory {
    fn default() -> Self {
        let mut pools = Table::new(Status::INVALID_VALUE);
        pools.insert_at(DEFAULT_POOL, Pool::default());
        pools.insert_at(GRAPH_POOL, Pool::default());
        Self {
            regions: BTreeMap::new(),
            hidden: BTreeSet::new(),
            mirrors: BTreeMap::new(),
            next_address: DEVICE_ADDRESSES.start,
            made: 0,
            used_bytes: 0,
            pools,
            current_pool: DEFAULT_POOL,
            reserved: BTreeMap::new(),
            physical: Table::new(Status::INVALID_VALUE),
        }
    }
}

impl Kind {
    pub fn is_in_program(self) -> bool {
        !matches!(self, Self::Device | Self::Pooled(_) | Self::Mapped(_))
    }

    pub fn is_managed(self) -> bool {
        matches!(self, Self::Managed | Self::ManagedVariable)
    }
}

impl Region {
    pub fn end(&self) -> u64 {
        self.address + self.size_bytes
    }

    pub fn name(&self) -> String {
        let kind = match self.kind {
            Kind::Managed | Kind::ManagedVariable => "managed allocation",
            Kind::Pinned { .. } | Kind::Registered { .. } => "pinned allocation",
            _ => "allocation",
        };
        format!("{kind} {}", self.number)
    }

    fn allocation(&self) -> Allocation {
        Allocation { name: self.name(), address: self.address, size_bytes: self.size_bytes }
    }
}

impl Memory {
    pub fn region(&self, address: u64) -> Option<Region> {
        self.overlapping(address..address.saturating_add(1))
    }

    /// The last region that shares a byte with the range.
    pub fn overlapping(&self, range: Range<u64>) -> Option<Region> {
        let (_, region) = self.regions.range(..range.end).next_back()?;
        (region.end() > range.start).then_some(*region)
    }

    pub fn regions(&self) -> impl Iterator<Item = Region> {
        self.regions.values().copied()
    }

    /// Addresses are never used again, so a pointer to freed memory stays bad.
    pub fn reserve(&mut self, size_bytes: u64, alignment_bytes: u64) -> Outcome<u64> {
        let room_bytes = DEVICE_ADDRESSES.end - self.next_address;
        let needed_bytes = size_bytes.saturating_add(alignment_bytes);
        Status::OUT_OF_MEMORY
            .unless(needed_bytes < room_bytes.saturating_sub(2 * GRANULE_BYTES))?;
        let address = self.next_address.next_multiple_of(alignment_bytes.max(GRANULE_BYTES));
        self.next_address = address + size_bytes + GRANULE_BYTES;
        Ok(address)
    }
}

impl Gpu {
    pub fn check_room(&self, size_bytes: u64) -> Outcome {
        let free_bytes = self.model.memory_bytes.saturating_sub(self.memory.used_bytes);
        Status::OUT_OF_MEMORY.unless(size_bytes <= free_bytes)
    }

    pub fn add_region(&mut self, range: Range<u64>, kind: Kind, context: Handle) -> Outcome {
        let size_bytes = range.end - range.start;
        self.memory.made += 1;
        let number = self.memory.made;
        let region = Region { address: range.start, size_bytes, kind, context, number };
        if kind.is_in_program() {
            self.memory.hidden.insert(region.address);
        } else {
            self.check_room(size_bytes)?;
            self.device.allocate_at(&region.allocation())?;
            self.memory.used_bytes += size_bytes;
        }
        if let Kind::Pooled(pool) = kind
            && let Ok(pool) = self.memory.pools.get_mut(pool)
        {
            pool.used_bytes += size_bytes;
            pool.most_used_bytes = pool.most_used_bytes.max(pool.used_bytes);
        }
        self.memory.regions.insert(region.address, region);
        Ok(())
    }

    pub fn remove_region(&mut self, program: &mut Program, region: Region) -> Outcome {
        self.memory.regions.remove(&region.address);
        if !self.memory.hidden.remove(&region.address) && region.kind != Kind::ManagedVariable {
            self.device.free(region.address)?;
        }
        if let Some(mirror) = self.memory.mirrors.remove(&region.address) {
            retire(program, mirror.seen, mirror.size_bytes)?;
        }
        if let Kind::Pooled(pool) = region.kind
            && let Ok(pool) = self.memory.pools.get_mut(pool)
        {
            pool.used_bytes -= region.size_bytes;
        }
        match region.kind {
            Kind::Managed | Kind::Pinned { .. } => {
                retire(program, region.address, region.size_bytes)?
            }
            Kind::Registered { .. } | Kind::ManagedVariable => {}
            _ => self.memory.used_bytes -= region.size_bytes,
        }
        Ok(())
    }

    /// Lets kernels use the region in the program that holds this address, if there is one.
    pub fn expose(&mut self, program: &mut Program, address: u64) -> Outcome {
        // A pointer just past the end is the only one that some kernels get.
        let region = self.memory.overlapping(address.saturating_sub(1)..address.saturating_add(1));
        let Some(region) = region.filter(|region| self.memory.hidden.remove(&region.address))
        else {
            return Ok(());
        };
        let seen = map_pages(program, None, region.size_bytes)?;
        let mirror = Mirror { live: region.address, seen, size_bytes: region.size_bytes };
        self.memory.mirrors.insert(region.address, mirror);
        if region.kind != Kind::ManagedVariable {
            self.device.allocate_at(&region.allocation())?;
        }
        // The device must hold what `seen` does; the program's own bytes come as changes.
        self.fill_line(region.address..region.end(), &[0])
    }

    /// Exposes each region to which these bytes hold a pointer.
    pub fn expose_pointed(&mut self, program: &mut Program, bytes: &[u8]) -> Outcome {
        let Some(&lowest) = self.memory.hidden.first() else { return Ok(()) };
        for &word in bytes.as_chunks().0 {
            let word = u64::from_le_bytes(word);
            if (lowest..warpscope_launch::ADDRESS_LIMIT).contains(&word) {
                self.expose(program, word)?;
            }
        }
        Ok(())
    }

    /// Gives the device what the program has stored since the last launch.
    pub fn update_mirrors(&mut self, program: &mut Program) -> Outcome {
        let hidden = self.memory.hidden.iter().filter_map(|&address| self.memory.region(address));
        let is_eager =
            |it: &Region| it.kind.is_managed() || it.size_bytes <= MOST_EAGER_PINNED_BYTES;
        for region in hidden.filter(is_eager).collect::<Vec<_>>() {
            self.expose(program, region.address)?;
        }
        let mut updated = 0;
        // What changed may point to more.
        while updated < self.memory.mirrors.len() {
            let mirrors: Vec<_> = self.memory.mirrors.values().copied().collect();
            updated = mirrors.len();
            for change in program.take_changes(&mirrors)? {
                self.device.write(change.address, &change.bytes)?;
                self.expose_pointed(program, &change.bytes)?;
            }
        }
        Ok(())
    }

    /// Writes a pattern over a range of device memory.
    pub fn fill_line(&mut self, range: Range<u64>, pattern: &[u8]) -> Outcome {
        let repeats = (range.end - range.start).min(CHUNK_BYTES) as usize / pattern.len();
        let filled = pattern.repeat(repeats);
        for piece in self.pieces(range) {
            self.device.write(piece.start, &filled[..(piece.end - piece.start) as usize])?;
        }
        Ok(())
    }

    /// Cuts a range into parts that are small, and that each lie in one mapping.
    pub fn pieces(&self, mut range: Range<u64>) -> Vec<Range<u64>> {
        let mut pieces = Vec::new();
        while !range.is_empty() {
            let region_end = self.memory.region(range.start).map_or(u64::MAX, |it| it.end());
            let end = range.end.min(region_end).min(range.start.saturating_add(CHUNK_BYTES));
            pieces.push(range.start..end);
            range.start = end;
        }
        pieces
    }
}
