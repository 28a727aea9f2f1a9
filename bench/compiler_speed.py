#!/usr/bin/env python3
"""Times campaigns beside ptxas alone, a check and a large reduction.

usage: compiler_speed.py [campaign] [cpp] [check] [reduce]
"""

import json
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tools"))
import corpus

LOOPS = corpus.ROOT / "examples" / "sequential-loops.ptx"
PROGRAMS, PROGRAMS_ALONE, ROUNDS = 4096, 256, 3
CPP_PROGRAMS = 256
# Compiling many to a module saves little on the large programs, so they are timed apart.
WITHOUT_LARGE = ["--disable", "pipeline,pressure,unroll"]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float
    stdout: str


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def warpscope(*arguments: object) -> Cost:
    with tempfile.NamedTemporaryFile("r") as peak:
        command = ["/usr/bin/time", "--quiet", "--format=%M", "--output", peak.name]
        start, cpu = time.perf_counter(), cpu_seconds()
        command += [corpus.WARPSCOPE, *map(str, arguments), "--json"]
        done = subprocess.run(command, capture_output=True, text=True)
        if done.returncode > 1:
            sys.exit(done.stderr)
        seconds = time.perf_counter() - start
        return Cost(seconds, cpu_seconds() - cpu, int(peak.read()) / 1024, done.stdout)


def result(cost: Cost) -> Any:
    return json.loads(cost.stdout)


def ptxas_twice(ptxas: str, sources: list[Path], jobs: int) -> Cost:
    def compile_both_levels(source: Path) -> None:
        for level in ("-O0", "-O3"):
            command = [ptxas, "-arch=sm_103", level, source, "-o", source.with_suffix(".cubin")]
            subprocess.run(list(map(str, command)), check=False)

    start, cpu = time.perf_counter(), cpu_seconds()
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(compile_both_levels, sources))
    return Cost(time.perf_counter() - start, cpu_seconds() - cpu, 0, "")


def campaign(folder: Path) -> None:
    """A shared machine changes speed, so ptxas runs in each round, and on two cores as well."""
    ptxas = result(warpscope("toolchain", "install", "13.5.37"))["tools"][0]["path"]
    seeds = range(0, PROGRAMS, PROGRAMS // PROGRAMS_ALONE)
    sources = [folder / f"{seed}.ptx" for seed in seeds]
    for seed, source in zip(seeds, sources, strict=True):
        source.write_text(result(warpscope("gen", "--seed", seed, *WITHOUT_LARGE))["ptx"])
    hunt = ["fuzz", "--ptxas", "13.5.37", "--count", PROGRAMS, "--no-reduce"]
    for repeat in range(ROUNDS):
        peer_one = ptxas_twice(ptxas, sources, 1)
        one, two = (
            warpscope(*hunt, *WITHOUT_LARGE, "--jobs", n, "--out", folder / f"{repeat}-{n}")
            for n in (1, 2)
        )
        peer_two = ptxas_twice(ptxas, sources, 2)
        ours, peer = one.cpu_seconds / PROGRAMS, peer_one.cpu_seconds / PROGRAMS_ALONE
        print(
            f"CPU per program: {1000 * ours:.1f} ms; ptxas twice: {1000 * peer:.1f} ms; "
            f"share {ours / peer:.3f}; two cores over one: {one.seconds / two.seconds:.2f}; "
            f"for ptxas: {peer_one.seconds / peer_two.seconds:.2f}; peak {two.peak_mib:.0f} MiB"
        )
    whole = warpscope(*hunt, "--jobs", 1, "--out", folder / "whole").cpu_seconds
    print(f"with large programs: {1000 * whole / PROGRAMS:.1f} ms")


def cpp(folder: Path) -> None:
    hunt = ["fuzz", "--source", "cuda", "--nvcc", "13.5.37", "--count", CPP_PROGRAMS, "--no-reduce"]
    cost = warpscope(*hunt, "--jobs", 1, "--out", folder)
    print(f"CPU per C++ program: {1000 * cost.cpu_seconds / CPP_PROGRAMS:.0f} ms")


def check(_: Path) -> None:
    command = ["check", LOOPS, "--block", 1, "--arg", "out:4", "--ptxas", "13.2.78"]
    cost = sorted(warpscope(*command) for _ in range(5))[2]
    print(f"check: {cost.seconds:.2f} s, {cost.peak_mib:.0f} MiB")


def reduce(folder: Path) -> None:
    """Buries the two loops between 2,000 lines that compute and store other things."""
    steps = [
        "add.u32 %a, %a, %b",
        "xor.b32 %b, %b, %a",
        "shl.b32 %c, %a, 3",
        "mul.lo.u32 %b, %b, 5",
    ]
    steps += ["sub.u32 %a, %a, %c", "st.global.u32 [%address+4], %a", "or.b32 %c, %c, %b"]
    noise = "".join(f"    {steps[line % len(steps)]};\n" for line in range(1000))
    start = "    .reg .b32 %a, %b, %c;\n    ld.param.u64 %address, [result];\n"
    start += "    mov.u32 %a, %tid.x;\n    mov.u32 %b, %ntid.x;\n" + noise
    text = LOOPS.read_text().replace("    mov.u32 %first_trips", start + "    mov.u32 %first_trips")
    (folder / "buried.ptx").write_text(text.replace("    ret;", noise + "    ret;"))
    launch = ["--block", 1, "--arg", "out:8", "--ptxas", "13.2.78"]
    cost = warpscope("reduce", folder / "buried.ptx", *launch, "--out", folder / "finding")
    before, after = (result(cost)[name] for name in ("original_statements", "statements"))
    print(f"reduce: {before} statements to {after} in {cost.seconds:.0f} s")


if __name__ == "__main__":
    for benchmark in (campaign, cpp, check, reduce):
        if benchmark.__name__ in sys.argv or len(sys.argv) == 1:
            with tempfile.TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
