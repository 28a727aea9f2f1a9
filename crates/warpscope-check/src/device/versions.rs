//! Names for the contents of allocations, so that a launch can be seen to start from the same.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use warpscope_interp::{Reference, Saved};
use warpscope_launch::{Device as _, Stop};
use warpscope_sass::Emulator;

/// Of all copies together.
pub(super) const MOST_KEPT_BYTES: u64 = 256 << 20;
const MOST_KEPT_COPIES: usize = 256;
/// A loop of a few kernels takes one allocation through so many states.
const MOST_COPIES_OF_ONE: usize = 4;

/// Stands for one content of one allocation, on both executors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Version(u64);

struct Kept {
    version: Version,
    saved: Arc<Saved>,
}

#[derive(Default)]
pub(super) struct Versions {
    /// By address. An allocation that has changed since it was last asked about has none.
    current: BTreeMap<u64, Version>,
    /// What allocations hold for the program, and the executors have yet to be given.
    pending: BTreeMap<u64, Arc<Saved>>,
    /// The oldest first.
    kept: VecDeque<Kept>,
    made: u64,
}

impl Versions {
    pub fn current(&self, address: u64) -> Option<Version> {
        self.current.get(&address).copied()
    }

    /// A version that nothing else has.
    pub fn fresh(&mut self) -> Version {
        self.made += 1;
        Version(self.made)
    }

    pub fn identify(
        &mut self,
        reference: &Reference,
        emulator: &mut Emulator,
        address: u64,
    ) -> Version {
        if let Some(version) = self.current(address) {
            return version;
        }
        let mut copies = self.kept.iter().filter(|it| it.saved.address() == address);
        let same = copies.find(|it| reference.matches(&it.saved) && holds(emulator, &it.saved));
        let version = same.map(|it| it.version).unwrap_or_else(|| self.fresh());
        self.current.insert(address, version);
        version
    }

    /// Keeps a copy of an allocation that has been identified, to know it again or go back to it.
    pub fn keep(&mut self, reference: &Reference, emulator: &mut Emulator, address: u64) {
        let Some(version) = self.current(address) else { return };
        if self.is_kept(version) || self.pending.contains_key(&address) {
            return;
        }
        // The two differ where they hold addresses of their own, and one copy cannot serve both.
        let Some(saved) = reference.save(address).filter(|it| holds(emulator, it)) else { return };
        let is_own = |it: &Kept| it.saved.address() == address;
        if self.kept.iter().filter(|it| is_own(it)).count() >= MOST_COPIES_OF_ONE
            && let Some(oldest) = self.kept.iter().position(is_own)
        {
            self.kept.remove(oldest);
        }
        self.kept.push_back(Kept { version, saved: saved.into() });
        while self.kept.len() > MOST_KEPT_COPIES || self.kept_bytes() > MOST_KEPT_BYTES {
            self.kept.pop_front();
        }
    }

    fn kept_bytes(&self) -> u64 {
        self.kept.iter().map(|it| it.saved.bytes().len() as u64).sum()
    }

    pub fn is_kept(&self, version: Version) -> bool {
        self.kept.iter().any(|it| it.version == version)
    }

    /// Gives an allocation a content that is kept. No byte moves until something needs it.
    pub fn go_back(&mut self, version: Version) {
        let Some(Kept { saved, .. }) = self.kept.iter().find(|it| it.version == version) else {
            return;
        };
        if self.current.insert(saved.address(), version) != Some(version) {
            self.pending.insert(saved.address(), saved.clone());
        }
    }

    /// Brings the executors up to date.
    pub fn flush(
        &mut self,
        reference: &mut Reference,
        emulator: &mut Emulator,
    ) -> Result<(), Stop> {
        while let Some((address, saved)) = self.pending.pop_first() {
            reference.restore(&saved);
            emulator.write(address, saved.bytes())?;
        }
        Ok(())
    }

    /// Says that an allocation may have changed. Nothing may be pending.
    pub fn invalidate(&mut self, address: u64) {
        self.current.remove(&address);
    }

    pub fn invalidate_all(&mut self) {
        self.current.clear();
    }

    /// For an allocation that is freed.
    pub fn forget(&mut self, address: u64) {
        self.current.remove(&address);
        self.pending.remove(&address);
        self.kept.retain(|it| it.saved.address() != address);
    }
}

fn holds(emulator: &mut Emulator, saved: &Saved) -> bool {
    emulator.holds(saved.address(), saved.bytes())
}
