//! Draws expressions, keeping only those that are defined for the values that the threads hold.

use warpscope_check::Random;

use super::evaluate::Thread;
use super::intrinsic::{Intrinsic, conversion};
use super::taste::{Taste, draw_value};
use super::tree::Binary::{self, *};
use super::tree::{Expression, Part, Place, Program, Shape, Unary};
use super::value::{INT, Type, Value};

/// Draws of an operation before a plain operand takes its place.
const TRIES: usize = 6;
/// The floats that a compiler's patterns look for.
const PATTERN_CONSTANTS: [f64; 8] = [0.0, 0.0, 0.0, 1.0, 1.0, -1.0, 0.5, 2.0];
pub(super) const RELATIONS: [Binary; 6] =
    [Less, LessOrEqual, Greater, GreaterOrEqual, Equal, NotEqual];

pub(super) struct Builder {
    pub random: Random,
    pub taste: Taste,
    pub program: Program,
    /// As they are before the statement that is being drawn.
    pub threads: Vec<Thread>,
    /// Of the loops around it.
    pub counters: Vec<usize>,
    /// The places written last, which later operands mostly read.
    pub recent: Vec<Place>,
    pub last_read: Option<Place>,
}

impl Program {
    /// With the conversion that gives it a type, if it needs one.
    pub(super) fn converted(&self, expression: Expression, to: Type) -> Expression {
        match self.type_of(&expression) {
            from if from == to => expression,
            from if from.is_narrow_float() => self
                .converted(Expression::Call(conversion(from, Type::Float), vec![expression]), to),
            _ if to.is_narrow_float() => Expression::Call(
                conversion(Type::Float, to),
                vec![self.converted(expression, Type::Float)],
            ),
            _ => Expression::Cast(to, Box::new(expression)),
        }
    }
}

impl Builder {
    fn is_defined(&self, expression: &Expression) -> bool {
        self.threads.iter().all(|thread| thread.value(&self.program, expression).is_some())
    }

    pub fn integer_type(&mut self) -> Type {
        let integers: Vec<_> =
            self.taste.types.iter().copied().filter(|ty| ty.is_integer()).collect();
        self.random.pick(&integers)
    }

    /// C++ has no literal of a 16-bit float, so one is converted from a `float`.
    pub fn constant(&mut self, ty: Type) -> Expression {
        let value = match !ty.is_integer() && self.random.percent(50) {
            true => Value::rounded(ty, self.random.pick(&PATTERN_CONSTANTS)),
            false => draw_value(&mut self.random, ty, 0),
        };
        if !ty.is_narrow_float() {
            return Expression::Constant(value);
        }
        let number = value.cast(Type::Float).expect("a float holds it");
        self.program.converted(Expression::Constant(number), ty)
    }

    /// An index below a power of two.
    pub fn index(&mut self, length: usize, depth: u32) -> Expression {
        if self.random.percent(55) {
            return Expression::number(INT, self.random.below(length as u64).into());
        }
        let counter =
            self.counters.last().map(|&counter| Expression::Read(Place::cell(counter, 0)));
        let source =
            counter.filter(|_| self.random.percent(60)).unwrap_or_else(|| self.integer(depth));
        source.binary(And, Expression::number(INT, length as u128 - 1))
    }

    pub fn place(&mut self, depth: u32) -> Place {
        let is_free = |index: &usize| self.program.variables[*index].shape != Shape::Counter;
        let free: Vec<_> = (0..self.program.variables.len()).filter(is_free).collect();
        let variable = self.random.pick(&free);
        let declared = &self.program.variables[variable];
        let (shape, length) = (declared.shape, declared.cells.len());
        let part = match declared.plain_bytes() {
            Some(size @ 2..) if depth > 0 && self.random.percent(10) => {
                Part::Byte(self.index(size, depth - 1).into())
            }
            _ if shape == Shape::Array && depth > 0 => {
                Part::Element(self.index(length, depth - 1).into())
            }
            _ => Part::Cell(self.random.below(length as u64) as usize),
        };
        Place { variable, part }
    }

    fn operand(&mut self, depth: u32) -> Expression {
        if self.random.percent(self.taste.constant) {
            let ty = self.random.pick(&self.taste.types);
            return self.constant(ty);
        }
        let mut place = self.source(depth);
        // The front end folds most operations whose two operands are the same.
        if self.last_read.as_ref() == Some(&place) {
            place = self.place(depth.min(1));
        }
        self.last_read = Some(place.clone());
        Expression::Read(place)
    }

    fn source(&mut self, depth: u32) -> Place {
        match &self.recent[self.recent.len().saturating_sub(3)..] {
            _ if !self.counters.is_empty() && self.random.percent(15) => {
                Place::cell(self.random.pick(&self.counters), 0)
            }
            latest @ [_, ..] if self.random.percent(50) => self.random.pick(latest),
            _ => self.place(depth.min(1)),
        }
    }

    /// Of any type.
    pub fn expression(&mut self, depth: u32) -> Expression {
        if depth > 0 && !self.random.percent(15) {
            for _ in 0..TRIES {
                let drawn = self.operation(depth - 1);
                if self.is_defined(&drawn) {
                    return drawn;
                }
            }
        }
        self.operand(depth)
    }

    pub fn typed(&mut self, ty: Type, depth: u32) -> Expression {
        for _ in 0..TRIES {
            let drawn = self.preferring(ty, depth);
            let converted = self.program.converted(drawn, ty);
            if self.is_defined(&converted) {
                return converted;
            }
        }
        self.constant(ty)
    }

    pub fn integer(&mut self, depth: u32) -> Expression {
        let drawn = self.expression(depth);
        if self.program.type_of(&drawn).is_integer() {
            drawn
        } else {
            self.condition_on(drawn, depth)
        }
    }

    /// Of a type that the operators of C++ take.
    fn plain(&mut self, depth: u32) -> Expression {
        let drawn = self.expression(depth);
        match self.program.type_of(&drawn).is_narrow_float() {
            true => self.program.converted(drawn, Type::Float),
            false => drawn,
        }
    }

    pub fn condition(&mut self, depth: u32) -> Expression {
        let left = self.plain(depth);
        let first = self.condition_on(left, depth);
        match self.random.below(8) {
            0 if depth > 0 => first.binary(Both, self.condition(depth - 1)),
            1 if depth > 0 => first.binary(Either, self.condition(depth - 1)),
            2 => Expression::Unary(Unary::Not, first.into()),
            _ => first,
        }
    }

    fn condition_on(&mut self, left: Expression, depth: u32) -> Expression {
        let ty = self.program.type_of(&left);
        let ty = if ty.is_narrow_float() { Type::Float } else { ty };
        let right = self.typed(ty, depth.saturating_sub(1));
        self.program.converted(left, ty).binary(self.random.pick(&RELATIONS), right)
    }

    fn count(&mut self, ty: Type, depth: u32) -> Expression {
        let bits = ty.promoted().bits();
        match self.random.percent(70) {
            true => Expression::number(INT, (self.random.integer(8) % u64::from(bits)).into()),
            false => self.integer(depth).binary(And, Expression::number(INT, (bits - 1).into())),
        }
    }

    fn operation(&mut self, depth: u32) -> Expression {
        match self.random.below(17) {
            _ if self.random.percent(self.taste.call) && !self.taste.intrinsics.is_empty() => {
                let intrinsic = self.random.pick(&self.taste.intrinsics);
                self.call(intrinsic, depth)
            }
            _ if self.random.percent(self.taste.outlined) => {
                Expression::Outlined(self.expression(depth).into())
            }
            0..=6 => self.arithmetic(depth),
            7 | 8 => {
                let ty = self.random.pick(&self.taste.types);
                self.typed(ty, depth + 1)
            }
            9 | 10 => Expression::Unary(Unary::Negate, self.plain(depth).into()),
            11 => Expression::Unary(Unary::Complement, self.integer(depth).into()),
            12 => self.condition(depth),
            13 => Expression::Select(Box::new([
                self.condition(depth),
                self.plain(depth),
                self.plain(depth),
            ])),
            _ => self.idiom(depth),
        }
    }

    fn call(&mut self, intrinsic: &'static Intrinsic, depth: u32) -> Expression {
        let arguments = intrinsic.parameters.iter().map(|&ty| self.typed(ty, depth)).collect();
        Expression::Call(intrinsic, arguments)
    }

    /// A negation, or a choice between floats such as a clamp is made of.
    fn float_operation(&mut self, ty: Type, depth: u32) -> Expression {
        let (first, second) = (self.typed(ty, depth), self.typed(ty, 0));
        let condition = first.clone().binary(self.random.pick(&RELATIONS), second.clone());
        match self.random.below(4) {
            0 => Expression::Unary(Unary::Negate, first.into()),
            1 => self.program.converted(condition, ty),
            _ => Expression::Select(Box::new([condition, first, second])),
        }
    }

    /// A float or a pair is mostly made in its own type, so that its operations form chains.
    fn preferring(&mut self, ty: Type, depth: u32) -> Expression {
        if ty.is_integer() || self.random.percent(25) {
            return self.expression(depth);
        }
        let makers: Vec<_> =
            self.taste.intrinsics.iter().copied().filter(|it| it.result == ty).collect();
        if depth > 0 && !ty.is_narrow_float() && self.random.percent(30) {
            return self.float_operation(ty, depth - 1);
        }
        if depth > 0 && !makers.is_empty() && self.random.percent(60) {
            let intrinsic = self.random.pick(&makers);
            return self.call(intrinsic, depth - 1);
        }
        if self.random.percent(self.taste.constant) {
            return self.constant(ty);
        }
        let mut drawn = self.expression(depth);
        for _ in 1..TRIES {
            if self.program.type_of(&drawn) != ty {
                drawn = self.expression(depth.min(1));
            }
        }
        drawn
    }

    fn arithmetic(&mut self, depth: u32) -> Expression {
        let left = self.plain(depth);
        let ty = self.program.type_of(&left);
        if !ty.is_integer() {
            return left.binary(
                self.random.pick(&[Add, Add, Subtract, Subtract, Multiply, Multiply, Divide]),
                self.typed(ty, depth),
            );
        }
        let operator = self.random.pick(&self.taste.operators);
        let right = match operator {
            ShiftLeft | ShiftRight => self.count(ty, depth),
            Divide | Remainder => self.integer(depth).binary(Or, Expression::number(INT, 1)),
            _ => self.integer(depth),
        };
        let as_drawn = left.clone().binary(operator, right.clone());
        if self.is_defined(&as_drawn) {
            return as_drawn;
        }
        // Unsigned arithmetic wraps where signed arithmetic overflows.
        let wide = self.program.type_of(&as_drawn).unsigned();
        self.program.converted(left, wide).binary(operator, right)
    }
}
