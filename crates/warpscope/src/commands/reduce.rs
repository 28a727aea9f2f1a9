use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;
use warpscope_fuzz::Finding;
use warpscope_fuzz::oracle::{Oracle, Verdict};

use crate::flags::argument;
use crate::flags::launch::LaunchFlags;
use crate::flags::tools::{self, ToolFlags};
use crate::program::Program;
use crate::render::{self, Format, printable};
use crate::status::Status;

/// Shrink a kernel that ptxas gets wrong, and write it up as a finding
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpscope reduce big.ptx --block 128 --arg in:a.npy --arg out:512 --ptxas 13.2.78 --out finding")]
pub struct Opts {
    /// PTX, a finding's folder, or a binary with PTX
    file: PathBuf,
    /// The folder to write
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The optimisation level that fails [default: 3]
    #[arg(long, value_name = "LEVEL", value_parser = tools::level)]
    opt: Option<u8>,
    /// Stop after this long, and keep the smallest case so far
    #[arg(long, value_name = "TIME", value_parser = tools::duration)]
    time: Option<Duration>,
    /// Run candidates on the first GPU in place of the emulator
    #[arg(long)]
    gpu: bool,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    tools: ToolFlags,
}

#[derive(Serialize, JsonSchema)]
pub struct Reduced {
    dir: PathBuf,
    signature: String,
    verdict: Verdict,
    original_statements: usize,
    /// `null` if no smaller case was found.
    statements: Option<usize>,
}

impl Opts {
    pub fn run(self, format: Format) -> anyhow::Result<Status> {
        let program = Program::open(
            &self.file,
            &self.launch,
            self.tools.arch.as_deref(),
            &argument::read_any,
        )?;
        let (toolchain, subject, started) =
            (tools::toolchain()?, program.subject()?, Instant::now());
        let is_same_folder = self.out.canonicalize().ok()
            == Finding::folder(&self.file).and_then(|it| it.canonicalize().ok());
        anyhow::ensure!(
            is_same_folder || Finding::folder(&self.out).is_none(),
            "{} holds another finding",
            self.out.display()
        );
        let settings = self.tools.settings(&toolchain, self.gpu)?;
        let level = self.opt.or(program.finding.as_ref().map(|it| it.opt)).unwrap_or(3);
        let builds = super::check::builds(
            &program,
            &self.tools,
            &[level],
            &toolchain,
            &self.tools.arch(&settings, &program.arch),
        )?;
        let (mut oracle, spinner) = (Oracle::new(settings), indicatif::ProgressBar::new_spinner());

        let reduced = oracle.reduce(subject, &builds, &self.out, |statements| {
            spinner.set_message(format!(
                "{statements} of {} statements left",
                subject.case.statements()
            ));
            self.time.is_none_or(|time| started.elapsed() < time)
        });
        spinner.finish_and_clear();
        let finding = match reduced? {
            Ok(finding) => finding,
            Err(verdict) => {
                let check = oracle.check(subject, &builds)?;
                let reason = if check.verdict == verdict {
                    &check.reason
                } else {
                    "once it is compiled anew"
                };
                anyhow::bail!("there is nothing to reduce: {verdict}: {reason}");
            }
        };
        let (original_statements, statements) =
            (finding.program.statements, finding.reduced.map(|it| it.statements));
        let reduced = Reduced {
            dir: self.out,
            signature: finding.signature,
            verdict: finding.verdict,
            original_statements,
            statements,
        };
        if format == Format::Json {
            render::json(&reduced)?;
        } else {
            let (mut out, notes) = (render::stdout(), reduced.dir.join("NOTES.md"));
            writeln!(
                out,
                "{}: {original_statements} statements, reduced to {}",
                reduced.signature,
                statements.unwrap_or(original_statements)
            )?;
            writeln!(out, "The report is {}", printable(&notes.to_string_lossy()))?;
            out.flush()?;
        }
        Ok(if statements.is_some() { Status::Done } else { Status::Partial })
    }
}
