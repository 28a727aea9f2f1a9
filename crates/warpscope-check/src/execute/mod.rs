//! Runs one self-contained launch on a fresh device of any kind.

mod machine;
mod memory;
mod reference;
mod stage;

pub use machine::{Finished, Loaded, Outcome};
pub(crate) use machine::{
    Headroom, emulate, emulator_control, first_hazard, on_gpu, trace_machine_code,
};
pub use memory::Output;
pub(crate) use memory::{Patch, overlay, read_patches};
pub use reference::{Expected, Reference, interpret};
pub(crate) use reference::{admit, interpret_relocated, trace_reference, writer_of};
pub use stage::Holder;
pub(crate) use stage::{Layout, Region, VARIABLE_STRIDE, first_variable_address, regions};
