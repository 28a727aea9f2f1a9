//! Compiles PTX, and tells a refusal from a crash.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::Duration;

use warpscope_launch::{Cancellation, Target};

use crate::process::{self, Limits, Scratch};
use crate::{Error, cubin};

const SOURCE: &str = "input.ptx";
const CUBIN: &str = "output.cubin";

const ALLOCATION_FAILURE: &str = "memory allocation failure";
/// What ptxas, its libraries and the loader say when the machine fails them.
const SIGNS_OF_MACHINE: [&str; 9] = [
    ALLOCATION_FAILURE,
    "cannot allocate memory",
    "out of memory",
    "could not be opened",
    "failed to write",
    "no space left",
    "quota exceeded",
    "resource temporarily unavailable",
    "error while loading shared libraries",
];
const SIGNS_OF_CRASH: [&str; 5] = [
    "internal error",
    "internal compiler error",
    "assertion failure",
    "assertion failed",
    "segmentation fault",
];
const SIGNS_OF_REFUSAL: [&str; 2] = ["error", "fatal"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ptxas {
    path: PathBuf,
    version: String,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompileOptions {
    pub target: Target,
    /// 0 to 3.
    pub opt: u8,
    /// The one kernel to compile, in place of all.
    pub entry: Option<String>,
    /// More flags for ptxas, such as `--maxrregcount=32`.
    pub flags: Vec<String>,
    pub time_limit: Duration,
    pub cancellation: Cancellation,
}

/// ptxas ran, and gave no code.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CompileFailure {
    #[error("ptxas refused the source: {0}")]
    Refused(String),
    #[error("ptxas crashed: {0}")]
    Crashed(String),
    #[error("ptxas did not finish in {} seconds", .0.as_secs())]
    TimedOut(Duration),
    #[error("ptxas cannot allocate what it wants for this source, though it can for another")]
    Insatiable,
}

impl CompileOptions {
    pub fn new(target: Target, opt: u8) -> Self {
        Self {
            target,
            opt,
            entry: None,
            flags: Vec::new(),
            time_limit: Duration::from_secs(120),
            cancellation: Cancellation::default(),
        }
    }
}

impl Ptxas {
    pub(crate) fn new(path: PathBuf, version: String) -> Self {
        Self { path, version }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Such as `13.2.78`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The cubin, or what ptxas did instead. The outer error is the machine's, not the source's.
    pub fn compile(
        &self,
        ptx: &str,
        options: &CompileOptions,
    ) -> Result<Result<Vec<u8>, CompileFailure>, Error> {
        let compiled = self.attempt(ptx, options);
        // A few sources make it ask for an absurd amount at once, on any machine.
        let is_insatiable = lacks_memory(&compiled)
            && process::check_limits_after_crash(&self.path).is_ok()
            && self.compiles_empty_kernel(options)
            && lacks_memory(&self.attempt(ptx, options));
        if is_insatiable { Ok(Err(CompileFailure::Insatiable)) } else { compiled }
    }

    fn compiles_empty_kernel(&self, options: &CompileOptions) -> bool {
        let target = options.target;
        let (major, minor) = target.first_ptx_version();
        let ptx =
            format!(".version {major}.{minor}\n.target {target}\n.entry empty() {{ ret; }}\n");
        matches!(self.attempt(&ptx, &CompileOptions { entry: None, ..options.clone() }), Ok(Ok(_)))
    }

    fn attempt(
        &self,
        ptx: &str,
        options: &CompileOptions,
    ) -> Result<Result<Vec<u8>, CompileFailure>, Error> {
        let scratch = Scratch::new()?;
        // ptxas refuses a byte-order mark, and any other character past ASCII, even in a comment.
        scratch.write(SOURCE, ptx.replace(|c: char| !c.is_ascii() || c == '\0', " "))?;
        let mut command = scratch.command(&self.path);
        command.args([SOURCE, "-o", CUBIN]);
        command.arg(format!("-arch={}", options.target)).arg(format!("-O{}", options.opt));
        command.args(options.entry.as_ref().map(|name| format!("--entry={name}")));
        command.args(&options.flags);
        let limits = Limits::new(options.time_limit, &options.cancellation);
        let Some(finished) = scratch.run(&mut command, &limits)? else {
            return Ok(Err(CompileFailure::TimedOut(options.time_limit)));
        };
        if !finished.status.success() {
            let said = finished.stderr + &finished.stdout;
            return self.classify(finished.status, said.trim()).map(Err);
        }
        let written = fs::read(scratch.path().join(CUBIN));
        match written.map_err(|cause| self.failed(format!("it left no cubin: {cause}")))? {
            bytes if cubin::is_whole(&bytes) => Ok(Ok(bytes)),
            bytes => Err(self.failed(format!(
                "the {} bytes that it wrote are not a whole cubin; is {} full?",
                bytes.len(),
                std::env::temp_dir().display()
            ))),
        }
    }

    /// A refusal is a diagnostic about the source, and a crash is a fault inside ptxas. Any other
    /// failure is that of this machine, or of a broken installation.
    fn classify(&self, status: ExitStatus, said: &str) -> Result<CompileFailure, Error> {
        let own_words = without_quotations(said).to_ascii_lowercase();
        let shows = |signs: &[&str]| signs.iter().any(|sign| own_words.contains(sign));
        let account = format!("{status}\n{said}").trim().to_owned();
        // A shell that cannot find or start a program ends with one of these.
        let never_ran = matches!(status.code(), Some(126 | 127));
        if never_ran || shows(&SIGNS_OF_MACHINE) || said.contains("instance of 'std::bad_alloc'") {
            Err(self.failed(account))
        } else if shows(&["unsupported .version"]) {
            // ptxas 12.0 dies of SIGSEGV after it has said this.
            Ok(CompileFailure::Refused(said.to_owned()))
        } else if process::is_crash(status) || shows(&SIGNS_OF_CRASH) {
            process::check_limits_after_crash(&self.path)?;
            Ok(CompileFailure::Crashed(account))
        } else if shows(&SIGNS_OF_REFUSAL) {
            Ok(CompileFailure::Refused(said.to_owned()))
        } else {
            Err(self.failed(account))
        }
    }

    fn failed(&self, message: String) -> Error {
        Error::Failed { program: self.path.clone(), message }
    }
}

fn lacks_memory<T>(compiled: &Result<T, Error>) -> bool {
    matches!(compiled, Err(Error::Failed { message, .. })
        if message.to_ascii_lowercase().contains(ALLOCATION_FAILURE))
}

/// ptxas puts whatever it takes from the source between single quotes.
fn without_quotations(said: &str) -> String {
    let own_words = said.lines().flat_map(|line| line.split('\'').step_by(2));
    own_words.collect::<Vec<_>>().join("\n")
}
