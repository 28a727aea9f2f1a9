//! Generates programs that terminate, have no races, and have one defined result.

mod aliasing;
mod atomics;
mod branch;
mod call;
mod compute;
mod control;
mod expression;
mod extension;
mod generator;
mod idiom;
mod induction;
mod lanes;
mod leaves;
mod loops;
mod memory;
mod menu;
mod notation;
mod pattern;
mod patterns;
mod pipeline;
mod policy;
mod pools;
mod pressure;
mod probe;
mod release;
mod results;
mod shape;
pub(crate) mod values;
mod warp;
mod writer;

pub use generator::{FIRST_RELEASED_VERSION, GENERATOR_VERSION, Generator};
pub use probe::probe;
pub use release::Release;
pub use shape::{ControlFlow, Shape, families};
use warpscope_check::Random;
use warpscope_ptx::{Item, Operand, Statement};

use self::expression::Scope;
use self::extension::Extension;
use self::menu::Menu;
use self::pipeline::Plan;
use self::policy::Policy;
use self::pools::Pools;
use self::writer::{Writer, at};

/// Each thread reads a row of this many words.
const INPUT_WORDS: u32 = 8;

/// Builds one kernel or function.
struct Builder<'a> {
    shape: &'a Shape,
    policy: &'a Policy,
    menu: &'a Menu,
    random: &'a mut Random,
    /// The module's variables and functions so far.
    items: &'a mut Vec<Item>,
    writer: Writer,
    /// What runs first. It grows whenever the body needs something set up.
    prologue: Vec<Statement>,
    /// Registers that the prologue has set, by purpose.
    prepared: Vec<(&'static str, Operand)>,
    pools: Pools,
    scope: Scope,
    /// Words that each thread has stored beside its results.
    observations: u32,
    /// `None` in a function.
    threads: Option<u32>,
    /// Whether every thread gets here equally often.
    is_converged: bool,
    /// The most times that the code being written can run.
    repeats: u32,
}

/// A kernel's body, and what its launch and header need.
struct Body {
    statements: Vec<Statement>,
    output_bytes: u32,
    constants: Vec<u64>,
}

impl<'a> Builder<'a> {
    fn new(
        shape: &'a Shape,
        policy: &'a Policy,
        menu: &'a Menu,
        random: &'a mut Random,
        items: &'a mut Vec<Item>,
        threads: Option<u32>,
    ) -> Self {
        let (writer, prologue, prepared, pools, scope) = Default::default();
        Self {
            shape,
            policy,
            menu,
            random,
            items,
            writer,
            prologue,
            prepared,
            pools,
            scope,
            observations: 0,
            threads,
            is_converged: threads.is_some(),
            repeats: 1,
        }
    }

    fn kernel_body(mut self, pipeline: Option<&Plan>) -> Body {
        self.fill_working_registers(self.shape.working_registers);
        let is_extended = !self.policy.extensions.chosen.is_empty();
        let is_structured = match self.shape.control_flow {
            ControlFlow::Mixed if is_extended => self.random.percent(92),
            ControlFlow::Mixed => self.random.percent(70),
            stated => stated == ControlFlow::Structured,
        };
        let mut blocks = self.random.between(self.shape.min_blocks, self.shape.max_blocks);
        if is_extended {
            // Their blocks are longer.
            blocks = self.random.between(self.shape.min_blocks, blocks);
        }
        if self.policy.has(Extension::Unroll) {
            self.unrolled();
        }
        if self.policy.has(Extension::Pressure) {
            self.under_pressure(blocks, pipeline)
        } else if let Some(plan) = pipeline {
            self.pipeline(plan, blocks)
        } else if is_structured {
            self.regions(blocks)
        } else {
            self.graph(blocks)
        }
        let (results, row) = (self.results(), self.output_row());
        for (index, word) in (0..).zip(&results) {
            self.writer.emit("st.global.u32", &[&at(&row, self.scratch_bytes() + 4 * index), word]);
        }
        Body {
            output_bytes: self.reserve_observations(0),
            constants: std::mem::take(&mut self.pools.constants),
            statements: self.finish(),
        }
    }

    fn finish(mut self) -> Vec<Statement> {
        self.prologue.append(&mut self.writer.statements);
        self.writer.statements = self.prologue;
        self.writer.finish()
    }

    fn in_prologue<T>(&mut self, build: impl FnOnce(&mut Self) -> T) -> T {
        let body = std::mem::take(&mut self.writer.statements);
        let built = build(self);
        self.prologue.append(&mut std::mem::replace(&mut self.writer.statements, body));
        built
    }

    /// A register that the prologue sets, the first time that it is asked for.
    fn prepared(
        &mut self,
        purpose: &'static str,
        build: impl FnOnce(&mut Self) -> Operand,
    ) -> Operand {
        if let Some((_, register)) = self.prepared.iter().find(|it| it.0 == purpose) {
            return register.clone();
        }
        // What `build` itself prepares must come before what it writes.
        let register = self.in_prologue(build);
        self.prepared.push((purpose, register.clone()));
        register
    }

    fn thread_index(&mut self) -> Operand {
        let special = Operand::Component("%tid".into(), "x".into());
        self.prepared("thread", |builder| builder.writer.compute("mov.u32", 32, &[&special]))
    }

    /// A straight run of statements.
    fn block(&mut self) {
        for _ in 0..self.random.between(1, self.shape.max_instructions_per_block) {
            if self.extended_statement() {
                continue;
            }
            let construct =
                self.random.percent(if self.policy.forms.is_empty() { 100 } else { 25 });
            let chosen = (construct && !self.policy.constructs.is_empty())
                .then(|| self.random.pick(&self.policy.constructs));
            match chosen.filter(|name| self.threads.is_some() || *name == "constant") {
                Some("constant") => self.constant_chain(),
                Some("memory") => self.memory_access(),
                Some("shared") => self.shared_access(),
                Some("atomic") => self.atomic(),
                Some("call") => self.call(),
                Some("warp") if self.is_converged => self.collective(),
                Some("barrier") if self.is_converged => self.exchange_across_warps(),
                _ => self.computation(),
            }
        }
    }
}
