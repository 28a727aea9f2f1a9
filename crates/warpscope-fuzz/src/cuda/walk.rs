//! Ways through a program's tree, and the types of its parts.

use std::collections::BTreeSet;

use super::tree::{Binary, Expression, Part, Place, Program, Statement, Unary};
use super::value::{BYTE, INT, Type, UINT, Value};

impl Place {
    pub fn cell(variable: usize, cell: usize) -> Self {
        Self { variable, part: Part::Cell(cell) }
    }

    pub fn index_mut(&mut self) -> Option<&mut Expression> {
        match &mut self.part {
            Part::Cell(_) => None,
            Part::Element(index) | Part::Byte(index) => Some(index),
        }
    }
}

impl Expression {
    pub fn number(ty: Type, number: u128) -> Self {
        Self::Constant(Value::wrapped(ty, number))
    }

    pub fn binary(self, operator: Binary, right: Self) -> Self {
        Self::Binary(operator, Box::new([self, right]))
    }

    pub fn operands_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self::Constant(_) | Self::Thread | Self::Uniform | Self::Input { .. } => Vec::new(),
            Self::Read(place) => Vec::from_iter(place.index_mut()),
            Self::Table(operand)
            | Self::Cast(_, operand)
            | Self::Unary(_, operand)
            | Self::Outlined(operand)
            | Self::Hidden(operand) => {
                vec![operand]
            }
            Self::Binary(_, operands) => operands.iter_mut().collect(),
            Self::Select(operands) => operands.iter_mut().collect(),
            Self::Call(_, operands) => operands.iter_mut().collect(),
        }
    }

    /// Visits this, and then all that is below it.
    pub fn walk(&mut self, visit: &mut impl FnMut(&mut Self)) {
        visit(self);
        for operand in self.operands_mut() {
            operand.walk(visit);
        }
    }
}

impl Statement {
    pub fn blocks_mut(&mut self) -> Vec<&mut Vec<Self>> {
        match self {
            Self::If { then, otherwise, .. } => vec![then, otherwise],
            Self::For { body, .. } => vec![body],
            Self::Switch { arms, .. } => arms.iter_mut().map(|arm| &mut arm.body).collect(),
            _ => Vec::new(),
        }
    }

    /// Its own, not those of the statements in it.
    pub fn expressions_mut(&mut self) -> Vec<&mut Expression> {
        match self {
            Self::Assign(to, value) | Self::Exchange { to, value, .. } => {
                to.index_mut().into_iter().chain([value]).collect()
            }
            Self::Copy { .. } => Vec::new(),
            Self::If { condition: only, .. }
            | Self::For { end: only, .. }
            | Self::Switch { selector: only, .. }
            | Self::JumpIf(_, only) => vec![only],
        }
    }
}

/// Visits a block, and then the blocks in each of its statements.
pub(super) fn walk_blocks(block: &mut Vec<Statement>, visit: &mut impl FnMut(&mut Vec<Statement>)) {
    visit(block);
    for inner in block.iter_mut().flat_map(Statement::blocks_mut) {
        walk_blocks(inner, visit);
    }
}

impl Program {
    pub fn is_fast_math(&self) -> bool {
        self.is_fast_math
    }

    pub(super) fn type_at(&self, Place { variable, part }: &Place) -> Type {
        let cells = &self.variables[*variable].cells;
        match part {
            Part::Cell(cell) => cells[*cell].ty,
            Part::Element(_) => cells[0].ty,
            Part::Byte(_) => BYTE,
        }
    }

    pub(super) fn type_of(&self, expression: &Expression) -> Type {
        match expression {
            Expression::Constant(value) => value.ty,
            Expression::Thread | Expression::Uniform | Expression::Table(_) => UINT,
            Expression::Input { piece: Some(piece), .. } => piece.ty,
            Expression::Outlined(inner) | Expression::Hidden(inner) => self.type_of(inner),
            Expression::Input { slot, .. } => self.inputs[*slot][0].ty,
            Expression::Read(place) => self.type_at(place),
            Expression::Cast(ty, _) => *ty,
            Expression::Unary(Unary::Not, _) => INT,
            Expression::Unary(_, operand) => self.type_of(operand).promoted(),
            Expression::Binary(operator, _) if operator.gives_truth() => INT,
            Expression::Binary(operator, operands) if operator.is_shift() => {
                self.type_of(&operands[0]).promoted()
            }
            Expression::Binary(_, operands) => {
                self.type_of(&operands[0]).common(self.type_of(&operands[1]))
            }
            Expression::Select(operands) => {
                match [&operands[1], &operands[2]].map(|it| self.type_of(it)) {
                    [first, second] if first == second => first,
                    [first, second] => first.common(second),
                }
            }
            Expression::Call(intrinsic, _) => intrinsic.result,
        }
    }

    /// Visits every expression, the initial values included.
    pub(super) fn walk(&mut self, visit: &mut impl FnMut(&mut Expression)) {
        self.for_each_root(&mut |root| root.walk(visit));
    }

    /// Visits those that are not part of another.
    pub(super) fn for_each_root(&mut self, visit: &mut impl FnMut(&mut Expression)) {
        for cell in self.variables.iter_mut().flat_map(|variable| &mut variable.cells) {
            visit(&mut cell.initial);
        }
        walk_blocks(&mut self.body, &mut |block| {
            for expression in block.iter_mut().flat_map(Statement::expressions_mut) {
                visit(expression);
            }
        });
    }

    pub(super) fn written_variables(&self) -> BTreeSet<usize> {
        let mut written = BTreeSet::new();
        walk_blocks(&mut self.body.clone(), &mut |block| {
            written.extend(block.iter().filter_map(|statement| match statement {
                Statement::Assign(to, _) | Statement::Exchange { to, .. } => Some(to.variable),
                Statement::Copy { to, .. } => Some(*to),
                _ => None,
            }));
        });
        written
    }

    /// The variables that any statement or output names.
    pub(super) fn used_variables(&self) -> BTreeSet<usize> {
        let mut used = self.written_variables();
        used.extend(self.outputs.iter().map(|place| place.variable));
        let mut copy = self.clone();
        copy.walk(&mut |expression| {
            if let Expression::Read(place) = expression {
                used.insert(place.variable);
            }
        });
        walk_blocks(&mut copy.body, &mut |block| {
            for statement in block {
                if let Statement::Copy { from, .. } = statement {
                    used.insert(*from);
                }
            }
        });
        used
    }

    /// At every depth.
    pub fn statements(&self) -> usize {
        let mut count = 0;
        walk_blocks(&mut self.body.clone(), &mut |block| count += block.len());
        count
    }
}
