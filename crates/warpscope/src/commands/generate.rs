use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use warpscope_files::{OutputFile, stored};
use warpscope_fuzz::cuda;
use warpscope_fuzz::generate::{GENERATOR_VERSION, Generator, Release};

use crate::flags::launch::SAVED_LAUNCH;
use crate::flags::shape::{Language, ShapeFlags};
use crate::flags::tools;
use crate::render::{self, Format};
use crate::status::Status;

/// Print the program that a seed gives
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpscope gen --seed 0x2a --only add,shift,loop
  warpscope gen --seed 7 --source cuda > 7.cu && warpscope exec 7.cu
  warpscope gen --seed 7 --save-launch 7.json > 7.ptx && warpscope check 7.ptx --launch 7.json")]
pub struct Opts {
    /// In decimal or hex
    #[arg(long, value_name = "N", value_parser = tools::unsigned)]
    seed: u64,
    /// The target, which decides the instructions to draw from [default: as for fuzz]
    #[arg(long, value_name = "sm_NN", value_parser = tools::architecture)]
    arch: Option<warpscope_check::Target>,
    /// Leave out what this release refuses, as a campaign on it does
    #[arg(long, value_name = "VERSION", value_parser = release)]
    ptxas: Option<Release>,
    /// The `generator_version` of the finding or campaign that names the seed, for PTX
    #[arg(long, value_name = "N", default_value_t = GENERATOR_VERSION)]
    generator_version: u32,
    /// Write the launch that a campaign would use
    #[arg(long, value_name = "FILE")]
    save_launch: Option<PathBuf>,
    /// Replace that file even if it is not a saved launch
    #[arg(long, requires = "save_launch")]
    force: bool,
    #[command(flatten)]
    shape: ShapeFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct Generated {
    seed: u64,
    generator_version: u32,
    statements: usize,
    /// `null` with `--source cuda`.
    ptx: Option<String>,
    /// A whole program that checks itself, with `--source cuda`.
    cuda: Option<String>,
}

fn release(version: &str) -> anyhow::Result<Release> {
    anyhow::ensure!(warpscope_cuda::is_version(version), "write a version, such as 12.4.131");
    Ok(Release::oldest([version]))
}

impl Opts {
    pub fn run(self, format: Format) -> anyhow::Result<Status> {
        let shape = self.shape.shape()?;
        let ptxas = self.ptxas.unwrap_or(Release::CURRENT);
        let target = self.arch.unwrap_or(ptxas.default_target());
        let (launch, statements, text) = match self.shape.source {
            Language::Ptx => {
                let generator =
                    Generator::of_version(self.generator_version, &shape, target, ptxas)?;
                let case = generator.case(self.seed);
                (case.launch.clone(), case.statements(), case.module.to_string())
            }
            Language::Cuda => {
                let program = cuda::generate(self.seed, &shape);
                let text = cuda::reproducer(&program, &format!("nvcc -arch={target}"));
                (program.launch(), program.statements(), text)
            }
        };
        if let Some(path) = &self.save_launch {
            let file = OutputFile::prepare(path, SAVED_LAUNCH.unless_forced(self.force))?;
            file.write(stored::to_text(&launch))?;
        }
        let text_in = |language| (self.shape.source == language).then(|| text.clone());
        match format {
            Format::Json => render::json(&Generated {
                seed: self.seed,
                generator_version: self.generator_version,
                statements,
                ptx: text_in(Language::Ptx),
                cuda: text_in(Language::Cuda),
            })?,
            Format::Text => render::print(text)?,
        }
        Ok(Status::Done)
    }
}
