//! Child processes with a time limit.

use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use tempfile::TempDir;
use warpscope_launch::Cancellation;

use crate::Error;

/// How soon a time limit or a cancellation is noticed.
const PATIENCE: Duration = Duration::from_millis(50);

pub struct Finished {
    /// `None` when the time ran out.
    pub status: Option<ExitStatus>,
    pub stdout: String,
    pub stderr: String,
}

pub fn run(
    command: &mut Command,
    limit: Duration,
    cancellation: &Cancellation,
) -> Result<Finished, Error> {
    let program = PathBuf::from(command.get_program());
    // NVIDIA's tools spend a fifth of their time growing the heap a page at a time.
    if std::env::var_os("GLIBC_TUNABLES").is_none() {
        let tunables = ["hugetlb=1", "top_pad=8388608", "tcache_count=1000"];
        command.env("GLIBC_TUNABLES", tunables.map(|it| format!("glibc.malloc.{it}")).join(":"));
    }
    let finished =
        capture(command, limit, cancellation).map_err(Error::io("cannot run", &program))?;
    // SIGHUP, SIGINT, SIGKILL and SIGTERM come from outside; a crash raises none of them.
    if matches!(finished.status.and_then(signal), Some(1 | 2 | 9 | 15))
        || cancellation.is_cancelled()
    {
        return Err(Error::Interrupted { program });
    }
    Ok(finished)
}

/// The standard output of a command that is expected to succeed.
pub fn output(command: &mut Command, limit: Duration) -> Result<String, Error> {
    let finished = run(command, limit, &Cancellation::default())?;
    let message = match finished.status {
        Some(status) if status.success() => return Ok(finished.stdout),
        Some(status) => format!("{status}\n{}", finished.stderr.trim()),
        None => format!("no answer in {} seconds", limit.as_secs()),
    };
    Err(Error::Failed { program: command.get_program().into(), message })
}

pub fn scratch_folder() -> Result<TempDir, Error> {
    TempDir::with_prefix("warpscope-").map_err(Error::io("cannot write in", std::env::temp_dir()))
}

fn capture(
    command: &mut Command,
    limit: Duration,
    cancellation: &Cancellation,
) -> io::Result<Finished> {
    let mut errors = tempfile::tempfile()?;
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(errors.try_clone()?);
    let mut child = command.spawn()?;
    let pipe = child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?;
    // The pipe closes when the child ends, so waiting on it adds no delay.
    let (sender, receiver) = mpsc::channel();
    std::thread::spawn(move || sender.send(read_text(pipe)));
    let started = Instant::now();
    let is_awaited = |_: &_| started.elapsed() < limit && !cancellation.is_cancelled();
    let waits = std::iter::repeat(PATIENCE).take_while(is_awaited);
    let Some(stdout) = waits.filter_map(|wait| receiver.recv_timeout(wait).ok()).next() else {
        child.kill()?;
        child.wait()?;
        return Ok(Finished { status: None, stdout: String::new(), stderr: String::new() });
    };
    let status = Some(child.wait()?);
    errors.rewind()?;
    Ok(Finished { status, stdout: stdout?, stderr: read_text(errors)? })
}

fn read_text(mut source: impl Read) -> io::Result<String> {
    let mut bytes = Vec::new();
    source.read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(unix)]
fn signal(status: ExitStatus) -> Option<i32> {
    std::os::unix::process::ExitStatusExt::signal(&status)
}

#[cfg(not(unix))]
fn signal(_: ExitStatus) -> Option<i32> {
    None
}
