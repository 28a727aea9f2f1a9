//! `cvt` and `cvt.pack`.

use super::mode::{Mode, pair};
use super::semantics::{Domain, Entry, Flow, Semantics};
use super::spelling::Spelling;
use super::{double, single};
use crate::float::{Format, Round, Rounded, to_whole};
use crate::types::{B32, S32, Type, low_bits};

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        opcodes: "cvt",
        forms: &[
            ("convert", 80, "cvt.{u,s}32.{u,s}{8,16,64}"),
            ("convert", 80, "cvt.{u,s}{8,16,64}.{u,s}{8,16,32,64}"),
            ("saturate", 80, "cvt.sat.{u,s}{8,16}.{u,s}{32,64}"),
            ("saturate", 80, "cvt.sat.{u32.s32,s32.u32,u64.s64,s64.u64,u16.s16,s16.u16,u8.s8}"),
            ("saturate", 80, "cvt.sat.{u32.u64,u32.s64,s32.u64,s32.s64,u32.s16,u64.s32,s8.s16}"),
        ],
        decode: between_integers,
    },
    Entry {
        opcodes: "cvt",
        forms: &[
            ("saturate", 80, "cvt.pack.sat.{u16,s16}.s32"),
            ("saturate", 80, "cvt.pack.sat.{u8,s8}.s32.b32"),
        ],
        decode: pack,
    },
    Entry {
        opcodes: "cvt",
        forms: &[
            ("float", 80, "cvt.{rn,rz,rm,rp}.{f32,f64}.{u,s}{32,64}"),
            ("float", 80, "cvt.rn{,.sat}.{f32,f64}.{u,s}{8,16}"),
            ("half", 80, "cvt.{rn,rz,rm,rp}.f16.{u16,s16,s32,u64}"),
            ("half", 90, "cvt.{rn,rz}.bf16.{u16,s32}"),
        ],
        decode: |spelling| {
            let (to, from, round) = (spelling.ty()?, spelling.integer()?, spelling.rounding()?);
            let mode = Mode::new(to, spelling.flag("ftz"), spelling.flag("sat"), false)?;
            let format = to.format()?;
            Some(Semantics::new(to, &[from], move |&[a, ..]| {
                mode.finish(format.integer(from.number(a), round))
            }))
        },
    },
    Entry {
        opcodes: "cvt",
        forms: &[
            ("float", 80, "cvt.{rni,rzi,rmi,rpi}.{u,s}{32,64}.{f32,f64}"),
            ("float", 80, "cvt.{rni,rzi}.{u,s}{8,16}.{f32,f64}"),
            ("float", 80, "cvt.{rmi,rpi}.{ftz,sat}.s32.f32"),
            ("half", 80, "cvt.{rni,rzi,rmi,rpi}.{u16,s16,u32,s32,s64}.f16"),
            ("half", 90, "cvt.{rni,rzi}.{u32,s32}.bf16"),
        ],
        decode: to_integer,
    },
    Entry {
        opcodes: "cvt",
        forms: &[
            ("float", 80, "cvt.{rni,rzi,rmi,rpi}.{f32.f32,ftz.f32.f32,f64.f64}"),
            ("float", 80, "cvt.{rn,rz,rm,rp}{,.ftz}.f32.f64"),
            ("float", 80, "cvt.{f64.f32,ftz.f64.f32,sat.f32.f32,ftz.f32.f32,sat.f64.f64}"),
            ("half", 80, "cvt.{rn,rz,rm,rp}.f16.{f32,f64}"),
            ("half", 80, "cvt.{f32.f16,f64.f16,f32.bf16,sat.f32.f16,rni.f16.f16,rmi.f16.f16}"),
            ("half", 80, "cvt.{rn,rz}{,.relu}.{f16,bf16,f16x2,bf16x2}.f32"),
            ("half", 80, "cvt.rn.satfinite.{f16,bf16,f16x2,bf16x2}.f32"),
            (
                "half",
                90,
                "cvt.{rm.bf16.f32,rp.bf16.f32,rn.bf16.f64,f64.bf16,rn.f16.bf16,rn.bf16.f16}",
            ),
            ("half", 89, "cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.{f32,f16x2}"),
            ("half", 89, "cvt.rn.f16x2.{e4m3x2,e5m2x2}"),
        ],
        decode: between_floats,
    },
];

fn between_integers(spelling: &mut Spelling) -> Option<Semantics> {
    let (to, from) = (spelling.integer()?, spelling.integer()?);
    Some(if spelling.flag("sat") {
        Semantics::new(to, &[from], move |&[a, ..]| to.saturate(from.number(a)))
    } else {
        // The result is extended by its own type to fill a wider register.
        Semantics::simple(to, &[from], move |&[a, ..]| to.number(from.number(a) as u64))
            .flowing(Flow::Routes(1))
    })
}

fn pack(spelling: &mut Spelling) -> Option<Semantics> {
    (spelling.flag("pack") && spelling.flag("sat")).then_some(())?;
    let element = spelling.take(|word| match word {
        "u2" => Some(Type::Unsigned(2)),
        "s2" => Some(Type::Signed(2)),
        "u4" => Some(Type::Unsigned(4)),
        "s4" => Some(Type::Signed(4)),
        _ => Type::named(word).filter(|ty| ty.is_scalar_integer()),
    })?;
    spelling.integer()?;
    let (inputs, width) = (2 + usize::from(spelling.flag("b32")), element.bits());
    (width <= 16).then_some(Semantics::new(
        B32,
        &[S32, S32, B32][..inputs],
        move |&[a, b, c, _]| {
            let [a, b] = [a, b].map(|it| element.saturate(S32.number(it)) as u64 & low_bits(width));
            (c << width | a) << width | b
        },
    ))
}

fn to_integer(spelling: &mut Spelling) -> Option<Semantics> {
    let (to, from, round) = (spelling.integer()?, spelling.ty()?, spelling.integer_rounding()?);
    let (format, flushes) = (from.format()?, spelling.flag("ftz"));
    // The result saturates whether or not the instruction says so.
    spelling.flag("sat");
    let has_wide_side = format == Format::F64 || to.bits() == 64;
    let for_nan = if has_wide_side { to.number(1 << (to.bits() - 1)) } else { 0 };
    let semantics = Semantics::new(to, &[from], move |&[a, ..]| {
        let value = format.as_f64(if flushes { format.flush(a) } else { a });
        if value.is_nan() { for_nan } else { to.saturate(to_whole(value, round) as i128) }
    });
    Some(semantics.flowing(Flow::Floats))
}

fn between_floats(spelling: &mut Spelling) -> Option<Semantics> {
    let (to, from) = (spelling.ty()?, spelling.ty()?);
    let (target, source) = (to.format()?, from.format()?);
    let whole_round = spelling.integer_rounding();
    let round = spelling.rounding();
    let (flushes, stays_finite) = (spelling.flag("ftz"), spelling.flag("satfinite"));
    // `.ftz` applies to single-precision values only.
    let flushes_result = flushes && target == Format::F32;
    let mode = Mode::new(to, flushes_result, spelling.flag("sat"), spelling.flag("relu"))?;
    let convert = move |bits: u64| {
        let value =
            source.as_f64(if flushes && source == Format::F32 { source.flush(bits) } else { bits });
        let value = whole_round.map_or(value, |round| to_whole(value, round));
        let narrowed = target.narrow_f64(value, round.unwrap_or(Round::NearestTiesToEven));
        if stays_finite && !value.is_nan() && target.magnitude(narrowed.bits) > target.largest() {
            let sign = if value.is_sign_negative() { target.sign() } else { 0 };
            return mode.finish(Rounded { bits: sign | target.largest(), is_exact: false });
        }
        mode.finish(narrowed)
    };
    let width = target.bits();
    let semantics = match (to, from) {
        (Type::FloatPair(_), Type::FloatPair(_)) => Semantics::new(to, &[from], move |&[a, ..]| {
            pair(convert(a), convert(a >> source.bits()), width)
        }),
        (Type::FloatPair(_), _) => {
            Semantics::new(to, &[from; 2], move |&[a, b, ..]| pair(convert(b), convert(a), width))
        }
        _ => Semantics::new(to, &[from], move |&[a, ..]| convert(a)),
    };
    let only_converts = !flushes && !stays_finite && whole_round.is_none();
    let wide = |target| match (target, source) {
        (Format::F32, Format::F64) if only_converts => Some(single::from_double()),
        (Format::F64, Format::F32) if only_converts => Some(double::from_single()),
        _ => None,
    };
    let semantics = mode.on_host(semantics, round.unwrap_or(Round::NearestTiesToEven), wide);
    Some(semantics.with_domain(0, Domain::Register).flowing(Flow::Floats))
}
