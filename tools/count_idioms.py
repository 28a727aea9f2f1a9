#!/usr/bin/env python3
"""Counts what feeds each operand of each instruction in real PTX, for the generator's idioms.

usage: count_idioms.py SOURCE... > crates/warpscope-fuzz/src/generate/idioms.tsv

A source is a library, a wheel, or a folder of PTX such as Triton's cache. Sources weigh the same,
and a function counts once for each thing that it has, so that unrolled code does not drown others.
"""

import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import corpus

INSTRUCTION = re.compile(r"[\s{]*(?:@!?%?\w+\s+)?([a-z][\w.:]*)\s+([^;]*);")
OPERAND = re.compile(r"\{[^}]*\}|[^,\s]+")
NUMBER = re.compile(r"(-?\d+)U?|0[xfd]([\dA-F]+)U?", re.IGNORECASE)
UNROUNDED = re.compile(r"^(add|sub|mul)(?=(\.ftz)?(\.sat)?\.b?f\d)")
COMPUTING = re.compile(
    r"(abs|add|and|bfe|bfi|bfind|bmsk|brev|clz|cnot|copysign|cvt|div|dp[24]a|fma|lop3|mad|mad24"
    r"|max|min|mul|mul24|neg|not|or|popc|prmt|rem|sad|selp|set|setp|shf|shl|shr|sub|szext|xor)\."
)
# The rest of a large file is mostly further instances of the same templates.
LINES_PER_FILE = 30_000
# What is kept for each operand, of instructions and of immediates.
MOST_FEEDERS = 12
SCALE = 10_000


class Use(NamedTuple):
    consumer: str
    operand: int
    feeder: str


def immediate(text: str) -> str | None:
    number = NUMBER.fullmatch(text)
    if not number:
        return None
    value = int(number[1]) if number[1] else int(number[2], 16)
    return f"#{value % 2**64:x}"


def results(mnemonic: str, operands: list[str], feeders: dict[str, str]) -> dict[str, str]:
    """What to call the source of each register that an instruction writes."""
    written = re.findall(r"[%\w]+", operands[0])
    opcode = mnemonic.partition(".")[0]
    kind = mnemonic.rpartition(".")[2]
    if opcode == "mov" and len(written) == 2:
        return {written[0]: f"low.{kind}", written[1]: f"high.{kind}"}
    if opcode == "mov" and operands[1].count(",") == 1:
        return dict.fromkeys(written, f"pack.{kind}")
    if opcode == "mov":
        return dict.fromkeys(written, immediate(operands[1]) or feeders.get(operands[1], "other"))
    if opcode == "ld" and re.fullmatch(r"[usb](8|16)|s32", kind):
        return dict.fromkeys(written, "ld." + kind.replace("b", "u"))
    return dict.fromkeys(written, mnemonic if COMPUTING.match(mnemonic) else "other")


def functions(path: Path) -> Iterator[set[Use]]:
    uses: set[Use] = set()
    feeders: dict[str, str] = {}
    with path.open(encoding="utf-8", errors="replace") as lines:
        for line in islice(lines, LINES_PER_FILE):
            if uses and (".entry" in line or ".func" in line):
                yield uses
                uses, feeders = set(), {}
            instruction = INSTRUCTION.match(line)
            operands = OPERAND.findall(instruction[2]) if instruction else []
            if not instruction or len(operands) < 2 or operands[0].startswith("["):
                continue
            # With a stated rounding, the result is the same on every machine.
            mnemonic = UNROUNDED.sub(r"\1.rn", instruction[1])
            if COMPUTING.match(mnemonic):
                for index, operand in enumerate(operands[1:], 1):
                    feeder = immediate(operand) or feeders.get(operand, "other")
                    uses.add(Use(mnemonic, index, feeder))
            feeders |= results(mnemonic, operands, feeders)
    if uses:
        yield uses


def shares(source: Path) -> dict[Use, float]:
    """The share of the source's functions that have each use."""
    with tempfile.TemporaryDirectory() as scratch:
        if not source.is_dir():
            command = [corpus.WARPSCOPE, "extract", str(source), "--out", scratch]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        files = sorted((source if source.is_dir() else Path(scratch)).rglob("*.ptx"))
        found = [uses for path in files for uses in functions(path)]
    if not found:
        sys.exit(f"{source} holds no PTX that computes")
    print(f"{source.name}: {len(found)} functions", file=sys.stderr)
    counts = Counter(use for uses in found for use in uses)
    return {use: count / len(found) for use, count in counts.items()}


def main(sources: list[Path]) -> None:
    table: dict[tuple[str, int], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for source in sources:
        for use, share in shares(source).items():
            table[use.consumer, use.operand][use.feeder] += SCALE * share / len(sources)
    print(f"# From tools/count_idioms.py: an instruction, an operand, and how many of {SCALE:,}")
    print("# functions feed that from each instruction, or each #immediate in hex.")
    for (consumer, operand), counts in sorted(table.items()):
        ranked = sorted(counts.items(), key=lambda it: (-it[1], it[0]))
        immediates = [it for it in ranked if it[0].startswith("#")][:MOST_FEEDERS]
        others = [it for it in ranked if not it[0].startswith("#")][:MOST_FEEDERS]
        cells = [f"{feeder}={max(1, round(count))}" for feeder, count in others + immediates]
        print(consumer, operand, " ".join(cells), sep="\t")


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    main([Path(argument) for argument in sys.argv[1:]])
