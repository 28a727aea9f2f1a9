//! Where Triton's use of `wgmma` departs from the letter of the manual.

use crate::harness::{Case, case};

const ONES: &str = "0x3c003c00";

/// Multiplies ones by what `fill` puts in `tile`, and runs `meanwhile` before the wait.
fn product(fill: &str, meanwhile: &str) -> Case {
    let body = format!(
        ".reg .b32 sum<4>; mov.b32 a, {ONES}; st.u32 [own], a;
         mov.u32 b, tile; mad.lo.u32 c, t, 4, b; setp.lt.u32 p, t, 64;
         {fill} bar.sync 0;
         shr.u32 b, b, 4; cvt.u64.u32 x, b; or.b64 x, x, 0x800080000;
         wgmma.fence.sync.aligned;
         wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16
             {{sum0, sum1, sum2, sum3}}, {{a, a, a, a}}, x, 0, 1, 1, 0;
         wgmma.commit_group.sync.aligned; {meanwhile} wgmma.wait_group.sync.aligned 0;
         mov.b32 a, sum0; st.u32 [own], a;"
    );
    case(&body, 1, 128)
}

#[test]
fn cp_async_needs_no_proxy_fence() {
    let copy = "@p cp.async.ca.shared.global [c], [own], 4; cp.async.wait_all;";
    assert_eq!(product(copy, "").succeed().word(0), 16f32.to_bits());
    let stop = product("@p st.shared.b32 [c], a;", "").run().err().unwrap();
    assert!(stop.message.contains("fence.proxy.async"), "{stop}");
}

#[test]
fn changing_a_before_the_wait_casts_doubt() {
    let fill = "@p st.shared.b32 [c], a; fence.proxy.async;";
    let doubt = |meanwhile| product(fill, meanwhile).succeed().completion.details.control_doubt;
    assert!(doubt("").is_none());
    assert!(doubt("mov.b32 a, 0;").unwrap().reason.contains("registers of A"));
}

#[test]
fn an_accumulator_may_be_unpacked_before_the_wait() {
    let fill = "@p st.shared.b32 [c], a; fence.proxy.async;";
    let swap = "mov.b32 {h, i}, sum1; mov.b32 sum0, {i, h};";
    assert_eq!(product(fill, swap).succeed().word(0), 16f32.to_bits().rotate_left(16));
    let stop = product(fill, "add.f32 sum0, sum0, sum1;").run().err().unwrap();
    assert!(stop.message.contains("wgmma.wait_group"), "{stop}");
}
