//! Judges another executor's bytes against the reference's, and what is open about those.

use std::ops::Range;

use warpscope_launch::ElementType;

use crate::float::Format;
use crate::kernel::Sites;
use crate::memory::{PAGE_BYTES, Region, pieces};
use crate::report::{Assessment, Doubt};
use crate::types::low_bits;
use crate::value::{Cause, Part, Value};

/// Bounds only ever widen, and a long recurrence can widen them until they say nothing. So a value
/// within its bounds is still in doubt if it is off by this share of 1, and of the largest there.
const PLAIN_DIFFERENCE: f64 = 1.0 / 16.0;
const TOO_WIDE: &str = "approximations whose errors add up to more than can be checked";

pub(crate) struct Assessor<'a> {
    sites: &'a Sites,
    control_doubt: Cause,
    assessment: Assessment,
    /// The address of the first wrong or doubted value.
    first: u64,
    /// The largest magnitude among the floats that differ within their bounds.
    scale: f64,
    /// Those among them that differ plainly, were they the only ones.
    far: Vec<Far>,
}

struct Far {
    addresses: Range<u64>,
    difference: f64,
    format: Format,
    origin: Cause,
}

fn element_type(format: Format) -> Option<ElementType> {
    match format {
        Format::F16 => Some(ElementType::F16),
        Format::Bf16 => Some(ElementType::Bf16),
        Format::F32 => Some(ElementType::F32),
        Format::F64 => Some(ElementType::F64),
        _ => None,
    }
}

/// Adds a range that starts no earlier than the others.
pub(crate) fn extend(ranges: &mut Vec<Range<u64>>, next: Range<u64>) {
    match ranges.last_mut() {
        Some(last) if next.start <= last.end => last.end = last.end.max(next.end),
        _ => ranges.push(next),
    }
}

/// How many bytes from `start` on belong to one float, or else 1.
fn piece_size(word: &Value, start: usize) -> usize {
    let part = |byte| Part::at(word.mark.parts, byte);
    1 + (start..7).take_while(|&byte| part(byte + 1).below() == Some(part(byte))).count()
}

/// A recurrence such as Kahan's sum takes bounds to infinity. A float that has lost them to rounding
/// alone is right if more than half of its digits are.
fn is_unbounded_but_close(format: Format, ours: Value, actual: u64) -> bool {
    let most_units = 1 << (format.fraction_bits() / 2).saturating_sub(2);
    ours.mark.doubted == format.mask()
        && ours.mark.origin.flaw().is_rounding()
        && [ours.bits, actual].iter().all(|&bits| format.as_f64(bits).is_finite())
        && format.rank(ours.bits).abs_diff(format.rank(actual)) <= most_units
}

impl<'a> Assessor<'a> {
    pub fn new(sites: &'a Sites, control_doubt: Cause) -> Self {
        let assessment = Assessment::default();
        Self { sites, control_doubt, assessment, first: u64::MAX, scale: 0.0, far: Vec::new() }
    }

    /// `actual` has a byte for each of `offsets`.
    pub fn compare(&mut self, region: &Region, offsets: Range<usize>, actual: &[u8]) {
        let theirs =
            |piece: &Range<usize>| &actual[piece.start - offsets.start..piece.end - offsets.start];
        let differs = |piece: &Range<usize>| region.storage.bytes(piece.clone()) != theirs(piece);
        let pages = pieces(offsets.clone(), PAGE_BYTES).filter(differs);
        for word in pages.flat_map(|page| pieces(page, 8)).filter(differs) {
            let ours = region.storage.value(word.start, word.len(), Cause::UNWRITTEN);
            let bits =
                theirs(&word).iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let mut start = 0;
            while start < word.len() {
                let size = piece_size(&ours, start);
                let address = region.address_of(word.start + start);
                let actual = Value::exact(bits).extract(start, size).bits;
                self.compare_piece(
                    address..address + size as u64,
                    ours.extract(start, size),
                    actual,
                );
                start += size;
            }
        }
    }

    fn compare_piece(&mut self, addresses: Range<u64>, ours: Value, actual: u64) {
        let differing = (ours.bits ^ actual) & !ours.mark.undefined;
        if differing == 0 {
            return;
        }
        let size = (addresses.end - addresses.start) as usize;
        let format = ours.leading_format(size);
        // A float that has been cut short is judged as that float, with zeros for the rest.
        let widened = format.map(|format| {
            let missing = format.bytes() - size;
            (format, Value::exact(0).insert(missing, size, ours), actual << (8 * missing))
        });
        if let Some((format, ours, actual)) = widened
            && let Ok(span) = ours.span(format, 0)
        {
            let is_lawful = match format.is_nan(span.bits) {
                true => format.is_nan(actual) && ours.mark.origin != Cause::NONE,
                false => {
                    (format.rank(span.low)..=format.rank(span.high)).contains(&format.rank(actual))
                }
            };
            if !is_lawful {
                return self.reject(addresses, Some(format), Cause::NONE);
            }
            let [value, low, high, actual] =
                [span.bits, span.low, span.high, actual].map(|it| format.as_f64(it));
            return self.accept(addresses, (format, ours.mark.origin), [value, low, high], actual);
        }
        if let Some((format, ours, actual)) = widened
            && is_unbounded_but_close(format, ours, actual)
        {
            let [value, actual] = [ours.bits, actual].map(|it| format.as_f64(it));
            return self.accept(
                addresses,
                (format, ours.mark.origin),
                [value, f64::MIN, f64::MAX],
                actual,
            );
        }
        let as_bits = ours.as_bits();
        let is_open = differing & !as_bits.mark.doubted & low_bits(8 * size as u32) == 0;
        self.reject(addresses, format, if is_open { as_bits.mark.origin } else { Cause::NONE });
    }

    fn accept(
        &mut self,
        addresses: Range<u64>,
        (format, origin): (Format, Cause),
        [value, low, high]: [f64; 3],
        actual: f64,
    ) {
        self.assessment.bounded_values += 1;
        let difference = (actual - value).abs();
        if difference.is_nan() || difference == 0.0 {
            return;
        }
        let bound = if actual < value { value - low } else { high - value };
        // `max` passes over the NaN that two infinities give.
        self.assessment.share_of_bound = self.assessment.share_of_bound.max(difference / bound);
        let magnitude = value.abs().min(actual.abs());
        self.scale = self.scale.max(magnitude);
        let is_overflow = magnitude > format.as_f64(format.largest()) / 2.0;
        if difference > PLAIN_DIFFERENCE * magnitude.max(1.0) && !is_overflow {
            self.far.push(Far { addresses, difference, format, origin });
        }
    }

    /// `doubt` says why the value may lawfully differ, if anything does.
    fn reject(&mut self, addresses: Range<u64>, format: Option<Format>, doubt: Cause) {
        let doubt = if doubt == Cause::NONE { self.control_doubt } else { doubt };
        self.note_first(addresses.start, format);
        if doubt == Cause::NONE {
            return extend(&mut self.assessment.wrong, addresses);
        }
        self.assessment.doubt.get_or_insert_with(|| self.sites.doubt(doubt));
        extend(&mut self.assessment.doubted, addresses);
    }

    fn note_first(&mut self, address: u64, format: Option<Format>) {
        if address < self.first {
            self.first = address;
            self.assessment.element = format.and_then(element_type);
        }
    }

    pub fn finish(mut self) -> Assessment {
        let mut doubted = std::mem::take(&mut self.assessment.doubted);
        for Far { addresses, difference, format, origin } in std::mem::take(&mut self.far) {
            if difference > PLAIN_DIFFERENCE * self.scale {
                self.assessment.bounded_values -= 1;
                self.note_first(addresses.start, Some(format));
                let doubt = || Doubt { reason: TOO_WIDE, ..self.sites.doubt(origin) };
                self.assessment.doubt.get_or_insert_with(doubt);
                doubted.push(addresses);
            }
        }
        doubted.sort_by_key(|range| range.start);
        for range in doubted {
            extend(&mut self.assessment.doubted, range);
        }
        self.assessment
    }
}
