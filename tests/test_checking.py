import json
import subprocess

import numpy
import pytest
from conftest import FIXTURES, LOOPS, NVCC, OF_PTXAS, ONE_WORD, ROOT, as_json, record_of, warpscope

RIGHT, WRONG = ["01000080"], ["ffffff7f"]


@pytest.mark.parametrize("version", ["13.0.88", "13.2.78"])
def test_the_loop_that_loses_its_negation(version):
    check = as_json("check", LOOPS, *ONE_WORD, "--ptxas", version, "--opt", "0,2,3", status=1)
    assert check["verdict"] == "miscompile" and not check["possibly_ours"]
    runs = [(run["opt"], run["outputs"]) for run in check["runs"]]
    assert runs == [(None, RIGHT), (0, RIGHT), (2, WRONG), (3, WRONG)]


def test_bisect_names_the_workarounds():
    versions = ["--ptxas", "13.5.37", "--ptxas", "13.2.78"]
    [workaround] = as_json("bisect", LOOPS, *ONE_WORD, *versions, status=1)["workarounds"]
    assert (workaround["ptxas"], workaround["version"]) == ("13.2.78", "13.5.37")
    assert workaround["level"] < 2


def test_ptx_saved_on_windows_gives_the_same_result(tmp_path):
    text = "\ufeff// Größe 大小\n" + LOOPS.read_text()
    (tmp_path / "a.PTX").write_bytes(text.replace("\n", "\r\n").encode())
    assert (
        as_json("check", tmp_path / "a.PTX", *ONE_WORD, "--ptxas", "13.5.37")["verdict"] == "agree"
    )


def test_a_syntax_error_shows_its_place_and_a_refusal_its_message(tmp_path):
    (tmp_path / "a.ptx").write_text(LOOPS.read_text().replace("%value, %value;", "%value, ];"))
    said = warpscope("check", tmp_path / "a.ptx", status=2).stderr
    assert "line 26, column 21" in said and "neg.s32 %value, ];" in said
    (tmp_path / "a.ptx").write_text(LOOPS.read_text().replace("neg.s32", "neg.u32"))
    assert "ptxas refused" in warpscope("check", tmp_path / "a.ptx", status=2).stderr


def test_a_crash_of_ptxas_is_a_verdict(tmp_path):
    crasher = tmp_path / "ptxas"
    version = "ptxas: Cuda compilation tools, release 13.5, V13.5.37"
    crasher.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo "{version}" && exit\nkill -SEGV $$\n'
    )
    crasher.chmod(0o755)
    check = as_json("check", LOOPS, *ONE_WORD, "--ptxas", crasher, status=1)
    assert check["verdict"] == "compiler-crash" and check["runs"][0]["outputs"] == RIGHT


def test_a_guessed_launch_can_be_repeated_and_saved(tmp_path):
    run = ["run", FIXTURES / "cuda" / "sm_80.ptx", "--kernel", "add_one"]
    guessed = as_json(*run, "--save-launch", tmp_path / "launch.json")
    assert as_json(*run, *guessed["launch"].split())["outputs"] == guessed["outputs"]
    assert as_json(*run, "--launch", tmp_path / "launch.json")["outputs"] == guessed["outputs"]


@pytest.mark.parametrize("file", ["libhost.so", "sm_90a.cubin"])
def test_shipped_code_runs_on_arrays(file, tmp_path):
    values = numpy.arange(8, dtype=numpy.float32)
    numpy.save(tmp_path / "in.npy", values)
    launch = ["--kernel", "scale<float>", "--block", "8"]
    launch += ["--arg", f"inout:{tmp_path / 'in.npy'}", "--arg", "f32:1.5"]
    warpscope(
        "run", FIXTURES / "cuda" / file, "--on", "emulator", *launch, "--save", tmp_path / "o.npy"
    )
    assert (numpy.load(tmp_path / "o.npy") == 1.5 * values).all()


def test_a_shipped_cubin_is_checked_against_the_ptx_beside_it():
    check = as_json("check", FIXTURES / "cuda" / "libhost.so", "--kernel", "add_one")
    assert check["verdict"] == "agree" and [run["opt"] for run in check["runs"]] == [None, None]


def test_a_reduced_case_replays_and_survives_nvcc(tmp_path):
    out = tmp_path / "finding"
    reduced = as_json("reduce", LOOPS, *ONE_WORD, "--ptxas", "13.2.78", "--out", out)
    assert reduced["signature"] == "loop+neg@13.2.78"
    assert as_json("check", out, status=1)["verdict"] == "miscompile"
    assert as_json("check", out, "--ptxas", "13.5.37")["verdict"] == "agree"
    subprocess.run([NVCC, "-arch=sm_103", "-ptx", "reproduce.cu"], cwd=out, check=True)
    launch = json.loads((out / "finding.json").read_text())["reduced"]["launch"]
    (out / "launch.json").write_text(json.dumps(launch | {"schema": 1, "kernel": "kernel"}))
    again = [out / "reproduce.ptx", "--launch", out / "launch.json", "--opt", "0,2"]
    runs = as_json("bisect", *again, "--ptxas", "13.2.78", status=1)["runs"]
    assert [run["verdict"] for run in runs[1:]] == ["agree", "miscompile"]


def word_of(run, difference):
    output = bytes.fromhex(run["outputs"][difference["output"]])
    return int.from_bytes(output[difference["offset"] :][:4], "little")


WRONG_VALUES = [folder for folder in OF_PTXAS if record_of(folder)["difference"]]
WRONG_ENDS = [folder for folder in OF_PTXAS if folder not in WRONG_VALUES]


@pytest.mark.parametrize("folder", WRONG_VALUES, ids=lambda folder: folder.name)
def test_a_kept_finding_gives_its_right_and_its_wrong_value(folder):
    finding = record_of(folder)
    difference = finding["difference"]
    check = as_json("check", folder, status=1)
    runs = {run["opt"]: run for run in check["runs"]}
    assert word_of(runs[None], difference) == difference["expected"]
    assert word_of(runs[finding["opt"]], difference) == difference["actual"]
    # Unoptimised code is ptxas's own word on what is right.
    is_borne_out = word_of(runs[0], difference) == difference["expected"]
    assert is_borne_out != finding["possibly_ours"] == check["possibly_ours"]


@pytest.mark.parametrize("folder", WRONG_ENDS, ids=lambda folder: folder.name)
def test_a_kept_finding_with_no_value_ends_as_it_did(folder):
    finding = record_of(folder)
    runs = {run["opt"]: run for run in as_json("check", folder, status=1)["runs"]}
    assert runs[0]["outputs"] == runs[None]["outputs"] is not None
    assert runs[finding["opt"]]["outputs"] is None
    assert runs[finding["opt"]]["reason"] == finding["reason"]


@pytest.mark.parametrize(
    ("name", "opcode"),
    [
        ("folded-rounding-to-u64", "STG"),  # It stores the zero register, at a correct address.
        ("video-unsigned-min", "ISETP"),  # It compares a negative difference as unsigned.
        ("lost-ftz", "FSETP"),  # The selection after it only follows its predicate.
        ("slct-of-negation/saturating-cvt-of-neg", "ISETP"),  # It is also the kernel's argument.
        ("set-through-float", "STG"),  # The comparison is right; two conversions are missing.
        ("borrow-after-mul-hi", "IMAD.HI"),  # The sum after it only takes in its carry.
        ("shift-of-select", "USEL"),  # Its predicate is right, and its constant wrong.
        ("signed-bytes-from-local", "I2F"),  # The bytes that it picks from are packed rightly.
        ("crash-on-constant-lop3/stack-pointer", "@P0 SEL"),  # The stack pointer itself is right.
        ("upper-half-of-narrow-load", "LOP3"),  # It masks the wrong half of a correct load.
    ],
)
def test_the_departure_is_on_the_path_of_the_value(name, opcode):
    departure = as_json("check", ROOT / "findings" / name, status=1)["departure"]
    assert departure["instruction"].startswith(opcode)


@pytest.mark.parametrize("folder", WRONG_VALUES[::4], ids=lambda folder: folder.name)
def test_a_standalone_file_builds_and_still_fails(folder, tmp_path):
    finding = record_of(folder)
    launch = finding["reduced"]["launch"] | {"schema": 1, "kernel": "kernel"}
    (tmp_path / "launch.json").write_text(json.dumps(launch))
    build = [NVCC, f"-arch={finding['arch']}", "-Xptxas", f"-O{finding['opt']}", "-c"]
    subprocess.run([*build, folder / "reproduce.cu", "-o", tmp_path / "a.o"], check=True)
    check = as_json("check", tmp_path / "a.o", "--launch", tmp_path / "launch.json", status=1)
    assert check["runs"][1]["differences"][0] == finding["difference"]
