//! A reference interpreter for PTX, written from the PTX ISA manual.
//!
//! It runs each thread by itself, and knows which bytes of the result the program really fixes.
//! A result that rests on an uninitialised value, a bad access or a data race is an error; one that
//! rests on an approximation or on the order of atomics comes with a [`Doubt`].
//!
//! ```
//! use warpscope_launch::{Buffer, Direction, Launch};
//!
//! let module = warpscope_ptx::parse(
//!     ".version 8.0 .target sm_90 .address_size 64
//!      .entry seven(.param .u64 out) {
//!          .reg .b64 p; ld.param.u64 p, [out]; st.u8 [p], 7; ret;
//!      }",
//! )?;
//! let mut launch = Launch::new("seven");
//! launch.push_buffer(Buffer::new(Direction::Out, vec![0]));
//! let execution = warpscope_interp::run(&module, &launch, &Default::default())?;
//! assert_eq!(execution.outputs, [[7]]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod float;
mod isa;
mod lower;
mod machine;
mod program;
mod types;
mod value;

use std::ops::Range;

pub use isa::{Class, Domain, Form, Slot, families_of, forms};
use warpscope_launch::{Launch, Place, Stop};
use warpscope_ptx::Module;

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The most instructions that all threads together may execute.
    pub step_limit: u64,
    /// Puts every buffer and variable at another address, to show what depends on addresses.
    pub relocated: bool,
    /// Records the steps of the thread with this index in the whole launch.
    pub traced_thread: Option<u64>,
    pub cancellation: warpscope_launch::Cancellation,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            step_limit: 1_000_000_000,
            relocated: false,
            traced_thread: None,
            cancellation: Default::default(),
        }
    }
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Execution {
    /// The `out` and `inout` buffers, in order.
    pub outputs: Vec<Vec<u8>>,
    /// The parts of the outputs that a correct compilation may give otherwise, in order.
    pub doubts: Vec<Doubt>,
    pub steps: u64,
    /// Whether any thread read memory that nothing had written, even to no effect.
    pub reads_unwritten_memory: bool,
    pub trace: Vec<Step>,
    /// With a traced thread: for each output, the last thread to write each of its words.
    pub writers: Vec<Vec<Option<u64>>>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Doubt {
    /// An index into the outputs.
    pub output: usize,
    pub bytes: Range<usize>,
    /// What the bytes depend on.
    pub reason: &'static str,
    pub place: Place,
}

/// One executed instruction of the traced thread.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Step {
    pub line: u32,
    /// The registers that it wrote.
    pub results: Vec<Written>,
}

#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Written {
    pub value: u64,
    pub bits: u32,
}

pub fn run(module: &Module, launch: &Launch, options: &Options) -> Result<Execution, Stop> {
    let program = lower::lower(module, &launch.kernel, options.relocated)?;
    machine::run(&program, launch, options)
}

/// What a kernel and the functions that it calls hold that [`run`] cannot execute.
pub fn unsupported(module: &Module, kernel: &str) -> Vec<String> {
    match lower::lower(module, kernel, false) {
        Ok(program) => program.gaps(),
        Err(stop) => vec![stop.message],
    }
}

/// The opcodes that [`run`] knows, sorted.
pub fn opcodes() -> Vec<&'static str> {
    let names = isa::entries().map(|entry| entry.opcodes).chain(lower::opcodes());
    let distinct: std::collections::BTreeSet<_> = names.flat_map(str::split_whitespace).collect();
    distinct.into_iter().collect()
}
