//! The reducer's passes, with predicates that need no compiler.

use warpscope_check::reduce::{self, Candidate, Depth, Reduction, Test};
use warpscope_check::{Case, Error, Limits, Subject, Verdict};
use warpscope_launch::{Buffer, Direction, Geometry, Launch};

const PROGRAM: &str = ".version 8.0 .target sm_90 .address_size 64
.func (.param .b32 result) counted(.param .b32 word) {
    .reg .b32 x; ld.param.b32 x, [word]; popc.b32 x, x; st.param.b32 [result], x; ret;
}
.entry k(.param .u64 out, .param .u32 unused) {
    .reg .pred p; .reg .b32 lane, trips, value, other; .reg .b64 own;
    mov.u32 lane, %tid.x; mov.u32 trips, 3; mov.u32 value, lane;
AGAIN:
    mad.lo.u32 value, value, 5, 1;
    brev.b32 other, value;
    xor.b32 value, value, other;
    sub.u32 trips, trips, 1; setp.ne.u32 p, trips, 0;
    @p bra AGAIN;
    { .param .b32 given, taken; st.param.b32 [given], value;
      call (taken), counted, (given); ld.param.b32 other, [taken]; }
    ld.param.u64 own, [out]; mad.wide.u32 own, lane, 8, own;
    st.global.u32 [own], value; st.global.u32 [own+4], other;
    ret;
}";

fn start(limits: &Limits) -> (Case, Reduction) {
    let mut launch = Launch::new("k");
    launch.geometry = Geometry::linear(1, 64);
    launch.push_buffer(Buffer::new(Direction::Out, vec![0; 512]));
    launch.push_value([0; 4]);
    let case = Subject::parse(PROGRAM, launch).unwrap().case;
    let reduction = Reduction::new(&case, Verdict::Miscompile, Depth::Polish, limits).unwrap();
    (case, reduction)
}

fn has(case: &Case, opcode: &str) -> bool {
    case.module.to_string().contains(opcode)
}

fn tests(candidates: &[Candidate], fails: impl Fn(&Candidate) -> bool) -> Result<Vec<Test>, Error> {
    assert!(candidates.iter().all(|it| it.reference.is_ok()), "every candidate is defined");
    let test = |it| if fails(it) { Test::Fails(None) } else { Test::Passes };
    Ok(candidates.iter().map(test).collect())
}

fn settle(reductions: &mut [&mut Reduction], limits: &Limits, fails: impl Fn(&Candidate) -> bool) {
    while reductions.iter().any(|it| !it.is_settled()) {
        reduce::round(reductions, limits, |it| tests(it, &fails)).unwrap();
    }
}

#[test]
fn searches_side_by_side_each_keep_what_their_predicate_needs() {
    let limits = Limits::default();
    let [(_, mut first), (_, mut second)] = [start(&limits), start(&limits)];
    let needed = ["brev", "popc"];
    let fails = |it: &Candidate| has(&it.case, needed[it.reduction]) && has(&it.case, "st.global");
    settle(&mut [&mut first, &mut second], &limits, fails);
    for (reduction, [kept, dropped]) in [(first, ["brev", "popc"]), (second, ["popc", "brev"])] {
        let case = reduction.case();
        assert!(reduction.has_result() && has(&case, kept), "{}", case.module);
        assert!(
            ![dropped, "bra", "call", "unused"].iter().any(|it| has(&case, it)),
            "{}",
            case.module
        );
        assert!(case.statements() <= 5 && case.launch.geometry.threads() == 1, "{}", case.module);
    }
}

#[test]
fn a_quick_test_that_leads_astray_is_corrected_by_the_strict_one() {
    let limits = Limits::default();
    let (_, mut reduction) = start(&limits);
    let fails = |it: &Candidate| !it.is_strict || has(&it.case, "brev");
    settle(&mut [&mut reduction], &limits, fails);
    assert!(reduction.has_result() && has(&reduction.case(), "brev"));
}

#[test]
fn a_cancelled_search_holds_its_smallest_case() {
    let limits = Limits::default();
    let (original, mut reduction) = start(&limits);
    let fails = |it: &Candidate| has(&it.case, "brev");
    reduce::round(&mut [&mut reduction], &limits, |it| tests(it, fails)).unwrap();
    limits.cancellation.cancel();
    let ended = reduce::round(&mut [&mut reduction], &limits, |it| tests(it, fails));
    assert!(ended.unwrap_err().is_cancelled());
    assert!(
        has(&reduction.case(), "brev") && reduction.case().statements() < original.statements()
    );
}
