//! What all the blocks of one run of a launch share.

use rustc_hash::FxHashMap;
use warpscope_launch::{Control, HeapBlock, Printed, Stop, StopKind};

use super::warp::Frame;
use super::watch::Watch;
use crate::grid::Grid;
use crate::kernel::{Kernel, Sites};
use crate::layout::Layout;
use crate::memory::{GlobalMemory, Region, Storage};
use crate::race::{Clock, Detector, Race};
use crate::report::Step;
use crate::value::Cause;

/// What does not change during a launch.
#[derive(Clone, Copy)]
pub(crate) struct Setting<'r> {
    pub kernel: &'r Kernel,
    pub sites: &'r Sites,
    pub grid: Grid,
    pub layout: Layout,
    /// The global address of each `.const` variable of the module.
    pub constants: &'r [u64],
    pub arguments: &'r [Vec<u8>],
    pub control: &'r Control,
}

/// Counts of the stores that changed something, by which a spinning thread is told from a stuck one.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Changes {
    pub global: u64,
    pub in_cluster: u64,
}

pub(crate) struct Run<'r> {
    pub setting: Setting<'r>,
    pub global: &'r mut GlobalMemory,
    /// For each global allocation that has been touched, by its address.
    pub watches: FxHashMap<u64, Watch>,
    pub(super) parameters: Vec<Storage>,
    pub detector: Detector,
    /// By routine.
    pub spare_frames: Vec<Vec<Frame>>,
    /// The stores of threads that a proxy fence has covered, for bulk copies from global memory and
    /// for tensor maps. Any cluster may have made them.
    pub fenced_for_copies: Clock,
    pub fenced_for_maps: Clock,
    pub steps: u64,
    pub most_block_steps: u64,
    pub changes: Changes,
    pub local_changes: u64,
    /// Why the paths that threads took, and so all outputs, are in doubt.
    pub control_doubt: Cause,
    pub skips_loads: bool,
    pub reads_unwritten_memory: bool,
    pub trace: Vec<Step>,
    pub printed: Vec<Printed>,
    pub printed_bytes: usize,
    /// What `malloc` has given out, and what `free` has taken back, should the launch run again.
    pub allocated: Vec<HeapBlock>,
    pub freed: FxHashMap<u64, Region>,
}

impl<'r> Run<'r> {
    pub fn new(setting: Setting<'r>, global: &'r mut GlobalMemory, detector: Detector) -> Self {
        let parameters = setting.arguments.iter().map(|bytes| {
            let mut storage = Storage::new(bytes.len());
            storage.write(0, bytes);
            storage
        });
        Self {
            setting,
            global,
            watches: FxHashMap::default(),
            parameters: parameters.collect(),
            detector,
            spare_frames: setting.kernel.routines.iter().map(|_| Vec::new()).collect(),
            fenced_for_copies: Clock::default(),
            fenced_for_maps: Clock::default(),
            steps: 0,
            most_block_steps: 0,
            changes: Changes::default(),
            local_changes: 0,
            control_doubt: Cause::NONE,
            skips_loads: false,
            reads_unwritten_memory: false,
            trace: Vec::new(),
            printed: Vec::new(),
            printed_bytes: 0,
            allocated: Vec::new(),
            freed: FxHashMap::default(),
        }
    }

    pub fn stop(
        &self,
        kind: StopKind,
        operation: u32,
        (warp, lane): (u32, usize),
        message: String,
    ) -> Stop {
        let mut place = self.setting.kernel.place(operation);
        self.setting.grid.name_thread(&mut place, warp, lane);
        Stop::new(kind, message).at(place)
    }

    pub(super) fn race(&self, Race { access, other, is_out_of_scope }: Race) -> Stop {
        let Setting { kernel, grid, .. } = self.setting;
        let threads = grid.geometry.threads_per_block();
        let writer = grid.thread(other.warp, other.lane);
        let (block, thread) = (writer / threads, writer % threads);
        let place = kernel.place(other.operation);
        let mut message =
            format!("data race with a write by thread {thread} of block {block} at {place}");
        if access.is_asynchronous || other.is_asynchronous {
            message +=
                ": an asynchronous operation is one of the two, and a wait or a barrier is missing";
        } else if is_out_of_scope {
            message += ": the scope of the two does not include both threads";
        }
        let stop =
            self.stop(StopKind::Undefined, access.operation, (access.warp, access.lane), message);
        Stop::race(stop.message).at(*stop.place)
    }

    /// The fault of a thread that uses an undefined value as `what`.
    pub(super) fn misuse(&self, cause: Cause, what: &str, (warp, lane): (u32, usize)) -> Stop {
        if let Some(race) = self.detector.judge.race(cause) {
            let stop = self.race(race);
            let message = format!("{}, and {what} depends on what was read", stop.message);
            return Stop::race(message).at(*stop.place);
        }
        let mut place = self.setting.sites.place(cause.site());
        self.setting.grid.name_thread(&mut place, warp, lane);
        let message = format!("{what} depends on {}", cause.flaw().describe());
        Stop::new(StopKind::Undefined, message).at(place)
    }
}
