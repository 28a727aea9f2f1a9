//! Functions, and calls to them.

use warpscope_ptx::{Function, Item, Operand, Space, Statement, Variable};

use super::Builder;
use super::pools::WORD;

const MOST_FUNCTIONS: usize = 2;

fn parameter(name: &str) -> Variable {
    Variable::new(Space::Param, "b32", name)
}

impl Builder<'_> {
    pub(super) fn call(&mut self) {
        let name = format!("helper{}", self.random.below(MOST_FUNCTIONS as u64));
        if !self.items.iter().any(|item| item.name() == Some(&name)) {
            let function = self.function(&name);
            self.items.push(Item::Function(function));
        }
        let (arguments, result) = ([self.read(WORD), self.read(WORD)], self.write(WORD));
        let start = self.writer.statements.len();
        let names = ["argument0", "argument1", "returned"];
        self.writer.statements.extend(names.map(|name| Statement::Variable(parameter(name))));
        for (name, argument) in names.iter().zip(&arguments) {
            self.writer.emit("st.param.b32", &[&Operand::address(*name, 0), argument]);
        }
        let list =
            |names: &[&str]| Operand::List(names.iter().map(|&name| Operand::name(name)).collect());
        self.writer.emit("call", &[&list(&names[2..]), &Operand::Name(name), &list(&names[..2])]);
        self.writer.emit("ld.param.b32", &[&result, &Operand::address(names[2], 0)]);
        let sequence = self.writer.statements.split_off(start);
        self.writer.statements.push(Statement::Block(sequence));
    }

    fn function(&mut self, name: &str) -> Function {
        let mut callee =
            Builder::new(self.shape, self.policy, self.menu, self.random, self.items, None);
        callee.repeats = 16;
        for name in ["first", "second"] {
            let value = callee.in_prologue(|it| {
                it.writer.compute("ld.param.b32", 32, &[&Operand::address(name, 0)])
            });
            callee.pools.adopt(WORD, &value);
        }
        callee.regions(1);
        let results = callee.results();
        let result = callee.writer.compute("xor.b32", 32, &[&results[0], &results[1]]);
        callee.writer.emit("st.param.b32", &[&Operand::address("result", 0), &result]);
        let mut function = Function::default();
        function.name = name.to_owned();
        function.returns = vec![parameter("result")];
        function.parameters = vec![parameter("first"), parameter("second")];
        function.body = Some(callee.finish());
        function
    }
}
