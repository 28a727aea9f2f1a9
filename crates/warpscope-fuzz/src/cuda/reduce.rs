//! Shrinks the C++ of a program while it stays defined and a predicate still holds of it.

use std::collections::{BTreeSet, HashSet};

use warpscope_check::Error;

use super::tree::Program;

/// As many as compile in about the time that the tools take to start.
const CANDIDATES_PER_ROUND: usize = 24;

type Edits = fn(&Program) -> Vec<Program>;

const TIERS: [Edits; 3] = [Program::slices, Program::coarse_edits, Program::fine_edits];

struct Candidate {
    program: Program,
    /// The lines that it has lost or gained, which identify the edit after others have been made.
    change: Vec<String>,
}

fn lines(program: &Program) -> BTreeSet<String> {
    program.kernel("").lines().map(str::to_owned).collect()
}

/// From coarse to fine, and the smallest first.
fn smaller(best: &Program) -> Vec<Candidate> {
    let (limit, before) = (best.cost(), lines(best));
    let mut candidates = Vec::new();
    for edits in TIERS {
        let mut tier: Vec<_> =
            edits(best).into_iter().map(Program::swept).map(|it| (it.cost(), it)).collect();
        tier.retain(|(cost, _)| *cost < limit);
        tier.sort_by_key(|&(cost, _)| cost);
        candidates.extend(tier.into_iter().map(|(_, program)| {
            let change = lines(&program).symmetric_difference(&before).cloned().collect();
            Candidate { program, change }
        }));
    }
    candidates
}

/// `fails` is given a round of candidates, the most promising first, and returns the index of the
/// first that still fails, if any does.
pub(crate) fn reduce(
    original: Program,
    mut fails: impl FnMut(&[Program]) -> Result<Option<usize>, Error>,
) -> Result<Program, Error> {
    let smallest = search(original.clone(), &mut fails)?;
    if fails(std::slice::from_ref(&smallest))?.is_some() {
        return Ok(smallest);
    }
    // What nvcc makes of a kernel can depend on the others in its file, so confirm each step alone.
    search(original, |round| {
        let mut start = 0;
        while let Some(index) = fails(&round[start..])?.map(|found| start + found) {
            if fails(&round[index..=index])?.is_some() {
                return Ok(Some(index));
            }
            start = index + 1;
        }
        Ok(None)
    })
}

fn search(
    mut best: Program,
    mut fails: impl FnMut(&[Program]) -> Result<Option<usize>, Error>,
) -> Result<Program, Error> {
    let mut tried = HashSet::new();
    let mut in_vain = HashSet::new();
    'shrinking: loop {
        let mut candidates = smaller(&best);
        // An edit that lost the fault once mostly does so again.
        candidates.sort_by_key(|it| in_vain.contains(&it.change));
        let mut fresh = candidates.into_iter().filter(|it| it.program.expected().is_some());
        let mut seen = HashSet::new();
        loop {
            let is_new =
                |it: &Candidate| !tried.contains(&it.program) && seen.insert(it.program.clone());
            let round = fresh.by_ref().filter(is_new).take(CANDIDATES_PER_ROUND);
            let (mut programs, changes): (Vec<_>, Vec<_>) =
                round.map(|it| (it.program, it.change)).unzip();
            if programs.is_empty() {
                return Ok(best);
            }
            let failing = fails(&programs)?;
            let passed = failing.unwrap_or(programs.len());
            in_vain.extend(changes.into_iter().take(passed));
            tried.extend(programs.drain(..passed));
            if failing.is_some() {
                best = programs.swap_remove(0);
                continue 'shrinking;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cuda::generate;
    use crate::generate::Shape;

    #[test]
    fn little_is_left_but_what_the_predicate_needs() {
        let has_sign = |program: &Program| program.kernel("k").contains(" >> ");
        let programs = (0..).map(|seed| generate(seed, &Shape::default()));
        for program in programs.filter(|it| has_sign(it) && it.statements() > 8).take(3) {
            let reduced = reduce(program, |round| Ok(round.iter().position(has_sign))).unwrap();
            let text = reduced.kernel("k");
            assert!(has_sign(&reduced) && reduced.expected().is_some(), "{text}");
            assert!(reduced.statements() <= 2 && reduced.outputs.len() == 1, "{text}");
        }
    }

    #[test]
    fn what_is_left_fails_alone() {
        let has_sign = |program: &Program| program.kernel("k").contains(" >> ");
        let program = (0..).map(|seed| generate(seed, &Shape::default())).find(has_sign).unwrap();
        let statements = program.statements();
        let in_company =
            |round: &[Program]| Ok(round.iter().position(|it| round.len() > 1 || has_sign(it)));
        let reduced = reduce(program, in_company).unwrap();
        assert!(has_sign(&reduced) && reduced.statements() < statements);
    }
}
