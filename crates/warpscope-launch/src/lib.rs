//! The description of a GPU kernel launch, as plain data.
//!
//! This is all that the reference interpreter and the emulator have in common, so nothing that
//! computes a kernel's values may live here.

mod cancellation;
mod device;
mod element;
mod geometry;
mod gpu_model;
mod launch;
mod stop;
mod target;
mod tensor_map;

pub use cancellation::Cancellation;
pub use device::{
    ADDRESS_LIMIT, Allocation, BranchOrder, Completion, Control, Device, Dispatch, HeapBlock,
    ModuleId, Printed, Progress, Variable,
};
pub use element::ElementType;
pub use geometry::Geometry;
pub use gpu_model::GpuModel;
pub use launch::{Argument, Buffer, Direction, Launch, Pointer};
pub use stop::{Place, SourceLine, Stop, StopKind};
pub use target::{Features, NotATarget, Target};
pub use tensor_map::{Interleave, PixelBox, Swizzle, TensorElement, TensorMap, Traversal};
