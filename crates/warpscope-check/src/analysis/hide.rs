//! Takes instructions out of the optimiser's reach, without changing any value.

use warpscope_ptx::{Guard, Instruction, Item, Operand, Space, Statement, Variable};

use super::{flatten, roles};
use crate::Case;

/// The instruction behind a branch in place of its guard, and with any count in a register.
fn plainly(original: &Instruction) -> Vec<Statement> {
    let (mut instruction, mut statements) = (original.clone(), Vec::new());
    if let ("shl" | "shr", Some(count @ Operand::Integer(_))) =
        (&*instruction.opcode, instruction.operands.last_mut())
    {
        let (register, slot) = (Operand::name("%spare"), Operand::address("%slot", 0));
        let store = Instruction::new(
            "st.volatile.shared.b32",
            vec![slot.clone(), std::mem::replace(count, register.clone())],
        );
        statements.extend(
            [store, Instruction::new("ld.volatile.shared.b32", vec![register, slot])]
                .map(Statement::Instruction),
        );
    }
    let Some(guard) = instruction.guard.take() else {
        return [statements, vec![Statement::Instruction(instruction)]].concat();
    };
    let label = format!("skip_{}", original.position.line);
    let mut skip = Instruction::new("bra", vec![Operand::name(&label)]);
    skip.guard = Some(Guard::new(guard.predicate, !guard.negated));
    [
        statements,
        vec![
            Statement::Instruction(skip),
            Statement::Instruction(instruction),
            Statement::Label(label),
        ],
    ]
    .concat()
}

/// The same computation, in which the compiler cannot see what some instructions read, nor where
/// their results come from. Each value passes through a word of volatile shared memory.
pub fn hiding(case: &Case, is_hidden: impl Fn(&Instruction) -> bool) -> Case {
    let mut case = flatten::flattened(case);
    let mut scratch = Variable::new(Space::Shared, "b64", "laundry");
    scratch.dimensions = vec![Some(case.launch.geometry.block[0].into())];
    for item in &mut case.module.items {
        let Item::Function(function) = item else { continue };
        let original = function.clone();
        let widths = roles::widths(&original);
        let launder = |name: &str| {
            let bits = *widths.get(name).filter(|&&bits| bits > 1)?;
            let (register, slot) = (Operand::name(name), Operand::address("%slot", 0));
            let store = Instruction::new(
                &format!("st.volatile.shared.b{bits}"),
                vec![slot.clone(), register.clone()],
            );
            Some(
                [
                    store,
                    Instruction::new(&format!("ld.volatile.shared.b{bits}"), vec![register, slot]),
                ]
                .map(Statement::Instruction),
            )
        };
        let slot = || Operand::name("%slot");
        let mut body = vec![
            Statement::Variable(Variable::new(Space::Reg, "b32", "%slot")),
            Statement::Variable(Variable::new(Space::Reg, "b32", "%spare")),
            Statement::Instruction(Instruction::new(
                "mov.u32",
                vec![slot(), Operand::name("laundry")],
            )),
            Statement::Instruction(Instruction::new(
                "mov.u32",
                vec![Operand::name("%spare"), Operand::Component("%tid".into(), "x".into())],
            )),
            Statement::Instruction(Instruction::new(
                "mad.lo.u32",
                vec![slot(), Operand::name("%spare"), Operand::Integer(8), slot()],
            )),
        ];
        for statement in original.body.iter().flatten() {
            let hidden = if let Statement::Instruction(it) = statement {
                Some(it).filter(|it| is_hidden(it))
            } else {
                None
            };
            body.extend(hidden.into_iter().flat_map(roles::read).filter_map(launder).flatten());
            body.extend(hidden.map_or_else(|| vec![statement.clone()], plainly));
            body.extend(hidden.into_iter().flat_map(roles::written).filter_map(launder).flatten());
        }
        function.body = Some(body);
    }
    case.module.items.insert(0, Item::Variable(scratch));
    case
}
