//! What a program means. Anything that C++ or CUDA leaves undefined or open gives `None`.

use super::operator::{arithmetic, compare, shift, unary};
use super::tree::{
    Binary, Expression, Home, Jump, Part, Piece, Place, Program, SLOT_BYTES, Statement,
    TABLE_LENGTH, WARP_THREADS, table_entry,
};
use super::value::{BYTE, INT, Type, UINT, Value};

/// More trips than this are no loop that the generator makes.
const MOST_TRIPS: u32 = 4096;

/// One thread's variables.
#[derive(Clone)]
pub(super) struct Thread {
    index: usize,
    pub cells: Vec<Vec<Value>>,
}

/// The jump that ended a statement, if one did.
type Flow = Option<Jump>;

impl Thread {
    fn index(&self, program: &Program, index: &Expression, length: usize) -> Option<usize> {
        let value = self.value(program, index).filter(|value| value.ty.is_integer())?;
        usize::try_from(value.signed()).ok().filter(|&index| index < length)
    }

    fn bytes(&self, variable: usize) -> Vec<u8> {
        self.cells[variable].iter().flat_map(|cell| cell.bytes()).collect()
    }

    fn set_bytes(&mut self, variable: usize, bytes: &[u8]) {
        let cells = &mut self.cells[variable];
        let size_bytes = cells[0].ty.size_bytes();
        for (cell, bytes) in cells.iter_mut().zip(bytes.chunks(size_bytes)) {
            cell.bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
        }
    }

    pub fn read(&self, program: &Program, Place { variable, part }: &Place) -> Option<Value> {
        let cells = &self.cells[*variable];
        match part {
            Part::Cell(cell) => Some(cells[*cell]),
            Part::Element(index) => Some(cells[self.index(program, index, cells.len())?]),
            Part::Byte(index) => {
                let bytes = self.bytes(*variable);
                Some(Value::wrapped(BYTE, bytes[self.index(program, index, bytes.len())?].into()))
            }
        }
    }

    fn write(&mut self, program: &Program, place: &Place, value: Value) -> Option<()> {
        let value = lawful(program, value.cast(program.type_at(place))?)?;
        let cells = &program.variables[place.variable].cells;
        let cell = match &place.part {
            Part::Cell(cell) => *cell,
            Part::Element(index) => self.index(program, index, cells.len())?,
            Part::Byte(index) => {
                let mut bytes = self.bytes(place.variable);
                let index = self.index(program, index, bytes.len())?;
                bytes[index] = value.bits as u8;
                self.set_bytes(place.variable, &bytes);
                return Some(());
            }
        };
        self.cells[place.variable][cell] = match (cells[cell].width, value.ty) {
            (Some(width), Type::Signed(_)) => value.cast(Type::Signed(width))?.cast(value.ty)?,
            (Some(width), _) => value.cast(Type::Unsigned(width))?.cast(value.ty)?,
            (None, _) => value,
        };
        Some(())
    }

    pub fn value(&self, program: &Program, expression: &Expression) -> Option<Value> {
        let of = |operand| self.value(program, operand);
        let value = match expression {
            Expression::Constant(value) => *value,
            Expression::Thread => Value::wrapped(UINT, self.index as u128),
            Expression::Uniform => Value::wrapped(UINT, program.uniform.into()),
            Expression::Input { slot, is_own, piece } => {
                let whole = program.inputs[*slot][if *is_own { self.index } else { 0 }];
                piece.map_or(whole, |Piece { ty, index }| {
                    Value::wrapped(ty, whole.bits >> (index * ty.bits()))
                })
            }
            Expression::Outlined(inner) | Expression::Hidden(inner) => of(inner)?,
            Expression::Read(place) => self.read(program, place)?,
            Expression::Table(index) => {
                Value::wrapped(UINT, table_entry(self.index(program, index, TABLE_LENGTH)?).into())
            }
            Expression::Cast(ty, operand) => of(operand)?.cast(*ty)?,
            Expression::Unary(operator, operand) => unary(*operator, of(operand)?)?,
            Expression::Binary(operator, operands) => self.binary(program, *operator, operands)?,
            Expression::Select(operands) => {
                let chosen = if of(&operands[0])?.is_true() { &operands[1] } else { &operands[2] };
                of(chosen)?.cast(program.type_of(expression))?
            }
            Expression::Call(intrinsic, operands) => {
                let arguments = operands.iter().map(of).collect::<Option<Vec<_>>>()?;
                Value::wrapped(intrinsic.result, (intrinsic.rule)(&arguments)?)
            }
        };
        lawful(program, value)
    }

    fn binary(
        &self,
        program: &Program,
        operator: Binary,
        [left, right]: &[Expression; 2],
    ) -> Option<Value> {
        let left = self.value(program, left)?;
        let right = || self.value(program, right);
        match operator {
            Binary::Both => Some(Value::truth(left.is_true() && right()?.is_true())),
            Binary::Either => Some(Value::truth(left.is_true() || right()?.is_true())),
            _ if operator.is_shift() => {
                shift(operator, left.cast(left.ty.promoted())?, right()?.signed())
            }
            _ => {
                let right = right()?;
                let ty = left.ty.common(right.ty);
                let (left, right) = (left.cast(ty)?, right.cast(ty)?);
                match operator.gives_truth() {
                    true => Some(Value::truth(compare(operator, left, right))),
                    false => arithmetic(operator, left, right),
                }
            }
        }
    }

    fn block(&mut self, program: &Program, statements: &[Statement]) -> Option<Flow> {
        for statement in statements {
            if let Some(jump) = self.statement(program, statement)? {
                return Some(Some(jump));
            }
        }
        Some(None)
    }

    fn statement(&mut self, program: &Program, statement: &Statement) -> Option<Flow> {
        match statement {
            Statement::Assign(place, value) => {
                self.write(program, place, self.value(program, value)?)?
            }
            Statement::Copy { to, from } => self.set_bytes(*to, &self.bytes(*from)),
            Statement::If { condition, then, otherwise } => {
                let holds = self.value(program, condition)?.is_true();
                return self.block(program, if holds { then } else { otherwise });
            }
            Statement::For { counter, end, step, body, .. } => {
                let end = self.value(program, end)?.cast(INT)?.signed();
                let end = u32::try_from(end).ok().filter(|&end| end <= MOST_TRIPS)?;
                let counts: Vec<_> = match usize::try_from(*step) {
                    Ok(step) => (0..end).step_by(step).collect(),
                    Err(_) => (1..=end).rev().collect(),
                };
                for count in counts {
                    self.cells[*counter][0].bits = count.into();
                    if self.block(program, body)? == Some(Jump::Break) {
                        break;
                    }
                }
            }
            Statement::Switch { selector, arms } => {
                let first = self.index(program, selector, arms.len()).unwrap_or(arms.len() - 1);
                self.value(program, selector)?;
                for arm in &arms[first..] {
                    match self.block(program, &arm.body)? {
                        Some(Jump::Continue) => return Some(Some(Jump::Continue)),
                        None if arm.falls_through => {}
                        _ => break,
                    }
                }
            }
            Statement::JumpIf(jump, condition) => {
                return Some(self.value(program, condition)?.is_true().then_some(*jump));
            }
            Statement::Exchange { .. } => return None,
        }
        Some(None)
    }
}

/// Fast maths may flush a subnormal `float`, or fold it unflushed. Some GPUs work on bf16 as `float`.
fn lawful(program: &Program, value: Value) -> Option<Value> {
    let is_subnormal = |lane: Value| (lane.float() as f32).is_subnormal();
    let is_flushed_type = matches!(value.ty.lane(), Type::Float | Type::Bfloat);
    let may_flush = program.is_fast_math && is_flushed_type && value.lanes().any(is_subnormal);
    (!may_flush).then_some(value)
}

impl Program {
    /// The threads before the first statement.
    pub(super) fn start(&self) -> Option<Vec<Thread>> {
        let zeros = |variable: &super::tree::Variable| {
            variable.cells.iter().map(|cell| Value::wrapped(cell.ty, 0)).collect()
        };
        let mut threads = Vec::new();
        for index in 0..self.threads {
            let mut thread = Thread { index, cells: self.variables.iter().map(zeros).collect() };
            for (variable, declared) in self.variables.iter().enumerate() {
                for (cell, declared) in declared.cells.iter().enumerate() {
                    let value = thread.value(self, &declared.initial)?;
                    thread.write(self, &Place::cell(variable, cell), value)?;
                }
            }
            threads.push(thread);
        }
        Some(threads)
    }

    /// Takes all threads through a statement of the top level.
    pub(super) fn step(&self, threads: &mut [Thread], statement: &Statement) -> Option<()> {
        let Statement::Exchange { to, how, value } = statement else {
            return threads.iter_mut().try_for_each(|it| {
                it.statement(self, statement).filter(Option::is_none).map(drop)
            });
        };
        let word = |thread: &Thread| Some(thread.value(self, value)?.cast(UINT)?.bits as u32);
        let words = threads.iter().map(word).collect::<Option<Vec<_>>>();
        let words = words.filter(|words| words.len() == WARP_THREADS)?;
        for thread in threads {
            let received = how.received(&words, thread.index);
            thread.write(self, to, Value::wrapped(UINT, received.into()))?;
        }
        Some(())
    }

    /// The output buffer as the kernel must leave it. The bits of a NaN are open.
    pub fn expected(&self) -> Option<Vec<u8>> {
        let mut threads = self.start()?;
        for statement in &self.body {
            self.step(&mut threads, statement)?;
        }
        let mut rows: Vec<Vec<_>> = Vec::new();
        for place in &self.outputs {
            rows.push(threads.iter().map(|it| it.read(self, place)).collect::<Option<_>>()?);
        }
        for variable in self.global_variables() {
            rows.push(threads.iter().flat_map(|it| it.cells[variable].clone()).collect());
        }
        (!rows.iter().flatten().any(|value| value.is_nan())).then(|| self.laid_out(&rows))
    }

    /// In the order of their slots.
    pub(super) fn global_variables(&self) -> Vec<usize> {
        let used = self.used_variables().into_iter();
        used.filter(|&variable| self.variables[variable].home == Home::Global).collect()
    }

    /// Each row is an array with an element for each thread, in a slot of its own.
    pub(super) fn laid_out(&self, rows: &[Vec<Value>]) -> Vec<u8> {
        let mut bytes = Vec::new();
        for (slot, row) in rows.iter().enumerate() {
            bytes.extend(row.iter().flat_map(|value| value.bytes()));
            bytes.resize((slot + 1) * SLOT_BYTES * self.threads, 0);
        }
        bytes
    }
}
