//! Says what goes wrong in a case, and where.

mod cuda;
mod departure;
mod notes;

use std::collections::BTreeSet;

pub(crate) use cuda::cuda_source;
pub use departure::Departure;
pub(crate) use notes::notes;
use warpscope_cuda::Ptxas;
use warpscope_objects::sm_number;

use crate::Error;
use crate::finding::Affected;
use crate::oracle::{Build, Difference, Executor, Oracle, Subject, Trial};
use crate::reduce::Symptom;

/// One for each of the two code generators that current GPUs use.
const OTHER_TARGETS: [&str; 2] = ["sm_90", "sm_103"];

pub(crate) struct Explanation {
    pub reason: String,
    pub difference: Option<Difference>,
    pub expected: Vec<Vec<u8>>,
    pub seen_on: BTreeSet<Executor>,
    pub affected: Vec<Affected>,
    pub departure: Option<Departure>,
    pub uniform_conflict: Option<u64>,
    /// At -O0, and at the level that fails.
    pub listings: [Vec<String>; 2],
}

pub(crate) fn explain(
    oracle: &mut Oracle,
    subject: &Subject,
    symptom: &Symptom,
    versions: &[Ptxas],
    is_thorough: bool,
) -> Result<Explanation, Error> {
    let (case, build) = (&subject.case, &symptom.build);
    let mut builds = vec![build.at_level(0), build.clone()];
    if is_thorough {
        builds.extend(
            versions.iter().flat_map(|ptxas| (0..4).map(|opt| Build::new(ptxas, &build.arch, opt))),
        );
    }
    let check = oracle.survey(subject, &builds)?;
    let is_the_build = |run: &&crate::oracle::Run| {
        run.opt == Some(build.opt) && run.ptxas.as_deref() == Some(build.ptxas.version())
    };
    let failing: Vec<_> = check
        .runs
        .iter()
        .filter(is_the_build)
        .filter(|run| run.verdict == Some(symptom.verdict))
        .collect();
    let mut affected: Vec<_> = check
        .runs
        .iter()
        .rev()
        .filter_map(|run| {
            Some(Affected {
                ptxas: run.ptxas.clone()?,
                arch: run.arch.clone()?,
                opt: run.opt?,
                verdict: run.verdict?,
            })
        })
        .collect();
    let expected = oracle.settings.reference(case);
    if is_thorough && oracle.settings.gpu.is_none() {
        let others = OTHER_TARGETS.iter().filter(|arch| sm_number(arch) != sm_number(&build.arch));
        let others: Vec<_> = others.map(|arch| Build::new(&build.ptxas, arch, build.opt)).collect();
        let trials: Vec<_> = others
            .iter()
            .map(|build| Trial { case, reference: &expected, build, is_alone: true })
            .collect();
        for (other, (_, judgement)) in others.iter().zip(oracle.try_all(&trials)?) {
            affected.push(Affected {
                ptxas: other.ptxas.version().into(),
                arch: other.arch.clone(),
                opt: other.opt,
                verdict: judgement.verdict,
            });
        }
    }
    let key =
        |it: &Affected| (warpscope_cuda::version_order(&it.ptxas), sm_number(&it.arch), it.opt);
    affected.sort_by_key(key);
    affected.dedup_by_key(|it| key(it));
    let difference = failing.first().and_then(|run| run.differences.first().copied());
    let kernels = oracle.kernels(subject, &builds[..2])?;
    let listing =
        |index: usize| kernels[index].as_ref().map(departure::listing).unwrap_or_default();
    Ok(Explanation {
        reason: failing
            .first()
            .and_then(|run| run.reason.clone())
            .unwrap_or_else(|| "a wrong value is stored".into()),
        difference,
        expected: expected.map(|it| it.outputs).unwrap_or_default(),
        seen_on: failing.iter().map(|run| run.executor).collect(),
        affected,
        departure: difference
            .zip(kernels[1].as_ref())
            .and_then(|(difference, kernel)| departure::find(subject, kernel, difference)),
        uniform_conflict: failing.iter().find_map(|run| run.uniform_conflict),
        listings: [listing(0), listing(1)],
    })
}

impl Oracle {
    fn kernels(
        &mut self,
        subject: &Subject,
        builds: &[Build],
    ) -> Result<Vec<Option<warpscope_sass::Kernel>>, Error> {
        let compiled = builds.iter().map(|build| {
            crate::oracle::compile_alone(&self.settings, &subject.text, &subject.case, build)
        });
        let compiled = compiled.collect::<Result<_, _>>()?;
        Ok(self.load(compiled)?.into_iter().map(|loaded| loaded.ok()?.kernel.ok()).collect())
    }

    /// Follows a wrong word back through the code that `build` makes.
    pub fn departure(
        &mut self,
        subject: &Subject,
        build: &Build,
        difference: Difference,
    ) -> Result<Option<Departure>, Error> {
        let kernel = self.kernels(subject, std::slice::from_ref(build))?.remove(0);
        Ok(kernel.and_then(|kernel| departure::find(subject, &kernel, difference)))
    }
}
