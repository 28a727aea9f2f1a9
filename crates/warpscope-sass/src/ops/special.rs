//! The special registers.

use super::entry::Entry;
use crate::core::Core;
use crate::driver::{MULTIPROCESSORS, WARPS_PER_MULTIPROCESSOR};
use crate::instruction::{Effect, data};
use crate::lanes::{Lanes, lanes};
use crate::memory::{STACK_BOTTOM, window};
use crate::operands::{Parts, width};

/// How far the clocks move each time that one is read, so that a loop that waits for them ends.
const TICKS_PER_READING: u64 = 1024;

pub(super) const ENTRIES: &[Entry] = &[("S2R S2UR CS2R CS2UR", read)];

#[derive(Clone, Copy)]
enum Special {
    ThreadIndex { axis: usize },
    OfLane(fn(u32) -> u32),
    OfWarp(fn(&Core) -> u32),
    Clock { shift: u32 },
}

fn named(name: &str) -> Option<Special> {
    use Special::{Clock, OfLane, OfWarp, ThreadIndex};
    Some(match name {
        "SRZ" => OfWarp(|_| 0),
        "SR_TID.X" => ThreadIndex { axis: 0 },
        "SR_TID.Y" => ThreadIndex { axis: 1 },
        "SR_TID.Z" => ThreadIndex { axis: 2 },
        "SR_CTAID.X" => OfWarp(|core| core.machine.blocks[core.rank].index[0]),
        "SR_CTAID.Y" => OfWarp(|core| core.machine.blocks[core.rank].index[1]),
        "SR_CTAID.Z" => OfWarp(|core| core.machine.blocks[core.rank].index[2]),
        "SR_LANEID" => OfLane(|lane| lane),
        "SR_EQMASK" => OfLane(|lane| 1 << lane),
        "SR_GEMASK" => OfLane(|lane| u32::MAX << lane),
        "SR_GTMASK" => OfLane(|lane| u32::MAX << lane << 1),
        "SR_LTMASK" => OfLane(|lane| !(u32::MAX << lane)),
        "SR_LEMASK" => OfLane(|lane| !(u32::MAX << lane << 1)),
        "SR_SWINLO" => OfWarp(|_| window::SHARED as u32),
        "SR_SWINHI" => OfWarp(|_| (window::SHARED >> 32) as u32),
        "SR_LMEMHIOFF" => OfWarp(|_| STACK_BOTTOM),
        "SR_SMEMSZ" => OfWarp(|core| core.machine.shape.shared_bytes),
        "SR_VIRTID" => OfWarp(|core| core.warp.index << 8),
        "SR_VIRTCFG" => OfWarp(|_| WARPS_PER_MULTIPROCESSOR << 8),
        "SR_VIRTUALSMID" => OfWarp(|core| core.rank as u32 % MULTIPROCESSORS),
        "SR_CgaCtaId" => OfWarp(|core| core.rank as u32),
        // It chooses between two sets of the driver's constants, of which the first is filled.
        "SR_CgaSize" => OfWarp(|_| 0),
        "SR_CLOCKLO" | "SR_GLOBALTIMERLO" => Clock { shift: 0 },
        "SR_CLOCKHI" | "SR_GLOBALTIMERHI" => Clock { shift: 32 },
        _ => return None,
    })
}

/// One coordinate of each thread. Counting on from the first lane saves the divisions.
fn thread_indices(core: &Core, axis: usize) -> Lanes<u64> {
    let [width, height, _] = core.machine.shape.block;
    let [mut x, mut y, mut z] = core.machine.shape.thread(core.warp.first_thread());
    lanes(|_| {
        let own = [x, y, z][axis];
        x += 1;
        if x == width {
            (x, y, z) = if y + 1 == height { (0, 0, z + 1) } else { (0, y + 1, z) };
        }
        own.into()
    })
}

fn read(parts: &mut Parts) -> Option<Effect> {
    let is_pair = parts.opcode.starts_with('C') && !parts.has("32");
    let d = parts.result(width(is_pair))?;
    let name = parts.name()?;
    let Some(special) = named(name) else {
        return Some(Effect::Unsupported(name.to_owned()));
    };
    data(move |core| {
        let values = match special {
            Special::ThreadIndex { axis } => thread_indices(core, axis),
            Special::OfLane(value) => lanes(|lane| value(lane as u32).into()),
            Special::OfWarp(value) => [value(core).into(); 32],
            Special::Clock { shift } => {
                core.machine.clock += TICKS_PER_READING;
                [core.machine.clock >> shift; 32]
            }
        };
        core.write_sized(d, values, is_pair);
    })
}
