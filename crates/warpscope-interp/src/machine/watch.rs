//! What a launch keeps beside each allocation that its threads share, and how it names a byte.

use rustc_hash::FxHashMap;

use super::sums::Sums;
use crate::layout::SHARED_RANK_SHIFT;
use crate::memory::{Contents, PAGE_BYTES, Snapshot, Storage};
use crate::race::{History, Releases};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Region {
    /// By its first address.
    Global(u64),
    /// By the rank of the block and the index of the variable.
    Shared(u32, u32),
    /// By the index of the frame in the warp.
    Local(usize),
    Parameter(usize),
}

/// A byte that has been found to lie in an allocation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Location {
    pub(super) region: Region,
    /// In the region's storage.
    pub(super) offset: usize,
    /// In its own state space.
    pub address: u64,
}

/// What `cp.async` has read, and has not yet made visible.
pub(crate) struct PendingCopy {
    pub(super) to: Location,
    pub(super) contents: Contents,
    pub(super) lane: usize,
    /// How many groups the thread had committed before it.
    pub(super) group: u32,
    pub(super) operation: u32,
}

pub(crate) struct Watch {
    pub history: History,
    pub(super) releases: Releases,
    pub(super) sums: Sums,
    /// Each global page that has been stored to, as it was before, for a launch that runs again.
    pub originals: FxHashMap<usize, Snapshot>,
    last_saved: Option<usize>,
    pub has_undefined_stores: bool,
    pub is_read: bool,
}

impl Region {
    pub fn is_global(self) -> bool {
        matches!(self, Self::Global(_))
    }

    pub fn is_shared_by_threads(self) -> bool {
        matches!(self, Self::Global(_) | Self::Shared(..))
    }
}

impl Location {
    pub fn after(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes, address: self.address + bytes as u64, ..self }
    }

    /// For shared memory, the rank of the block in its cluster and the address in that block.
    pub fn shared(self) -> Option<(usize, u32)> {
        let Region::Shared(rank, _) = self.region else { return None };
        Some((rank as usize, (self.address % (1 << SHARED_RANK_SHIFT)) as u32))
    }

    /// For shared memory, the same bytes in another block of the cluster.
    pub fn in_block(self, rank: usize) -> Self {
        let Region::Shared(_, variable) = self.region else { return self };
        Self { region: Region::Shared(rank as u32, variable), ..self }
    }

    pub fn is_global(self) -> bool {
        self.region.is_global()
    }
}

impl Watch {
    pub(super) fn new(history: History) -> Self {
        Self {
            history,
            releases: Releases::default(),
            sums: Sums::default(),
            originals: FxHashMap::default(),
            last_saved: None,
            has_undefined_stores: false,
            is_read: false,
        }
    }

    /// To be called before a global byte changes.
    #[inline]
    pub(super) fn save(&mut self, storage: &Storage, offset: usize) {
        let page = offset / PAGE_BYTES;
        if self.last_saved.replace(page) != Some(page) {
            self.originals.entry(page).or_insert_with(|| storage.snapshot(page));
        }
    }
}
