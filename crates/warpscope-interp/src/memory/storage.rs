//! The bytes of one allocation or variable. Each is plain, marked, or unwritten.

use std::ops::Range;

use bytemuck::allocation::try_zeroed_vec;
use rustc_hash::FxHashMap;

use super::contents::Contents;
use super::marks::{self, Marks};
use crate::lanes::{self, Lanes, vectorised};
use crate::types::low_bits;
use crate::value::{Cause, Mark, Value, bytes_as_bits, nonzero_bytes};

pub(crate) const PAGE_BYTES: usize = marks::PAGE_BYTES;
/// The bytes that one word of `plain` describes. No instruction moves more for one lane.
const GROUP_BYTES: usize = 32;
/// Lets eight bytes be read at any offset.
const PADDING: usize = 8;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Storage {
    bytes: Vec<u8>,
    /// A bit for each byte that is written and exact. Its marks, if any, are stale.
    plain: Vec<u32>,
    /// By page. A byte that is neither plain nor marked is unwritten.
    marks: FxHashMap<usize, Marks>,
}

/// A page as it was.
pub(crate) struct Snapshot {
    /// `None` for zeros, which is how most outputs start.
    bytes: Option<Box<[u8]>>,
    plain: Box<[u32]>,
    marks: Option<Marks>,
}

/// Each group that a range reaches, with the bits of the bytes that it has there.
fn groups(range: Range<usize>) -> impl Iterator<Item = (usize, u32)> {
    let below =
        |end: usize, start: usize| low_bits(end.saturating_sub(start).min(64) as u32) as u32;
    (range.start / GROUP_BYTES..range.end.div_ceil(GROUP_BYTES)).map(move |group| {
        let start = group * GROUP_BYTES;
        (group, below(range.end, start) & !below(range.start, start))
    })
}

/// Cuts a range wherever it crosses a multiple of `step`.
pub(crate) fn pieces(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    let end = if range.is_empty() { 0 } else { range.end.div_ceil(step) };
    (range.start / step..end)
        .map(move |index| range.start.max(index * step)..range.end.min((index + 1) * step))
}

impl Storage {
    /// For sizes that the kernel's declarations limit.
    pub fn new(size: usize) -> Self {
        let plain = vec![0; size.div_ceil(GROUP_BYTES)];
        Self { bytes: vec![0; size + PADDING], plain, marks: FxHashMap::default() }
    }

    /// `None` if the host has no room. The memory is not touched until it is used.
    pub fn try_new(size: usize) -> Option<Self> {
        Some(Self {
            bytes: try_zeroed_vec(size.checked_add(PADDING)?).ok()?,
            plain: try_zeroed_vec(size.div_ceil(GROUP_BYTES)).ok()?,
            marks: FxHashMap::default(),
        })
    }

    pub fn bytes(&self, range: Range<usize>) -> &[u8] {
        &self.bytes[range]
    }

    /// The eight bytes from `offset` on.
    #[inline(always)]
    pub fn bits(&self, offset: usize) -> u64 {
        self.bytes[offset..offset + 8].try_into().map_or(0, u64::from_le_bytes)
    }

    /// For `size` bytes that are aligned to that size.
    #[inline(always)]
    pub fn is_plain_at(&self, offset: usize, size: usize) -> bool {
        let wanted = u32::MAX >> (GROUP_BYTES - size);
        self.plain[offset / GROUP_BYTES] >> (offset % GROUP_BYTES) & wanted == wanted
    }

    /// The lanes whose `size` aligned bytes are not all plain. Every offset must be in range.
    #[inline]
    pub fn marked_lanes(&self, offsets: &Lanes, size: usize) -> u32 {
        let plain = &self.plain[..];
        let from =
            |offset: u64| plain[offset as usize / GROUP_BYTES] >> (offset as usize % GROUP_BYTES);
        let common = vectorised(
            #[inline(always)]
            || offsets.iter().fold(u32::MAX, |all, &it| all & from(it)),
        );
        if common.trailing_ones() as usize >= size {
            return 0;
        }
        lanes::mask_of(|lane| !self.is_plain_at(offsets[lane] as usize, size))
    }

    /// For each lane, the eight bytes that lie `shift` after its offset.
    #[inline]
    pub fn gather(&self, offsets: &Lanes, shift: usize, bits: &mut Lanes) {
        let bytes = &self.bytes[shift..];
        let Some(last) = bytes.len().checked_sub(8) else { return };
        for (bits, &offset) in bits.iter_mut().zip(offsets) {
            // Clamping changes no offset, and spares a branch for each lane.
            let word = bytes[(offset as usize).min(last)..].first_chunk();
            *bits = word.map_or(0, |word| u64::from_le_bytes(*word));
        }
    }

    pub fn is_plain(&self, range: Range<usize>) -> bool {
        groups(range).all(|(group, bits)| self.plain[group] & bits == bits)
    }

    /// Whether up to eight bytes are written, and none of their bits is undefined.
    pub fn is_defined(&self, offset: usize, size: usize) -> bool {
        self.value(offset, size, Cause::UNWRITTEN).mark.undefined == 0
    }

    /// Stores `SIZE` aligned, exact bytes.
    #[inline(always)]
    pub fn set_bits<const SIZE: usize>(&mut self, offset: usize, bits: u64) {
        self.bytes[offset..offset + SIZE].copy_from_slice(&bits.to_le_bytes()[..SIZE]);
        self.plain[offset / GROUP_BYTES] |= ((1 << SIZE) - 1) << (offset % GROUP_BYTES);
    }

    /// Reads up to eight bytes. Those that are unwritten get the cause `unwritten`.
    #[inline]
    pub fn value(&self, offset: usize, size: usize, unwritten: Cause) -> Value {
        let room = GROUP_BYTES - offset % GROUP_BYTES;
        if size > room {
            let rest = self.value(offset + room, size - room, unwritten);
            return self.value(offset, room, unwritten).insert(room, size - room, rest);
        }
        let bits = self.bits(offset) & low_bits(8 * size as u32);
        let plain = self.plain[offset / GROUP_BYTES] >> (offset % GROUP_BYTES);
        let others = (!plain & low_bits(size as u32) as u32) as u8;
        if others == 0 {
            return Value::exact(bits);
        }
        let marks = self.marks.get(&(offset / PAGE_BYTES));
        let mask = bytes_as_bits(others);
        let mark = marks.map_or(Mark::default(), |marks| marks.get(offset % PAGE_BYTES, mask));
        let marked = nonzero_bytes(mark.undefined | mark.doubted | mark.parts);
        let value = Value { bits, mark };
        if marked == others {
            value
        } else {
            value.with(unwritten, bytes_as_bits(others & !marked))
        }
    }

    #[inline]
    pub fn set_value(&mut self, offset: usize, size: usize, value: Value) {
        let room = GROUP_BYTES - offset % GROUP_BYTES;
        if size > room {
            self.set_value(offset, room, value);
            return self.set_value(offset + room, size - room, value.extract(room, size - room));
        }
        let mask = low_bits(8 * size as u32);
        let merged = self.bits(offset) & !mask | value.bits & mask;
        self.bytes[offset..offset + 8].copy_from_slice(&merged.to_le_bytes());
        let marked = nonzero_bytes((value.open_bits() | value.mark.parts) & mask);
        let shift = offset % GROUP_BYTES;
        let plain = &mut self.plain[offset / GROUP_BYTES];
        *plain = (*plain | (low_bits(size as u32) as u32) << shift) & !(u32::from(marked) << shift);
        if marked != 0 {
            let marks = self.marks.entry(offset / PAGE_BYTES).or_default();
            marks.set(offset % PAGE_BYTES, mask, &value.mark);
        }
    }

    /// Stores exact bytes. Pages that would not change stay untouched, and so cost no memory.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) {
        let range = offset..offset + bytes.len();
        for piece in pieces(range.clone(), PAGE_BYTES) {
            let new = &bytes[piece.start - offset..piece.end - offset];
            if self.bytes[piece.clone()] != *new {
                self.bytes[piece].copy_from_slice(new);
            }
        }
        self.assume_written(range);
    }

    /// Takes the bytes as exact, whatever they are. In new storage they are zeros.
    pub fn assume_written(&mut self, range: Range<usize>) {
        for (group, bits) in groups(range) {
            self.plain[group] |= bits;
        }
    }

    pub fn contents(&self, range: Range<usize>, unwritten: Cause) -> Contents {
        let mut contents = Contents::exact(self.bytes[range.clone()].to_vec());
        if !self.is_plain(range.clone()) {
            for offset in (0..range.len()).step_by(8) {
                let size = (range.len() - offset).min(8);
                contents.set(offset, size, self.value(range.start + offset, size, unwritten));
            }
        }
        contents
    }

    pub fn set_contents(&mut self, offset: usize, contents: &Contents) {
        if contents.is_exact() {
            return self.write(offset, &contents.bytes);
        }
        for word in pieces(0..contents.bytes.len(), 8) {
            self.set_value(offset + word.start, word.len(), contents.value(word.start, word.len()));
        }
    }

    /// Makes the bytes unwritten.
    pub fn forget(&mut self, range: Range<usize>) {
        for (group, bits) in groups(range.clone()) {
            if self.plain[group] & bits != 0 {
                self.plain[group] &= !bits;
            }
        }
        for page in pieces(range, PAGE_BYTES) {
            let Some(marks) = self.marks.get_mut(&(page.start / PAGE_BYTES)) else { continue };
            for word in pieces(page, 8) {
                let mask = low_bits(8 * word.len() as u32);
                marks.set(word.start % PAGE_BYTES, mask, &Mark::default());
            }
        }
    }

    /// Frees the marks of a page that has no use for them.
    pub fn drop_stale_marks(&mut self, page: usize) {
        if self.marks.contains_key(&page) && self.is_plain(self.page_range(page)) {
            self.marks.remove(&page);
        }
    }

    /// The pieces of a range, each within an aligned word of eight bytes, that are not all plain.
    pub fn open_words(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let is_open = |piece: &Range<usize>| !self.is_plain(piece.clone());
        pieces(range, PAGE_BYTES).filter(is_open).flat_map(|page| pieces(page, 8)).filter(is_open)
    }

    /// The runs of bytes in a range that nothing has written. Neighbouring runs may touch.
    pub fn unwritten_bytes(&self, range: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        let unwritten = Cause::UNWRITTEN;
        let is_unwritten = move |&at: &usize| self.value(at, 1, unwritten).mark.fault == unwritten;
        pieces(range, PAGE_BYTES).filter(|page| !self.is_plain(page.clone())).flat_map(
            move |page| {
                let is_whole = self.is_untouched(page.clone());
                let bytes = if is_whole { 0..0 } else { page.clone() };
                is_whole
                    .then_some(page)
                    .into_iter()
                    .chain(bytes.filter(is_unwritten).map(|at| at..at + 1))
            },
        )
    }

    /// A quick test for a range within one page, which may say no where all is unwritten.
    pub fn is_untouched(&self, range: Range<usize>) -> bool {
        !self.marks.contains_key(&(range.start / PAGE_BYTES))
            && groups(range).all(|(group, bits)| self.plain[group] & bits == 0)
    }

    fn page_range(&self, page: usize) -> Range<usize> {
        page * PAGE_BYTES..((page + 1) * PAGE_BYTES).min(self.bytes.len() - PADDING)
    }

    pub fn snapshot(&self, page: usize) -> Snapshot {
        let range = self.page_range(page);
        let bytes = &self.bytes[range.clone()];
        Snapshot {
            bytes: (*bytes != [0; PAGE_BYTES][..bytes.len()]).then(|| bytes.into()),
            plain: self.plain[range.start / GROUP_BYTES..range.end.div_ceil(GROUP_BYTES)].into(),
            marks: self.marks.get(&page).cloned(),
        }
    }

    pub fn restore(&mut self, page: usize, snapshot: Snapshot) {
        let range = self.page_range(page);
        let first_group = range.start / GROUP_BYTES;
        self.plain[first_group..][..snapshot.plain.len()].copy_from_slice(&snapshot.plain);
        match snapshot.bytes {
            Some(bytes) => self.bytes[range].copy_from_slice(&bytes),
            None => self.bytes[range].fill(0),
        }
        match snapshot.marks {
            Some(marks) => self.marks.insert(page, marks),
            None => self.marks.remove(&page),
        };
    }
}
