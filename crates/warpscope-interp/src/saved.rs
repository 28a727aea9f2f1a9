//! Copies of whole allocations, with what is open about their bytes.

use crate::device::Reference;
use crate::memory::Storage;

/// What an allocation held.
pub struct Saved {
    address: u64,
    storage: Storage,
    offsets: std::ops::Range<usize>,
}

impl Saved {
    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn bytes(&self) -> &[u8] {
        self.storage.bytes(self.offsets.clone())
    }
}

impl Reference {
    /// `None` unless an allocation starts at the address.
    pub fn save(&self, address: u64) -> Option<Saved> {
        let region = self.global.get(address)?;
        Some(Saved { address, storage: region.storage.clone(), offsets: region.offsets() })
    }

    /// Whether the allocation is as it was. This may say no where only stale marks differ.
    pub fn matches(&self, saved: &Saved) -> bool {
        self.global.get(saved.address).is_some_and(|region| region.storage == saved.storage)
    }

    /// The allocation must be the one that was saved, and still live.
    pub fn restore(&mut self, saved: &Saved) {
        if let Some(region) = self.global.get_mut(saved.address) {
            region.storage.clone_from(&saved.storage);
        }
    }

    /// Whether memory holds exactly these bytes, all of them fixed.
    pub fn holds(&self, address: u64, bytes: &[u8]) -> bool {
        self.global.holding(address, bytes.len() as u64).is_ok_and(|(region, offsets)| {
            region.storage.bytes(offsets.clone()) == bytes && region.storage.is_plain(offsets)
        })
    }
}
