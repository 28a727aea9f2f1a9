//! What the syntax of a program tells, with no executor.

pub mod features;
pub mod flatten;
pub(crate) mod flow;
pub mod hide;
pub mod roles;
