//! Statements and operands that are grown from the patterns and from the program's own forms.

use warpscope_interp::{Class, Form};
use warpscope_ptx::Operand;

use super::Builder;
use super::compute::kind_of;
use super::expression::{Expression, VARIABLES};
use super::menu::stands_alone;
use super::patterns::{FLOATS, INTEGERS, OPERANDS, PREDICATES};
use super::pools::{Kind, PREDICATE};

/// A pattern may name a form that is disabled, or that does not exist at some width.
const ATTEMPTS: u32 = 6;

impl Builder<'_> {
    pub(super) fn pattern_statement(&mut self) {
        if let Some(form) = self.draw_form().filter(|_| self.random.percent(45)) {
            return self.with_grown_operands(form);
        }
        let kind = match self.random.below(20) {
            5 if self.random.percent(40) => return self.with_several_results(),
            0..=3 => PREDICATE,
            4 if !self.shape.forbids(&["float"]) => self.float_kind(),
            _ => self.integer_kind(),
        };
        let tree = self.pattern(kind, 1);
        self.evaluate(&tree);
    }

    fn with_grown_operands(&mut self, form: &'static Form) {
        self.in_scope(|builder| {
            builder.scope.grows_operands = true;
            builder.statement_of(form);
        });
        let latest = self.pools.latest().filter(|_| self.threads.is_some());
        if let Some((kind, register)) = latest.filter(|_| self.random.percent(50)) {
            self.observe(kind, &register);
        }
    }

    /// A register for a plain instruction to read.
    pub(super) fn operand_of(&mut self, kind: Kind) -> Operand {
        if !self.scope.grows_operands {
            return self.read(kind);
        }
        let tree = if self.random.percent(65) { self.grown(kind, 1) } else { self.variable() };
        self.value_of(&tree, kind)
    }

    pub(super) fn integer_kind(&mut self) -> Kind {
        (Class::Integer, self.random.pick(&[32, 32, 32, 32, 32, 64, 64, 16]))
    }

    fn float_kind(&mut self) -> Kind {
        let single = (Class::F32, 32);
        let halves = [(Class::F16, 16), (Class::F16, 32), (Class::Bf16, 32)];
        let half = self.random.pick(&halves);
        self.random.pick(&[single, single, (Class::F64, 64), half])
    }

    pub(super) fn variable(&mut self) -> Expression {
        Expression::Variable(self.random.below(VARIABLES))
    }

    /// A tree for an operand. Its values may be trees too, to `depth` levels.
    pub(super) fn grown(&mut self, kind: Kind, depth: u32) -> Expression {
        match self.random.below(10) {
            0..=5 if kind.0 == Class::Integer => self.one_of(OPERANDS, kind, depth),
            6 | 7 => self.any_form(kind).unwrap_or_else(|| self.pattern(kind, 0)),
            _ => self.pattern(kind, 0),
        }
    }

    pub(super) fn pattern(&mut self, kind: Kind, depth: u32) -> Expression {
        let patterns = match kind.0 {
            Class::Integer | Class::F8 => INTEGERS,
            Class::Predicate => PREDICATES,
            _ => FLOATS,
        };
        self.one_of(patterns, kind, depth)
    }

    /// One of the program's own forms.
    fn any_form(&mut self, kind: Kind) -> Option<Expression> {
        let fits = |form: &&Form| kind_of(&form.operands[0]) == kind && stands_alone(form);
        let form = (0..ATTEMPTS).find_map(|_| self.draw_form().filter(fits))?;
        let sources = form.operands[1..].iter().enumerate().map(|(index, slot)| {
            if index > 0 && self.random.percent(self.policy.constant) {
                Expression::Constant(self.constant((slot.class, slot.bits), slot.domain))
            } else {
                self.variable()
            }
        });
        Some(Expression::Apply(form, sources.collect()))
    }

    fn one_of(&mut self, patterns: &[&str], kind: Kind, depth: u32) -> Expression {
        let tree = (0..ATTEMPTS).find_map(|_| {
            let pattern = self.random.pick(patterns);
            self.instance(pattern, kind, depth)
        });
        tree.unwrap_or_else(|| self.variable())
    }
}
