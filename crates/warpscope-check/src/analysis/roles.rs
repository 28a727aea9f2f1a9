//! What an instruction reads and writes, as far as its syntax tells.

use rustc_hash::FxHashMap;
use warpscope_ptx::{Function, Instruction, Operand, Space, Statement};

/// Stands for the carry flag among register names.
pub const CARRY: &str = "carry flag";

const NO_RESULT: &str = "st red bra brx call ret exit trap brkpt membar fence cp prefetch prefetchu stmatrix nanosleep pmevent setmaxnreg tensormap";

pub fn instructions(function: &Function) -> impl Iterator<Item = &Instruction> {
    function.body.iter().flatten().filter_map(|statement| match statement {
        Statement::Instruction(instruction) => Some(instruction),
        _ => None,
    })
}

/// The operand that receives the result.
pub fn result(instruction: &Instruction) -> Option<&Operand> {
    let is_plain_barrier =
        instruction.opcode.starts_with("bar") && !instruction.has_modifier("red");
    let has_none =
        is_plain_barrier || NO_RESULT.split(' ').any(|opcode| opcode == instruction.opcode);
    instruction.operands.first().filter(|first| !has_none && !matches!(first, Operand::Address(_)))
}

pub fn sources(instruction: &Instruction) -> &[Operand] {
    &instruction.operands[result(instruction).iter().count()..]
}

pub fn written(instruction: &Instruction) -> Vec<&str> {
    let mut names = Vec::new();
    result(instruction).inspect(|result| result.for_each_name(&mut |name| names.push(name)));
    names.extend(instruction.has_modifier("cc").then_some(CARRY));
    names
}

pub fn read(instruction: &Instruction) -> Vec<&str> {
    let mut names: Vec<_> =
        instruction.guard.iter().map(|guard| guard.predicate.as_str()).collect();
    // A `wgmma` adds to its result.
    let accumulator = result(instruction).filter(|_| instruction.opcode == "wgmma");
    for source in accumulator.into_iter().chain(sources(instruction)) {
        source.for_each_name(&mut |name| names.push(name));
    }
    names.extend(["addc", "subc", "madc"].contains(&instruction.opcode.as_str()).then_some(CARRY));
    names
}

/// Whether it can go once nothing reads its result.
pub fn is_pure(instruction: &Instruction) -> bool {
    result(instruction).is_some()
        && !["atom", "bar", "barrier", "mbarrier", "tcgen05", "wgmma"]
            .contains(&instruction.opcode.as_str())
}

/// Whether it leaves nothing of its result's old value.
pub fn overwrites(instruction: &Instruction) -> bool {
    instruction.guard.is_none()
        && !matches!(result(instruction), Some(Operand::Component(_, element)) if element.len() == 1)
}

pub fn is_output_store(instruction: &Instruction) -> bool {
    let is_private =
        ["param", "local", "shared"].iter().any(|space| instruction.has_modifier(space));
    ["st", "red"].contains(&instruction.opcode.as_str()) && !is_private
}

/// The width in bits of each scalar register that is declared by itself.
pub fn widths(function: &Function) -> FxHashMap<&str, u32> {
    let registers = function.body.iter().flatten().filter_map(|statement| match statement {
        Statement::Variable(it) if it.space == Space::Reg && it.vector.is_none() => Some(it),
        _ => None,
    });
    registers
        .map(|it| (it.name.as_str(), it.element_bytes().map_or(1, |bytes| 8 * bytes as u32)))
        .collect()
}
