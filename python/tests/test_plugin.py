"""`pytest --warpscope`, on the example suites and on small suites of its own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import warpscope
from warpscope._pytest.reporting import row_of

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
FAULTS = EXAMPLES / "triton-faults" / "test_faults.py"


def run(pytester, *arguments, arch="sm_90"):
    report = pytester.path / "launches.jsonl"
    options = ["-p", "no:cacheprovider", "--warpscope", arch, f"--warpscope-report={report}"]
    result = pytester.runpytest_subprocess(*options, *arguments)
    return result, [json.loads(line) for line in report.read_text().splitlines()]


def command(*arguments):
    words = [sys.executable, "-m", "warpscope", *map(str, arguments), "--json"]
    return json.loads(subprocess.run(words, capture_output=True, text=True).stdout)


@pytest.mark.parametrize("arch", ["sm_80", "sm_90", "sm_100", "sm_120"])
def test_the_example_suite_passes(pytester, arch):
    result, launches = run(pytester, EXAMPLES / "triton", arch=arch)
    result.assert_outcomes(passed=5)
    result.stdout.fnmatch_lines(["5 launches: 5 agree"])
    assert launches[-1]["test"].endswith("test_kernels.py::test_matmul")
    assert launches[-1]["kernel"] == "matmul"


def test_each_fault_fails_at_its_line_and_can_be_replayed(pytester):
    result, launches = run(pytester, FAULTS)
    result.assert_outcomes(failed=3)
    lines = FAULTS.read_text().splitlines()
    expected = [
        ("undefined", "values = tl.load(x + at)"),
        ("undefined", "tl.load(out) + part"),
        ("miscompile", "sizes.to(tl.float32)"),
    ]
    for launch, (verdict, text) in zip(launches, expected, strict=True):
        file, _, line = launch["source"].rpartition(":")
        assert (launch["verdict"], file) == (verdict, str(FAULTS))
        assert text in lines[int(line) - 1]
        assert launch["source"] in result.stdout.str()
        assert command("check", launch["dir"])["verdict"] == verdict


def test_outcomes_follow_the_verdicts_under_xdist(pytester):
    pytester.makeconftest("import torch; assert torch.cuda.get_device_capability() == (9, 0)")
    pytester.makepyfile(
        test_suite="""
        import contextlib, pytest, torch, triton, triton.language as tl
        import test_faults as faults

        @triton.jit
        def texture(out):
            text: tl.constexpr = "txq.width.b32 $0, [$1];"
            handle = tl.load(out).to(tl.int64)
            tl.store(out, tl.inline_asm_elementwise(text, "=r,l", [handle], tl.int32, False, 1))

        @pytest.mark.warpscope(accept_races=True)
        def test_known_race():
            faults.total[(4,)](torch.ones(1024), torch.zeros(1), BLOCK=256)

        @pytest.mark.warpscope(accept_races=True)
        def test_the_marker_accepts_only_races():
            faults.test_missing_mask()

        def test_swallowed():
            with contextlib.suppress(Exception):
                faults.test_sum_that_is_not_atomic()

        def test_unsupported():
            texture[(1,)](torch.zeros(1, dtype=torch.int32))
        """
    )
    result, launches = run(pytester, "-n", "1", "-rsf", "-o", f"pythonpath={FAULTS.parent}")
    result.assert_outcomes(passed=1, failed=2, skipped=1)
    result.stdout.fnmatch_lines(["SKIPPED*unsupported in texture:*txq*"])
    result.stdout.fnmatch_lines(["4 launches: 2 undefined, 1 undefined (accepted), 1 unsupported"])
    assert [launch["accepted"] for launch in launches] == [True, False, False, False]


def test_a_suite_with_no_launch_is_told_so(pytester):
    pytester.makepyfile("def test_nothing(): pass")
    result, launches = run(pytester)
    result.stdout.fnmatch_lines(["No kernel was launched*"])
    assert launches == []


def test_without_the_option_nothing_changes(pytester):
    pytester.makepyfile("import torch\ndef test_cpu(): assert not torch.cuda.is_available()")
    pytester.runpytest_subprocess().assert_outcomes(passed=1)
    for options, message in [
        (["--warpscope", "tests"], "*not an NVIDIA target such as sm_90*"),
        (["--warpscope-report", "out.jsonl"], "*needs --warpscope ARCH*"),
    ]:
        result = pytester.runpytest_subprocess(*options)
        assert result.ret == pytest.ExitCode.USAGE_ERROR
        result.stderr.fnmatch_lines([message])


def test_the_report_replaces_only_a_report(pytester):
    suite = pytester.makepyfile(test_mine="def test_nothing(): pass")
    result = pytester.runpytest_subprocess("--warpscope", "sm_90", "--warpscope-report", suite)
    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["*test_mine.py already exists, and is not a report*"])
    assert suite.read_text() == "def test_nothing(): pass"

    launch = warpscope.triton.Launch("old", warpscope.Verdict.AGREE, "")
    (pytester.path / "launches.jsonl").write_text(json.dumps(row_of("test_old", launch)) + "\n")
    assert run(pytester)[1] == []


def test_launches_in_child_processes_count(pytester, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{FAULTS.parent}:{pytester.path}", prepend=":")
    pytester.makepyfile(
        sitecustomize="IS_THE_USERS = True",
        test_suite="""
        import multiprocessing, pytest, subprocess, sys
        import test_faults as faults

        def python(code):
            return subprocess.run([sys.executable, "-c", code]).returncode

        def test_other_children_are_left_alone():
            imports = "import sitecustomize, sys; assert sitecustomize.IS_THE_USERS"
            assert python(f"{imports} and 'warpscope' not in sys.modules") == 0

        def test_status_is_ignored():
            python("import test_faults; test_faults.test_missing_mask()")

        @pytest.mark.warpscope(accept_races=True)
        def test_fork():
            child = multiprocessing.get_context("fork").Process(target=add_up)
            child.start()
            child.join()
            assert child.exitcode == 0

        def add_up():
            import torch
            faults.total[(4,)](torch.ones(1024).cuda(), torch.zeros(1).cuda(), BLOCK=256)
        """,
    )
    result, launches = run(pytester)
    result.assert_outcomes(passed=2, failed=1)
    assert [(it["test"], it["verdict"], it["accepted"]) for it in launches] == [
        ("test_suite.py::test_status_is_ignored", "undefined", False),
        ("test_suite.py::test_fork", "undefined", True),
    ]
