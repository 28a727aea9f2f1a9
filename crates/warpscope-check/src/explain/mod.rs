//! Says what goes wrong in a case, and where.

mod builds;
mod cuda;
mod departure;
mod explanation;
mod markdown;
mod notes;
mod path;
mod rules;
mod statement;

pub(crate) use cuda::cuda_source;
pub use departure::Departure;
pub(crate) use departure::{departure, store_line};
pub(crate) use explanation::Explanation;
pub(crate) use notes::notes;
