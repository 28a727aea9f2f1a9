//! The variable of a loop as front ends write it: of any width, stepping from anywhere to a bound.
//! The compiler counts the trips from it, in order to unroll the loop or to remove it.

use warpscope_ptx::Operand;

use super::Builder;
use super::control::Trips;
use super::pools::{Kind, WORD};
use super::values::mask;
use super::writer::int;

/// How far past its constant a start that is not known may lie.
const SPREAD: i128 = 7;

pub(super) struct Induction {
    pub variable: Operand,
    pub step: Operand,
    /// The loop goes on while this `setp` holds between `compared`.
    pub test: String,
    pub compared: [Operand; 2],
    pub is_uniform: bool,
}

/// How a variable moves.
#[derive(Clone, Copy)]
struct Course {
    bits: u32,
    is_signed: bool,
    step: i128,
    most_trips: u32,
}

impl Course {
    fn literal(self, value: i128) -> Operand {
        Operand::Integer((value as u64 & mask(self.bits)) as i64)
    }

    fn test(self, relation: &str) -> String {
        format!("setp.{relation}.{}{}", if self.is_signed { 's' } else { 'u' }, self.bits)
    }

    /// From the start of the longest run to its end.
    fn travel(self) -> i128 {
        i128::from(self.most_trips) * self.step
    }
}

impl Builder<'_> {
    fn course(&mut self, bits: u32, most_trips: u32) -> Course {
        let largest = (1i128 << (bits - 1)) / i128::from(most_trips + 3);
        let any = i128::from(self.random.integer(bits)) % largest;
        let size = self.random.pick(&[1, 1, 1, 1, 2, 3, 4, 7, 32, any]).clamp(1, largest);
        let step = if self.random.percent(40) { -size } else { size };
        Course { bits, is_signed: self.comparison_sign() == 's', step, most_trips }
    }

    /// A start from which the variable never wraps. It may end at the very edge of its type.
    fn safe_start(&mut self, course: Course, usual: i128) -> i128 {
        let Course { bits, is_signed, step, .. } = course;
        let least = if is_signed { -(1i128 << (bits - 1)) } else { 0 };
        let greatest = least + i128::from(mask(bits));
        let reach = course.travel().abs().max(step.abs()) + SPREAD;
        let (lowest, highest) = match step {
            1.. => (least + step, greatest - reach),
            _ => (least + reach, greatest + step),
        };
        let middle = (least + greatest) / 2 - course.travel() / 2;
        let any = least + i128::from(self.random.integer(bits));
        let start = self.random.pick(&[usual, usual, usual, lowest, highest, middle, any]);
        start.clamp(lowest, highest)
    }

    fn widened(&mut self, word: &Operand, bits: u32) -> Operand {
        if bits == 32 {
            return word.clone();
        }
        let sign = self.random.pick(&['u', 's']);
        self.writer.compute(&format!("cvt.{sign}{bits}.{sign}32"), bits, &[word])
    }

    /// The same value, of which the compiler knows nothing: it cannot tell that there is one block.
    fn opaque(&mut self, value: &Operand, bits: u32) -> Operand {
        let block = Operand::Component("%ctaid".into(), "x".into());
        let zero = self.writer.compute("mov.u32", 32, &[&block]);
        let zero = self.widened(&zero, bits);
        self.writer.compute(&format!("sub.s{bits}"), bits, &[value, &zero])
    }

    /// `base + count * step`, in one of the spellings that the compiler looks through.
    fn affine(&mut self, course: Course, base: i128, count: &Operand, step: i128) -> Operand {
        let bits = course.bits;
        let named = |opcode: &str| format!("{opcode}{bits}");
        let constant = course.literal(base);
        if self.random.percent(25) {
            let sources = [count, &course.literal(step), &constant];
            return self.writer.compute(&named("mad.lo.s"), bits, &sources);
        }
        let size = step.unsigned_abs();
        let scaled = match size {
            1 => count.clone(),
            _ if size.is_power_of_two() => {
                self.writer.compute(&named("shl.b"), bits, &[count, &int(size.ilog2())])
            }
            _ => self.writer.compute(&named("mul.lo.s"), bits, &[count, &int(size)]),
        };
        let allows = |opcode| self.menu.named(&named(opcode)).is_some();
        match (step, base) {
            (1.., 0) => self.writer.copied(bits, &scaled),
            (1.., _) => self.writer.compute(&named("add.s"), bits, &[&scaled, &constant]),
            (_, 0) if allows("neg.s") => self.writer.compute(&named("neg.s"), bits, &[&scaled]),
            (_, -1) if allows("not.b") => self.writer.compute(&named("not.b"), bits, &[&scaled]),
            _ => self.writer.compute(&named("sub.s"), bits, &[&constant, &scaled]),
        }
    }

    pub(super) fn induction(&mut self, kind: Kind, trips: &Trips) -> Induction {
        let (_, bits) = kind;
        let course = self.course(bits, trips.most);
        let mut count = self.widened(&trips.count, bits);
        let mut step = course.literal(course.step);
        if self.threads.is_some() && self.random.percent(30) {
            count = self.opaque(&count, bits);
        } else if self.threads.is_some() && self.random.percent(15) {
            step = self.opaque(&step, bits);
        }
        if self.random.percent(20) {
            // It meets its bound exactly, so it may start anywhere and wrap.
            let start = self.in_scope(|builder| builder.leaf(kind));
            let sources = [&count, &step, &start];
            let bound = self.writer.compute(&format!("mad.lo.u{bits}"), bits, &sources);
            let variable = self.writer.copied(bits, &start);
            let compared = [variable.clone(), bound];
            let test = course.test("ne");
            return Induction { variable, step, test, compared, is_uniform: trips.is_uniform };
        }

        let includes_bound = self.random.percent(35);
        let slack = self.random.below(course.step.unsigned_abs() as u64) * self.random.below(2);
        let shortfall = course.step.signum() * i128::from(slack + u64::from(includes_bound));
        let (variable, bound) = if self.random.percent(35) {
            let end = self.safe_start(course, shortfall - course.travel()) + course.travel();
            (self.affine(course, end, &count, -course.step), course.literal(end - shortfall))
        } else {
            let start = self.safe_start(course, 0);
            let bound = self.affine(course, start - shortfall, &count, course.step);
            (self.writer.copied(bits, &course.literal(start)), bound)
        };
        let has_head_start = self.random.percent(25);
        if has_head_start {
            let word = self.in_scope(|builder| builder.leaf(WORD));
            let offset = self.writer.compute("and.b32", 32, &[&word, &int(SPREAD)]);
            let offset = self.widened(&offset, bits);
            let onward = format!("{}.u{bits}", if course.step > 0 { "add" } else { "sub" });
            self.writer.emit(&onward, &[&variable, &variable, &offset]);
        }
        let mut compared = [variable.clone(), bound];
        let is_swapped = self.random.percent(25);
        if is_swapped {
            compared.reverse();
        }
        let relation = match ((course.step > 0) != is_swapped, includes_bound) {
            (true, false) => "lt",
            (true, true) => "le",
            (false, false) => "gt",
            (false, true) => "ge",
        };
        let is_uniform = trips.is_uniform && !has_head_start;
        Induction { variable, step, test: course.test(relation), compared, is_uniform }
    }
}
