//! "Integer Arithmetic Instructions".

use super::semantics::{Computed, Domain, Entry, Flow, Semantics};
use super::spelling::Spelling;
use crate::types::{B32, Type, U32, low_bits};
use crate::value::Flaw;

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        opcodes: "add sub",
        forms: &[
            ("add", 80, "add.{u,s}32"),
            ("add", 80, "sub.{u,s}32"),
            ("add", 80, "{add,sub}.{u,s}{16,64}"),
            ("saturate", 80, "{add,sub}.sat.s32"),
            ("packed", 90, "add.{u,s}16x2"),
        ],
        decode: add,
    },
    Entry {
        opcodes: "mul mad",
        forms: &[
            ("mul", 80, "{mul,mad}.lo.{u,s}32"),
            ("mul", 80, "{mul,mad}.lo.{u,s}{16,64}"),
            ("mul", 80, "{mul,mad}.wide.{u,s}{16,32}"),
            ("mulhi", 80, "{mul,mad}.hi.{u,s}{16,32,64}"),
            ("saturate", 80, "mad.hi.sat.s32"),
        ],
        decode: multiply,
    },
    Entry {
        opcodes: "mul24 mad24",
        forms: &[
            ("mul", 80, "{mul24,mad24}.{lo,hi}.{u,s}32"),
            ("saturate", 80, "mad24.hi.sat.s32"),
        ],
        decode: multiply24,
    },
    Entry {
        opcodes: "sad",
        forms: &[("abs", 80, "sad.{u,s}{16,32,64}")],
        decode: |spelling| {
            let ty = spelling.integer()?;
            Some(Semantics::new(ty, &[ty; 3], move |&[a, b, c, _]| {
                (ty.number(a) - ty.number(b)).abs() + ty.number(c)
            }))
        },
    },
    Entry {
        opcodes: "div rem",
        forms: &[("div", 80, "{div,rem}.{u,s}{16,32}"), ("div", 80, "{div,rem}.{u,s}64")],
        decode: divide,
    },
    Entry {
        opcodes: "abs",
        forms: &[("abs", 80, "abs.s{16,32,64}")],
        decode: |spelling| {
            let ty = spelling.integer()?;
            Some(Semantics::new(ty, &[ty], move |&[a, ..]| ty.number(a).abs()))
        },
    },
    Entry {
        opcodes: "neg",
        forms: &[("neg", 80, "neg.s32"), ("neg", 80, "neg.s{16,64}")],
        decode: |spelling| {
            Some(Elements::read(spelling)?.apply(1, |a, _| -a).flowing(Flow::Carries))
        },
    },
    Entry {
        opcodes: "min max",
        forms: &[
            ("minmax", 80, "{min,max}.{u,s}32"),
            ("minmax", 80, "{min,max}.{u,s}{16,64}"),
            ("minmax", 90, "{min,max}.relu.s32"),
            ("packed", 90, "{min,max}.{u16x2,s16x2,relu.s16x2}"),
        ],
        decode: |spelling| {
            let (is_min, floor) = (spelling.opcode == "min", spelling.flag("relu").then_some(0));
            let elements = Elements::read(spelling)?;
            let semantics = elements.apply(2, move |a, b| {
                if is_min { a.min(b) } else { a.max(b) }.max(floor.unwrap_or(i128::MIN))
            });
            Some(if elements.is_scalar() { semantics.flowing(Flow::Orders) } else { semantics })
        },
    },
    Entry {
        opcodes: "dp4a dp2a",
        forms: &[("dot", 80, "{dp4a,dp2a.lo,dp2a.hi}.{u,s}32.{u,s}32")],
        decode: dot_product,
    },
    Entry { opcodes: "clmad", forms: &[], decode: carryless },
];

/// The type of a register that holds one integer or several, and that of each.
#[derive(Clone, Copy)]
struct Elements {
    whole: Type,
    each: Type,
}

impl Elements {
    fn read(spelling: &mut Spelling) -> Option<Self> {
        let (whole, each) = match spelling.one_of("u8x4 s8x4") {
            Some("u8x4") => (B32, Type::Unsigned(8)),
            Some(_) => (B32, Type::Signed(8)),
            None => match spelling.ty()? {
                pair @ (Type::U16x2 | Type::S16x2) => (pair, pair.resized(16)),
                scalar => (scalar, scalar),
            },
        };
        each.is_scalar_integer().then_some(Self { whole, each })
    }

    fn is_scalar(self) -> bool {
        self.whole == self.each
    }

    /// Applies `operation` to each element of one source or two.
    fn apply(
        self,
        inputs: usize,
        operation: impl Fn(i128, i128) -> i128 + Send + Sync + 'static,
    ) -> Semantics {
        let Self { whole, each } = self;
        let inputs = &[whole; 2][..inputs];
        if self.is_scalar() {
            let scalar = move |&[a, b, ..]: &[u64; 4]| operation(each.number(a), each.number(b));
            return Semantics::new(whole, inputs, scalar);
        }
        let packed = move |&[a, b, ..]: &[u64; 4]| {
            let at = |shift: u32| {
                let element = operation(each.number(a >> shift), each.number(b >> shift));
                (element as u64 & low_bits(each.bits())) << shift
            };
            (0..whole.bits()).step_by(each.bits() as usize).map(at).sum::<u64>()
        };
        Semantics::new(whole, inputs, packed).in_registers().flowing(Flow::Elements(each.bits()))
    }
}

fn add(spelling: &mut Spelling) -> Option<Semantics> {
    let elements = Elements::read(spelling)?;
    let sign = if spelling.opcode == "add" { 1 } else { -1 };
    if spelling.flag("sat") {
        return Some(elements.apply(2, move |a, b| elements.each.saturate(a + sign * b)));
    }
    let ty = elements.whole;
    let semantics = match sign {
        _ if !elements.is_scalar() => elements.apply(2, move |a, b| a + sign * b),
        1 => Semantics::simple(ty, &[ty; 2], |&[a, b, ..]| a.wrapping_add(b)),
        _ => Semantics::simple(ty, &[ty; 2], |&[a, b, ..]| a.wrapping_sub(b)),
    };
    Some(if elements.is_scalar() { semantics.flowing(Flow::Adds) } else { semantics })
}

/// A product and a sum in which no carry passes from one bit to the next.
fn carryless(spelling: &mut Spelling) -> Option<Semantics> {
    let ty = spelling.integer().filter(|ty| ty.bits() == 64)?;
    let shift = if spelling.one_of("lo hi")? == "hi" { 64 } else { 0 };
    Some(Semantics::new(ty, &[ty; 3], move |&[a, b, c, _]| {
        let terms = (0..64).filter(|bit| b >> bit & 1 != 0).map(|bit| u128::from(a) << bit);
        (terms.fold(0, |product, term| product ^ term) >> shift) as u64 ^ c
    }))
}

/// The upper half of the product of two numbers of type `ty`.
pub(super) fn high_product(ty: Type, a: u64, b: u64) -> i128 {
    // Two 64-bit factors can fill all 128 bits; the wrapped product still has the right ones.
    ty.number((ty.number(a).wrapping_mul(ty.number(b)) >> ty.bits()) as u64)
}

fn multiply(spelling: &mut Spelling) -> Option<Semantics> {
    let (ty, part) = (spelling.integer()?, spelling.one_of("lo hi wide")?);
    let result =
        if part == "wide" { ty.resized(Some(2 * ty.bits()).filter(|&it| it <= 64)?) } else { ty };
    // An input that is absent reads as 0.
    let inputs = &[ty, ty, result][..if spelling.opcode == "mad" { 3 } else { 2 }];
    Some(match part {
        "lo" => Semantics::simple(ty, inputs, |&[a, b, c, _]| a.wrapping_mul(b).wrapping_add(c))
            .flowing(Flow::Carries),
        "wide" => Semantics::simple(result, inputs, move |&[a, b, c, _]| {
            (ty.number(a) as u64).wrapping_mul(ty.number(b) as u64).wrapping_add(c)
        }),
        _ => {
            let saturates = spelling.flag("sat");
            Semantics::new(ty, inputs, move |&[a, b, c, _]| {
                let sum = high_product(ty, a, b) + ty.number(c);
                if saturates { ty.saturate(sum) } else { sum }
            })
        }
    })
}

fn multiply24(spelling: &mut Spelling) -> Option<Semantics> {
    let (ty, part, saturates) =
        (spelling.integer()?, spelling.one_of("lo hi")?, spelling.flag("sat"));
    let (factor, shift) = (ty.resized(24), if part == "hi" { 16 } else { 0 });
    let inputs = &[ty; 3][..if spelling.opcode == "mad24" { 3 } else { 2 }];
    let semantics = Semantics::new(ty, inputs, move |&[a, b, c, _]| {
        let sum = ((factor.number(a) * factor.number(b)) >> shift) + ty.number(c);
        if saturates { ty.saturate(sum) } else { sum }
    });
    Some(semantics.reading(0, low_bits(24)).reading(1, low_bits(24)))
}

/// The manual leaves the rounding of negative operands to the machine; C needs it toward zero.
fn divide(spelling: &mut Spelling) -> Option<Semantics> {
    let (ty, is_remainder) = (spelling.integer()?, spelling.opcode == "rem");
    let semantics = Semantics::new(ty, &[ty; 2], move |&[a, b, ..]| {
        let (a, b) = (ty.number(a), ty.number(b));
        match a.checked_div(b) {
            None => Computed::flawed(u64::MAX, Flaw::Unspecified),
            Some(quotient) if is_remainder => (a - quotient * b).into(),
            Some(quotient) if ty.saturate(quotient) == quotient => quotient.into(),
            Some(overflowed) => Computed::flawed(overflowed as u64, Flaw::Machine),
        }
    });
    Some(semantics.with_domain(1, Domain::Divisor))
}

fn dot_product(spelling: &mut Spelling) -> Option<Semantics> {
    let (left, right) = (spelling.integer()?, spelling.integer()?);
    let (count, first_byte) = match spelling.opcode {
        "dp4a" => (4, 0),
        _ => (2, if spelling.one_of("lo hi")? == "hi" { 2 } else { 0 }),
    };
    let (element, byte) = (left.resized(32 / count), right.resized(8));
    let semantics = Semantics::new(U32, &[U32; 3], move |&[a, b, c, _]| {
        let term = |i: u32| {
            element.number(a >> (i * element.bits())) * byte.number(b >> (8 * (first_byte + i)))
        };
        (0..count).map(term).sum::<i128>() + i128::from(c)
    });
    Some(semantics.flowing(Flow::Dots { terms: count as usize, first_byte: first_byte as usize }))
}
