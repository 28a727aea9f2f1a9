//! Copies and fills, and the program's mistakes in them.

use std::ops::Range;

use super::Gpu;
use super::memory::{DEVICE_ADDRESSES, Kind};
use super::work::{Extent, Fill, Rows, Transfer};
use crate::program::Program;
use crate::status::{Failure, Outcome, Status};

/// Padding never covers a whole aligned word of this size, unless a type asks for more alignment.
const WORD_BYTES: u64 = 8;
/// Padding recurs in each element. Holes further apart than this are elements that were missed.
const LARGEST_STRUCT_BYTES: u64 = 256;

#[derive(Clone, Copy, PartialEq)]
enum Side {
    Device,
    Program,
}

impl Gpu {
    pub fn is_device_address(&self, address: u64) -> bool {
        match self.memory.region(address) {
            Some(region) => !region.kind.is_in_program(),
            None => {
                DEVICE_ADDRESSES.contains(&address) || self.device.allocation(address).is_some()
            }
        }
    }

    /// Where a box lies, once it is known to fit there.
    fn locate(&self, rows: Rows, extent: Extent) -> Outcome<Side> {
        let is_wide_enough = extent.width_bytes <= rows.pitch_bytes;
        Status::INVALID_PITCH.unless(is_wide_enough || (extent.height, extent.depth) == (1, 1))?;
        Status::INVALID_VALUE.unless(extent.height <= rows.rows_per_slice || extent.depth == 1)?;
        let Rows { address, .. } = rows;
        let side = if self.is_device_address(address) { Side::Device } else { Side::Program };
        let (name, room) = match (self.memory.region(address), self.device.allocation(address)) {
            (Some(region), _) => {
                (region.name(), region.address..self.end_of_mappings(region.end()))
            }
            (_, Some(it)) => (it.name.clone(), it.address..it.address + it.size_bytes),
            _ if side == Side::Device => {
                let reason =
                    format!("{address:#x} was freed, or lies past the end of an allocation");
                return Err(Failure::Undefined(reason));
            }
            _ if rows.must_be_device => {
                return Err(Status::INVALID_VALUE.because("a pointer is not to device memory"));
            }
            _ => return Ok(side),
        };
        if rows.end(extent) <= room.end {
            return Ok(side);
        }
        let reason = format!(
            "{} bytes at offset {} go past the end of {name}, which has {}",
            rows.end(extent) - address,
            address - room.start,
            room.end - room.start
        );
        Err(Failure::Undefined(reason))
    }

    /// Mappings that touch are one array to the program.
    fn end_of_mappings(&self, mut end: u64) -> u64 {
        while let Some(next) =
            self.memory.region(end).filter(|it| matches!(it.kind, Kind::Mapped(_)))
        {
            end = next.end();
        }
        end
    }

    pub(super) fn copy(
        &mut self,
        program: &mut Program,
        call: &str,
        transfer: Transfer,
    ) -> Outcome {
        let Transfer { to, from, extent } = transfer;
        if extent.is_empty() {
            return Ok(());
        }
        let source = self.locate(from, extent)?;
        let destination = self.locate(to, extent)?;
        for (to, from) in to.addresses(extent).zip(from.addresses(extent)) {
            let row = from..from.saturating_add(extent.width_bytes);
            if (source, destination) == (Side::Device, Side::Program) {
                self.check_defined(call, row.clone())?;
            }
            for piece in self.pieces(row) {
                let start = to.saturating_add(piece.start - from);
                for part in self.pieces(start..start.saturating_add(piece.end - piece.start)) {
                    let from = piece.start + (part.start - start);
                    self.copy_piece(program, (source, from), (destination, part))?;
                }
            }
        }
        Ok(())
    }

    fn copy_piece(
        &mut self,
        program: &mut Program,
        (source, from): (Side, u64),
        (destination, to): (Side, Range<u64>),
    ) -> Outcome {
        let size_bytes = to.end - to.start;
        if (source, destination) == (Side::Device, Side::Device) {
            return Ok(self.device.copy(to.start, from, size_bytes)?);
        }
        let mut bytes = vec![0; size_bytes as usize];
        match source {
            Side::Device => self.device.read(from, &mut bytes)?,
            Side::Program => program.read(from, &mut bytes)?,
        }
        match destination {
            Side::Device => {
                self.device.write(to.start, &bytes)?;
                self.expose_pointed(program, &bytes)
            }
            Side::Program => program.write(to.start, &bytes),
        }
    }

    pub(super) fn fill(&mut self, program: &mut Program, fill: Fill) -> Outcome {
        let Fill { to, extent, value, element_bytes } = fill;
        if extent.is_empty() {
            return Ok(());
        }
        Status::INVALID_VALUE.unless(to.address.is_multiple_of(element_bytes.into()))?;
        let pattern = &value.to_le_bytes()[..element_bytes as usize];
        let side = self.locate(to, extent)?;
        for address in to.addresses(extent) {
            let row = address..address + extent.width_bytes;
            if side == Side::Device {
                self.fill_line(row, pattern)?;
                continue;
            }
            for piece in self.pieces(row) {
                let repeats = (piece.end - piece.start) as usize / pattern.len();
                program.write(piece.start, &pattern.repeat(repeats))?;
            }
        }
        Ok(())
    }

    /// Records it if the program is about to see undefined bytes that are more than padding.
    pub(super) fn check_defined(&mut self, call: &str, range: Range<u64>) -> Outcome {
        let holes = self.device.undefined_ranges(range.clone())?;
        let is_sparse = range.end - range.start >= LARGEST_STRUCT_BYTES * holes.len() as u64;
        let unit_bytes = if is_sparse { WORD_BYTES / 2 } else { WORD_BYTES };
        let is_more_than_padding = |hole: &Range<u64>| {
            *hole == range || hole.start.next_multiple_of(unit_bytes) + unit_bytes <= hole.end
        };
        let hole = holes.into_iter().find(is_more_than_padding);
        if let Some(hole) = hole
            && let Some(stop) = self.device.first_undefined(hole.clone())?
            && let Some(allocation) = self.device.allocation(hole.start)
        {
            let offset = hole.start - allocation.address;
            let size = hole.end - hole.start;
            let name = &allocation.name;
            let reason = format!(
                "the program gets {size} undefined bytes from offset {offset} of {name}: {stop}"
            );
            self.log.fault(call, &reason);
        }
        Ok(())
    }
}
