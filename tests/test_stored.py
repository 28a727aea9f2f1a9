"""What release 0.1.0 stored opens whole."""

import hashlib
import json
import shutil

import numpy
from conftest import FIXTURES, HUNT, ROOT, as_json, warpscope

STORED = ROOT / "tests" / "stored"
FINDING = STORED / "campaign" / "loop-neg-13.2.78-387"


def test_a_finding_replays_and_its_seed_still_gives_its_program():
    finding = json.loads((FINDING / "finding.json").read_text())
    wrong = as_json("check", FINDING, status=1)["runs"][-1]
    assert (wrong["ptxas"], wrong["opt"]) == ("13.2.78", 3)
    assert finding["difference"].items() <= wrong["differences"][0].items()
    shape = HUNT[HUNT.index("--only") : HUNT.index("--seed")]
    origin = finding["generated"]
    version = ["--generator-version", origin["generator_version"]]
    program = warpscope("gen", *shape, *version, "--seed", origin["seed"]).stdout
    assert program == (FINDING / "program.ptx").read_text()


def test_a_campaign_is_reported_and_extended(tmp_path):
    folder = shutil.copytree(STORED / "campaign", tmp_path / "campaign")
    report = as_json("report", folder, status=1)
    assert (report["programs"], report["verdicts"]["miscompile"]) == (600, 5)
    assert [(f["signature"], f["hits"]) for f in report["findings"]] == [("loop+neg@13.2.78", 5)]

    extended = as_json(*HUNT, "--count", "610", "--out", folder, status=1)
    assert extended["verdicts"] == report["verdicts"] | {"agree": 605}
    assert extended["findings"] == report["findings"]

    both = as_json("report", STORED / "campaign", folder, status=1)
    assert (both["programs"], both["repeated"], both["is_approximate"]) == (610, 600, False)
    assert (both["verdicts"], both["findings"][0]["hits"]) == (extended["verdicts"], 5)


def test_a_launch_runs():
    [buffer] = json.loads((STORED / "launch.json").read_text())["buffers"]
    values = numpy.frombuffer(bytes.fromhex(buffer["bytes"]), numpy.float32)
    ran = as_json("run", FIXTURES / "cuda" / "sm_80.ptx", "--launch", STORED / "launch.json")
    assert ran["outputs"] == [(values * numpy.float32(1.5)).tobytes().hex()]


def test_every_digest_of_a_recording_is_compared(tmp_path):
    """The stand-in got every run wrong. Given the right digest, one program no longer differs."""
    program, launch = tmp_path / "0.ptx", tmp_path / "0.json"
    origin = ["--generator-version", "3", "--seed", "0", "--arch", "sm_90"]
    generated = warpscope("gen", *origin, "--save-launch", launch)
    program.write_text(generated.stdout)
    right = bytes.fromhex("".join(as_json("run", program, "--launch", launch)["outputs"]))
    recording = json.loads((STORED / "recording.json").read_text())
    digests = dict.fromkeys(recording["results"], hashlib.sha256(right).hexdigest()[:16])
    (tmp_path / "edited.json").write_text(json.dumps(recording | {"results": digests}))

    for path, agreeing in [(STORED / "recording.json", 0), (tmp_path / "edited.json", 2)]:
        replay = as_json("conform", "--replay", path, status=1)
        assert (replay["runs"], replay["skipped"]) == (len(digests), 0)
        assert sum(map(len, replay["disagreements"].values())) == len(digests) - agreeing


def test_a_baseline_gates_a_build():
    gates = ["--fail-on", "registers,stack,shared,size,targets,kernels"]
    warpscope("diff", STORED / "baseline.json", FIXTURES / "cuda" / "sm_80.cubin", *gates)
    other = FIXTURES / "cuda" / "sm_90a.cubin"
    warpscope("diff", STORED / "baseline.json", other, *gates, status=1)
