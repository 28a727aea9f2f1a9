//! Allocating tensor memory, and waiting for work on it.

use warpscope_launch::{Stop, StopKind};
use warpscope_ptx::Operand;

use super::memory::{COLUMNS, Cell, Pipe};
use super::pipes::{explain, group_ranks, with_pipes};
use crate::isa::Spelling;
use crate::kernel::Register;
use crate::lanes;
use crate::layout::Space;
use crate::lower::{Builder, Lowered, Lowering, exactly, known};
use crate::machine::Context;
use crate::memory::Contents;
use crate::ops::spaces::state_space;
use crate::tensor::asynchronous::{BARRIER_BYTES, Barriers, proxy};
use crate::tensor::operands::{group_blocks, locate_shared, rank_of, sync_aligned, twin, uniform};
use crate::types::{Type, U32};
use crate::value::Flaw;

pub(crate) const LOWERINGS: &[(&str, Lowering)] = &[
    ("tcgen05.alloc.b32", allocate),
    ("tcgen05.dealloc.b32", deallocate),
    ("tcgen05.relinquish_alloc_permit", relinquish),
    ("tcgen05.wait::ld", |builder, spelling, _| wait(builder, spelling, Pipe::Load)),
    ("tcgen05.wait::st", |builder, spelling, _| wait(builder, spelling, Pipe::Store)),
    ("tcgen05.commit.mbarrier::arrive::one.b64", commit),
    // Triton leaves these two out, so they are not demanded.
    ("tcgen05.fence::before_thread_sync", |builder, _, _| proxy::cluster_fence(builder, false)),
    ("tcgen05.fence::after_thread_sync", |builder, _, _| proxy::cluster_fence(builder, true)),
];

const FEWEST_COLUMNS: usize = 32;

fn column_count(cx: &mut Context, count: Register) -> Result<usize, Stop> {
    let count = uniform(cx, count, "the number of columns")? as usize;
    if !count.is_power_of_two() || !(FEWEST_COLUMNS..=COLUMNS).contains(&count) {
        let fault =
            format!("{count} columns of tensor memory is not a power of two from 32 to 512");
        return Err(cx.undefined(0, fault));
    }
    Ok(count)
}

/// The blocks of a pair each have a warp ask for the same, and so get the same columns.
fn allocate(builder: &mut Builder, spelling: &mut Spelling, operands: &[Operand]) -> Lowered<()> {
    sync_aligned(spelling)?;
    let blocks = group_blocks(spelling);
    let [slot, count] = exactly(operands)?;
    let slot = builder.address(slot, state_space(spelling))?;
    let count = builder.source(count, U32)?;
    builder.emit_aligned(move |cx: &mut Context| {
        group_ranks(cx, 0, blocks)?;
        let count = column_count(cx, count)?;
        let first = with_pipes(cx, |cx, pipes| {
            let memory = &mut pipes.memories[cx.rank()];
            if !memory.may_allocate {
                return Err(cx.undefined(0, "the block has given up its permit to allocate"));
            }
            Ok(memory.allocate(count, cx.cause(Flaw::Uninitialised), (cx.operation, cx.warp.id)))
        })?;
        let Some(first) = first else {
            cx.wait(lanes::ALL, "free columns of tensor memory");
            return Ok(());
        };
        cx.on_stall(check_all_is_freed);
        let address = Contents::exact((first as u32).to_le_bytes().into());
        let slot = locate_shared(cx, &slot, 0, address.bytes.len(), address.bytes.len())?;
        cx.synchronise(lanes::ALL);
        cx.write(&cx.agent(0), slot, &address)?;
        cx.synchronise(lanes::ALL);
        Ok(())
    });
    Ok(())
}

fn check_all_is_freed(cx: &mut Context) -> Result<bool, Stop> {
    if !cx.has_cluster_ended() {
        return Ok(false);
    }
    match with_pipes(cx, |_, pipes| pipes.memories.iter().find_map(|memory| memory.leak())) {
        Some((operation, warp)) => {
            let fault = "the block exits with no tcgen05.dealloc of this tensor memory".into();
            Err(cx.run.stop(StopKind::Undefined, operation, (warp, 0), fault))
        }
        None => Ok(false),
    }
}

fn deallocate(builder: &mut Builder, spelling: &mut Spelling, operands: &[Operand]) -> Lowered<()> {
    sync_aligned(spelling)?;
    group_blocks(spelling);
    let [address, count] = exactly(operands)?;
    let address = builder.source(address, U32)?;
    let count = builder.source(count, U32)?;
    builder.emit_aligned(move |cx: &mut Context| {
        let first = Cell::at(uniform(cx, address, "the address")?).column;
        let columns = first..first + column_count(cx, count)?;
        cx.note_change();
        with_pipes(cx, |cx, pipes| {
            let toucher = pipes.issue(cx, lanes::ALL, Pipe::Deallocation);
            pipes.memories[cx.rank()].free(&toucher, columns).map_err(|it| explain(cx, 0, it))
        })
    });
    Ok(())
}

fn relinquish(builder: &mut Builder, spelling: &mut Spelling, _: &[Operand]) -> Lowered<()> {
    sync_aligned(spelling)?;
    group_blocks(spelling);
    builder.emit_aligned(|cx: &mut Context| {
        with_pipes(cx, |cx, pipes| pipes.memories[cx.rank()].may_allocate = false);
        Ok(())
    });
    Ok(())
}

fn wait(builder: &mut Builder, spelling: &mut Spelling, pipe: Pipe) -> Lowered<()> {
    sync_aligned(spelling)?;
    builder.emit_aligned(move |cx: &mut Context| {
        let clock = with_pipes(cx, |cx, pipes| pipes.stream(cx, pipe).all());
        cx.acquire(lanes::ALL, &clock);
        Ok(())
    });
    Ok(())
}

fn commit(builder: &mut Builder, spelling: &mut Spelling, operands: &[Operand]) -> Lowered<()> {
    group_blocks(spelling);
    // Of a generic address only the low half counts: Triton 3.6 passes a shared one in its place.
    state_space(spelling);
    let barrier = builder.address(known(operands.first())?, Space::SharedCluster)?;
    let multicast = if spelling.flag("multicast::cluster") {
        Some(builder.source(known(operands.get(1))?, Type::Bits(16))?)
    } else {
        None
    };
    builder.emit(move |cx: &mut Context| {
        for lane in lanes::each(cx.lanes) {
            let barrier = locate_shared(cx, &barrier, lane, BARRIER_BYTES, BARRIER_BYTES)?;
            let ranks = match multicast {
                Some(mask) => cx.steer(mask, lane, "the mask of blocks")? as u32,
                None => 1 << rank_of(barrier),
            };
            let mut clock = cx.release(1 << lane);
            clock.join(&with_pipes(cx, |cx, pipes| pipes.stream(cx, Pipe::Core).all()));
            for rank in lanes::each(ranks) {
                let barrier = twin(cx, lane, barrier, rank)?;
                cx.with_state(|cx, barriers: &mut Barriers| {
                    barriers.change(cx, lane, barrier, |phases| phases.arrive(1, &clock))
                })?;
            }
        }
        Ok(())
    });
    Ok(())
}
