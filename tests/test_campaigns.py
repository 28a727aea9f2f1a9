import json
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import HUNT, WARPSCOPE, as_json, record_of, warpscope


def outcome(summary):
    findings = [(finding["signature"], finding["hits"]) for finding in summary["findings"]]
    return summary["programs"], summary["verdicts"], findings


def test_shards_merged_equal_one_run(tmp_path):
    hunt = [*HUNT, "--count", "1501", "--no-reduce"]
    whole = as_json(*hunt, "--out", tmp_path / "whole", status=1)
    as_json(*hunt, "--shard", "0/2", "--out", tmp_path / "parts" / "a", status=(0, 1))
    slurm = {f"SLURM_ARRAY_TASK_{k}": v for k, v in {"ID": "4", "MIN": "3", "COUNT": "2"}.items()}
    as_json(*hunt, "--out", tmp_path / "parts" / "b", status=(0, 1), env=slurm)
    assert outcome(as_json("report", tmp_path / "parts", status=1)) == outcome(whole)
    assert whole["programs"] == 1501


def test_a_killed_campaign_resumes_and_finds_the_lost_negation(tmp_path):
    hunt = [*HUNT, "--count", "1500", "--jobs", "1", "--out", str(tmp_path)]
    with subprocess.Popen([WARPSCOPE, *hunt]) as campaign:
        state = tmp_path / "campaign.json"
        while campaign.poll() is None and not (
            state.exists() and json.loads(state.read_text())["done"]
        ):
            time.sleep(0.05)
        campaign.send_signal(signal.SIGKILL)
    summary = as_json(*hunt, status=1)
    assert summary["programs"] == 1500 and summary["pending"] == 0
    assert (
        sum(finding["hits"] for finding in summary["findings"]) == summary["verdicts"]["miscompile"]
    )
    assert any(
        {"loop", "neg"} <= set(f["signature"].split("@")[0].split("+")) for f in summary["findings"]
    )
    assert "first_seed" in warpscope("fuzz", *hunt[1:-8], "--out", tmp_path, status=2).stderr

    again = as_json(*hunt[:-1], tmp_path / "again", "--known", tmp_path)
    assert again["findings"] == [] and again["muted"] == summary["verdicts"]["miscompile"]


@pytest.mark.parametrize("release", ["11.8.89", "12.4.131", "12.8.93"])
def test_an_older_ptxas_is_given_only_what_it_knows(release, tmp_path):
    hunt = ["fuzz", "--ptxas", release, "--count", "240", "--no-reduce", "--out", tmp_path]
    summary = as_json(*hunt, status=1)
    assert summary["programs"] == 240 and summary["undecided"] == {}
    folder = Path(summary["findings"][0]["dir"])
    seed = record_of(folder)["generated"]["seed"]
    again = warpscope("gen", "--seed", seed, "--ptxas", release).stdout
    assert again == (folder / "program.ptx").read_text()


def test_a_case_with_other_opcodes_is_kept_beneath_the_first(tmp_path):
    two_video_faults = ["--seed", "266", "--shard", "0/332", "--count", "333", "--jobs", "1"]
    summary = as_json("fuzz", "--ptxas", "13.0.88", *two_video_faults, "--out", tmp_path, status=1)
    [finding] = summary["findings"]
    [case] = finding["cases"]
    assert finding["hits"] == 2 and Path(case).parent == Path(finding["dir"])
    assert as_json("check", case, status=1)["verdict"] == "miscompile"
    assert as_json("report", tmp_path, status=1)["findings"] == [finding]


def test_the_environment_shapes_programs():
    disabled = ["LOP3", "MINMAX", "MULHI", "PRMT", "NOT", "SIGNED_CMP", "FUNNEL"]
    env = {f"DIV_DISABLE_{family}": "1" for family in disabled}
    env |= {"DIV_STRUCTURED_CONTROL_FLOW": "1", "DIV_MIN_BLOCKS": "4", "DIV_MAX_BLOCKS": "20"}
    flags = ["--disable", ",".join(disabled), "--structured", "--min-blocks=4", "--max-blocks=20"]
    shaped = warpscope("gen", "--seed", "0x2a", env=env).stdout
    assert shaped == warpscope("gen", "--seed", "42", *flags).stdout
    assert shaped != warpscope("gen", "--seed", "42").stdout
    assert (
        "funnel" in warpscope("gen", "--seed", "1", env={"DIV_DISABLE_NEW": "1"}, status=2).stderr
    )
