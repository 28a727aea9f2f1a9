//! Loops as front ends write them: a variable of any width that steps from anywhere to a bound,
//! with sums and addresses that follow from it. The compiler counts their trips, unrolls them and
//! reduces their strength.

use warpscope_interp::{Class, Domain};
use warpscope_ptx::{Operand, Statement};

use super::control::Trips;
use super::pools::{Kind, WORD};
use super::values::mask;
use super::writer::{at, int};
use super::{Builder, INPUT_WORDS};

/// How far past its constant a start that is not known may lie.
const SPREAD: i128 = 7;
/// A pointer that starts at a thread's own word stays in the input for this many trips.
const MOST_WALKING_TRIPS: u32 = 16 * INPUT_WORDS;

/// The variable of a loop, which goes on while `test` holds between it and `bound`.
struct Induction {
    variable: Operand,
    step: Operand,
    bound: Operand,
    test: String,
    is_uniform: bool,
}

fn wrapped(value: i128, bits: u32) -> Operand {
    Operand::Integer((value as u64 & mask(bits)) as i64)
}

impl Builder<'_> {
    fn step(&mut self, bits: u32, most_trips: u32) -> i128 {
        let largest = (1i128 << (bits - 1)) / i128::from(most_trips + 3);
        let any = i128::from(self.random.integer(bits)) % largest;
        let size = self.random.pick(&[1, 1, 1, 1, 2, 3, 4, 7, 32, any]).clamp(1, largest);
        if self.random.percent(35) { -size } else { size }
    }

    /// A start from which the variable never wraps. It may end at the very edge of its type.
    fn safe_start(&mut self, bits: u32, is_signed: bool, step: i128, most_trips: u32) -> i128 {
        let least = if is_signed { -(1i128 << (bits - 1)) } else { 0 };
        let greatest = least + i128::from(mask(bits));
        let travel = i128::from(most_trips.max(1)) * step.abs() + SPREAD;
        let (lowest, highest) = match step {
            1.. => (least + step, greatest - travel),
            _ => (least + travel, greatest + step),
        };
        let middle = (least + greatest) / 2 - step.signum() * travel / 2;
        let any = least + i128::from(self.random.integer(bits));
        self.random.pick(&[0, 0, lowest, highest, middle, any]).clamp(lowest, highest)
    }

    fn widened(&mut self, word: &Operand, bits: u32) -> Operand {
        if bits == 32 {
            return word.clone();
        }
        self.writer.compute(&format!("cvt.u{bits}.u32"), bits, &[word])
    }

    fn induction(&mut self, kind: Kind, trips: &Trips) -> Induction {
        let (_, bits) = kind;
        let step = self.step(bits, trips.most);
        let sign = self.comparison_sign();
        let count = self.widened(&trips.count, bits);
        let multiply_add = format!("mad.lo.u{bits}");
        let stride = wrapped(step, bits);
        if self.random.percent(25) {
            // It meets its bound exactly, so it may start anywhere and wrap.
            let start = self.in_scope(|builder| builder.leaf(kind));
            return Induction {
                variable: self.writer.copied(bits, &start),
                bound: self.writer.compute(&multiply_add, bits, &[&count, &stride, &start]),
                step: stride,
                test: format!("setp.ne.{sign}{bits}"),
                is_uniform: trips.is_uniform,
            };
        }
        let start = self.safe_start(bits, sign == 's', step, trips.most);
        let includes_bound = self.random.percent(35);
        let shortfall =
            i128::from(self.random.below(step.unsigned_abs() as u64) + u64::from(includes_bound));
        let base = wrapped(start - step.signum() * shortfall, bits);
        let bound = self.writer.compute(&multiply_add, bits, &[&count, &stride, &base]);
        let variable = self.writer.copied(bits, &wrapped(start, bits));
        let has_known_start = self.random.percent(65);
        if !has_known_start {
            let word = self.in_scope(|builder| builder.leaf(WORD));
            let offset = self.writer.compute("and.b32", 32, &[&word, &int(SPREAD)]);
            let offset = self.widened(&offset, bits);
            let onward = format!("{}.u{bits}", if step > 0 { "add" } else { "sub" });
            self.writer.emit(&onward, &[&variable, &variable, &offset]);
        }
        let relation =
            [["gt", "ge"], ["lt", "le"]][usize::from(step > 0)][usize::from(includes_bound)];
        Induction {
            variable,
            step: stride,
            bound,
            test: format!("setp.{relation}.{sign}{bits}"),
            is_uniform: trips.is_uniform && has_known_start,
        }
    }

    pub(super) fn induction_loop(&mut self, blocks: u32, most_trips: u32) {
        let kind = self.integer_kind();
        let trips = self.trips(most_trips);
        let induction = self.induction(kind, &trips);
        let Induction { variable, step, bound, test, .. } = &induction;
        let sum_kind = if self.random.percent(70) { kind } else { self.integer_kind() };
        let first = self.constant(sum_kind, Domain::Any);
        let sum = self.writer.constant(sum_kind.1, first);
        let walks = self.threads.is_some() && trips.most <= MOST_WALKING_TRIPS;
        let pointer = (walks && self.random.percent(25)).then(|| {
            let (start, thread) = (self.input_start(), self.thread_index());
            self.writer.element(&start, &thread, 4)
        });

        let [head, exit] = [(); 2].map(|()| self.writer.label());
        let tests_first = self.random.percent(30);
        let branch = |builder: &mut Self, leaves: bool| {
            let goes_on = builder.writer.compute(test, 1, &[variable, bound]);
            builder.writer.jump_if(&goes_on, leaves, if leaves { &exit } else { &head });
        };
        if !tests_first {
            branch(self, true);
        }
        self.writer.place(&head);
        if self.random.percent(8) {
            self.writer.statements.push(Statement::Pragma(vec!["nounroll".into()]));
        }
        if tests_first {
            branch(self, true);
        }
        let outer_repeats = self.repeats;
        self.repeats *= trips.most.max(1);
        self.pools.subjects.push((kind, variable.clone()));
        let term = match &pointer {
            Some(pointer) => self.walk(pointer, sum_kind),
            None if self.random.percent(25) && kind == sum_kind => variable.clone(),
            None => self.derived(sum_kind, Some((kind, variable))),
        };
        self.accumulate(sum_kind, &sum, &term);
        self.nested(blocks, induction.is_uniform);
        self.pools.subjects.pop();
        self.repeats = outer_repeats;
        self.writer.emit(
            &format!("add.{}{}", self.random.pick(&['u', 's']), kind.1),
            &[variable, variable, step],
        );
        if tests_first {
            self.writer.jump(&head)
        } else {
            branch(self, false)
        }
        self.writer.place(&exit);

        self.retain(sum_kind, &sum);
        if self.random.percent(50) {
            self.retain(kind, variable);
        }
    }

    /// Loads from a pointer, and moves it on.
    fn walk(&mut self, pointer: &Operand, kind: Kind) -> Operand {
        let (ty, bytes) =
            self.random.pick(&[("u32", 4), ("s32", 4), ("s16", 2), ("u8", 1), ("s8", 1)]);
        let bits = kind.1.max(32);
        let loaded = self.writer.compute(&format!("ld.global.{ty}"), bits, &[&at(pointer, 0)]);
        self.writer.emit("add.s64", &[pointer, pointer, &int(bytes)]);
        self.reinterpreted(loaded, (Class::Integer, bits), kind)
    }

    /// `sum = sum OP term`, for integers.
    pub(super) fn accumulate(&mut self, (_, bits): Kind, sum: &Operand, term: &Operand) {
        let operations =
            ["add.s", "add.s", "add.u", "sub.s", "xor.b", "mul.lo.u", "max.s", "min.u"];
        let mnemonic = format!("{}{bits}", self.random.pick(&operations));
        let mnemonic = match self.menu.named(&mnemonic) {
            Some(_) => mnemonic,
            None => format!("add.u{bits}"),
        };
        let sources = if self.random.percent(80) { [sum, term] } else { [term, sum] };
        self.writer.emit(&mnemonic, &[sum, sources[0], sources[1]]);
    }
}
