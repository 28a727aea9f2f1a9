//! Recognises a common fault without reducing it again.

use std::collections::BTreeSet;

use warpscope_check::analysis::features;
use warpscope_check::analysis::hide::hiding;
use warpscope_check::{Error, Oracle, Trial, Verdict};

use super::run::{Failure, Run};

/// A signature with this many hits is common enough to be recognised without reducing.
pub(super) const FAMILIAR_HITS: u64 = 3;

/// What the signature of a fault of the front end starts with.
pub(super) const FRONT_END: &str = "front-end";

struct Familiar {
    signature: String,
    /// Its features, less those that most programs have.
    peculiar: BTreeSet<String>,
}

pub(super) fn peculiar(features: &BTreeSet<String>) -> BTreeSet<String> {
    features.iter().filter(|it| !features::EVERYDAY.contains(&it.as_str())).cloned().collect()
}

impl Run<'_> {
    /// The common signatures that a failure could have: the most specific first, then the commonest.
    fn suspects(&self, Failure { case, symptom, .. }: &Failure) -> Vec<Familiar> {
        let features = features::features(case);
        let ledger = self.ledger();
        let is_crash = symptom.verdict == Verdict::CompilerCrash;
        let groups = ledger.state.groups.iter().filter(|(signature, group)| {
            group.hits >= FAMILIAR_HITS
                && group.features.is_subset(&features)
                && !signature.starts_with(FRONT_END)
                && signature.starts_with("crash") == is_crash
                && (is_crash || signature.starts_with("O0") == symptom.is_at_every_level)
        });
        let groups = groups.map(|(signature, group)| {
            let peculiar = peculiar(&group.features);
            (group.hits, Familiar { signature: signature.clone(), peculiar })
        });
        let mut groups: Vec<_> = groups.collect();
        groups.sort_by_key(|(hits, it)| std::cmp::Reverse((it.peculiar.len(), *hits)));
        groups.into_iter().map(|it| it.1).collect()
    }

    /// Counts a failure as a repeat if hiding any one of a common signature's peculiar operations
    /// from the optimiser cures it. Hiding them all at once would also cure, and so swallow, every
    /// other fault that needs just one of them.
    pub(super) fn without_familiar(
        &self,
        oracle: &mut Oracle,
        failures: Vec<Failure>,
    ) -> Result<Vec<Failure>, Error> {
        let suspects: Vec<_> = failures.iter().map(|failure| self.suspects(failure)).collect();
        let mut tests = Vec::new();
        for (failure, suspects) in failures.iter().zip(&suspects) {
            let features = suspects.iter().flat_map(|it| &it.peculiar);
            let features = features.filter(|_| !failure.symptom.has_uniform_conflict);
            for feature in BTreeSet::from_iter(features) {
                let case =
                    hiding(&failure.case, |it| features::feature(it).as_ref() == Some(feature));
                let expected = oracle.reference(&case)?;
                tests.push((failure, feature, case, expected));
            }
        }
        let trials = tests.iter().map(|(failure, _, case, reference)| Trial {
            case,
            reference,
            build: &failure.symptom.build,
            is_alone: false,
        });
        let tried = oracle.try_all(&trials.collect::<Vec<_>>())?;
        let cures =
            tests.iter().zip(tried).filter(|(_, tried)| tried.judgement.verdict == Verdict::Agree);
        let cures: BTreeSet<_> = cures.map(|(test, _)| (test.0.seed, test.1)).collect();
        let mut rest = Vec::new();
        for (failure, suspects) in failures.into_iter().zip(&suspects) {
            let is_it = |it: &&Familiar| match failure.symptom.has_uniform_conflict {
                true => it.signature.starts_with(features::DIVERGENT_UNIFORM),
                false => {
                    !it.peculiar.is_empty()
                        && it
                            .peculiar
                            .iter()
                            .all(|feature| cures.contains(&(failure.seed, feature)))
                }
            };
            match suspects.iter().find(is_it) {
                Some(familiar) => self.count(failure.seed, &familiar.signature)?,
                None => rest.push(failure),
            }
        }
        Ok(rest)
    }
}
