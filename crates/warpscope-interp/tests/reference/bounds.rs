//! Expected values are the host's own arithmetic, and the manual's bounds.

use crate::harness::{OUT, Ran, case};

#[derive(Debug, PartialEq)]
enum Judged {
    Agrees,
    Doubted,
    Wrong,
}

fn judge(ran: &Ran, word: u32) -> Judged {
    let assessment = ran.assess(word);
    match (assessment.wrong.is_empty(), assessment.doubted.is_empty()) {
        (false, _) => Judged::Wrong,
        (_, false) => Judged::Doubted,
        _ => Judged::Agrees,
    }
}

fn computing(body: &str) -> Ran {
    case(&format!("{body} @first st.u32 [out], b;"), 1, 2).succeed()
}

const THIRD: f32 = 1.0 / 3.0;

#[test]
fn an_approximation_keeps_its_bounds_wherever_it_goes() {
    for journey in [
        "",
        "shfl.sync.bfly.b32 b, b, 1, 31, 3;",
        "@first st.shared.u32 [tile], b; bar.sync 0; ld.shared.u8 c, [tile+3]; ld.shared.u32 b, [tile];",
        "mov.b32 {h, i}, b; mov.b32 b, {h, i};",
        "mov.b64 x, {t, b}; shr.u64 x, x, 32; cvt.u32.u64 b, x;",
        "prmt.b32 b, b, t, 0x0123; prmt.b32 b, t, b, 0x4567;",
        "xor.b32 b, b, 0x80000000; and.b32 b, b, 0x7fffffff;",
        "add.s32 b, b, 0x800000; mul.rn.f32 b, b, 0.5;",
        "cvt.f64.f32 x, b; mov.b64 {a, c}, x; shfl.sync.bfly.b32 a, a, 1, 31, 3; mov.b64 x, {a, c}; cvt.rn.f32.f64 b, x;",
        "setp.gt.f32 p, b, 0.25; @!p trap; setp.neu.f32 p, b, b; @p trap; max.f32 b, b, 0.0;",
        "redux.sync.max.f32 b, b, 3;",
    ] {
        let ran = computing(&format!("rcp.approx.f32 b, 3.0; {journey}"));
        assert!(ran.completion.details.control_doubt.is_none(), "{journey}");
        for (ulps, expected) in
            [(1, Judged::Agrees), (-1, Judged::Agrees), (2, Judged::Wrong), (-2, Judged::Wrong)]
        {
            assert_eq!(
                judge(&ran, THIRD.to_bits().wrapping_add_signed(ulps)),
                expected,
                "{journey}"
            );
        }
        assert_eq!(judge(&ran, (-THIRD).to_bits()), Judged::Wrong, "{journey}");
    }
}

#[test]
fn each_approximation_has_the_bound_that_the_manual_gives() {
    let power = |exponent: f64| exponent.exp2();
    for (instruction, exact, bound) in [
        ("sin.approx.f32 b, 0.001;", f64::from(0.001f32).sin(), power(-20.5)),
        ("cos.approx.f32 b, 11.0;", 11f64.cos(), power(-14.7)),
        ("lg2.approx.f32 b, 1.0;", 0.0, power(-22.0)),
        ("tanh.approx.f32 b, 0.5;", 0.5f64.tanh(), 0.5f64.tanh() * power(-11.0)),
        ("ex2.approx.f32 b, 0.5;", 2f64.sqrt(), power(-22.0)),
        ("div.full.f32 b, 5.0, 3.0;", 5.0 / 3.0, power(-22.0)),
    ] {
        let ran = computing(instruction);
        for (share, expected) in
            [(0.9, Judged::Agrees), (-0.9, Judged::Agrees), (1.7, Judged::Wrong)]
        {
            assert_eq!(
                judge(&ran, ((exact + share * bound) as f32).to_bits()),
                expected,
                "{instruction}"
            );
        }
    }
    assert_eq!(judge(&computing("sin.approx.f32 b, 1e9;"), 0), Judged::Doubted);
    let infinity = f32::INFINITY.to_bits();
    assert_eq!(judge(&computing("div.approx.f32 b, 0.0, 0.0;"), infinity), Judged::Doubted);
}

#[test]
fn a_product_may_be_fused_through_whatever_ptxas_can_fold_away() {
    let product = 0.1f32 * 0.3;
    let residue = 0.1f32.mul_add(0.3, -product);
    for between in [
        "",
        "mul.f32 b, b, 1.0;",
        "xor.b32 b, b, 0x80000000; neg.f32 b, b;",
        "mov.b64 x, {b, t}; mov.b64 {b, _}, x;",
        "cvt.f32.f32 b, b;",
        "max.f32 b, b, b;",
        "add.s32 b, b, 0;",
        "st.u32 [own+64], b; ld.u32 b, [own+64];",
    ] {
        let multiply = format!("mul.f32 b, 0.1, 0.3; {between}");
        assert_eq!(judge(&computing(&multiply), product.to_bits() + 1), Judged::Wrong, "{between}");
        let subtract = |mode: &str| {
            computing(&format!("{multiply} sub{mode}.f32 b, b, 0f{:08x};", product.to_bits()))
        };
        assert_eq!(judge(&subtract(""), residue.to_bits()), Judged::Agrees, "{between}");
        assert_eq!(judge(&subtract(""), 1e-7f32.to_bits()), Judged::Wrong, "{between}");
        assert_eq!(judge(&subtract(".rn"), residue.to_bits()), Judged::Wrong, "{between}");
    }
}

#[test]
fn each_half_of_a_pair_has_its_own_bounds() {
    let ran = computing(
        "mov.b16 h, 0x3800; ex2.approx.f16 h, h; mov.b32 b, {h, 0x3c00}; add.rn.f16x2 b, b, b;",
    );
    // Twice the root of 2, and 2.
    assert_eq!(judge(&ran, 0x4000_41a9), Judged::Agrees);
    assert_eq!(judge(&ran, 0x4001_41a8), Judged::Wrong);
    assert_eq!(judge(&ran, 0x4000_41b0), Judged::Wrong);
}

#[test]
fn any_nan_stands_for_another() {
    let ran = computing("div.rn.f32 b, 0.0, 0.0;");
    assert_eq!(
        (judge(&ran, 0xffc0_0001), ran.assess(0xffc0_0001).bounded_values),
        (Judged::Agrees, 1)
    );
    assert_eq!(judge(&ran, f32::INFINITY.to_bits()), Judged::Wrong);
    assert_eq!(judge(&computing("mov.b32 b, 0x7fffffff;"), 0xffc0_0001), Judged::Wrong);
}

#[test]
fn only_a_comparison_that_could_go_either_way_is_in_doubt() {
    let branch = |limit: f32| {
        let body = format!(
            "rcp.approx.f32 a, 3.0; setp.gt.f32 p, a, 0f{:08x}; mov.u32 b, 1; @p bra END; mov.u32 b, 2; END:",
            limit.to_bits()
        );
        judge(&computing(&body), 3)
    };
    assert_eq!(
        (branch(0.3333), branch(THIRD), branch(0.3334)),
        (Judged::Wrong, Judged::Doubted, Judged::Wrong)
    );
    let rectified =
        computing("sin.approx.f32 a, 0.0; setp.gt.f32 p, a, 0.0; selp.f32 b, a, 0.0, p;");
    assert_eq!(judge(&rectified, 1e-7f32.to_bits()), Judged::Agrees);
    assert_eq!(judge(&rectified, 1e-3f32.to_bits()), Judged::Wrong);
}

#[test]
fn bounds_that_have_grown_too_wide_decide_nothing() {
    let chaos = "rcp.approx.f32 b, 3.0; mov.u32 c, 0; AGAIN: sub.rn.f32 a, 1.0, b; mul.rn.f32 b, b, a; \
                 mul.rn.f32 b, b, 3.9; add.u32 c, c, 1; setp.lt.u32 p, c, 13; @p bra AGAIN;";
    let mut ran = computing(chaos);
    let value = f32::from_bits(ran.word(0));
    assert_eq!(judge(&ran, (value + 0.125).to_bits()), Judged::Doubted);
}

#[test]
fn a_sum_by_atomics_may_be_in_any_order() {
    let ran =
        case("cvt.rn.f32.u32 b, t; mul.rn.f32 b, b, 0.1; red.add.f32 [out], b;", 4, 64).succeed();
    let terms = || (0..256).map(|index| index as f32 * 0.1);
    for sum in [terms().sum::<f32>(), terms().rev().sum()] {
        assert_eq!(judge(&ran, sum.to_bits()), Judged::Agrees);
        assert_eq!(judge(&ran, (sum - 0.1).to_bits()), Judged::Wrong);
    }
    assert!(ran.device.doubts(OUT..OUT + 4)[0].reason.contains("order"));
    assert_eq!(case("red.add.f32 [out], 1.0;", 4, 64).succeed().fixed_word(0), 256f32.to_bits());
    assert_eq!(case("red.add.u32 [out], t;", 2, 32).succeed().fixed_word(0), 63 * 64 / 2);
    let tickets = case("atom.add.u32 b, [out+4096], 1; st.u32 [own], b;", 1, 2).succeed();
    assert_eq!(judge(&tickets, 1), Judged::Doubted);
}
