//! Sorts the programs whose PTX is wrong. Reducing one takes a minute of nvcc's time, so repeats of
//! a fault are recognised by what cures them.

use std::collections::{BTreeMap, BTreeSet};

use warpscope_check::analysis::features;
use warpscope_check::triage::{Name, Symptom};
use warpscope_check::{Error, Oracle};

use super::repeats::{FAMILIAR_HITS, FRONT_END};
use super::run::{Failure, Run};
use super::source::{built, compile, fault};
use crate::cuda::{self, FrontEnd, Program};

struct Wrong {
    seed: u64,
    program: Program,
    /// Whether hiding each operation that was tried makes the PTX right.
    cures: BTreeMap<String, bool>,
}

/// Fills in the `cures` for each of `operations` that a program has, with one run of nvcc.
fn try_hiding(
    front_end: &FrontEnd,
    oracle: &Oracle,
    all: &mut [Wrong],
    operations: &BTreeSet<String>,
) -> Result<(), Error> {
    let mut tests = Vec::new();
    let mut programs = Vec::new();
    for (place, wrong) in all.iter_mut().enumerate() {
        for operation in &wrong.program.operations() & operations {
            if !wrong.cures.contains_key(&operation) {
                programs.push(wrong.program.hiding(&operation));
                wrong.cures.insert(operation.clone(), false);
                tests.push((place, operation));
            }
        }
    }
    for (index, compiled) in compile(front_end, oracle, &programs)? {
        let (place, operation) = &tests[index];
        all[*place].cures.insert(operation.clone(), fault(oracle, &compiled)?.is_none());
    }
    Ok(())
}

impl Wrong {
    fn new(seed: u64, program: Program) -> Self {
        Self { seed, program, cures: BTreeMap::new() }
    }

    /// The operations that it was seen to need.
    fn needs(&self) -> BTreeSet<String> {
        self.cures.iter().filter(|(_, cures)| **cures).map(|(name, _)| name.clone()).collect()
    }
}

impl Run<'_> {
    pub(super) fn sort_wrong_ptx(
        &self,
        front_end: &FrontEnd,
        oracle: &mut Oracle,
        seeds: &[u64],
    ) -> Result<(), Error> {
        let wrong = |&seed: &u64| Wrong::new(seed, cuda::generate(seed, &self.plan.shape));
        let mut left: Vec<_> = seeds.iter().rev().map(wrong).collect();
        while !left.is_empty() {
            if self.plan.reduces {
                try_hiding(front_end, oracle, &mut left, &self.front_end_features())?;
            }
            let Some(next) = left.pop() else { break };
            match self.repeated_by(&next) {
                Some(signature) => self.count(next.seed, &signature)?,
                None if self.is_much_like_others(&next)
                    && self.ledger().schedule.put_off(next.seed) => {}
                None => self.file_wrong_ptx(front_end, oracle, next)?,
            }
        }
        Ok(())
    }

    fn front_end_features(&self) -> BTreeSet<String> {
        let ledger = self.ledger();
        let groups = ledger.state.groups.iter().filter(|(name, _)| name.starts_with(FRONT_END));
        groups.flat_map(|(_, group)| group.features.clone()).collect()
    }

    /// The most specific signature whose constructs the program has, and whose every operation
    /// cures it when hidden. One operation alone says little, so that must have been met often.
    fn repeated_by(&self, wrong: &Wrong) -> Option<String> {
        let needs = wrong.needs();
        let features = &needs | &wrong.program.constructs();
        let ledger = self.ledger();
        let groups = ledger.state.groups.iter().filter(|(signature, group)| {
            let operations = group.features.intersection(&needs).count();
            signature.starts_with(FRONT_END)
                && group.features.is_subset(&features)
                && (operations > 1 || operations == 1 && group.hits >= FAMILIAR_HITS)
        });
        groups.max_by_key(|(_, group)| group.features.len()).map(|(name, _)| name.clone())
    }

    /// Whether it needs an operation that many failures have needed. One fault takes many shapes in
    /// C++, so this is likely to be another of those.
    fn is_much_like_others(&self, wrong: &Wrong) -> bool {
        let ledger = self.ledger();
        let groups = || ledger.state.groups.iter().filter(|(name, _)| name.starts_with(FRONT_END));
        wrong.needs().iter().any(|operation| {
            let alike = groups().filter(|(_, group)| group.features.contains(operation));
            alike.map(|(_, group)| group.hits).sum::<u64>() >= FAMILIAR_HITS
        })
    }

    /// By the operations that the fault needs, or by all if none can be shown to matter.
    fn front_end_name(
        &self,
        front_end: &FrontEnd,
        oracle: &Oracle,
        mut wrong: Wrong,
    ) -> Result<Name, Error> {
        let all = wrong.program.operations();
        if self.plan.reduces {
            try_hiding(front_end, oracle, std::slice::from_mut(&mut wrong), &all)?;
        }
        let operations = Some(wrong.needs()).filter(|needs| !needs.is_empty()).unwrap_or(all);
        let features = &operations | &wrong.program.constructs();
        let version = [front_end.nvcc.version().to_owned()];
        Ok(Name::new(features::signature(Some(FRONT_END), &features, &version), features))
    }

    fn file_wrong_ptx(
        &self,
        front_end: &FrontEnd,
        oracle: &mut Oracle,
        Wrong { seed, program, .. }: Wrong,
    ) -> Result<(), Error> {
        let fails = |round: &[Program]| {
            for (index, compiled) in compile(front_end, oracle, round)? {
                if fault(oracle, &compiled)?.is_some() {
                    return Ok(Some(index));
                }
            }
            Ok(None)
        };
        let original = built(front_end, oracle, program.clone())?;
        let smallest = if self.plan.reduces { cuda::reduce(program, fails)? } else { program };
        let shown = built(front_end, oracle, smallest.clone())?;
        let Some(fault) = fault(oracle, &shown.compiled)? else { return self.withdraw(seed) };
        let name = self.front_end_name(front_end, oracle, Wrong::new(seed, smallest))?;
        let cpp = self.cpp(front_end, &original.program, &shown, Some(fault));
        let symptom = Symptom::of_front_end(&self.builds[0]);
        let failure = Failure { seed, case: original.compiled.case, symptom };
        let reduced = self.plan.reduces.then_some(shown.compiled.case);
        self.keep(oracle, &failure, name, reduced, Some(cpp))
    }
}
