"""A campaign obeys its limits, and keeps no result that the machine's trouble gave."""

import json
import signal
import subprocess
import time

import pytest
from conftest import (
    HUNT,
    PATIENCE_SECONDS,
    as_json,
    is_running,
    limited,
    stand_in_ptxas,
    under,
    wait_until,
    warpscope,
)

SMALL = ["fuzz", "--only", "add", "--max-blocks", "3", "--jobs", "1", "--count", "6"]
HANGS = 'sleep 600 & echo $! >> "$HERE/pids"; wait'


def verdicts(summary):
    return {verdict: count for verdict, count in summary["verdicts"].items() if count}


def assert_resumes_whole(folder):
    summary = as_json(*SMALL, "--ptxas", "13.5.37", "--out", folder)
    assert (verdicts(summary), summary["undecided"]) == ({"agree": 6}, {})


@pytest.mark.parametrize(
    "behaviour",
    [
        '"$REAL" "$@" && truncate -s 1000 "$3"',
        'echo garbage > "$3"',
        'cp /bin/sh "$3"',
        'echo ".version 8.8 .target sm_103 .entry other() { ret; }" > "$1"; "$REAL" "$@"',
        "exit 1",
        "kill -KILL $$",
    ],
    ids=["cut", "garbage", "host", "other", "fails", "killed"],
)
def test_a_broken_ptxas_is_an_error_and_its_seeds_are_tried_again(behaviour, tmp_path):
    broken = stand_in_ptxas(tmp_path, behaviour)
    limited([], *SMALL, "--ptxas", broken, "--out", tmp_path / "out", status=2)
    assert_resumes_whole(tmp_path / "out")


def test_one_refused_program_is_undecided_and_all_are_an_error(tmp_path):
    refuse = '{ echo "ptxas input.ptx, line 9; error : Unknown modifier" >&2; exit 255; }'
    hunt = ["fuzz", "--count", "12", "--only", "add,loop", "--jobs", "1", "--ptxas"]
    ptxas = stand_in_ptxas(tmp_path, f'grep -q bra input.ptx && {refuse}\nexec "$REAL" "$@"')
    some = as_json(
        *hunt, ptxas, "--max-blocks", "1", "--min-blocks", "1", "--out", tmp_path / "some"
    )
    assert list(some["undecided"]) == ["ptxas refused the source: Unknown modifier"]
    assert some["verdicts"]["agree"] + some["verdicts"]["inconclusive"] == 12
    every = warpscope(*hunt, stand_in_ptxas(tmp_path, refuse), "--out", tmp_path / "all", status=2)
    assert "Unknown modifier" in every.stderr


def test_memory_that_one_program_lacks_is_undecided_and_else_an_error(tmp_path):
    fail = '{ echo "ptxas fatal   : Memory allocation failure" >&2; exit 255; }'
    hunt = ["fuzz", "--count", "12", "--only", "add,loop", "--max-blocks", "1", "--min-blocks", "1"]
    ptxas = stand_in_ptxas(tmp_path, f'grep -q bra input.ptx && {fail}\nexec "$REAL" "$@"')
    some = as_json(*hunt, "--ptxas", ptxas, "--out", tmp_path / "some")
    [reason] = some["undecided"]
    assert "cannot allocate" in reason and some["verdicts"]["agree"] > 0
    ptxas = stand_in_ptxas(tmp_path, fail)
    every = warpscope(*hunt, "--ptxas", ptxas, "--out", tmp_path / "all", status=2)
    assert "Memory allocation failure" in every.stderr


def test_the_end_of_the_time_is_no_result(tmp_path):
    hanging = ["--ptxas", stand_in_ptxas(tmp_path, HANGS), "--timeout", "10m"]
    done = limited([], *SMALL, *hanging, "--time", "1s", "--out", tmp_path, "--json", status=3)
    assert json.loads(done.stdout)["programs"] == 0
    assert_resumes_whole(tmp_path)


def test_large_programs_do_not_overrun_the_time(tmp_path):
    large = ["--min-blocks", "100", "--max-blocks", "100", "--max-insts-per-block", "20"]
    started = time.monotonic()
    limited([], "fuzz", *large, "--time", "3s", "--jobs", "1", "--out", tmp_path, status=(0, 1, 3))
    assert time.monotonic() - started < 20


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_ends_a_campaign_whose_ptxas_hangs(stop, tmp_path):
    hanging = ["--ptxas", stand_in_ptxas(tmp_path, HANGS), "--timeout", "10m"]
    pids = tmp_path / "pids"
    campaign = subprocess.Popen(under([], *SMALL, *hanging, "--out", tmp_path))
    try:
        wait_until(lambda: pids.exists() and pids.read_text())
        campaign.send_signal(stop)
        assert campaign.wait(PATIENCE_SECONDS) == 3
    finally:
        campaign.kill()
    wait_until(lambda: not any(map(is_running, pids.read_text().split())))
    assert_resumes_whole(tmp_path)


def test_a_campaign_that_decides_nothing_says_so_and_more_time_tries_again(tmp_path):
    hasty = [*SMALL, "--ptxas", stand_in_ptxas(tmp_path, HANGS), "--timeout", "100ms"]
    assert verdicts(as_json(*hasty, "--out", tmp_path, status=3)) == {"inconclusive": 6}
    as_json("report", tmp_path, status=3)
    assert_resumes_whole(tmp_path)


def test_programs_that_were_left_undecided_are_tried_again(tmp_path):
    summary = as_json(*SMALL, "--ptxas", "13.5.37", "--max-steps", "3", "--out", tmp_path, status=3)
    assert verdicts(summary) == {"inconclusive": 6}
    assert_resumes_whole(tmp_path)


def test_campaigns_that_overlap_count_each_program_once(tmp_path):
    """Seed 387 fails, and is in each of the parts."""

    def hunt(name, seed, count, *flags):
        out = ["--no-reduce", "--jobs", "1", "--out", tmp_path / name]
        return as_json(*HUNT[:-1], seed, "--count", count, *flags, *out, status=(0, 1))

    whole = hunt("whole", 360, 60)
    hunt("parts/early", 360, 40)
    hunt("parts/late", 380, 40)
    hunt("parts/odd", 370, 40, "--shard", "1/2")
    report = as_json("report", tmp_path / "parts", status=1)
    assert (report["programs"], report["repeated"]) == (60, 40)
    assert report["verdicts"] == whole["verdicts"] and whole["verdicts"]["miscompile"]
    assert [f["hits"] for f in report["findings"]] == [1] * whole["verdicts"]["miscompile"]

    hunt("parts/another level", 360, 10, "--opt", "1")
    assert as_json("report", tmp_path / "parts", status=1)["programs"] == 70
