#!/usr/bin/env python3
"""Runs a sample of Triton's language tests under --warpscope, and estimates the whole's pass rate.

TESTS is python/test/unit/language in the source of the installed release of Triton. This Python
needs warpscope, PyTorch, NumPy and pytest. Other arguments go to pytest.
"""

import argparse
import math
import random
import signal
import sys
from collections import defaultdict
from collections.abc import Generator

import pytest

TOO_SLOW = "out of CPU time"
UNDECIDED = ("Skipped: unsupported in", "Skipped: inconclusive in")


class Sample:
    """Draws from each test function, and lets a case stand for those that were not drawn."""

    def __init__(self, options: argparse.Namespace) -> None:
        self._options = options
        self._weights: dict[str, float] = {}
        self._outcomes: defaultdict[str, list[str]] = defaultdict(list)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        functions = defaultdict(list)
        for item in items:
            functions[item.nodeid.partition("[")[0]].append(item)
        draw = random.Random(self._options.seed)
        for cases in functions.values():
            drawn = draw.sample(cases, math.ceil(len(cases) / self._options.one_in))
            self._weights |= {case.nodeid: len(cases) / len(drawn) for case in drawn}
        items[:] = [item for item in items if item.nodeid in self._weights]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self) -> Generator[None, None, None]:
        signal.signal(signal.SIGPROF, lambda *_: pytest.fail(TOO_SLOW, pytrace=False))
        signal.setitimer(signal.ITIMER_PROF, self._options.seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if (outcome := outcome_of(report)) is not None:
            self._outcomes[outcome].append(report.nodeid)

    def _weight(self, tests: list[str]) -> float:
        return sum(self._weights[test] for test in tests)

    def print_estimate(self) -> None:
        total = sum(map(self._weight, self._outcomes.values()))
        print(f"{len(self._weights)} cases drawn; about {total:.0f} of the suite launch or fail")
        for outcome, tests in self._outcomes.items():
            print(f"{self._weight(tests) / total:7.2%} {outcome}: {len(tests)} drawn")
            for test in tests if outcome != "passed" else []:
                print(f"        {self._weight([test]) / total:6.2%} {test}")


def outcome_of(report: pytest.TestReport) -> str | None:
    """None if it does not count. A failure always does, since it may have prevented a launch."""
    launches = getattr(report, "warpscope_launches", [])
    if report.failed:
        if TOO_SLOW in report.longreprtext:
            return TOO_SLOW
        blamed = [launch["verdict"] for launch in launches if launch["dir"]]
        return blamed[0] if blamed else "failed"
    if report.skipped:
        return "undecided" if any(it in report.longreprtext for it in UNDECIDED) else None
    return "passed" if launches and report.when == "call" else None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("tests", metavar="TESTS")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--one-in", type=int, default=30, help="each function gives at least one")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=60, help="of CPU time for one test")
    options, others = parser.parse_known_args()
    sample = Sample(options)
    arguments = [options.tests, "--warpscope", options.arch, "--quiet", "--tb=line", *others]
    status = pytest.main(arguments, plugins=[sample])
    sample.print_estimate()
    return int(status)


if __name__ == "__main__":
    sys.exit(main())
