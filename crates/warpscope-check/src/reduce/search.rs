//! The search for a smaller case, one round at a time. It proposes candidates and is told which
//! still fail, so many searches can share one run of the tools.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashSet};
use warpscope_ptx::{Operand, Statement};

use super::edit::Edit;
use super::propose::{Depth, Trace, tiers};
use crate::analysis::{flatten, roles};
use crate::execute::trace_reference;
use crate::{Case, Error, Limits};

/// The most edits that are sized up in one round.
const MOST_CONSIDERED: usize = 160;

pub(super) struct Search {
    pub best: Case,
    pub depth: Depth,
    /// The index in the launch of a thread whose result is wrong.
    pub thread: u64,
    /// Edits that have failed. They get another chance once nothing else is left.
    failed: FxHashSet<u64>,
    /// Cases that have been proposed.
    seen: FxHashSet<u64>,
    /// Edits that worked in the last round, and lost to a better one.
    runners_up: Vec<Edit>,
    has_improved: bool,
    has_ever_improved: bool,
    /// Set when no edit works at all, which points to the labels that every edit sweeps away.
    keeps_labels: bool,
    proposed: Vec<Edit>,
}

fn digest(value: &impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}

/// What must fall with every step: instructions by their intricacy, then threads, then the rest.
fn cost(case: &Case) -> (usize, u64, u64) {
    let (mut intricacy, mut detail) = (0, 0);
    for instruction in case.module.functions().flat_map(roles::instructions) {
        intricacy += usize::from(instruction.guard.is_some())
            + match (&*instruction.opcode, instruction.operands.last()) {
                ("mov", Some(Operand::Integer(_)))
                    if matches!(instruction.operands[0], Operand::Name(_)) =>
                {
                    2
                }
                ("mov", Some(Operand::Name(_) | Operand::Component(..)))
                    if matches!(instruction.operands[0], Operand::Name(_)) =>
                {
                    3
                }
                ("ld", _) if instruction.has_modifier("param") => 3,
                ("ld", _)
                    if instruction.has_modifier("global")
                        && instruction.modifiers.len() == 2
                        && instruction.modifiers[1].starts_with('b') =>
                {
                    4
                }
                ("setp", Some(Operand::Integer(0))) if instruction.mnemonic() == "setp.ne.u16" => 3,
                ("brx", _) => 24,
                _ => 12,
            };
        for operand in &instruction.operands {
            detail += match operand {
                Operand::Integer(value) => {
                    2 * u64::from(64 - value.unsigned_abs().leading_zeros())
                        + u64::from(value.count_ones().min(8))
                }
                Operand::Address(parts) => {
                    160 + 10 * u64::from(matches!(parts[..], [Operand::Offset(..)]))
                }
                _ => 160,
            };
        }
    }
    let bodies = || case.module.functions().flat_map(|function| function.body.iter().flatten());
    intricacy += bodies().filter(|statement| matches!(statement, Statement::Pragma(_))).count();
    let headers: usize =
        case.module.functions().map(|it| it.parameters.len() + it.directives.len()).sum();
    let data: usize = case.launch.buffers.iter().map(|buffer| buffer.bytes.len()).sum();
    let threads = case.launch.geometry.threads();
    (intricacy, threads, detail + (headers + data) as u64)
}

impl Search {
    /// `case` must be flattened.
    pub fn new(case: Case, depth: Depth) -> Self {
        let (failed, seen, runners_up, proposed) = Default::default();
        Self {
            best: case,
            depth,
            thread: 0,
            failed,
            seen,
            runners_up,
            has_improved: false,
            has_ever_improved: false,
            keeps_labels: false,
            proposed,
        }
    }

    fn trace(&self, limits: &Limits) -> Result<Trace, Error> {
        let mut trace = Trace::default();
        let Ok(expected) = trace_reference(&self.best, limits, self.thread)? else {
            return Ok(trace);
        };
        trace.memory.extend(expected.regions.iter().map(|region| region.addresses.clone()));
        for steps in expected.completion.details.trace.chunk_by(|a, b| a.line == b.line) {
            let results = steps.iter().flat_map(|step| &step.results);
            trace.values.insert(steps[0].line, results.map(|it| it.value).collect());
            trace.path.push(steps[0].line);
        }
        Ok(trace)
    }

    /// Up to `count` smaller cases, the smallest first, each with what `vet` made of it. None are
    /// left at a fixpoint.
    pub fn propose<T>(
        &mut self,
        count: usize,
        limits: &Limits,
        vet: impl Fn(&Case) -> Result<Option<T>, Error>,
    ) -> Result<Vec<(Case, T)>, Error> {
        let trace = self.trace(limits)?;
        let limit = cost(&self.best);
        let mut failure = None;
        let mut chosen = Vec::new();
        self.proposed.clear();
        // Edits that worked one by one often work together.
        let merged = |edits: &[Edit]| Edit::new(edits.iter().flat_map(|edit| edit.changes.clone()));
        let runners_up = std::mem::take(&mut self.runners_up);
        let lengths =
            [runners_up.len(), runners_up.len() / 2].into_iter().filter(|&length| length > 1);
        let mut combined: Vec<_> = lengths.map(|length| merged(&runners_up[..length])).collect();
        loop {
            let (best, depth, mut has_more) = (self.best.clone(), self.depth, false);
            tiers(&best, &trace, depth, |mut edits| {
                edits.retain(|edit| !self.failed.contains(&digest(edit)));
                has_more |= edits.len() > MOST_CONSIDERED;
                let edits = combined.drain(..).chain(edits.into_iter().take(MOST_CONSIDERED));
                let sized = edits.map(|edit| {
                    let case = edit.applied_to(&best, self.keeps_labels);
                    (cost(&case), case, edit)
                });
                let mut sized: Vec<_> = sized.collect();
                sized.sort_by_key(|candidate| candidate.0);
                for (cost, case, edit) in sized {
                    if chosen.len() == count {
                        break;
                    }
                    self.failed.insert(digest(&edit));
                    if cost >= limit || !self.seen.insert(digest(&case)) {
                        continue;
                    }
                    match vet(&case) {
                        Ok(Some(vetted)) => {
                            self.proposed.push(edit);
                            chosen.push((case, vetted));
                        }
                        Ok(None) => {}
                        Err(error) => {
                            failure = Some(error);
                            return true;
                        }
                    }
                }
                has_more
                    || 2 * chosen.len() > count
                    || !chosen.is_empty() && best.statements() > 100
            });
            if let Some(error) = failure {
                return Err(error);
            } else if limits.cancellation.is_cancelled() {
                return Err(Error::Cancelled);
            }
            if chosen.is_empty() && !has_more && !self.has_ever_improved && !self.keeps_labels {
                (self.keeps_labels, self.has_improved) = (true, true);
            }
            if !chosen.is_empty() || !has_more && !std::mem::take(&mut self.has_improved) {
                return Ok(chosen);
            } else if !has_more {
                self.failed.clear();
            }
        }
    }

    /// Takes the proposals that still fail, by their index.
    pub fn accept(&mut self, failing: Vec<(usize, Case)>) {
        for &(index, _) in &failing {
            self.failed.remove(&digest(&self.proposed[index]));
        }
        let Some((winner, case)) = failing.iter().min_by_key(|(_, case)| cost(case)) else {
            return;
        };
        let others = failing.iter().filter(|other| other.0 != *winner);
        self.runners_up = others.map(|other| self.proposed[other.0].clone()).collect();
        (self.best, self.has_improved, self.has_ever_improved) = (case.clone(), true, true);
    }

    pub fn deepen(&mut self) {
        flatten::number(&mut self.best.module);
        self.failed.clear();
        self.depth = Depth::Polish;
    }
}
