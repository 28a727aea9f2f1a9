"""End-to-end tests of the warpscope binary."""

import json
import os
import subprocess
import sysconfig
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
FIXTURES = ROOT / "fixtures"
LOOPS = ROOT / "examples" / "sequential-loops.ptx"
ONE_WORD = ["--block", "1", "--arg", "out:4"]
# Small programs of the kind that this version gets wrong.
HUNT = ["fuzz", "--ptxas", "13.2.78", "--only", "neg,add", "--structured", "--max-blocks", "3"]
HUNT += ["--max-insts-per-block", "1", "--working-regs", "2", "--seed", "0x100"]
WARPSCOPE = os.environ.get("WARPSCOPE", str(ROOT / "target" / "debug" / "warpscope"))
NVCC = Path(sysconfig.get_path("purelib")) / "nvidia" / "cu13" / "bin" / "nvcc"
# 6 GB of memory and two minutes of CPU time, so that a limit that fails cannot take the machine.
CAPS = ("-v 6000000", "-t 120")
# What should be quick gets this long, on a machine that may be busy.
PATIENCE_SECONDS = 100


def record_of(folder):
    return json.loads((folder / "finding.json").read_text())


FINDINGS = sorted(path.parent for path in (ROOT / "findings").rglob("finding.json"))
OF_PTXAS = [it for it in FINDINGS if record_of(it).get("source", {}).get("stage") != "front-end"]


def warpscope(*arguments, status=0, env=None):
    command = [WARPSCOPE, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}))
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), done
    return done


def as_json(*arguments, **options):
    document = json.loads(warpscope(*arguments, "--json", **options).stdout)
    assert document["schema"] == 1
    return document


@pytest.fixture(scope="session", autouse=True)
def toolchain():
    warpscope("toolchain", "install", "13.0.88", "13.2.78", "13.5.37")


def limited(limits, *arguments, status=0, env=None, **options):
    """Runs a command under `ulimit` flags, as well as the caps on memory and time."""
    command = under(limits, *arguments)
    options |= {"capture_output": True, "text": True, "timeout": PATIENCE_SECONDS}
    done = subprocess.run(command, env=os.environ | (env or {}), **options)
    assert done.returncode in (status if isinstance(status, tuple) else (status,)), done
    return done


def under(limits, *arguments):
    settings = "".join(f"ulimit {flags} && " for flags in (*CAPS, *limits))
    return ["bash", "-c", settings + 'exec "$@"', "-", WARPSCOPE, *map(str, arguments)]


def stand_in_ptxas(folder, behaviour):
    """A script that answers as ptxas 13.5.37, which it finds in $REAL. $HERE is its folder."""
    real = as_json("toolchain", "install", "13.5.37")["tools"][0]["path"]
    script = folder / "ptxas"
    script.write_text(
        f'#!/bin/sh\nREAL="{real}"; HERE="{folder}"\n'
        f'[ "$1" = --version ] && exec "$REAL" --version\n{behaviour}\n'
    )
    script.chmod(0o755)
    return script


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_running(pid):
    """A killed process stays a zombie until something waits for it."""
    try:
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False
