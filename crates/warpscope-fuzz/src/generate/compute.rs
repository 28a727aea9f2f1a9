//! Statements drawn from the interpreter's instruction table.

use warpscope_interp::{Class, Domain, Form, Slot, VARIANT};
use warpscope_ptx::Operand;

use super::Builder;
use super::pools::{Kind, PREDICATE, WORD};
use super::writer::{int, literal};

pub(super) fn kind_of(slot: &Slot) -> Kind {
    (slot.class, if slot.bits == 8 { 16 } else { slot.bits })
}

/// The sign of a computed NaN is unspecified, so these forms are given no computed float.
pub(super) fn shows_sign_of_nan(form: &Form) -> bool {
    // The narrowest floats have no NaN, and the reference does not follow one into them.
    ["copysign", ".xorsign", ".e2m", ".e3m", ".ue8m0"].iter().any(|it| form.mnemonic.contains(it))
}

/// What goes wrong with a guard goes wrong for a whole lowering, and the variants would only
/// report it over and over.
pub(super) fn takes_guard(form: &Form) -> bool {
    !form.reads_carry && !form.writes_carry && !form.families.contains(&VARIANT)
}

/// The forms that can come before `form` in a carry chain, or after it.
pub(super) fn carry_partners(form: &Form, comes_before: bool) -> Vec<&'static Form> {
    let subtracts = |form: &Form| form.mnemonic.starts_with("sub");
    let fits = |other: &&Form| {
        let is_placed =
            if comes_before { other.writes_carry && !other.reads_carry } else { other.reads_carry };
        is_placed
            && subtracts(other) == subtracts(form)
            && other.operands[0].bits == form.operands[0].bits
    };
    warpscope_interp::forms().iter().filter(fits).collect()
}

impl Builder<'_> {
    pub(super) fn draw_form(&mut self) -> Option<&'static Form> {
        let group = self.random.weighted(&self.policy.forms)?;
        Some(self.random.pick(group))
    }

    pub(super) fn computation(&mut self) {
        if let Some(form) = self.draw_form() {
            self.statement_of(form);
        }
    }

    /// The form, with the rest of its carry chain if it has one.
    pub(super) fn statement_of(&mut self, mut form: &'static Form) {
        if form.reads_carry {
            let first = self.carry_partner(form, true);
            self.instruction(first, false);
        }
        let is_guarded = takes_guard(form) && self.random.percent(self.policy.predication);
        self.instruction(form, is_guarded);
        while form.writes_carry {
            form = self.carry_partner(form, false);
            self.instruction(form, false);
        }
    }

    /// A form whose integer result can be its own first source, and the kind of that. Forms with
    /// few operands are preferred, since only those have closed forms.
    pub(super) fn draw_recurrent_form(&mut self) -> Option<(&'static Form, Kind)> {
        let fits = |form: &&Form| {
            let (result, source) = (&form.operands[0], &form.operands[1]);
            kind_of(result) == kind_of(source)
                && result.class == Class::Integer
                && source.domain == Domain::Any
                && !form.reads_carry
                && !form.writes_carry
        };
        let drawn = (0..12).filter_map(|_| self.draw_form().filter(fits)).take(3);
        let form = drawn.min_by_key(|form| form.operands.len())?;
        Some((form, kind_of(&form.operands[0])))
    }

    /// Applies a form to a register, in place.
    pub(super) fn update(&mut self, form: &Form, register: &Operand) {
        let others: Vec<_> = form.operands[2..].iter().map(|slot| self.source(slot, 70)).collect();
        self.writer.form(form, [vec![register.clone(); 2], others].concat(), None);
    }

    fn carry_partner(&mut self, form: &Form, comes_before: bool) -> &'static Form {
        let mut partners = carry_partners(form, comes_before);
        partners.retain(|partner| !self.shape.forbids(&partner.families[1..]));
        self.random.pick(&partners)
    }

    fn instruction(&mut self, form: &Form, is_guarded: bool) {
        // Constants usually come last, and an instruction should mostly have something to work on.
        let chances = [
            self.policy.constant / 4,
            self.policy.constant,
            self.policy.constant,
            self.policy.constant,
        ];
        let mut operands: Vec<_> = form.operands[1..]
            .iter()
            .zip(chances)
            .map(|(slot, chance)| {
                if !shows_sign_of_nan(form) {
                    self.source(slot, chance)
                } else if self.random.percent(chance) {
                    self.constant_source(slot)
                } else {
                    self.converted(kind_of(slot))
                }
            })
            .collect();
        let guard = is_guarded.then(|| self.read(PREDICATE));
        operands.insert(0, self.write(kind_of(&form.operands[0])));
        let second = form.writes_predicate_too.then(|| self.write(PREDICATE));
        let second = second.map(|it| if it == operands[0] { self.writer.register(1) } else { it });
        self.writer.form(form, operands, second.as_ref());
        if let Some(guard) = guard {
            self.writer.guard(&guard, self.random.percent(40));
        }
    }

    fn source(&mut self, slot: &Slot, constant_chance: u32) -> Operand {
        let kind = kind_of(slot);
        let chance = match slot.domain {
            Domain::Table => 100,
            Domain::Count | Domain::Within(_) | Domain::Divisor => 50 + constant_chance / 2,
            _ if kind == PREDICATE => 3,
            _ => constant_chance,
        };
        if self.random.percent(chance) {
            return self.constant_source(slot);
        }
        let register = self.operand_of(kind);
        self.fitted(register, slot)
    }

    /// The register, or a value made from it that lies in the slot's domain.
    pub(super) fn fitted(&mut self, register: Operand, slot: &Slot) -> Operand {
        let (_, bits) = kind_of(slot);
        match slot.domain {
            Domain::Within(mask) => self.writer.compute("and.b32", 32, &[&register, &int(mask)]),
            Domain::Count if self.random.percent(70) => self.writer.compute(
                "and.b32",
                32,
                &[&register, &int(self.random.pick(&[7, 31, 31, 63]))],
            ),
            Domain::Divisor => {
                let even =
                    self.writer.compute(&format!("shl.b{bits}"), bits, &[&register, &int(2)]);
                self.writer.compute(&format!("or.b{bits}"), bits, &[&even, &int(1)])
            }
            _ => register,
        }
    }

    fn constant_source(&mut self, slot: &Slot) -> Operand {
        let value = self.constant((slot.class, slot.bits), slot.domain);
        self.immediate(value, slot)
    }

    /// A literal, or at times a register that holds it.
    pub(super) fn immediate(&mut self, value: u64, slot: &Slot) -> Operand {
        let (class, bits) = kind_of(slot);
        let is_literal = slot.domain == Domain::Table
            || slot.domain != Domain::Register && self.random.percent(90);
        literal(class, bits, value)
            .filter(|_| is_literal)
            .unwrap_or_else(|| self.writer.constant(bits, value))
    }

    /// A few instructions that read only constants and each other, which the compiler must fold.
    pub(super) fn constant_chain(&mut self) {
        let mut latest: Option<(Kind, Operand)> = None;
        for _ in 0..self.random.between(1, 3) {
            let reads_latest = |form: &&Form| {
                let is_fed = |(kind, _): &(Kind, _)| {
                    let takes = |it: &Slot| kind_of(it) == *kind && it.domain == Domain::Any;
                    form.operands[1..].iter().any(takes) && !shows_sign_of_nan(form)
                };
                !form.reads_carry
                    && !form.writes_predicate_too
                    && latest.as_ref().is_none_or(is_fed)
            };
            let Some(form) = (0..8).find_map(|_| self.draw_form().filter(reads_latest)) else {
                break;
            };
            let kind = kind_of(&form.operands[0]);
            let mut operands = vec![self.writer.register(kind.1)];
            for slot in &form.operands[1..] {
                let fed = latest
                    .take_if(|(kind, _)| *kind == kind_of(slot) && slot.domain == Domain::Any);
                operands
                    .push(fed.map_or_else(|| self.constant_source(slot), |(_, register)| register));
            }
            latest = Some((kind, operands[0].clone()));
            self.writer.form(form, operands, None);
        }
        if let Some((kind, register)) = latest {
            self.keep(kind, &register);
        }
    }

    /// Copies a value to a register that reaches the output.
    pub(super) fn keep(&mut self, (class, bits): Kind, value: &Operand) {
        let destination = self.write((class, bits));
        self.writer.copy(bits, &destination, value);
    }

    /// Puts a new 32-bit value into the working registers.
    pub(super) fn produce(&mut self, mnemonic: &str, sources: &[&Operand]) {
        let destination = self.write(WORD);
        self.writer.emit(mnemonic, &[&[&destination], sources].concat());
    }
}
