//! Instructions that count, extract, insert and permute bits.

use super::semantics::{Computed, Domain, Entry, Flow, Semantics};
use super::spelling::Spelling;
use crate::types::{B32, S32, Type, U32, low_bits};
use crate::value::Flaw;

const NOT_FOUND: u64 = 0xffff_ffff;

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        opcodes: "popc clz",
        forms: &[("bitcount", 80, "{popc,clz}.b{32,64}")],
        decode: |spelling| {
            let (ty, counts_ones) = (spelling.integer()?, spelling.opcode == "popc");
            Some(Semantics::new(U32, &[ty], move |&[a, ..]| {
                let zeros = (a << (64 - ty.bits())).leading_zeros().min(ty.bits());
                u64::from(if counts_ones { a.count_ones() } else { zeros })
            }))
        },
    },
    Entry {
        opcodes: "bfind",
        forms: &[("bitcount", 80, "bfind{,.shiftamt}.{u,s}{32,64}")],
        decode: |spelling| {
            let (ty, as_shift) = (spelling.integer()?, spelling.flag("shiftamt"));
            Some(Semantics::new(U32, &[ty], move |&[a, ..]| {
                let number = ty.number(a);
                match if number < 0 { !number } else { number }.checked_ilog2() {
                    None => NOT_FOUND,
                    Some(index) => u64::from(if as_shift { ty.bits() - 1 - index } else { index }),
                }
            }))
        },
    },
    Entry { opcodes: "fns", forms: &[("bitcount", 80, "fns.b32")], decode: find_nth_set },
    Entry {
        opcodes: "brev",
        forms: &[("bitcount", 80, "brev.b{32,64}")],
        decode: |spelling| {
            let ty = spelling.integer()?;
            let reversed = move |&[a, ..]: &[u64; 4]| a.reverse_bits() >> (64 - ty.bits());
            Some(Semantics::new(ty, &[ty], reversed).flowing(Flow::Routes(1)))
        },
    },
    Entry {
        opcodes: "bfe",
        forms: &[("bitfield", 80, "bfe.{u,s}32"), ("bitfield", 80, "bfe.{u,s}64")],
        decode: |spelling| {
            let ty = spelling.integer()?;
            let semantics = Semantics::new(ty, &[ty, U32, U32], move |&[a, start, length, _]| {
                let shifted = (ty.number(a) >> (start & 0xff).min(64)) as u64;
                let field = match (length as u32 & 0xff).min(64) {
                    0 => 0,
                    length => ty.resized(length).number(shifted) as u64,
                };
                field_result(ty, field, start | length)
            });
            Some(with_field_operands(semantics, 1).flowing(Flow::Routes(1)))
        },
    },
    Entry {
        opcodes: "bfi",
        forms: &[("bitfield", 80, "bfi.b32"), ("bitfield", 80, "bfi.b64")],
        decode: |spelling| {
            let ty = spelling.integer()?;
            let semantics =
                Semantics::new(ty, &[ty, ty, U32, U32], move |&[a, b, start, length]| {
                    let place = |bits: u64| bits.unbounded_shl(start as u32 & 0xff);
                    let mask = place(low_bits(length as u32 & 0xff));
                    field_result(ty, place(a) & mask | b & !mask, start | length)
                });
            Some(with_field_operands(semantics, 2).flowing(Flow::Routes(0b11)))
        },
    },
    Entry {
        opcodes: "szext",
        forms: &[("bitfield", 80, "szext.{clamp,wrap}.{u,s}32")],
        decode: |spelling| {
            let (ty, limit) = (spelling.integer()?, count_limit(spelling)?);
            let semantics =
                Semantics::new(ty, &[ty, U32], move |&[a, width, ..]| match limit(width) {
                    0 => 0,
                    width => ty.resized(width).number(a),
                });
            Some(semantics.with_domain(1, Domain::Count).flowing(Flow::Routes(1)))
        },
    },
    Entry {
        opcodes: "bmsk",
        forms: &[("bitfield", 80, "bmsk.{clamp,wrap}.b32")],
        decode: |spelling| {
            let (ty, limit) = (spelling.integer()?, count_limit(spelling)?);
            let mask = move |&[start, width, ..]: &[u64; 4]| low_bits(limit(width)) << limit(start);
            let semantics = Semantics::new(ty, &[U32; 2], mask);
            Some(semantics.with_domain(0, Domain::Count).with_domain(1, Domain::Count))
        },
    },
    Entry {
        opcodes: "prmt",
        forms: &[("prmt", 80, "prmt.b32"), ("prmt", 80, "prmt.b32.{f4e,b4e,rc8,ecl,ecr,rc16}")],
        decode: permute,
    },
];

fn count_limit(spelling: &mut Spelling) -> Option<fn(u64) -> u32> {
    Some(match spelling.one_of("clamp wrap")? {
        "clamp" => |count| count.min(32) as u32,
        _ => |count| count as u32 & 31,
    })
}

/// The manual's text restricts a field's start and length to 0..=255, while its formula masks
/// them. ptxas masks them only in the 32-bit forms.
fn field_result(ty: Type, bits: u64, start_and_length: u64) -> Computed {
    let is_out_of_range = ty.bits() == 64 && start_and_length > 0xff;
    if is_out_of_range { Computed::flawed(bits, Flaw::Unspecified) } else { bits.into() }
}

fn with_field_operands(semantics: Semantics, first: usize) -> Semantics {
    let domain = Domain::Within(0xff);
    semantics.with_domain(first, domain).with_domain(first + 1, domain)
}

fn find_nth_set(spelling: &mut Spelling) -> Option<Semantics> {
    let ty = spelling.integer()?;
    let semantics = Semantics::new(ty, &[ty, U32, S32], |&[mask, base, offset, _]| {
        if base > 31 {
            return Computed::flawed(NOT_FOUND, Flaw::Unspecified);
        }
        let (is_set, offset) = (|index: &u64| mask >> index & 1 != 0, S32.number(offset));
        let skipped = offset.unsigned_abs().saturating_sub(1) as usize;
        let found = match offset {
            0 => Some(base).filter(is_set),
            1.. => (base..32).filter(is_set).nth(skipped),
            _ => (0..=base).rev().filter(is_set).nth(skipped),
        };
        found.unwrap_or(NOT_FOUND).into()
    });
    Some(semantics.with_domain(1, Domain::Within(31)).with_domain(2, Domain::Within(31)))
}

fn permute(spelling: &mut Spelling) -> Option<Semantics> {
    spelling.integer()?;
    // For each value of the selector's low two bits, the source bytes as a generic selector.
    let table = spelling.one_of("f4e b4e rc8 ecl ecr rc16").map(|mode| match mode {
        "f4e" => [0x3210, 0x4321, 0x5432, 0x6543],
        "b4e" => [0x5670, 0x6701, 0x7012, 0x0123],
        "rc8" => [0x0000, 0x1111, 0x2222, 0x3333],
        "ecl" => [0x3210, 0x3211, 0x3222, 0x3333],
        "ecr" => [0x0000, 0x1110, 0x2210, 0x3210],
        _ => [0x1010, 0x3232, 0x1010, 0x3232],
    });
    let semantics = Semantics::new(B32, &[B32; 3], move |&[a, b, selector, _]| {
        let bytes = (b << 32 | a).to_le_bytes();
        let selector = table.map_or(selector, |table| table[selector as usize & 3]) as usize;
        u64::from(u32::from_le_bytes(std::array::from_fn(|index| {
            let nibble = selector >> (4 * index);
            let byte = bytes[nibble & 7];
            if nibble & 8 != 0 { (byte as i8 >> 7) as u8 } else { byte }
        })))
    });
    Some(semantics.reading(2, if table.is_some() { 3 } else { 0xffff }).flowing(Flow::Routes(0b11)))
}
