//! What is known of a kernel before it runs, apart from its operations.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};
use warpscope_launch::{Place, SourceLine};

use crate::isa::{MAX_INPUTS, Semantics};
use crate::layout::Placed;
use crate::race::Scope;
use crate::report::Doubt;
use crate::value::Cause;

/// An index into a frame, which holds registers and constants alike.
pub(crate) type Register = u32;

pub(crate) const ZERO: Register = 0;
pub(crate) const SINK: Destination = Destination { register: 1, mask: 0 };
pub(crate) const CARRY: Destination = Destination { register: 2, mask: 1 };

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Destination {
    pub register: Register,
    /// The bits that the register has.
    pub mask: u64,
}

#[derive(Default)]
pub(crate) struct Kernel {
    pub name: String,
    /// For each operation.
    pub sites: Vec<Site>,
    /// The number of the first site among those of all the device's kernels.
    pub first_site: u32,
    pub files: Arc<FxHashMap<u32, String>>,
    /// The kernel's own comes first.
    pub routines: Vec<Routine>,
    /// The routine at each function address that a call can reach, or why there is none.
    pub callees: FxHashMap<u64, Result<usize, String>>,
    pub parameters: Vec<Placed>,
    /// In the order of their addresses. Dynamic shared memory comes last, and has no size yet.
    pub shared: Vec<Placed>,
    /// The one among those that the driver reserves for libraries, and fills with zeros.
    pub reserved_shared: Option<usize>,
    pub required_block: Option<[u64; 3]>,
    pub required_cluster: Option<[u64; 3]>,
    pub most_threads: Option<u64>,
    pub has_barriers: bool,
    /// Whether anything can acquire what a strong write releases.
    pub has_strong_reads: bool,
    /// Whether any instruction has the scope of a block, and of a cluster. Two threads synchronise
    /// in the narrower of their scopes, so nothing needs releasing to one that is never named.
    pub names_block: bool,
    pub names_cluster: bool,
    /// By operation.
    pub quiet_operations: FxHashMap<u32, Quiet>,
    /// The butterfly shuffles and all that is computed from them, in the order of the text.
    pub steps: Vec<Step>,
    /// The atomics whose results nothing reads.
    pub unawaited: FxHashSet<u32>,
    /// For each barrier that is the last thing before paths meet, the operations that follow it.
    pub behind_barrier: FxHashMap<u32, Vec<bool>>,
}

pub(crate) struct Compute {
    pub inputs: [Register; MAX_INPUTS],
    /// For each input, the first that is the same register.
    pub twins: [u8; MAX_INPUTS],
    pub output: Destination,
    pub second: Destination,
    pub semantics: Semantics,
}

pub(crate) struct Step {
    pub derivation: Derivation,
    pub inputs: [Traced; MAX_INPUTS],
    pub output: Destination,
}

pub(crate) enum Derivation {
    /// Its inputs are the value and the distance.
    Butterfly,
    Computed(Arc<Compute>),
}

/// A register, and the last of the kernel's steps that writes it before it is read.
#[derive(Clone, Copy)]
pub(crate) struct Traced {
    pub register: Register,
    pub step: Option<usize>,
}

/// An effect that no other warp can notice.
pub(crate) enum Quiet {
    /// A weak load.
    Load(Vec<Destination>),
    LocalStore,
    /// A shuffle, a vote or the like.
    Exchange([Destination; 2]),
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Site {
    pub line: u32,
    /// The file index and line in the user's source.
    pub source: Option<(u32, u32)>,
}

#[derive(Default)]
pub(crate) struct Routine {
    pub entry: u32,
    pub registers: usize,
    pub constants: Vec<(Register, u64)>,
    /// The registers whose values are known only once a warp calls the routine.
    pub bindings: Vec<(Register, Binding)>,
    /// The address of each is its offset in a thread's frame. The first holds every `.param`.
    pub locals: Vec<Placed>,
    pub frame_bytes: usize,
    pub parameters: Vec<Passed>,
    pub results: Vec<Passed>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Binding {
    /// The address of one of the routine's local variables.
    Local(usize),
    /// The address of one of the kernel's shared variables, or of dynamic shared memory.
    Shared(Option<usize>),
    /// An index or a size along one axis.
    Index(Level, usize),
    Size(Level, usize),
    ClusterRank,
    ClusterBlocks,
    IsExplicitCluster,
    Lane,
    /// The lanes below, at and above this one, each included or not.
    Lanes([bool; 3]),
    DynamicSharedBytes,
    /// The half of the grid workspace's address that starts at this bit.
    Workspace(u32),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Level {
    ThreadInBlock,
    BlockInCluster,
    BlockInGrid,
    ClusterInGrid,
}

/// Where an argument or a result of a call is kept.
#[derive(Clone, Copy)]
pub(crate) enum Passed {
    /// A vector, or a 128-bit register, is `count` registers in a row.
    Registers {
        first: Destination,
        count: u32,
    },
    Param {
        offset: usize,
        size: usize,
    },
}

/// Every kernel that a device has lowered, so that a cause can outlive its launch.
#[derive(Default)]
pub(crate) struct Sites(Vec<Arc<Kernel>>);

impl Kernel {
    /// The scopes within `widest` in which threads can synchronise.
    pub fn scopes(&self, widest: Scope) -> impl Iterator<Item = Scope> {
        let is_named = [self.names_block, self.names_cluster, true];
        widest.and_narrower().filter(move |&scope| is_named[scope as usize])
    }

    pub fn place(&self, operation: u32) -> Place {
        let site = self.sites.get(operation as usize).copied().unwrap_or_default();
        let mut place = Place::default();
        place.line = Some(site.line).filter(|&line| line != 0);
        place.source = site
            .source
            .and_then(|(file, line)| Some(SourceLine::new(self.files.get(&file)?, line)));
        place
    }
}

impl Sites {
    pub fn count(&self) -> u32 {
        self.0.last().map_or(0, |kernel| kernel.first_site + kernel.sites.len() as u32)
    }

    pub fn add(&mut self, kernel: Arc<Kernel>) {
        self.0.push(kernel);
    }

    pub fn place(&self, site: u32) -> Place {
        let earlier = &self.0[..self.0.partition_point(|kernel| kernel.first_site <= site)];
        earlier.last().map_or_else(Place::default, |kernel| kernel.place(site - kernel.first_site))
    }

    pub fn doubt(&self, cause: Cause) -> Doubt {
        Doubt { reason: cause.flaw().describe(), place: self.place(cause.site()) }
    }
}
