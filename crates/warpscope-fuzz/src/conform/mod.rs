//! Tests the emulator against a GPU, or against what one was recorded to give.

mod blame;
mod recording;

use blame::Blame;
pub use blame::Conformance;
pub use recording::Vectors;
use recording::{Digested, Gave, Program, Recorded};
use warpscope_check::{Build, Case, Error, Oracle, Subject, Task, Trial};
use warpscope_cuda::Ptxas;

use crate::generate::{Generator, Release, Shape, probe};

const LEVELS: [u8; 2] = [0, 3];
/// Programs in memory at once. A cancellation loses no more than these.
const CHUNK: usize = 200;
const MOST_GENERATED_PROGRAMS: u64 = 100_000;

/// A program to run, and what the GPU gave for it at each level if that is known.
struct Item {
    name: String,
    case: Case,
    expected: [Option<Digested>; LEVELS.len()],
}

type Items<'a> = Box<dyn Iterator<Item = Result<Item, Error>> + 'a>;

/// With a GPU, records its results in `vectors`. Then compares the emulator with `vectors`. What a
/// cancellation leaves no time for is counted as skipped.
pub fn conform(
    oracle: &mut Oracle,
    ptxas: &Ptxas,
    vectors: &mut Vectors,
) -> Result<Conformance, Error> {
    let builds = LEVELS.map(|opt| Build::new(ptxas, vectors.arch, opt));
    let mut blame = Blame::default();
    let mut recorded = Vec::new();
    let (count, mut items) =
        if vectors.programs.is_empty() { made(vectors)? } else { kept(vectors) };
    loop {
        let chunk = items.by_ref().take(CHUNK).collect::<Result<Vec<_>, _>>()?;
        match compare(oracle, &builds, &chunk, &mut blame) {
            Ok(_) if chunk.is_empty() => break,
            Ok(programs) => recorded.extend(programs),
            Err(Error::Cancelled) => break,
            Err(error) => return Err(error),
        }
    }
    drop(items);
    if oracle.settings.gpu.is_some() {
        vectors.programs = recorded;
    }
    Ok(blame.conformance(count * LEVELS.len()))
}

/// The programs that the settings of a recording stand for, and how many they are.
fn made(vectors: &Vectors) -> Result<(usize, Items<'_>), Error> {
    let target = vectors.arch;
    let forms = (0..).zip(warpscope_interp::forms()).step_by(vectors.form_stride.max(1));
    let forms: Vec<_> =
        forms.filter(|(_, form)| form.is_on(target) && form.families[0] != "approx").collect();
    let seeds = 0..vectors.generated_programs.min(MOST_GENERATED_PROGRAMS);
    let count = forms.len() + seeds.end as usize;
    let generator = Generator::of_version(
        vectors.generator_version(),
        &Shape::default(),
        target,
        Release::CURRENT,
    )?;
    let probes = forms
        .into_iter()
        .map(move |(seed, form)| (form.mnemonic.clone(), probe(form, target, seed)));
    let generated = seeds.map(move |seed| (format!("seed {seed}"), generator.case(seed)));
    let items = probes.chain(generated).map(|(name, case)| {
        Ok(Item { name, expected: LEVELS.map(|opt| vectors.digest_of(&case, opt)), case })
    });
    Ok((count, Box::new(items)))
}

/// The programs that a recording holds, and how many they are.
fn kept(vectors: &Vectors) -> (usize, Items<'_>) {
    let item = |program: &Program| {
        let at_level = |opt| program.runs.iter().find(|run| run.opt == opt);
        Ok(Item {
            name: program.name.clone(),
            case: Subject::parse(&program.ptx, program.launch.clone())?.case,
            expected: LEVELS.map(|opt| at_level(opt).map(|run| run.gave.digested())),
        })
    };
    (vectors.programs.len(), Box::new(vectors.programs.iter().map(item)))
}

/// Gives what the GPU did, if there is one.
fn compare(
    oracle: &mut Oracle,
    builds: &[Build],
    items: &[Item],
    blame: &mut Blame,
) -> Result<Vec<Program>, Error> {
    let references = oracle.references(items.iter().map(|item| &item.case))?;
    let mut trials = Vec::new();
    for (Item { case, .. }, reference) in items.iter().zip(&references) {
        trials.extend(builds.iter().map(|build| Trial { case, reference, build, is_alone: false }));
    }
    let machines = oracle.machines(&trials)?;
    let tasks = machines.iter().zip(&trials);
    let tasks: Vec<_> =
        tasks.map(|(machine, it)| Task::new(machine, it.case, it.reference)).collect();
    let on_gpu = if oracle.settings.gpu.is_some() { oracle.on_gpu(&tasks)? } else { Vec::new() };
    let emulated = oracle.emulate(&tasks)?;

    let mut programs = Vec::new();
    for (place, Item { name, case, expected }) in items.iter().enumerate() {
        let mut runs = Vec::new();
        for (level, opt) in LEVELS.into_iter().enumerate() {
            let index = place * LEVELS.len() + level;
            let gave = on_gpu.get(index).and_then(|outcome| Gave::of(outcome, &case.launch));
            let theirs = gave.as_ref().map(Gave::digested).or_else(|| expected[level].clone());
            let ours = Gave::of(&emulated[index], &case.launch).map(|gave| gave.digested());
            if let Some((theirs, ours)) = theirs.zip(ours) {
                blame.note(format!("{name} at -O{opt}"), &machines[index], theirs == ours);
            }
            runs.extend(gave.map(|gave| Recorded { opt, gave }));
        }
        if !runs.is_empty() {
            let ptx = case.module.to_string();
            programs.push(Program { name: name.clone(), ptx, launch: case.launch.clone(), runs });
        }
    }
    Ok(programs)
}
