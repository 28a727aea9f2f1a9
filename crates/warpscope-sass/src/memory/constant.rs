//! The constant banks, as one launch sees them.

use std::sync::Arc;

/// Those of the hardware.
const BANKS: usize = 18;
/// The one with the `.const` variables.
pub(crate) const USER_BANK: usize = 3;
/// One more, of the emulator's own, with the addresses that a loader would write into the code.
pub(crate) const LINKED_BANK: usize = BANKS;
pub(crate) const BANK_BYTES: usize = 1 << 16;

#[derive(Default)]
pub(crate) struct Constants {
    pub banks: Vec<Arc<[u8]>>,
    /// For each word of bank 0 before the parameters, whether the emulator knows what it holds.
    pub is_modelled: Vec<bool>,
}

impl Constants {
    /// Up to four bytes. `None` for a constant of the driver that is not modelled.
    #[inline]
    pub fn read(&self, bank: usize, offset: u32, size: usize) -> Option<u32> {
        // Addresses wrap: ptxas reaches the upper half of a bank with negative offsets.
        let offset = offset as usize % BANK_BYTES;
        if bank == 0 && self.is_modelled.get(offset / 4) == Some(&false) {
            return None;
        }
        // Past the end of a bank, the hardware reads zeros.
        let rest = self.banks.get(bank).and_then(|bytes| bytes.get(offset..)).unwrap_or_default();
        let word = match rest.first_chunk() {
            Some(&bytes) => u32::from_le_bytes(bytes),
            None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte)),
        };
        Some(word & u32::MAX >> (32 - 8 * size))
    }
}
