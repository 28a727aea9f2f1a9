//! Follows a wrong value back through one thread's machine code.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;
use warpscope_sass::{Kernel, Step};

/// The most steps that a report shows as feeding the store.
const LONGEST_CHAIN: usize = 200;

#[derive(Clone, Debug)]
pub(crate) struct UnwrittenRead {
    pub code_offset: u64,
    pub register: String,
}

/// A value that a step read, and the step that made it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Input {
    pub step: usize,
    pub value: u32,
    is_predicate: bool,
}

/// One thread's way through the machine code.
pub(super) struct Path<'a> {
    pub kernel: &'a Kernel,
    pub steps: &'a [Step],
    /// The words that the reference computes in that thread.
    pub known: FxHashSet<u32>,
}

/// An immediate or the zero register, as nvdisasm prints it.
fn constant(operand: &str) -> Option<u32> {
    match operand.trim() {
        "RZ" | "URZ" => Some(0),
        other => i64::from_str_radix(&other.replace("0x", ""), 16).ok().map(|it| it as u32),
    }
}

impl Path<'_> {
    pub fn text(&self, step: usize) -> &str {
        let line = self.kernel.listing().nth(self.steps[step].offset as usize / 16);
        line.map_or("", |(_, text)| text)
    }

    fn opcode(&self, step: usize) -> &str {
        self.text(step).split(' ').find(|word| !word.starts_with('@')).unwrap_or_default()
    }

    fn is_copy(&self, step: usize) -> bool {
        ["MOV", "IMAD.U32", "R2UR"].iter().any(|opcode| self.opcode(step).contains(opcode))
    }

    fn writers(&self, reader: usize, registers: &[u16]) -> Vec<Input> {
        let writer = |register: &u16| {
            self.steps[..reader].iter().enumerate().rev().find_map(|(step, earlier)| {
                let value =
                    *earlier.results.get(earlier.writes.iter().position(|it| it == register)?)?;
                Some(Input { step, value, is_predicate: Step::is_predicate(*register) })
            })
        };
        registers.iter().filter_map(writer).collect()
    }

    fn inputs(&self, step: usize) -> Vec<Input> {
        self.writers(step, &self.steps[step].reads)
    }

    pub fn data(&self, step: usize) -> impl Iterator<Item = Input> {
        self.inputs(step).into_iter().filter(|input| !input.is_predicate)
    }

    pub fn unwritten_read(&self, step: usize) -> Option<UnwrittenRead> {
        let Step { offset, reads, .. } = &self.steps[step];
        let register = reads.iter().find(|&&it| self.writers(step, &[it]).is_empty())?;
        Some(UnwrittenRead { code_offset: *offset, register: Step::register_name(*register) })
    }

    /// The last store of the wrong byte, and the word that it stored.
    pub fn store(&self, address: u64, byte: u8) -> Option<(usize, u32)> {
        self.steps.iter().enumerate().rev().find_map(|(index, step)| {
            let position = address.checked_sub(step.stored_to?)? as usize;
            let word = *step.results.get(position / 4)?;
            (word.to_le_bytes()[position % 4] == byte).then_some((index, word))
        })
    }

    fn is_selection(&self, step: usize) -> bool {
        ["SEL", "FSEL", "USEL"].contains(&self.opcode(step))
    }

    fn predicate(&self, step: usize) -> Option<Input> {
        self.inputs(step).into_iter().filter(|input| input.is_predicate).max()
    }

    /// The predicate of a selection, if its other choice is a value of the reference's.
    fn misleading_predicate(&self, Input { step, value, .. }: Input) -> Option<Input> {
        // A choice between constants is itself wrong if the reference never has the one it took.
        let has_strange_constant = self.data(step).next().is_none() && !self.known.contains(&value);
        if !self.is_selection(step) || has_strange_constant {
            return None;
        }
        let constants = self.text(step).split(',').skip(1).filter_map(constant);
        let mut choices = constants.chain(self.data(step).map(|input| input.value));
        let has_better = choices.any(|other| other != value && self.known.contains(&other));
        self.predicate(step).filter(|_| has_better)
    }

    /// The carry into a sum that is off by one, or into one that gives a wrong carry.
    fn misleading_carry(&self, Input { step, value, is_predicate }: Input) -> Option<Input> {
        let neighbours = [value.wrapping_add(1), value.wrapping_sub(1)];
        let is_off_by_one = is_predicate || neighbours.iter().any(|it| self.known.contains(it));
        self.predicate(step).filter(|_| self.opcode(step).ends_with(".X") && is_off_by_one)
    }

    /// Whether a step reads only a byte or a half of a word, and such a part of `value` is right.
    fn takes_known_part(&self, step: usize, value: u32) -> bool {
        let parts = [(".B1", 8, 8), (".B2", 16, 8), (".B3", 24, 8), (".H1", 16, 16)];
        parts.into_iter().any(|(selector, low, bits)| {
            let raised = value << (32 - low - bits);
            let extended = [raised >> (32 - bits), (raised as i32 >> (32 - bits)) as u32];
            self.text(step).contains(selector) && extended.iter().any(|it| self.known.contains(it))
        })
    }

    /// What made `wrong` wrong, if that is to be found earlier.
    fn cause(&self, wrong: Input) -> Option<Input> {
        // The first instruction loads the stack pointer, which is no operand of the program's.
        if self.data(wrong.step).any(|input| self.steps[input.step].offset == 0) {
            return None;
        }
        let is_suspect = |input: &Input| match self.known.contains(&input.value) {
            // A value that is right somewhere else went wrong here, unless this only copies it.
            true => input.value == wrong.value && self.is_copy(wrong.step),
            false if self.takes_known_part(wrong.step, input.value) => false,
            false => input.value == wrong.value || self.data(input.step).next().is_some(),
        };
        let by_data = self.data(wrong.step).filter(is_suspect).min();
        by_data
            .or_else(|| self.misleading_predicate(wrong))
            .or_else(|| self.misleading_carry(wrong))
    }

    /// The earliest step that a wrong value can be laid at.
    pub fn origin(&self, wrong: Input) -> Input {
        std::iter::successors(Some(wrong), |&wrong| self.cause(wrong)).last().unwrap_or(wrong)
    }

    /// Whether a value was computed and then only copied, and not picked from among others.
    pub fn is_as_computed(&self, mut value: Input) -> bool {
        while let Some(same) = self.data(value.step).find(|input| input.value == value.value) {
            if !self.is_copy(value.step) {
                return !self.is_selection(value.step);
            }
            value = same;
        }
        self.inputs(value.step).into_iter().next().is_some()
    }

    /// The steps that feed a store, in order.
    pub fn chain(&self, store: usize) -> BTreeSet<usize> {
        let mut chain = BTreeSet::new();
        let mut pending = vec![store];
        while let Some(step) = pending.pop().filter(|_| chain.len() < LONGEST_CHAIN) {
            if chain.insert(step) {
                let addresses = self.writers(step, &self.steps[step].address_reads);
                pending.extend(addresses.into_iter().chain(self.inputs(step)).map(|it| it.step));
            }
        }
        chain
    }
}
