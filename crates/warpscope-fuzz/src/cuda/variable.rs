//! Draws variables and their first values.

use super::expression::Builder;
use super::taste::draw_value;
use super::tree::{Binary, Cell, Expression, Home, Piece, SLOT_BYTES, Shape, Variable};
use super::value::{INT, LONG, Type, UINT, Value};

impl Builder {
    /// Whether a first value is the thread's own, or `None` for a constant.
    fn origin(&mut self) -> Option<bool> {
        let origins: Vec<_> =
            self.taste.origins.into_iter().zip([None, Some(false), Some(true)]).collect();
        *self.random.weighted(&origins)?
    }

    /// The slot of a new input.
    fn input(&mut self, mut value: impl FnMut(&mut Self) -> Value) -> usize {
        let row = (0..self.program.threads).map(|_| value(self)).collect();
        self.program.inputs.push(row);
        self.program.inputs.len() - 1
    }

    /// An integer that is put together from two or four narrower loads, as unaligned data is.
    fn joined(&mut self, ty: Type) -> Expression {
        let count = if ty.bits() >= 32 { self.random.pick(&[2, 2, 4]) } else { 2 };
        let (bits, wide) = (ty.bits() / count, ty.promoted().unsigned());
        let cells = self.cells(Type::Unsigned(bits), count);
        let parts = (0..count).zip(cells).map(|(index, cell)| {
            let distance = Expression::number(INT, (index * bits).into());
            self.program.converted(cell.initial, wide).binary(Binary::ShiftLeft, distance)
        });
        let whole = parts.reduce(|low, high| low.binary(Binary::Or, high));
        self.program.converted(whole.expect("there are parts"), ty)
    }

    fn first_value(&mut self, ty: Type) -> Expression {
        if ty.is_integer() && ty.bits() > 8 && self.random.percent(12) {
            return self.joined(ty);
        }
        let Some(is_own) = self.origin() else { return self.constant(ty) };
        // A load of a narrower type is widened in ways of its own.
        let loaded =
            if ty.is_integer() && self.random.percent(35) { self.integer_type() } else { ty };
        let source = if ty.is_integer() && self.random.percent(15) {
            if is_own { Expression::Thread } else { Expression::Uniform }
        } else {
            let slot = self.input(|it| draw_value(&mut it.random, loaded, it.taste.special));
            Expression::Input { slot, is_own, piece: None }
        };
        self.program.converted(source, ty)
    }

    fn cell(&mut self, ty: Type, width: Option<u32>) -> Cell {
        Cell { ty, width, initial: self.first_value(ty) }
    }

    /// Those that are loaded from neighbouring addresses may be fetched as one.
    fn cells(&mut self, ty: Type, length: u32) -> Vec<Cell> {
        let is_adjacent = fits_slot(ty, length) && self.random.percent(60);
        let Some(is_own) = self.origin().filter(|_| is_adjacent) else {
            return (0..length).map(|_| self.cell(ty, None)).collect();
        };
        let slot = self.input(|it| {
            let pieces = (0..length).map(|index| {
                draw_value(&mut it.random, ty, it.taste.special).bits << (index * ty.bits())
            });
            Value::wrapped(Type::Unsigned(length * ty.bits()), pieces.sum())
        });
        let initial = |index| Expression::Input { slot, is_own, piece: Some(Piece { ty, index }) };
        (0..length).map(|index| Cell { ty, width: None, initial: initial(index) }).collect()
    }

    fn member(&mut self) -> Cell {
        if self.random.percent(50) {
            let (ty, width) = (self.random.pick(&[INT, UINT]), self.random.between(2, 17));
            return self.cell(ty, Some(width));
        }
        let ty = self.integer_type();
        self.cell(ty, None)
    }

    fn array(&mut self) -> Variable {
        let (ty, length) =
            (self.random.pick(&self.taste.types), self.random.pick(&[2, 2, 4, 4, 8]));
        let home = match fits_slot(ty, length) {
            true => self.random.pick(&[Home::Thread, Home::Thread, Home::Shared, Home::Global]),
            false => Home::Thread,
        };
        Variable { shape: Shape::Array, home, cells: self.cells(ty, length) }
    }

    pub(super) fn variable(&mut self) -> Variable {
        let (shape, cells) = match self.random.below(12) {
            _ if self.random.percent(self.taste.array) => return self.array(),
            0 => {
                let (bits, length) =
                    self.random.pick(&[(8, 4), (16, 2), (16, 2), (16, 4), (32, 2)]);
                let ty = self.random.pick(&[Type::Signed(bits), Type::Unsigned(bits)]);
                (Shape::Vector, self.cells(ty, length))
            }
            1 => (Shape::Struct, (0..3).map(|_| self.member()).collect()),
            _ => {
                let ty = self.random.pick(&self.taste.types);
                (Shape::Scalar, vec![self.cell(ty, None)])
            }
        };
        Variable { shape, home: Home::Thread, cells }
    }

    pub(super) fn counter(&mut self) -> Variable {
        let ty = self.random.pick(&[INT, INT, INT, UINT, LONG, Type::Signed(16)]);
        let cells = vec![Cell { ty, width: None, initial: Expression::number(ty, 0) }];
        Variable { shape: Shape::Counter, home: Home::Thread, cells }
    }
}

fn fits_slot(ty: Type, length: u32) -> bool {
    length as usize * ty.size_bytes() <= SLOT_BYTES
}
