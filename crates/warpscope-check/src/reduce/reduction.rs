//! Takes several searches to their fixpoints side by side, so that they share each run of the tools.

use super::propose::Depth;
use super::search::Search;
use super::{liberties, sweep, tidy};
use crate::analysis::flatten::flattened;
use crate::execute::{Reference, interpret, trace_reference, writer_of};
use crate::{Case, Difference, Error, Limits, Verdict};

/// A candidate may take twice the steps of the original and this many more. Past that, one of its
/// loops no longer ends.
const SPARE_STEPS: u64 = 20_000;
/// For a case that the reference does not run to its end.
const STEPS_WITH_NO_MEASURE: u64 = 250_000_000;

/// A larger launch is soon cut down, and following its stores would cost more than it is worth.
const MOST_THREADS_WITH_OWN_WORDS: u64 = 1024;

pub struct Reduction {
    original: Case,
    /// A crash needs no result, so its case need not be one that the reference can run.
    needs_result: bool,
    search: Search,
    step_limit: u64,
    /// Set once the quick test has led astray.
    is_strict: bool,
    /// Whether the candidate that is out for testing is the result itself.
    is_concluding: bool,
    is_settled: bool,
    has_result: bool,
}

/// A case for the predicate.
pub struct Candidate {
    /// The index of the reduction that it belongs to.
    pub reduction: usize,
    pub case: Case,
    pub reference: Reference,
    /// Whether the answer has to be sure. Otherwise the predicate may cut corners for speed.
    pub is_strict: bool,
}

/// What the predicate says of a candidate.
#[derive(Clone, Debug)]
pub enum Test {
    Passes,
    /// With its first wrong word, if it has one, which tells what thread to follow.
    Fails(Option<Difference>),
}

/// A run of the reference, and whether each thread is the last to store some word. Where threads
/// share one, the thread with the wrong value may not be the last.
fn interpret_with_writers(case: &Case, limits: &Limits) -> Result<(Reference, bool), Error> {
    let threads = case.launch.geometry.threads();
    if threads == 1 || threads > MOST_THREADS_WITH_OWN_WORDS {
        return Ok((interpret(case, limits)?, threads == 1));
    }
    let reference = trace_reference(case, limits, u64::MAX)?;
    let has_own_words = reference.as_ref().is_ok_and(|it| it.last_writers() as u64 == threads);
    Ok((reference, has_own_words))
}

impl Reduction {
    pub fn new(
        case: &Case,
        verdict: Verdict,
        depth: Depth,
        limits: &Limits,
    ) -> Result<Self, Error> {
        let step_limit = match interpret(case, limits)? {
            Ok(expected) => 2 * expected.steps() + SPARE_STEPS,
            Err(_) => limits.steps.unwrap_or(STEPS_WITH_NO_MEASURE),
        };
        Ok(Self {
            original: case.clone(),
            needs_result: verdict == Verdict::Miscompile,
            search: Search::new(flattened(case), depth),
            step_limit,
            is_strict: false,
            is_concluding: false,
            is_settled: false,
            has_result: false,
        })
    }

    /// The smallest so far.
    pub fn case(&self) -> Case {
        tidy::tidied(self.search.best.clone())
    }

    /// False if not even the flattened original fails.
    pub fn has_result(&self) -> bool {
        self.has_result
    }

    pub fn is_settled(&self) -> bool {
        self.is_settled
    }

    pub fn statements(&self) -> usize {
        self.search.best.statements()
    }

    /// Goes on to what only makes the case easier to read.
    pub fn deepen(&mut self) {
        self.search.deepen();
        self.is_settled = false;
    }

    fn proposals(&mut self, limits: &Limits) -> Result<Vec<(Case, Reference)>, Error> {
        let (current, has_own_words) = interpret_with_writers(&self.search.best, limits)?;
        let needs_result = self.needs_result || current.is_ok();
        // Reading what was never written may change nothing, but it would discredit a report.
        let reads_unwritten = |reference: &Reference| {
            reference.as_ref().is_ok_and(|it| it.completion.details.reads_unwritten_memory)
        };
        let is_clean = current.is_ok() && !reads_unwritten(&current);
        let unwritten = sweep::unwritten_registers(&self.search.best);
        let liberties = liberties::count(&self.search.best);
        self.search.propose(self.search.depth.candidates_per_round(), limits, |case| {
            if sweep::unwritten_registers(case) > unwritten || liberties::count(case) > liberties {
                return Ok(None);
            }
            let (reference, keeps_own_words) = match has_own_words {
                true => interpret_with_writers(case, limits)?,
                false => (interpret(case, limits)?, true),
            };
            let is_fit = if reference.is_ok() {
                !(is_clean && reads_unwritten(&reference))
            } else {
                !needs_result
            };
            Ok((is_fit && keeps_own_words).then_some(reference))
        })
    }

    /// With no proposal left, the result itself is put to the strict test.
    fn candidates(&mut self, reduction: usize, limits: &Limits) -> Result<Vec<Candidate>, Error> {
        let limits = limits.with_steps(self.step_limit);
        let mut cases = self.proposals(&limits)?;
        self.is_concluding = cases.is_empty();
        if self.is_concluding {
            cases.push((self.case(), interpret(&self.case(), &limits)?));
        }
        let is_strict = self.is_concluding || self.is_strict;
        let candidate = |(case, reference)| Candidate { reduction, case, reference, is_strict };
        Ok(cases.into_iter().map(candidate).collect())
    }

    fn conclude(&mut self, fails: bool) {
        if fails || self.is_strict {
            self.is_settled = true;
            self.has_result = fails;
        } else {
            self.is_strict = true;
            self.search = Search::new(flattened(&self.original), self.search.depth);
        }
    }

    fn accept(&mut self, tested: Vec<(Candidate, Test)>, limits: &Limits) -> Result<(), Error> {
        let limits = limits.with_steps(self.step_limit);
        let mut failing = Vec::new();
        for (index, (candidate, test)) in tested.into_iter().enumerate() {
            let Test::Fails(word) = test else { continue };
            if let Some(word) = word.filter(|_| failing.is_empty() && !self.is_concluding) {
                let writer = writer_of(&candidate.case, &word.holder, word.wrong_byte(), &limits)?;
                self.search.thread = writer.unwrap_or(self.search.thread);
            }
            failing.push((index, candidate.case));
        }
        if self.is_concluding {
            self.conclude(!failing.is_empty());
        } else {
            self.search.accept(failing);
        }
        Ok(())
    }
}

/// Gives `predicate` some candidates of each reduction that is not settled, and takes a test for
/// each.
///
/// After an error, such as the cancellation of `limits`, each still holds its smallest case.
pub fn round(
    reductions: &mut [&mut Reduction],
    limits: &Limits,
    predicate: impl FnOnce(&[Candidate]) -> Result<Vec<Test>, Error>,
) -> Result<(), Error> {
    let mut candidates = Vec::new();
    for (index, reduction) in reductions.iter_mut().enumerate().filter(|(_, it)| !it.is_settled) {
        candidates.extend(reduction.candidates(index, limits)?);
    }
    let tests = predicate(&candidates)?;
    let mut tested = candidates.into_iter().zip(tests).peekable();
    for (index, reduction) in reductions.iter_mut().enumerate().filter(|(_, it)| !it.is_settled) {
        let own = std::iter::from_fn(|| tested.next_if(|(it, _)| it.reduction == index));
        reduction.accept(own.collect(), limits)?;
    }
    Ok(())
}
