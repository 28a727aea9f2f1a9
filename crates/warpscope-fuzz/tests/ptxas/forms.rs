//! Every form of the instruction table, on the reference and as ptxas compiles it.

use warpscope_check::Target;
use warpscope_check::Verdict::{Agree, Inconclusive, Miscompile};
use warpscope_fuzz::generate::probe;
use warpscope_interp::{Form, RECENT, forms, variants};

/// Disagreements that were traced to ptxas. docs/ptxas-faults.md explains them.
const MISFOLDED_AT_O3: [&str; 1] = ["cvt.rni.u64.f64"];
/// These lose their `.ftz`.
const WRONG_AT_EVERY_LEVEL: [&str; 3] =
    ["cvt.rm.ftz.f16.f32", "cvt.rp.ftz.f16.f32", "cvt.rp.ftz.sat.f16.f32"];
/// The manual leaves their result open for some operands of a probe, such as a sine far from zero.
/// tests/test_approximate.py holds them to NumPy on ordinary operands.
const OPEN_AT_THE_EDGES: [&str; 7] = [
    "cos.approx.f32",
    "cos.approx.ftz.f32",
    "div.approx.f32",
    "div.approx.ftz.f32",
    "rsqrt.approx.f64",
    "sin.approx.f32",
    "sin.approx.ftz.f32",
];

fn check_forms(forms: &[Form], arch: Target, stride: usize) {
    let (mut oracle, builds) = super::tools("13.5.37", arch);
    let forms: Vec<_> = (0..).zip(forms).filter(|it| it.1.is_on(arch)).step_by(stride).collect();
    let cases: Vec<_> = forms.iter().map(|(seed, form)| probe(form, arch, *seed)).collect();
    let mut surprises = Vec::new();
    for ((_, form), verdicts) in forms.iter().zip(oracle.verdicts(&cases, &builds).unwrap()) {
        let is_expected = match form.families[0] {
            "disputed" => verdicts == [Miscompile; 2],
            _ if WRONG_AT_EVERY_LEVEL.contains(&&*form.mnemonic) => verdicts == [Miscompile; 2],
            // A tf32 result is read as bits, and those of a NaN are open.
            _ if OPEN_AT_THE_EDGES.contains(&&*form.mnemonic) || form.mnemonic.contains("tf32") => {
                verdicts.iter().all(|verdict| [Agree, Inconclusive].contains(verdict))
            }
            _ => {
                verdicts == [Agree; 2]
                    || verdicts == [Agree, Miscompile] && MISFOLDED_AT_O3.contains(&&*form.mnemonic)
            }
        };
        surprises.extend((!is_expected).then(|| format!("{}: {verdicts:?}", form.mnemonic)));
    }
    assert!(surprises.is_empty(), "on {arch}: {surprises:#?}");
}

#[test]
fn every_form_on_sm_90() {
    check_forms(forms(), Target::sm(90), 1);
}

#[test]
fn every_form_on_sm_103() {
    check_forms(forms(), Target::sm(103), 1);
}

#[test]
fn a_sample_of_forms_on_the_other_targets() {
    [80, 86, 89, 100, 120].into_iter().for_each(|sm| check_forms(forms(), Target::sm(sm), 11));
}

#[test]
fn a_sample_of_variants() {
    check_forms(variants(), Target::sm(103), 61);
    let is_notable = |form: &&Form| {
        form.mnemonic.contains(".ftz.f16.f32") && form.mnemonic.starts_with("cvt")
            || form.mnemonic.starts_with("cvt.pack")
            || form.families[0] == RECENT
            || !form.is_on(Target::sm(120))
    };
    check_forms(
        &Vec::from_iter(variants().iter().filter(is_notable).cloned()),
        Target::sm(120).with_all_features(),
        1,
    );
}

#[test]
#[ignore = "takes minutes"]
fn every_variant() {
    for sm in [80, 90, 103, 120] {
        check_forms(variants(), Target::sm(sm).with_all_features(), 1);
    }
}
