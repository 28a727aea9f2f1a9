"""What `warpscope check --json` prints. tools/regenerate writes this file."""

from __future__ import annotations

from dataclasses import dataclass

from warpscope.documents._loading import Word


@dataclass(frozen=True, slots=True)
class Checked:
    departure: Departure | None
    """Where the first wrong run first leaves the reference's values."""
    kernel: str
    launch: str | None
    """Flags that repeat the launch, if its arguments were guessed or left to any pattern."""
    pattern: Pattern | None
    """The input that the runs are of, if several could be tried."""
    patterns: list[Attempt]
    """Each of those that was tried."""
    possibly_ours: bool
    """Set when unoptimised code is wrong too, which may be a fault of our executors."""
    reason: str
    """One sentence on the verdict."""
    runs: list[Run]
    """The reference comes first."""
    source: SourceLine | None
    """The user's line that stores the first wrong value, by `.loc`."""
    tolerance: Tolerance | None
    """The tolerance, if any result agrees only within it."""
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Attempt:
    pattern: Pattern
    reason: str
    verdict: Verdict


@dataclass(frozen=True, slots=True)
class Closeness:
    """How the floats that differ lawfully stand to the reference's."""

    bounded_values: int
    """How many differ, by no more than PTX allows."""
    share_of_bound: float
    """The largest share of its bound that any of them takes, from 0 to 1."""
    tolerated_values: int
    """How many have no known bound, and are within the tolerance that was asked for."""


@dataclass(frozen=True, slots=True)
class Departure:
    """The instruction that makes the wrong word, or the earliest that feeds it through values
    that the reference never computes. Optimised code has values of its own, so the fault may
    lie a step on."""

    code_offset: int
    instruction: str
    stops_short_at: str | None
    """The instruction of PTX whose result is stored as it is, with the later steps left out. No
    instruction of the machine code is wrong then, and the store is the one that is named."""
    thread: int
    """The index in the launch of the thread that was followed."""
    value: int | None


@dataclass(frozen=True, slots=True)
class Difference:
    """A 32-bit word that differs from the reference's."""

    actual: int
    expected: int
    offset: int
    """In bytes."""


class ElementType(Word):
    """The type of the values in a buffer."""

    U8 = "u8"
    S8 = "s8"
    U16 = "u16"
    S16 = "s16"
    U32 = "u32"
    S32 = "s32"
    U64 = "u64"
    S64 = "s64"
    E4M3 = "e4m3"
    E5M2 = "e5m2"
    F16 = "f16"
    BF16 = "bf16"
    F32 = "f32"
    F64 = "f64"


class Executor(Word):
    REFERENCE = "reference"
    EMULATOR = "emulator"
    GPU = "gpu"


class Pattern(Word):
    RANDOM = "random"
    """Floats from -1 to 1, or integers of which many lie at boundaries."""
    ASCENDING = "ascending"
    """0, 1, 2 and so on, which are valid as indices and as offsets."""
    SMALL = "small"
    """A few values near zero, with many ties."""
    EQUAL = "equal"
    """One value throughout, the same in every buffer."""
    EXTREME = "extreme"
    """The ends of the type's range, zeros and ones."""


@dataclass(frozen=True, slots=True)
class Run:
    """What made a run's machine code. All is `None` for the reference."""

    arch: str | None
    closeness: Closeness | None
    """`None` unless both this run and the reference came to their end."""
    differences: list[Difference]
    """The first 64."""
    differing_words: int | None
    executor: Executor
    opt: int | None
    """`None` for the reference and for a shipped cubin."""
    outputs: list[bytes] | None
    """One for each `out` or `inout` buffer, or `None` if the kernel did not run to its end."""
    printed: str | None
    """What `printf` wrote. It is `None` from a GPU, and if the kernel did not run to its
    end."""
    ptxas: str | None
    """The version of ptxas."""
    reason: str | None
    stop: Stop | None
    uniform_conflict: int | None
    """The code offset at which a lane first read a uniform register that others had changed."""
    values: list[Value]
    """The first 8, by their types."""
    verdict: Verdict | None
    """Of this run beside the reference."""


@dataclass(frozen=True, slots=True)
class SourceLine:
    file: str
    line: int


@dataclass(frozen=True, slots=True)
class Stop:
    """Why an executor did not reach the end of a kernel."""

    block: list[int] | None
    code_offset: int | None
    """The byte offset in the kernel's machine code."""
    is_race: bool
    """Whether what makes the program undefined is a data race."""
    kind: StopKind
    line: int | None
    """The line of the PTX text."""
    message: str
    source: SourceLine | None
    """The line of the source that the PTX was compiled from, by `.loc`."""
    thread: list[int] | None


class StopKind(Word):
    BAD_LAUNCH = "bad-launch"
    """The launch does not fit the kernel: its name, its arguments or its block."""
    UNSUPPORTED = "unsupported"
    """A gap in the executor. It says nothing about the program or the compiler."""
    UNDEFINED = "undefined"
    """The reference found that the program has no defined result."""
    UNCERTAIN = "uncertain"
    """The reference cannot tell which path or address the program takes, since that rests on an
    approximate result or on the order of atomics."""
    FAULT = "fault"
    """Machine code made a bad access or jump."""
    TRAP = "trap"
    """The program executed a trap, or failed an assertion."""
    DEADLOCK = "deadlock"
    """Every remaining thread waits for another."""
    LIMIT = "limit"
    """The limit on steps, memory or time was reached."""
    CANCELLED = "cancelled"
    """The run was cancelled. No verdict follows from this."""
    MACHINE = "machine"
    """The machine's trouble, such as a GPU that is out of memory. No verdict follows from
    this."""


@dataclass(frozen=True, slots=True)
class Tolerance:
    """A float `x` is close to the reference's `r` if `|x - r| <= absolute + relative * |r|`."""

    absolute: float
    relative: float


@dataclass(frozen=True, slots=True)
class Value:
    """A value that differs from the reference's."""

    actual: str
    element: ElementType | None
    expected: str
    place: str
    """The buffer or variable, and the index in it: `out[3, 17]`, or `out+12` in bytes if its
    type is not known."""


class Verdict(Word):
    """From the least to the most pressing."""

    AGREE = "agree"
    COMPILER_CRASH = "compiler-crash"
    MISCOMPILE = "miscompile"
    INCONCLUSIVE = "inconclusive"
    """The results differ in a way that may be lawful, there are none, or a limit was
    reached."""
    UNSUPPORTED = "unsupported"
    """An executor has a gap."""
    UNDEFINED = "undefined"
    """The program is at fault: it has no defined result, or it traps."""
