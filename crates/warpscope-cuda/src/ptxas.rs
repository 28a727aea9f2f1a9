//! Compiles PTX, and tells a refusal from a crash.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use warpscope_launch::Cancellation;

use crate::{Error, process};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Ptxas {
    path: PathBuf,
    version: String,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompileOptions {
    pub arch: String,
    /// 0 to 3.
    pub opt: u8,
    /// The one kernel to compile, in place of all.
    pub entry: Option<String>,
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
}

impl CompileOptions {
    pub fn new(arch: impl Into<String>, opt: u8) -> Self {
        Self {
            arch: arch.into(),
            opt,
            entry: None,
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
        let folder = process::scratch_folder()?;
        let [source, cubin] = ["input.ptx", "output.cubin"].map(|name| folder.path().join(name));
        // ptxas refuses a byte-order mark, and any other character past ASCII, even in a comment.
        let ascii = ptx.replace(|c: char| !c.is_ascii() || c == '\0', " ");
        fs::write(&source, ascii).map_err(Error::io("cannot write", &source))?;
        let mut command = Command::new(&self.path);
        command.current_dir(folder.path()).args(["input.ptx", "-o", "output.cubin"]);
        command.arg(format!("-arch={}", options.arch)).arg(format!("-O{}", options.opt));
        command.args(options.entry.as_ref().map(|name| format!("--entry={name}")));
        let finished = process::run(&mut command, options.time_limit, &options.cancellation)?;
        let Some(status) = finished.status else {
            return Ok(Err(CompileFailure::TimedOut(options.time_limit)));
        };
        if status.success() {
            return fs::read(&cubin).map(Ok).map_err(Error::io("cannot read", &cubin));
        }
        let said = finished.stderr + &finished.stdout;
        if ["output file", "No space left", "Memory allocation failure"]
            .iter()
            .any(|it| said.contains(it))
        {
            return Err(Error::Failed { program: self.path.clone(), message: said.trim().into() });
        }
        Ok(Err(classify(status, said.trim())))
    }
}

/// A refusal is a diagnostic about the source; whatever else ends ptxas is its own fault.
fn classify(status: ExitStatus, said: &str) -> CompileFailure {
    let lower = said.to_ascii_lowercase();
    let is_internal =
        ["internal error", "internal compiler error", "segmentation fault", "assertion"]
            .iter()
            .any(|sign| lower.contains(sign));
    // 255 is how ptxas reports an error, and a wrapping shell reports a signal as 128 and more.
    let is_orderly = matches!(status.code(), Some(1..=127 | 255 | -1));
    match (is_orderly, is_internal || said.is_empty()) {
        (true, false) => CompileFailure::Refused(said.to_owned()),
        _ => CompileFailure::Crashed(format!("{status}\n{said}").trim().to_owned()),
    }
}
