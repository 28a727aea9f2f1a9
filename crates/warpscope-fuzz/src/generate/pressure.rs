//! Large kernels: more live values than there are registers, and long unrolled loops.

use warpscope_interp::Domain;
use warpscope_ptx::Operand;

use super::Builder;
use super::pipeline::Plan;
use super::pools::{Kind, PREDICATE, WORD};
use super::writer::{at, int};

/// A thread has this many registers at most.
const REGISTER_FILE: u32 = 255;
/// So many values share a word of the output.
const VALUES_PER_SUM: usize = 12;
/// An unrolled loop may have this many times the trips of another.
const UNROLLED_TRIPS: u32 = 8;
/// With more, its loads would pass the end of the input.
const MOST_BASE_TRIPS: u32 = 16;

#[derive(Clone)]
struct Held {
    kind: Kind,
    register: Operand,
}

impl Builder<'_> {
    /// Keeps many values alive through a loop around the program's blocks, or past a pipeline. Some must be spilled,
    /// and those that never change may be computed again instead.
    pub(super) fn under_pressure(&mut self, blocks: u32, pipeline: Option<&Plan>) {
        let registers = self.policy.extensions.most_registers.unwrap_or(REGISTER_FILE);
        let count = self.random.between(registers * 3 / 4, registers + 40);
        let uniform_share = self.random.pick(&[5, 5, 30, 90]);
        let predicate_share = self.random.pick(&[0, 5, 30]);
        let mut held = Vec::new();
        for _ in 0..count {
            let kind =
                if self.random.percent(predicate_share) { PREDICATE } else { self.integer_kind() };
            let is_uniform = self.random.percent(uniform_share);
            held.push(Held { kind, register: self.distinct_value(kind, is_uniform) });
        }

        match pipeline {
            Some(plan) => self.pipeline(plan, blocks),
            None => self.stirring_loop(blocks, &held),
        }
        for group in held.chunks(VALUES_PER_SUM) {
            let words =
                group.iter().flat_map(|it| self.writer.words(&it.register, it.kind.0, it.kind.1));
            let words: Vec<_> = words.collect();
            self.observe_sum(&words);
        }
    }

    fn stirring_loop(&mut self, blocks: u32, held: &[Held]) {
        // The compiler cannot tell that this is 2 or 3, so it keeps the loop.
        let parameter = self.uniform_value();
        let parity = self.writer.compute("and.b32", 32, &[&parameter, &int(1)]);
        let counter = self.writer.compute("add.u32", 32, &[&parity, &int(2)]);
        let head = self.writer.label();
        self.writer.place(&head);
        self.repeats = 3;
        let (early, late) = held.split_at(held.len() / 2);
        self.stir(early, held);
        self.regions(blocks);
        self.stir(late, held);
        self.repeats = 1;
        if !self.shape.forbids(&["loop"]) {
            self.writer.emit("sub.u32", &[&counter, &counter, &int(1)]);
            let goes_on = self.writer.compute("setp.ne.u32", 1, &[&counter, &int(0)]);
            self.writer.jump_if(&goes_on, false, &head);
        }
    }

    /// One that no other equals, so that it needs a register to itself.
    fn distinct_value(&mut self, kind: Kind, is_uniform: bool) -> Operand {
        if !is_uniform && self.random.percent(20) {
            return self.derived(kind, None);
        }
        let source = if is_uniform { self.uniform_value() } else { self.lane_value() };
        let mnemonic = self.random.pick(&["add.u32", "xor.b32", "mul.lo.u32"]);
        let salt = self.random.bits() >> 32 | 1;
        let salt = int(self.admitted(salt, 32, Domain::Any));
        let word = self.writer.compute(mnemonic, 32, &[&source, &salt]);
        match kind {
            WORD => word,
            (_, 64) => self.writer.compute("mul.wide.u32", 64, &[&word, &salt]),
            _ => self.converted_from(word, kind),
        }
    }

    /// Changes some of `values`, each by another of `all`.
    fn stir(&mut self, values: &[Held], all: &[Held]) {
        let share = self.random.pick(&[30, 70, 100]);
        for Held { kind, register } in values {
            if !self.random.percent(share) {
                continue;
            }
            let alike: Vec<_> = all.iter().filter(|other| other.kind == *kind).collect();
            let other = &self.random.pick(&alike).register;
            let guard = &self.random.pick(all);
            match self.random.below(12) {
                0 => {
                    // The allocator has to break such a cycle of copies.
                    let saved = self.writer.copied(kind.1, register);
                    self.writer.copy(kind.1, register, other);
                    self.writer.copy(kind.1, other, &saved);
                }
                _ if *kind == PREDICATE => {
                    self.writer.emit("xor.pred", &[register, register, other])
                }
                1 => {
                    let term = self.derived(*kind, Some((*kind, other)));
                    self.accumulate(*kind, register, &term);
                }
                _ => {
                    let operation = self.random.pick(&["add.u", "sub.u", "xor.b"]);
                    self.writer
                        .emit(&format!("{operation}{}", kind.1), &[register, register, other]);
                }
            }
            if guard.kind == PREDICATE {
                self.writer.guard(&guard.register, self.random.percent(50));
            }
        }
    }

    /// Stores a sum in which the order of the words matters.
    pub(super) fn observe_sum(&mut self, words: &[Operand]) {
        if let Some(sum) = self.writer.ordered_sum(32, words) {
            self.observe(WORD, &sum);
        }
    }

    /// A long loop for the compiler to unroll, or one that a front end has unrolled.
    pub(super) fn unrolled(&mut self) {
        let most_trips = UNROLLED_TRIPS * self.shape.max_loop_trips.min(MOST_BASE_TRIPS);
        if !self.shape.forbids(&["loop"]) && self.random.percent(50) {
            let blocks = self.random.between(0, 1);
            return self.induction_loop(blocks, most_trips);
        }
        let tree = if self.random.percent(50) { self.idiom(2) } else { self.pattern(WORD, 1) };
        let copies = self.random.between(most_trips / 8, most_trips * 3 / 4).max(2);
        let (start, thread) = (self.input_start(), self.thread_index());
        let own = self.writer.element(&start, &thread, 4);
        let stride = self.random.pick(&[4, 4, 8]);
        // Front ends put all the loads first, to have them in flight together.
        let load = |index| self.writer.compute("ld.global.u32", 32, &[&at(&own, stride * index)]);
        let elements: Vec<_> = (0..copies).map(load).collect();
        let mut words = Vec::new();
        self.in_scope(|builder| {
            for element in &elements {
                builder.scope.focus(&tree, WORD, element);
                words.push(builder.value_of(&tree, WORD));
            }
        });
        for group in words.chunks(VALUES_PER_SUM) {
            self.observe_sum(group);
        }
    }
}
