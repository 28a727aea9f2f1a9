"""Generated pipelines, and programs under register pressure, from the kernel to its finding."""

import shlex
import sys

import pytest
from conftest import NVCC, ROOT, as_json, stand_in_ptxas, warpscope

SMALL = ["--min-blocks", "1", "--max-blocks", "1", "--max-insts-per-block", "1"]
# A family, what the program must have, and what a faulty ptxas leaves out of its machine code.
FAULTS = [
    ("pressure", ".maxnreg 24", "STL"),
    ("pipeline", "cp.async.bulk.tensor", r"PHASECHK(.*@!P\d BRA)?"),
]


@pytest.mark.parametrize(("family", "sign", "dropped"), FAULTS)
def test_a_planted_fault_gives_a_reproducer_that_runs(family, sign, dropped, tmp_path):
    shape = ["--only", family, "--arch", "sm_90a", *SMALL]
    seed = next(it for it in range(40) if sign in warpscope("gen", *shape, "--seed", it).stdout)
    tools = as_json("toolchain", "install", "13.5.37")["tools"]
    nvdisasm = next(tool["path"] for tool in tools if tool["tool"] == "nvdisasm")
    script = ROOT / "tests" / "drop_instructions.py"
    drop = shlex.join([sys.executable, str(script), nvdisasm, "output.cubin", dropped])
    faulty = stand_in_ptxas(tmp_path, f'"$REAL" "$@" && case "$*" in *-O3*) {drop};; esac')
    hunt = ["fuzz", *shape, "--seed", seed, "--count", "1", "--no-reduce", "--ptxas", faulty]
    assert as_json(*hunt, "--out", tmp_path / "out", status=1)["verdicts"]["miscompile"] == 1

    [reproducer] = (tmp_path / "out").glob("*/reproduce.cu")
    assert ("__maxnreg__(24)" in reproducer.read_text()) == (family == "pressure")
    ran = warpscope("exec", "--nvcc", NVCC, "--arch", "sm_90a", reproducer)
    assert ran.stdout.splitlines()[-1] == "right"
