use warpscope_launch::StopKind;

use crate::harness::{OUT, case};

#[test]
fn a_program_with_no_defined_result_is_named_with_its_line() {
    for (body, threads, line, words) in [
        ("add.u32 b, c, 1;\nst.u32 [own], b;", 1, 2, "uninitialised"),
        ("\nld.shared.u32 b, [tile];\nst.u32 [own], b;", 1, 3, "uninitialised"),
        ("setp.eq.u32 p, c, 0;\n@p ret;", 1, 2, "uninitialised"),
        (
            "setp.eq.u32 p, c, 0;\n@p bra END; st.u32 [own], 1; END: st.u32 [own+4], 1;",
            1,
            2,
            "the guard",
        ),
        (
            "setp.eq.u32 p, c, 0;\nmov.u32 b, 1; @!p bra END; mov.u32 b, 2; END: st.u32 [own], b;",
            1,
            2,
            "uninitialised",
        ),
        (
            "mov.u32 b, 0; AGAIN: add.u32 b, b, 1; setp.lt.u32 p, b, c;\n@p bra AGAIN;",
            1,
            2,
            "the guard",
        ),
        ("and.b32 b, c, 0x10;\nst.u32 [own], b;", 1, 2, "uninitialised"),
        ("mov.b32 b, {1, h};\ndp2a.hi.u32.u32 b, 1, b, 0; st.u32 [own], b;", 1, 2, "uninitialised"),
        (
            "mov.b32 b, {1, h};\ndp4a.u32.u32 b, b, 0x10000, 0; st.u32 [own], b;",
            1,
            2,
            "uninitialised",
        ),
        ("mov.b32 b, {1, h};\nmin.u16x2 b, b, 0x50005; st.u32 [own], b;", 1, 2, "uninitialised"),
        ("div.u32 b, 5, t;\nst.u32 [own], b;", 1, 2, "unspecified"),
        ("shfl.sync.idx.b32 b, t, 9, 31, 3;\nst.u32 [own], b;", 2, 2, "unspecified"),
        ("st.u32 [own+32768], t;", 1, 2, "out-of-bounds"),
        ("st.u32 [own+-4], t;", 1, 2, "offset -4 of out"),
        ("st.shared.u32 [tile+256], t;", 1, 2, "out-of-bounds"),
        ("st.u16 [own+1], 0;", 1, 2, "misaligned"),
        (".shared .align 4 .b8 s[16]; st.shared.v2.u32 [s], {t, t};", 1, 2, ".align 4"),
        ("st.u32 [own], 7;\nld.global.nc.u32 b, [own];\nst.u32 [own+4], b;", 1, 3, "ld.global.nc"),
        ("ld.global.nc.u32 b, [own];\nst.u32 [own], 7; st.u32 [own+4], b;", 1, 2, "ld.global.nc"),
        (
            "cp.async.ca.shared.global [tile], [out], 4;\nld.shared.u32 b, [tile]; st.u32 [own+4], b;",
            1,
            2,
            "before cp.async was waited for",
        ),
        ("@!first bra SKIP;\nbar.sync 0;\nSKIP: st.u32 [own], t;", 64, 3, "barrier"),
        ("@first bar.sync 0; st.u32 [own], t;", 32, 2, "barrier"),
    ] {
        let stop = case(body, 1, threads).fail(StopKind::Undefined, words);
        assert_eq!(stop.place.line, Some(line), "{body}: {stop}");
    }
    let dynamic = case("st.shared.u32 [more], t;", 1, 1).after(".extern .shared .b8 more[];");
    dynamic.fail(StopKind::Undefined, "--shared");
}

#[test]
fn what_cannot_reach_the_output_does_no_harm() {
    for (body, threads, expected) in [
        ("selp.b32 b, 7, c, first;", 1, 7),
        (
            "@first mov.u32 c, 5; setp.eq.u32 p, c, 5; @p bra FIVE; mov.u32 d, 1; bra END; FIVE: mov.u32 d, 2; END: selp.b32 b, d, 0, first;",
            32,
            2,
        ),
        ("mov.b32 b, {9, h}; and.b32 b, b, 0xffff;", 1, 9),
        ("mov.b64 x, {c, 5}; mov.b64 {_, b}, x;", 1, 5),
        (
            "and.b32 b, c, -16; or.b32 b, b, 6; st.shared.u8 [tile], b; ld.shared.u8 b, [tile]; and.b32 b, b, 15;",
            1,
            6,
        ),
        ("mov.b32 b, {0x0302, h}; dp2a.lo.u32.u32 b, 0x50004, b, 1;", 1, 24),
        ("mov.b32 b, {0x0302, h}; dp4a.u32.u32 b, b, 0x0504, 1;", 1, 24),
        ("mov.b32 b, {7, h}; min.u16x2 b, b, 0x50005; and.b32 b, b, 0xffff;", 1, 5),
        ("mov.b32 b, {7, h}; vabsdiff4.u32.u32.u32 b, b, t, t; and.b32 b, b, 0xffff;", 1, 7),
        ("mov.b32 b, {7, h}; vadd.u32.u32.u32 b, b.h0, t;", 1, 7),
        ("shl.b32 b, c, 24; or.b32 b, b, 3; mul24.lo.u32 b, b, 2;", 1, 6),
        ("mov.b32 b, {4, h}; shf.l.wrap.b32 b, 0, 1, b;", 1, 16),
        ("mov.b32 b, {0x4441, h}; prmt.b32 b, 0x0900, 0, b;", 1, 9),
        ("bfi.b32 b, 5, c, 3, 4; bfe.u32 b, b, 3, 4;", 1, 5),
        ("shl.b32 b, c, 8; add.u32 b, b, 3; and.b32 b, b, 255;", 1, 3),
        ("or.b32 b, c, 1; setp.eq.u32 p, b, 0; selp.b32 b, 1, 2, p;", 1, 2),
        ("mov.b32 b, {0x3c00, h}; add.rn.f16x2 b, b, b; and.b32 b, b, 0xffff;", 1, 0x4000),
        ("cvt.rn.f16x2.f32 b, c, 1.0; and.b32 b, b, 0xffff;", 1, 0x3c00),
        ("vote.sync.any.pred p, first, -1; or.pred p, p, q; selp.b32 b, 4, 0, p;", 32, 4),
        ("setp.ge.u32 p, t, 40; @p ret; bar.sync 0; mov.u32 b, 3;", 64, 3),
        ("mov.u32 b, 0; setp.ge.u32 p, t, 20; @p bra TAIL; bar.sync 0; mov.u32 b, 8; TAIL:", 64, 8),
        (
            "cp.async.ca.shared.global [tile], [out], 4; cp.async.wait_all; ld.shared.u32 b, [tile];",
            1,
            0,
        ),
    ] {
        let mut ran = case(&format!("{body} st.u32 [own], b;"), 1, threads).succeed();
        assert_eq!(ran.fixed_word(0), expected, "{body}");
    }
}

#[test]
fn less_common_ptx_runs() {
    let functions = ".func (.reg .b32 r) twice(.reg .b32 v) { add.u32 r, v, v; ret; }
        .func (.reg .v2 .f32 r) both(.reg .f32 v, .reg .pred keeps) { selp.f32 r.x, v, 0.0, keeps; mov.f32 r.y, v; ret; }
        .func (.param .b32 r) sum(.param .b32 n) { .reg .b32 v, w; .reg .pred done; ld.param.u32 v, [n];
            setp.eq.u32 done, v, 0; @done bra END; sub.u32 w, v, 1;
            { .param .b32 a; .param .b32 b; st.param.u32 [a], w; call (b), sum, (a); ld.param.u32 w, [b]; }
            add.u32 v, v, w; END: st.param.u32 [r], v; ret; }
        .global .u64 table[1] = {twice};";
    for (body, expected) in [
        ("call (b), twice, (21);", 42),
        (".reg .v2 .f32 v; call (v), both, (1.0, first); mov.b32 b, v.x;", 1f32.to_bits()),
        (
            "ld.global.u64 x, [table]; f: .callprototype (.reg .b32 _) _ (.reg .b32 _); call (b), x, (4), f;",
            8,
        ),
        (
            ".param .b32 n; .param .b32 r; sub.u32 b, 40, t; st.param.u32 [n], b; call (r), sum, (n); ld.param.u32 b, [r];",
            820,
        ),
        (".reg .v4 .b16 v; mov.v4.b16 v, {1, 2, 3, 4}; mov.b64 x, v; mov.b64 {a, b}, x;", 0x4_0003),
        ("mov.u32 b, 1; mov.u32 c, 2; mov.v2.u32 {c, b}, {b, c};", 2),
        (
            "createpolicy.fractional.L2::evict_last.b64 x, 1.0; ld.global.L2::cache_hint.u32 b, [own], x;",
            0,
        ),
        // On a GPU the flag is set when a subtraction does not borrow.
        ("sub.cc.u32 a, 5, 3; addc.u32 b, 10, 0;", 11),
        ("add.cc.u32 a, 5, 3; subc.u32 b, 10, 0;", 9),
        ("atom.global.add.noftz.f32 b, [own], 0f00000001; ld.u32 b, [own];", 1),
        ("atom.global.add.f32 b, [own], 0f00000001; ld.u32 b, [own];", 0),
        ("mov.b16 h, 0x3e00; fma.rn.f32.f16 b, h, h, 1.0;", 3.25f32.to_bits()),
        ("mov.b16 h, 0x3fc0; sub.f32.bf16 b, h, 1.0;", 0.5f32.to_bits()),
    ] {
        let mut ran = case(&format!("{body} st.u32 [own], b;"), 1, 32).after(functions).succeed();
        assert_eq!(ran.fixed_word(0), expected, "{body}");
    }
}

#[test]
fn a_fault_in_inlined_library_code_is_put_on_the_line_that_called_it() {
    let files = r#".file 1 "/home/me/k.cu" .file 2 "/opt/toolkit/bin/../include/atomics.hpp""#;
    let body = ".loc 1 20 5\n.loc 2 7 1, function_name L, inlined_at 1 20 5\n\
                .loc 2 99 1, function_name L+4, inlined_at 2 7 1\nst.u32 [own+-4], t;";
    let source =
        case(body, 1, 1).after(files).fail(StopKind::Undefined, "out-of-bounds").place.source;
    assert_eq!(source.map(|it| (it.file, it.line)), Some(("/home/me/k.cu".into(), 20)));
}

#[test]
fn relocation_changes_the_distances_between_variables() {
    let body = ".shared .b32 other[4]; mov.u32 a, tile; mov.u32 b, other; sub.u32 b, b, a; st.u32 [own], b;";
    let mut moved = case(body, 1, 1);
    moved.device = warpscope_interp::Reference::relocated();
    assert_ne!(moved.succeed().word(0), case(body, 1, 1).succeed().word(0));
}

#[test]
fn a_gap_and_an_endless_loop_are_neither_right_nor_undefined() {
    case("add.novel.u32 b, t, t;", 1, 1).fail(StopKind::Unsupported, "add.novel");
    case("AGAIN: bra AGAIN;", 1000, 1).fail(StopKind::Limit, "still running");
    let ran = case("mov.u32 b, %clock; st.u32 [own], b;", 1, 1).succeed();
    assert!(ran.device.doubts(OUT..OUT + 4)[0].reason.contains("machine"));
}
