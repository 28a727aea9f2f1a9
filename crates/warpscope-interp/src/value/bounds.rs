//! Reading and making the floats in a value, with their bounds.

use super::cause::Cause;
use super::marked::{Mark, Value};
use super::part::{PRODUCTS, Part, labels};
use crate::float::{Format, Round};
use crate::types::low_bits;

/// A float and the least and greatest that a lawful run gives, as patterns of one format.
/// For a NaN all three are NaNs, and any other would do as well.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub bits: u64,
    pub low: u64,
    pub high: u64,
    pub is_product: bool,
}

/// A [`Span`] as numbers.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interval {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Span {
    #[inline(always)]
    pub fn point(bits: u64) -> Self {
        Self { bits, low: bits, high: bits, is_product: false }
    }

    #[inline(always)]
    pub fn include(&mut self, format: Format, bits: u64) {
        if format.rank(bits) < format.rank(self.low) {
            self.low = bits;
        }
        if format.rank(bits) > format.rank(self.high) {
            self.high = bits;
        }
    }

    #[inline(always)]
    pub fn crosses_zero(&self, format: Format) -> bool {
        (self.low ^ self.high) & format.sign() != 0
    }

    /// `origin` says why the ends differ, if they do.
    #[inline(always)]
    pub fn into_value(self, format: Format, origin: Cause) -> Value {
        let is_point = self.low == self.high;
        if is_point && !self.is_product {
            return Value::exact(self.bits);
        }
        let mark = Mark {
            parts: labels(format, self.is_product),
            spreads: [self.low ^ self.bits, self.high ^ self.bits],
            origin: if is_point { Cause::NONE } else { origin },
            ..Mark::default()
        };
        Value { bits: self.bits, mark }
    }
}

impl Value {
    /// A NaN whose sign and payload are the machine's choice.
    pub fn nan(format: Format, origin: Cause) -> Self {
        Self::nan_like(format, format.nan(), origin)
    }

    /// The same, where this run gives `bits`.
    pub fn nan_like(format: Format, bits: u64, origin: Cause) -> Self {
        let lowest = format.sign() | format.nan().min(format.largest() + 2);
        Span { low: lowest, high: format.nan(), ..Span::point(bits) }.into_value(format, origin)
    }

    /// A float that has no known bounds, because of `cause`.
    pub fn unbounded(format: Format, bits: u64, cause: Cause) -> Self {
        let parts = if cause.flaw().is_rounding() { labels(format, false) } else { 0 };
        Self { bits, mark: Mark { parts, ..Mark::default() } }.with(cause, format.mask())
    }

    /// `bits`, which another lawful run may give anywhere from `low` to `high`.
    pub fn bounded(format: Format, bits: u64, low: f64, high: f64, origin: Cause) -> Self {
        let ends = [(low, Round::TowardNegative), (high, Round::TowardPositive)];
        let ends = ends.map(|(end, round)| format.narrow_f64(end, round).bits);
        let patterns = [bits, ends[0], ends[1]];
        match patterns.iter().filter(|&&pattern| format.is_nan(pattern)).count() {
            0 => {
                let mut span = Span::point(bits);
                span.include(format, ends[0]);
                span.include(format, ends[1]);
                span.into_value(format, origin)
            }
            3 => Self::nan(format, origin),
            _ => Self::unbounded(format, bits, origin),
        }
    }

    /// Reads the float at `index`, or says why it has no known bounds.
    #[inline(always)]
    pub fn span(&self, format: Format, index: usize) -> Result<Span, Cause> {
        let element = |bits: u64| bits >> (index as u32 * format.bits()) & format.mask();
        let Mark { undefined, doubted, parts, spreads, fault, origin } = self.mark;
        if element(undefined) != 0 {
            return Err(fault);
        } else if element(doubted) != 0 {
            return Err(origin);
        }
        let bits = element(self.bits);
        let parts = element(parts);
        let mut span = Span { is_product: parts & PRODUCTS != 0, ..Span::point(bits) };
        if parts == 0 || origin == Cause::NONE {
            return Ok(span);
        }
        let ends = spreads.map(|spread| bits ^ element(spread));
        let is_whole = parts & !PRODUCTS == labels(format, false);
        let is_nan = format.is_nan(bits);
        if !(is_whole || leads_with_sign(parts, format.bytes()))
            || ends.iter().any(|&end| format.is_nan(end) != is_nan)
        {
            return Err(origin);
        }
        if !is_nan {
            span.include(format, ends[0]);
            span.include(format, ends[1]);
        }
        Ok(span)
    }

    pub fn interval(&self, format: Format, index: usize) -> Result<Interval, Cause> {
        let Span { bits, low, high, .. } = self.span(format, index)?;
        let [value, low, high] = [bits, low, high].map(|pattern| format.as_f64(pattern));
        Ok(Interval { value, low, high })
    }

    /// The format of the float whose sign is in the top byte of the low `size` bytes.
    pub fn leading_format(&self, size: usize) -> Option<Format> {
        let top = Part::at(self.mark.parts, size.checked_sub(1)?);
        top.format().filter(|_| top.is_top())
    }

    pub fn has_product(&self) -> bool {
        self.mark.parts & PRODUCTS != 0
    }
}

/// Whether the labels are those of one float from its sign downward, with only fixed bytes below.
/// Cutting a float short or padding it keeps its order, so its ends are still the ends.
fn leads_with_sign(parts: u64, size: usize) -> bool {
    let mut byte = size - 1;
    let is_top = Part::at(parts, byte).is_top();
    while byte > 0 && Part::at(parts, byte).below() == Some(Part::at(parts, byte - 1)) {
        byte -= 1;
    }
    is_top && parts & low_bits(8 * byte as u32) == 0
}
