//! What an entry of the table says about an instruction.

use std::sync::Arc;

use super::spelling::Spelling;
use crate::lanes::{self, LANES, Lanes, vectorised};
use crate::types::Type;
use crate::value::Flaw;

pub(crate) const MAX_INPUTS: usize = 4;
pub(crate) type Inputs = [u64; MAX_INPUTS];
pub(crate) type Evaluate = Arc<dyn Fn(&Inputs) -> Computed + Send + Sync>;
/// Computes the first result of every lane. Returns the lanes for which there is more to say, and
/// which have to be evaluated one by one.
pub(crate) type Wide = Box<dyn Fn([&Lanes; MAX_INPUTS], &mut Lanes) -> u32 + Send + Sync>;

pub(crate) struct Entry {
    /// Opcodes with one meaning, separated by spaces. Each names a section of the manual.
    pub opcodes: &'static str,
    /// The family, the first architecture and a pattern, for what tests and the generator walk.
    /// Braces expand as in a shell. Words after the mnemonic are the operands' selectors.
    pub forms: &'static [(&'static str, u32, &'static str)],
    /// `None` if the spelling is not of this entry.
    pub decode: fn(&mut Spelling) -> Option<Semantics>,
}

/// The values of a source for which the result is defined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Domain {
    Any,
    /// Any value, but those up to the width of the operation are the telling ones.
    Count,
    /// Neither 0 nor -1.
    Divisor,
    /// A value with no bits outside this mask.
    Within(u32),
    /// An immediate from 0 to 255.
    Table,
    /// Any value, in a register.
    Register,
}

/// How what is open about the inputs reaches the output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    /// Any input bit may change any output bit.
    Mixes,
    /// A bit changes only itself and those above it.
    Carries,
    /// An integer sum or difference, where a bit reaches only as far as its carry does.
    Adds,
    /// The least or the greatest of two integers.
    Orders,
    /// Each element of this many bits depends on the same element of each input.
    Elements(u32),
    /// A sum of `terms` products of the elements of the first input and bytes of the second.
    Dots { terms: usize, first_byte: usize },
    /// Each output bit depends on one bit of each input in the mask; other inputs steer.
    Routes(u8),
    /// The output is the first input.
    Copies,
    /// The output is the first input or the second, as the third says.
    Selects,
    /// The inputs lie side by side in the output.
    Packs,
    /// The output is this piece of the input, counted in its own size.
    Unpacks(u8),
    /// The inputs are floats. On either side of zero, the output only rises or falls with each.
    Floats,
    /// As `Floats`, for an addition that ptxas may fuse with a product.
    Fuses,
    /// A sine or a cosine, which can turn between two inputs.
    Waves,
    /// The output says how the first two inputs compare, or whether they are equal.
    Compares { tests_equality: bool },
}

pub(crate) struct Semantics {
    pub output: Type,
    /// The `q` of `p|q`.
    pub has_second: bool,
    pub inputs: Vec<Type>,
    pub domains: [Domain; MAX_INPUTS],
    /// The bits of each input that matter, where that is fewer than its type has.
    pub read_bits: Inputs,
    /// The carry flag follows the inputs.
    pub reads_carry: bool,
    /// The carry flag is the second result.
    pub writes_carry: bool,
    pub flow: Flow,
    pub evaluate: Evaluate,
    pub wide: Option<Wide>,
    /// For an approximation, the least and the greatest result that the manual allows.
    pub limits: Option<[Evaluate; 2]>,
}

/// Bits past the width of the destination register are dropped by the caller.
#[derive(Clone, Copy)]
pub(crate) struct Computed {
    pub bits: u64,
    pub second: u8,
    pub flaw: Flaw,
    /// Each of these three has a bit for each byte of the output.
    pub flawed_bytes: u8,
    /// NaNs whose sign and payload are the machine's choice.
    pub nan_bytes: u8,
    /// Products that lost something to a rounding which ptxas may leave out.
    pub product_bytes: u8,
}

impl Computed {
    pub fn flawed(bits: u64, flaw: Flaw) -> Self {
        Self { flaw, flawed_bytes: u8::MAX, ..bits.into() }
    }

    pub fn and_second(self, second: u8) -> Self {
        Self { second, ..self }
    }

    #[inline]
    pub fn is_plain(&self) -> bool {
        self.flawed_bytes | self.nan_bytes | self.product_bytes == 0
    }
}

impl From<u64> for Computed {
    #[inline]
    fn from(bits: u64) -> Self {
        Self { bits, second: 0, flaw: Flaw::None, flawed_bytes: 0, nan_bytes: 0, product_bytes: 0 }
    }
}

impl From<i128> for Computed {
    #[inline]
    fn from(number: i128) -> Self {
        (number as u64).into()
    }
}

/// Compiles a loop over the lanes around `lane`, which gives a result and whether that is all.
pub(super) fn across_lanes(lane: impl Fn(&Inputs) -> (u64, bool) + Send + Sync + 'static) -> Wide {
    Box::new(move |[a, b, c, d], output| {
        vectorised(
            #[inline(always)]
            || {
                let mut unfinished = 0;
                for index in 0..LANES {
                    let (bits, is_plain) = lane(&[a[index], b[index], c[index], d[index]]);
                    output[index] = bits;
                    unfinished |= u32::from(!is_plain) << index;
                }
                unfinished
            },
        )
    })
}

impl Semantics {
    pub fn new<R: Into<Computed>>(
        output: Type,
        inputs: &[Type],
        evaluate: impl Fn(&Inputs) -> R + Send + Sync + 'static,
    ) -> Self {
        Self::from_evaluate(output, inputs, Arc::new(move |inputs| evaluate(inputs).into()))
    }

    /// As `new`, for an instruction so simple and so common that it is worth its own vector loop.
    pub fn simple<R: Into<Computed>>(
        output: Type,
        inputs: &[Type],
        evaluate: impl Fn(&Inputs) -> R + Copy + Send + Sync + 'static,
    ) -> Self {
        let wide = across_lanes(move |inputs| {
            let computed = evaluate(inputs).into();
            (computed.bits, computed.is_plain())
        });
        Self { wide: Some(wide), ..Self::new(output, inputs, evaluate) }
    }

    fn from_evaluate(output: Type, inputs: &[Type], evaluate: Evaluate) -> Self {
        Self {
            output,
            has_second: false,
            inputs: inputs.to_vec(),
            domains: [Domain::Any; MAX_INPUTS],
            read_bits: [u64::MAX; MAX_INPUTS],
            reads_carry: false,
            writes_carry: false,
            flow: Flow::Mixes,
            evaluate,
            wide: None,
            limits: None,
        }
    }

    /// Computes the first result for at least `lanes`, as a [`Wide`] does.
    #[inline]
    pub fn evaluate_warp(
        &self,
        inputs: [&Lanes; MAX_INPUTS],
        lanes: u32,
        output: &mut Lanes,
    ) -> u32 {
        if let Some(wide) = &self.wide {
            return wide(inputs, output);
        } else if self.limits.is_some() {
            return lanes;
        }
        let mut unfinished = 0;
        for lane in lanes::each(lanes) {
            let computed = (self.evaluate)(&inputs.map(|input| input[lane]));
            output[lane] = computed.bits;
            unfinished |= u32::from(!computed.is_plain()) << lane;
        }
        unfinished
    }

    pub fn flowing(self, flow: Flow) -> Self {
        Self { flow, ..self }
    }

    pub fn with_domain(mut self, input: usize, domain: Domain) -> Self {
        self.domains[input] = domain;
        self
    }

    pub fn reading(mut self, input: usize, mask: u64) -> Self {
        self.read_bits[input] = mask;
        self
    }

    pub fn in_registers(self) -> Self {
        Self { domains: [Domain::Register; MAX_INPUTS], ..self }
    }

    pub fn with_second(self) -> Self {
        Self { has_second: true, ..self }
    }
}
