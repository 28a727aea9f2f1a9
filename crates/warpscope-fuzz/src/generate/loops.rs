//! Loops on an induction variable, with sums and addresses that follow from it.

use warpscope_interp::{Class, Domain};
use warpscope_ptx::{Operand, Statement};

use super::induction::Induction;
use super::pools::{Kind, PREDICATE};
use super::writer::{at, int};
use super::{Builder, INPUT_WORDS};

/// A pointer that starts at a thread's own word stays in the input for this many trips.
const MOST_WALKING_TRIPS: u32 = 16 * INPUT_WORDS;

impl Builder<'_> {
    pub(super) fn induction_loop(&mut self, blocks: u32, most_trips: u32) {
        let kind = self.integer_kind();
        let trips = self.trips(most_trips);
        let Induction { variable, step, test, compared, is_uniform } = self.induction(kind, &trips);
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
            let goes_on = builder.writer.compute(&test, 1, &compared.each_ref());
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
            None => self.term(kind, &variable, sum_kind),
        };
        self.accumulate(sum_kind, &sum, &term);
        let breaks = self.random.percent(15);
        if breaks {
            let is_done = self.derived(PREDICATE, Some((kind, &variable)));
            self.writer.jump_if(&is_done, self.random.percent(50), &exit);
        }
        self.nested(blocks, is_uniform && !breaks);
        self.pools.subjects.pop();
        self.repeats = outer_repeats;
        self.writer.emit(&format!("add.s{}", kind.1), &[&variable, &variable, &step]);
        if tests_first {
            self.writer.jump(&head)
        } else {
            branch(self, false)
        }
        self.writer.place(&exit);

        self.retain(sum_kind, &sum);
        if self.random.percent(50) {
            self.retain(kind, &variable);
        }
    }

    /// What one trip adds to the sum. The simpler ones give it a closed form, or have the compiler
    /// replace a product by a second variable.
    fn term(&mut self, kind: Kind, variable: &Operand, sum_kind: Kind) -> Operand {
        let (_, bits) = sum_kind;
        if self.random.percent(50) {
            return self.derived(sum_kind, Some((kind, variable)));
        }
        let factor = match self.random.percent(60) {
            true => Operand::Integer(self.constant(sum_kind, Domain::Any) as i64),
            false => self.read(sum_kind),
        };
        let sign = self.random.pick(&['u', 's']);
        let resize = format!("cvt.{sign}{bits}.{sign}{}", kind.1);
        match self.random.below(4) {
            0 => factor,
            1 => self.writer.compute(&resize, bits, &[variable]),
            _ => {
                let resized = self.writer.compute(&resize, bits, &[variable]);
                self.writer.compute(&format!("mul.lo.s{bits}"), bits, &[&resized, &factor])
            }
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
