//! Runs a GPU kernel as PTX and as machine code, and says whose fault a difference is.
//!
//! A [`Device`] is an emulated GPU on which every launch of a running program is checked:
//!
//! ```text
#![doc = include_str!("../examples/two_kernels.rs")]
//! ```
//!
//! A [`Program`] is one kernel from a file, to run, check, bisect or reduce as the command does.
//! Below it, an [`Oracle`] judges many small cases at once.

pub mod analysis;
pub mod arguments;
mod case;
mod check;
mod compile;
mod coverage;
mod device;
mod draft;
mod element;
mod error;
mod execute;
mod explain;
mod finding;
mod images;
mod judge;
mod oracle;
mod program;
mod random;
pub mod reduce;
mod replay;
mod report;
mod settings;
mod signature;
pub mod triage;

pub use case::{Case, Shipped, Subject};
pub use coverage::{Coverage, Covered};
pub use device::{Code, Device, Launched};
pub use draft::{Cpp, Draft, Earlier};
pub use element::format_value;
pub use error::Error;
pub use execute::{Expected, Finished, Holder, Loaded, Outcome, Output, Reference, interpret};
pub use explain::Departure;
pub use finding::{Affected, CppOrigin, Culprit, Finding, Generated, Stage};
pub use judge::{Closeness, Difference, Judgement, Value, Verdict};
pub use oracle::{Executor, Machine, Oracle, Task, Trial, Tried};
pub use program::{
    Arguments, Attempt, Bisected, Checked, Program, Ran, Reduced, Reducing, Request, Survey, Tools,
    Workaround,
};
pub use random::Random;
pub use replay::Replay;
pub use report::{Check, Origin, Run};
pub use settings::{Build, Limits, Settings, Tolerance};
pub use signature::{Parameter, ParameterKind, Signature};
pub use warpscope_cuda::Toolchain;
pub use warpscope_launch::{Dispatch, Geometry, Target};
