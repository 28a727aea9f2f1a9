//! The marks of one page. Each kind takes room only once the page has one of that kind.

use crate::value::{Cause, Mark};

pub(super) const PAGE_BYTES: usize = 1024;
const WORD_BYTES: usize = 4;

/// A byte for each byte of the page, and enough more that eight can be read from anywhere.
#[derive(Clone, PartialEq)]
struct Plane([u8; PAGE_BYTES + 8]);

#[derive(Clone, Default, PartialEq)]
pub(super) struct Marks {
    flaws: Option<Box<Flaws>>,
    bounds: Option<Box<Bounds>>,
}

#[derive(Clone, PartialEq)]
struct Flaws {
    undefined: Plane,
    doubted: Plane,
    faults: [Cause; PAGE_BYTES / WORD_BYTES],
    origins: [Cause; PAGE_BYTES / WORD_BYTES],
}

#[derive(Clone, PartialEq)]
struct Bounds {
    parts: Plane,
    spreads: [Plane; 2],
    /// One serves the page, since it is only ever shown beside a doubt that arises later.
    origin: Cause,
}

impl Plane {
    const EMPTY: Self = Self([0; PAGE_BYTES + 8]);

    #[inline]
    fn get(&self, offset: usize, mask: u64) -> u64 {
        self.0[offset..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes) & mask)
    }

    #[inline]
    fn set(&mut self, offset: usize, mask: u64, bits: u64) {
        let merged = self.get(offset, !mask) | bits & mask;
        self.0[offset..offset + 8].copy_from_slice(&merged.to_le_bytes());
    }
}

/// The words that hold the lowest and the highest of some bits that start at `offset`.
fn words(offset: usize, bits: u64) -> std::ops::RangeInclusive<usize> {
    let word = |bit: u32| (offset + bit as usize / 8) / WORD_BYTES;
    word(bits.trailing_zeros())..=word(bits.ilog2())
}

fn gravest(causes: &[Cause], offset: usize, bits: u64) -> Cause {
    if bits == 0 {
        return Cause::NONE;
    }
    causes[words(offset, bits)].iter().copied().fold(Cause::NONE, Cause::graver)
}

impl Marks {
    /// `mask` has all the bits of the wanted bytes, which lie within the page.
    #[inline]
    pub fn get(&self, offset: usize, mask: u64) -> Mark {
        let mut mark = Mark::default();
        if let Some(bounds) = &self.bounds {
            mark.parts = bounds.parts.get(offset, mask);
            mark.spreads = [0, 1].map(|end| bounds.spreads[end].get(offset, mask));
            // A piece of a float may have bounds in the bytes that are not read.
            let is_point = mark.spreads == [0; 2] && mark.has_every_sign();
            mark.origin = if is_point { Cause::NONE } else { bounds.origin };
        }
        if let Some(flaws) = &self.flaws {
            mark.undefined = flaws.undefined.get(offset, mask);
            mark.doubted = flaws.doubted.get(offset, mask);
            mark.fault = gravest(&flaws.faults, offset, mark.undefined);
            mark.origin = gravest(&flaws.origins, offset, mark.doubted).graver(mark.origin);
        }
        mark
    }

    #[inline]
    pub fn set(&mut self, offset: usize, mask: u64, mark: &Mark) {
        if mark.parts != 0 && self.bounds.is_none() {
            let (parts, spreads) = (Plane::EMPTY, [Plane::EMPTY; 2]);
            self.bounds = Some(Box::new(Bounds { parts, spreads, origin: Cause::NONE }));
        }
        if let Some(bounds) = &mut self.bounds {
            bounds.parts.set(offset, mask, mark.parts);
            bounds.spreads[0].set(offset, mask, mark.spreads[0]);
            bounds.spreads[1].set(offset, mask, mark.spreads[1]);
            if mark.parts != 0 && mark.origin != Cause::NONE {
                bounds.origin = mark.origin;
            }
        }
        if mark.undefined | mark.doubted != 0 && self.flaws.is_none() {
            self.flaws = Some(Box::new(Flaws {
                undefined: Plane::EMPTY,
                doubted: Plane::EMPTY,
                faults: [Cause::NONE; _],
                origins: [Cause::NONE; _],
            }));
        }
        if let Some(flaws) = &mut self.flaws {
            flaws.undefined.set(offset, mask, mark.undefined);
            flaws.doubted.set(offset, mask, mark.doubted);
            if mark.undefined & mask != 0 {
                flaws.faults[words(offset, mark.undefined & mask)].fill(mark.fault);
            }
            if mark.doubted & mask != 0 {
                flaws.origins[words(offset, mark.doubted & mask)].fill(mark.origin);
            }
        }
    }
}
