//! The barriers of a block, and fences.

use warpscope_launch::Stop;
use warpscope_ptx::Operand;

use super::collectives::tally;
use super::spaces::scope;
use crate::isa::Spelling;
use crate::kernel::{Destination, Register};
use crate::lanes::{self, LANES};
use crate::lower::{Builder, Lowered, Lowering, known};
use crate::machine::{Arrival, Context, Tally};
use crate::types::{Type, U32};

pub(super) const LOWERINGS: &[(&str, Lowering)] =
    &[("bar barrier", barrier), ("membar fence", fence)];

struct Barrier {
    id: Register,
    /// `None` for the whole block.
    threads: Option<Register>,
    waits: bool,
    is_aligned: bool,
    reduction: Option<Reduction>,
}

#[derive(Clone, Copy)]
struct Reduction {
    tally: Tally,
    vote: Register,
    output: Destination,
}

fn fence(builder: &mut Builder, spelling: &mut Spelling, _: &[Operand]) -> Lowered<()> {
    let semantics = spelling.one_of("sc acq_rel acquire release");
    spelling.one_of("sync_restrict::shared::cta sync_restrict::shared::cluster");
    let scope = known(scope(spelling))?;
    let acquires = semantics != Some("release");
    let releases = semantics != Some("acquire");
    let is_sequential = semantics == Some("sc") || spelling.opcode == "membar";
    builder.emit(move |cx| {
        if is_sequential {
            cx.sequential_fence(scope);
        } else {
            cx.fence(scope, acquires, releases);
        }
        Ok(())
    });
    Ok(())
}

fn barrier(builder: &mut Builder, spelling: &mut Spelling, operands: &[Operand]) -> Lowered<()> {
    let mode = known(spelling.one_of("sync arrive red"))?;
    let is_aligned = spelling.flag("aligned") || spelling.opcode == "bar";
    spelling.flag("cta");
    let (reduction, operands) = match (mode, operands) {
        ("red", [output, rest @ .., vote]) => {
            spelling.ty();
            let tally = known(tally(spelling))?;
            let vote = builder.source(vote, Type::Pred)?;
            (Some(Reduction { tally, vote, output: builder.destination(output)? }), rest)
        }
        _ => (None, operands),
    };
    let id = builder.source(known(operands.first())?, U32)?;
    let threads = operands.get(1).map(|count| builder.source(count, U32)).transpose()?;
    let barrier = Barrier { id, threads, waits: mode != "arrive", is_aligned, reduction };
    builder.expect_barrier();
    builder.emit(move |cx| barrier.execute(cx));
    Ok(())
}

impl Barrier {
    fn execute(&self, cx: &mut Context) -> Result<(), Stop> {
        let mut newcomers = cx.newcomers();
        while newcomers != 0 {
            let arrival = self.arrival(cx, newcomers)?;
            newcomers &= !arrival.lanes;
            cx.arrive(&arrival, self.reduction.map(|it| it.vote))?;
        }
        let mut waiting = if self.waits { cx.lanes } else { 0 };
        while let Some((passed, votes)) = cx.take_pass(waiting) {
            waiting &= !passed;
            if let Some(Reduction { tally, output, .. }) = self.reduction {
                for lane in lanes::each(passed) {
                    cx.set(output, lane, votes.tally(tally));
                }
            }
        }
        cx.wait(waiting, "other threads to come to a barrier");
        Ok(())
    }

    /// The first of `lanes`, and those of the others that name the same barrier.
    fn arrival(&self, cx: &mut Context, lanes: u32) -> Result<Arrival, Stop> {
        let first = lanes::first(lanes);
        cx.steer_all(self.id, "the barrier")?;
        let count = self.threads.map(|it| cx.steer(it, first, "the barrier")).transpose()?;
        if count.is_some_and(|count| !count.is_multiple_of(LANES as u64)) {
            return Err(cx.undefined(first, "a barrier's thread count must be a multiple of 32"));
        }
        let ids = cx.bits(self.id);
        Ok(Arrival {
            barrier: ids[first] as usize,
            expected_threads: count.filter(|&count| count != 0),
            lanes: lanes & lanes::mask_of(|lane| ids[lane] == ids[first]),
            waits: self.waits,
            is_aligned: self.is_aligned,
        })
    }
}
