//! Reduces failing programs side by side, since a round costs much the same for one as for many.

use warpscope_check::reduce::{Depth, Reduction};
use warpscope_check::triage::{self, Name};
use warpscope_check::{Error, Oracle};

use super::run::{Failure, Run};
use super::source::Drawn;

/// The reductions that a worker has under way. Others join as some end, to keep its rounds full.
pub(super) type Pool = Vec<Shrinking>;

pub(super) struct Shrinking {
    failure: Failure,
    reduction: Reduction,
    /// What it was called when its polishing began.
    name: Option<Name>,
    /// The seeds of others that have come to that name.
    twins: Vec<u64>,
}

impl Run<'_> {
    /// Files the failures that need no reduction of their PTX, and adds the rest to the pool.
    pub(super) fn admit(
        &self,
        oracle: &mut Oracle,
        seeds: &[u64],
        pool: &mut Pool,
    ) -> Result<(), Error> {
        let failures = self.confirmed(oracle, seeds)?;
        if !self.campaign.reduces {
            return self.file_unreduced(oracle, &failures);
        }
        for failure in self.without_familiar(oracle, failures)? {
            let Failure { case, symptom, .. } = &failure;
            let limits = &oracle.settings.limits;
            let reduction = Reduction::new(case, symptom.verdict, Depth::Structure, limits)?;
            pool.push(Shrinking { failure, reduction, name: None, twins: Vec::new() });
        }
        Ok(())
    }

    /// Takes each reduction one round further, and files those that end.
    pub(super) fn shrink(&self, oracle: &mut Oracle, pool: &mut Pool) -> Result<(), Error> {
        let mut searches: Vec<_> =
            pool.iter_mut().map(|it| (&mut it.reduction, &it.failure.symptom)).collect();
        triage::reduce_once(oracle, &mut searches)?;
        let settled: Vec<_> = pool.extract_if(.., |it| it.reduction.is_settled()).collect();
        let cases: Vec<_> =
            settled.iter().map(|it| (it.reduction.case(), &it.failure.symptom)).collect();
        let names = triage::names(oracle, &cases, &self.campaign.ptxas)?;
        for (mut shrinking, name) in settled.into_iter().zip(names) {
            // Only a case that will be kept is worth making easy to read. That can free more
            // instructions, and so show it to be a repeat after all.
            let is_polished = shrinking.name.is_some();
            if is_polished || !shrinking.reduction.has_result() || !self.is_wanted(&name) {
                self.file_shrunk(oracle, &shrinking, name)?;
            } else if let Some(first) = pool.iter_mut().find(|it| it.name.as_ref() == Some(&name)) {
                first.twins.push(shrinking.failure.seed);
            } else {
                shrinking.reduction.deepen();
                pool.push(Shrinking { name: Some(name), ..shrinking });
            }
        }
        Ok(())
    }

    fn file_shrunk(
        &self,
        oracle: &mut Oracle,
        shrunk: &Shrinking,
        name: Name,
    ) -> Result<(), Error> {
        let Shrinking { failure, reduction, twins, .. } = shrunk;
        let reduced = reduction.has_result().then(|| reduction.case());
        let name = match reduced {
            Some(_) => name,
            None => triage::name_unreduced(&failure.case, &failure.symptom),
        };
        let signature = name.signature.clone();
        self.file(oracle, failure, name, reduced)?;
        twins.iter().try_for_each(|&seed| self.count(seed, &signature))
    }

    /// Those that an earlier run left pending are confirmed again, since only their seeds are kept.
    /// The faults of the front end are filed at once.
    fn confirmed(&self, oracle: &mut Oracle, seeds: &[u64]) -> Result<Vec<Failure>, Error> {
        let mut failures = Vec::new();
        let mut wrong_ptx = Vec::new();
        for (&seed, drawn) in seeds.iter().zip(self.draw(oracle, seeds)?) {
            let Drawn::Ready(case) = drawn else {
                match drawn {
                    Drawn::WrongPtx => wrong_ptx.push(seed),
                    _ => self.withdraw(seed)?,
                }
                continue;
            };
            let known = self.ledger().symptoms.remove(&seed);
            let symptom = match known {
                Some(symptom) => Ok(symptom),
                None => triage::confirm(oracle, &[&case], &self.builds)?.remove(0),
            };
            match symptom {
                Ok(symptom) => failures.push(Failure { seed, case, symptom }),
                Err(_) => self.withdraw(seed)?,
            }
        }
        if let Some(front_end) = &self.front_end {
            self.sort_wrong_ptx(front_end, oracle, &wrong_ptx)?;
        }
        Ok(failures)
    }
}
