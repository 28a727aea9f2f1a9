//! Branches, calls and waits. The scheduler carries them out.

use super::entry::Entry;
use crate::flow::{Arrival, Flow};
use crate::instruction::{Effect, INSTRUCTION_BYTES, data};
use crate::operands::Parts;
use crate::register::{Predicate, Signed, Source};
use crate::scheduling::SCOREBOARDS;

const CONVERGENCE_BARRIERS: usize = 16;

pub(super) const ENTRIES: &[Entry] = &[
    ("BRA", branch),
    ("BRX BRXU", |parts| {
        let also = parts.optional_predicate();
        let pair = parts.registers(2)?;
        let beyond_next = parts.integer().unwrap_or_default();
        flow(Flow::Jump {
            also,
            pair,
            distance: beyond_next.wrapping_add_unsigned(INSTRUCTION_BYTES),
        })
    }),
    ("CALL RET", call),
    ("LEPC", |parts| {
        let to = parts.result(2)?;
        flow(Flow::TakeAddress {
            to,
            distance: if parts.remaining() > 0 { parts.label()? } else { 0 },
        })
    }),
    ("EXIT", |parts| flow(Flow::Exit { also: parts.optional_predicate() })),
    ("BPT", |parts| {
        parts.any_of("TRAP INT")?;
        parts.integer();
        flow(Flow::Trap)
    }),
    ("BSSY BSYNC BREAK", |parts| {
        parts.ignore("RECONVERGENT RELIABLE");
        let also = parts.optional_predicate();
        let barrier = convergence_barrier(parts)?;
        match parts.opcode {
            "BREAK" => flow(Flow::Leave { barrier, also }),
            _ if also != Predicate::TRUE => None,
            "BSSY" => parts.label().and(flow(Flow::Expect { barrier })),
            _ => flow(Flow::Converge { barrier }),
        }
    }),
    ("BMOV", |parts| {
        parts.any_of("32")?;
        let clears = parts.has("CLEAR");
        let to = parts.result(1);
        let barrier = convergence_barrier(parts)?;
        flow(match to {
            Some(to) => Flow::SaveBarrier { barrier, to, clears },
            None => Flow::RestoreBarrier { barrier, from: parts.source()? },
        })
    }),
    ("WARPSYNC", |parts| {
        let kind = parts.any_of("COLLECTIVE EXCLUSIVE");
        let mask = if parts.has("ALL") { Signed::ALL_ONES } else { parts.term()? };
        if kind == Some("COLLECTIVE") {
            parts.label()?;
        }
        flow(Flow::SyncWarp { mask, separates: kind.is_some() })
    }),
    ("ENDCOLLECTIVE", |_| flow(Flow::EndCollective)),
    ("BAR", block_barrier),
    ("DEPBAR", drain),
    ("NOP", |_| Some(Effect::Nothing)),
    ("PMTRIG", |parts| parts.integer().map(|_| Effect::Nothing)),
    ("YIELD NANOSLEEP", |parts| {
        if parts.opcode == "NANOSLEEP" {
            parts.ignore("SYNCS WARP");
            parts.source()?;
        }
        data(|core| core.polls.has_yielded = true)
    }),
];

fn flow(flow: Flow) -> Option<Effect> {
    Some(Effect::Flow(flow))
}

/// The number after a prefix, if it is below `count`.
fn numbered(name: &str, prefix: &str, count: usize) -> Option<usize> {
    name.strip_prefix(prefix)?.parse().ok().filter(|&index| index < count)
}

fn convergence_barrier(parts: &mut Parts) -> Option<usize> {
    numbered(parts.name()?, "B", CONVERGENCE_BARRIERS)
}

fn branch(parts: &mut Parts) -> Option<Effect> {
    let kind = parts.any_of("U DIV CONV");
    let also = parts.optional_predicate();
    flow(match kind {
        None => Flow::Branch { distance: parts.label()?, also },
        Some("U") => {
            Flow::BranchTogether { distance: parts.label()?, also, if_any: parts.has("ANY") }
        }
        Some(_) if also != Predicate::TRUE => return None,
        Some(kind) => {
            let mask = if parts.remaining() > 1 { parts.term()? } else { Signed::ALL_ONES };
            Flow::BranchOnConvergence {
                distance: parts.label()?,
                mask,
                if_converged: kind == "CONV",
            }
        }
    })
}

fn call(parts: &mut Parts) -> Option<Effect> {
    let is_relative = parts.any_of("REL ABS")? == "REL";
    // The depth of calls is counted only for debuggers.
    parts.ignore("NOINC NODEC");
    let also = parts.optional_predicate();
    flow(match (parts.registers(2), is_relative) {
        (None, _) if also != Predicate::TRUE => return None,
        (Some(pair), true) => Flow::Jump { also, pair, distance: parts.label()? },
        (None, true) => Flow::Call { distance: parts.label()? },
        (Some(pair), false) => {
            Flow::JumpAbsolute { also, pair, offset: parts.integer().unwrap_or(0) }
        }
        (None, false) => parts.integer().is_none_or(|it| it == 0).then_some(Flow::CallLinked)?,
    })
}

fn block_barrier(parts: &mut Parts) -> Option<Effect> {
    parts.ignore("DEFER_BLOCKING");
    let mode = parts.any_of("SYNC ARV RED")?;
    flow(Flow::SyncBlock(Arrival {
        needs_all_votes: mode == "RED" && parts.any_of("AND OR POPC")? == "AND",
        id: parts.source()?,
        threads: parts.source().unwrap_or(Source::Immediate(0)),
        waits: mode != "ARV",
        vote: parts.optional_predicate(),
    }))
}

/// `DEPBAR.LE SB0, 0x1, {2,1}`, or the set alone.
fn drain(parts: &mut Parts) -> Option<Effect> {
    let (scoreboard, left) = match parts.has("LE") {
        true => (numbered(parts.name()?, "SB", SCOREBOARDS)?, parts.integer()?.try_into().ok()?),
        false => (0, usize::MAX),
    };
    let mut others = 0;
    if let Some(set) = parts.name() {
        for member in set.strip_prefix('{')?.strip_suffix('}')?.split(',') {
            others |= 1 << numbered(member.trim(), "", SCOREBOARDS)?;
        }
    }
    flow(Flow::Drain { scoreboard, left, others })
}
