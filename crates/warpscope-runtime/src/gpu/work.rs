//! What a stream or a node of a graph can be asked to do.

use warpscope_launch::Geometry;

use super::handles::Handle;

#[derive(Clone)]
pub enum Work {
    Launch(KernelLaunch),
    Copy(Transfer),
    Fill(Fill),
    Host(HostCall),
    /// A graph inside a graph, in an order that respects its edges.
    Sequence(Vec<Work>),
    Nothing,
    Wait(Handle),
    Record(Handle),
    Allocate(Reservation),
    Free(u64),
    /// Shows what kernels printed, and whether one failed.
    Synchronize,
}

#[derive(Clone)]
pub struct KernelLaunch {
    pub function: Handle,
    pub geometry: Geometry,
    pub arguments: Vec<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub struct Transfer {
    pub to: Rows,
    pub from: Rows,
    pub extent: Extent,
}

#[derive(Clone, Copy)]
pub struct Fill {
    pub to: Rows,
    pub extent: Extent,
    pub value: u32,
    pub element_bytes: u32,
}

#[derive(Clone, Copy)]
pub struct HostCall {
    pub function: u64,
    pub arguments: [u64; 3],
}

/// Device memory that has its address before it exists.
#[derive(Clone, Copy)]
pub struct Reservation {
    pub address: u64,
    pub size_bytes: u64,
    pub pool: Handle,
}

/// Where the rows of a box lie.
#[derive(Clone, Copy)]
pub struct Rows {
    pub address: u64,
    pub pitch_bytes: u64,
    pub rows_per_slice: u64,
    /// Whether the call says that this is device memory. If not, the address decides.
    pub must_be_device: bool,
}

#[derive(Clone, Copy)]
pub struct Extent {
    pub width_bytes: u64,
    pub height: u64,
    pub depth: u64,
}

impl Extent {
    pub fn line(width_bytes: u64) -> Self {
        Self::plane(width_bytes, 1)
    }

    pub fn plane(width_bytes: u64, height: u64) -> Self {
        Self { width_bytes, height, depth: 1 }
    }

    pub fn is_empty(self) -> bool {
        [self.width_bytes, self.height, self.depth].contains(&0)
    }
}

impl Rows {
    pub fn anywhere(address: u64) -> Self {
        Self { address, pitch_bytes: 0, rows_per_slice: 0, must_be_device: false }
    }

    pub fn device(address: u64) -> Self {
        Self { must_be_device: true, ..Self::anywhere(address) }
    }

    pub fn pitched(self, pitch_bytes: u64, rows_per_slice: u64) -> Self {
        Self { pitch_bytes, rows_per_slice, ..self }
    }

    /// The same rows, from a place inside the box. Past the end of memory is the last address.
    pub fn starting_at(self, x_bytes: u64, y: u64, z: u64) -> Self {
        let row = z.saturating_mul(self.rows_per_slice).saturating_add(y);
        let offset = row.saturating_mul(self.pitch_bytes).saturating_add(x_bytes);
        Self { address: self.address.saturating_add(offset), ..self }
    }

    /// Just past the last byte of a box that is not empty.
    pub fn end(self, extent: Extent) -> u64 {
        self.starting_at(extent.width_bytes, extent.height - 1, extent.depth - 1).address
    }

    pub fn addresses(self, extent: Extent) -> impl Iterator<Item = u64> {
        (0..extent.depth)
            .flat_map(move |z| (0..extent.height).map(move |y| self.starting_at(0, y, z).address))
    }
}

impl Work {
    /// A `cudaGraphNodeType`.
    pub fn node_type(&self) -> u32 {
        match self {
            Self::Launch(_) => node_type::KERNEL,
            Self::Copy(_) => node_type::MEMCPY,
            Self::Fill(_) => node_type::MEMSET,
            Self::Host(_) => node_type::HOST,
            Self::Sequence(_) => node_type::GRAPH,
            Self::Nothing | Self::Synchronize => node_type::EMPTY,
            Self::Wait(_) => node_type::WAIT_EVENT,
            Self::Record(_) => node_type::EVENT_RECORD,
            Self::Allocate(_) => node_type::MEM_ALLOC,
            Self::Free(_) => node_type::MEM_FREE,
        }
    }
}

pub mod node_type {
    pub const KERNEL: u32 = 0;
    pub const MEMCPY: u32 = 1;
    pub const MEMSET: u32 = 2;
    pub const HOST: u32 = 3;
    pub const GRAPH: u32 = 4;
    pub const EMPTY: u32 = 5;
    pub const WAIT_EVENT: u32 = 6;
    pub const EVENT_RECORD: u32 = 7;
    pub const MEM_ALLOC: u32 = 10;
    pub const MEM_FREE: u32 = 11;
}
