//! The front door: a kernel from any kind of file, and what can be done with it.

mod bisect;
mod check;
mod open;
mod reduce;
mod request;
mod run;
mod source;
mod tools;
mod update;

pub use bisect::{Bisected, Workaround};
pub use check::{Attempt, Checked, Survey};
pub use open::Program;
pub use reduce::{Reduced, Reducing};
pub use request::{Arguments, Request};
pub use run::Ran;
pub use tools::Tools;
