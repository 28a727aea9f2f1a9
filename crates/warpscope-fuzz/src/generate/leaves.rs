//! The values that trees start from. Where one comes from decides what the compiler knows of it.

use warpscope_interp::{Class, Domain};
use warpscope_ptx::Operand;

use super::pools::{Kind, PREDICATE, WORD};
use super::writer::at;
use super::{Builder, INPUT_WORDS};

/// The compiler knows the range of each, and the launch fixes its value.
const SPECIAL_REGISTERS: [&str; 14] = [
    "%tid.x",
    "%tid.x",
    "%tid.y",
    "%ntid.x",
    "%ntid.z",
    "%ctaid.x",
    "%nctaid.x",
    "%laneid",
    "%laneid",
    "%lanemask_eq",
    "%lanemask_lt",
    "%lanemask_le",
    "%lanemask_gt",
    "%lanemask_ge",
];

#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Constant,
    Uniform,
    Lane,
}

impl Builder<'_> {
    /// Most are the lane's own whatever the policy, since those test a tree on 32 values.
    fn origin(&mut self) -> Origin {
        let [constant, uniform, lane] = self.policy.origins;
        let weights = [
            (constant, Origin::Constant),
            (2 * uniform, Origin::Uniform),
            (4 * lane, Origin::Lane),
        ];
        self.random.weighted(&weights).copied().unwrap_or(Origin::Lane)
    }

    pub(super) fn leaf(&mut self, kind: Kind) -> Operand {
        if !self.scope.is_constant && (self.threads.is_none() || self.random.percent(50)) {
            return self.read(kind);
        }
        let origin = if self.scope.is_constant { Origin::Constant } else { self.origin() };
        if origin == Origin::Constant {
            let value = self.constant_with_extremes(kind, Domain::Any, 30);
            self.writer.constant(kind.1, value)
        } else if kind == WORD && self.random.percent(12) {
            self.special_register()
        } else if kind == PREDICATE {
            let word = self.input(origin, "u", 32, 32);
            self.comparison(&word)
        } else {
            self.input(origin, "b", kind.1, kind.1)
        }
    }

    pub(super) fn special_register(&mut self) -> Operand {
        let name = self.random.pick(&SPECIAL_REGISTERS);
        let special = match name.split_once('.') {
            Some((vector, axis)) => Operand::Component(vector.into(), axis.into()),
            None => Operand::name(name),
        };
        self.writer.compute("mov.u32", 32, &[&special])
    }

    pub(super) fn narrow_input(&mut self, is_signed: bool, bits: u32, kind: Kind) -> Operand {
        if self.threads.is_none() {
            return self.read(kind);
        }
        let origin = self.origin();
        let register_bits = kind.1.max(bits).max(16);
        let loaded = self.input(origin, if is_signed { "s" } else { "u" }, bits, register_bits);
        self.reinterpreted(loaded, (Class::Integer, register_bits), kind)
    }

    /// Loads a parameter, a part of the first row of the input, or one of the thread's own row.
    fn input(&mut self, origin: Origin, sign: &str, bits: u32, register_bits: u32) -> Operand {
        let is_uniform = origin == Origin::Uniform;
        let (space, base, room) = if is_uniform && bits <= 32 && self.random.percent(80) {
            ("param", Operand::name(self.random.pick(&["x", "y"])), 4)
        } else {
            let row = if is_uniform { self.input_start() } else { self.input_row() };
            (self.random.pick(&["global", "global", "global.nc"]), row, 4 * INPUT_WORDS)
        };
        let offset = bits / 8 * self.random.below((8 * room / bits).into()) as u32;
        let mnemonic = format!("ld.{space}.{sign}{bits}");
        self.writer.compute(&mnemonic, register_bits, &[&at(&base, offset)])
    }

    pub(super) fn input_start(&mut self) -> Operand {
        self.prepared("input start", |builder| builder.writer.pointer("input"))
    }
}
