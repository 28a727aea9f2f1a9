//! Generates programs that terminate, have no races, and have one defined result.

mod aliasing;
mod branch;
mod call;
mod compute;
mod control;
mod expression;
mod extension;
mod idiom;
mod induction;
mod lanes;
mod leaves;
mod memory;
mod menu;
mod pattern;
mod patterns;
mod pipeline;
mod policy;
mod pools;
mod pressure;
mod probe;
mod shape;
pub(crate) mod values;
mod warp;
mod writer;

pub use probe::probe;
pub use shape::{ControlFlow, Shape, families};
use warpscope_interp::{Class, Domain};
use warpscope_launch::{Buffer, Direction, Launch};
use warpscope_ptx::{Directive, Function, Item, Module, Operand, Space, Statement, Variable};

use self::expression::Scope;
use self::extension::Extension;
use self::menu::Menu;
use self::pipeline::Plan;
use self::policy::Policy;
use self::pools::Pools;
use self::writer::{Writer, at};
use warpscope_check::Random;
use warpscope_check::{Case, Error, Target};

/// Changes whenever a seed would give another program.
pub const GENERATOR_VERSION: u32 = 4;
/// Stored campaigns and recordings name programs of this version by their seeds.
pub const FIRST_RELEASED_VERSION: u32 = 3;

/// Each thread reads a row of this many words.
const INPUT_WORDS: u32 = 8;

pub struct Generator {
    shape: Shape,
    menu: Menu,
}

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

/// With a version that has every form of the instruction table that `target` has.
fn empty_module(target: Target) -> Module {
    let least = if target.number >= 100 { (8, 8) } else { (8, 1) };
    Module::new(target.first_ptx_version().max(least), target.to_string())
}

impl Generator {
    pub fn new(shape: &Shape, target: Target) -> Result<Self, Error> {
        Self::of_version(GENERATOR_VERSION, shape, target)
    }

    /// The generator as an earlier release had it.
    pub fn of_version(version: u32, shape: &Shape, target: Target) -> Result<Self, Error> {
        shape.validate()?;
        let mut shape = shape.clone();
        match version {
            GENERATOR_VERSION => {}
            FIRST_RELEASED_VERSION => {
                shape.disabled.extend(shape::families_since_version_4().map(str::to_owned))
            }
            _ => {
                return Err(Error::Request(format!(
                    "this release has versions {FIRST_RELEASED_VERSION} to {GENERATOR_VERSION} \
                     of the generator, and not {version}"
                )));
            }
        }
        if target.number < 80 {
            return Err(Error::Request(format!(
                "programs are generated for sm_80 and later, not for {target}"
            )));
        }
        Ok(Self { menu: Menu::new(&shape, target), shape })
    }

    pub fn case(&self, seed: u64) -> Case {
        let mut random = Random::new(seed);
        let policy = Policy::draw(&mut random, &self.shape, &self.menu);
        let threads = if policy.uses("barrier") { random.pick(&[64, 96, 128]) } else { 32 };
        let pipeline = policy.has(Extension::Pipeline);
        let pipeline = pipeline.then(|| Plan::draw(&mut random, self.menu.target, threads));
        let threads = pipeline.as_ref().map_or(threads, Plan::threads);
        let mut module = empty_module(self.menu.target);
        let builder = Builder::new(
            &self.shape,
            &policy,
            &self.menu,
            &mut random,
            &mut module.items,
            Some(threads),
        );
        let Body { statements, output_bytes, constants } = builder.kernel_body(pipeline.as_ref());
        let parameters = [("u64", "input"), ("u64", "output"), ("u32", "x"), ("u32", "y")];
        let parameters = parameters.into_iter().chain(pipeline.as_ref().map(|_| ("u64", "tiles")));
        let parameters = parameters.map(|(ty, name)| Variable::new(Space::Param, ty, name));
        let mut kernel = Function::kernel("kernel", parameters.collect(), statements);
        // CUDA C++, in which findings are reproduced, allows a kernel only one of the two.
        let tuning = match policy.extensions.most_registers {
            Some(registers) => Some(("maxnreg", registers)),
            None => (threads > 32).then_some(("reqntid", threads)),
        };
        if let Some((name, value)) = tuning {
            let values = vec![value.into()];
            kernel.directives.push(Directive::Tuning { name: name.into(), values });
        }
        module.items.push(Item::Function(kernel));

        let mut word = || (input_word(&mut random, &policy, &constants) as u32).to_le_bytes();
        let mut launch = Launch::new("kernel");
        launch.geometry.block[0] = threads;
        launch.push_buffer(Buffer::new(
            Direction::In,
            (0..threads * INPUT_WORDS).flat_map(|_| word()).collect(),
        ));
        launch.push_buffer(Buffer::new(Direction::Out, vec![0; output_bytes as usize]));
        launch.push_value(word());
        launch.push_value(word());
        if let Some(plan) = &pipeline {
            plan.push_tiles(&mut random, &mut launch);
        }
        Case::new(module, launch)
    }
}

/// A comparison with a constant is only put to the test by inputs next to that constant.
fn input_word(random: &mut Random, policy: &Policy, constants: &[u64]) -> u64 {
    if policy.extensions.chosen.is_empty() || random.percent(65) {
        let draw = if random.percent(policy.extremes) { values::extreme } else { Random::integer };
        draw(random, 32)
    } else if constants.is_empty() || random.percent(35) {
        let class = random.pick(&[Class::F32, Class::F32, Class::F16]);
        values::constant(random, class, 32, Domain::Any)
    } else {
        random.pick(constants).wrapping_add_signed(random.pick(&[-1, 0, 0, 1]))
    }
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
        let is_structured = match self.shape.control_flow {
            ControlFlow::Mixed => self.random.percent(70),
            stated => stated == ControlFlow::Structured,
        };
        let mut blocks = self.random.between(self.shape.min_blocks, self.shape.max_blocks);
        if !self.policy.extensions.chosen.is_empty() {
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
