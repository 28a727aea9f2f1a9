//! Removes what can no longer matter after an edit.

use rustc_hash::FxHashSet;
use warpscope_ptx::{Function, Item, Operand, Space, Statement};

use crate::Case;
use crate::analysis::flow::{reachable, successors};
use crate::analysis::roles;

/// How many registers some path reads before it writes them, and how many arguments of calls nothing
/// stores.
pub(super) fn unwritten_registers(case: &Case) -> usize {
    let count = |function: &Function| {
        let (widths, (_, live)) = (
            roles::widths(function),
            needed(function, function.body.as_deref().unwrap_or_default()),
        );
        live.iter().filter(|name| **name == roles::CARRY || widths.contains_key(*name)).count()
            + unstored_arguments(function)
    };
    case.module.functions().map(count).sum()
}

fn unstored_arguments(function: &Function) -> usize {
    let instructions = || roles::instructions(function);
    let stores = instructions().filter(|it| it.opcode == "st" && it.has_modifier("param"));
    let stored: FxHashSet<_> = stores.flat_map(roles::read).collect();
    let is_parameter = |name: &str| {
        function.body.iter().flatten().any(|statement| {
            matches!(statement, Statement::Variable(it) if it.space == Space::Param && it.name == name)
        })
    };
    let mut count = 0;
    for call in instructions().filter(|it| it.opcode == "call") {
        // A list before the callee holds the results.
        for operand in &call.operands[1..] {
            operand.for_each_name(&mut |name| {
                count += usize::from(is_parameter(name) && !stored.contains(name));
            });
        }
    }
    count
}

/// Which statements are reached and have an effect, or feed one that has; and the names that are
/// live at the start.
fn needed<'a>(function: &Function, body: &'a [Statement]) -> (Vec<bool>, FxHashSet<&'a str>) {
    let successors = successors(body);
    let is_reached = reachable(&successors, vec![0]);
    let mut predecessors = vec![Vec::new(); body.len()];
    for (index, next) in successors.iter().enumerate().filter(|it| is_reached[it.0]) {
        for &next in next {
            predecessors[next].push(index);
        }
    }
    let instruction =
        |index: usize| if let Statement::Instruction(it) = &body[index] { Some(it) } else { None };
    let written: Vec<_> = (0..body.len())
        .map(|index| instruction(index).map(roles::written).unwrap_or_default())
        .collect();
    let is_result = |name: &&str| function.returns.iter().any(|result| result.name == *name);
    let is_root = |index: usize| {
        instruction(index).is_none_or(|it| {
            is_reached[index] && (!roles::is_pure(it) || written[index].iter().any(is_result))
        })
    };
    let mut is_needed: Vec<_> = (0..body.len()).map(is_root).collect();
    let uses = |index: usize| {
        instruction(index)
            .map(roles::read)
            .unwrap_or_default()
            .into_iter()
            .map(move |name| (name, index))
    };
    // Each entry is a register that is live on entry to a statement.
    let mut pending: Vec<_> =
        (0..body.len()).filter(|&index| is_needed[index]).flat_map(uses).collect();
    let (mut seen, mut live) = (FxHashSet::default(), FxHashSet::default());
    while let Some((name, index)) = pending.pop() {
        live.extend((index == 0).then_some(name));
        for &before in predecessors[index].iter().filter(|&&before| seen.insert((name, before))) {
            let writes = written[before].contains(&name);
            if writes && !std::mem::replace(&mut is_needed[before], true) {
                pending.extend(uses(before));
            }
            if !(writes && instruction(before).is_some_and(roles::overwrites)) {
                pending.push((name, before));
            }
        }
    }
    (is_needed, live)
}

fn mentioned(body: &[Statement]) -> FxHashSet<String> {
    let mut names = FxHashSet::default();
    for statement in body {
        if let Statement::Instruction(instruction) = statement {
            instruction.for_each_name(&mut |name| _ = names.insert(name));
        }
    }
    for statement in body {
        if let Statement::BranchTargets { label, targets } = statement {
            names.extend(
                targets
                    .iter()
                    .map(String::as_str)
                    .filter(|_| names.contains(label.as_str()))
                    .collect::<Vec<_>>(),
            );
        }
    }
    names.into_iter().map(str::to_owned).collect()
}

fn is_jump_to_next(body: &[Statement], index: usize) -> bool {
    let Statement::Instruction(jump) = &body[index] else { return false };
    let mut labels = body[index + 1..]
        .iter()
        .map_while(|it| if let Statement::Label(label) = it { Some(label) } else { None });
    jump.opcode == "bra"
        && labels
            .any(|label| matches!(&jump.operands[..], [Operand::Name(target)] if target == label))
}

/// Dead instructions go only if `removes_dead_code`: sometimes the fault needs them.
/// It may also need a label that nothing jumps to, since that still ends a basic block.
pub(super) fn sweep(case: &mut Case, removes_dead_code: bool, keeps_labels: bool) {
    for item in &mut case.module.items {
        let Item::Function(function) = item else { continue };
        let Some(mut body) = function.body.take() else { continue };
        loop {
            let before = body.len();
            if removes_dead_code {
                let (is_needed, _) = needed(function, &body);
                let mut is_kept = (0..before)
                    .map(|index| is_needed[index] && !is_jump_to_next(&body, index))
                    .collect::<Vec<_>>()
                    .into_iter();
                body.retain(|_| is_kept.next().unwrap_or(true));
            }
            let names = mentioned(&body);
            body.retain(|statement| match statement {
                Statement::Label(_) if keeps_labels => true,
                Statement::Label(name)
                | Statement::BranchTargets { label: name, .. }
                | Statement::CallTargets { label: name, .. } => names.contains(name),
                Statement::Variable(variable) => names.contains(&variable.name),
                Statement::CallPrototype(prototype) => names.contains(&prototype.name),
                _ => true,
            });
            if !removes_dead_code
                || body.len() == before
                || !(0..body.len()).any(|index| is_jump_to_next(&body, index))
            {
                break;
            }
        }
        function.body = Some(body);
    }
    if case.module.items.len() > 1 {
        case.module = case.module.isolate(&case.launch.kernel);
    }
}

/// Drops the kernel's parameters that nothing reads, and the buffers that only they pointed to.
pub(super) fn drop_unused_parameters(case: &mut Case) {
    let Case { module, launch } = case;
    let kernel = module.items.iter_mut().find_map(|item| match item {
        Item::Function(function) if function.name == launch.kernel && function.body.is_some() => {
            Some(function)
        }
        _ => None,
    });
    let Some(kernel) = kernel else { return };
    let names = mentioned(kernel.body.as_deref().unwrap_or_default());
    let pairs = std::mem::take(&mut kernel.parameters)
        .into_iter()
        .zip(std::mem::take(&mut launch.arguments));
    (kernel.parameters, launch.arguments) =
        pairs.filter(|(it, _)| it.space != Space::Param || names.contains(&it.name)).unzip();
    // A buffer that holds pointers may lead to any other, and a variable needs no pointer.
    if launch.buffers.iter().any(|buffer| !buffer.pointers.is_empty()) {
        return;
    }
    let pointers = || launch.arguments.iter().flat_map(|argument| &argument.pointers);
    let is_needed = |&index: &usize| {
        launch.buffers[index].variable.is_some() || pointers().any(|it| it.buffer == index)
    };
    let kept: Vec<_> = (0..launch.buffers.len()).filter(is_needed).collect();
    launch.buffers = kept.iter().map(|&index| launch.buffers[index].clone()).collect();
    for pointer in launch.arguments.iter_mut().flat_map(|argument| &mut argument.pointers) {
        pointer.buffer = kept.partition_point(|&index| index < pointer.buffer);
    }
}
