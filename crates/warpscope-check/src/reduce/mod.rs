//! Shrinks a case while it stays defined and a predicate still holds of it.

mod boundary;
mod edit;
mod liberties;
mod promote;
mod propose;
mod reduction;
mod search;
mod site;
mod straight;
mod sweep;
mod tidy;

pub use propose::Depth;
pub use reduction::{Candidate, Reduction, Test, round};
