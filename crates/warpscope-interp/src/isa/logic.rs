//! "Logic and Shift Instructions".

use super::semantics::{Computed, Domain, Entry, Flow, Semantics};
use super::spelling::Spelling;
use crate::types::{B32, Type, U32};

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        opcodes: "and or xor",
        forms: &[
            ("logic", 80, "{and,or,xor}.b32"),
            ("logic", 80, "{and,or,xor}.b{16,64}"),
            ("logic", 80, "{and,or,xor}.pred"),
        ],
        decode: |spelling| {
            let ty = spelling.ty()?;
            let semantics = match spelling.opcode {
                "and" => Semantics::simple(ty, &[ty; 2], |&[a, b, ..]| a & b),
                "or" => Semantics::simple(ty, &[ty; 2], |&[a, b, ..]| a | b),
                _ => Semantics::simple(ty, &[ty; 2], |&[a, b, ..]| a ^ b),
            };
            Some(semantics.flowing(Flow::Routes(0b11)))
        },
    },
    Entry {
        opcodes: "not",
        forms: &[("not", 80, "not.{pred,b16,b32,b64}")],
        decode: |spelling| {
            let ty = spelling.ty()?;
            Some(Semantics::simple(ty, &[ty], |&[a, ..]| !a).flowing(Flow::Routes(1)))
        },
    },
    Entry {
        opcodes: "cnot",
        forms: &[("not", 80, "cnot.b{16,32,64}")],
        decode: |spelling| {
            let ty = spelling.integer()?;
            Some(Semantics::new(ty, &[ty], |&[a, ..]| u64::from(a == 0)))
        },
    },
    Entry {
        opcodes: "lop3",
        forms: &[("lop3", 80, "lop3.b32")],
        decode: |spelling| {
            spelling.integer()?;
            let semantics = Semantics::new(B32, &[B32; 4], |&[a, b, c, table]| {
                let pick =
                    |row: u32, bit: u32, value: u64| if row & bit != 0 { value } else { !value };
                let rows = (0..8).filter(|row| table >> row & 1 != 0);
                rows.fold(0, |d, row| d | pick(row, 4, a) & pick(row, 2, b) & pick(row, 1, c))
            });
            Some(semantics.with_domain(3, Domain::Table).flowing(Flow::Routes(0b111)))
        },
    },
    Entry {
        opcodes: "shl shr",
        forms: &[
            ("shift", 80, "shl.b32"),
            ("shift", 80, "shr.{b,u,s}32"),
            ("shift", 80, "{shl.b,shr.b,shr.u,shr.s}{16,64}"),
        ],
        decode: |spelling| {
            let ty = spelling.integer()?;
            let semantics = match spelling.opcode {
                "shl" => Semantics::simple(ty, &[ty, U32], |&[a, n, ..]| a.unbounded_shl(n as u32)),
                _ => {
                    Semantics::simple(ty, &[ty, U32], move |&[a, n, ..]| ty.number(a) >> n.min(64))
                }
            };
            Some(semantics.with_domain(1, Domain::Count).flowing(Flow::Routes(1)))
        },
    },
    Entry {
        opcodes: "shf",
        forms: &[("funnel", 80, "shf.{l,r}.{clamp,wrap}.b32")],
        decode: funnel_shift,
    },
    Entry {
        opcodes: "mov",
        forms: &[("move", 80, "mov.{b32,u32,s32}"), ("move", 80, "mov.{pred,b16,b64}")],
        decode: |spelling| {
            let ty = spelling.ty()?;
            Some(Semantics::simple(ty, &[ty], |&[a, ..]| a).flowing(Flow::Copies))
        },
    },
];

fn funnel_shift(spelling: &mut Spelling) -> Option<Semantics> {
    let ty: Type = spelling.integer()?;
    let (is_left, wraps) =
        (spelling.one_of("l r")? == "l", spelling.one_of("clamp wrap")? == "wrap");
    let semantics = Semantics::new(ty, &[ty, ty, U32], move |&[low, high, count, _]| {
        let (joined, count) = (high << 32 | low, if wraps { count & 31 } else { count.min(32) });
        Computed::from(if is_left { joined << count >> 32 } else { joined >> count })
    });
    let semantics = semantics.reading(2, if wraps { 31 } else { u64::MAX });
    Some(semantics.with_domain(2, Domain::Count).flowing(Flow::Routes(0b11)))
}
