//! `wgmma` and `setmaxnreg`, which the four warps of a warpgroup execute together.

mod factors;
mod in_flight;
mod product;

use warpscope_ptx::Operand;

use self::in_flight::Warpgroups;
use super::operands::{integer, sync_aligned};
use crate::isa::Spelling;
use crate::lower::{Builder, Lowered, Lowering, exactly};
use crate::machine::Context;

pub(super) const LOWERINGS: &[(&str, Lowering)] = &[
    ("wgmma.mma_async", product::lower),
    ("wgmma.fence", |builder, spelling, _| emit(builder, spelling, Warpgroups::fence)),
    ("wgmma.commit_group", |builder, spelling, _| emit(builder, spelling, Warpgroups::commit)),
    ("wgmma.wait_group", wait),
    // Registers are not counted here.
    ("setmaxnreg.inc.u32 setmaxnreg.dec.u32", |builder, spelling, _| {
        emit(builder, spelling, |_, _| {})
    }),
];

fn emit(
    builder: &mut Builder,
    spelling: &mut Spelling,
    work: impl Fn(&mut Warpgroups, &mut Context) + Send + Sync + 'static,
) -> Lowered<()> {
    sync_aligned(spelling)?;
    builder.emit_aligned(move |cx: &mut Context| {
        cx.with_state(|cx, groups| work(groups, cx));
        Ok(())
    });
    Ok(())
}

fn wait(builder: &mut Builder, spelling: &mut Spelling, operands: &[Operand]) -> Lowered<()> {
    let [kept] = exactly(operands)?;
    let kept = integer(kept)? as usize;
    emit(builder, spelling, move |groups, cx| groups.wait(cx, kept))
}
