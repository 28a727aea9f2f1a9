//! The state of a running launch, and what an instruction can do to it.

mod access;
mod atomics;
mod barriers;
mod batch;
mod calls;
mod cluster;
mod context;
mod copies;
mod locate;
mod ordering;
mod registers;
mod roundings;
mod run;
mod sums;
mod transfer;
mod visits;
mod warp;
mod watch;

pub(crate) use access::Access;
pub(crate) use atomics::{Element, Update};
pub(crate) use barriers::{Arrival, Tally, Votes};
pub(crate) use cluster::Cluster;
pub(crate) use context::{Context, Extensions};
pub(crate) use locate::Address;
pub(crate) use run::{Run, Setting};
pub(crate) use warp::{Meeting, Polls, Warp};
pub(crate) use watch::{Location, Watch};
