//! Puts a program together, and runs each statement at once to see that it is defined.

use warpscope_check::Random;

use super::evaluate::Thread;
use super::expression::Builder;
use super::statement::DEEPEST_NESTING;
use super::taste::Taste;
use super::tree::{
    Binary, Cell, Expression, Home, Place, Program, Shape as Form, Statement, Variable,
    WARP_THREADS,
};
use super::value::{INT, Type, UINT, Value};
use crate::generate::Shape;

/// Draws of a statement before it is left out.
const TRIES: usize = 8;
const MOST_TRIPS: u32 = 64;
/// In percent: the programs that are this many times as large, to run short of registers.
const LARGE_SHARE: u32 = 2;
const LARGE_SCALE: u32 = 6;
/// In percent: the programs that are mostly short chains, each with an output of its own.
const CHAINS_SHARE: u32 = 50;

/// Of the shape, the numbers of blocks, working registers and loop trips apply.
pub fn generate(seed: u64, shape: &Shape) -> Program {
    let mut random = Random::new(seed);
    let taste = Taste::draw(&mut random);
    let is_large = random.percent(LARGE_SHARE);
    let scale = if is_large { LARGE_SCALE } else { 1 };
    let program = Program {
        is_fast_math: taste.types.contains(&Type::Float) && random.percent(50),
        is_aligned: random.percent(50),
        most_registers: is_large.then(|| random.pick(&[24, 32, 64])),
        threads: WARP_THREADS,
        inputs: Vec::new(),
        uniform: random.integer(32) as u32,
        variables: Vec::new(),
        body: Vec::new(),
        outputs: Vec::new(),
    };
    let mut builder = Builder {
        random,
        taste,
        program,
        threads: Vec::new(),
        counters: Vec::new(),
        recent: Vec::new(),
        last_read: None,
    };
    for _ in 0..(shape.working_registers * 3).div_ceil(2) * scale {
        let variable = builder.variable();
        builder.program.variables.push(variable);
    }
    for _ in 0..DEEPEST_NESTING {
        let counter = builder.counter();
        builder.program.variables.push(counter);
    }
    builder.threads = builder.program.start().expect("first values are defined");
    if !builder.is_storable(&builder.threads) {
        for variable in &mut builder.program.variables {
            variable.home = Home::Thread;
        }
    }
    let mut statements = (builder.random.between(shape.min_blocks, shape.max_blocks) + 2) * scale;
    if builder.random.percent(CHAINS_SHARE) {
        builder.add_chains(2 * statements as usize);
        statements /= 4;
    }
    for _ in 0..statements {
        builder.add_statement(shape.max_loop_trips.min(MOST_TRIPS));
    }
    builder.finish()
}

impl Builder {
    /// Later statements rarely see a boundary value, and hide many of one another's results. These
    /// read only first values, and nothing is done to what they give.
    fn add_chains(&mut self, count: usize) {
        let draw = |_| {
            let depth = self.random.pick(&[2, 2, 3]);
            let ty = self.random.pick(&self.taste.types);
            if ty.is_integer() { self.expression(depth) } else { self.typed(ty, depth) }
        };
        for chain in Vec::from_iter((0..count).map(draw)) {
            let place = self.add_scalar(self.program.type_of(&chain));
            self.try_statement(Statement::Assign(place.clone(), chain));
            self.replace_nans(place);
        }
    }

    /// The bits of a NaN are open, so the threads that have one store a number in its place.
    fn replace_nans(&mut self, place: Place) {
        let ty = self.program.type_at(&place);
        if ty == ty.lane() && self.threads.iter().any(|it| it.cells[place.variable][0].is_nan()) {
            let plain = if ty.is_narrow_float() { Type::Float } else { ty };
            let value = self.program.converted(Expression::Read(place.clone()), plain);
            let number = self.program.converted(Expression::number(INT, 77), ty);
            self.try_statement(Statement::If {
                condition: value.clone().binary(Binary::NotEqual, value),
                then: vec![Statement::Assign(place, number)],
                otherwise: Vec::new(),
            });
        }
    }

    fn add_scalar(&mut self, ty: Type) -> Place {
        let initial = self.program.converted(Expression::number(INT, 0), ty);
        let cells = vec![Cell { ty, width: None, initial }];
        self.program.variables.push(Variable { shape: Form::Scalar, home: Home::Thread, cells });
        for thread in &mut self.threads {
            thread.cells.push(vec![Value::wrapped(ty, 0)]);
        }
        Place::cell(self.program.variables.len() - 1, 0)
    }

    /// Keeps it if it is defined.
    fn try_statement(&mut self, statement: Statement) -> bool {
        let mut threads = self.threads.clone();
        let is_fit =
            self.program.step(&mut threads, &statement).is_some() && self.is_storable(&threads);
        if is_fit {
            self.threads = threads;
            self.program.body.push(statement);
        }
        is_fit
    }

    fn add_statement(&mut self, most_trips: u32) {
        for _ in 0..TRIES {
            let recent = self.recent.clone();
            let statement = match self.random.percent(6) {
                true => self.exchange(),
                false => self.statement(0, most_trips),
            };
            if self.try_statement(statement) {
                return;
            }
            self.recent = recent;
        }
    }

    /// An array in the output buffer is an output, which a NaN cannot be.
    fn is_storable(&self, threads: &[Thread]) -> bool {
        let variables = self.program.variables.iter().enumerate();
        let mut global = variables.filter(|(_, variable)| variable.home == Home::Global);
        !global
            .any(|(index, _)| threads.iter().flat_map(|it| &it.cells[index]).any(|it| it.is_nan()))
    }

    /// Stores every cell that has come to differ from its first value in any thread, and is no NaN.
    fn finish(mut self) -> Program {
        let start = self.program.start().expect("first values are defined");
        for (variable, declared) in self.program.variables.iter().enumerate() {
            for cell in (0..declared.cells.len()).filter(|_| declared.shape != Form::Counter) {
                let of = |thread: &Thread| thread.cells[variable][cell];
                let has_changed = !start.iter().map(of).eq(self.threads.iter().map(of));
                if has_changed && !self.threads.iter().map(of).any(Value::is_nan) {
                    self.program.outputs.push(Place::cell(variable, cell));
                }
            }
        }
        if self.program.outputs.is_empty() {
            let place = self.add_scalar(UINT);
            self.program.outputs.push(place);
        }
        self.program
    }
}
