//! What works on both executors and need not on a GPU. No edit may add any of it.

use rustc_hash::FxHashSet;
use warpscope_ptx::{Function, Instruction, Item, Operand, Space, Statement};

use crate::Case;
use crate::analysis::roles;

/// Waits that are not repeated until they succeed, and addresses in shared memory that are bare
/// numbers. The case must be flattened.
pub(super) fn count(case: &Case) -> usize {
    let in_function = |function: &Function| {
        let instructions: Vec<_> = roles::instructions(function).collect();
        let derived = derived_from_shared_variables(case, function);
        let is_bare = |address: &&Operand| {
            let mut is_derived = false;
            address.for_each_name(&mut |name| is_derived |= derived.contains(name));
            !is_derived
        };
        let addresses = instructions.iter().flat_map(|it| shared_addresses(it));
        let waits = instructions.iter().filter(|it| is_unheeded_wait(it, &instructions));
        addresses.filter(is_bare).count() + waits.count()
    };
    case.module.functions().map(in_function).sum()
}

fn is_unheeded_wait(wait: &Instruction, all: &[&Instruction]) -> bool {
    let decides = |branch: &&Instruction| {
        let guard = branch.guard.as_ref().filter(|_| branch.opcode == "bra");
        guard.is_some_and(|guard| roles::written(wait).contains(&guard.predicate.as_str()))
    };
    (wait.has_modifier("try_wait") || wait.has_modifier("test_wait")) && !all.iter().any(decides)
}

/// Also the descriptors of a `wgmma`. Those of a copy that lie in global memory come along, and
/// count the same before and after an edit.
fn shared_addresses(instruction: &Instruction) -> Vec<&Operand> {
    let operands = instruction.operands.iter();
    if instruction.has_modifier("mma_async") {
        return operands.take(3).filter(|it| matches!(it, Operand::Name(_))).collect();
    }
    let is_shared = instruction.modifiers.iter().any(|it| it.starts_with("shared"));
    operands.filter(|it| is_shared && matches!(it, Operand::Address(_))).collect()
}

fn derived_from_shared_variables<'a>(case: &'a Case, function: &'a Function) -> FxHashSet<&'a str> {
    let of_module = case.module.items.iter().filter_map(|item| match item {
        Item::Variable(variable) => Some(variable),
        _ => None,
    });
    let of_function = function.body.iter().flatten().filter_map(|statement| match statement {
        Statement::Variable(variable) => Some(variable),
        _ => None,
    });
    let shared = of_module.chain(of_function).filter(|it| it.space == Space::Shared);
    let mut names: FxHashSet<_> = shared.map(|it| it.name.as_str()).collect();
    let mut known = 0;
    while known < names.len() {
        known = names.len();
        for instruction in roles::instructions(function).filter(|it| !it.opcode.starts_with("ld")) {
            if roles::read(instruction).iter().any(|name| names.contains(name)) {
                names.extend(roles::written(instruction));
            }
        }
    }
    names
}

#[cfg(test)]
mod tests {
    use warpscope_launch::Launch;

    use super::*;

    fn liberties(address: &str, after_wait: &str) -> usize {
        let text = format!(
            ".version 8.0 .target sm_90 .address_size 64 .entry k() {{
                .shared .b64 barriers[2]; .reg .b32 a, b; .reg .pred p;
                mov.u32 a, {address}; add.u32 b, a, 8;
                again: mbarrier.try_wait.parity.shared.b64 p, [b], 0; {after_wait} ret;
            }}"
        );
        count(&Case::new(warpscope_ptx::parse(&text).unwrap(), Launch::new("k")))
    }

    #[test]
    fn a_bare_address_and_a_wait_that_is_tried_once_each_count() {
        assert_eq!(liberties("barriers", "@!p bra again;"), 0);
        assert_eq!(liberties("1024", "@!p bra again;"), 1);
        assert_eq!(liberties("1024", ""), 2);
    }
}
