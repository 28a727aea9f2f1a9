"""Changes one instruction of a Triton kernel's machine code, and sees whether `check` notices."""

import argparse
import json
import os
import random
import re
import shlex
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .case import PTXAS, write
from .catalogue import CASES

KERNELS = ["softmax", "layernorm", "attention-forward", "matmul-f16"]
TARGET = Path(__file__).resolve().parents[2] / "target"
INSTRUCTION = re.compile(r"/\*(\w+)\*/\s+(.*?)\s*;\s*/\* 0x(\w+) \*/\s*/\* 0x(\w+) \*/")
INSTRUCTION_BYTES = 16
# An error of this share of an output's largest value is one that anybody would call wrong.
PLAINLY_WRONG = 0.01
NOP = 0x7918
STALLS_AND_BARRIERS = (1 << 122) - (1 << 105)
ARITHMETIC = r"\b(FADD|FMUL|FFMA|FMNMX|FSEL|MUFU|HMMA|F2FP?|SHFL)\b"


def flipping(*bits):
    return lambda word: word ^ sum(1 << bit for bit in bits)


def dropping(word):
    return word & STALLS_AND_BARRIERS | NOP


# For each kind, the instructions that it suits and the change to their encoding on sm_80.
MUTATIONS = {
    "drop": (ARITHMETIC, dropping),
    "guard": (r"^@!?P\d (?!BRA)", flipping(15)),
    "source": (ARITHMETIC + r"\S* (P\w+, )?R\d+, -?R\d+\S*, ", flipping(26)),
    "sign": (r"\b(FADD|FMUL|FFMA)\b", flipping(72)),
    "add-or-multiply": (r"\bFADD R\d+, R\d+, R\d+$", flipping(0, 86)),
    "min-or-max": (r"\bFMNMX\b", flipping(90)),
    "function": (r"\bMUFU\b", flipping(74)),
    "constant": (r"\b(FADD|FMUL|FFMA)\b.*\d\.\d", flipping(50)),
    "lane": (r"\bSHFL.BFLY\b", flipping(53)),
    "offset": (r"\b(LDS|LDSM|STS)\b", flipping(44)),
}


@dataclass
class Outcome:
    verdict: str
    error: float | None
    """Against NumPy, as a share of the output's largest value. None if there was no result."""


class Subject:
    """A case, with a ptxas that hands out whatever cubin it is given."""

    def __init__(self, kernel, folder, warpscope):
        name = f"triton-{kernel}-sm_80"
        self.warpscope = warpscope
        self.flags, self.outputs = write(CASES[name], folder)
        tools = {it["tool"]: it["path"] for it in self.ask("toolchain", "install", PTXAS)["tools"]}
        self.cubin = folder / name / "mutant.cubin"
        self.cubin.unlink(missing_ok=True)
        stand_in = folder / name / "ptxas"
        real, cubin = shlex.quote(tools["ptxas"]), shlex.quote(str(self.cubin))
        stand_in.write_text(
            f'#!/bin/sh\n[ "$1" = --version ] && exec {real} --version\n'
            f"[ -e {cubin} ] && exec cp {cubin} output.cubin\n"
            f'{real} "$@" && cp output.cubin {cubin}\n'
        )
        stand_in.chmod(0o755)
        self.flags[self.flags.index("--ptxas") + 1] = str(stand_in)
        self.healthy = self.check()
        self.original = self.cubin.read_bytes()
        listing = subprocess.check_output([tools["nvdisasm"], "-c", "-hex", self.cubin], text=True)
        found = INSTRUCTION.findall(listing)
        self.texts = [text for _, text, _, _ in found]
        self.words = [int(high + low, 16) for _, _, low, high in found]
        self.start = self.original.index(b"".join(map(encoded, self.words)))

    def ask(self, *arguments):
        done = subprocess.run([self.warpscope, *arguments, "--json"], capture_output=True)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def check(self):
        result = self.ask("check", *self.flags, "--opt", "3")
        if "error" in result:  # nvdisasm refuses some encodings.
            return Outcome("error", None)
        actual = result["runs"][-1]["outputs"]
        errors = map(error_of, self.outputs, actual or [])
        return Outcome(result["verdict"], max(errors, default=None))

    def places(self, kind):
        return [at for at, text in enumerate(self.texts) if re.search(MUTATIONS[kind][0], text)]

    def check_mutant(self, kind, place):
        code = bytearray(self.original)
        at = self.start + place * INSTRUCTION_BYTES
        code[at : at + INSTRUCTION_BYTES] = encoded(MUTATIONS[kind][1](self.words[place]))
        self.cubin.write_bytes(code)
        return self.check()


def encoded(word):
    return word.to_bytes(INSTRUCTION_BYTES, "little")


def error_of(output, text):
    expected = output.expected.ravel()
    values = np.frombuffer(bytes.fromhex(text), expected.dtype).astype(float)
    if not np.isfinite(values).all():
        return np.inf
    return float(np.abs(values - expected).max()) / float(np.abs(expected).max())


def survey(subject, kernel, per_kind, draw):
    """Prints what became of the mutants, and returns how many plainly wrong ones agreed."""
    assert subject.healthy.verdict == "agree", subject.healthy
    wrong, others = Counter(), Counter()
    worst_agreeing = subject.healthy.error
    for kind in MUTATIONS:
        places = subject.places(kind)
        for place in draw.sample(places, min(per_kind, len(places))):
            outcome = subject.check_mutant(kind, place)
            is_wrong = outcome.error is not None and outcome.error > PLAINLY_WRONG
            (wrong if is_wrong else others)[outcome.verdict] += 1
            if outcome.verdict == "agree":
                worst_agreeing = max(worst_agreeing, outcome.error)
            if is_wrong and outcome.verdict != "miscompile":
                print(f"  {kind} at {place}, {subject.texts[place]}: {outcome}", flush=True)
    print(f"{kernel}: plainly wrong {dict(wrong)}, others {dict(others)}")
    print(f"  error: {subject.healthy.error:.1e} unchanged, at most {worst_agreeing:.1e} if agreed")
    return wrong["agree"]


def main():
    parser = argparse.ArgumentParser(prog="check-mutants", description=__doc__)
    parser.add_argument("kernels", nargs="*", default=KERNELS, help=f"among {', '.join(KERNELS)}")
    parser.add_argument("--per-kind", type=int, default=8, help="mutants of each kind and kernel")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=Path, default=TARGET / "tensor", help="for the files")
    options = parser.parse_args()
    warpscope = os.environ.get("WARPSCOPE", TARGET / "release" / "warpscope")
    missed = 0
    for kernel in options.kernels:
        subject = Subject(kernel, options.folder.absolute(), warpscope)
        missed += survey(subject, kernel, options.per_kind, random.Random(options.seed))
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
