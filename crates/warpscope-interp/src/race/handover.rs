//! What a barrier passes on about its threads' fences and flags.
//!
//! A thread may write and fence, and leave it to another of its block to set the flag; or one may
//! read the flag, and the others fence. The order of all `fence.sc` makes both correct.

use super::access::Scope;
use super::clock::Clock;

#[derive(Clone, Default)]
pub(crate) struct Handover {
    /// By scope: what `fence.sc` has covered, and what strong reads have come across.
    pub(super) fenced: [Clock; Scope::ALL.len()],
    pub(super) observed: [Clock; Scope::ALL.len()],
}

impl Handover {
    pub(super) fn is_empty(&self) -> bool {
        self.fenced.iter().chain(&self.observed).all(Clock::is_empty)
    }
}
