//! The kinds of operation in a program, which name a fault of the front end, and a way to take one
//! kind out of the optimiser's reach.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use super::tree::{Binary, Expression, Part, Place, Program, Statement};
use super::walk::walk_blocks;

fn of_operator(operator: Binary) -> &'static str {
    use Binary::*;
    match operator {
        Add | Subtract => "add",
        Multiply => "mul",
        Divide | Remainder => "div",
        And | Or | Xor => "logic",
        ShiftLeft | ShiftRight => "shift",
        _ => "compare",
    }
}

impl Program {
    fn operation(&self, expression: &Expression) -> Option<String> {
        let name = match expression {
            Expression::Input { .. } => {
                return Some(format!("load{}", self.type_of(expression).bits()));
            }
            Expression::Cast(to, operand) => match self.type_of(operand) {
                from if from == *to => return None,
                from if !from.is_integer() || !to.is_integer() => "convert",
                from => match to.bits().cmp(&from.bits()) {
                    Ordering::Less => "narrow",
                    Ordering::Equal => return None,
                    Ordering::Greater => "widen",
                },
            },
            Expression::Binary(operator, _) => of_operator(*operator),
            Expression::Unary(..) => "unary",
            Expression::Select(_) => "compare",
            Expression::Outlined(_) => "call",
            Expression::Table(_) => "table",
            Expression::Call(intrinsic, _) => intrinsic.name.rsplit("__").next()?,
            Expression::Read(Place { part: Part::Byte(_), .. }) => "bytes",
            Expression::Read(Place { part: Part::Element(_), .. }) => "element",
            _ => return None,
        };
        Some(name.to_owned())
    }

    /// What its expressions do. Each can be hidden.
    pub(crate) fn operations(&self) -> BTreeSet<String> {
        let mut operations = BTreeSet::new();
        self.clone().walk(&mut |expression| operations.extend(self.operation(expression)));
        operations
    }

    /// What its statements do.
    pub(crate) fn constructs(&self) -> BTreeSet<String> {
        let construct = |statement: &Statement| match statement {
            Statement::For { .. } => Some("loop"),
            Statement::Copy { .. } | Statement::Assign(Place { part: Part::Byte(_), .. }, _) => {
                Some("memcpy")
            }
            Statement::Switch { .. } => Some("switch"),
            Statement::Exchange { .. } => Some("warp"),
            _ => None,
        };
        let mut constructs = BTreeSet::new();
        walk_blocks(&mut self.body.clone(), &mut |block| {
            constructs.extend(block.iter().filter_map(construct).map(str::to_owned));
        });
        constructs
    }

    /// The same computation, in which the compiler cannot see what one kind of operation reads, nor
    /// where its results come from.
    pub(crate) fn hiding(&self, operation: &str) -> Self {
        let mut program = self.clone();
        program.for_each_root(&mut |root| self.hide_within(root, operation));
        program
    }

    fn hide_within(&self, expression: &mut Expression, operation: &str) {
        let hide = |it: &mut Expression| *it = Expression::Hidden(it.clone().into());
        let is_wanted = self.operation(expression).is_some_and(|it| it == operation);
        for operand in expression.operands_mut() {
            self.hide_within(operand, operation);
            if is_wanted {
                hide(operand);
            }
        }
        if is_wanted {
            hide(expression);
        }
    }
}
