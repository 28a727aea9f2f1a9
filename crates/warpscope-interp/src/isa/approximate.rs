//! The approximate instructions, each with the error that the manual allows it.

use std::f64::consts::{PI, TAU};

use super::mode::Mode;
use super::semantics::{Computed, Entry, Flow, Semantics};
use super::spelling::Spelling;
use crate::float::{Format, Round};
use crate::types::low_bits;
use crate::value::Flaw;

pub(super) const ENTRIES: &[Entry] = &[Entry {
    opcodes: "div rcp sqrt rsqrt sin cos lg2 ex2 tanh",
    forms: &[
        ("approx", 80, "{div.full,div.approx}{,.ftz}.f32"),
        ("approx", 80, "{rcp,sqrt,rsqrt,sin,cos,lg2,ex2}.approx{,.ftz}.f32"),
        ("approx", 80, "{rcp.approx.ftz,rsqrt.approx,rsqrt.approx.ftz}.f64"),
        ("approx", 80, "{tanh.approx.f32,tanh.approx.f16,ex2.approx.f16,ex2.approx.f16x2}"),
    ],
    decode: approximation,
}];

/// Past this, `div.approx` gives the product of the dividend and a reciprocal flushed to zero.
const LARGEST_QUICK_DIVISOR: f64 = (1u128 << 126) as f64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Function {
    QuickQuotient,
    Quotient,
    Reciprocal,
    Root,
    ReciprocalRoot,
    Sine,
    Cosine,
    Logarithm,
    Exponential,
    HyperbolicTangent,
}

#[derive(Clone, Copy)]
enum Error {
    /// Units in the last place, from the correctly rounded result.
    Ulps(i64),
    Relative(f64),
    Absolute(f64),
    /// The manual promises nothing.
    Unbounded,
}

impl Function {
    fn of(self, a: f64, b: f64) -> f64 {
        match self {
            Self::QuickQuotient | Self::Quotient => a / b,
            Self::Reciprocal => a.recip(),
            Self::Root => a.sqrt(),
            Self::ReciprocalRoot => a.sqrt().recip(),
            Self::Sine => a.sin(),
            Self::Cosine => a.cos(),
            Self::Logarithm => a.log2(),
            Self::Exponential => a.exp2(),
            Self::HyperbolicTangent => a.tanh(),
        }
    }

    fn error(self, format: Format, a: f64, b: f64) -> Error {
        match (self, format) {
            // These work on the upper word, which has 20 bits of fraction.
            (_, Format::F64) => Error::Relative(f64::exp2(-18.0)),
            (Self::QuickQuotient, _) if b.is_finite() && b.abs() > LARGEST_QUICK_DIVISOR => {
                Error::Unbounded
            }
            (Self::QuickQuotient, _) if b != 0.0 && b.abs() < f32::MIN_POSITIVE.into() => {
                Error::Unbounded
            }
            // The manual says both that this is `a * (1 / b)`, and an infinity with the sign of `a`.
            (Self::QuickQuotient, _) if b == 0.0 && (a == 0.0 || b.is_sign_negative()) => {
                Error::Unbounded
            }
            (Self::QuickQuotient | Self::Quotient, _) => Error::Ulps(2),
            (Self::Reciprocal, _) => Error::Ulps(1),
            (Self::Root, _) => Error::Relative(f64::exp2(-23.0)),
            (Self::ReciprocalRoot, _) => Error::Relative(f64::exp2(-22.9)),
            (Self::Sine | Self::Cosine, _) if a.abs() <= TAU => Error::Absolute(f64::exp2(-20.5)),
            (Self::Sine | Self::Cosine, _) if a.abs() <= 100.0 * PI => {
                Error::Absolute(f64::exp2(-14.7))
            }
            (Self::Sine | Self::Cosine, _) => Error::Unbounded,
            (Self::Logarithm, _) if a > 0.5 && a < 2.0 => Error::Absolute(f64::exp2(-22.0)),
            (Self::Logarithm, _) => Error::Relative(f64::exp2(-22.0)),
            (Self::Exponential, Format::F16) => Error::Relative(f64::exp2(-9.9)),
            (Self::Exponential, Format::Bf16) => Error::Relative(f64::exp2(-7.0)),
            (Self::Exponential, _) => Error::Ulps(2),
            (Self::HyperbolicTangent, Format::F16) => Error::Absolute(f64::exp2(-10.987)),
            (Self::HyperbolicTangent, Format::Bf16) => Error::Absolute(f64::exp2(-8.0)),
            (Self::HyperbolicTangent, _) => Error::Relative(f64::exp2(-11.0)),
        }
    }

    /// The least or the greatest lawful result, as `round` says.
    fn limit(self, format: Format, [a, b]: [f64; 2], round: Round) -> Option<u64> {
        let exact = self.of(a, b);
        let direction = if round == Round::TowardPositive { 1 } else { -1 };
        let moved = |by: f64| format.narrow_f64(exact + direction as f64 * by, round).bits;
        let nearest = format.round_f64(exact);
        Some(match self.error(format, a, b) {
            Error::Unbounded if a.is_finite() || self == Self::QuickQuotient => return None,
            Error::Absolute(error) if exact.is_finite() => moved(error),
            Error::Relative(error) if exact.is_finite() && exact != 0.0 => {
                moved(exact.abs() * error)
            }
            Error::Ulps(count) if exact.is_finite() && exact != 0.0 => {
                // Below a power of two the steps are half as long, so there it takes twice as many.
                let outward = if exact < 0.0 { -direction } else { direction };
                let magnitude = format.magnitude(nearest) as i64;
                let is_at_power = magnitude & (format.smallest_normal() as i64 - 1) <= count;
                let steps = if outward < 0 && is_at_power { -2 * count } else { outward * count };
                let infinity = format.largest() as i64 + 1;
                nearest & format.sign() | (magnitude + steps).clamp(0, infinity) as u64
            }
            _ => nearest,
        })
    }
}

fn approximation(spelling: &mut Spelling) -> Option<Semantics> {
    let mode = Mode::read(spelling)?;
    let is_quick = spelling.one_of("approx full")? == "approx";
    let function = match spelling.opcode {
        "div" if is_quick => Function::QuickQuotient,
        "div" => Function::Quotient,
        "rcp" => Function::Reciprocal,
        "sqrt" => Function::Root,
        "rsqrt" => Function::ReciprocalRoot,
        "sin" => Function::Sine,
        "cos" => Function::Cosine,
        "lg2" => Function::Logarithm,
        "ex2" => Function::Exponential,
        _ => Function::HyperbolicTangent,
    };
    let inputs = 1 + usize::from(spelling.opcode == "div");
    // The flushing double-precision forms read and write only the upper word.
    let kept = if mode.format == Format::F64 && mode.flushes { !low_bits(32) } else { u64::MAX };
    let numbers =
        move |format: Format, [a, b, _]: [u64; 3]| [format.as_f64(a & kept), format.as_f64(b)];
    let limits = [Round::TowardNegative, Round::TowardPositive].map(|round| {
        let limit = mode.each(inputs, move |format, bits| {
            match function.limit(format, numbers(format, bits), round) {
                Some(limit) => mode.finish_exact(limit),
                None => Computed::flawed(0, Flaw::Approximate),
            }
        });
        limit.evaluate
    });
    let nearest = mode.each(inputs, move |format, bits| {
        let [a, b] = numbers(format, bits);
        let finished = mode.finish_exact(format.round_f64(function.of(a, b)));
        Computed { bits: finished.bits & kept, ..finished }
    });
    let is_wave = matches!(function, Function::Sine | Function::Cosine);
    Some(Semantics {
        flow: if is_wave { Flow::Waves } else { Flow::Floats },
        limits: Some(limits),
        ..nearest
    })
}
