"""What the report of a finding says, and what keeps a reduced case fit to run on a GPU."""

import json
import shutil

from conftest import LOOPS, ONE_WORD, ROOT, as_json, record_of, stand_in_ptxas, warpscope

KEPT = ROOT / "findings"


def updated(name, folder, *releases):
    """The report of a copy of a kept finding, without what was added to it by hand or tried."""
    shutil.copytree(KEPT / name, folder / "copy")
    record = record_of(folder / "copy") | {"title": None, "description": None, "affected": []}
    (folder / "copy" / "finding.json").write_text(json.dumps(record))
    flags = [word for release in ("13.5.37", *releases) for word in ("--ptxas", release)]
    warpscope("bisect", folder / "copy", "--update", "--opt", "3", *flags, status=1)
    return (folder / "copy" / "NOTES.md").read_text()


def test_the_title_states_the_fault_and_a_reading_of_the_manual_is_marked(tmp_path):
    notes = updated("unsigned-cvt-of-abs", tmp_path)
    assert notes.startswith("# `cvt.rn.f32.u32` after `abs.s32` gives 0xcf000000, not 0x4f000000\n")
    assert "Rounding Modifiers" in notes and "the least integer" in notes
    assert "has not written" not in notes and "-Xptxas -O0" in notes


def test_a_read_of_an_unwritten_register_is_named(tmp_path):
    notes = updated("shift-by-cnot", tmp_path, "13.0.88")
    assert "reads R0, which the thread has not written" in notes
    assert "The oldest is 13.0.88, and the newest 13.5.37" in notes
    assert "the least integer" not in notes


def test_an_update_keeps_what_was_added_and_names_a_release_that_is_right(tmp_path):
    warpscope("reduce", LOOPS, *ONE_WORD, "--ptxas", "13.2.78", "--out", tmp_path)
    record = record_of(tmp_path) | {"title": "Mine", "seen_on": ["emulator", "gpu"]}
    (tmp_path / "finding.json").write_text(json.dumps(record))
    warpscope("bisect", tmp_path, "--update", "--ptxas", "13.5.37")
    notes = (tmp_path / "NOTES.md").read_text()
    assert notes.startswith("# Mine\n") and "Use ptxas 13.5.37." in notes
    kept = ("signature", "ptxas", "seen_on", "reduced")
    assert all(record_of(tmp_path)[key] == record[key] for key in kept)


def test_only_a_finding_is_updated():
    done = warpscope("bisect", LOOPS, *ONE_WORD, "--update", "--ptxas", "13.5.37", status=2)
    assert "finding" in done.stderr


def test_a_reduction_keeps_a_word_for_each_lane_and_a_failure_in_either_order(tmp_path):
    shutil.copytree(KEPT / "divergent-uniform", tmp_path / "copy")
    warpscope("reduce", tmp_path / "copy", "--out", tmp_path / "copy")
    assert "take a branch run before" not in (tmp_path / "copy" / "NOTES.md").read_text()
    check = as_json("check", tmp_path / "copy", status=1)
    assert record_of(tmp_path / "copy")["reduced"]["launch"]["block"] == [2, 1, 1]
    assert len(bytes.fromhex(check["runs"][0]["outputs"][0])) >= 2 * 4


def test_the_list_of_faults_has_every_cause():
    listed = (ROOT / "docs" / "ptxas-faults.md").read_text()
    assert [it.name for it in KEPT.iterdir() if f"findings/{it.name})" not in listed] == []


def test_a_crash_after_refusing_the_version_is_no_fault(tmp_path):
    """ptxas 12.0 does that."""
    refusal = "echo \"fatal : Unsupported .version 9.5; current version is '8.0'\" >&2"
    behaviour = f'grep -q "version 8.0" input.ptx && exec "$REAL" "$@"\n{refusal}\nkill -SEGV $$'
    ptxas = stand_in_ptxas(tmp_path, behaviour)
    check = as_json("check", KEPT / "clamp-of-nan", "--ptxas", ptxas, status=1)
    assert check["verdict"] == "miscompile"
