//! What float instructions have in common: packed pairs, flushing, saturation and NaNs.

use super::semantics::{Computed, Flow, Semantics, Wide};
use super::spelling::Spelling;
use crate::float::{Format, Round, Rounded};
use crate::types::{F32, Type, low_bits};
use crate::value::Flaw;

/// The type of a float instruction, and what it does to its result.
#[derive(Clone, Copy)]
pub(super) struct Mode {
    pub ty: Type,
    pub format: Format,
    pub flushes: bool,
    saturates: bool,
    rectifies: bool,
}

impl Mode {
    pub fn new(ty: Type, flushes: bool, saturates: bool, rectifies: bool) -> Option<Self> {
        Some(Self { ty, format: ty.format()?, flushes, saturates, rectifies })
    }

    pub fn read(spelling: &mut Spelling) -> Option<Self> {
        Self::new(spelling.ty()?, spelling.flag("ftz"), spelling.flag("sat"), spelling.flag("relu"))
    }

    /// Gives whole warps to the host's own floats, where that means the same. `wide` is asked for a
    /// loop that makes results of a format.
    pub fn on_host(
        self,
        semantics: Semantics,
        round: Round,
        wide: impl Fn(Format) -> Option<Wide>,
    ) -> Semantics {
        let is_same = round == Round::NearestTiesToEven
            && !matches!(self.ty, Type::FloatPair(_))
            && !(self.flushes || self.saturates || self.rectifies);
        Semantics { wide: wide(self.format).filter(|_| is_same), ..semantics }
    }

    #[inline]
    pub fn finish(self, Rounded { bits, is_exact }: Rounded) -> Computed {
        let format = self.format;
        let flushed = if self.flushes { format.flush(bits) } else { bits };
        let is_negative = bits & format.sign() != 0;
        if format.is_nan(bits) {
            if self.saturates {
                0u64.into()
            } else {
                Computed { nan_bytes: u8::MAX, ..format.nan().into() }
            }
        } else if is_negative && (self.saturates || self.rectifies) {
            0u64.into()
        } else if self.flushes && !is_exact && format.magnitude(bits) == format.smallest_normal() {
            // The manual does not say whether a result is flushed before or after rounding.
            Computed::flawed(bits, Flaw::Machine)
        } else if self.saturates {
            flushed.min(format.one()).into()
        } else {
            flushed.into()
        }
    }

    pub fn finish_exact(self, bits: u64) -> Computed {
        self.finish(Rounded { bits, is_exact: true })
    }

    /// Applies `operation` to a scalar, or to each half of a pair.
    pub fn each(
        self,
        inputs: usize,
        operation: impl Fn(Format, [u64; 3]) -> Computed + Send + Sync + 'static,
    ) -> Semantics {
        let (format, width) = (self.format, self.format.bits());
        let semantics = Semantics::new(self.ty, &[self.ty; 3][..inputs], move |&[a, b, c, _]| {
            let element = |shift: u32| {
                let parts = [a, b, c].map(|bits| bits >> shift & low_bits(width));
                operation(
                    format,
                    if self.flushes { parts.map(|it| format.flush(it)) } else { parts },
                )
            };
            match self.ty {
                // Naming the commonest format lets the compiler fold everything that depends on it.
                F32 if !self.flushes => {
                    operation(Format::F32, [a, b, c].map(|it| it as u32 as u64))
                }
                Type::FloatPair(_) => pair(element(0), element(width), width),
                _ => element(0),
            }
        });
        semantics.flowing(Flow::Floats)
    }
}

pub(super) fn pair(low: Computed, high: Computed, width: u32) -> Computed {
    let half = low_bits(width / 8) as u8;
    let both = |low: u8, high: u8| low & half | (high & half) << (width / 8);
    Computed {
        bits: high.bits << width | low.bits,
        second: 0,
        flaw: low.flaw.max(high.flaw),
        flawed_bytes: both(low.flawed_bytes, high.flawed_bytes),
        nan_bytes: both(low.nan_bytes, high.nan_bytes),
        product_bytes: both(low.product_bytes, high.product_bytes),
    }
}
