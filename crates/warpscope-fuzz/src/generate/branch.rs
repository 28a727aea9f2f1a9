//! Branches that teach the compiler something about a value, and ones short enough to remove.

use warpscope_interp::Domain;
use warpscope_ptx::Operand;

use super::Builder;
use super::extension::Extension;
use super::pools::{Kind, PREDICATE};
use super::writer::int;

impl Builder<'_> {
    /// A tree in a register of its own. Its first variable is `subject`, if there is one.
    pub(super) fn derived(&mut self, kind: Kind, subject: Option<(Kind, &Operand)>) -> Operand {
        let tree = self.grown(kind, 0);
        self.in_scope(|builder| {
            if let Some((kind, register)) = subject {
                builder.scope.focus(&tree, kind, register);
            }
            let value = builder.value_of(&tree, kind);
            builder.writer.copied(kind.1, &value)
        })
    }

    /// Compares with a constant that is mostly close to `anchor`.
    fn test_near(&mut self, (_, bits): Kind, value: &Operand, anchor: u64) -> Operand {
        let relation = self.random.pick(&["eq", "ne", "lt", "le", "gt", "ge"]);
        let sign = self.comparison_sign();
        let limit = anchor.wrapping_add_signed(self.random.pick(&[0, 0, 0, 1, -1, 2, 8]));
        let limit = self.admitted(limit & super::values::mask(bits), bits, Domain::Any);
        let limit = Operand::Integer(limit as i64);
        self.writer.compute(&format!("setp.{relation}.{sign}{bits}"), 1, &[value, &limit])
    }

    pub(super) fn comparison_sign(&mut self) -> char {
        if !self.shape.forbids(&["signed_cmp"]) && self.random.percent(50) { 's' } else { 'u' }
    }

    fn anchor(&mut self, kind: Kind) -> u64 {
        let any = self.constant(kind, Domain::Any);
        self.random.pick(&[0, 0, 16, any, any, any])
    }

    /// Tests a value, goes on to use it on each side, and may test it again where the sides meet.
    pub(super) fn informed_conditional(&mut self, blocks: u32) {
        let kind = self.integer_kind();
        let subject = self.in_scope(|builder| builder.leaf(kind));
        let subject = self.writer.copied(kind.1, &subject);
        let anchor = self.anchor(kind);
        let predicate = self.test_near(kind, &subject, anchor);
        self.pools.subjects.extend([(kind, subject.clone()), (PREDICATE, predicate.clone())]);

        let [otherwise, end] = [(); 2].map(|()| self.writer.label());
        self.writer.jump_if(&predicate, self.random.percent(50), &otherwise);
        if self.random.percent(35) {
            let second = self.test_near(kind, &subject, anchor);
            self.writer.jump_if(
                &second,
                self.random.percent(50),
                self.random.pick(&[&otherwise, &end]),
            );
        }
        let first = self.random.between(0, blocks - 1);
        for (side_blocks, label) in [(first, &otherwise), (blocks - 1 - first, &end)] {
            self.use_subject(kind, &subject, anchor);
            self.nested(side_blocks, false);
            if label == &otherwise {
                self.writer.jump(&end);
            }
            self.writer.place(label);
        }
        if self.random.percent(40) {
            self.short_branches();
        }
        self.pools.subjects.truncate(self.pools.subjects.len() - 2);
    }

    fn use_subject(&mut self, kind: Kind, subject: &Operand, anchor: u64) {
        if self.random.percent(35) {
            let again = self.test_near(kind, subject, anchor);
            self.retain(PREDICATE, &again);
        } else {
            let value = self.derived(kind, Some((kind, subject)));
            self.retain(kind, &value);
        }
    }

    /// A chain of tests whose arms each set one register, or an early way out of the kernel.
    pub(super) fn short_branches(&mut self) {
        if self.may_exit() && self.random.percent(8) {
            let predicate = self.derived(PREDICATE, None);
            // If every thread leaves, this is all that there is to compare.
            self.observe(PREDICATE, &predicate);
            self.writer.emit(self.random.pick(&["ret", "exit"]), &[]);
            return self.writer.guard(&predicate, self.random.percent(50));
        }
        let kind = if self.random.percent(20) { PREDICATE } else { self.integer_kind() };
        let tested = self.integer_kind();
        let subject = self.read(tested);
        let anchor = self.anchor(tested);
        let first = self.arm_value(kind, tested, &subject);
        let result = self.writer.copied(kind.1, &first);
        let end = self.writer.label();
        for _ in 0..self.random.pick(&[1, 1, 1, 2, 2, 3]) {
            let next = self.writer.label();
            let predicate = match self.random.below(3) {
                0 => self.derived(PREDICATE, Some((tested, &subject))),
                _ => self.test_near(tested, &subject, anchor),
            };
            self.writer.jump_if(&predicate, self.random.percent(50), &next);
            let value = self.arm_value(kind, tested, &subject);
            self.writer.copy(kind.1, &result, &value);
            if self.random.percent(60) {
                self.writer.jump(&end);
            }
            self.writer.place(&next);
        }
        self.writer.place(&end);
        if self.random.percent(40) {
            let value = self.derived(kind, Some((kind, &result)));
            return self.retain(kind, &value);
        }
        self.retain(kind, &result);
    }

    fn arm_value(&mut self, kind: Kind, tested: Kind, subject: &Operand) -> Operand {
        match self.random.below(5) {
            0 => int(self.random.below(2)),
            1 => Operand::Integer(self.constant(kind, Domain::Any) as i64),
            2 if kind == tested => subject.clone(),
            _ => self.derived(kind, Some((tested, subject))),
        }
    }

    /// A thread that has left would be missed by the others.
    fn may_exit(&self) -> bool {
        let cooperates = self.policy.uses("warp")
            || self.policy.uses("barrier")
            || self.policy.has(Extension::Lanes)
            || self.policy.has(Extension::Pipeline);
        self.threads.is_some() && !cooperates
    }
}
