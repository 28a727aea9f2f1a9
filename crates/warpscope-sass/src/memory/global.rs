//! Global memory: allocations at any addresses, and what a launch did to them.

use std::collections::BTreeMap;
use std::ops::Range;

use warpscope_launch::{ADDRESS_LIMIT, Stop, StopKind};

use super::space::window;

/// The driver rounds allocations to this, and ptxas relies on it when it widens an access.
const GRANULE_BYTES: u64 = 256;
/// A kernel's inner loop seldom uses more buffers than this.
const RECENT: usize = 4;

#[derive(Default)]
pub(crate) struct Region {
    pub address: u64,
    pub bytes: Vec<u8>,
    is_read_only: bool,
    is_touched: bool,
    is_read: bool,
    /// Covers the offsets that this launch has stored to.
    written: Option<Range<usize>>,
}

#[derive(Default)]
pub(crate) struct Global {
    regions: Vec<Region>,
    /// This and the following fields hold indices of regions.
    by_address: BTreeMap<u64, usize>,
    unused: Vec<usize>,
    touched: Vec<usize>,
    recent: [usize; RECENT],
}

/// What a launch did to the caller's allocations.
#[derive(Default)]
pub(crate) struct Usage {
    pub written: Vec<Range<u64>>,
    pub touched: Vec<u64>,
    pub read: Vec<u64>,
    pub has_heap: bool,
}

impl Region {
    #[inline]
    fn holds(&self, address: u64) -> bool {
        address.wrapping_sub(self.address) < self.bytes.len() as u64
    }

    fn end(&self) -> u64 {
        self.address + self.bytes.len() as u64
    }

    /// Notes a store. False if the region takes none.
    #[inline]
    pub fn admit_store(&mut self, offsets: Range<usize>) -> bool {
        let written = self.written.get_or_insert(offsets.clone());
        *written = written.start.min(offsets.start)..written.end.max(offsets.end);
        !self.is_read_only
    }
}

/// Zeros that the system supplies only as they are touched.
fn zeroed(size_bytes: u64) -> Result<Vec<u8>, Stop> {
    // Only this call can fail softly, and only the macro asks for zero pages.
    let fits = |&size: &usize| Vec::<u8>::new().try_reserve_exact(size).is_ok();
    let size = usize::try_from(size_bytes).ok().filter(fits).ok_or_else(|| {
        Stop::new(StopKind::Machine, format!("there is no memory for {size_bytes} bytes"))
    })?;
    Ok(vec![0; size])
}

impl Global {
    /// The new allocation holds zeros.
    pub fn allocate(&mut self, address: u64, size_bytes: u64) -> Result<(), Stop> {
        let last = address.saturating_add(size_bytes.saturating_sub(1));
        let earlier = self.at_or_below(last).map(|index| &self.regions[index]);
        if earlier.is_some_and(|it| it.address >= address || it.end() > address) {
            let message = format!("{size_bytes} bytes at {address:#x} overlap another allocation");
            return Err(Stop::new(StopKind::BadLaunch, message));
        }
        self.insert(Region { address, bytes: zeroed(size_bytes)?, ..Region::default() });
        Ok(())
    }

    /// For the caller of the device, who may not use the emulator's own addresses.
    pub fn allocate_for_host(&mut self, address: u64, size_bytes: u64) -> Result<(), Stop> {
        if address.saturating_add(size_bytes.max(1)) > ADDRESS_LIMIT {
            let message = format!("{size_bytes} bytes at {address:#x} pass the highest address");
            return Err(Stop::new(StopKind::BadLaunch, message));
        }
        self.allocate(address, size_bytes)
    }

    /// Shows constants at an address, in the place of whatever was shown there.
    pub fn show(&mut self, address: u64, bytes: &[u8]) {
        self.free(address);
        self.insert(Region {
            address,
            bytes: bytes.into(),
            is_read_only: true,
            ..Region::default()
        });
    }

    fn insert(&mut self, region: Region) {
        let index = self.unused.pop().unwrap_or_else(|| {
            self.regions.push(Region::default());
            self.regions.len() - 1
        });
        self.by_address.insert(region.address, index);
        self.regions[index] = region;
    }

    /// Gives the size of the allocation that started there.
    pub fn free(&mut self, address: u64) -> Option<u64> {
        let index = self.by_address.remove(&address)?;
        self.unused.push(index);
        Some(std::mem::take(&mut self.regions[index]).bytes.len() as u64)
    }

    fn at_or_below(&self, address: u64) -> Option<usize> {
        self.by_address.range(..=address).next_back().map(|(_, &index)| index)
    }

    /// The region that holds a range, and the offsets there.
    fn find(&self, address: u64, size_bytes: u64) -> Result<(usize, Range<usize>), Stop> {
        let found = self.at_or_below(address).and_then(|index| {
            let region = &self.regions[index];
            let start = address - region.address;
            let end =
                start.checked_add(size_bytes).filter(|&end| end <= region.bytes.len() as u64)?;
            Some((index, start as usize..end as usize))
        });
        found.ok_or_else(|| {
            let message = format!("{size_bytes} bytes at {address:#x} are not in one allocation");
            Stop::new(StopKind::BadLaunch, message)
        })
    }

    /// For the host, whose accesses are not noted.
    pub fn bytes(&mut self, address: u64, size: usize) -> Result<&mut [u8], Stop> {
        let (index, offsets) = self.find(address, size as u64)?;
        Ok(&mut self.regions[index].bytes[offsets])
    }

    pub fn copy(&mut self, to: u64, from: u64, size_bytes: u64) -> Result<(), Stop> {
        let (target, written) = self.find(to, size_bytes)?;
        let (source, read) = self.find(from, size_bytes)?;
        match self.regions.get_disjoint_mut([target, source]) {
            Ok([target, source]) => target.bytes[written].copy_from_slice(&source.bytes[read]),
            Err(_) => self.regions[target].bytes.copy_within(read, written.start),
        }
        Ok(())
    }

    /// For a kernel: the region that holds a byte.
    #[inline]
    pub fn touch(&mut self, address: u64) -> Option<&mut Region> {
        let region = self.touch_to_store(address)?;
        region.is_read = true;
        Some(region)
    }

    #[inline]
    pub fn touch_to_store(&mut self, address: u64) -> Option<&mut Region> {
        let holds = |index: &usize| self.regions.get(*index).is_some_and(|it| it.holds(address));
        let index = match self.recent.into_iter().find(holds) {
            Some(index) => index,
            None => {
                let index = self.at_or_below(address).filter(holds)?;
                self.recent.rotate_right(1);
                self.recent[0] = index;
                index
            }
        };
        let region = &mut self.regions[index];
        if !std::mem::replace(&mut region.is_touched, true) {
            self.touched.push(index);
        }
        Some(region)
    }

    fn is_padding(&self, address: u64) -> bool {
        let start = address - address % GRANULE_BYTES;
        let nearest = self.at_or_below(start + (GRANULE_BYTES - 1));
        nearest.is_some_and(|index| self.regions[index].end() > start)
    }

    /// For a kernel. The padding around an allocation reads as zeros.
    #[inline]
    pub fn load(&mut self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let whole = self.touch(address).and_then(|region| {
            region.bytes[(address - region.address) as usize..].get(..bytes.len())
        });
        if let Some(whole) = whole {
            bytes.copy_from_slice(whole);
            return Some(());
        }
        for (index, byte) in bytes.iter_mut().enumerate() {
            let address = address.checked_add(index as u64)?;
            *byte = match self.touch(address) {
                Some(region) => region.bytes[(address - region.address) as usize],
                None => self.is_padding(address).then_some(0)?,
            };
        }
        Some(())
    }

    /// For a kernel. The bytes must lie in one allocation.
    #[inline]
    pub fn store(&mut self, address: u64, bytes: &[u8]) -> Option<()> {
        let region = self.touch_to_store(address)?;
        let start = (address - region.address) as usize;
        let offsets = start..start + bytes.len();
        let is_allowed = offsets.end <= region.bytes.len() && region.admit_store(offsets.clone());
        is_allowed.then(|| region.bytes[offsets].copy_from_slice(bytes))
    }

    /// For an atomic, which ptxas widens to a word: the bytes that it leaves as they were may be
    /// padding, or a neighbour's.
    pub fn update(&mut self, address: u64, old: &[u8], new: &[u8]) -> Option<()> {
        if self.store(address, new).is_some() {
            return Some(());
        }
        let mut is_allocated = false;
        for (index, (old, new)) in old.iter().zip(new).enumerate() {
            let address = address + index as u64;
            is_allocated |= self.touch(address).is_some();
            if old != new {
                self.store(address, &[*new])?;
            }
        }
        is_allocated.then_some(())
    }

    /// What has been used since the last call.
    pub fn take_usage(&mut self) -> Usage {
        let mut usage = Usage::default();
        for index in self.touched.drain(..) {
            let region = &mut self.regions[index];
            let written = region.written.take();
            let is_read = std::mem::take(&mut region.is_read);
            usage.has_heap |= (window::HEAP..window::DRIVER).contains(&region.address);
            if std::mem::take(&mut region.is_touched) && region.address < ADDRESS_LIMIT {
                let at = |offset: usize| region.address + offset as u64;
                usage.touched.push(region.address);
                usage.read.extend(is_read.then_some(region.address));
                usage.written.extend(written.map(|offsets| at(offsets.start)..at(offsets.end)));
            }
        }
        usage.written.sort_unstable_by_key(|range| range.start);
        usage.touched.sort_unstable();
        usage
    }
}
