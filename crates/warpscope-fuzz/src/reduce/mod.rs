//! Shrinks a failing case while it stays defined and keeps its verdict.

mod boundary;
mod edit;
pub(crate) mod flatten;
mod promote;
mod propose;
pub(crate) mod roles;
mod search;
mod site;
mod straight;
pub(crate) mod sweep;
pub(crate) mod tidy;

pub(crate) use propose::Depth;
use search::Search;

use crate::oracle::{Build, Oracle, Reference, Settings, Trial, Verdict};
use crate::{Case, Error};

/// What a case does wrong, and must go on doing.
#[derive(Clone, Debug)]
pub(crate) struct Symptom {
    pub build: Build,
    pub verdict: Verdict,
    /// Whether -O0 fails too.
    pub is_at_every_level: bool,
    /// Whether lanes of the failing code disagree about a uniform register.
    pub has_uniform_conflict: bool,
    /// Whether a wrong value is stored, as opposed to a fault, a hang or a crash.
    pub has_wrong_value: bool,
}

pub(crate) struct Reduction {
    original: Case,
    pub symptom: Symptom,
    search: Search,
    /// With a step limit that cuts short the candidates whose loops no longer end.
    settings: Settings,
    /// Whether each candidate is compiled alone and at both levels. That is several times slower,
    /// so it waits until the quick way has strayed.
    is_strict: bool,
    is_settled: bool,
    has_result: bool,
}

impl Reduction {
    pub fn new(case: &Case, symptom: Symptom, depth: Depth, oracle: &Oracle) -> Self {
        let steps =
            oracle.settings.reference(case).map_or(oracle.settings.step_limit / 4, |it| it.steps);
        let search = Search::new(flatten::flattened(case), depth);
        Self {
            original: case.clone(),
            symptom,
            search,
            settings: Settings { step_limit: 2 * steps + 20_000, ..oracle.settings.clone() },
            is_strict: false,
            is_settled: false,
            has_result: false,
        }
    }

    pub fn case(&self) -> Case {
        tidy::tidied(self.search.best.clone())
    }

    /// False if not even the flattened original shows the symptom.
    pub fn has_result(&self) -> bool {
        self.has_result
    }

    pub fn deepen(&mut self) {
        self.search.deepen();
        self.is_settled = false;
    }

    fn candidates(&mut self, count: usize) -> Vec<(Case, Reference)> {
        // A crash needs no result, so its case need not be one that the reference can run.
        let current = self.settings.reference(&self.search.best);
        let needs_result = self.symptom.verdict == Verdict::Miscompile || current.is_ok();
        let is_clean = current.is_ok_and(|it| !it.reads_unwritten_memory);
        // Reading what was never written may change nothing, but it would discredit a report.
        let unwritten = sweep::unwritten_registers(&self.search.best);
        self.search.propose(count, |case| {
            let expected = (sweep::unwritten_registers(case) <= unwritten)
                .then(|| self.settings.reference(case));
            expected.filter(|it| {
                it.as_ref().map_or(!needs_result, |it| !(is_clean && it.reads_unwritten_memory))
            })
        })
    }
}

/// An output, and the offset of a word in it.
type Word = (usize, usize);

/// Whether each case shows its symptom, and if so its first wrong word, if it has one.
fn shown(
    oracle: &mut Oracle,
    cases: &[(&Case, &Reference, &Symptom, bool)],
) -> Result<Vec<Option<Option<Word>>>, Error> {
    let unoptimised: Vec<_> = cases.iter().map(|it| it.2.build.at_level(0)).collect();
    let trials = cases.iter().zip(&unoptimised).flat_map(
        |(&(case, reference, symptom, is_strict), unoptimised)| {
            let trial = |build| Trial {
                case,
                reference,
                build,
                is_alone: is_strict || symptom.verdict == Verdict::CompilerCrash,
            };
            [Some(trial(&symptom.build)), is_strict.then(|| trial(unoptimised))]
                .into_iter()
                .flatten()
        },
    );
    let mut judgements =
        oracle.try_all(&trials.collect::<Vec<_>>())?.into_iter().map(|tried| tried.1);
    let shown = cases.iter().map(|&(_, _, symptom, is_strict)| {
        let (main, twin) = (judgements.next()?, if is_strict { judgements.next() } else { None });
        let twin_is_as_before =
            twin.is_none_or(|it| it.verdict.is_finding() == symptom.is_at_every_level);
        let is_same_kind = main.differences.is_empty() != symptom.has_wrong_value;
        (main.verdict == symptom.verdict && is_same_kind && twin_is_as_before)
            .then(|| main.differences.first().map(|it| (it.output, it.offset)))
    });
    Ok(shown.collect())
}

/// The thread that wrote a word of an output.
pub(crate) fn writer_of(case: &Case, (output, offset): Word) -> Option<u64> {
    let mut options = warpscope_interp::Options::default();
    options.traced_thread = Some(u64::MAX);
    warpscope_interp::run(&case.module, &case.launch, &options).ok()?.writers[output][offset / 4]
}

/// Takes the reductions to their fixpoints side by side, with `count` candidates each in a round.
/// `goes_on` is given the sizes after each round. Returns false if it said to stop.
pub(crate) fn run(
    oracle: &mut Oracle,
    reductions: &mut [&mut Reduction],
    count: usize,
    mut goes_on: impl FnMut(usize) -> bool,
) -> Result<bool, Error> {
    loop {
        let mut open: Vec<_> = reductions.iter_mut().filter(|it| !it.is_settled).collect();
        if open.is_empty() {
            return Ok(true);
        } else if !goes_on(open.iter().map(|it| it.search.best.statements()).sum()) {
            return Ok(false);
        }
        // With no candidate left, the result itself is put to the strict test.
        let batches = open.iter_mut().map(|reduction| match reduction.candidates(count) {
            none if none.is_empty() => {
                let case = reduction.case();
                let expected = reduction.settings.reference(&case);
                (true, vec![(case, expected)])
            }
            candidates => (false, candidates),
        });
        let batches: Vec<_> = batches.collect();
        let cases = batches.iter().zip(&open).flat_map(|((is_final, batch), reduction)| {
            batch.iter().map(|(case, expected)| {
                (case, expected, &reduction.symptom, *is_final || reduction.is_strict)
            })
        });
        let mut results = shown(oracle, &cases.collect::<Vec<_>>())?.into_iter();
        for ((is_final, batch), reduction) in batches.into_iter().zip(open) {
            let outcomes = batch.into_iter().enumerate().zip(&mut results);
            let (failing, words): (Vec<_>, Vec<_>) = outcomes
                .filter_map(|((index, (case, _)), shown)| Some(((index, case), shown?)))
                .unzip();
            if !is_final {
                let wrong_word = failing.first().zip(words.first().copied().flatten());
                reduction.search.thread = wrong_word
                    .and_then(|((_, case), word)| writer_of(case, word))
                    .unwrap_or(reduction.search.thread);
                reduction.search.accept(failing);
            } else if !failing.is_empty() || reduction.is_strict {
                (reduction.is_settled, reduction.has_result) = (true, !failing.is_empty());
            } else {
                reduction.is_strict = true;
                reduction.search =
                    Search::new(flatten::flattened(&reduction.original), reduction.search.depth);
            }
        }
    }
}
