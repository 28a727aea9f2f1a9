//! Smaller versions of a program, from coarse to fine. Not all of them are defined.

use std::collections::BTreeSet;

use super::tree::{Expression, Home, Place, Program, SLOT_BYTES, Shape, Statement};
use super::value::{INT, UINT, Value};
use super::walk::walk_blocks;

impl Program {
    /// What must fall with every step.
    pub(super) fn cost(&self) -> (usize, usize, usize) {
        let text = self.kernel("");
        (self.statements() + self.outputs.len(), self.threads, text.len())
    }

    fn edited(&self, edit: impl FnOnce(&mut Self)) -> Self {
        let mut program = self.clone();
        edit(&mut program);
        program
    }

    /// With `edit` applied to the block that `walk_blocks` visits as number `wanted`.
    fn with_block(&self, wanted: usize, edit: impl Fn(&mut Vec<Statement>)) -> Self {
        let mut number = 0;
        self.edited(|program| {
            walk_blocks(&mut program.body, &mut |block| {
                if number == wanted {
                    edit(block);
                }
                number += 1;
            });
        })
    }

    fn with_expression(&self, wanted: usize, replacement: &Expression) -> Self {
        let mut number = 0;
        self.edited(|program| {
            program.walk(&mut |expression| {
                if number == wanted {
                    expression.clone_from(replacement);
                }
                number += 1;
            });
        })
    }

    /// Drops the first statements, and loads the values that they leave.
    fn starting_at(&self, count: usize) -> Option<Self> {
        let mut threads = self.start()?;
        for statement in &self.body[..count] {
            self.step(&mut threads, statement)?;
        }
        let mut program = self.edited(|program| drop(program.body.drain(..count)));
        for variable in
            (0..self.variables.len()).filter(|&it| self.variables[it].shape != Shape::Counter)
        {
            for cell in 0..self.variables[variable].cells.len() {
                program.inputs.push(threads.iter().map(|it| it.cells[variable][cell]).collect());
                program.variables[variable].cells[cell].initial =
                    Expression::Input { slot: program.inputs.len() - 1, is_own: true, piece: None };
            }
        }
        Some(program)
    }

    fn with_only_thread(&self, thread: usize) -> Self {
        self.edited(|program| {
            program.threads = 1;
            program.walk(&mut |expression| match expression {
                Expression::Thread if thread > 0 => {
                    *expression = Expression::number(UINT, thread as u128)
                }
                _ => {}
            });
            let mut shared = vec![false; self.inputs.len()];
            program.walk(&mut |expression| {
                if let Expression::Input { slot, is_own: false, .. } = expression {
                    shared[*slot] = true;
                }
            });
            for (row, is_shared) in program.inputs.iter_mut().zip(shared) {
                *row = vec![row[if is_shared { 0 } else { thread }]];
            }
        })
    }

    /// Forgets the first values of unused variables, and then the inputs that nothing loads.
    pub(super) fn swept(mut self) -> Self {
        let used = self.used_variables();
        for index in (0..self.variables.len()).filter(|index| !used.contains(index)) {
            for cell in 0..self.variables[index].cells.len() {
                let ty = self.variables[index].cells[cell].ty;
                self.variables[index].cells[cell].initial =
                    Expression::Constant(Value::wrapped(ty, 0));
            }
        }
        let rows = std::mem::take(&mut self.inputs);
        let mut slots = Vec::new();
        self.walk(&mut |expression| {
            if let Expression::Input { slot, .. } = expression {
                slots.extend((!slots.contains(slot)).then_some(*slot));
                *slot = slots.iter().position(|it| it == slot).unwrap_or_default();
            }
        });
        self.inputs = slots.into_iter().map(|slot| rows[slot].clone()).collect();
        self
    }

    /// With one output, and without the statements of the top level that make no difference to it.
    fn slice(&self, output: &Place) -> Option<Self> {
        let mut slice = self.edited(|program| program.outputs = vec![output.clone()]);
        let result = |program: &Program| {
            program.expected().map(|bytes| bytes[..SLOT_BYTES * self.threads].to_vec())
        };
        let wanted = result(&slice)?;
        // Most statements write other variables, and so go without being run.
        let mut needed = BTreeSet::from([output.variable]);
        for index in (0..self.body.len()).rev() {
            let alone = self.edited(|program| {
                program.body = vec![self.body[index].clone()];
                program.outputs.clear();
            });
            let is_idle = alone.written_variables().is_disjoint(&needed);
            let without = slice.edited(|program| drop(program.body.remove(index)));
            if is_idle || result(&without).as_ref() == Some(&wanted) {
                slice = without;
            } else {
                needed.extend(alone.used_variables());
            }
        }
        Some(slice)
    }

    pub(super) fn slices(&self) -> Vec<Self> {
        self.outputs.iter().filter_map(|output| self.slice(output)).collect()
    }

    /// Fewer outputs, threads and statements.
    pub(super) fn coarse_edits(&self) -> Vec<Self> {
        let mut edits = Vec::new();
        for place in &self.outputs {
            edits.push(self.edited(|program| program.outputs = vec![place.clone()]));
        }
        // A fault may need several outputs, which mostly have statements of their own.
        let written = self.written_variables();
        let mut kept = self.outputs.clone();
        kept.retain(|place| written.contains(&place.variable));
        if !kept.is_empty() {
            edits.push(self.edited(|program| program.outputs = kept));
        }
        for index in (0..self.outputs.len()).filter(|_| self.outputs.len() > 2) {
            edits.push(self.edited(|program| drop(program.outputs.remove(index))));
        }
        for count in 1..self.body.len() {
            edits.extend(self.starting_at(count));
            // What goes wrong may be in any variable by then.
            if let Statement::Assign(to, _) = &self.body[count - 1] {
                let cells = 0..self.variables[to.variable].cells.len();
                edits.push(self.edited(|program| {
                    program.body.truncate(count);
                    program.outputs = cells.map(|cell| Place::cell(to.variable, cell)).collect();
                }));
            }
        }
        let mut blocks = Vec::new();
        walk_blocks(&mut self.body.clone(), &mut |block| blocks.push(block.clone()));
        for (number, block) in blocks.into_iter().enumerate() {
            for (index, mut statement) in block.into_iter().enumerate() {
                edits.push(self.with_block(number, |block| drop(block.remove(index))));
                let outer = statement.clone();
                for inner in statement.blocks_mut() {
                    self.detach(inner, &outer);
                    edits.push(self.with_block(number, |block| {
                        drop(block.splice(index..=index, inner.clone()))
                    }));
                }
            }
        }
        edits
    }

    /// The expressions that could each take the place of one, which has `ty`.
    fn simpler(&self, expression: &Expression) -> Vec<Expression> {
        let ty = self.type_of(expression);
        let mut simpler: Vec<_> =
            expression.clone().operands_mut().into_iter().map(|it| it.clone()).collect();
        simpler.extend([0, 1].map(|number| Expression::number(INT, number)));
        // It has one value if it reads no variable and there is one thread.
        let start = self.start().filter(|threads| threads.len() == 1);
        let value = start.and_then(|threads| threads[0].value(self, expression));
        simpler.extend(value.filter(|_| !ty.is_narrow_float()).map(Expression::Constant));
        let folded = |expression| match expression {
            Expression::Constant(value) if !ty.is_narrow_float() => {
                value.cast(ty).map(Expression::Constant)
            }
            other => Some(self.converted(other, ty)),
        };
        simpler.into_iter().filter_map(folded).collect()
    }

    /// One thread, and simpler expressions.
    pub(super) fn fine_edits(&self) -> Vec<Self> {
        let mut edits: Vec<_> =
            (0..self.threads).map(|thread| self.with_only_thread(thread)).collect();
        edits.push(self.edited(|program| program.is_aligned = false));
        edits.push(self.edited(|program| program.most_registers = None));
        for variable in 0..self.variables.len() {
            edits.push(self.edited(|program| program.variables[variable].home = Home::Thread));
        }
        let mut expressions = Vec::new();
        self.clone().walk(&mut |expression| expressions.push(expression.clone()));
        for (number, expression) in expressions.iter().enumerate() {
            edits
                .extend(self.simpler(expression).iter().map(|it| self.with_expression(number, it)));
        }
        edits
    }

    /// Makes a block of `outer` fit to stand alone.
    fn detach(&self, body: &mut Vec<Statement>, outer: &Statement) {
        let counter = match outer {
            Statement::For { counter, .. } => Some(Expression::Read(Place::cell(*counter, 0))),
            Statement::Switch { .. } => None,
            _ => return,
        };
        walk_blocks(body, &mut |block| {
            for expression in block.iter_mut().flat_map(Statement::expressions_mut) {
                expression.walk(&mut |expression| {
                    if Some(&*expression) == counter.as_ref() {
                        *expression = Expression::number(self.type_of(expression), 0);
                    }
                });
            }
            block.retain(|statement| !matches!(statement, Statement::JumpIf(..)));
        });
    }
}
