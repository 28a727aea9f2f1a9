//! Generates and checks programs on all cores, and keeps one finding for each distinct fault.

mod file;
mod front_end;
mod hunt;
mod merge;
mod plan;
mod repeats;
mod run;
mod schedule;
mod sort;
mod source;
mod state;
mod summary;

use std::fs::{self, File, TryLockError};
use std::path::Path;
use std::time::Instant;

pub use plan::{Campaign, Plan};
use run::Run;
use schedule::{Pace, Work};
use sort::Pool;
pub use summary::{Summary, Tally};
use warpscope_check::Error;

impl Campaign {
    /// Resumes whatever the folder holds, and runs until the count or the time is reached, or the
    /// cancellation in its settings comes. Work that is cut short, by that or by an error, leaves
    /// no result, so the next run does it again.
    pub fn run(&self, progress: &(dyn Fn(&Summary) + Sync)) -> Result<Summary, Error> {
        if self.shard.0 >= self.shard.1 || self.ptxas.is_empty() {
            return Err(Error::Request(
                "a campaign needs a ptxas, and a shard below the number of shards".into(),
            ));
        }
        let _lock = lock(&self.folder)?;
        let run = Run::open(self, progress)?;
        std::thread::scope(|scope| {
            for _ in 0..self.jobs.max(1) {
                let worker = || work(&run).unwrap_or_else(|error| run.fail(error));
                if let Err(cause) = std::thread::Builder::new().spawn_scoped(scope, worker) {
                    run.fail(Error::Machine(format!("cannot start a thread: {cause}")));
                }
            }
        });
        run.finish()
    }
}

fn work(run: &Run) -> Result<(), Error> {
    let mut oracle = run.oracle();
    let mut pool = Pool::new();
    let mut pace = Pace::default();
    while let Some(work) = run.take_work(pool.len(), &pace) {
        let (started, shrinking) = (Instant::now(), pool.len());
        match &work {
            Work::Hunt(batch) => run.hunt(&mut oracle, batch)?,
            Work::Admit(seeds) => run.admit(&mut oracle, seeds, &mut pool)?,
            Work::Revisit(seed) => run.admit(&mut oracle, &[*seed], &mut pool)?,
            Work::Shrink => run.shrink(&mut oracle, &mut pool)?,
        }
        pace.account(&work, shrinking, started.elapsed());
    }
    Ok(())
}

fn lock(folder: &Path) -> Result<File, Error> {
    let open = |()| File::options().append(true).create(true).open(folder.join(".lock"));
    let file = fs::create_dir_all(folder).and_then(open);
    let file = file.map_err(warpscope_files::Error::writing(folder))?;
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => {
            Err(Error::Request(format!("another campaign is running in {}", folder.display())))
        }
        // Some network file systems have no locks.
        _ => Ok(file),
    }
}
