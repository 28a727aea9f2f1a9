//! Instructions that the lanes of a warp execute together. Only `bar.warp.sync` orders memory.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;
use warpscope_launch::Stop;
use warpscope_ptx::Operand;

use super::atomics::like;
use super::exchange::{Exchange, Kind, Mode, shuffle_source};
use crate::isa::Spelling;
use crate::kernel::{Derivation, Destination, Quiet, Register, SINK, ZERO};
use crate::lanes::{self, LANES};
use crate::lower::{Builder, Lowered, Lowering, exactly, known};
use crate::machine::{Context, Meeting, Tally};
use crate::types::{B32, Type};
use crate::value::{Cause, Flaw, Value};

pub(super) const LOWERINGS: &[(&str, Lowering)] = &[
    ("bar.warp.sync", |builder, _, operands| {
        emit(builder, Kind::Sync, B32, None, exactly::<1>(operands)?)
    }),
    ("activemask", active_mask),
    ("shfl.sync", |builder, spelling, operands| {
        let modes = [
            ("up", Mode::Up),
            ("down", Mode::Down),
            ("bfly", Mode::Butterfly),
            ("idx", Mode::Index),
        ];
        let mode = known(spelling.take(|word| modes.iter().find(|it| it.0 == word)))?.1;
        let [output, sources @ ..] = exactly::<5>(operands)?;
        emit(builder, Kind::Shuffle(mode), known(spelling.ty())?, Some(output), sources)
    }),
    ("vote.sync", |builder, spelling, operands| {
        let [output, sources @ ..] = exactly::<3>(operands)?;
        known(spelling.ty())?;
        emit(builder, Kind::Vote(known(tally(spelling))?), Type::Pred, Some(output), sources)
    }),
    ("match.sync", |builder, spelling, operands| {
        let kind = if known(spelling.one_of("any all"))? == "any" {
            Kind::MatchAny
        } else {
            Kind::MatchAll
        };
        let [output, sources @ ..] = exactly::<3>(operands)?;
        emit(builder, kind, known(spelling.ty())?, Some(output), sources)
    }),
    ("redux.sync", reduction),
    ("elect.sync", |builder, _, operands| {
        let [output, members @ ..] = exactly::<2>(operands)?;
        emit(builder, Kind::Elect, B32, Some(output), members)
    }),
];

struct Collective {
    exchange: Exchange,
    /// Lanes may meet from different instructions of the same kind.
    identity: u64,
    members: Register,
    inputs: [Register; 3],
    outputs: [Destination; 2],
}

pub(super) fn tally(spelling: &mut Spelling) -> Option<Tally> {
    spelling.take(|word| match word {
        "all" | "and" => Some(Tally::All),
        "any" | "or" => Some(Tally::Any),
        "uni" => Some(Tally::Uniform),
        "popc" => Some(Tally::Count),
        "ballot" => Some(Tally::Ballot),
        _ => None,
    })
}

fn active_mask(
    builder: &mut Builder,
    spelling: &mut Spelling,
    operands: &[Operand],
) -> Lowered<()> {
    let [output] = exactly(operands)?;
    let output = builder.destination(output)?;
    spelling.ty();
    builder.emit(move |cx| {
        // Which lanes run together is the machine's choice, once they have gone different ways.
        let is_fixed = cx.lanes == cx.warp.live && !cx.warp.has_reconverged;
        let cause = if is_fixed { Cause::NONE } else { cx.cause(Flaw::Order) };
        for lane in lanes::each(cx.lanes) {
            cx.set(output, lane, Value::flawed(cx.lanes.into(), cause));
        }
        Ok(())
    });
    Ok(())
}

fn reduction(builder: &mut Builder, spelling: &mut Spelling, operands: &[Operand]) -> Lowered<()> {
    let name = known(spelling.one_of("add min max and or xor"))?;
    let ty = known(spelling.ty())?;
    let flag = |spelling: &mut Spelling, word| {
        if spelling.flag(word) { format!(".{word}") } else { String::new() }
    };
    let mnemonic = format!("{name}{}{}.{ty}", flag(spelling, "NaN"), flag(spelling, "abs"));
    let [output, sources @ ..] = exactly::<3>(operands)?;
    emit(builder, Kind::Reduce(mnemonic), ty, Some(output), sources)
}

/// The last source is the member mask.
fn emit(
    builder: &mut Builder,
    kind: Kind,
    ty: Type,
    output: Option<&Operand>,
    sources: &[Operand],
) -> Lowered<()> {
    let (members, sources) = known(sources.split_last())?;
    let mut inputs = [ZERO; 3];
    for (input, source) in inputs.iter_mut().zip(sources) {
        *input = builder.source(source, ty)?;
    }
    let combine = if let Kind::Reduce(mnemonic) = &kind { Some(like(mnemonic)?) } else { None };
    let collective = Collective {
        identity: FxBuildHasher.hash_one(&kind),
        exchange: Exchange { kind, combine },
        members: builder.source(members, B32)?,
        inputs,
        outputs: output.map_or(Ok([SINK; 2]), |it| builder.destination_pair(it))?,
    };
    if let Kind::Shuffle(Mode::Butterfly) = collective.exchange.kind {
        let inputs = [inputs[0], inputs[1], ZERO, ZERO];
        builder.note_step(Derivation::Butterfly, inputs, collective.outputs[0]);
    }
    if !matches!(collective.exchange.kind, Kind::Sync) {
        builder.note_quiet(Quiet::Exchange(collective.outputs));
    }
    builder.emit(move |cx| collective.execute(cx));
    Ok(())
}

impl Collective {
    fn execute(&self, cx: &mut Context) -> Result<(), Stop> {
        cx.steer_all(self.members, "the member mask")?;
        let mut remaining = cx.lanes & !self.collect_results(cx, cx.lanes);
        while remaining != 0 {
            let masks = cx.bits(self.members);
            let members = masks[lanes::first(remaining)] as u32;
            let present = remaining & lanes::mask_of(|lane| masks[lane] as u32 == members);
            remaining &= !present;
            if present & !members != 0 {
                let lane = lanes::first(present & !members);
                return Err(cx.undefined(lane, "the member mask leaves out the thread itself"));
            }
            if present == members & cx.warp.live {
                self.execute_together(cx, present);
            } else {
                self.meet(cx, present, members);
            }
        }
        Ok(())
    }

    fn execute_together(&self, cx: &mut Context, group: u32) {
        for lane in lanes::each(if cx.warp.meetings.is_empty() { 0 } else { group }) {
            cx.warp.meetings[lane] = None;
        }
        if let Kind::Sync = self.exchange.kind {
            return cx.synchronise(group);
        } else if self.shuffle_exact_bits(cx, group) {
            return;
        }
        let results = self
            .exchange
            .results(group, cx.site(), |lane, input| cx.value(self.inputs[input], lane));
        for (lane, values) in lanes::each(group).zip(results) {
            self.deliver(cx, lane, values);
        }
    }

    /// The commonest case, done for the whole warp at once. Returns whether this is it.
    fn shuffle_exact_bits(&self, cx: &mut Context, group: u32) -> bool {
        let Kind::Shuffle(mode) = self.exchange.kind else { return false };
        if group != lanes::ALL || self.inputs.iter().any(|&input| cx.marked(input) != 0) {
            return false;
        }
        let [a, b, c] = self.inputs.map(|input| cx.bits(input));
        let sources: [_; LANES] =
            std::array::from_fn(|lane| shuffle_source(mode, lane, b[lane], c[lane]));
        let moved = std::array::from_fn(|lane| a[sources[lane].unwrap_or(lane)]);
        cx.set_bits(self.outputs[0], &moved);
        cx.set_bits(self.outputs[1], &sources.map(|source| source.is_some().into()));
        true
    }

    fn deliver(&self, cx: &mut Context, lane: usize, values: [Value; 2]) {
        for (output, value) in self.outputs.into_iter().zip(values) {
            cx.set(output, lane, value);
        }
    }

    /// Leaves the inputs of `present` for members that are elsewhere, unless these are the last.
    fn meet(&self, cx: &mut Context, present: u32, members: u32) {
        cx.warp.meetings.resize(LANES, None);
        for lane in lanes::each(present) {
            let inputs = self.inputs.map(|input| cx.value(input, lane));
            cx.warp.meetings[lane] =
                Some(Meeting { kind: self.identity, members, inputs, results: None });
        }
        let group = members & cx.warp.live;
        let meetings = &cx.warp.meetings;
        let is_alike = |it: &Meeting| {
            it.kind == self.identity && it.members == members && it.results.is_none()
        };
        if !lanes::each(group).all(|lane| meetings[lane].as_ref().is_some_and(is_alike)) {
            return cx.wait(present, "the other lanes of their member mask");
        }
        let input = |lane: usize, input: usize| {
            meetings[lane].map_or(Value::exact(0), |it| it.inputs[input])
        };
        for (lane, results) in
            lanes::each(group).zip(self.exchange.results(group, cx.site(), input))
        {
            if let Some(meeting) = &mut cx.warp.meetings[lane] {
                meeting.results = Some(results);
            }
        }
        if let Kind::Sync = self.exchange.kind {
            cx.synchronise(group);
        }
        self.collect_results(cx, present);
    }

    /// Returns the lanes whose meetings are over.
    fn collect_results(&self, cx: &mut Context, among: u32) -> u32 {
        let mut finished = 0;
        for lane in lanes::each(if cx.warp.meetings.is_empty() { 0 } else { among }) {
            if let Some(Meeting { results: Some(values), .. }) =
                cx.warp.meetings[lane].take_if(|it| it.results.is_some())
            {
                self.deliver(cx, lane, values);
                finished |= 1 << lane;
            }
        }
        finished
    }
}
