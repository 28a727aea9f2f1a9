//! Branches on undefined values that decide nothing but other values.
//!
//! A lane that holds garbage still runs `sinf` or a 64-bit division, with their branches, and throws
//! the result away, and a spare warp of Triton's runs the whole kernel so. Such a lane goes straight
//! to where the ways meet, and whatever either way could have written becomes undefined.

use std::collections::BTreeSet;

use super::paths::Runner;
use crate::kernel::{Destination, Quiet};
use crate::lanes;
use crate::program::{Action, Guard, Program};
use crate::value::Value;

/// The slow path of `sinf` has about a hundred operations, and an arm of a kernel's `if` thousands.
const LONGEST_DETOUR: usize = 1 << 14;

/// All the ways from a branch to the first operation that they have in common.
#[derive(Default)]
struct Detour {
    end: u32,
    written: Vec<Destination>,
    writes_locals: bool,
    has_loads: bool,
    has_exchanges: bool,
}

impl Detour {
    /// `None` if any way has an effect that another warp could notice, or leads back.
    fn find(program: &Program, branch: u32) -> Option<Self> {
        let rank = |index: u32| program.operations[index as usize].rank;
        let mut detour = Self::default();
        let mut frontier = BTreeSet::new();
        let mut index = branch;
        for _ in 0..LONGEST_DETOUR {
            let operation = &program.operations[index as usize];
            match (&operation.action, program.kernel.quiet_operations.get(&index)) {
                (Action::Branch(_), _) => {}
                (Action::Compute(it), _) => detour.written.extend([it.output, it.second]),
                (_, Some(Quiet::Load(outputs))) => {
                    detour.written.extend(outputs);
                    detour.has_loads = true;
                }
                (_, Some(Quiet::LocalStore)) => detour.writes_locals = true,
                (_, Some(Quiet::Exchange(outputs))) => {
                    detour.written.extend(outputs);
                    detour.has_exchanges = true;
                }
                _ => return None,
            }
            for next in operation.successors(index) {
                if rank(next) <= rank(branch) {
                    return None;
                } else if rank(next) > rank(index) {
                    frontier.insert((rank(next), next));
                }
            }
            index = frontier.pop_first()?.1;
            if frontier.is_empty() {
                return Some(Self { end: index, ..detour });
            }
        }
        None
    }
}

impl Runner<'_, '_, '_> {
    /// Sends on those of `open` whose guard is undefined, if that is harmless, and returns them.
    #[cold]
    pub fn skip_detour(&mut self, guard: Guard, open: u32) -> u32 {
        let cx = &mut *self.cx;
        let causes: [_; lanes::LANES] =
            std::array::from_fn(|lane| cx.value(guard.predicate, lane).cause_as_bits());
        let undefined = open & lanes::mask_of(|lane| causes[lane].flaw().is_undefined());
        let detour = (undefined != 0).then(|| Detour::find(self.program, cx.operation));
        let leaves_no_partner = |it: &Detour| !it.has_exchanges || undefined == cx.warp.live;
        let Some(detour) = detour.flatten().filter(leaves_no_partner) else { return 0 };
        cx.run.skips_loads |= detour.has_loads;
        for lane in lanes::each(undefined) {
            for &destination in &detour.written {
                cx.warp.registers.set(destination, lane, Value::flawed(0, causes[lane]));
            }
            if detour.writes_locals {
                cx.forget_locals(lane);
            }
        }
        cx.charge(detour.written.len() as u64);
        let frame = cx.warp.current;
        self.turn.has_advanced = true;
        self.fork(frame, detour.end, undefined);
        undefined
    }
}
