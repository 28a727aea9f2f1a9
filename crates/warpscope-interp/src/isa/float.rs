//! "Floating-Point Instructions" and "Half Precision Floating-Point Instructions".

use std::num::FpCategory;

use super::mode::Mode;
use super::semantics::{Computed, Entry, Flow, Inputs, Semantics};
use super::spelling::Spelling;
use super::{double, single};
use crate::float::{Format, Round};
use crate::types::{F32, Type};

pub(super) const ROUNDING_ENTRIES: &[Entry] = &[
    Entry {
        opcodes: "add sub mul",
        forms: &[
            ("float", 80, "{add,sub,mul}.rn.f32"),
            ("float", 80, "{add,sub,mul}.{rn,rz,rm,rp}{,.ftz}{,.sat}.f32"),
            ("float", 80, "{add,sub,mul}.{rn,rz,rm,rp}.f64"),
            ("half", 80, "{add,sub,mul}.rn{,.ftz}{,.sat}.{f16,f16x2}"),
            ("half", 90, "{add,sub,mul}.rn.{bf16,bf16x2}"),
            ("float", 100, "{add,sub,mul}.{rn,rz,rm.ftz}.f32x2"),
            ("approx", 80, "{add,sub,mul}.{f16,f32,f64}"),
        ],
        decode: arithmetic,
    },
    Entry {
        opcodes: "fma mad",
        forms: &[
            ("float", 80, "fma.{rn,rz,rm,rp}{,.ftz}{,.sat}.f32"),
            ("float", 80, "{fma,mad}.{rn,rz,rm,rp}.{f32,f64}"),
            ("half", 80, "fma.rn{,.ftz}{,.sat,.relu}.{f16,f16x2}"),
            ("half", 80, "fma.rn{,.relu}.{bf16,bf16x2}"),
            ("float", 100, "fma.{rn,rp.ftz}.f32x2"),
        ],
        decode: |spelling| {
            let (mode, round) = (Mode::read(spelling)?, spelling.rounding()?);
            let fused = mode.each(
                3,
                #[inline(always)]
                move |it, inputs| mode.finish(it.fused(inputs, round)),
            );
            Some(mode.on_host(fused, round, |format| match format {
                Format::F32 => Some(single::fused()),
                Format::F64 => Some(double::fused()),
                _ => None,
            }))
        },
    },
    Entry {
        opcodes: "div rcp sqrt",
        forms: &[
            ("float_div", 80, "{div,rcp,sqrt}.{rn,rz,rm,rp}{,.ftz}.f32"),
            ("float_div", 80, "{div,rcp,sqrt}.{rn,rz,rm,rp}.f64"),
        ],
        decode: |spelling| {
            let (mode, round) = (Mode::read(spelling)?, spelling.rounding()?);
            let one = mode.format.one();
            Some(match spelling.opcode {
                "div" => mode.each(2, move |it, [a, b, _]| mode.finish(it.quotient(a, b, round))),
                "rcp" => mode.each(1, move |it, [a, ..]| mode.finish(it.quotient(one, a, round))),
                _ => mode.each(1, move |it, [a, ..]| mode.finish(it.root(a, round))),
            })
        },
    },
    Entry { opcodes: "add sub fma", forms: &[], decode: mixed_precision },
];

pub(super) const EXACT_ENTRIES: &[Entry] = &[
    Entry {
        opcodes: "abs neg",
        forms: &[
            ("float", 80, "{abs,neg}.{f32,ftz.f32,f64}"),
            ("half", 80, "{abs,neg}.{f16,f16x2,ftz.f16,bf16,bf16x2}"),
        ],
        decode: |spelling| {
            let (mode, is_abs) = (Mode::read(spelling)?, spelling.opcode == "abs");
            Some(mode.each(1, move |format, [a, ..]| {
                mode.finish_exact(if is_abs { format.magnitude(a) } else { a ^ format.sign() })
            }))
        },
    },
    Entry {
        opcodes: "min max",
        forms: &[
            ("float", 80, "{min,max}.{f32,ftz.f32,NaN.f32,f64}"),
            ("float", 86, "{min,max}{,.NaN}.xorsign.abs.f32"),
            ("float", 100, "{min,max}{,.NaN,.abs}.f32 _ _ _ _"),
            ("half", 80, "{min,max}{,.NaN}.{f16,f16x2,ftz.f16,bf16,bf16x2}"),
            ("half", 86, "{min,max}.xorsign.abs.{f16,bf16x2}"),
        ],
        decode: extremum,
    },
    Entry {
        opcodes: "copysign",
        forms: &[("float", 80, "copysign.{f32,f64}")],
        decode: |spelling| {
            let ty = spelling.ty()?;
            let format = ty.format()?;
            let semantics = Semantics::new(ty, &[ty; 2], move |&[a, b, ..]| {
                a & format.sign() | format.magnitude(b)
            });
            Some(semantics.flowing(Flow::Routes(0b11)))
        },
    },
    Entry {
        opcodes: "testp",
        forms: &[(
            "float",
            80,
            "testp.{finite,infinite,number,notanumber,normal,subnormal}.f{32,64}",
        )],
        decode: test_property,
    },
];

fn arithmetic(spelling: &mut Spelling) -> Option<Semantics> {
    let mode = Mode::read(spelling)?;
    let stated = spelling.rounding();
    let round = stated.unwrap_or(Round::NearestTiesToEven);
    // With no rounding modifier, ptxas may fuse a product into the sum that reads it.
    let may_fuse = stated.is_none();
    if spelling.opcode == "mul" {
        let product = mode.each(
            2,
            #[inline(always)]
            move |format, [a, b, _]| {
                let product = format.product(a, b, round);
                let finished = mode.finish(product);
                let has_lost = !product.is_exact || finished.bits != product.bits;
                let is_marked = may_fuse && has_lost && finished.is_plain();
                Computed { product_bytes: if is_marked { u8::MAX } else { 0 }, ..finished }
            },
        );
        let wide = |format| (format == Format::F32).then(|| single::product(may_fuse));
        return Some(mode.on_host(product, round, wide));
    }
    let negation = if spelling.opcode == "sub" { mode.format.sign() } else { 0 };
    let sum = mode.each(
        2,
        #[inline(always)]
        move |format, [a, b, _]| mode.finish(format.sum(a, b ^ negation, round)),
    );
    let sum = mode.on_host(sum, round, |format| match format {
        Format::F32 => Some(single::sum(negation)),
        Format::F64 => Some(double::sum(negation)),
        _ => None,
    });
    Some(sum.flowing(if may_fuse { Flow::Fuses } else { Flow::Floats }))
}

/// `add.f32.f16 d, a, c` and the like, whose last operand is single already.
fn mixed_precision(spelling: &mut Spelling) -> Option<Semantics> {
    let mode = Mode::read(spelling).filter(|mode| mode.ty == F32)?;
    let half = spelling.ty().filter(|ty| ty.bits() == 16)?;
    let format = half.format()?;
    let stated = spelling.rounding();
    let round = stated.unwrap_or(Round::NearestTiesToEven);
    let widen = move |bits| Format::F32.round_f64(format.as_f64(bits));
    if spelling.opcode == "fma" {
        let fused = move |&[a, b, c, _]: &Inputs| {
            mode.finish(Format::F32.fused([widen(a), widen(b), c], round))
        };
        return Some(Semantics::new(F32, &[half, half, F32], fused).flowing(Flow::Floats));
    }
    let negation = if spelling.opcode == "sub" { Format::F32.sign() } else { 0 };
    let sum =
        move |&[a, c, ..]: &Inputs| mode.finish(Format::F32.sum(widen(a), c ^ negation, round));
    let flow = if stated.is_none() { Flow::Fuses } else { Flow::Floats };
    Some(Semantics::new(F32, &[half, F32], sum).flowing(flow))
}

fn extremum(spelling: &mut Spelling) -> Option<Semantics> {
    let (mode, is_min) = (Mode::read(spelling)?, spelling.opcode == "min");
    let [keeps_nan, xors_sign, takes_magnitude] =
        ["NaN", "xorsign", "abs"].map(|it| spelling.flag(it));
    let count = if spelling.operand_count() == 4 { 3 } else { 2 };
    let semantics = mode.each(count, move |format, inputs| {
        let numbers = inputs[..count].iter().filter(|&&bits| !format.is_nan(bits));
        let has_nan = numbers.clone().count() < count;
        let numbers = numbers.map(|&it| if takes_magnitude { format.magnitude(it) } else { it });
        let order = |a: &u64, b: &u64| format.rank(*a).cmp(&format.rank(*b));
        let chosen = if is_min { numbers.min_by(order) } else { numbers.max_by(order) };
        let sign = if xors_sign { (inputs[0] ^ inputs[1]) & format.sign() } else { 0 };
        let chosen = chosen.filter(|_| !(keeps_nan && has_nan));
        mode.finish_exact(chosen.map_or(format.nan(), |bits| bits | sign))
    });
    // `.xorsign` reads the sign of a NaN.
    Some(semantics.flowing(if xors_sign { Flow::Mixes } else { Flow::Floats }))
}

fn test_property(spelling: &mut Spelling) -> Option<Semantics> {
    use FpCategory::{Infinite, Nan, Normal, Subnormal, Zero};
    let ty = spelling.ty()?;
    let accepted: &[FpCategory] =
        match spelling.one_of("finite infinite number notanumber normal subnormal")? {
            "finite" => &[Zero, Subnormal, Normal],
            "infinite" => &[Infinite],
            "number" => &[Zero, Subnormal, Normal, Infinite],
            "notanumber" => &[Nan],
            "normal" => &[Zero, Normal],
            _ => &[Subnormal],
        };
    let semantics = Semantics::new(Type::Pred, &[ty], move |&[a, ..]| {
        let category = match ty.bits() {
            32 => f32::from_bits(a as u32).classify(),
            _ => f64::from_bits(a).classify(),
        };
        u64::from(accepted.contains(&category))
    });
    Some(semantics.flowing(Flow::Compares { tests_equality: false }))
}
