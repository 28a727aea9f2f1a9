//! Shrinks the C++ of a program while it stays defined and a predicate still holds of it.

use std::collections::HashSet;

use warpscope_check::Error;

use super::tree::Program;

/// As many as compile in about the time that the tools take to start.
const CANDIDATES_PER_ROUND: usize = 24;

type Edits = fn(&Program) -> Vec<Program>;

/// Down to the statements that matter, which takes a few rounds.
pub(crate) const ROUGHLY: &[Edits] = &[Program::slices];
pub(crate) const FULLY: &[Edits] = &[Program::slices, Program::coarse_edits, Program::fine_edits];

/// `fails` is given a round of candidates, the smallest first, and returns the index of one that
/// still fails, if any does.
pub(crate) fn reduce(
    mut best: Program,
    tiers: &[Edits],
    mut fails: impl FnMut(&[Program]) -> Result<Option<usize>, Error>,
) -> Result<Program, Error> {
    let mut tried = HashSet::new();
    loop {
        let limit = best.cost();
        let mut round = Vec::new();
        for edits in tiers {
            let mut smaller: Vec<_> =
                edits(&best).into_iter().map(Program::swept).map(|it| (it.cost(), it)).collect();
            smaller.sort_by_key(|&(cost, _)| cost);
            let fresh =
                smaller.into_iter().filter(|(cost, it)| *cost < limit && tried.insert(it.clone()));
            let defined = fresh.map(|(_, it)| it).filter(|it| it.expected().is_some());
            round.extend(defined.take(CANDIDATES_PER_ROUND - round.len()));
        }
        if round.is_empty() {
            return Ok(best);
        } else if let Some(index) = fails(&round)? {
            best = round.swap_remove(index);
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
            let reduced =
                reduce(program, FULLY, |round| Ok(round.iter().position(has_sign))).unwrap();
            let text = reduced.kernel("k");
            assert!(has_sign(&reduced) && reduced.expected().is_some(), "{text}");
            assert!(reduced.statements() <= 2 && reduced.outputs.len() == 1, "{text}");
        }
    }
}
