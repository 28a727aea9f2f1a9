//! Finds where machine code first leaves the values of the reference.

use rustc_hash::FxHashSet;
use schemars::JsonSchema;
use serde::Serialize;
use warpscope_launch::Launch;
use warpscope_sass::{Kernel, Step};

use crate::oracle::{Difference, Subject};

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
    /// The reference's steps in that thread: a line of PTX, and its results.
    #[serde(skip)]
    pub(crate) trace: Vec<(u32, Vec<u64>)>,
    /// The machine's steps that feed the store: an offset, and its results.
    #[serde(skip)]
    pub(crate) chain: Vec<(u64, Vec<u32>)>,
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

/// The last step that wrote each register, with the value.
fn writers(steps: &[Step], registers: &[u16]) -> Vec<(usize, u32)> {
    let writer = |register: &u16| {
        steps.iter().enumerate().rev().find_map(|(index, step)| {
            Some((index, step.results[step.writes.iter().position(|it| it == register)?]))
        })
    };
    registers.iter().filter_map(writer).collect()
}

fn is_copy(instruction: &str) -> bool {
    ["MOV", "IMAD.U32", "R2UR"].iter().any(|opcode| instruction.contains(opcode))
}

pub(super) fn find(
    subject: &Subject,
    kernel: &Kernel,
    difference: Difference,
) -> Option<Departure> {
    let case = &subject.case;
    let thread = crate::reduce::writer_of(case, (difference.output, difference.offset))?;
    let (mut for_reference, mut for_machine) =
        (warpscope_interp::Options::default(), warpscope_sass::Options::default());
    (for_reference.traced_thread, for_machine.traced_thread) = (Some(thread), Some(thread));
    let correct = warpscope_interp::run(&case.module, &case.launch, &for_reference).ok()?.trace;
    let steps = warpscope_sass::run(kernel, &case.launch, &for_machine).ok()?.trace;

    let results = correct.iter().flat_map(|step| &step.results);
    let mut known: FxHashSet<_> =
        results.flat_map(|it| [it.value as u32, (it.value >> 32) as u32]).collect();
    known.extend(known.clone().into_iter().filter(|&it| it <= 0xffff).map(|it| it as i16 as u32));
    let wrong_byte = (difference.expected ^ difference.actual).trailing_zeros().min(31) / 8;
    let address = Launch::buffer_address(case.launch.outputs().nth(difference.output)?.0)
        + difference.offset as u64
        + u64::from(wrong_byte);
    let word_with_wrong_byte = |step: &Step| {
        let position = address.checked_sub(step.stored_to?)? as usize;
        let word = *step.results.get(position / 4)?;
        (word.to_le_bytes()[position % 4] == difference.actual.to_le_bytes()[wrong_byte as usize])
            .then_some(word)
    };
    let (store, stored) = steps
        .iter()
        .enumerate()
        .rev()
        .find_map(|(index, step)| Some((index, word_with_wrong_byte(step)?)))?;
    let text = |step: &Step| Some(kernel.listing().nth(step.offset as usize / 16)?.1);
    let inputs = |index: usize| writers(&steps[..index], &steps[index].reads);
    let (mut first, mut value) = (store, None);
    while let Some((index, found)) = inputs(first)
        .into_iter()
        .filter(|&(index, found)| match (first == store, known.contains(&found)) {
            (true, _) => found == stored,
            // A value that is right somewhere else went wrong here, unless this only copies it.
            (false, true) => Some(found) == value && text(&steps[first]).is_some_and(is_copy),
            (false, false) => Some(found) == value || !inputs(index).is_empty(),
        })
        .min()
    {
        (first, value) = (index, Some(found));
    }
    let (mut chain, mut pending) = (std::collections::BTreeSet::new(), vec![store]);
    while let Some(index) = pending.pop().filter(|_| chain.len() < 200) {
        if chain.insert(index) {
            let addresses = writers(&steps[..index], &steps[index].address_reads);
            pending.extend(addresses.into_iter().chain(inputs(index)).map(|input| input.0));
        }
    }
    let code_offset = steps[first].offset;
    Some(Departure {
        thread,
        code_offset,
        instruction: with_target(code_offset, text(&steps[first])?),
        value,
        trace: correct
            .iter()
            .map(|step| (step.line, step.results.iter().map(|it| it.value).collect()))
            .collect(),
        chain: chain
            .into_iter()
            .map(|index| (steps[index].offset, steps[index].results.clone()))
            .collect(),
    })
}
