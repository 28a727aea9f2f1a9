//! Builds one program with many releases of nvcc, and runs it on each executor.

use std::ffi::OsString;
use std::fs::{self, File};
use std::process::Stdio;

use schemars::JsonSchema;
use serde::Serialize;
use warpscope_check::{Toolchain, Verdict};
use warpscope_cuda::{Nvcc, Source, version_order};

use crate::blame::{Blame, Outcome, Release, Stage};
use crate::{Built, Conclusion, Error, LaunchRecord, Options, Report};

/// From the cheapest for the program's speed to the dearest.
const FRONT_END_FLAGS: [&str; 4] = ["-Xcicc -O2", "-Xcicc -O1", "-Xcicc -O0", "-G"];
const PTXAS_FLAGS: [&str; 3] = ["-Xptxas -O2", "-Xptxas -O1", "-Xptxas -O0"];

#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct SourceBisected {
    /// From the oldest to the newest.
    pub releases: Vec<Release>,
    /// The stages that are at fault. The front end comes first.
    pub blames: Vec<Blame>,
    /// The answer, in one sentence.
    pub summary: String,
    #[serde(skip)]
    pub conclusion: Conclusion,
}

struct Search<'a> {
    source: &'a Source,
    arguments: &'a [OsString],
    toolchain: &'a Toolchain,
    options: &'a Options,
}

/// A release as it was tried, and whether the reference found the program undefined there.
struct Tried {
    release: Release,
    nvcc: Option<Nvcc>,
    is_undefined: bool,
    /// What it printed, if both runs printed the same.
    output: Option<Vec<u8>>,
}

/// `releases` are versions or paths. The program says that it is right by its exit status.
pub fn bisect(
    source: &Source,
    arguments: &[OsString],
    releases: &[String],
    toolchain: &Toolchain,
    options: &Options,
) -> Result<SourceBisected, Error> {
    let search = Search { source, arguments, toolchain, options };
    let mut tried = Vec::new();
    let mut failure = None;
    for request in releases {
        let nvcc = toolchain.nvcc(Some(request)).map_err(Error::from);
        match nvcc.and_then(|nvcc| search.try_release(source, nvcc)) {
            Ok(one) => tried.push(one),
            Err(error) if error.is_for_lack_of_main() || !is_of_one_release(&error) => {
                return Err(error);
            }
            Err(error) => {
                tried.push(Tried::not_built(request, &error));
                failure = Some(error);
            }
        }
    }
    if tried.iter().all(|one| one.nvcc.is_none()) {
        return Err(failure.unwrap_or(Error::Request("there is no nvcc to try".into())));
    }
    tried.sort_by_key(|one| version_order(&one.release.nvcc));
    // What is undefined with every release is the program's doing; with only some, the front end's.
    if tried.iter().any(|one| one.release.reference == Outcome::Passes && !one.is_undefined) {
        for one in tried.iter_mut().filter(|one| one.is_undefined) {
            one.release.reference = Outcome::Fails;
        }
    }
    search.conclude(&tried)
}

fn is_of_one_release(error: &Error) -> bool {
    use warpscope_cuda::Error::Missing;
    matches!(error, Error::Build { .. } | Error::Check(warpscope_check::Error::Tool(Missing(_))))
}

fn outcome(report: &Report, is_judged: bool) -> Outcome {
    if is_judged && report.verdict.is_some_and(Verdict::is_finding) {
        Outcome::Fails
    } else if report.exit_status == 0 {
        Outcome::Passes
    } else if report.events.is_hindered() {
        Outcome::Undecided
    } else {
        Outcome::Fails
    }
}

/// About the launch or the call with the most pressing verdict.
fn reason(report: &Report) -> Option<String> {
    let events = &report.events;
    let verdict = report.verdict.filter(|&verdict| verdict != Verdict::Agree);
    let launch =
        events.launches.iter().find(|launch| verdict.is_some() && launch.verdict == verdict);
    let call = events.faults.iter().chain(&events.unsupported_calls).next();
    let of_call =
        call.map(|it| format!("{}: {}", it.call, it.reason.as_deref().unwrap_or("not supported")));
    launch.map(|launch| format!("{}: {}", launch.short_name(), launch.reason)).or(of_call)
}

impl Tried {
    fn not_built(request: &str, error: &Error) -> Self {
        let release = Release {
            nvcc: request.to_owned(),
            reference: Outcome::NotBuilt,
            machine_code: Outcome::NotBuilt,
            verdict: None,
            blamed: Vec::new(),
            reason: Some(error.to_string()),
        };
        Self { release, nvcc: None, is_undefined: false, output: None }
    }
}

impl Search<'_> {
    fn run(&self, built: &Built, shows_reference: bool) -> Result<(Report, Vec<u8>), Error> {
        let path = built.scratch_file("output");
        let output = File::create(&path).map_err(Error::io("cannot write", &path))?;
        let mut command = built.command();
        command.args(self.arguments).stdin(Stdio::null()).stdout(output).stderr(Stdio::null());
        let report = built.run(command, &Options { shows_reference, ..self.options.clone() })?;
        if self.options.settings.limits.cancellation.is_cancelled() {
            return Err(warpscope_check::Error::Cancelled.into());
        }
        Ok((report, fs::read(&path).map_err(Error::io("cannot read", path))?))
    }

    fn try_release(&self, source: &Source, nvcc: Nvcc) -> Result<Tried, Error> {
        let built =
            Built::new(source, &nvcc, self.toolchain, &self.options.settings.limits.cancellation)?;
        let (on_reference, output) = self.run(&built, true)?;
        let (on_machine, machine_output) = self.run(&built, false)?;
        // Without PTX the program gets the machine code's values, which say nothing of the front end.
        let is_checked = |launch: &LaunchRecord| launch.verdict.is_some();
        let has_ptx =
            !self.options.kernels.is_empty() || on_reference.events.launches.iter().all(is_checked);
        let release = Release {
            nvcc: nvcc.version().to_owned(),
            reference: if has_ptx { outcome(&on_reference, false) } else { Outcome::Undecided },
            machine_code: outcome(&on_machine, true),
            verdict: on_machine.verdict.max(on_reference.verdict),
            blamed: Vec::new(),
            reason: reason(&on_machine).or_else(|| reason(&on_reference)),
        };
        Ok(Tried {
            release,
            nvcc: Some(nvcc),
            output: (output == machine_output).then_some(output),
            is_undefined: on_reference.verdict == Some(Verdict::Undefined),
        })
    }

    /// The first flag with which a stage of this release is right.
    fn avoiding_flag(&self, stage: Stage, bad: &Tried) -> Result<Option<String>, Error> {
        let Some(nvcc) = &bad.nvcc else { return Ok(None) };
        let flags = if stage == Stage::FrontEnd { &FRONT_END_FLAGS[..] } else { &PTXAS_FLAGS };
        for flag in flags {
            match self.try_release(&self.source.with_flags(flag.split(' ')), nvcc.clone()) {
                Ok(tried) if tried.release.is_good(stage) && !tried.is_undefined => {
                    return Ok(Some(flag.to_string()));
                }
                Err(error) if !is_of_one_release(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(None)
    }

    fn conclude(&self, tried: &[Tried]) -> Result<SourceBisected, Error> {
        let mut releases: Vec<_> = tried.iter().map(|one| one.release.clone()).collect();
        let mut blames = Vec::new();
        for stage in [Stage::FrontEnd, Stage::Ptxas] {
            let newest = tried.iter().rfind(|one| one.release.is_bad(stage));
            let Some((mut blame, newest)) = Blame::of(stage, &releases).zip(newest) else {
                continue;
            };
            let is_never_right =
                stage == Stage::FrontEnd && !releases.iter().any(|it| it.is_good(stage));
            if is_never_right && newest.is_undefined {
                continue;
            }
            blame.flag = self.avoiding_flag(stage, newest)?;
            if is_never_right && blame.flag.is_none() {
                continue;
            }
            for release in releases.iter_mut().filter(|release| release.is_bad(stage)) {
                release.blamed.push(stage);
            }
            blames.push(blame);
        }
        let (conclusion, summary) = match &blames[..] {
            [] => without_blame(&releases, change_of_output(tried)),
            blames => {
                (Conclusion::Failed, Vec::from_iter(blames.iter().map(Blame::to_string)).join("; "))
            }
        };
        Ok(SourceBisected { releases, blames, summary, conclusion })
    }
}

/// The first release with which the program prints something else than with the one before.
fn change_of_output(tried: &[Tried]) -> Option<&str> {
    let steady: Vec<_> = tried.iter().filter(|one| one.output.is_some()).collect();
    let change = steady.windows(2).find(|pair| pair[0].output != pair[1].output)?;
    Some(&change[1].release.nvcc)
}

fn without_blame(releases: &[Release], changed_output: Option<&str>) -> (Conclusion, String) {
    let built = || releases.iter().filter(|release| release.reference != Outcome::NotBuilt);
    let reason = built().rev().find_map(|release| release.reason.as_ref());
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    let is_agreed = built().all(|release| release.verdict == Some(Verdict::Agree));
    let is_own =
        built().all(|it| it.reference == Outcome::Fails || it.verdict == Some(Verdict::Undefined));
    let passes_on_reference = built().all(|release| release.reference == Outcome::Passes);
    let summary = if is_own {
        "the program is at fault, unless all releases share a fault: with each it fails on the reference, or is undefined"
    } else if built().all(|release| release.verdict.is_none()) {
        "no launch was checked, so no stage can be blamed"
    } else if !is_agreed || !passes_on_reference {
        "no stage can be blamed, since some checks could not decide"
    } else if built().any(|release| release.machine_code == Outcome::Fails) {
        "the program is at fault: it fails on results that PTX allows, such as fused multiplications"
    } else if let Some(release) = changed_output {
        &format!(
            "the program's output changes with {release}, but it always exits with status 0; make it fail when it is wrong"
        )
    } else {
        let summary = "the program exits with status 0 with every release, and every launch agrees";
        return (Conclusion::Passed, summary.into());
    };
    (Conclusion::Undecided, format!("{summary}{reason}"))
}
