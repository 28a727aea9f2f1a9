//! Addresses of functions and of the heap, which each executor chooses for itself. The program and
//! the comparison get the reference's, since no plain number is like those.

use std::borrow::Cow;
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use warpscope_interp::Reference;
use warpscope_launch::{ADDRESS_LIMIT, HeapBlock};

const WORD_BYTES: usize = 8;

type Word = [u8; WORD_BYTES];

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
    fn get(&self, word: Word) -> Option<Word> {
        let address = Some(u64::from_le_bytes(word)).filter(|&it| it >= ADDRESS_LIMIT)?;
        let (start, twin) = self.0.range(..=address).next_back()?;
        let offset = address - start;
        (offset <= twin.size_bytes).then(|| (twin.address + offset).to_le_bytes())
    }
}

/// How many of the bytes that lie at `address` come before the first aligned word.
fn unaligned(address: u64, bytes: &[u8]) -> usize {
    (address.wrapping_neg() as usize % WORD_BYTES).min(bytes.len())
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
                if self.on_emulator.get(own) != Some(*emulated) {
                    self.add(on_reference, u64::from_le_bytes(*emulated), 0);
                }
                *emulated = own;
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.on_emulator.0.is_empty()
    }

    pub fn for_emulator<'a>(&self, address: u64, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        if self.is_empty() {
            return bytes.into();
        }
        let mut translated = bytes.to_vec();
        for word in translated[unaligned(address, bytes)..].as_chunks_mut().0 {
            *word = self.on_emulator.get(*word).unwrap_or(*word);
        }
        translated.into()
    }

    /// `own` is what the reference holds there. A word that it holds too is a plain number.
    pub fn for_reference(&self, address: u64, own: &[u8], emulated: &mut [u8]) {
        let start = unaligned(address, own);
        let words = own[start..].as_chunks().0.iter().zip(emulated[start..].as_chunks_mut().0);
        for (&own, emulated) in words.filter(|(own, emulated)| own != emulated) {
            *emulated = match self.on_emulator.get(own) {
                Some(twin) if twin == *emulated => own,
                _ => self.on_reference.get(*emulated).unwrap_or(*emulated),
            };
        }
    }
}
