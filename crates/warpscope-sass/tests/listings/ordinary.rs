//! Forms that generated programs do not reach. The listings are what ptxas 13.5.37 writes for the
//! PTX that each test names, and the expected values follow from that PTX.

use warpscope_launch::StopKind;

use crate::bench::{Bench, bytes_of};

/// `fma.rn.f32.f16` and `sub.rz.f32.bf16`.
#[test]
fn mixed_precision_rounds_once_in_single_precision() {
    let bench = Bench::new("FHFMA R0, |R4|.H1, -R4, R5\nFHADD.BF16.RZ R1, R6, -R7").target(100);
    // The halves are -(1 + 2^-10) and 1 + 2^-10, and the bfloat is 1.
    let bench = bench.set(4, |_| 0xbc01_3c01).set(5, |_| 1f32.to_bits());
    let finished = bench.set(6, |_| 0x3f80).set(7, |_| 1e-20f32.to_bits()).run().unwrap();
    assert_eq!(f32::from_bits(finished.register(0)[0]), -(1.0 / 512.0 + 1.0 / 1_048_576.0));
    assert_eq!(f32::from_bits(finished.register(1)[0]), 1f32.next_down());
}

/// The loop around an instruction that takes only uniform operands.
#[test]
fn each_pair_of_values_becomes_uniform_in_turn() {
    let bench = Bench::new(
        "PLOP3.LUT P0, PT, PT, PT, PT, 0x80, 0x8
         next:
         PLOP3.LUT P1, PT, P1, P0, PT, 0xf2, 0x2f
         @P0 R2UR P1, UR6, R4
         PLOP3.LUT P1, PT, P1, P0, PT, 0xf2, 0x2f
         @P0 R2UR.OR P1, UR7, R5
         @P0 PLOP3.LUT P0, PT, P1, PT, PT, 0x80, 0x8
         UIMAD UR4, UR6, 0xa, UR7
         @!P1 MOV R0, UR4
         IADD3 R1, R1, 0x1, RZ
         @P0 BRA.U.ANY `(next)",
    );
    let bench = bench.set(4, |lane| lane as u32 % 3).set(5, |lane| lane as u32 % 2).set(1, |_| 0);
    let finished = bench.run().unwrap();
    assert_eq!(finished.register(0), Vec::from_iter((0..32).map(|it| it % 3 * 10 + it % 2)));
    assert_eq!(finished.register(1), [6; 32]);
    assert_eq!(finished.completion.details.uniform_conflict, None);
}

/// `ld.v8 {a, _, c, d, e, _, _, h}`, `st.v8 {a, _, c, d, e, f, _, h}` and a whole copy.
#[test]
fn a_256_bit_access_packs_the_words_that_it_keeps() {
    let bench = Bench::new(
        "LDG.E.ENL2.256 R8, R4, desc[UR4][R248.64], 0x9d
         LDG.E.ENL2.256 R16, R12, desc[UR4][R248.64]
         STG.E.ENL2.256 desc[UR4][R248.64+0x20], R12, R16
         STG.E.ENL2.256 desc[UR4][R248.64+0x40], R12, R16, 0xbd",
    );
    let memory = bytes_of((1..=8).chain([0; 16]));
    let finished = bench.target(100).threads(1).memory(memory).run().unwrap();
    assert_eq!([4, 5, 6, 8, 9].map(|it| finished.register(it)[0]), [1, 3, 4, 5, 8]);
    assert_eq!(finished.memory_words()[8..], [1, 2, 3, 4, 5, 6, 7, 8, 1, 0, 2, 3, 5, 6, 0, 7]);
}

#[test]
fn a_load_that_its_own_predicate_turns_off_gives_zeros() {
    let bench = Bench::new(
        "ISETP.LT.AND P3, PT, R250, 0x2, PT
         IMAD.WIDE R2, R250, 0x400, R248
         LDG.E R4, [R2.64], P3",
    );
    let loaded = bench.threads(3).memory(vec![1; 0x404]).run().unwrap().register(4);
    assert_eq!(loaded, [0x0101_0101, 0x0101_0101, 0]);
}

/// `red.add.v4.f32`, `atom.max.noftz.v2.f16x2` and `atom.cas.b128`.
#[test]
fn wide_atomics_work_on_each_element_or_on_the_whole() {
    let after = |line: &str, memory: [u32; 4], operands: &[u32]| {
        let mut bench = Bench::new(line).threads(2).memory(bytes_of(memory));
        for (index, &value) in operands.iter().enumerate() {
            bench = bench.set(4 + index, |_| value);
        }
        bench.run().unwrap().memory_words()
    };
    let singles = |values: [f32; 4]| values.map(f32::to_bits);
    let sum = "REDG.E.ADD.F32x4.FTZ.RN.STRONG.GPU [R248.64], R4";
    let sums = after(sum, singles([1.0; 4]), &singles([0.5, 1.0, -2.0, 0.0]));
    assert_eq!(sums, singles([2.0, 3.0, -3.0, 1.0]));
    let most = "ATOMG.E.MAX.F16x4.RN.STRONG.GPU PT, R0, [R248.64], R4";
    let maxima = after(most, [0x3c00_bc00, 0x7fff_8000, 7, 7], &[0xc000_4000, 0x3c00_0000]);
    assert_eq!(maxima, [0x3c00_4000, 0x3c00_0000, 7, 7]);
    let swap = "ATOMG.E.CAS.128.STRONG.GPU PT, R0, [R248], R4, R8";
    assert_eq!(after(swap, [1, 2, 3, 4], &[1, 2, 3, 4, 5, 6, 7, 8]), [5, 6, 7, 8]);
    assert_eq!(after(swap, [1, 2, 3, 9], &[1, 2, 3, 4, 5, 6, 7, 8]), [1, 2, 3, 9]);
}

/// `clmad`: (x^63 + x + 1)(x + 1) is x^64 + x^63 + x^2 + 1.
#[test]
fn a_carryless_product_adds_by_exclusive_or() {
    let bench = Bench::new(
        "MOV.64 R4, 0x8000000000000003\nMOV.64 R6, 0x3\nCLMAD.LO R0, R4, R6, R6\nCLMAD.HI R2, R4, R6, RZ",
    );
    let finished = bench.run().unwrap();
    assert_eq!([0, 1, 2, 3].map(|it| finished.register(it)[0]), [6, 0x8000_0000, 1, 0]);
}

/// As cuBLAS's assembled kernels call.
#[test]
fn a_return_adds_its_offset_to_the_address_that_was_taken() {
    let bench = Bench::new(
        "LEPC R8
         CALL.REL `(double)
         IADD3 R0, R0, 0x1, RZ
         BRA `(end)
         double:
         IADD3 R0, R250, R250, RZ
         RET.ABS R8 0x20
         end:",
    );
    assert_eq!(bench.target(80).threads(3).run().unwrap().register(0), [1, 3, 5]);
}

/// After a subtraction, the carry is set unless there was a borrow.
#[test]
fn subtracting_one_carries_except_from_zero() {
    let bench = Bench::new("IADD3 R0, P1, R4, -0x1, RZ").threads(2).set(4, |thread| thread as u32);
    let finished = bench.run().unwrap();
    assert_eq!(
        (finished.register(0), finished.predicate(1)),
        (vec![u32::MAX, 0], vec![false, true])
    );
}

/// `max.relu.s32 d, a, b` and `setp.eq p, d, a`.
#[test]
fn a_rectified_maximum_says_whether_it_is_the_first_operand() {
    let pairs = [[5, 3], [3, 5], [-1, -2i32]];
    let bench = Bench::new("VIMNMX.RELU R0, P0, P0, R4, R5, !PT").threads(3);
    let bench = bench.set(4, |it| pairs[it][0] as u32).set(5, |it| pairs[it][1] as u32);
    let finished = bench.run().unwrap();
    assert_eq!(
        (finished.register(0), finished.predicate(0)),
        (vec![5, 5, 0], vec![true, false, false])
    );
}

#[test]
fn a_widened_sum_of_halves_runs_only_where_its_rounding_cannot_matter() {
    let one_plus = |half: u32| {
        let bench = Bench::new("HADD2.F32 R0, R4.H0_H0, R5.H0_H0").target(75);
        bench.set(4, |_| 0x3c00).set(5, move |_| half)
    };
    assert_eq!(one_plus(0x3800).run().unwrap().register(0)[0], 1.5f32.to_bits());
    assert!(one_plus(0x3801).stop(StopKind::Unsupported).contains("HADD2.F32"));
}

/// `cvt.rz.f16.f32 h, a` and `add.f16x2 d, {h, h}, b`, for sm_75.
#[test]
fn a_single_operand_of_half_arithmetic_is_truncated() {
    let bench = Bench::new("HADD2 R0, R4.F32, R5").target(75).set(4, |_| 1.9999f32.to_bits());
    // The half below 2 is 0x3fff, and less 1 it is 0x3bfe.
    assert_eq!(bench.set(5, |_| 0xbc00_0000).run().unwrap().register(0)[0], 0x3bfe_3fff);
}
