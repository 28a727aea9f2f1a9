//! Control flow: nested regions, or an arbitrary graph. Every backward branch spends a counter.

use warpscope_interp::Domain;
use warpscope_ptx::{Operand, Statement};

use super::Builder;
use super::extension::Extension;
use super::pools::{PREDICATE, WORD};
use super::writer::int;

/// Bounds the product of the trip counts of nested loops, unless one loop alone may be longer.
const MOST_REPEATS: u32 = 64;

pub(super) struct Trips {
    /// A register.
    pub count: Operand,
    pub most: u32,
    /// Whether all threads have the same count.
    pub is_uniform: bool,
}

impl Builder<'_> {
    pub(super) fn regions(&mut self, mut blocks: u32) {
        while blocks > 0 {
            let inner = self.random.between(1, blocks).min(self.random.between(1, blocks));
            if self.policy.has(Extension::Induction) && self.random.percent(40) {
                // Only a short loop is unrolled.
                let inside = if self.random.percent(50) { 0 } else { inner - 1 };
                self.induction_loop(inside, self.most_trips());
                self.regions(inner - 1 - inside);
            } else if self.policy.has(Extension::Branch) && self.random.percent(35) {
                self.informed_conditional(inner);
            } else if self.random.percent(self.policy.looping) {
                if self.random.percent(20) {
                    self.counted_loop(0, |_| {});
                }
                self.counted_loop(inner, |_| {});
                if self.random.percent(40) {
                    self.recurrence();
                }
            } else if self.policy.uses("switch") && inner > 1 && self.random.percent(60) {
                self.switch(inner);
            } else if self.random.percent(50) {
                self.conditional(inner);
            } else {
                (0..inner).for_each(|_| self.block());
            }
            blocks -= inner;
        }
    }

    pub(super) fn nested(&mut self, blocks: u32, stays_converged: bool) {
        let was_converged = self.is_converged;
        self.is_converged &= stays_converged;
        if blocks > 0 {
            self.block();
            self.regions(blocks - 1);
        }
        self.is_converged = was_converged;
    }

    /// A predicate, and whether it is sure to be the same in all threads.
    fn condition(&mut self) -> (Operand, bool) {
        if self.threads.is_none() || self.random.percent(50) {
            return (self.read(PREDICATE), false);
        }
        let is_uniform = !self.random.percent(self.policy.divergence);
        let value = if is_uniform { self.uniform_value() } else { self.thread_index() };
        let low = self.writer.compute(
            "and.b32",
            32,
            &[&value, &int(self.random.pick(&[1, 2, 3, 5, 8, 31]))],
        );
        let test = self.random.pick(&["setp.eq.u32", "setp.ne.u32", "setp.gt.u32"]);
        (self.writer.compute(test, 1, &[&low, &int(self.random.pick(&[0, 0, 1]))]), is_uniform)
    }

    /// Returns whether all threads go the same way.
    fn branch_sometimes(&mut self, label: &str) -> bool {
        let (predicate, is_uniform) = self.condition();
        self.writer.jump(label);
        self.writer.guard(&predicate, self.random.percent(50));
        is_uniform
    }

    fn conditional(&mut self, blocks: u32) {
        let (otherwise, end) = (self.writer.label(), self.writer.label());
        let (is_uniform, first) =
            (self.branch_sometimes(&otherwise), self.random.between(1, blocks));
        self.nested(first, is_uniform);
        if first < blocks {
            self.writer.jump(&end);
            self.writer.place(&otherwise);
            self.nested(blocks - first, is_uniform);
        }
        self.writer.place(if first < blocks { &end } else { &otherwise });
    }

    fn switch(&mut self, blocks: u32) {
        let cases: Vec<_> = (0..blocks.min(4)).map(|_| self.writer.label()).collect();
        let (table, end, word) = (self.writer.label(), self.writer.label(), self.read(WORD));
        let index = self.writer.compute("and.b32", 32, &[&word, &int(3)]);
        let targets = cases.iter().cycle().take(4).cloned().collect();
        self.writer.statements.push(Statement::BranchTargets { label: table.clone(), targets });
        self.writer.emit("brx.idx", &[&index, &Operand::Name(table)]);
        for (index, case) in cases.iter().enumerate() {
            self.writer.place(case);
            self.nested(1 + if index == 0 { blocks - cases.len() as u32 } else { 0 }, false);
            if self.random.percent(80) {
                self.writer.jump(&end);
            }
        }
        self.writer.place(&end);
    }

    fn most_trips(&self) -> u32 {
        self.shape.max_loop_trips.min(MOST_REPEATS.max(self.shape.max_loop_trips) / self.repeats)
    }

    pub(super) fn trips(&mut self, most: u32) -> Trips {
        if self.threads.is_none() || self.random.percent(60) {
            let any = self.random.between(0, most);
            let count = self.random.pick(&[0, 1, 1, 1, 2, 2, 3, any, any, any]).min(most);
            return Trips { count: self.loop_constant(count), most: count, is_uniform: true };
        }
        let (mask, is_uniform) =
            ((1 << (most + 1).ilog2()) - 1, !self.random.percent(self.policy.divergence));
        let value = match is_uniform {
            true => self.uniform_value(),
            false if self.random.percent(50) => self.thread_index(),
            false => self.read(WORD),
        };
        let count = self.writer.compute("and.b32", 32, &[&value, &int(mask)]);
        Trips { count, most: mask, is_uniform }
    }

    /// A loop that only feeds one value back into one instruction, which invites a closed form.
    fn recurrence(&mut self) {
        if self.policy.has(Extension::Pattern) && self.random.percent(50) {
            return self.recurrence_of_tree();
        }
        let Some((form, kind)) = self.draw_recurrent_form() else { return };
        let start = if self.random.percent(70) {
            Operand::Integer(self.constant_with_extremes(kind, Domain::Any, 60) as i64)
        } else {
            self.read(kind)
        };
        let value = self.writer.compute(&format!("mov.b{}", kind.1), kind.1, &[&start]);
        self.counted_loop(0, |builder| builder.update(form, &value));
        self.keep(kind, &value);
    }

    /// Once the loop is unrolled, the tree feeds itself, and only the late passes see that.
    fn recurrence_of_tree(&mut self) {
        let kind = self.integer_kind();
        let start = self.in_scope(|builder| {
            builder.scope.is_constant = builder.random.percent(40);
            builder.leaf(kind)
        });
        let value = self.writer.copied(kind.1, &start);
        self.counted_loop(0, |builder| {
            let next = builder.derived(kind, Some((kind, &value)));
            builder.writer.copy(kind.1, &value, &next);
        });
        self.retain(kind, &value);
    }

    /// A loop's constant. One that is set before an earlier loop is not known until later passes,
    /// which fold it with other code than the first ones do.
    fn loop_constant(&mut self, value: u32) -> Operand {
        let set = |builder: &mut Self| builder.writer.constant(32, value.into());
        if self.repeats == 1 && self.random.percent(55) { self.in_prologue(set) } else { set(self) }
    }

    /// The body is what `start` writes, and then `blocks` blocks.
    fn counted_loop(&mut self, blocks: u32, start: impl FnOnce(&mut Self)) {
        let [head, latch, exit] = [(); 3].map(|()| self.writer.label());
        let Trips { count: trips, most, is_uniform } = self.trips(self.most_trips());
        let (counts_up, tests_first) = (self.random.percent(35), self.random.percent(60));
        let counter = if counts_up { self.loop_constant(0) } else { trips.clone() };
        let test = |builder: &mut Self, label: &str, leaves: bool| {
            let is_done = match counts_up {
                true => builder.writer.compute("setp.ge.u32", 1, &[&counter, &trips]),
                false => builder.writer.compute("setp.eq.u32", 1, &[&counter, &int(0)]),
            };
            builder.writer.jump(label);
            builder.writer.guard(&is_done, !leaves);
        };
        let step = |builder: &mut Self| {
            builder.writer.emit(
                if counts_up { "add.u32" } else { "sub.u32" },
                &[&counter, &counter, &int(1)],
            );
        };
        if !tests_first {
            test(self, &exit, true);
        }
        self.writer.place(&head);
        if self.random.percent(8) {
            self.writer.statements.push(Statement::Pragma(vec!["nounroll".into()]));
        }
        if tests_first {
            test(self, &exit, true);
            step(self);
        }
        let outer_repeats = self.repeats;
        self.repeats *= most.max(1);
        start(self);
        if blocks > 0 && self.random.percent(30) {
            let word = self.read(WORD);
            let mnemonic = self.random.pick(&["add.u32", "xor.b32", "mul.lo.u32"]);
            self.produce(mnemonic, &[&word, &counter]);
        }
        let leaves_early = blocks > 1 && self.random.percent(25);
        self.nested(blocks - u32::from(leaves_early), is_uniform && !leaves_early);
        if leaves_early {
            let target = self.random.pick(&[&latch, &exit]);
            self.branch_sometimes(target);
            self.nested(1, false);
            self.writer.place(&latch);
        }
        self.repeats = outer_repeats;
        if tests_first {
            self.writer.jump(&head);
        } else {
            step(self);
            test(self, &head, false);
        }
        self.writer.place(&exit);
    }

    /// A forward branch past the head of a loop makes a second way into it.
    pub(super) fn graph(&mut self, blocks: u32) {
        self.block();
        let labels: Vec<_> = (0..blocks).map(|_| self.writer.label()).collect();
        self.is_converged = false;
        for index in 0..blocks - 1 {
            if self.random.percent(65) {
                let target = self.random.between(index + 1, (index + 3).min(blocks - 1));
                self.branch_sometimes(&labels[target as usize]);
            }
            self.writer.place(&labels[index as usize]);
            self.block();
            if self.policy.looping > 0 && self.random.percent(45) {
                let target = self.random.between(index.saturating_sub(3), index);
                self.branch_back(&labels[target as usize]);
            }
        }
        self.writer.place(&labels[blocks as usize - 1]);
        self.is_converged = self.threads.is_some();
    }

    /// The counter is set once, so each backward branch is taken at most that often in all.
    fn branch_back(&mut self, label: &str) {
        let (counter, onward) = (
            self.in_prologue(|builder| builder.trips(builder.most_trips()).count),
            self.writer.label(),
        );
        if self.random.percent(25) {
            self.branch_sometimes(&onward);
        }
        let is_spent = self.writer.compute("setp.eq.u32", 1, &[&counter, &int(0)]);
        self.writer.jump(&onward);
        self.writer.guard(&is_spent, false);
        self.writer.emit("sub.u32", &[&counter, &counter, &int(1)]);
        self.writer.jump(label);
        self.writer.place(&onward);
    }
}
