//! The race detector: happens-before, as the memory consistency model of PTX defines it.
//!
//! It sees accesses and synchronisation, and no values. A read that races with an earlier write is
//! found at once. For a write that may race with earlier reads there is only a summary of those,
//! so the write becomes a suspect, and a second run of the launch asks each read about it. Either
//! way the value that was read is marked, and is a fault only if the program uses it.

mod access;
mod clock;
mod detector;
mod footprint;
mod handover;
mod history;
mod judge;
mod knowledge;
mod releases;
mod suspects;

pub(crate) use access::{Agent, Kind, Nature, Scope, Topology};
pub(crate) use clock::Clock;
pub(crate) use detector::{Detector, Written};
pub(crate) use footprint::{Footprint, LINE_BYTES, runs};
pub(crate) use handover::Handover;
pub(crate) use history::History;
pub(crate) use judge::{Judge, Race, Taint};
pub(crate) use knowledge::Knowledge;
pub(crate) use releases::Releases;
