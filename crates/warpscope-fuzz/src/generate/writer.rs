//! Builds the body of a function, one instruction at a time.

use warpscope_interp::{Class, Form};
use warpscope_ptx::{Guard, Instruction, Operand, Space, Statement, Variable};

use super::values::widths;

/// The width, type and name prefix of each kind of register.
const KINDS: [(u32, &str, &str); 4] =
    [(1, "pred", "%p"), (16, "b16", "%h"), (32, "b32", "%r"), (64, "b64", "%d")];

#[derive(Default)]
pub(crate) struct Writer {
    counts: [u64; 4],
    labels: u32,
    pub statements: Vec<Statement>,
}

pub(crate) fn int(value: impl TryInto<i64>) -> Operand {
    Operand::Integer(value.try_into().unwrap_or(-1))
}

pub(crate) fn at(base: &Operand, offset: u32) -> Operand {
    Operand::address(base.to_string(), offset.into())
}

/// `None` for the types that have no literals.
pub(crate) fn literal(class: Class, bits: u32, value: u64) -> Option<Operand> {
    match (class, bits) {
        (Class::Integer, _) => Some(Operand::Integer(value as i64)),
        (Class::F32, 32) => Some(Operand::F32(value as u32)),
        (Class::F64, _) => Some(Operand::F64(value)),
        _ => None,
    }
}

impl Writer {
    /// A byte lives in a 16-bit register.
    pub fn register(&mut self, bits: u32) -> Operand {
        let kind = KINDS.iter().position(|kind| kind.0 >= bits).unwrap_or(3);
        self.counts[kind] += 1;
        Operand::Name(format!("{}{}", KINDS[kind].2, self.counts[kind] - 1))
    }

    pub fn label(&mut self) -> String {
        self.labels += 1;
        format!("L{}", self.labels)
    }

    pub fn place(&mut self, label: &str) {
        self.statements.push(Statement::Label(label.to_owned()));
    }

    pub fn emit(&mut self, mnemonic: &str, operands: &[&Operand]) {
        let operands = operands.iter().map(|&operand| operand.clone()).collect();
        self.statements.push(Statement::Instruction(Instruction::new(mnemonic, operands)));
    }

    /// Guards the instruction just written.
    pub fn guard(&mut self, predicate: &Operand, negated: bool) {
        if let Some(Statement::Instruction(instruction)) = self.statements.last_mut() {
            instruction.guard = Some(Guard::new(predicate.to_string(), negated));
        }
    }

    pub fn jump(&mut self, label: &str) {
        self.emit("bra", &[&Operand::name(label)]);
    }

    pub fn jump_if(&mut self, predicate: &Operand, negated: bool, label: &str) {
        self.jump(label);
        self.guard(predicate, negated);
    }

    pub fn copy(&mut self, bits: u32, destination: &Operand, source: &Operand) {
        let mnemonic = if bits == 1 { "mov.pred".into() } else { format!("mov.b{bits}") };
        self.emit(&mnemonic, &[destination, source]);
    }

    /// A new register with the same value.
    pub fn copied(&mut self, bits: u32, source: &Operand) -> Operand {
        let copy = self.register(bits);
        self.copy(bits, &copy, source);
        copy
    }

    /// Computes into a new register.
    pub fn compute(&mut self, mnemonic: &str, bits: u32, sources: &[&Operand]) -> Operand {
        let result = self.register(bits);
        self.emit(mnemonic, &[&[&result], sources].concat());
        result
    }

    pub fn constant(&mut self, bits: u32, value: u64) -> Operand {
        self.copied(if bits == 8 { 16 } else { bits }, &Operand::Integer(value as i64))
    }

    pub fn pointer(&mut self, parameter: &str) -> Operand {
        let generic = self.compute("ld.param.u64", 64, &[&Operand::address(parameter, 0)]);
        self.compute("cvta.to.global.u64", 64, &[&generic])
    }

    pub fn element(&mut self, base: &Operand, index: &Operand, stride: u32) -> Operand {
        let offset = self.compute("mul.wide.u32", 64, &[index, &int(stride)]);
        self.compute("add.u64", 64, &[base, &offset])
    }

    /// Writes a form, with the selectors and signs that it asks for.
    pub fn form(&mut self, form: &Form, operands: Vec<Operand>, second: Option<&Operand>) {
        let decorated = operands.into_iter().zip(&form.operands).map(|(operand, slot)| {
            let operand = slot
                .selector
                .clone()
                .map_or(operand.clone(), |it| Operand::Component(operand.to_string(), it));
            if slot.negated { Operand::Negated(Box::new(operand)) } else { operand }
        });
        let mut operands: Vec<_> = decorated.collect();
        if let Some(second) = second {
            operands[0] = Operand::Pair(Box::new(operands[0].clone()), Box::new(second.clone()));
        }
        if form.mnemonic.contains("e2m1") {
            return self.through_byte(form, operands);
        }
        self.statements.push(Statement::Instruction(Instruction::new(&form.mnemonic, operands)));
    }

    /// A pair of 4-bit floats is the one operand that must be in a register of 8 bits.
    fn through_byte(&mut self, form: &Form, mut operands: Vec<Operand>) {
        let name = format!("%b{}", self.label());
        self.statements.push(Statement::Variable(Variable::new(Space::Reg, "b8", &name)));
        let byte = Operand::Name(name);
        let is_result = form.operands[0].bits == 8;
        let wider = std::mem::replace(&mut operands[usize::from(!is_result)], byte.clone());
        if !is_result {
            self.emit("cvt.u8.u16", &[&byte, &wider]);
        }
        self.emit(&form.mnemonic, &operands.iter().collect::<Vec<_>>());
        if is_result {
            self.emit("cvt.u16.u8", &[&wider, &byte]);
        }
    }

    pub fn halves(&mut self, whole: &Operand, bits: u32) -> Vec<Operand> {
        let halves = vec![self.register(bits / 2), self.register(bits / 2)];
        self.emit(&format!("mov.b{bits}"), &[&Operand::Vector(halves.clone()), whole]);
        halves
    }

    /// A sum of integers that changes if two of them change places.
    pub fn ordered_sum(&mut self, bits: u32, values: &[Operand]) -> Option<Operand> {
        let mnemonic = format!("mad.lo.u{bits}");
        let add = |sum, value| self.compute(&mnemonic, bits, &[&sum, &int(33), &value]);
        values.iter().cloned().reduce(add)
    }

    /// A value as 32-bit words, in which all NaNs look alike.
    pub fn words(&mut self, value: &Operand, class: Class, bits: u32) -> Vec<Operand> {
        let single = match (class, bits) {
            (Class::Predicate, _) => {
                return vec![self.compute("selp.b32", 32, &[&int(1), &int(0), value])];
            }
            (Class::Integer, 32) => return vec![value.clone()],
            (Class::Integer, 64) => return self.halves(value, 64),
            (Class::Integer, _) => return vec![self.compute("cvt.u32.u16", 32, &[value])],
            // In both 8-bit formats, a NaN is left as it is.
            (Class::F8, _) => return self.words(value, Class::Integer, bits),
            (Class::F64, _) => {
                let is_nan = self.compute("setp.nan.f64", 1, &[value, value]);
                let clean = self.compute("selp.b64", 64, &[&int(1), value, &is_nan]);
                return self.halves(&clean, 64);
            }
            _ if widths(class).is_some_and(|widths| widths.0 < bits) => {
                return self
                    .halves(value, bits)
                    .iter()
                    .flat_map(|half| self.words(half, class, bits / 2))
                    .collect();
            }
            (Class::F16, _) => self.compute("cvt.f32.f16", 32, &[value]),
            (Class::Bf16, _) => self.compute("cvt.f32.bf16", 32, &[value]),
            _ => value.clone(),
        };
        let is_nan = self.compute("setp.nan.f32", 1, &[&single, &single]);
        vec![self.compute("selp.b32", 32, &[&int(1), &single, &is_nan])]
    }

    pub fn finish(mut self) -> Vec<Statement> {
        self.emit("ret", &[]);
        let declarations =
            KINDS.iter().zip(self.counts).filter(|kind| kind.1 > 0).map(|(kind, count)| {
                let mut variable = Variable::new(Space::Reg, kind.1, kind.2);
                variable.count = Some(count);
                Statement::Variable(variable)
            });
        declarations.chain(self.statements).collect()
    }
}
