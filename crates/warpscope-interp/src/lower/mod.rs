//! Turns a syntax tree into a [`Program`](crate::program::Program). It resolves names and operands,
//! and leaves the meaning of each instruction to the function that it is given.

mod builder;
mod control_flow;
mod emit;
mod immediate;
mod kernel;
mod operand;
mod scope;
mod source;
mod special;
mod statements;
mod symbols;

pub(crate) use builder::{Builder, Lowering, Symbol, exactly, known};
pub(crate) use immediate::Lowered;
pub(crate) use kernel::lower;
pub(crate) use symbols::Symbols;
