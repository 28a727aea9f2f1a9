//! Loads and stores: by a whole warp at once where it stays in one piece of memory, else by lane.

use warpscope_launch::Stop;

use crate::core::Core;
use crate::lanes::{ALL_LANES, Lanes, lanes, members, select};
use crate::machine::bad_access;
use crate::memory::{Location, Space, offset_in_block};
use crate::register::{Address, Source};

/// The offsets of a warp's accesses from the start of a piece of memory, if all are aligned and
/// inside it.
#[inline(always)]
fn offsets_within<const BYTES: usize>(
    addresses: &Lanes<u64>,
    start: u64,
    size: usize,
) -> Option<Lanes<usize>> {
    let last = size.checked_sub(BYTES)? as u64;
    let offsets = lanes(|lane| addresses[lane].wrapping_sub(start));
    let mut strays = 0;
    for lane in 0..32 {
        strays |= (addresses[lane] % BYTES as u64) | u64::from(offsets[lane] > last);
    }
    (strays == 0).then(|| lanes(|lane| offsets[lane] as usize))
}

/// One of the words of an access. A narrow one is extended with zeros.
#[inline(always)]
fn word_of<const BYTES: usize>(bytes: &[u8], index: usize) -> u32 {
    let mut word = [0; 4];
    word[..BYTES.min(4)].copy_from_slice(&bytes[4 * index..][..BYTES.min(4)]);
    u32::from_le_bytes(word)
}

impl Core<'_> {
    #[inline(always)]
    pub fn addresses(&mut self, address: Address, space: Space) -> Lanes<u64> {
        let is_wide = space.is_wide();
        let base = self.read_sized(Source::Register(address.base), is_wide && !address.is_narrow);
        let uniform = self.read_sized(Source::Register(address.uniform), is_wide)[0];
        let common = uniform.wrapping_add_signed(address.offset);
        let shift = address.scale.trailing_zeros() % 32;
        let kept = if is_wide { u64::MAX } else { u32::MAX.into() };
        lanes(|lane| (base[lane] << shift).wrapping_add(common) & kept)
    }

    /// Idle lanes take the address of an active one, so that nothing after has to skip them.
    #[inline(always)]
    fn filled(&self, addresses: &Lanes<u64>) -> Lanes<u64> {
        if self.active == ALL_LANES {
            return *addresses;
        }
        select(self.active, addresses, &[addresses[self.first_lane()]; 32])
    }

    /// Loads `BYTES` in each active lane, into as many rows as that fills.
    #[inline(always)]
    pub fn gather<const BYTES: usize>(
        &mut self,
        space: Space,
        addresses: &Lanes<u64>,
        rows: &mut [Lanes<u32>],
    ) {
        let rows = &mut rows[..BYTES.div_ceil(4)];
        if self.gather_at_once::<BYTES>(space, &self.filled(addresses), rows).is_none() {
            self.gather_by_lane(space, addresses, BYTES, rows);
        }
    }

    #[inline(always)]
    fn gather_at_once<const BYTES: usize>(
        &mut self,
        space: Space,
        addresses: &Lanes<u64>,
        rows: &mut [Lanes<u32>],
    ) -> Option<()> {
        let (start, bytes) = match space.locate(addresses[0], self.rank) {
            Location::Global(address) => {
                let region = self.machine.global.touch(address)?;
                (region.address, &region.bytes)
            }
            Location::Shared { rank, offset } => {
                self.polls.has_read_shared = true;
                (addresses[0] - u64::from(offset), &self.machine.blocks.get(rank)?.shared)
            }
            Location::Local(offset) => {
                offsets_within::<BYTES>(addresses, addresses[0], BYTES).filter(|_| BYTES >= 4)?;
                for (index, row) in rows.iter_mut().enumerate() {
                    *row = *self.warp.local.word(offset + 4 * index as u32)?;
                }
                return Some(());
            }
        };
        let offsets = offsets_within::<BYTES>(addresses, start, bytes.len())?;
        for (lane, offset) in offsets.into_iter().enumerate() {
            let piece = bytes.get(offset..offset.wrapping_add(BYTES))?;
            for (index, row) in rows.iter_mut().enumerate() {
                row[lane] = word_of::<BYTES>(piece, index);
            }
        }
        Some(())
    }

    fn gather_by_lane(
        &mut self,
        space: Space,
        addresses: &Lanes<u64>,
        size: usize,
        rows: &mut [Lanes<u32>],
    ) {
        for lane in members(self.active) {
            let mut bytes = [0; 32];
            self.load_bytes(space, lane, addresses[lane], &mut bytes[..size]);
            for (index, row) in rows.iter_mut().enumerate() {
                row[lane] = word_of::<4>(&bytes, index);
            }
        }
    }

    /// Stores `BYTES` from each active lane. Where lanes collide, the highest wins.
    #[inline(always)]
    pub fn scatter<const BYTES: usize>(
        &mut self,
        space: Space,
        addresses: &Lanes<u64>,
        rows: &[Lanes<u32>],
    ) {
        let rows = &rows[..BYTES.div_ceil(4)];
        self.machine.note_change();
        if self.traced_lane.is_some()
            || self.scatter_at_once::<BYTES>(space, &self.filled(addresses), rows).is_none()
        {
            self.scatter_by_lane(space, addresses, BYTES, rows);
        }
    }

    #[inline(always)]
    fn scatter_at_once<const BYTES: usize>(
        &mut self,
        space: Space,
        addresses: &Lanes<u64>,
        rows: &[Lanes<u32>],
    ) -> Option<()> {
        let (offsets, bytes) = match space.locate(addresses[0], self.rank) {
            Location::Global(address) => {
                let region = self.machine.global.touch_to_store(address)?;
                let offsets =
                    offsets_within::<BYTES>(addresses, region.address, region.bytes.len())?;
                let lowest = offsets.into_iter().fold(usize::MAX, usize::min);
                let highest = offsets.into_iter().fold(0, usize::max);
                region
                    .admit_store(lowest..highest + BYTES)
                    .then_some((offsets, &mut region.bytes))?
            }
            Location::Shared { rank, offset } => {
                let bytes = &mut self.machine.blocks.get_mut(rank)?.shared;
                let start = addresses[0] - u64::from(offset);
                (offsets_within::<BYTES>(addresses, start, bytes.len())?, bytes)
            }
            Location::Local(offset) => {
                offsets_within::<BYTES>(addresses, addresses[0], BYTES).filter(|_| BYTES >= 4)?;
                for (index, row) in rows.iter().enumerate() {
                    let old = self.warp.local.word(offset + 4 * index as u32)?;
                    *old = select(self.active, row, old);
                }
                return Some(());
            }
        };
        for lane in members(self.active) {
            let piece = bytes.get_mut(offsets[lane]..offsets[lane].wrapping_add(BYTES))?;
            for (index, row) in rows.iter().enumerate() {
                let word = row[lane].to_le_bytes();
                piece[4 * index..][..BYTES.min(4)].copy_from_slice(&word[..BYTES.min(4)]);
            }
        }
        Some(())
    }

    fn scatter_by_lane(
        &mut self,
        space: Space,
        addresses: &Lanes<u64>,
        size: usize,
        rows: &[Lanes<u32>],
    ) {
        for lane in members(self.active) {
            let mut words = [[0; 4]; 8];
            for (word, row) in words.iter_mut().zip(rows) {
                *word = row[lane].to_le_bytes();
            }
            self.store_bytes(space, lane, addresses[lane], &words.as_flattened()[..size]);
        }
    }

    /// One lane's load of up to 16 bytes.
    #[inline]
    pub fn load(&mut self, space: Space, lane: usize, address: u64, size: usize) -> u128 {
        let mut bytes = [0; 16];
        self.load_bytes(space, lane, address, &mut bytes[..size]);
        u128::from_le_bytes(bytes)
    }

    /// Halts if a store to the block's shared memory would.
    #[inline]
    pub fn check_shared_store(&mut self, lane: usize, address: u64, size: usize) {
        let offset = offset_in_block(address) as usize;
        if offset & (size - 1) != 0 || offset + size > self.machine.blocks[self.rank].shared.len() {
            let location = Space::Shared.locate(address, self.rank);
            self.report_in::<()>(lane, Err(bad_access("write", location, size)));
        }
    }

    /// The second half of an atomic, which read `old`.
    pub fn update(&mut self, space: Space, lane: usize, address: u64, old: &[u8], new: &[u8]) {
        let location = space.locate(address, self.rank);
        let changes = self.machine.changes;
        if let Location::Global(address) = location {
            let updated = self.machine.global.update(address, old, new);
            self.report_in(lane, updated.ok_or_else(|| bad_access("write", location, new.len())));
            self.trace_store(lane, location, new);
        } else {
            self.store_bytes(space, lane, address, new);
        }
        // A lock that is found taken is written too, which must wake no one.
        self.machine.changes = changes.wrapping_add((old != new).into());
    }

    fn load_bytes(&mut self, space: Space, lane: usize, address: u64, bytes: &mut [u8]) {
        let location = space.locate(address, self.rank);
        let size = bytes.len();
        let loaded = match location {
            _ if address & (size as u64 - 1) != 0 => Err(bad_access("read", location, size)),
            Location::Global(address) => self.machine.read_global(address, bytes),
            Location::Shared { rank, offset } => {
                self.polls.has_read_shared = true;
                self.machine.shared(rank, offset, size).map(|it| bytes.copy_from_slice(it))
            }
            Location::Local(offset) => (offset..).zip(bytes).try_for_each(|(offset, byte)| {
                let word = self.warp.local.word(offset);
                let word = word.ok_or_else(|| bad_access("read", location, size))?[lane];
                *byte = word.to_le_bytes()[offset as usize % 4];
                Ok(())
            }),
        };
        self.report_in(lane, loaded);
    }

    fn store_bytes(&mut self, space: Space, lane: usize, address: u64, bytes: &[u8]) {
        let location = space.locate(address, self.rank);
        let size = bytes.len();
        let stored: Result<(), Stop> = match location {
            _ if address & (size as u64 - 1) != 0 => Err(bad_access("write", location, size)),
            Location::Global(address) => self.machine.write_global(address, bytes),
            Location::Shared { rank, offset } => {
                self.machine.shared_mut(rank, offset, size).map(|it| it.copy_from_slice(bytes))
            }
            Location::Local(offset) => (offset..).zip(bytes).try_for_each(|(offset, &byte)| {
                let word = self.warp.local.word(offset);
                let word = &mut word.ok_or_else(|| bad_access("write", location, size))?[lane];
                let shift = 8 * (offset % 4);
                *word = *word & !(0xff << shift) | u32::from(byte) << shift;
                Ok(())
            }),
        };
        self.report_in(lane, stored);
        self.trace_store(lane, location, bytes);
    }

    fn trace_store(&mut self, lane: usize, location: Location, bytes: &[u8]) {
        if self.traced_lane != Some(lane) {
            return;
        }
        let word = |bytes: &[u8]| bytes.iter().rev().fold(0, |word, &it| word << 8 | u32::from(it));
        self.stored.words.extend(bytes.chunks(4).map(word));
        if let Location::Global(address) = location {
            self.stored.global_address = Some(address);
        }
    }
}
