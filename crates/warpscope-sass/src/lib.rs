//! An emulator for NVIDIA machine code, from sm_75 to sm_121, as nvdisasm prints it.
//!
//! NVIDIA does not publish what these instructions do. Their meaning here is inferred from the code
//! that ptxas writes, and whatever is not modelled stops the run as unsupported.
//!
//! [`Cubin::link`] gives a kernel's [`Code`], a [`Decoder`] turns that into a [`Kernel`] with the
//! help of nvdisasm, and [`run`] executes it.

mod abi;
mod block;
mod core;
mod cubin;
mod decoder;
mod divergence;
mod float;
mod grid;
mod link;
mod memory;
mod operands;
mod ops;
mod syntax;

pub use abi::is_supported_target;
pub use cubin::Cubin;
pub use decoder::{Decoder, Kernel};
pub use grid::run;
pub use link::Code;
pub use ops::opcodes;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The most instructions that all threads together may execute.
    pub step_limit: u64,
    /// Records the steps of the thread with this index in the whole launch.
    pub traced_thread: Option<u64>,
    pub cancellation: warpscope_launch::Cancellation,
}

impl Default for Options {
    fn default() -> Self {
        Self { step_limit: 10_000_000_000, traced_thread: None, cancellation: Default::default() }
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Execution {
    /// The `out` and `inout` buffers, in order.
    pub outputs: Vec<Vec<u8>>,
    pub steps: u64,
    /// The offset of the first instruction at which a lane read a uniform register that other lanes
    /// had changed behind its back. Correct code sometimes does this too.
    pub uniform_conflict: Option<u64>,
    pub trace: Vec<Step>,
}

/// One executed instruction of the traced thread.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    pub offset: u64,
    /// The words that it wrote to registers or to memory.
    pub results: Vec<u32>,
    /// The general or uniform registers that it read, and then those that it wrote, by number.
    pub reads: Vec<u16>,
    pub writes: Vec<u16>,
    /// The registers that it made a memory address from, which are not in `reads`.
    pub address_reads: Vec<u16>,
    /// The global address that it stored to.
    pub stored_to: Option<u64>,
}
