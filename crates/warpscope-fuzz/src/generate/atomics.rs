//! Every operation and type of `atom` and `red`, on memory that only one thread uses.

use warpscope_interp::{Class, families_of};
use warpscope_ptx::Operand;

use super::Builder;
use super::pools::WORD;
use super::writer::at;

const INTEGER_UPDATES: &str = "add.u32 add.s32 add.u64 inc.u32 dec.u32 \
    min.u32 min.s32 min.u64 min.s64 max.u32 max.s32 max.u64 max.s64 \
    and.b32 and.b64 or.b32 or.b64 xor.b32 xor.b64 exch.b32 exch.b64 cas.b16 cas.b32 cas.b64";

/// A sum of floats.
#[derive(Clone, Copy)]
struct FloatUpdate {
    minimum_sm: u32,
    update: &'static str,
    bits: u32,
    /// Makes an operand from one single, or from two.
    conversion: &'static str,
}

const fn float_update(
    minimum_sm: u32,
    update: &'static str,
    bits: u32,
    conversion: &'static str,
) -> FloatUpdate {
    FloatUpdate { minimum_sm, update, bits, conversion }
}

const FLOAT_UPDATES: [FloatUpdate; 6] = [
    float_update(80, "add.f32", 32, "mov.f32"),
    float_update(80, "add.f64", 64, "cvt.f64.f32"),
    float_update(80, "add.noftz.f16", 16, "cvt.rn.f16.f32"),
    float_update(80, "add.noftz.f16x2", 32, "cvt.rn.f16x2.f32"),
    float_update(90, "add.noftz.bf16", 16, "cvt.rn.bf16.f32"),
    float_update(90, "add.noftz.bf16x2", 32, "cvt.rn.bf16x2.f32"),
];

impl Builder<'_> {
    pub(super) fn any_atomic(&mut self, space: &str, area: &Operand) {
        let float = self.random.pick(&FLOAT_UPDATES);
        let has_float =
            float.minimum_sm <= self.menu.target.number && !self.shape.forbids(&["float", "half"]);
        if has_float && self.random.percent(30) {
            let address = self.place_of(area, float.bits);
            // What lies there may be a NaN, whose sum has no fixed bits.
            let [first, term] = [(); 2].map(|()| self.finite(float));
            self.writer.emit(&format!("st.{space}.b{}", float.bits), &[&address, &first]);
            self.update_at(space, float.update, float.bits, &[&address, &term]);
            return;
        }
        let allowed = |it: &&str| !self.shape.forbids(&families_of(it));
        let updates: Vec<_> = INTEGER_UPDATES.split_whitespace().filter(allowed).collect();
        let update = self.random.pick(&updates);
        let bits = update[update.len() - 2..].parse().unwrap_or(32);
        let mut operands = vec![self.place_of(area, bits), self.read((Class::Integer, bits))];
        operands.extend(update.starts_with("cas").then(|| self.read((Class::Integer, bits))));
        self.update_at(space, update, bits, &operands.iter().collect::<Vec<_>>());
    }

    fn place_of(&mut self, area: &Operand, bits: u32) -> Operand {
        at(area, bits / 8 * self.random.below((8 * self.area_bytes() / bits).into()) as u32)
    }

    fn finite(&mut self, float: FloatUpdate) -> Operand {
        let single = |_| {
            let word = self.read(WORD);
            self.writer.compute("cvt.rn.f32.s8", 32, &[&word])
        };
        let singles: Vec<_> =
            (0..if float.update.ends_with("x2") { 2 } else { 1 }).map(single).collect();
        self.writer.compute(float.conversion, float.bits, &singles.iter().collect::<Vec<_>>())
    }

    /// Retains the old value, or the new one. The address is the first operand.
    fn update_at(&mut self, space: &str, update: &str, bits: u32, operands: &[&Operand]) {
        let order = self.random.pick(&["", "", ".relaxed.cta", ".release.gpu", ".relaxed.sys"]);
        let has_result = ["cas", "exch"].iter().any(|it| update.starts_with(it));
        let value = if has_result || self.random.percent(50) {
            self.writer.compute(&format!("atom{order}.{space}.{update}"), bits, operands)
        } else {
            self.writer.emit(&format!("red{order}.{space}.{update}"), operands);
            self.writer.compute(&format!("ld.{space}.b{bits}"), bits, &operands[..1])
        };
        self.retain((Class::Integer, bits), &value);
    }
}
