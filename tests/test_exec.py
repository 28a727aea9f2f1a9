"""Whole programs: exec, bisect on source, and check on a file of kernels."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import (
    FINDINGS,
    NVCC,
    OF_PTXAS,
    ROOT,
    WARPSCOPE,
    as_json,
    record_of,
    wait_until,
    warpscope,
)

PROGRAMS = ROOT / "tests" / "programs"
LIBRARIES = NVCC.parent.parent / "lib"

SM_90 = ["--nvcc", NVCC, "--arch", "sm_90"]
ONE_LAUNCH = """#include <cstdio>
__global__ void touch() {}
int main(int, char **words) { touch<<<1, 1>>>(); std::puts(words[1]); return cudaGetLastError(); }
"""
OTHER_FILE = """#include <cstdio>
__device__ int base = 21;
__device__ int twice(int value) { printf("there %d\\n", value); return 2 * value; }
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def execute(*arguments, status=0):
    done = warpscope("exec", "--report", "report.json", *arguments, status=status)
    report = json.loads(Path("report.json").read_text())
    assert report["schema"] == 1
    return done, report


def verdicts(report):
    return [launch["verdict"] for launch in report["launches"]]


def build(source, program, *flags, runtime=LIBRARIES / "libcudart.so.13"):
    """Links with NVIDIA's own runtime, and names its folder in the way that outranks all others."""
    search = f"--disable-new-dtags,-rpath,{runtime.parent}"
    command = [NVCC, source, "-o", program, *flags, "-cudart=none", "-Xlinker", runtime]
    subprocess.run([*command, "-Xlinker", search], check=True)
    return program


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    program = tmp_path_factory.mktemp("api") / "api"
    return build(PROGRAMS / "runtime_api.cu", program, "-arch=sm_90")


@pytest.mark.parametrize(
    "part", ["memory", "graphs", "threads_and_children", "repeats", "loops", "thousand"]
)
def test_a_sound_program_passes_and_every_launch_agrees(api, part):
    _, report = execute("--", api, part)
    assert set(verdicts(report)) == {"agree"}
    assert report["faults"] == report["unsupported_calls"] == []


def test_objects_on_the_heap_outlive_a_launch_and_a_fault_in_another(api):
    _, report = execute("--", api, "heap")
    assert verdicts(report) == ["agree", "agree", None]
    _, report = execute("--", api, "heap_after_race", status=3)
    assert verdicts(report) == ["agree", "undefined", "agree", None]


def test_occupancy_is_that_of_nvidias_calculator(api):
    execute("--", api, "queries")


def test_printf_appears_when_the_program_waits(api):
    done, report = execute("--", api, "launches")
    assert done.stdout == "host\nkernel 1\nafter\n"
    assert verdicts(report) == ["agree"] * 5


def test_errors_have_cudas_codes_and_unsupported_calls_are_named(api):
    done, report = execute("--", api, "errors")
    assert [call["call"] for call in report["unsupported_calls"]] == ["cudaIpcGetMemHandle"]
    assert "not supported: cudaIpcGetMemHandle" in done.stderr
    assert "cudaErrorInvalidConfiguration" in done.stderr


@pytest.mark.parametrize("part", ["use_after_free", "unwritten_in_kernel", "assertion"])
def test_an_undefined_launch_is_saved_and_replayed(api, part):
    _, report = execute("--", api, part, status=3)
    assert (report["exit_status"], verdicts(report)) == (0, ["undefined"])
    assert as_json("check", report["launches"][0]["dir"], status=3)["verdict"] == "undefined"


def test_padding_may_be_copied_unwritten(api):
    assert execute("--", api, "padding_unwritten")[1]["faults"] == []


@pytest.mark.parametrize(
    "part", ["unwritten_in_copy", "last_element_unwritten", "copy_past_the_end"]
)
def test_an_undefined_copy_is_reported(api, part):
    _, report = execute("--", api, part, status=3)
    assert (report["exit_status"], report["verdict"]) == (0, "undefined")
    assert [fault["call"] for fault in report["faults"]] == ["cudaMemcpy"]


def test_the_report_survives_a_crash(api):
    _, report = execute("--", api, "crash", status=1)
    assert (report["exit_status"], report["signal"], verdicts(report)) == (134, 6, ["agree"])


def test_kernel_narrows_the_checking(api):
    _, report = execute("--kernel", "reverse", "--", api, "launches")
    assert verdicts(report) == [None, None, "agree", None, None]
    execute("--kernel", "absent", "--", api, "launches", status=3)


def test_children_of_a_script_are_checked_and_json_owns_stdout(api):
    done = warpscope("exec", "--json", "--", "sh", "-c", '"$0" launches; "$0" launches', api)
    assert verdicts(json.loads(done.stdout)) == ["agree"] * 10
    assert done.stderr.count("kernel 1") == 2


def test_a_signal_ends_the_program_and_leaves_no_files(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    command = [
        "env",
        f"TMPDIR={scratch}",
        WARPSCOPE,
        "exec",
        "--",
        "sh",
        "-c",
        "> up; exec sleep 99",
    ]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as running:
        wait_until(Path("up").exists)
        running.send_signal(signal.SIGTERM)
        assert running.wait(timeout=50) == 2
    assert list(scratch.iterdir()) == []


def test_without_ptx_a_launch_runs_unchecked_and_without_a_cubin_it_is_compiled():
    Path("one.cu").write_text(ONE_LAUNCH)
    build("one.cu", "cubin", "-gencode=arch=compute_90,code=sm_90")
    done, report = execute("--", "./cubin", "a word")
    assert (done.stdout, verdicts(report)) == ("a word\n", [None])
    assert "not checked: touch" in done.stderr
    assert execute("--arch", "sm_80", "--", "./cubin", "-", status=1)[1]["exit_status"] == 209
    build("one.cu", "ptx", "-gencode=arch=compute_80,code=compute_80")
    assert verdicts(execute("--ptxas", "13.5.37", "--", "./ptx", "-")[1]) == ["agree"]


def test_separately_compiled_files_are_checked_together():
    Path("other.cu").write_text(OTHER_FILE)
    done, report = execute(PROGRAMS / "separate.cu", "other.cu", "-rdc=true", *SM_90)
    assert (done.stdout, verdicts(report)) == ("there 21\nhere 42\n", ["agree"])


def test_the_static_runtime_is_recognised():
    Path("one.cu").write_text(ONE_LAUNCH)
    subprocess.run([NVCC, "one.cu", "-arch=sm_90", "-o", "static"], check=True)
    assert "-cudart shared" in warpscope("exec", "--", "./static", "-", status=2).stderr


def test_the_runtime_of_cuda_12_has_its_own_layouts():
    runtime = NVCC.parents[2] / "cuda_runtime"
    includes = ["-I", runtime / "include", "-I", NVCC.parents[2] / "cuda_nvcc" / "include"]
    source = ["-x", "c++", PROGRAMS / "runtime_12.cu", "-x", "none"]
    subprocess.run(["g++", *includes, *source, runtime / "lib" / "libcudart.so.12"], check=True)
    assert verdicts(execute("--arch", "sm_80", "--", "./a.out")[1]) == ["agree"]


def test_nvrtc_and_the_driver():
    _, report = execute(PROGRAMS / "driver_api.cu", *SM_90, "-lnvrtc")
    assert verdicts(report) == ["agree"] * 3


def test_cuda_bindings():
    _, report = execute("--", sys.executable, PROGRAMS / "cuda_bindings.py")
    assert verdicts(report) == ["agree"]


def test_ptxas_is_blamed_and_its_launches_can_be_taken_further():
    done, report = execute(PROGRAMS / "plain_cuda.cu", *SM_90, status=1)
    assert done.stdout.count("WRONG") == done.stderr.count("ptxas 13.5.37 is at fault") == 6
    assert verdicts(report) == ["miscompile"] * 6
    saved = report["launches"][0]["dir"]
    assert as_json("check", saved, status=1)["verdict"] == "miscompile"
    warpscope("bisect", saved, "--ptxas", "13.5.37", status=1)
    warpscope("reduce", saved, "--out", "reduced", status=(0, 1))
    assert as_json("check", "reduced", status=1)["verdict"] == "miscompile"
    # It must not depend on where the first program had its buffers.
    _, again = execute("reduced/reproduce.cu", *SM_90, status=1)
    assert verdicts(again) == ["miscompile"]

    done, report = execute(PROGRAMS / "plain_cuda.cu", *SM_90, "--on", "reference", status=1)
    assert (done.stdout.count("right"), report["exit_status"]) == (6, 0)
    assert report["launches"][0]["dir"] != saved


@pytest.mark.parametrize("folder", FINDINGS, ids=lambda folder: folder.name)
def test_a_findings_program_shows_its_fault(folder):
    finding = record_of(folder)
    flags = ["--nvcc", NVCC, "--arch", finding["arch"], "-Xptxas", f"-O{finding['opt']}"]
    done, report = execute(folder / "reproduce.cu", *flags, status=1)
    if "still running" in finding["reason"]:
        # With no unoptimised code beside it, a launch that does not end proves nothing.
        assert verdicts(report) == ["inconclusive"] and "timed out" in done.stdout
    elif folder in OF_PTXAS:
        assert verdicts(report) == [finding["verdict"]]
    else:
        assert verdicts(report) == ["agree"] and done.stdout.startswith("WRONG")


PLAIN = [folder for folder in FINDINGS if (folder / "plain.cu").exists()]


@pytest.mark.parametrize("folder", PLAIN, ids=lambda folder: folder.name)
def test_plain_cpp_reaches_a_fault_of_ptxas(folder):
    text = (folder / "plain.cu").read_text()
    flags = [word for word in text.splitlines()[0].split() if word.startswith(("-arch", "-ftz"))]
    arch = flags.pop(0).removeprefix("-arch=")
    done, report = execute(folder / "plain.cu", "--nvcc", NVCC, "--arch", arch, *flags, status=1)
    assert "asm" not in text
    assert (done.stdout, verdicts(report)) == ("WRONG\n", ["miscompile"])


def test_bisect_blames_the_front_end():
    releases = ["--nvcc", "13.2.86", "--nvcc", "13.2.51"]
    found = as_json("bisect", PROGRAMS / "front_end.cu", "--arch", "sm_120", *releases, status=1)
    assert [it["reference"] for it in found["releases"]] == ["fails", "passes"]
    [blame] = found["blames"]
    assert (blame["stage"], blame["bad"]) == ("front-end", ["13.2.51"])
    assert blame["first_good"] == "13.2.86"


def test_bisect_blames_ptxas_and_finds_a_flag():
    source = ROOT / "findings" / "borrow-after-abs" / "reproduce.cu"
    last = warpscope("bisect", source, *SM_90, status=1).stdout.splitlines()[-1]
    assert last.startswith("ptxas is at fault in 13.5.37")
    assert last.endswith("-Xptxas -O0 avoids it")


def test_a_file_of_kernels_is_checked_with_flags_for_nvcc():
    Path("include").mkdir()
    Path("include/step.h").write_text("#define STEP (BASE + 1)\n")
    kernel = '#include "step.h"\n__global__ void set(int *out) { *out = STEP; }\n'
    Path("K.CU").write_text(kernel, encoding="utf-8-sig", newline="\r\n")
    flags = ["-I", "include", "-arch=sm_80", "--block", "1", "-DBASE=6", "--arg", "out:4"]
    checked = as_json("check", "K.CU", "--nvcc", NVCC, *flags)
    assert (checked["verdict"], checked["runs"][0]["outputs"]) == ("agree", ["07000000"])
    assert "step.h" in warpscope("check", "K.CU", "--nvcc", NVCC, status=2).stderr
    assert "no main" in warpscope("exec", "K.CU", *SM_90, "-Iinclude", "-DBASE", status=2).stderr
