//! What the heap of `malloc` means for a verdict. Each executor keeps its own, so what a kernel
//! stores there is compared only once something of it reaches an allocation.

use super::launch::Launched;
use super::pair::{Emulated, Pair};
use super::state::Device;
use crate::Verdict;

pub(super) fn may_use_heap(emulated: &Emulated) -> bool {
    emulated.as_ref().ok().is_none_or(|it| it.details.uses_heap)
}

impl Device {
    pub(super) fn allow_for_heaps(&mut self, pair: &Pair, launched: &mut Launched) {
        let uses_heap = pair.emulated.as_ref().is_ok_and(|it| it.details.uses_heap);
        let is_race = launched.objection.as_ref().is_some_and(|stop| stop.is_race);
        let has_no_result = pair.written().is_empty()
            && pair.interpreted.as_ref().is_ok_and(|it| it.printed.is_empty());
        match launched.verdict {
            _ if !uses_heap => {}
            Some(Verdict::Inconclusive) if has_no_result => {
                launched.verdict = None;
                launched.reason = "it stores to nothing but the heap of malloc".into();
            }
            Some(Verdict::Miscompile | Verdict::Undefined) if self.may_heaps_differ && !is_race => {
                launched.verdict = Some(Verdict::Inconclusive);
                launched.reason += "; an earlier launch may have left the heap of malloc otherwise on the reference";
            }
            _ => {}
        }
        let has_fixed_paths =
            pair.interpreted.as_ref().is_ok_and(|it| it.details.control_doubt.is_none());
        let is_in_step = has_fixed_paths && launched.verdict <= Some(Verdict::Agree);
        self.may_heaps_differ |= may_use_heap(&pair.emulated) && !is_in_step;
    }
}
