//! What a launch must give, according to the reference interpreter.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use warpscope_interp::{Details, Reference as Interpreter};
use warpscope_launch::{Completion, Control, Device, Geometry, Launch, Stop, StopKind};

use super::memory::{Output, Patch};
use super::stage::{Holder, Layout, Region, Staged, regions};
use crate::error::settled;
use crate::{Case, Error, Limits};

/// Even the shortest kernel takes minutes with more, so they need a limit on steps to be given.
const MOST_THREADS: u64 = 1 << 28;

/// A run of the reference that came to its end.
pub struct Expected {
    device: Mutex<Interpreter>,
    pub(crate) completion: Completion<Details>,
    pub(crate) patches: Vec<Patch>,
    pub(crate) regions: Vec<Region>,
}

/// What the reference made of a case.
pub type Reference = Result<Expected, Stop>;

pub(crate) fn admit(geometry: &Geometry, limits: &Limits) -> Result<(), Stop> {
    let threads = geometry.threads();
    let most = limits.steps.unwrap_or(MOST_THREADS);
    if threads > most {
        let message = format!("{threads} threads are past the limit of {most}; see --max-steps");
        return Err(Stop::new(StopKind::Limit, message));
    }
    Ok(())
}

fn run(
    mut device: Interpreter,
    case: &Case,
    layout: Layout,
    control: &Control,
) -> Result<Expected, Stop> {
    let Case { module, launch } = case;
    let code = Arc::new(module.isolate(&launch.kernel));
    let staged = Staged::new(&mut device, code, launch, &layout)?;
    let completion = staged.launch(&mut device, launch, control)?;
    if let Some(stop) = &completion.details.undefined_store {
        return Err(stop.clone());
    }
    let patches = staged.read(&mut device, &completion.written, &[])?;
    let regions = regions(launch, module, &layout, &device.variables(staged.module));
    Ok(Expected { device: Mutex::new(device), completion, patches, regions })
}

fn layout_of(case: &Case) -> Layout {
    Layout::new(&case.launch, Some(&case.module))
}

pub fn interpret(case: &Case, limits: &Limits) -> Result<Reference, Error> {
    let run = |()| run(Interpreter::new(), case, layout_of(case), &limits.control());
    settled(admit(&case.launch.geometry, limits).and_then(run))
}

/// With everything at another address that the machine code had at another address.
pub(crate) fn interpret_relocated(
    case: &Case,
    limits: &Limits,
    moves_buffers: bool,
) -> Result<Reference, Error> {
    let layout = layout_of(case).relocated(&case.launch, moves_buffers);
    settled(run(Interpreter::relocated(), case, layout, &limits.control()))
}

/// Records the steps of one thread, and which thread wrote each byte.
pub(crate) fn trace_reference(
    case: &Case,
    limits: &Limits,
    thread: u64,
) -> Result<Reference, Error> {
    let control = Control { traced_thread: Some(thread), ..limits.control() };
    settled(run(Interpreter::new(), case, layout_of(case), &control))
}

/// The index in the launch of the thread that stores a byte last.
pub(crate) fn writer_of(
    case: &Case,
    holder: &Holder,
    offset: usize,
    limits: &Limits,
) -> Result<Option<u64>, Error> {
    let Ok(expected) = trace_reference(case, limits, u64::MAX)? else { return Ok(None) };
    Ok(expected.address(holder, offset).and_then(|address| expected.device().writer(address)))
}

impl Expected {
    pub(crate) fn address(&self, holder: &Holder, offset: usize) -> Option<u64> {
        let region = self.regions.iter().find(|region| region.holder == *holder)?;
        Some(region.addresses.start + offset as u64)
    }

    pub(crate) fn device(&self) -> MutexGuard<'_, Interpreter> {
        self.device.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn written(&self) -> &[Range<u64>] {
        &self.completion.written
    }

    /// How many threads are the last to store some byte. The run must have been traced.
    pub(crate) fn last_writers(&self) -> usize {
        let device = self.device();
        let addresses = self.written().iter().cloned().flatten();
        BTreeSet::from_iter(addresses.filter_map(|address| device.writer(address))).len()
    }

    /// The instructions that all threads executed.
    pub fn steps(&self) -> u64 {
        self.completion.steps.unwrap_or_default()
    }

    /// What the result depends on that another lawful run need not repeat.
    pub(crate) fn doubts(&self) -> Vec<String> {
        let device = self.device();
        let doubts = self.written().iter().flat_map(|range| device.doubts(range.clone()));
        let distinct: BTreeSet<_> =
            doubts.map(|it| format!("{} ({})", it.reason, it.place)).collect();
        distinct.into_iter().collect()
    }

    /// The `out` and `inout` buffers of the launch that this was made from.
    pub fn outputs(&self, launch: &Launch) -> Vec<Output> {
        Layout::new(launch, None).outputs(launch, &self.patches)
    }
}
