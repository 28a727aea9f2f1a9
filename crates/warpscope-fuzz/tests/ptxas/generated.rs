//! The generator's promises.

use sha2::{Digest, Sha256};
use warpscope_check::{Limits, Target, Verdict, interpret};
use warpscope_fuzz::generate::{
    ControlFlow, GENERATOR_VERSION, Generator, Release, Shape, families,
};

fn text(shape: &Shape, seeds: u64) -> String {
    let generator = Generator::new(shape, Target::sm(103)).unwrap();
    (0..seeds).map(|seed| generator.case(seed).module.to_string()).collect()
}

fn digest(version: u32, target: &str) -> String {
    let generator = Generator::of_version(
        version,
        &Shape::default(),
        target.parse().unwrap(),
        Release::CURRENT,
    );
    let generator = generator.unwrap();
    let mut digest = Sha256::new();
    for seed in 0..100 {
        let case = generator.case(seed);
        let geometry = case.launch.geometry;
        digest.update(format!("{}{:?}{:?}", case.module, geometry.grid, geometry.block));
        for argument in &case.launch.arguments {
            digest.update(&argument.bytes);
        }
        for buffer in &case.launch.buffers {
            digest.update(&*buffer.bytes);
        }
    }
    hex::encode(&digest.finalize()[..8])
}

/// Findings and campaigns name a program by its seed. Version 3 is that of release 0.1.0.
#[test]
fn a_seed_and_a_version_always_give_the_same_program() {
    let pinned = [
        (3, "sm_80", "c9c1f703ad2b45a5"),
        (3, "sm_90", "ffc6ec68373a1f20"),
        (3, "sm_103", "bebff6b956f439e2"),
        (5, "sm_80", "d8dc46b73b0a7c54"),
        (5, "sm_90a", "c04e4dbab02f6e8b"),
        (5, "sm_120a", "55e2c97e8826024b"),
    ];
    let found = pinned.map(|(version, target, _)| digest(version, target));
    assert_eq!(found, pinned.map(|(.., digest)| digest), "new programs need a new version");
    assert!(
        Generator::of_version(
            GENERATOR_VERSION + 1,
            &Shape::default(),
            Target::sm(90),
            Release::CURRENT
        )
        .is_err()
    );
}

#[test]
fn programs_end_with_a_defined_result_and_are_of_some_size() {
    let mut sizes = Vec::new();
    for control_flow in [ControlFlow::Structured, ControlFlow::Arbitrary] {
        let mut shape = Shape::default();
        shape.control_flow = control_flow;
        let generator = Generator::new(&shape, Target::sm(103)).unwrap();
        for seed in 0..400 {
            let case = generator.case(seed);
            assert_eq!(case, generator.case(seed));
            assert_eq!(warpscope_ptx::parse(&case.module.to_string()).unwrap(), case.module);
            interpret(&case, &Limits::default())
                .unwrap()
                .unwrap_or_else(|stop| panic!("seed {seed}: {stop}"));
            sizes.push(case.statements());
        }
    }
    sizes.sort_unstable();
    assert!(sizes[sizes.len() / 2] >= 80);
}

#[test]
fn each_family_alone_gives_programs_that_ptxas_takes_and_both_executors_run() {
    let (mut oracle, builds) = super::tools("13.5.37", Target::sm(90));
    let of_family = |family: &str| {
        let generator = Generator::new(&only(family), Target::sm(90)).unwrap();
        (0..3).map(move |seed| generator.case(seed))
    };
    // A program takes the bits of approximate results apart, so it has no one right answer.
    let exact = families().into_iter().filter(|&family| family != "approx");
    let cases: Vec<_> = exact.flat_map(of_family).collect();
    let rows = oracle.verdicts(&cases, &builds).unwrap();
    assert_eq!(rows.len(), cases.len());
    for (row, case) in rows.iter().zip(&cases) {
        let is_decided = |verdict| [Verdict::Agree, Verdict::Miscompile].contains(verdict);
        assert!(row.iter().all(is_decided), "{row:?}:\n{}", case.module);
    }
    let verdicts = rows.concat();
    assert!(
        verdicts.iter().filter(|&&verdict| verdict == Verdict::Agree).count()
            > verdicts.len() * 9 / 10
    );
}

fn only(family: &str) -> Shape {
    let mut shape = Shape::default();
    shape.only.insert(family.into());
    shape
}

#[test]
fn pipelines_of_every_kind_agree() {
    let hopper = ["wgmma.mma_async", "wgmma.wait_group.sync.aligned 1", "stmatrix"];
    let copies = ["cp.async.bulk.tensor", "cp.async.bulk.shared", "mbarrier.arrive.shared"];
    let ampere = ["cp.async.wait_group", "cp.async.mbarrier", "ldmatrix", "mma.sync"];
    for (target, seeds, signs) in
        [("sm_80", 8, &ampere[..]), ("sm_90a", 16, &hopper), ("sm_120", 12, &copies)]
    {
        let target = target.parse().unwrap();
        let generator = Generator::new(&only("pipeline"), target).unwrap();
        let cases: Vec<_> = (0..seeds).map(|seed| generator.case(seed)).collect();
        let text: String = cases.iter().map(|case| case.module.to_string()).collect();
        for sign in signs {
            assert!(text.contains(sign), "no {sign} for {target}");
        }
        let (mut oracle, builds) = super::tools("13.5.37", target);
        let verdicts = oracle.verdicts(&cases, &builds[1..]).unwrap().concat();
        assert_eq!(verdicts, vec![Verdict::Agree; cases.len()], "{target}");
    }
}

#[test]
fn a_disabled_family_never_appears() {
    let everything = text(&Shape::default(), 300);
    for (family, sign) in [
        ("lop3", "lop3."),
        ("minmax", "min."),
        ("mulhi", "mul.hi"),
        ("prmt", "prmt."),
        ("not", "not."),
        ("signed_cmp", "setp.lt.s32"),
        ("funnel", "shf."),
        ("pipeline", "mma."),
        ("pressure", ".maxnreg"),
    ] {
        let mut shape = Shape::default();
        shape.disabled.insert(family.into());
        assert!(everything.contains(sign) && !text(&shape, 300).contains(sign), "{family}");
    }
}
