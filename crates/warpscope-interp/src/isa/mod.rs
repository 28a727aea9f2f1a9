//! The instructions that compute on registers: one entry each, written from the PTX ISA manual.

mod approximate;
mod bits;
mod carry;
mod compare;
mod convert;
mod double;
mod float;
mod forms;
mod integer;
mod logic;
mod mode;
mod narrow;
mod semantics;
mod single;
mod spelling;
mod table;
mod variants;
mod video;

pub use forms::{Class, Form, Slot, VARIANT, families_of, forms, variants};
pub(crate) use narrow::{TF32_UNUSED, round_to_tf32, scale_as_f64, to_tf32};
pub use semantics::Domain;
pub(crate) use semantics::{Computed, Flow, Inputs, MAX_INPUTS, Semantics};
pub(crate) use spelling::Spelling;
pub(crate) use table::{decode, entries};
pub use variants::{RECENT, RECENT_PTX_VERSION};
