"""Generated CUDA C++, and the stage that a failure is laid at."""

import json

import pytest
from conftest import NVCC, as_json, stand_in_ptxas, warpscope

SMALL = ["--source", "cuda", "--arch", "sm_90", "--working-regs", "2", "--max-blocks", "1"]
# Each stand-in turns an exclusive or into an inclusive one.
SPOIL = "sed -i s/xor.b32/or.b32/"


def stand_in_nvcc(folder):
    script = folder / "nvcc"
    spoil = f'for word; do case "$word" in *.ptx) {SPOIL} "$word";; esac; done'
    script.write_text(f'#!/bin/sh\n"{NVCC}" "$@" || exit\n{spoil}\n')
    script.chmod(0o755)
    return script


def test_nvcc_agrees_with_the_rules_of_the_language(tmp_path):
    flags = ["--source", "cuda", "--arch", "sm_90", "--nvcc", NVCC, "--count", "96", "--jobs", "1"]
    assert as_json("fuzz", *flags, "--out", tmp_path)["verdicts"]["agree"] == 96


def test_a_generated_program_checks_itself(tmp_path):
    (tmp_path / "a.cu").write_text(warpscope("gen", "--source", "cuda", "--seed", "3").stdout)
    assert warpscope("exec", "--nvcc", NVCC, tmp_path / "a.cu").stdout == "right\n"


@pytest.mark.parametrize("stage", ["front-end", "ptxas"])
def test_a_fault_is_laid_at_its_stage_and_reduced_as_source(stage, tmp_path):
    if stage == "front-end":
        tools = ["--nvcc", stand_in_nvcc(tmp_path), "--ptxas", "13.5.37"]
    else:
        ptxas = stand_in_ptxas(tmp_path, f'{SPOIL} input.ptx; exec "$REAL" "$@"')
        tools = ["--nvcc", NVCC, "--ptxas", ptxas]
    flags = [*SMALL, *tools, "--seed", "8", "--count", "1", "--out", tmp_path / "out"]
    assert as_json("fuzz", *flags, status=1)["verdicts"]["miscompile"] == 1
    [folder] = (path.parent for path in tmp_path.glob("out/*/finding.json"))
    assert json.loads((folder / "finding.json").read_text())["source"]["stage"] == stage
    kernel = (folder / "reproduce.cu").read_text().split("int main")[0]
    assert "^" in kernel and "asm" not in kernel and kernel.count(";") <= 5
    replayed = as_json("check", folder, *tools[2:], status=1)
    assert ("front end" in replayed["reason"]) == (stage == "front-end")


def test_a_repeat_of_a_real_fault_of_the_front_end_is_recognised(tmp_path):
    """nvcc 13.2.78 drops the mask where a 16-bit load is narrowed to a byte."""
    flags = ["--source", "cuda", "--nvcc", "13.2.78", "--arch", "sm_120", "--jobs", "1"]
    flags += ["--seed", "28", "--shard", "0/50", "--count", "51", "--out", tmp_path]
    [finding] = as_json("fuzz", *flags, status=1)["findings"]
    assert finding["hits"] == 2
    assert {"front-end", "load16", "narrow"} <= set(finding["signature"].split("@")[0].split("+"))
