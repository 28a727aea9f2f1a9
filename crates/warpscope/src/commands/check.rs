use std::io::Write;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Serialize;
use warpscope_cuda::Toolchain;
use warpscope_fuzz::Departure;
use warpscope_fuzz::oracle::{Build, Check, Executor, Oracle, Tolerance, Verdict};
use warpscope_launch::Cancellation;

use crate::flags::argument;
use crate::flags::launch::LaunchFlags;
use crate::flags::tools::{self, ToolFlags};
use crate::program::Program;
use crate::render::{self, FAINT, Format, printable};
use crate::status::Status;

/// Compare what ptxas makes of a kernel with what its PTX means
#[derive(Default, clap::Args)]
#[command(after_help = format!("{}

Examples:
  warpscope check kernel.ptx --block 1 --arg out:4 --ptxas 13.2.78
  warpscope check libcurand.so.10 --kernel NAME
  warpscope check findings/loop-neg-13.2.78-41", argument::HELP))]
pub struct Opts {
    /// PTX, a finding's folder, or a binary with PTX beside its cubins
    pub file: PathBuf,
    /// The optimisation levels to try [default: 0,3]
    #[arg(long, value_name = "LEVEL", value_delimiter = ',', value_parser = tools::level)]
    pub opt: Vec<u8>,
    /// Run the machine code on the first GPU as well
    #[arg(long)]
    pub gpu: bool,
    /// Accept floats this close to the reference's, where an approximation lets them differ
    #[arg(long, value_name = "RELATIVE[,ABSOLUTE]", value_parser = tools::tolerance)]
    pub tolerance: Option<Tolerance>,
    #[command(flatten)]
    pub launch: LaunchFlags,
    #[command(flatten)]
    pub tools: ToolFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct Checked {
    pub kernel: String,
    /// Flags that repeat the launch, if its arguments were made from the signature.
    pub launch: Option<String>,
    #[serde(flatten)]
    pub check: Check,
    /// Where the first wrong run first leaves the reference's values.
    pub departure: Option<Departure>,
}

/// A finding is replayed with the ptxas and the level that it was found with.
pub fn builds(
    program: &Program,
    flags: &ToolFlags,
    levels: &[u8],
    toolchain: &Toolchain,
    arch: &str,
) -> anyhow::Result<Vec<Build>> {
    let mut flags = flags.clone();
    let finding = program.finding.as_ref();
    flags.ptxas.extend(
        finding
            .map(|it| it.ptxas.clone())
            .filter(|it| flags.ptxas.is_empty() && warpscope_cuda::is_version(it)),
    );
    let usual = [0, finding.map_or(3, |it| if it.opt == 0 { 3 } else { it.opt })];
    Ok(tools::builds(
        &flags.compilers(toolchain)?,
        arch,
        if levels.is_empty() { &usual } else { levels },
    ))
}

impl Opts {
    pub fn check(
        &self,
        toolchain: &Toolchain,
        read: argument::Reader,
        cancellation: Cancellation,
    ) -> anyhow::Result<Checked> {
        let program = Program::open(&self.file, &self.launch, self.tools.arch.as_deref(), read)?;
        let (subject, mut settings) =
            (program.subject()?, self.tools.settings(toolchain, self.gpu)?);
        (settings.tolerance, settings.cancellation) = (self.tolerance, cancellation);
        let checks_only_shipped =
            subject.shipped.is_some() && self.tools.ptxas.is_empty() && self.opt.is_empty();
        let builds = match checks_only_shipped {
            true => Vec::new(),
            false => builds(
                &program,
                &self.tools,
                &self.opt,
                toolchain,
                &self.tools.arch(&settings, &program.arch),
            )?,
        };
        let mut oracle = Oracle::new(settings);
        let check = oracle.check(subject, &builds)?;
        let wrong = check.runs[1..].iter().zip(&builds).find(|(run, _)| {
            run.verdict == Some(Verdict::Miscompile) && run.executor == Executor::Emulator
        });
        let wrong = wrong.and_then(|(run, build)| Some((build, *run.differences.first()?)));
        let departure = wrong
            .map(|(build, word)| oracle.departure(subject, build, word))
            .transpose()?
            .flatten();
        Ok(Checked {
            kernel: program.launch.kernel.clone(),
            launch: program.guessed_launch.clone(),
            check,
            departure,
        })
    }

    pub fn run(self, format: Format) -> anyhow::Result<Status> {
        let checked =
            self.check(&tools::toolchain()?, &argument::read_any, Cancellation::default())?;
        if format == Format::Json {
            render::json(&checked)?;
            return Ok(checked.check.verdict.into());
        }
        let mut out = render::stdout();
        render::check::write(&mut out, &checked.check)?;
        if let Some(Departure { thread, code_offset, instruction, value, .. }) = &checked.departure
        {
            let value = value.map(|it| format!(", which gives {it:#x}")).unwrap_or_default();
            writeln!(
                out,
                "\nThread {thread} first leaves the reference's values at {code_offset:#06x}: {}{value}",
                printable(instruction)
            )?;
        }
        if let Some(launch) = &checked.launch {
            writeln!(out, "\n{FAINT}launch: {launch}{FAINT:#}")?;
        }
        out.flush()?;
        Ok(checked.check.verdict.into())
    }
}
