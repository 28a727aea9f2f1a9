//! A reference interpreter for PTX, written from the PTX ISA manual.
//!
//! It knows which bits of a result the program really fixes. A bad access, a data race, or the use
//! of an uninitialised value is an error. A float that rests on an approximation, on contraction
//! or on the order of atomics comes with its lawful bounds, and [`Reference::assess`] holds another
//! executor's results to those.
//!
//! ```
//! use warpscope_interp::Reference;
//! use warpscope_launch::{Allocation, Control, Device, Dispatch, Geometry};
//!
//! let module = warpscope_ptx::parse(
//!     ".version 8.0 .target sm_90 .address_size 64
//!      .entry seven(.param .u64 out) {
//!          .reg .b64 p; ld.param.u64 p, [out]; st.u8 [p], 7; ret;
//!      }",
//! )?;
//! let mut device = Reference::new();
//! let module = device.load(module.into(), &mut |_, _| 0)?;
//! let out = device.allocate(&Allocation { name: "out".into(), address: 4096, size_bytes: 1 })?;
//! let arguments = &[out.to_le_bytes().to_vec()];
//! let dispatch = Dispatch { module, kernel: "seven", geometry: Geometry::linear(1, 1), arguments };
//! device.launch(&dispatch, &Control::default())?;
//! assert!(device.assess(out, &[7]).wrong.is_empty());
//! assert_eq!(device.assess(out, &[8]).wrong, [out..out + 1]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod aftermath;
mod assess;
mod device;
mod float;
mod flow;
mod grid;
mod inspect;
mod isa;
mod kernel;
mod lanes;
mod layout;
mod lower;
mod machine;
mod memory;
mod ops;
mod program;
mod race;
mod report;
mod saved;
mod schedule;
mod tensor;
mod translate;
mod types;
mod value;

use std::collections::BTreeSet;

pub use device::Reference;
pub use isa::{
    Class, Domain, Form, RECENT, RECENT_PTX_VERSION, Slot, VARIANT, families_of, forms, variants,
};
pub use report::{Assessment, Details, Doubt, Step, Written};
pub use saved::Saved;
pub use tensor::{TENSOR_FORMS, TensorForms};
use warpscope_ptx::Module;

/// What a kernel and the functions that it calls hold that the reference cannot execute.
pub fn unsupported(module: &Module, kernel: &str) -> Vec<String> {
    let layout = layout::Layout::default();
    let mut symbols = lower::Symbols::new(module, layout);
    let mut global = memory::GlobalMemory::new(layout);
    match lower::lower((module, &mut symbols), &mut global, kernel, 0, translate::translate) {
        Ok(program) => program.gaps(),
        Err(stop) => vec![stop.message],
    }
}

/// The opcodes that the reference knows, sorted.
pub fn opcodes() -> Vec<&'static str> {
    let of_table = isa::entries().flat_map(|entry| entry.opcodes.split_whitespace());
    of_table.chain(translate::opcodes()).collect::<BTreeSet<_>>().into_iter().collect()
}
