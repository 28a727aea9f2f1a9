//! From a seed to a module and its launch.

use warpscope_check::{Case, Error, Random, Target};
use warpscope_interp::{Class, Domain, RECENT, RECENT_PTX_VERSION};
use warpscope_launch::{Buffer, Direction, Launch};
use warpscope_ptx::{Directive, Function, Item, Module, Space, Variable};

use super::extension::Extension;
use super::menu::Menu;
use super::pipeline::Plan;
use super::policy::Policy;
use super::release::Release;
use super::shape::{self, Shape};
use super::{Body, Builder, INPUT_WORDS, values};

/// Changes whenever a seed would give another program.
pub const GENERATOR_VERSION: u32 = 5;
/// Stored campaigns and recordings name programs of this version by their seeds.
pub const FIRST_RELEASED_VERSION: u32 = 3;

pub struct Generator {
    shape: Shape,
    menu: Menu,
}

/// With a version that has every form that `target` has, but for the recent ones.
pub(super) fn empty_module(target: Target, has_recent_forms: bool) -> Module {
    let least = match target.number {
        _ if has_recent_forms => RECENT_PTX_VERSION,
        100.. => (8, 8),
        _ => (8, 1),
    };
    Module::new(target.first_ptx_version().max(least), target.to_string())
}

impl Generator {
    pub fn new(shape: &Shape, target: Target) -> Result<Self, Error> {
        Self::of_version(GENERATOR_VERSION, shape, target, Release::CURRENT)
    }

    /// The generator as an earlier release had it, for `ptxas` and later ones.
    pub fn of_version(
        version: u32,
        shape: &Shape,
        target: Target,
        mut ptxas: Release,
    ) -> Result<Self, Error> {
        shape.validate()?;
        let mut shape = shape.clone();
        match version {
            GENERATOR_VERSION => {}
            FIRST_RELEASED_VERSION => {
                shape.disabled.extend(shape::later_families().map(str::to_owned));
                ptxas = Release::CURRENT;
            }
            _ => {
                return Err(Error::Request(format!(
                    "this release has versions {FIRST_RELEASED_VERSION} and {GENERATOR_VERSION} \
                     of the generator, and not {version}"
                )));
            }
        }
        if target.number < 80 {
            return Err(Error::Request(format!(
                "programs are generated for sm_80 and later, not for {target}"
            )));
        }
        Ok(Self { menu: Menu::new(&shape, target, ptxas), shape })
    }

    pub fn case(&self, seed: u64) -> Case {
        let mut random = Random::new(seed);
        let policy = Policy::draw(&mut random, &self.shape, &self.menu);
        let threads = if policy.uses("barrier") { random.pick(&[64, 96, 128]) } else { 32 };
        let pipeline = policy.has(Extension::Pipeline);
        let pipeline = pipeline.then(|| Plan::draw(&mut random, &self.menu, threads));
        let threads = pipeline.as_ref().map_or(threads, Plan::threads);
        let mut module = empty_module(self.menu.target, !self.shape.forbids(&[RECENT]));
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
