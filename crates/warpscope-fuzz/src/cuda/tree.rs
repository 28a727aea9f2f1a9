//! A kernel as a tree. Each thread has its own copy of every variable.

use super::exchange::Exchange;
use super::intrinsic::Intrinsic;
use super::value::{Type, Value};

pub(super) const WARP_THREADS: usize = 32;
/// The entries of the table that programs look values up in.
pub(super) const TABLE_LENGTH: usize = 512;
/// Each input and each output has this much room for each thread, which any type fits.
pub(super) const SLOT_BYTES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    pub(super) is_fast_math: bool,
    /// Whether the compiler is told that the buffers are aligned for its widest accesses.
    pub(super) is_aligned: bool,
    /// For each thread, if the kernel sets a limit.
    pub(super) most_registers: Option<u32>,
    pub(super) threads: usize,
    /// For each input, the value of each thread.
    pub(super) inputs: Vec<Vec<Value>>,
    /// The kernel's one scalar parameter.
    pub(super) uniform: u32,
    pub(super) variables: Vec<Variable>,
    pub(super) body: Vec<Statement>,
    /// What is stored at the end.
    pub(super) outputs: Vec<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Variable {
    pub shape: Shape,
    pub home: Home,
    pub cells: Vec<Cell>,
}

/// Where a variable lives. Only an array that fits a slot lives outside its thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Home {
    Thread,
    Shared,
    /// In the output buffer, after the outputs.
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Scalar,
    /// The counter of a loop, which only the loop sets.
    Counter,
    Array,
    /// One of CUDA's, such as `short2`.
    Vector,
    Struct,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Cell {
    pub ty: Type,
    /// Of a bit-field.
    pub width: Option<u32>,
    /// It has the cell's type, and reads no variable.
    pub initial: Expression,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Place {
    pub variable: usize,
    pub part: Part,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Cell(usize),
    /// Of an array.
    Element(Box<Expression>),
    /// Of integers with no padding between them.
    Byte(Box<Expression>),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Expression {
    Constant(Value),
    Thread,
    Uniform,
    /// The thread's own value of an input, or else that of thread 0.
    Input {
        slot: usize,
        is_own: bool,
        piece: Option<Piece>,
    },
    Read(Place),
    Table(Box<Expression>),
    Cast(Type, Box<Expression>),
    Unary(Unary, Box<Expression>),
    Binary(Binary, Box<[Expression; 2]>),
    Select(Box<[Expression; 3]>),
    Call(&'static Intrinsic, Vec<Expression>),
    /// Worked out by a function that is not inlined.
    Outlined(Box<Expression>),
    /// Passed through memory that the compiler must take to have changed. It is never drawn.
    Hidden(Box<Expression>),
}

/// One of the values that lie side by side in a thread's input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Piece {
    pub ty: Type,
    pub index: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Unary {
    Negate,
    Complement,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    And,
    Or,
    Xor,
    ShiftLeft,
    ShiftRight,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Equal,
    NotEqual,
    Both,
    Either,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Statement {
    Assign(Place, Expression),
    /// `memcpy`, between variables of one size.
    Copy {
        to: usize,
        from: usize,
    },
    If {
        condition: Expression,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    },
    /// The counter runs from 0 up to `end`, or from `end` down to 1 if the step is -1.
    For {
        counter: usize,
        end: Expression,
        step: i32,
        may_unroll: bool,
        body: Vec<Statement>,
    },
    /// The arms are cases 0, 1 and so on, and the last is the default.
    Switch {
        selector: Expression,
        arms: Vec<Arm>,
    },
    JumpIf(Jump, Expression),
    /// Only at the top level, where all threads arrive together. The value is `unsigned`.
    Exchange {
        to: Place,
        how: Exchange,
        value: Expression,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Arm {
    pub body: Vec<Statement>,
    pub falls_through: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Jump {
    Break,
    Continue,
}

impl Binary {
    pub fn gives_truth(self) -> bool {
        use Binary::*;
        matches!(
            self,
            Less | LessOrEqual | Greater | GreaterOrEqual | Equal | NotEqual | Both | Either
        )
    }

    pub fn is_shift(self) -> bool {
        matches!(self, Self::ShiftLeft | Self::ShiftRight)
    }
}

impl Variable {
    /// `None` unless it is made of whole integers with no padding.
    pub fn plain_bytes(&self) -> Option<usize> {
        let is_plain =
            !matches!(self.shape, Shape::Struct | Shape::Counter) && self.cells[0].ty.is_integer();
        is_plain.then(|| self.cells.len() * self.cells[0].ty.size_bytes())
    }
}

/// An entry of the table. Each differs from all the others in both halves.
pub(super) fn table_entry(index: usize) -> u32 {
    (index as u32 + 1).wrapping_mul(0x9e37_79b1)
}
