//! The state of lowering one kernel, and one of its routines.

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_ptx::{Function, Instruction, Module, Operand, Variable};

use super::immediate::Lowered;
use super::source::SourceLines;
use super::symbols::Symbols;
use crate::isa::Spelling;
use crate::kernel::{Binding, Destination, Kernel, Register, Routine, Site};
use crate::layout::Space;
use crate::memory::GlobalMemory;
use crate::program::{Guard, Operation};

/// Takes the modifiers that it understands. Any that are left make the instruction unsupported.
pub(crate) type Lowering = fn(&mut Builder, &mut Spelling, &[Operand]) -> Lowered<()>;
pub(crate) type Translate = fn(&mut Builder, &Instruction) -> Lowered<()>;

/// A kernel and the functions that it can call.
pub(crate) struct Unit<'m> {
    pub(super) module: &'m Module,
    pub(super) symbols: &'m mut Symbols,
    pub(super) global: &'m mut GlobalMemory,
    pub(super) translate: Translate,
    pub kernel: Kernel,
    pub(super) operations: Vec<Operation>,
    /// By routine, whether it has been lowered yet or not.
    pub(super) functions: Vec<&'m Function>,
    /// The index of each shared variable, by its place in the syntax tree.
    pub(super) shared: FxHashMap<*const Variable, usize>,
    pub(super) has_packed_shared: bool,
    /// The operations at which a whole block may meet.
    pub(super) barriers: Vec<u32>,
    /// The strong loads, by operation.
    pub(super) loads: FxHashMap<u32, Load>,
    /// The kinds of atomic that commute with themselves.
    pub commuting: Vec<String>,
}

/// The registers that a load reads and writes.
pub(super) struct Load {
    pub base: Register,
    pub outputs: Vec<Destination>,
}

pub(crate) struct Builder<'a, 'm> {
    pub unit: &'a mut Unit<'m>,
    pub(super) function: &'m Function,
    pub(super) routine: Routine,
    pub(super) scopes: Vec<Scope<'m>>,
    pub(super) constants: FxHashMap<u64, Register>,
    pub(super) bindings: FxHashMap<Binding, Register>,
    /// The operation that each label stands before.
    pub(super) labels: Vec<u32>,
    /// The bytes in use among the `.param` variables.
    pub(super) param_bytes: usize,
    pub(super) source_lines: SourceLines,
    /// The names that the function may read, once something has asked.
    pub(super) read_names: Option<FxHashSet<&'m str>>,
    /// For each register, the last of the kernel's steps so far that writes it.
    pub(super) last_steps: FxHashMap<Register, usize>,
    pub(super) site: Site,
    pub(super) guard: Option<Guard>,
}

#[derive(Clone, Copy)]
pub(crate) enum Symbol<'m> {
    /// A vector, or a 128-bit register, is `count` registers in a row.
    Register {
        first: Destination,
        count: u32,
    },
    /// `base + offset` is the address in `space`.
    Memory {
        space: Space,
        base: Register,
        offset: i64,
        variable: &'m Variable,
    },
    Label(u32),
    Targets(&'m [String]),
    Function(Register),
}

#[derive(Default)]
pub(super) struct Scope<'m> {
    pub names: FxHashMap<String, Symbol<'m>>,
    /// `%r<100>`. Each register gets its place when it is first used.
    pub ranges: FxHashMap<&'m str, &'m Variable>,
}

/// `None` means that the instruction as a whole is not supported.
pub(crate) fn known<T>(value: Option<T>) -> Lowered<T> {
    value.ok_or_else(String::new)
}

pub(crate) fn exactly<const N: usize>(operands: &[Operand]) -> Lowered<&[Operand; N]> {
    operands.try_into().map_err(|_| format!("{} operands", operands.len()))
}
