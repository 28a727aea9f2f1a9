//! What every executor looks like from outside.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::{Cancellation, Geometry, Stop};

/// Memory that outlives a launch, modules that are loaded once, and launches.
///
/// Addresses are plain numbers, so pointers may alias, point into the middle of an allocation, or
/// lie inside other allocations. A call that names memory outside one live allocation stops with
/// [`StopKind::BadLaunch`](crate::StopKind::BadLaunch).
pub trait Device {
    /// What a module is loaded from.
    type Code;
    /// What this kind of device knows about a launch, beyond [`Completion`].
    type Details;

    /// The address of the new allocation, whose bytes start unwritten. The CPU devices give the
    /// address that is asked for; a GPU chooses its own.
    fn allocate(&mut self, allocation: &Allocation) -> Result<u64, Stop>;

    fn free(&mut self, address: u64) -> Result<(), Stop>;

    fn write(&mut self, address: u64, bytes: &[u8]) -> Result<(), Stop>;

    fn read(&mut self, address: u64, bytes: &mut [u8]) -> Result<(), Stop>;

    /// Copies within the device, as `memmove` does. Unwritten bytes stay unwritten.
    fn copy(&mut self, to: u64, from: u64, size_bytes: u64) -> Result<(), Stop>;

    /// Makes each `.global` and `.const` variable an initialised allocation, at the address that
    /// `place` gives for its name and size, so that two devices can agree on where it lies.
    fn load(
        &mut self,
        code: Self::Code,
        place: &mut dyn FnMut(&str, u64) -> u64,
    ) -> Result<ModuleId, Stop>;

    fn variables(&self, module: ModuleId) -> Vec<Variable>;

    /// Runs a kernel to its end. After a stop, what the kernel could write is unspecified, and the
    /// device is still usable.
    fn launch(
        &mut self,
        dispatch: &Dispatch,
        control: &Control,
    ) -> Result<Completion<Self::Details>, Stop>;
}

/// Allocations end below this, as those of a host process do. What an executor places for itself,
/// such as the windows of generic addresses, functions and the heap of `malloc`, lies above.
pub const ADDRESS_LIMIT: u64 = 1 << 47;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocation {
    /// What messages call it, such as `the buffer of out`.
    pub name: String,
    /// It has any alignment, and may touch its neighbours.
    pub address: u64,
    pub size_bytes: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ModuleId(pub usize);

/// A `.global` or `.const` variable of a loaded module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Variable {
    pub name: String,
    pub address: u64,
    pub size_bytes: u64,
}

/// One launch on a device that already holds the module and the data.
#[derive(Clone, Copy, Debug)]
pub struct Dispatch<'a> {
    pub module: ModuleId,
    pub kernel: &'a str,
    pub geometry: Geometry,
    /// The bytes of each parameter, in order.
    pub arguments: &'a [Vec<u8>],
}

/// How a launch is limited and watched.
#[derive(Clone, Debug)]
pub struct Control {
    /// The most instructions that all threads together may execute.
    pub step_limit: u64,
    /// The most instructions that the warps of one block may issue. It is this that ends an endless
    /// loop in seconds, while a large grid still runs.
    pub block_step_limit: u64,
    /// Records the steps of the thread with this index in the whole launch.
    pub traced_thread: Option<u64>,
    pub branch_order: BranchOrder,
    pub cancellation: Cancellation,
    pub progress: Progress,
}

/// Which lanes of a warp the emulator runs first when they part. A GPU may take either.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum BranchOrder {
    #[default]
    FallThroughFirst,
    TakenFirst,
}

/// Counts blocks, for another thread to show. Clones share the counts.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    expected: AtomicU64,
    finished: AtomicU64,
}

/// A launch that ran to its end.
#[derive(Clone, Debug)]
pub struct Completion<Details> {
    /// The instructions that all threads executed. A GPU does not count them.
    pub steps: Option<u64>,
    /// The most instructions that the warps of any one block issued.
    pub most_block_steps: Option<u64>,
    /// Sorted ranges, each inside one allocation, that cover every byte stored to. They may cover
    /// more, but only of allocations that were stored to.
    pub written: Vec<Range<u64>>,
    /// The addresses of the allocations that were read or written, sorted.
    pub touched: Vec<u64>,
    /// What `printf` wrote, with each thread's calls in their order.
    pub printed: Vec<Printed>,
    pub details: Details,
}

/// What one call to `malloc` gave.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapBlock {
    /// The index of the thread in the whole launch.
    pub thread: u64,
    pub address: u64,
    pub size_bytes: u64,
}

/// The text of one call to `printf`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Printed {
    /// The index of the thread in the whole launch, if it is known.
    pub thread: Option<u64>,
    pub text: String,
    /// False if the device knows that another lawful run may print something else.
    pub is_fixed: bool,
}

impl Control {
    /// Above the 4e9 steps of a tiled 1024-cubed product, and minutes of work at most.
    pub const DEFAULT_STEP_LIMIT: u64 = 100_000_000_000;
    /// A few seconds of work.
    pub const DEFAULT_BLOCK_STEP_LIMIT: u64 = 100_000_000;
}

impl Default for Control {
    fn default() -> Self {
        Self {
            step_limit: Self::DEFAULT_STEP_LIMIT,
            block_step_limit: Self::DEFAULT_BLOCK_STEP_LIMIT,
            traced_thread: None,
            branch_order: BranchOrder::default(),
            cancellation: Cancellation::default(),
            progress: Progress::default(),
        }
    }
}

impl Progress {
    /// A device calls this as a launch starts.
    pub fn expect_blocks(&self, count: u64) {
        self.0.expected.fetch_add(count, Relaxed);
    }

    pub fn finish_blocks(&self, count: u64) {
        self.0.finished.fetch_add(count, Relaxed);
    }

    pub fn expected_blocks(&self) -> u64 {
        self.0.expected.load(Relaxed)
    }

    pub fn finished_blocks(&self) -> u64 {
        self.0.finished.load(Relaxed)
    }
}
