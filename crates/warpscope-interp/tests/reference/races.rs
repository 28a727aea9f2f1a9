//! Litmus tests of the memory model, each race beside its correct twin.

use warpscope_launch::StopKind;

use crate::harness::case;

const ROLES: [(&str, &str); 2] = [("first", "second"), ("second", "first")];

#[track_caller]
fn check(body: &str, blocks: u32, threads: u32, races: bool) {
    if races {
        case(body, blocks, threads).fail(StopKind::Undefined, "data race");
    } else {
        case(body, blocks, threads).succeed();
    }
}

#[test]
fn a_message_needs_a_release_and_an_acquire_whose_scopes_hold_both_threads() {
    // How the flag is set and read, and whether that races within a block and between two.
    for (set, get, after, in_block, between_blocks) in [
        ("st.release.gpu", "ld.acquire.gpu", "", false, false),
        ("st.release.cta", "ld.acquire.cta", "", false, true),
        ("st.release.gpu", "ld.acquire.cta", "", false, true),
        ("st.relaxed.gpu", "ld.acquire.gpu", "", true, true),
        ("st.release.gpu", "ld.relaxed.gpu", "", true, true),
        ("membar.gl; st.volatile", "ld.volatile", "membar.gl;", false, false),
        ("membar.cta; st.volatile", "ld.volatile", "membar.gl;", false, true),
        ("membar.gl; st.volatile", "ld.volatile", "membar.cta;", false, true),
        ("membar.gl; st.volatile", "ld.volatile", "", true, true),
        ("st.volatile", "ld.volatile", "membar.gl;", true, true),
        ("fence.acq_rel.gpu; red.add", "ld.acquire.gpu", "", false, false),
        ("fence.acquire.gpu; red.add", "ld.acquire.gpu", "", true, true),
        ("membar.gl; st.u32 [out+4], 43; st.volatile", "ld.acquire.gpu", "", true, true),
        ("membar.gl; st", "ld", "membar.gl;", true, true),
    ] {
        for (producer, _) in ROLES {
            let body = format!(
                "@{producer} bra PRODUCE; WAIT: {get}.u32 a, [out]; setp.eq.u32 p, a, 0; @p bra WAIT; {after}
                 ld.u32 b, [out+4]; st.u32 [out+8], b; ret; PRODUCE: st.u32 [out+4], 42; {set}.u32 [out], 1;"
            );
            check(&body, 1, 2, in_block);
            check(&body, 2, 1, between_blocks);
        }
    }
}

#[test]
fn a_release_carries_what_a_barrier_made_known() {
    for (barrier, races) in [("bar.sync 0;", false), ("", true)] {
        let body = format!(
            "setp.lt.u32 q, t, 64; @q bra PRODUCE; WAIT: ld.acquire.gpu.u32 a, [out+4096]; setp.eq.u32 p, a, 0; @p bra WAIT;
             ld.u32 b, [own+-256]; st.u32 [own], b; ret;
             PRODUCE: st.u32 [own], 5; {barrier} @first st.release.gpu.u32 [out+4096], 1;"
        );
        check(&body, 2, 64, races);
    }
}

#[test]
fn the_last_block_to_count_itself_may_read_what_all_wrote_and_reset_the_counter() {
    for (before, after, races) in
        [("membar.gl;", "membar.gl;", false), ("", "membar.gl;", true), ("membar.gl;", "", true)]
    {
        let body = format!(
            "st.u32 [own], 5; {before} atom.add.u32 a, [out+4096], 1; setp.ne.u32 p, a, 99; @p ret;
             {after} ld.u32 b, [out+40]; st.u32 [out+4096], b;"
        );
        check(&body, 100, 1, races);
    }
}

#[test]
fn one_thread_may_count_for_its_block() {
    const FENCE: &str = "membar.gl;";
    const BARRIER: &str = "bar.sync 0;";
    const COUNT: &str = "atom.inc.u32 a, [out+4096], 4";
    for (before, count, after, races) in [
        // The programming guide's pattern, which has no fence after the count.
        (format!("{BARRIER} {FENCE}"), COUNT, "", false),
        (format!("{FENCE} {BARRIER}"), COUNT, "", false),
        (format!("{FENCE} {BARRIER}"), "atom.add.u32 a, [out+4096], 1", FENCE, false),
        (format!("{FENCE} {BARRIER}"), "atom.exch.u32 a, [out+4096], d", FENCE, false),
        (format!("{FENCE} {BARRIER}"), "atom.exch.u32 a, [out+4096], d", "", true),
        (format!("fence.acq_rel.gpu; {BARRIER}"), COUNT, FENCE, true),
        (format!("membar.cta; {BARRIER}"), COUNT, FENCE, true),
        (FENCE.into(), COUNT, FENCE, true),
        (BARRIER.into(), COUNT, FENCE, true),
    ] {
        let body = format!(
            "st.u32 [own], 5; {before} mov.u32 c, %tid.x; setp.eq.u32 q, c, 0;
             mov.u32 d, %ctaid.x; add.u32 d, d, 1; @q {count}; @q st.shared.u32 [tile], a;
             bar.sync 0; ld.shared.u32 a, [tile]; setp.ne.u32 p, a, 1; @p ret;
             {after} ld.u32 b, [own+-256]; st.u32 [own], b;"
        );
        check(&body, 2, 64, races);
    }
}

#[test]
fn polling_a_counter_takes_no_ticket() {
    for (after, races) in [("bar.sync 0; membar.gl;", false), ("bar.sync 0;", true)] {
        let body = format!(
            "st.u32 [own], 5; membar.gl; red.add.u32 [out+4096], 1;
             WAIT: atom.add.u32 a, [out+4096], 0; setp.ne.u32 p, a, 2; @p bra WAIT;
             {after} ld.u32 b, [out]; st.u32 [own+8], b;"
        );
        check(&body, 2, 1, races);
    }
}

#[test]
fn only_barriers_order_shared_memory() {
    for (between, threads, races) in [
        ("bar.sync 0;", 64, false),
        ("bar.warp.sync -1;", 32, false),
        ("bar.warp.sync -1;", 64, true),
        ("and.b32 a, t, 16; shl.b32 a, 0xffff, a; bar.warp.sync a;", 32, true),
        ("shr.u32 a, t, 5; bar.sync a, 32;", 64, true),
        ("shfl.sync.idx.b32 a, t, 0, 31, -1;", 32, true),
        ("vote.sync.all.pred p, first, -1;", 32, true),
        ("membar.cta;", 32, true),
    ] {
        let last = threads - 1;
        let setup = format!(
            "mov.u32 a, tile; mad.lo.u32 c, t, 4, a; sub.u32 d, {last}, t; mad.lo.u32 d, d, 4, a;"
        );
        let read_after_write = format!(
            "{setup} st.shared.u32 [c], t; {between} ld.shared.u32 b, [d]; st.u32 [own], b;"
        );
        check(&read_after_write, 1, threads, races);
        let write_after_read = format!(
            "{setup} st.shared.u32 [c], t; bar.sync 0; ld.shared.u32 b, [d]; {between} st.shared.u32 [c], 99; st.u32 [own], b;"
        );
        check(&write_after_read, 1, threads, races);
    }
}

#[test]
fn a_racing_read_is_a_fault_only_if_its_value_is_used() {
    for (blocks, threads) in [(1, 32), (1, 256), (32, 256)] {
        for writer in [0, blocks * threads - 1] {
            let update = format!(
                "ld.u32 b, [out]; add.u32 b, b, 1; setp.eq.u32 p, t, {writer}; @p st.u32 [out], b;"
            );
            assert_eq!(case(&update, blocks, threads).succeed().fixed_word(0), 1);
            // One reader among thousands is enough.
            check(
                &format!("{update} setp.eq.u32 q, t, 17; @q st.u32 [own], b;"),
                blocks,
                threads,
                true,
            );
        }
    }
}

#[test]
fn a_late_write_races_with_a_read_among_very_many() {
    let body = "mov.u32 c, 0; AGAIN: ld.u32 b, [own]; ld.u32 a, [out+16]; add.u32 c, c, 1; setp.lt.u32 p, c, 80; @p bra AGAIN;
                setp.eq.u32 q, t, 8190; @q ld.u32 b, [out+12]; @q st.global.u32 [sink], b; setp.eq.u32 p, t, 8191; @p st.u32 [out+TARGET], 1;";
    let run = |target| case(&body.replace("TARGET", target), 32, 256).after(".global .u32 sink;");
    run("12").fail(StopKind::Undefined, "data race");
    assert_eq!(run("16").succeed().fixed_word(4), 1);
}

#[test]
fn writes_race_unless_they_are_equal_or_both_strong() {
    for (blocks, threads) in [(1, 2), (2, 1)] {
        for (one, other) in ROLES {
            for (a, b, races) in [
                ("st.u32 [out], 1", "st.u32 [out], 2", true),
                ("st.u32 [out], 1", "st.u32 [out], 1", false),
                ("st.u32 [out], 0x101", "st.u8 [out+1], 2", true),
                ("st.u8 [out], 1", "st.u8 [out+1], 2", false),
                ("st.volatile.u32 [out], 1", "st.volatile.u32 [out], 2", false),
                ("st.u32 [out], 7", "red.add.u32 [out], 1", true),
                ("red.cta.add.u32 [out], 1", "red.cta.add.u32 [out], 1", blocks > 1),
            ] {
                check(&format!("@{one} {a}; @{other} {b};"), blocks, threads, races);
            }
        }
    }
    check("atom.add.u32 b, [out], 1; ld.u32 b, [out]; st.u32 [own+4], b;", 1, 2, true);
    check("red.add.u32 [out+4096], 1; membar.gl; st.u32 [out], t;", 1, 32, true);
    assert_eq!(
        case("st.u32 [out], 5; ld.u32 b, [out]; st.u32 [own+4], b;", 8, 256)
            .succeed()
            .fixed_word(2048),
        5
    );
}

const STORE_AND_READ: &str =
    "st.shared.b32 [tile], c; bar.sync 0; ld.shared.b32 d, [tile]; st.global.b32 [own], d;";

/// Sets `a` to the first or the second of two values, by the lane.
fn by_lane(values: [u32; 2]) -> String {
    format!("selp.b32 a, {}, {}, first;", values[0], values[1])
}

#[test]
fn lanes_may_store_their_own_roundings_of_a_sum_that_cancels() {
    // With u = 2^-23 and b = 1 + u, the products are 1 + 2u + uu and -1 - u, so the lane that
    // fuses the first gets u + uu, and the other u.
    const ONE: u32 = 1f32.to_bits();
    const UNIT: u32 = f32::EPSILON.to_bits();
    let body = format!(
        "{} .reg .b32 sent, got; mov.b32 b, {}; mul.rn.f32 sent, a, b;
         shfl.sync.bfly.b32 got, sent, 1, 31, 3; fma.rn.f32 c, a, b, got; {STORE_AND_READ}",
        by_lane([ONE + 1, (-1f32).to_bits()]),
        ONE + 1
    );
    let ran = case(&body, 1, 2).succeed();
    for (word, is_lawful) in [(UNIT - 1, false), (UNIT, true), (UNIT + 1, true), (UNIT + 2, false)]
    {
        assert_eq!(ran.assess(word).wrong.is_empty(), is_lawful, "{word:#x}");
    }
}

#[test]
fn only_roundings_of_one_quantity_may_meet_in_a_word() {
    let mean = "sub.rn.f32 step, b, a; fma.rn.f32 c, step, 0f3F000000, a;";
    for (values, distance, combine, races) in [
        // The difference rounds, so the two lanes get means that are an ulp apart.
        ([16777216f32, -1.5], 1, mean, false),
        ([3.0, 5.0], 1, "sub.rn.f32 c, a, b;", true),
        ([3.0, 5.0], 1, "fma.rn.f32 c, a, 0f3F800100, b;", true),
        ([1.0, 1.0000001], 1, "sub.u32 c, a, b;", true),
        ([1.0, 1.0000001], 1, "mov.b32 c, b;", true),
        // Close sums, but each of its own lane alone.
        ([1.0, 1.0000001], 0, "add.rn.f32 c, a, b;", true),
    ] {
        let body = format!(
            "{} .reg .b32 step; shfl.sync.bfly.b32 b, a, {distance}, 31, 3; {combine} {STORE_AND_READ}",
            by_lane(values.map(f32::to_bits))
        );
        check(&body, 1, 2, races);
    }
}

#[test]
fn roundings_of_pairs_are_told_apart_by_half() {
    // In the low half, a sum that cancels as above. The high half of `b` decides if that one is a sum.
    for (factors, races) in [(0x3c00_3c01, false), (0x4000_3c01, true)] {
        let body = format!(
            "{} .reg .b32 sent, got; mov.b32 d, 0x3c003c01; mul.rn.f16x2 sent, a, d;
             shfl.sync.bfly.b32 got, sent, 1, 31, 3; mov.b32 b, {factors};
             fma.rn.f16x2 c, a, b, got; {STORE_AND_READ}",
            by_lane([0x4200_3c01, 0x4500_bc00])
        );
        check(&body, 1, 2, races);
    }
}

#[test]
fn rows_of_a_matrix_may_hold_roundings_of_the_same_quantities() {
    let singles = by_lane([16777216f32, -1.5].map(f32::to_bits));
    let words = |combine| format!("{singles} shfl.sync.bfly.b32 b, a, 4, 31, -1; {combine}");
    let halves = |factors: u32| {
        format!(
            "{} mov.b32 d, 0x3c003c01; mul.rn.f16x2 c, a, d; shfl.sync.bfly.b32 got, c, 1, 31, -1;
             mov.b32 b, {factors}; fma.rn.f16x2 d, a, b, got;",
            by_lane([0x4200_3c01, 0x4500_bc00])
        )
    };
    // The mask of a row's number sends the rows of two partners in the shuffle to one address.
    for (compute, order, mask, races) in [
        (words("sub.rn.f32 c, b, a; fma.rn.f32 d, c, 0f3F000000, a;"), "", 6, false),
        (words("sub.rn.f32 d, a, b;"), "", 6, true),
        (halves(0x3c00_3c01), ".trans", 5, false),
        (halves(0x4000_3c01), ".trans", 5, true),
    ] {
        let body = format!(
            ".reg .b32 row, got; {compute} and.b32 t, t, {mask}; mov.u32 row, tile; mad.lo.u32 row, t, 16, row;
             stmatrix.sync.aligned.m8n8.x1{order}.shared.b16 [row], {{d}};"
        );
        check(&body, 1, 32, races);
    }
}

#[test]
fn a_spare_warp_may_branch_on_what_it_races_for() {
    // Both warps read the word that the first then updates in place.
    let update = |guard: &str, arm: &str, storing: u32| {
        format!(
            "setp.lt.u32 q, t, {storing}; ld.u32 a, [out]; bar.warp.sync -1; {guard} mov.u32 b, 1;
             @p bra END; {arm} END: @first st.u32 [out], 5; @q st.u32 [own+4], b;"
        )
    };
    let by_warp = "setp.ne.u32 p, a, 0;";
    let by_some_lanes = "and.b32 c, t, 1; and.b32 a, a, c; setp.ne.u32 p, a, 0;";
    let gather = "ld.u32 b, [out+1024]; shfl.sync.bfly.b32 b, b, 1, 31, -1;";
    for (body, races) in [
        (update(by_warp, gather, 32), false),
        (update(by_warp, gather, 33), true),
        (update(by_warp, "st.u32 [own+1024], t;", 32), true),
        (update(by_warp, "ld.volatile.u32 b, [out+1024];", 32), true),
        (update(by_some_lanes, "ld.u32 b, [out+1024];", 32), false),
        (update(by_some_lanes, gather, 32), true),
    ] {
        check(&body, 1, 64, races);
    }
    assert!(case(&update(by_warp, gather, 32), 1, 64).succeed().completion.details.skips_loads);
    case(&update(by_warp, gather, 33), 1, 64).fail(StopKind::Undefined, "the store on line 3");
}
