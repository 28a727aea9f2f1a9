//! Each instruction that may use the host's floats gives the bits of the emulator's own arithmetic.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use warpscope_sass::Emulator;

use crate::bench::Bench;

const THREADS: usize = 256;

/// Each writes R0, or R0 and R1, from R2 to R7.
const LINES: &str = "FADD R0, R2, -|R4|; FADD.FTZ.SAT R0, R2, R4; FMUL R0, R2, R4; FMUL.FTZ R0, R2, R4;
    FFMA R0, R2, R4, R6; FFMA.FTZ R0, -R2, R4, R6; FFMA.SAT R0, R2, R4, R6;
    FFMA2 R0, R2.F32x2.HI_LO, R4.F32, R6.F32x2.LO_HI; DADD R0, R2, R4; DMUL R0, R2, -R4; DFMA R0, R2, R4, R6;
    HADD2 R0, R2, R4; HMUL2 R0, R2, R4; HFMA2 R0, R2, R4, R6; HFMA2.FTZ.SAT R0, R2, R4, R6;
    HFMA2.RELU R0, R2, R4.H0_H0, -R6; HADD2.BF16_V2 R0, R2, R4; HMUL2.BF16_V2 R0, R2, R4;
    HFMA2.BF16_V2 R0, R2, R4, R6; HFMA2.BF16_V2.RELU R0, R2, R4, R6; HADD2.F32 R0, -RZ, R2.H1_H1;
    FHADD R0, R2.H1, R4; FHFMA.BF16.SAT R0, R2, -R4.H1, R6;
    F2F.F64.F32 R0, -R2; F2F.FTZ.F64.F32 R0, R2; F2F.F32.F64 R0, |R2|;
    F2F.F16.F32 R0, R2; F2F.BF16.F32 R0, R2; F2F.FTZ.F16.F32 R0, R2; F2FP.F16.F32.PACK_AB R0, R2, R4;
    F2FP.BF16.F32.PACK_AB R0, R2, R4; FRND R0, R2; FRND.FTZ.CEIL R0, R2; FRND.FLOOR R0, R2; FRND.TRUNC R0, R2;
    F2I.NTZ R0, R2; F2I.U32.TRUNC R0, R2; F2I.FTZ.S16.FLOOR.NTZ R0, R2; F2I.U8.CEIL R0, R2; F2I.S8 R0, R2;
    I2FP.F32.S32 R0, R2; I2FP.F32.U32 R0, R2; I2F.S8 R0, R2.B2; I2F.U16 R0, R2.H1;
    MUFU.RCP R0, R2; MUFU.EX2 R0, R2; MUFU.LG2 R0, R2; MUFU.RSQ R0, -R2; MUFU.TANH R0, R2";

/// Any bits, or fields near the edges of each format with fractions that make ties.
fn word() -> impl Strategy<Value = u32> {
    let single = || {
        let exponent = prop_oneof![0..3u32, 100..160u32, 253..256u32];
        (any::<bool>(), exponent, any::<u32>(), 0..24u32).prop_map(
            |(sign, exponent, bits, zeros)| {
                u32::from(sign) << 31 | exponent << 23 | (bits << zeros) & 0x7f_ffff
            },
        )
    };
    let half = || prop_oneof![any::<u16>(), any::<u16>().prop_map(|it| it & 0xfe01), Just(0x8000)];
    let halves = (half(), half()).prop_map(|(high, low)| u32::from(high) << 16 | u32::from(low));
    prop_oneof![any::<u32>(), single(), single(), halves]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(3), cases: 24, max_shrink_iters: 0, ..Default::default() })]

    #[test]
    fn the_host_rounds_as_the_emulator_does(words in prop::collection::vec(word(), 6 * THREADS)) {
        for line in LINES.split(';') {
            let mut bench = Bench::new(line).threads(THREADS as u32).saving(2);
            for register in 2..8 {
                bench = bench.set(register, |thread| words[6 * thread + register - 2]);
            }
            let [fast, exact] = [Emulator::new(), Emulator::without_host_floats()].map(|device| {
                let finished = bench.run_on(device).unwrap();
                Vec::from_iter(finished.register(0).into_iter().zip(finished.register(1)))
            });
            for (thread, inputs) in words.chunks(6).enumerate() {
                assert_eq!(fast[thread], exact[thread], "{line} of {inputs:x?}");
            }
        }
    }
}
