//! Addresses of functions and of the heap, which each executor chooses for itself. The program and
//! the comparison get the reference's, since no plain number is like those.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warpscope_interp::Reference;
use warpscope_launch::{ADDRESS_LIMIT, HeapBlock};

const WORD_BYTES: usize = 8;

#[derive(Default)]
pub(super) struct Aliases {
    on_emulator: Translation,
    on_reference: Translation,
}

/// From one executor's addresses to the other's. No address is ever used twice.
#[derive(Default)]
struct Translation(BTreeMap<u64, Twin>);

struct Twin {
    address: u64,
    size_bytes: u64,
}

impl Translation {
    /// A pointer just past the end of a block belongs to it.
    fn get(&self, address: u64) -> Option<u64> {
        let (start, twin) = self.0.range(..=address).next_back()?;
        (address - start <= twin.size_bytes).then(|| twin.address + (address - start))
    }

    /// Translates the aligned words among bytes that lie at `address`. `is_address` is asked about
    /// each that looks like one, by where it lies.
    fn apply(&self, address: u64, bytes: &mut [u8], is_address: impl Fn(u64, &[u8]) -> bool) {
        if self.0.is_empty() {
            return;
        }
        let skipped = (address.wrapping_neg() as usize % WORD_BYTES).min(bytes.len());
        let starts = (address + skipped as u64..).step_by(WORD_BYTES);
        for (start, word) in starts.zip(bytes[skipped..].as_chunks_mut().0) {
            let own = u64::from_le_bytes(*word);
            if own >= ADDRESS_LIMIT
                && let Some(twin) = self.get(own)
                && is_address(start, word)
            {
                *word = twin.to_le_bytes();
            }
        }
    }
}

impl Aliases {
    fn add(&mut self, on_reference: u64, on_emulator: u64, size_bytes: u64) {
        self.on_emulator.0.insert(on_reference, Twin { address: on_emulator, size_bytes });
        self.on_reference.0.insert(on_emulator, Twin { address: on_reference, size_bytes });
    }

    /// Pairs the blocks that each thread got in one launch, in the order in which it asked.
    pub fn pair_blocks(&mut self, of_reference: &[HeapBlock], of_emulator: &[HeapBlock]) {
        let mut by_thread: FxHashMap<u64, Vec<&HeapBlock>> = FxHashMap::default();
        for block in of_emulator.iter().rev() {
            by_thread.entry(block.thread).or_default().push(block);
        }
        for block in of_reference {
            let twin = by_thread.get_mut(&block.thread).and_then(Vec::pop);
            if let Some(twin) = twin.filter(|twin| twin.size_bytes == block.size_bytes) {
                self.add(block.address, twin.address, block.size_bytes);
            }
        }
    }

    /// Between launches, defined words differ only where they are such addresses. This gives
    /// `emulated` the reference's, from `own`.
    pub fn learn(&mut self, reference: &Reference, address: u64, own: &[u8], emulated: &mut [u8]) {
        if own == emulated {
            return;
        }
        let words = own.as_chunks().0.iter().zip(emulated.as_chunks_mut().0);
        for (start, (&own, emulated)) in (address..).step_by(WORD_BYTES).zip(words) {
            let on_reference = u64::from_le_bytes(own);
            let is_address = own != *emulated && on_reference >= ADDRESS_LIMIT;
            if is_address && reference.first_undefined(start..start + WORD_BYTES as u64).is_none() {
                let on_emulator = u64::from_le_bytes(std::mem::replace(emulated, own));
                if self.on_emulator.get(on_reference) != Some(on_emulator) {
                    self.add(on_reference, on_emulator, 0);
                }
            }
        }
    }

    pub fn for_emulator<'a>(&self, address: u64, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        let mut bytes = Cow::from(bytes);
        if !self.on_emulator.0.is_empty() {
            self.on_emulator.apply(address, bytes.to_mut(), |_, _| true);
        }
        bytes
    }

    /// A word that the reference holds too is a plain number.
    pub fn for_reference(&self, reference: &Reference, address: u64, bytes: &mut [u8]) {
        self.on_reference.apply(address, bytes, |start, word| !reference.holds(start, word));
    }
}
