use std::collections::BTreeSet;
use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use warpscope_check::Finding;
use warpscope_cuda::{Nvcc, Ptxas};
use warpscope_fuzz::campaign::{Campaign, Summary};
use warpscope_fuzz::generate::Release;

use crate::flags::shape::{Language, ShapeFlags};
use crate::flags::tools::{self, ToolFlags, unsigned};
use crate::render::{self, FAINT, Format, WARNING};
use crate::status::Status;

/// For one run of ptxas on generated programs, which should take it under a second.
const TIME_LIMIT: Duration = Duration::from_secs(20);
const LOG_INTERVAL: Duration = Duration::from_secs(30);

/// Hunt for miscompiles, and keep each distinct one reduced and explained
///
/// The same command resumes a campaign that was stopped.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  warpscope fuzz --ptxas 13.2.78 --time 10m --out campaign
  warpscope fuzz --arch sm_90 --count 100000 --shard 0/4 --out campaign/0")]
pub struct Opts {
    /// The campaign's folder
    #[arg(long, value_name = "DIR", default_value = "warpscope-findings")]
    out: PathBuf,
    /// The first seed, in decimal or hex
    #[arg(long, value_name = "N", value_parser = unsigned, default_value = "0")]
    seed: u64,
    /// How many programs, in all shards together [default: no end]
    #[arg(long, value_name = "N", value_parser = unsigned)]
    count: Option<u64>,
    /// How long to run, as in 90s or 10m
    #[arg(long, value_name = "TIME", value_parser = tools::duration)]
    time: Option<Duration>,
    /// How many cores to use [default: all]
    #[arg(long, short, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    jobs: Option<u16>,
    /// Take every Nth seed, from the Ith [default: by Slurm's array variables]
    #[arg(long, value_name = "I/N", value_parser = shard)]
    shard: Option<(u64, u64)>,
    /// The optimisation level to test
    #[arg(long, value_name = "LEVEL", value_parser = tools::level, default_value = "3")]
    opt: u8,
    /// Keep every failing program as it is
    #[arg(long)]
    no_reduce: bool,
    /// Count, but do not keep, the signatures in a folder of findings or on the lines of a file
    #[arg(long, value_name = "DIR|FILE")]
    known: Vec<PathBuf>,
    /// Run on the first GPU in place of the emulator
    #[arg(long)]
    gpu: bool,
    /// For --source cuda: a version, installed if need be, or a path. Its own ptxas is the default
    #[arg(long, value_name = "VERSION|PATH")]
    nvcc: Option<String>,
    #[command(flatten)]
    tools: ToolFlags,
    #[command(flatten)]
    shape: ShapeFlags,
}

/// N/N is 0/N, so shards may be counted from 0 or from 1.
fn shard(text: &str) -> anyhow::Result<(u64, u64)> {
    let (index, count) = text.split_once('/').context("write it as in 0/4")?;
    let (index, count) = (unsigned(index)?, unsigned(count)?);
    ensure!(count > 0 && index <= count, "there is no shard {index} of {count}");
    Ok((index % count, count))
}

fn slurm_shard() -> anyhow::Result<Option<(u64, u64)>> {
    let variable = |name: &str| {
        std::env::var(format!("SLURM_ARRAY_TASK_{name}")).ok().map(|it| unsigned(&it)).transpose()
    };
    let (Some(id), Some(count)) = (variable("ID")?, variable("COUNT")?) else { return Ok(None) };
    let (first, step) = (variable("MIN")?.unwrap_or(0), variable("STEP")?.unwrap_or(1).max(1));
    let is_even =
        variable("MAX")?.is_none_or(|last| last.saturating_sub(first) / step + 1 == count);
    ensure!(
        count > 0 && is_even,
        "the Slurm array has gaps, so it does not say which shard this is; pass --shard"
    );
    Ok(Some((id.saturating_sub(first) / step % count, count)))
}

impl Opts {
    fn known_signatures(&self) -> anyhow::Result<BTreeSet<String>> {
        let mut known = BTreeSet::new();
        for path in &self.known {
            if path.is_dir() {
                for folder in Finding::folders_under(path)? {
                    known.insert(Finding::load(&folder)?.signature);
                }
            } else {
                let text = warpscope_files::read_text(path, 16 << 20)?;
                known.extend(
                    text.lines()
                        .filter_map(|line| line.split('#').next())
                        .map(|it| it.trim().to_owned()),
                );
            }
        }
        Ok(known)
    }

    fn campaign(self) -> anyhow::Result<Campaign> {
        let started = Instant::now();
        let shape = self.shape.shape()?;
        let mut tools = self.tools.tools(self.gpu)?;
        tools.settings.time_limit = self.tools.timeout.unwrap_or(TIME_LIMIT);
        let is_cpp = self.shape.source == Language::Cuda;
        ensure!(is_cpp || self.nvcc.is_none(), "--nvcc needs --source cuda");
        let nvcc = is_cpp.then(|| tools.toolchain.nvcc(self.nvcc.as_deref())).transpose()?;
        let compilers = match nvcc.as_ref().and_then(Nvcc::ptxas) {
            Some(own) if tools.ptxas.is_empty() => vec![own],
            _ => tools.compilers(None)?,
        };
        let oldest = Release::oldest(compilers.iter().map(Ptxas::version));
        let target = self.tools.target(&tools, oldest.default_target());
        let mut campaign = Campaign::new(self.out.clone(), tools.settings, compilers, target);
        campaign.shard = self.shard.map_or_else(slurm_shard, |it| Ok(Some(it)))?.unwrap_or((0, 1));
        campaign.jobs = self.jobs.map_or(campaign.jobs, usize::from);
        campaign.known = self.known_signatures()?;
        campaign.shape = shape;
        campaign.nvcc = nvcc;
        campaign.first_seed = self.seed;
        campaign.count = self.count;
        campaign.opt = self.opt;
        campaign.reduces = !self.no_reduce;
        campaign.time = self.time.map(|time| time.saturating_sub(started.elapsed()));
        Ok(campaign)
    }

    pub fn run(self, format: Format) -> anyhow::Result<Status> {
        let campaign = self.campaign()?;
        let cancellation = campaign.settings.limits.cancellation.clone();
        ctrlc::set_handler(move || cancellation.cancel())?;
        let status_line = StatusLine::new();
        let summary = campaign.run(&|summary| status_line.show(summary));
        status_line.spinner.finish_and_clear();
        print(&summary?, format)
    }
}

/// Live on a terminal. A log gets a line now and then in its place.
struct StatusLine {
    spinner: indicatif::ProgressBar,
    programs_at_start: OnceLock<u64>,
    last_logged: Mutex<Instant>,
}

impl StatusLine {
    fn new() -> Self {
        let spinner = indicatif::ProgressBar::new_spinner();
        spinner.enable_steady_tick(Duration::from_millis(250));
        Self { spinner, programs_at_start: OnceLock::new(), last_logged: Instant::now().into() }
    }

    fn show(&self, summary: &Summary) {
        let before = *self.programs_at_start.get_or_init(|| summary.programs);
        let seconds = self.spinner.elapsed().as_secs_f64();
        let rate = summary.programs.saturating_sub(before) as f64 / seconds;
        let line = format!("{rate:.0}/s, {}", render::campaign::line(summary));
        if let Ok(mut last_logged) = self.last_logged.lock()
            && last_logged.elapsed() >= LOG_INTERVAL
            && !std::io::stderr().is_terminal()
        {
            *last_logged = Instant::now();
            render::message(FAINT, "status", &line);
        }
        self.spinner.set_message(line);
    }
}

pub fn print(summary: &Summary, format: Format) -> anyhow::Result<Status> {
    if format == Format::Json {
        render::json(summary)?;
    } else {
        let mut out = render::stdout();
        render::campaign::write(&mut out, summary)?;
        out.flush()?;
    }
    if summary.is_approximate {
        let doubt = "campaigns that keep only totals overlap, so failures may be counted twice";
        render::message(WARNING, "warning", doubt);
    }
    Ok(if !summary.findings.is_empty() || summary.pending > 0 {
        Status::BadNews
    } else if summary.decided() == 0 {
        render::message(WARNING, "warning", "no program was decided, so ptxas was not tested");
        Status::Partial
    } else {
        Status::Done
    })
}
