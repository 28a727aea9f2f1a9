//! The registers that statements read and write, chosen so that most results reach the output.

use warpscope_interp::{Class, Domain};
use warpscope_ptx::Operand;

use super::writer::{at, int};
use super::{Builder, INPUT_WORDS, values};

/// A class and a width.
pub(super) type Kind = (Class, u32);

pub(super) const WORD: Kind = (Class::Integer, 32);
pub(super) const PREDICATE: Kind = (Class::Predicate, 1);

/// Registers of each kind besides the working ones.
const SIDE_REGISTERS: usize = 2;

#[derive(Default)]
pub(super) struct Pools {
    /// From the least to the most recently written.
    registers: Vec<Tracked>,
    recently_read: Vec<(Kind, Operand)>,
    /// The integers that have been drawn.
    pub constants: Vec<u64>,
    /// What the enclosing branches and loops have tested, so the compiler knows something of them.
    pub subjects: Vec<(Kind, Operand)>,
}

struct Tracked {
    kind: Kind,
    register: Operand,
    is_unread: bool,
}

impl Pools {
    fn of(&self, kind: Kind) -> Vec<usize> {
        (0..self.registers.len()).filter(|&index| self.registers[index].kind == kind).collect()
    }

    pub fn latest(&self) -> Option<(Kind, Operand)> {
        self.registers.last().map(|it| (it.kind, it.register.clone()))
    }

    pub fn adopt(&mut self, kind: Kind, register: &Operand) {
        self.registers.push(Tracked { kind, register: register.clone(), is_unread: false });
    }
}

impl Builder<'_> {
    pub(super) fn fill_working_registers(&mut self, count: u32) {
        for _ in 0..count {
            let origins: Vec<_> = self.policy.origins.into_iter().zip(0..).collect();
            let register = match self.random.weighted(&origins).filter(|_| self.threads.is_some()) {
                Some(1) => self.in_prologue(Self::uniform_value),
                Some(2) => self.in_prologue(Self::lane_value),
                _ => self.constant_in_prologue(WORD),
            };
            self.pools.adopt(WORD, &register);
        }
    }

    fn constant_in_prologue(&mut self, kind: Kind) -> Operand {
        let value = self.constant(kind, Domain::Any);
        self.in_prologue(|builder| builder.writer.constant(kind.1, value))
    }

    /// Unknown to the compiler, and the same in every thread.
    pub(super) fn uniform_value(&mut self) -> Operand {
        let parameter = Operand::address(self.random.pick(&["x", "y"]), 0);
        self.writer.compute("ld.param.u32", 32, &[&parameter])
    }

    pub(super) fn input_row(&mut self) -> Operand {
        let thread = self.thread_index();
        self.prepared("input", |builder| {
            let input = builder.writer.pointer("input");
            builder.writer.element(&input, &thread, 4 * INPUT_WORDS)
        })
    }

    pub(super) fn lane_value(&mut self) -> Operand {
        let thread = self.thread_index();
        if self.random.percent(25) {
            return self.writer.compute("mov.u32", 32, &[&thread]);
        }
        let row = self.input_row();
        let offset = 4 * self.random.below(INPUT_WORDS.into()) as u32;
        self.writer.compute("ld.global.u32", 32, &[&at(&row, offset)])
    }

    pub(super) fn constant(&mut self, kind: Kind, domain: Domain) -> u64 {
        self.constant_with_extremes(kind, domain, self.policy.extremes)
    }

    /// Folds look for constants that are equal, adjacent or complementary.
    pub(super) fn constant_with_extremes(
        &mut self,
        (class, bits): Kind,
        domain: Domain,
        chance: u32,
    ) -> u64 {
        let mut value = values::constant(self.random, class, bits, domain);
        if class != Class::Integer || domain == Domain::Table {
            return value;
        }
        if domain == Domain::Any && self.random.percent(chance) {
            value = values::extreme(self.random, bits);
        } else if domain == Domain::Any
            && !self.pools.constants.is_empty()
            && self.random.percent(15)
        {
            let earlier = self.random.pick(&self.pools.constants);
            let related = [
                earlier,
                earlier,
                !earlier,
                earlier.wrapping_neg(),
                earlier.wrapping_add(1),
                earlier.wrapping_sub(1),
            ];
            value = self.random.pick(&related) & values::mask(bits);
        }
        self.admitted(value, bits, domain)
    }

    /// An integer operand, or another if the shape bounds them below it.
    pub(super) fn admitted(&mut self, mut value: u64, bits: u32, domain: Domain) -> u64 {
        if let Some(most) = self.shape.max_immediate.filter(|&most| value > most) {
            value = match domain {
                Domain::Within(_) => self.random.below(most.min(31) + 1),
                _ => self.random.between(0, most.min(values::mask(bits.min(31)) - 1) as u32).into(),
            };
        }
        self.pools.constants.push(value);
        value.max((domain == Domain::Divisor).into())
    }

    /// A register that holds a value of this kind.
    pub(super) fn read(&mut self, kind: Kind) -> Operand {
        let subjects: Vec<_> = self.pools.subjects.iter().filter(|it| it.0 == kind).collect();
        if !subjects.is_empty() && self.random.percent(35) {
            return self.random.pick(&subjects).1.clone();
        }
        let repeats: Vec<_> =
            self.pools.recently_read.iter().rev().take(4).filter(|it| it.0 == kind).collect();
        if !repeats.is_empty() && self.random.percent(self.policy.repeating) {
            return self.random.pick(&repeats).1.clone();
        }
        let pool = self.pools.of(kind);
        let unread: Vec<_> =
            pool.iter().copied().filter(|&it| self.pools.registers[it].is_unread).collect();
        let register =
            if kind != WORD && (pool.is_empty() || unread.is_empty() && self.random.percent(60)) {
                // A converted value is not defined on other paths, so nothing may come back to it.
                return self.converted(kind);
            } else {
                let index = match unread.last() {
                    Some(&latest) if self.random.percent(self.policy.chaining) => latest,
                    Some(_) if self.random.percent(60) => self.random.pick(&unread),
                    _ => self.random.pick(&pool),
                };
                self.pools.registers[index].is_unread = false;
                self.pools.registers[index].register.clone()
            };
        self.pools.recently_read.push((kind, register.clone()));
        register
    }

    /// A new value of another kind, made from the working registers.
    pub(super) fn converted(&mut self, kind: Kind) -> Operand {
        let word = self.read(WORD);
        self.converted_from(word, kind)
    }

    pub(super) fn converted_from(&mut self, word: Operand, (class, bits): Kind) -> Operand {
        let sign = self.random.pick(&["u", "s"]);
        match (class, bits) {
            (Class::Predicate, _) => self.comparison(&word),
            (Class::F32, 32) | (Class::F64, _) | (Class::F16, 16) if self.random.percent(60) => {
                self.writer.compute(&format!("cvt.rn.f{bits}.{sign}32"), bits, &[&word])
            }
            (Class::Integer, 64) if self.random.percent(50) => {
                self.writer.compute(&format!("cvt.{sign}64.{sign}32"), 64, &[&word])
            }
            (_, 64) => {
                let halves = Operand::Vector(vec![word, self.read(WORD)]);
                self.writer.compute("mov.b64", 64, &[&halves])
            }
            (_, 32) => word,
            _ if self.random.percent(70) => self.writer.compute("cvt.u16.u32", 16, &[&word]),
            _ => {
                let halves = [self.writer.register(16), self.writer.register(16)];
                self.writer.emit("mov.b32", &[&Operand::Vector(halves.to_vec()), &word]);
                self.random.pick(&halves)
            }
        }
    }

    pub(super) fn comparison(&mut self, word: &Operand) -> Operand {
        let is_signed = !self.shape.forbids(&["signed_cmp"]) && self.random.percent(40);
        let relation = self.random.pick(&["eq", "ne", "lt", "le", "gt", "ge"]);
        let other = if self.random.percent(55) {
            int(self.constant(WORD, Domain::Any))
        } else {
            self.read(WORD)
        };
        self.writer.compute(
            &format!("setp.{relation}.{}32", if is_signed { 's' } else { 'u' }),
            1,
            &[word, &other],
        )
    }

    /// A register that may be overwritten. If there is none, one is first folded into another.
    pub(super) fn write(&mut self, kind: Kind) -> Operand {
        let pool = self.pools.of(kind);
        let spent: Vec<_> =
            pool.iter().copied().filter(|&it| !self.pools.registers[it].is_unread).collect();
        let index = if !spent.is_empty() {
            self.random.pick(&spent)
        } else if kind != WORD && pool.len() < SIDE_REGISTERS {
            let register = self.constant_in_prologue(kind);
            self.pools.adopt(kind, &register);
            self.pools.registers.len() - 1
        } else {
            self.fold(pool[0]);
            pool[0]
        };
        let tracked = Tracked { is_unread: true, ..self.pools.registers.remove(index) };
        let register = tracked.register.clone();
        self.pools.registers.push(tracked);
        register
    }

    fn fold(&mut self, index: usize) {
        let Tracked { kind: (class, bits), register, .. } = &self.pools.registers[index];
        let others: Vec<_> =
            self.pools.of(WORD).into_iter().filter(|&other| other != index).collect();
        for word in self.writer.words(register, *class, *bits).iter().filter(|_| !others.is_empty())
        {
            let sum = &mut self.pools.registers[self.random.pick(&others)];
            self.writer.emit(
                self.random.pick(&["add.u32", "xor.b32", "sub.u32"]),
                &[&sum.register, &sum.register, word],
            );
            sum.is_unread = true;
        }
    }

    /// Floats that are still unread, as they are. Folding would lose the bounds on them.
    fn unread_floats(&mut self) -> Vec<Operand> {
        let mut words = Vec::new();
        for Tracked { kind: (class, bits), register, is_unread } in &mut self.pools.registers {
            if *is_unread && matches!(class, Class::F16 | Class::Bf16 | Class::F32) {
                *is_unread = false;
                words.extend(self.writer.words(register, Class::Integer, *bits));
            }
        }
        words
    }

    /// The working registers, with what is left in the others folded in.
    pub(super) fn results(&mut self) -> Vec<Operand> {
        let floats =
            if self.shape.only.contains("approx") { self.unread_floats() } else { Vec::new() };
        for index in 0..self.pools.registers.len() {
            if self.pools.registers[index].kind != WORD && self.pools.registers[index].is_unread {
                self.fold(index);
            }
        }
        let working = self.pools.of(WORD);
        let registers = working.iter().map(|&index| self.pools.registers[index].register.clone());
        floats.into_iter().chain(registers).take(working.len()).collect()
    }
}
