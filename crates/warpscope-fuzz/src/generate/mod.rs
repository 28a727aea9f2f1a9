//! Generates programs that terminate, have no races, and have one defined result.

mod call;
mod compute;
mod control;
mod memory;
mod policy;
mod pools;
mod probe;
mod shape;
pub(crate) mod values;
mod warp;
mod writer;

pub use probe::probe;
pub use shape::{ControlFlow, Shape, families};
use warpscope_launch::{Buffer, Direction, Launch};
use warpscope_ptx::{Directive, Function, Item, Module, Operand, Space, Statement, Variable};

use self::policy::{Menu, Policy};
use self::pools::Pools;
use self::writer::{Writer, at};
use warpscope_check::Random;
use warpscope_check::{Case, Error, Target};

/// Changes whenever a seed would give another program.
pub const GENERATOR_VERSION: u32 = 3;

/// Each thread reads a row of this many words.
const INPUT_WORDS: u32 = 8;

pub struct Generator {
    shape: Shape,
    target: Target,
    sm: u32,
    menu: Menu,
}

/// Builds one kernel or function.
struct Builder<'a> {
    shape: &'a Shape,
    policy: &'a Policy,
    sm: u32,
    random: &'a mut Random,
    /// The module's variables and functions so far.
    items: &'a mut Vec<Item>,
    writer: Writer,
    /// What runs first. It grows whenever the body needs something set up.
    prologue: Vec<Statement>,
    /// Registers that the prologue has set, by purpose.
    prepared: Vec<(&'static str, Operand)>,
    pools: Pools,
    /// `None` in a function.
    threads: Option<u32>,
    /// Whether every thread gets here equally often.
    is_converged: bool,
    /// The most times that the code being written can run.
    repeats: u32,
}

/// With a version that has every form of the instruction table that `target` has.
fn empty_module(target: Target) -> Module {
    let least = if target.number >= 100 { (8, 8) } else { (8, 1) };
    Module::new(target.first_ptx_version().max(least), target.to_string())
}

impl Generator {
    pub fn new(shape: &Shape, target: Target) -> Result<Self, Error> {
        shape.validate()?;
        let sm = target.number;
        if sm < 80 {
            return Err(Error::Request(format!(
                "programs are generated for sm_80 and later, not for {target}"
            )));
        }
        Ok(Self { shape: shape.clone(), target, sm, menu: Menu::new(shape, sm) })
    }

    pub fn case(&self, seed: u64) -> Case {
        let mut random = Random::new(seed);
        let policy = Policy::draw(&mut random, &self.shape, &self.menu);
        let threads = if policy.uses("barrier") { random.pick(&[64, 96, 128]) } else { 32 };
        let mut module = empty_module(self.target);
        let builder = Builder::new(
            &self.shape,
            &policy,
            self.sm,
            &mut random,
            &mut module.items,
            Some(threads),
        );
        let (body, output_bytes) = builder.kernel_body();
        let parameters = [("u64", "input"), ("u64", "output"), ("u32", "x"), ("u32", "y")];
        let parameters = parameters.map(|(ty, name)| Variable::new(Space::Param, ty, name));
        let mut kernel = Function::kernel("kernel", parameters.into(), body);
        if threads > 32 {
            kernel
                .directives
                .push(Directive::Tuning { name: "reqntid".into(), values: vec![threads.into()] });
        }
        module.items.push(Item::Function(kernel));

        let mut word = || {
            let draw =
                if random.percent(policy.extremes) { values::extreme } else { Random::integer };
            (draw(&mut random, 32) as u32).to_le_bytes()
        };
        let mut launch = Launch::new("kernel");
        launch.geometry.block[0] = threads;
        launch.push_buffer(Buffer::new(
            Direction::In,
            (0..threads * INPUT_WORDS).flat_map(|_| word()).collect(),
        ));
        launch.push_buffer(Buffer::new(Direction::Out, vec![0; output_bytes as usize]));
        launch.push_value(word());
        launch.push_value(word());
        Case::new(module, launch)
    }
}

impl<'a> Builder<'a> {
    fn new(
        shape: &'a Shape,
        policy: &'a Policy,
        sm: u32,
        random: &'a mut Random,
        items: &'a mut Vec<Item>,
        threads: Option<u32>,
    ) -> Self {
        let (writer, prologue, prepared, pools) = Default::default();
        Self {
            shape,
            policy,
            sm,
            random,
            items,
            writer,
            prologue,
            prepared,
            pools,
            threads,
            is_converged: threads.is_some(),
            repeats: 1,
        }
    }

    /// The body, and the size of the output.
    fn kernel_body(mut self) -> (Vec<Statement>, u32) {
        self.fill_working_registers(self.shape.working_registers);
        let is_structured = match self.shape.control_flow {
            ControlFlow::Mixed => self.random.percent(70),
            stated => stated == ControlFlow::Structured,
        };
        let blocks = self.random.between(self.shape.min_blocks, self.shape.max_blocks);
        if is_structured {
            self.regions(blocks)
        } else {
            self.graph(blocks)
        }
        let (results, row) = (self.results(), self.output_row());
        for (index, word) in (0..).zip(&results) {
            self.writer.emit("st.global.u32", &[&at(&row, self.scratch_bytes() + 4 * index), word]);
        }
        let output_bytes = self.output_bytes();
        (self.finish(), output_bytes)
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
