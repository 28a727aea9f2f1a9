//! Finds where machine code first leaves the values of the reference.

use rustc_hash::FxHashMap;
use schemars::JsonSchema;
use serde::Serialize;
use warpscope_launch::{Control, SourceLine};
use warpscope_ptx::{Instruction, Item, Statement, flatten};
use warpscope_sass::Kernel;

use super::path::{Path, UnwrittenRead};
use crate::analysis::features;
use crate::execute::{Loaded, emulator_control, trace_machine_code, trace_reference, writer_of};
use crate::{Case, Difference, Error, Limits};

/// The steps of a case that has been reduced.
const TINY_STEPS: usize = 20;

/// The instruction that makes the wrong word, or the earliest that feeds it through values that the
/// reference never computes. Optimised code has values of its own, so the fault may lie a step on.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Departure {
    /// The index in the launch of the thread that was followed.
    pub thread: u64,
    pub code_offset: u64,
    pub instruction: String,
    pub value: Option<u32>,
    /// The instruction of PTX whose result is stored as it is, with the later steps left out. No
    /// instruction of the machine code is wrong then, and the store is the one that is named.
    pub stops_short_at: Option<String>,
    /// The reference's steps in that thread: a line of PTX, and its results.
    #[serde(skip)]
    pub(crate) trace: Vec<(u32, Vec<u64>)>,
    /// The machine's steps that feed the store: an offset, and its results.
    #[serde(skip)]
    pub(crate) chain: Vec<(u64, Vec<u32>)>,
    /// The first of those that reads what nothing wrote.
    #[serde(skip)]
    pub(crate) unwritten: Option<UnwrittenRead>,
}

/// The code with labels as offsets, and without the padding at its end.
pub(super) fn listing(kernel: &Kernel) -> Vec<String> {
    let mut lines: Vec<_> = kernel
        .listing()
        .map(|(offset, text)| format!("{offset:04x}  {}", with_target(offset, text)))
        .collect();
    while lines.last().is_some_and(|line| line.ends_with("NOP")) {
        lines.pop();
    }
    lines
}

fn with_target(offset: u64, text: &str) -> String {
    let target = text.rsplit_once(" .").and_then(|(head, distance)| {
        Some((head, i64::from_str_radix(&distance.replace("0x", ""), 16).ok()?))
    });
    target.map_or(text.to_owned(), |(head, distance)| {
        format!("{head} {:#x}", offset.wrapping_add_signed(distance))
    })
}

/// The user's line at which the reference stores a word.
pub(crate) fn store_line(
    case: &Case,
    word: &Difference,
    limits: &Limits,
) -> Result<Option<SourceLine>, Error> {
    if !case.module.items.iter().any(|item| matches!(item, Item::File { .. })) {
        return Ok(None);
    }
    let Ok(expected) = trace_reference(case, limits, u64::MAX)? else { return Ok(None) };
    let address = expected.address(&word.holder, word.wrong_byte());
    Ok(address.and_then(|address| expected.device().store_place(address)?.source))
}

/// The last operation, more than a move, for which the reference gives `word` in its low bits.
fn computing<'a>(
    case: &'a Case,
    trace: &[warpscope_interp::Step],
    word: u32,
) -> Option<&'a Instruction> {
    let statements =
        case.module.functions().flat_map(|it| flatten(it.body.as_deref().unwrap_or_default()));
    let operations: FxHashMap<_, _> = statements
        .filter_map(|it| if let Statement::Instruction(it) = it { Some(it) } else { None })
        .filter(|it| features::feature(it).is_some() && !["ld", "setp"].contains(&&*it.opcode))
        .map(|it| (it.position.line, it))
        .collect();
    let giving = trace.iter().filter(|step| step.results.iter().any(|it| it.value as u32 == word));
    giving.rev().find_map(|step| operations.get(&step.line).copied())
}

/// Follows a wrong word back through the machine code.
pub(crate) fn departure(
    case: &Case,
    loaded: &Loaded,
    difference: &Difference,
    limits: &Limits,
) -> Result<Option<Departure>, Error> {
    let wrong_byte = difference.wrong_byte();
    let Some(thread) = writer_of(case, &difference.holder, wrong_byte, limits)? else {
        return Ok(None);
    };
    let (Ok(expected), Ok(kernel)) = (trace_reference(case, limits, thread)?, &loaded.kernel)
    else {
        return Ok(None);
    };
    let control = emulator_control(Some(&expected.completion), limits);
    let control = Control { traced_thread: Some(thread), ..control };
    let steps = trace_machine_code(loaded, &case.launch, &case.module, &control)?;
    let correct = &expected.completion.details.trace;
    let values = correct.iter().flat_map(|step| &step.results).map(|result| result.value);
    let words = values.flat_map(|value| [value as u32, (value >> 32) as u32]);
    let widened = |word: u32| if word <= 0xffff { word as i16 as u32 } else { word };
    let path =
        Path { kernel, steps: &steps, known: words.flat_map(|it| [it, widened(it)]).collect() };

    let byte = difference.actual.to_le_bytes()[wrong_byte - difference.offset];
    let address = expected.address(&difference.holder, wrong_byte);
    let Some((store, stored)) = address.and_then(|address| path.store(address, byte)) else {
        return Ok(None);
    };
    let source = path.data(store).filter(|input| input.value == stored).min();
    // Zeros and ones coincide too often to tell much, unless the case is tiny.
    let is_telling = stored > 1 || stored == 1 && correct.len() <= TINY_STEPS;
    let is_earlier_result = source.is_some_and(|it| is_telling && path.is_as_computed(it));
    let stops_short_at = computing(case, correct, stored).filter(|_| is_earlier_result);
    let first = source.filter(|_| stops_short_at.is_none()).map(|wrong| path.origin(wrong));
    let step = first.map_or(store, |input| input.step);
    let code_offset = steps[step].offset;
    let line = |step: &warpscope_interp::Step| {
        (step.line, step.results.iter().map(|it| it.value).collect())
    };
    let link = |step: usize| (steps[step].offset, steps[step].results.clone());
    let chain = path.chain(store);
    Ok(Some(Departure {
        thread,
        code_offset,
        instruction: with_target(code_offset, path.text(step)),
        value: first.map(|input| input.value),
        stops_short_at: stops_short_at.map(Instruction::mnemonic),
        trace: correct.iter().map(line).collect(),
        unwritten: chain.iter().find_map(|&step| path.unwritten_read(step)),
        chain: chain.into_iter().map(link).collect(),
    }))
}
