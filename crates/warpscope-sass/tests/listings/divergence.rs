//! Which lanes run when, and what the emulator says of an instruction.

use warpscope_launch::{StopKind, Target};
use warpscope_sass::{Kernel, Step};

use crate::bench::Bench;

#[test]
fn lanes_that_fall_through_run_first_and_share_the_uniform_registers() {
    let finished = Bench::new(
        "ISETP.GE.U32.AND P0, PT, R250, 0x10, PT
         UMOV UR4, 0x1
         @P0 BRA `(join)
         UMOV UR4, 0x2
         join:
         MOV R4, UR4",
    )
    .run()
    .unwrap();
    assert_eq!(finished.register(4), [2; 32]);
    assert_eq!(finished.completion.details.uniform_conflict, Some(0xa0));
}

#[test]
fn a_uniform_register_that_each_side_sets_for_itself_is_no_conflict() {
    let finished = Bench::new(
        "ISETP.GE.U32.AND P0, PT, R250, 0x10, PT
         @P0 BRA `(other)
         UMOV UR4, 0x1
         BRA `(join)
         other:
         UMOV UR4, 0x2
         join:
         MOV R4, UR4",
    )
    .run()
    .unwrap();
    assert_eq!(finished.register(4), [[1; 16], [2; 16]].concat());
    assert_eq!(finished.completion.details.uniform_conflict, None);
}

#[test]
fn a_branch_with_two_predicates_needs_both() {
    let bench = Bench::new(
        "ISETP.GE.U32.AND P0, PT, R250, 0x10, PT
         ISETP.LT.U32.AND P1, PT, R250, 0x18, PT
         @P0 BRA P1, `(end)
         MOV R4, 0x1
         end:",
    );
    let expected: Vec<_> = (0..32).map(|lane| u32::from(!(16..24).contains(&lane))).collect();
    assert_eq!(bench.set(4, |_| 0).run().unwrap().register(4), expected);
}

#[test]
fn whatever_is_not_modelled_is_named() {
    for (line, name) in [
        ("TEX R4, R4", "TEX"),
        ("IABS.NEW R4, R0", ".NEW"),
        ("IABS R4, R0.H1", ".H1"),
        ("MOV R4, c[0x0][0x100]", "0x100"),
    ] {
        assert!(Bench::new(line).stop(StopKind::Unsupported).contains(name), "{line}");
    }
}

#[test]
fn an_instruction_knows_its_registers_its_target_and_its_control_bits() {
    let listing = "top:
        @!P1 IMAD.WIDE.U32 R2, P0, R4, UR5, R6 ; {wait=0,2}
        LDG.E.128 R8, desc[UR6][R2.64+0x10] ; {wr=3 rd=1}
        BRA `(top) ;";
    let kernel = Kernel::from_listing(Target::sm(90), listing).unwrap();
    let described: Vec<_> = kernel
        .instructions()
        .map(|(_, instruction, scheduling)| {
            let reads: Vec<_> = instruction.reads().map(|it| it.to_string()).collect();
            let writes: Vec<_> = instruction.writes().map(|it| it.to_string()).collect();
            let bits =
                (scheduling.wait_mask, scheduling.write_scoreboard, scheduling.read_scoreboard);
            (reads.join(" "), writes.join(" "), instruction.branch_distance(), bits)
        })
        .collect();
    let expected = [
        ("P1 R4 UR5 R6 R7".into(), "R2 R3 P0".into(), None, (0b101, None, None)),
        ("R2 R3 UR6 UR7".into(), "R8 R9 R10 R11".into(), None, (0, Some(3), Some(1))),
        (String::new(), String::new(), Some(-0x20), (0, None, None)),
    ];
    assert_eq!(described, expected);
}

#[test]
fn a_trace_has_predicates_and_the_instructions_that_they_skip() {
    let mut bench = Bench::new("ISETP.EQ.AND P2, PT, R250, 0x5, PT\n@!P2 MOV R4, 0x7").saving(0);
    bench.control.traced_thread = Some(5);
    let trace = bench.run().unwrap().completion.details.trace;
    let [comparison, skipped] = [&trace[6], &trace[7]];
    assert_eq!((&comparison.reads[..], &comparison.results[..]), (&[250][..], &[1][..]));
    assert!(Step::is_predicate(comparison.writes[0]));
    assert!(skipped.is_skipped && skipped.writes.is_empty());
    assert_eq!((&skipped.reads, &skipped.skipped_writes[..]), (&comparison.writes, &[4][..]));
}

#[test]
fn a_return_may_have_a_second_condition() {
    let finished = Bench::new(
        "ISETP.GE.U32.AND P1, PT, R250, 0x10, PT
         MOV R4, 0x1
         LEPC R6, `(after)
         RET.ABS.NODEC P1, R6 0x0
         MOV R4, 0x2
         after:
         NOP",
    )
    .run()
    .unwrap();
    assert_eq!(finished.register(4), [[2; 16], [1; 16]].concat());
}
