//! The description of a GPU kernel launch, as plain data.
//!
//! This is all that the reference interpreter and the emulator have in common, so nothing that
//! computes a kernel's values may live here.

mod cancellation;
mod launch;
mod stop;

pub use cancellation::Cancellation;
pub use launch::{Argument, Buffer, Direction, ElementType, Launch, Pointer};
pub use stop::{Place, SourceLine, Stop, StopKind};
