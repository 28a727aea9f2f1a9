//! Runs a computation for a warp: all lanes at once, and then one by one those that need more.

use crate::flow::{self, Operands};
use crate::kernel::{Compute, SINK};
use crate::lanes::{self, LANES};
use crate::machine::Context;
use crate::program::Guard;

#[inline]
pub(super) fn execute(cx: &mut Context, compute: &Compute) {
    let registers = &cx.warp.registers;
    let marked = compute.inputs.iter().fold(0, |marked, &input| marked | registers.marked(input));
    let mut singly = cx.lanes;
    if cx.lanes & !marked != 0 && compute.second == SINK {
        let mut bits = [0; LANES];
        let inputs = compute.inputs.map(|input| registers.bits(input));
        singly &= marked | compute.semantics.evaluate_warp(inputs, cx.lanes & !marked, &mut bits);
        cx.set_lanes(compute.output, cx.lanes & !singly, &bits);
    }
    if singly != 0 {
        execute_singly(cx, compute, singly);
    }
}

fn execute_singly(cx: &mut Context, compute: &Compute, lanes: u32) {
    let site = cx.site();
    let is_uniform = compute.inputs.iter().all(|&input| cx.warp.registers.is_uniform(input, lanes));
    let mut remaining = lanes;
    while remaining != 0 {
        let first = lanes::first(remaining);
        let alike = if is_uniform { remaining } else { 1 << first };
        remaining &= !alike;
        let values = compute.inputs.map(|input| cx.value(input, first));
        let operands = Operands { values, twins: compute.twins };
        let [output, second] = flow::apply(&compute.semantics, &operands, site);
        for lane in lanes::each(alike) {
            cx.set(compute.output, lane, output);
            if compute.second != SINK {
                cx.warp.registers.set(compute.second, lane, second);
            }
        }
    }
    cx.charge(lanes.count_ones().into());
}

/// Under a guard that is not fixed, nobody knows whether the destinations change.
#[cold]
pub(super) fn execute_under_open_guard(
    cx: &mut Context,
    compute: &Compute,
    guard: Guard,
    lanes: u32,
) {
    let outputs = [compute.output, compute.second];
    for lane in lanes::each(lanes) {
        let predicate = cx.value(guard.predicate, lane);
        let before = outputs.map(|output| cx.value(output.register, lane));
        execute_singly(cx, compute, 1 << lane);
        for (output, old) in outputs.into_iter().zip(before) {
            let new = cx.value(output.register, lane);
            let runs = (predicate.bits != 0) != guard.is_negated;
            let [chosen, other] = if runs { [new, old] } else { [old, new] };
            let format = compute.semantics.output.format().filter(|it| it.mask() == output.mask);
            cx.warp.registers.set(
                output,
                lane,
                flow::either(chosen, other, format, predicate.cause_as_bits()),
            );
        }
    }
}
