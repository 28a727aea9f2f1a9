//! Trees of instructions, each feeding the next with nothing between, which is what ptxas fuses.

use warpscope_interp::{Class, Domain, Form, Slot};
use warpscope_ptx::Operand;

use super::Builder;
use super::compute::{kind_of, shows_sign_of_nan, takes_guard};
use super::pools::{Kind, PREDICATE, WORD};
use super::values;
use super::writer::at;

/// A tree has this few, so that one often turns up twice in it.
pub(super) const VARIABLES: u64 = 4;

#[derive(Clone, PartialEq)]
pub(super) enum Expression {
    Apply(&'static Form, Vec<Expression>),
    /// A value from outside the tree, of whatever kind its place needs.
    Variable(u64),
    Constant(u64),
    /// An input that is extended as it is loaded.
    Load {
        is_signed: bool,
        bits: u32,
    },
    /// `mov.bN d, {low, high}`.
    Pack {
        bits: u32,
        halves: Vec<Expression>,
    },
    /// One result of `mov.bN {low, high}, whole`.
    Half {
        bits: u32,
        is_high: bool,
        whole: Box<Expression>,
    },
}

/// What the statement that is being written has computed.
#[derive(Default)]
pub(super) struct Scope {
    values: Vec<(Expression, Kind, Operand)>,
    /// A variable that stands for a given register.
    subject: Option<(u64, Kind, Operand)>,
    /// Whether its variables are constants, so that the compiler must fold it all.
    pub is_constant: bool,
    /// Whether the sources of plain instructions are trees.
    pub grows_operands: bool,
}

impl Scope {
    /// Makes `register` the first variable of the tree. The other variables keep their values.
    pub fn focus(&mut self, tree: &Expression, kind: Kind, register: &Operand) {
        let first = tree.first_variable().unwrap_or_default();
        self.values.retain(|it| matches!(it.0, Expression::Variable(other) if other != first));
        self.subject = Some((first, kind, register.clone()));
    }
}

impl Expression {
    fn first_variable(&self) -> Option<u64> {
        match self {
            Self::Variable(index) => Some(*index),
            Self::Apply(_, parts) | Self::Pack { halves: parts, .. } => {
                parts.iter().find_map(Self::first_variable)
            }
            Self::Half { whole, .. } => whole.first_variable(),
            Self::Constant(_) | Self::Load { .. } => None,
        }
    }

    /// The kind that it has before any conversion.
    pub fn kind(&self) -> Kind {
        match self {
            Self::Apply(form, _) => kind_of(&form.operands[0]),
            Self::Pack { bits, .. } => (Class::Integer, *bits),
            Self::Half { bits, .. } => (Class::Integer, bits / 2),
            Self::Variable(_) | Self::Constant(_) | Self::Load { .. } => WORD,
        }
    }
}

fn is_float(class: Class) -> bool {
    values::widths(class).is_some()
}

/// `cvt` cuts an integer source that is too wide for it, and extends its result to fill a register.
fn takes_wider_register(form: &Form, slot: &Slot, (class, bits): Kind) -> bool {
    let is_plain = |slot: &Slot| matches!(slot.class, Class::Integer | Class::F32 | Class::F64);
    form.mnemonic.starts_with("cvt.")
        && form.operands.len() == 2
        && form.operands.iter().all(is_plain)
        && slot.class == Class::Integer
        && class == Class::Integer
        && bits > slot.bits
}

impl Builder<'_> {
    /// Runs `write` with variables of its own. No label may be placed meanwhile.
    pub(super) fn in_scope<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::take(&mut self.scope);
        let written = write(self);
        self.scope = outer;
        written
    }

    /// Writes the tree as a statement.
    pub(super) fn evaluate(&mut self, expression: &Expression) {
        self.in_scope(|builder| {
            builder.scope.is_constant = builder.random.percent(8);
            let value = builder.value_of(expression, expression.kind());
            builder.retain(expression.kind(), &value);
            if builder.random.percent(12) {
                // A part that is read elsewhere too must outlive its being fused.
                let (_, kind, part) = builder.random.pick(&builder.scope.values);
                builder.retain(kind, &part);
            }
        });
    }

    /// A register with the value of the tree, converted to `kind`.
    pub(super) fn value_of(&mut self, expression: &Expression, kind: Kind) -> Operand {
        let mut known = self.scope.values.iter();
        if let Some((.., register)) = known.find(|it| it.1 == kind && it.0 == *expression) {
            return register.clone();
        }
        let register = match expression {
            Expression::Apply(form, sources) => self.application(form, sources, kind),
            Expression::Variable(index) => match self.scope.subject.clone() {
                Some((subject, from, register)) if subject == *index => {
                    self.reinterpreted(register, from, kind)
                }
                _ => self.leaf(kind),
            },
            Expression::Constant(value) => {
                self.writer.constant(kind.1, value & values::mask(kind.1))
            }
            Expression::Load { is_signed, bits } => self.narrow_input(*is_signed, *bits, kind),
            Expression::Pack { bits, halves } => {
                let half = (Class::Integer, bits / 2);
                let halves = halves.iter().map(|it| self.value_of(it, half)).collect();
                let whole = self.writer.copied(*bits, &Operand::Vector(halves));
                self.reinterpreted(whole, expression.kind(), kind)
            }
            Expression::Half { bits, is_high, whole } => {
                let whole = self.value_of(whole, (Class::Integer, *bits));
                let half = self.writer.halves(&whole, *bits).swap_remove(usize::from(*is_high));
                self.reinterpreted(half, expression.kind(), kind)
            }
        };
        self.scope.values.push((expression.clone(), kind, register.clone()));
        register
    }

    fn application(&mut self, form: &Form, sources: &[Expression], wanted: Kind) -> Operand {
        let slots = &form.operands[1..];
        let mut operands: Vec<_> =
            sources.iter().zip(slots).map(|(it, slot)| self.tree_source(form, it, slot)).collect();
        let mut kind = kind_of(&form.operands[0]);
        if takes_wider_register(form, &form.operands[0], wanted) {
            kind = wanted;
        } else if !slots.iter().any(|slot| is_float(slot.class)) && kind.1 == wanted.1 {
            // With no NaN to fear, its bits may be read as anything.
            kind = wanted;
        }
        // What is known of a result no longer holds if its instruction may be skipped.
        let is_guarded = takes_guard(form) && self.random.percent(self.policy.predication / 4);
        let guard = is_guarded.then(|| self.read(PREDICATE));
        let result = match guard {
            Some(_) => {
                let otherwise = self.leaf(kind);
                self.writer.copied(kind.1, &otherwise)
            }
            None => self.writer.register(kind.1),
        };
        operands.insert(0, result.clone());
        self.writer.form(form, operands, None);
        if let Some(guard) = guard {
            self.writer.guard(&guard, self.random.percent(40));
        }
        self.reinterpreted(result, kind, wanted)
    }

    fn tree_source(&mut self, form: &Form, source: &Expression, slot: &Slot) -> Operand {
        let kind = kind_of(slot);
        let register = match source {
            Expression::Constant(value) => {
                let value = self.within_domain(*value, slot);
                return self.immediate(value, slot);
            }
            _ if slot.domain == Domain::Table => {
                return Operand::Integer(self.random.below(256) as i64);
            }
            _ if shows_sign_of_nan(form) => self.converted(kind),
            _ if takes_wider_register(form, slot, source.kind()) && self.random.percent(50) => {
                self.value_of(source, source.kind())
            }
            _ => self.value_of(source, kind),
        };
        if kind == PREDICATE && form.mnemonic.starts_with("set") && self.random.percent(30) {
            return Operand::Not(Box::new(register));
        }
        let is_computed_count =
            slot.domain == Domain::Count && matches!(source, Expression::Apply(..));
        if is_computed_count { register } else { self.fitted(register, slot) }
    }

    fn within_domain(&mut self, value: u64, slot: &Slot) -> u64 {
        let all_ones = values::mask(slot.bits);
        let value = match slot.domain {
            Domain::Table => return value & 0xff,
            Domain::Within(mask) => value & u64::from(mask),
            Domain::Divisor if value & all_ones == all_ones => 3,
            _ => value & all_ones,
        };
        if slot.class != Class::Integer {
            return value;
        }
        self.admitted(value, slot.bits, slot.domain)
    }

    /// The sign and payload of a computed NaN are open, so a float's bits are not read as they are.
    pub(super) fn reinterpreted(&mut self, value: Operand, from: Kind, to: Kind) -> Operand {
        if from == to || from == (Class::Integer, to.1) {
            return value;
        }
        let words = self.writer.words(&value, from.0, from.1);
        let word = match &words[..] {
            [first, .., last] => self.writer.compute("xor.b32", 32, &[first, last]),
            _ => words[0].clone(),
        };
        self.converted_from(word, to)
    }

    /// Lets a value reach the output. Only a store is sure to, since later statements may mask it.
    pub(super) fn retain(&mut self, kind: Kind, value: &Operand) {
        if self.threads.is_some() && self.random.percent(55) {
            self.observe(kind, value);
        } else {
            self.keep(kind, value);
        }
    }

    /// Stores a value in words of its own, after the rows of the output.
    pub(super) fn observe(&mut self, (class, bits): Kind, value: &Operand) {
        let thread = self.thread_index();
        let column = self.prepared("observations", |builder| {
            let output = builder.writer.pointer("output");
            builder.writer.element(&output, &thread, 4)
        });
        for word in self.writer.words(value, class, bits) {
            let offset = self.reserve_observations(1);
            self.writer.emit("st.global.u32", &[&at(&column, offset), &word]);
        }
    }

    /// Makes room for more words from each thread, and returns where it starts in the output.
    pub(super) fn reserve_observations(&mut self, words: u32) -> u32 {
        let start = self.output_bytes() + 4 * self.observations * self.threads.unwrap_or(1);
        self.observations += words;
        start
    }
}
