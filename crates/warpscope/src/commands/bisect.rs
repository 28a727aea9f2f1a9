use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;

use warpscope_check::{Arguments, Bisected, Tolerance, Tools, Workaround};
use warpscope_cuda::{Source, version_order};
use warpscope_runtime::SourceBisected;

use super::exec;
use crate::flags::launch::LaunchFlags;
use crate::flags::nvcc::NvccFlags;
use crate::flags::tools::{self, ToolFlags};
use crate::render::{self, Format, WARNING, blocks};
use crate::status::Status;

/// Try one case on every published ptxas, at every optimisation level
///
/// A fault that was fixed can come back, so every version is tried. Each is a download of about
/// 30 MiB the first time; --ptxas and --since narrow the list.
///
/// A .cu program is built by every published nvcc, of 350 MB each, to tell its front end from ptxas.
/// It must exit with 0 only when it is right. --nvcc and --since narrow that list.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpscope bisect kernel.ptx --block 1 --arg out:4
  warpscope bisect findings/loop-neg-13.2.78-41 --since 13.0 --update
  warpscope bisect repro.cu --arch sm_120")]
pub struct Opts {
    /// PTX, CUDA C++, the folder of a finding or a saved launch, or a binary with PTX
    file: PathBuf,
    /// The arguments of a .cu program
    #[arg(last = true, value_name = "ARG")]
    words: Vec<OsString>,
    /// The oldest published version to try
    #[arg(long, value_name = "VERSION", conflicts_with_all = ["ptxas", "nvcc"])]
    since: Option<String>,
    /// The optimisation levels to try
    #[arg(long, value_name = "LEVEL", value_delimiter = ',', value_parser = tools::level, default_value = "0,1,2,3")]
    opt: Vec<u8>,
    /// Rewrite the report of a finding, with the releases that it affects
    #[arg(long, conflicts_with_all = ["arch", "nvcc"])]
    update: bool,
    /// As for check
    #[arg(long, value_name = "RELATIVE[,ABSOLUTE]", value_parser = tools::tolerance)]
    tolerance: Option<Tolerance>,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    nvcc: NvccFlags,
    #[command(flatten)]
    tools: ToolFlags,
}

impl Opts {
    pub fn run(self, format: Format) -> anyhow::Result<Status> {
        let launch_file = self.launch.prepare()?;
        let request = self.launch.request(&self.tools, false)?;
        let mut tools = self.tools.tools(false)?;
        tools.levels.clone_from(&self.opt);
        tools.settings.tolerance = self.tolerance;
        if let Some(source) = self.nvcc.source(&self.file, self.tools.arch)?
            && matches!(request.arguments, Arguments::Guessed)
            && let Some(bisected) =
                self.bisect_program(&source, &tools, request.kernel.as_deref())?
        {
            match format {
                Format::Json => render::json(&bisected)?,
                Format::Text => render::exec::releases(&bisected)?,
            }
            return Ok(bisected.conclusion.into());
        }
        anyhow::ensure!(self.words.is_empty(), "only a .cu file with a main takes arguments");
        let program = self.nvcc.open(&self.file, &request)?;
        if self.update {
            program.update_finding(&tools, self.since.as_deref())?;
        }
        let bisect = || program.bisect(&tools, self.since.as_deref());
        let bisected = blocks::watching(&tools.settings.limits.progress, bisect)?;
        launch_file.write(&program, bisected.survey.pattern)?;
        for reason in &bisected.unavailable {
            render::message(WARNING, "warning", reason);
        }
        match format {
            Format::Json => render::json(&bisected)?,
            Format::Text => print(&bisected)?,
        }
        Ok(bisected.survey.check.verdict.into())
    }

    /// `None` if the file has only kernels.
    fn bisect_program(
        &self,
        source: &Source,
        tools: &Tools,
        kernel: Option<&str>,
    ) -> anyhow::Result<Option<SourceBisected>> {
        let mut releases = self.nvcc.nvcc.clone();
        if releases.is_empty() {
            let oldest = self.since.as_deref().map(version_order);
            releases = tools.toolchain.published_nvcc()?;
            releases.retain(|release| Some(version_order(release)) >= oldest);
        }
        let mut options = exec::options(&self.tools, tools)?;
        options.kernels.extend(kernel.map(String::from));
        match warpscope_runtime::bisect(source, &self.words, &releases, &tools.toolchain, &options)
        {
            Err(error) if error.is_for_lack_of_main() => Ok(None),
            bisected => Ok(Some(bisected?)),
        }
    }
}

fn print(Bisected { survey, workarounds, .. }: &Bisected) -> std::io::Result<()> {
    let mut out = render::stdout();
    render::check::matrix(&survey.check).write(&mut out)?;
    writeln!(out)?;
    if workarounds.is_empty() {
        render::check::write_verdict(&mut out, &survey.check)?;
    } else if let Some(pattern) = survey.pattern {
        writeln!(out, "On {} inputs:", pattern.name())?;
    }
    for Workaround { ptxas, level, version, .. } in workarounds {
        let other = version.as_ref().map(|version| format!("ptxas {version}"));
        let lower = level.map(|level| format!("-Xptxas -O{level}"));
        let ways: Vec<_> = other.into_iter().chain(lower).collect();
        if ways.is_empty() {
            writeln!(out, "{ptxas}: no build tried is right")?;
        } else {
            writeln!(out, "{ptxas}: use {}", ways.join(", or "))?;
        }
    }
    out.flush()
}
