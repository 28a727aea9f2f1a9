//! Walks the body of one kernel or function.

use rustc_hash::FxHashMap;
use warpscope_ptx::{Function, Instruction, Statement};

use super::builder::{Builder, Scope, Symbol, Unit};
use super::immediate::Lowered;
use crate::kernel::{CARRY, Routine, Site, ZERO};
use crate::layout::Placed;
use crate::program::{Action, Guard};

/// The widest access. Each local variable starts at a multiple of it in its thread's frame.
const FRAME_ALIGNMENT: usize = 32;

impl<'a, 'm> Builder<'a, 'm> {
    pub(super) fn new(unit: &'a mut Unit<'m>, function: &'m Function) -> Self {
        let routine = Routine {
            entry: unit.operations.len() as u32,
            registers: CARRY.register as usize + 1,
            constants: vec![(ZERO, 0)],
            locals: vec![Placed { name: "the parameters of a call".into(), ..Placed::default() }],
            ..Routine::default()
        };
        Self {
            unit,
            function,
            routine,
            scopes: vec![Scope::default()],
            constants: [(0, ZERO)].into_iter().collect(),
            bindings: FxHashMap::default(),
            labels: Vec::new(),
            param_bytes: 0,
            source_lines: Default::default(),
            read_names: None,
            last_steps: Default::default(),
            site: Site::default(),
            guard: None,
        }
    }

    pub(super) fn build(mut self) -> Lowered<Routine> {
        let function = self.function;
        if function.is_kernel {
            for parameter in &function.parameters {
                self.declare_kernel_parameter(parameter)?;
            }
        } else {
            self.routine.results = self.declare_passed(&function.returns)?;
            self.routine.parameters = self.declare_passed(&function.parameters)?;
        }
        self.block(function.body.as_deref().unwrap_or_default())?;
        self.guard = None;
        self.emit_return();
        self.resolve_labels();
        for local in &mut self.routine.locals {
            local.address = self.routine.frame_bytes as u64;
            self.routine.frame_bytes += local.size.next_multiple_of(FRAME_ALIGNMENT);
        }
        Ok(self.routine)
    }

    pub fn emit_return(&mut self) {
        self.emit_action(if self.function.is_kernel { Action::Exit } else { Action::Return });
    }

    fn resolve_labels(&mut self) {
        for operation in &mut self.unit.operations[self.routine.entry as usize..] {
            let labels = match &mut operation.action {
                Action::Branch(label) => std::slice::from_mut(label),
                Action::BranchIndexed(_, labels) => labels,
                _ => continue,
            };
            for label in labels {
                *label = self.labels[*label as usize];
            }
        }
    }

    fn block(&mut self, statements: &'m [Statement]) -> Lowered<()> {
        let param_bytes = self.param_bytes;
        self.scopes.push(Scope::default());
        for statement in statements {
            match statement {
                Statement::Label(name) => {
                    self.define(name, Symbol::Label(self.labels.len() as u32));
                    self.labels.push(self.routine.entry);
                }
                Statement::BranchTargets { label, targets } => {
                    self.define(label, Symbol::Targets(targets))
                }
                _ => {}
            }
        }
        for statement in statements {
            match statement {
                Statement::Label(name) => {
                    let label = self.label(name)?;
                    self.labels[label as usize] = self.next_operation();
                }
                Statement::Variable(variable) => self.declare(variable)?,
                Statement::Instruction(instruction) => self.instruction(instruction),
                Statement::Block(inner) => self.block(inner)?,
                &Statement::Loc { file, line, column, .. } => {
                    let files = &self.unit.kernel.files;
                    let position = [file, line, column];
                    self.site.source =
                        Some(self.source_lines.resolve(files, position, statement.inlined_at()));
                }
                _ => {}
            }
        }
        self.scopes.pop();
        self.param_bytes = param_bytes;
        Ok(())
    }

    /// A gap stops only the threads that reach it.
    fn instruction(&mut self, instruction: &Instruction) {
        let start = self.unit.operations.len();
        self.site.line = instruction.position.line;
        self.guard = None;
        if let Err(gap) = self.translate(instruction) {
            let dropped = start as u32..self.next_operation();
            self.unit.operations.truncate(start);
            self.unit.kernel.sites.truncate(start);
            for operation in dropped {
                self.unit.loads.remove(&operation);
                self.unit.kernel.quiet_operations.remove(&operation);
            }
            self.unit.barriers.retain(|&barrier| (barrier as usize) < start);
            let mnemonic = instruction.mnemonic();
            let what = if gap.is_empty() { mnemonic } else { format!("{mnemonic}: {gap}") };
            self.emit_action(Action::Unsupported(what));
        }
    }

    fn translate(&mut self, instruction: &Instruction) -> Lowered<()> {
        if let Some(guard) = &instruction.guard {
            let predicate = self.register(&guard.predicate)?.register;
            self.guard = Some(Guard { predicate, is_negated: guard.negated, only_waits: false });
        }
        self.unit.kernel.names_block |= instruction.has_modifier("cta");
        self.unit.kernel.names_cluster |= instruction.has_modifier("cluster");
        (self.unit.translate)(self, instruction)
    }
}
