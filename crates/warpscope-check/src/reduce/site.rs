//! The edits that concern one instruction.

use std::ops::Range;

use rustc_hash::FxHashMap;
use warpscope_ptx::{Function, Instruction, Operand, Space, Statement};

use super::edit::{Change, Edit};
use crate::analysis::roles;

/// A pointer may be this far outside its buffer, before an index is added to it.
const REACH_BYTES: u64 = 1 << 28;

pub(super) struct Site<'a> {
    pub instruction: &'a Instruction,
    pub widths: &'a FxHashMap<&'a str, u32>,
    pub function: &'a Function,
    pub values: &'a [u64],
    pub memory: &'a [Range<u64>],
}

fn movement(register: &str, bits: u32, source: Operand) -> Instruction {
    let mnemonic = if bits == 1 { "mov.pred".to_owned() } else { format!("mov.b{bits}") };
    Instruction::new(&mnemonic, vec![Operand::name(register), source])
}

impl Site<'_> {
    pub fn replaced(&self, instructions: impl IntoIterator<Item = Instruction>) -> Change {
        Change::Replace(self.instruction.position.line, instructions.into_iter().collect())
    }

    fn altered(&self, alter: impl FnOnce(&mut Instruction)) -> Change {
        let mut instruction = self.instruction.clone();
        alter(&mut instruction);
        self.replaced([instruction])
    }

    /// The registers that it writes, with their widths and values.
    fn results(&self) -> Option<Vec<(&str, u32, u64)>> {
        let names = roles::written(self.instruction)
            .into_iter()
            .filter(|name| ![roles::CARRY, "_"].contains(name));
        let result = |(index, name)| {
            Some((
                name,
                *self.widths.get(name).filter(|it| matches!(**it, 1 | 16 | 32 | 64))?,
                self.values.get(index).copied().unwrap_or(0),
            ))
        };
        names
            .enumerate()
            .map(result)
            .collect::<Option<Vec<_>>>()
            .filter(|results| !results.is_empty())
    }

    fn is_address(&self, bits: u32, value: u64) -> bool {
        let is_near = |addresses: &Range<u64>| {
            value.saturating_add(REACH_BYTES) > addresses.start
                && value.saturating_sub(REACH_BYTES) < addresses.end
        };
        bits == 64 && self.memory.iter().any(is_near)
    }

    /// Its results as constants. An address is no constant.
    pub fn frozen(&self) -> Option<Change> {
        let results = self
            .results()
            .filter(|results| !results.iter().any(|it| self.is_address(it.1, it.2)))?;
        Some(
            self.replaced(
                results.into_iter().map(|(name, bits, value)| {
                    movement(name, bits, Operand::Integer(value as i64))
                }),
            ),
        )
    }

    pub fn simplifications(&self) -> Vec<Edit> {
        let instruction = self.instruction;
        let mut changes = vec![self.replaced([])];
        changes.extend(instruction.guard.as_ref().map(|_| self.altered(|it| it.guard = None)));
        changes.extend(self.frozen());
        if let Some([(name, bits, _), ..]) =
            self.results().as_deref().filter(|_| instruction.opcode != "mov")
        {
            let registers = roles::sources(instruction).iter().filter_map(|source| match source {
                Operand::Name(other) | Operand::Component(other, _)
                    if self.widths.get(other.as_str()) == Some(bits) =>
                {
                    Some(Operand::name(other))
                }
                _ => None,
            });
            for source in registers.chain(instruction.guard.as_ref().map(|_| Operand::Integer(0))) {
                let mut copy = movement(name, *bits, source);
                copy.guard.clone_from(&instruction.guard);
                changes.push(self.replaced([copy]));
            }
        }
        if let (Some(Operand::Name(table)), "brx") =
            (instruction.operands.last(), &*instruction.opcode)
        {
            let lists =
                self.function.body.iter().flatten().filter_map(|statement| match statement {
                    Statement::BranchTargets { label, targets } if label == table => Some(targets),
                    _ => None,
                });
            changes.extend(lists.flatten().map(|target| {
                self.replaced([Instruction::new("bra", vec![Operand::name(target)])])
            }));
        }
        let is_last_return = instruction.opcode == "ret" && instruction.guard.is_none();
        changes.into_iter().skip(is_last_return.into()).map(|change| Edit::new([change])).collect()
    }

    pub fn exposure(&self) -> Option<Change> {
        let &[(name, bits, value)] = self.results().as_deref()? else { return None };
        let is_worth_it = self.function.is_kernel
            && !self.is_address(bits, value)
            && !["mov", "ld"].contains(&&*self.instruction.opcode);
        is_worth_it.then(|| Change::Expose {
            number: self.instruction.position.line,
            after: Some(self.instruction.clone()),
            register: name.to_owned(),
            bits,
        })
    }

    pub fn hidden(&self, is_in_buffer: bool) -> Option<Change> {
        let &[(name, bits, value)] = self.results().as_deref()? else { return None };
        (!self.is_address(bits, value)).then(|| Change::Hide {
            instruction: self.instruction.position.line,
            register: name.to_owned(),
            bits,
            value,
            is_in_buffer,
        })
    }

    /// For when a constant would let the compiler fold the fault away.
    pub fn hidings(&self) -> Vec<Edit> {
        let keeping_dead_code = Edit { changes: vec![self.replaced([])], removes_dead_code: false };
        let mut edits =
            Vec::from_iter((self.instruction.opcode != "ret").then_some(keeping_dead_code));
        if let Some(&[(name, bits, value)]) =
            self.results().as_deref().filter(|_| self.function.is_kernel)
            && !self.is_address(bits, value)
        {
            edits.extend([false, true].map(|is_in_buffer| Edit::new(self.hidden(is_in_buffer))));
            let thread = Instruction::new(
                "mov.u32",
                vec![Operand::name(name), Operand::Component("%tid".into(), "x".into())],
            );
            edits.extend((bits == 32).then(|| Edit::new([self.replaced([thread])])));
            // Another constant may take a path that the true one does not.
            let others = [0, 1]
                .into_iter()
                .filter(|&other| other != value && self.instruction.opcode != "mov");
            edits.extend(others.map(|other| {
                Edit::new([self.replaced([movement(name, bits, Operand::Integer(other as i64))])])
            }));
        }
        edits
    }

    pub fn polish(&self, sites: &[Site]) -> Vec<Edit> {
        let (instruction, mut edits) = (self.instruction, Vec::new());
        if let ("mov", [Operand::Name(from), Operand::Name(to)]) =
            (&*instruction.opcode, &instruction.operands[..])
            && self.types_match(from, to)
        {
            edits.push(Edit::new([Change::Rename { from: from.clone(), to: to.clone() }]));
        }
        for (index, operand) in
            instruction.operands.iter().enumerate().skip(roles::result(instruction).iter().count())
        {
            let simpler = match operand {
                &Operand::Integer(value) => [0, 1, 2, value / 2, value & 0xffff, value & !0xffff]
                    .map(Operand::Integer)
                    .into(),
                Operand::Address(parts) => match &parts[..] {
                    [Operand::Offset(base, _)] => vec![Operand::Address(vec![(**base).clone()])],
                    _ => Vec::new(),
                },
                Operand::Name(name) if takes_literals(instruction) => {
                    Vec::from_iter(only_constant(sites, self.function, name))
                }
                _ => Vec::new(),
            };
            edits.extend(simpler.into_iter().map(|it| {
                Edit::new([self.altered(|instruction| instruction.operands[index] = it)])
            }));
        }
        edits
    }

    fn types_match(&self, first: &str, second: &str) -> bool {
        let ty = |name: &str| {
            self.function.body.iter().flatten().find_map(|statement| match statement {
                Statement::Variable(it) if it.name == name && it.space == Space::Reg => {
                    Some(&it.ty)
                }
                _ => None,
            })
        };
        ty(first).is_some() && ty(first) == ty(second)
    }
}

fn takes_literals(instruction: &Instruction) -> bool {
    let is_plain_integer = |modifier: &String| {
        !modifier.contains("f16")
            && !["f32", "f64", "pred"].contains(&modifier.as_str())
            && !modifier.ends_with("x2")
    };
    !instruction.opcode.starts_with('v') && instruction.modifiers.iter().all(is_plain_integer)
}

/// The constant in a register that is written once.
fn only_constant(sites: &[Site], function: &Function, name: &str) -> Option<Operand> {
    let mut writers = sites.iter().filter(|it| {
        std::ptr::eq(it.function, function) && roles::written(it.instruction).contains(&name)
    });
    let writer = writers.next().filter(|_| writers.next().is_none())?.instruction;
    let is_constant = |operand: &&Operand| {
        matches!(operand, Operand::Integer(_))
            && writer.opcode == "mov"
            && !writer.has_modifier("pred")
    };
    writer.operands.get(1).filter(is_constant).cloned()
}
