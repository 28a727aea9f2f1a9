"""Approximate forms on operands for which they have a bound, and floats that have none."""

import numpy
import pytest
from conftest import as_json, stand_in_ptxas

KERNEL = """.version 8.8 .target sm_90 .address_size 64
.visible .entry k(.param .u64 data) {{
    .reg .b32 %t; .reg .b64 %a, %b; .reg .b{bits} %x, %y;
    ld.param.u64 %a, [data]; mov.u32 %t, %tid.x; mad.wide.u32 %b, %t, {bits} / 8, %a;
    ld.global.b{bits} %x, [%b]; {form} %y, {operands}; st.global.b{bits} [%b], %y; ret;
}}"""
# The tolerances are no tighter than the bounds in the PTX manual.
FORMS = [
    ("sin.approx.f32", "%x", numpy.sin, 2**-20),
    ("cos.approx.ftz.f32", "%x", numpy.cos, 2**-20),
    ("div.approx.f32", "%x, 0f40400000", lambda x: x / 3, 2**-22),
    ("rsqrt.approx.f64", "%x", lambda x: x**-0.5, 2**-20),
    ("cvt.rna.tf32.f32", "%x", lambda x: x, 2**-10),
]


@pytest.mark.parametrize(("form", "operands", "exact", "error"), FORMS, ids=[f[0] for f in FORMS])
def test_every_executor_is_close_to_numpy(form, operands, exact, error, tmp_path):
    bits = int(form[-2:])
    values = numpy.linspace(0.5, 3, 32, dtype=f"float{bits}")
    numpy.save(tmp_path / "x.npy", values)
    (tmp_path / "k.ptx").write_text(KERNEL.format(bits=bits, form=form, operands=operands))
    launch = ["--block", "32", "--arg", f"inout:{tmp_path / 'x.npy'}", "--ptxas", "13.5.37"]
    runs = as_json("check", tmp_path / "k.ptx", *launch, status=(0, 3))["runs"]
    assert len(runs) == 3
    for run in runs:
        results = numpy.frombuffer(bytes.fromhex(run["outputs"][0]), values.dtype)
        assert numpy.abs(results - exact(values.astype(float))).max() <= error


KAHAN = """.version 8.8 .target sm_90 .address_size 64
.visible .entry k(.param .u64 data, .param .u64 out) {
    .reg .b32 t, i; .reg .b64 a, b; .reg .f32 own, x, s, c, y, u; .reg .pred p;
    ld.param.u64 a, [data]; mov.u32 t, %tid.x; mad.wide.u32 b, t, 4, a; ld.global.f32 own, [b];
    mov.f32 s, 0.0; mov.f32 c, 0.0; mov.u32 i, 0;
again:
    mad.wide.u32 b, i, 4, a; ld.global.f32 x, [b];
    mul.f32 y, x, own; sub.f32 y, y, c; add.f32 u, s, y; sub.f32 c, u, s; sub.f32 c, c, y;
    mov.f32 s, u; add.u32 i, i, 1; setp.lt.u32 p, i, 256; @p bra again;
    ld.param.u64 a, [out]; mad.wide.u32 b, t, 4, a; st.global.f32 [b], s; ret;
}"""


def test_a_recurrence_that_outgrows_its_bounds_agrees_only_if_it_is_close(tmp_path):
    values = numpy.random.default_rng(1).uniform(0.5, 1, 256).astype("float32")
    numpy.save(tmp_path / "x.npy", values)
    (tmp_path / "k.ptx").write_text(KAHAN)
    check = ["check", tmp_path / "k.ptx", "--block", "256", "--arg", f"in:{tmp_path / 'x.npy'}"]
    check += ["--arg", "out:1024", "--ptxas"]
    assert "within rounding" in as_json(*check, "13.5.37")["reason"]
    short = stand_in_ptxas(tmp_path, 'sed -i "s/i, 256/i, 255/" input.ptx; exec "$REAL" "$@"')
    assert as_json(*check, short, status=3)["verdict"] == "inconclusive"
