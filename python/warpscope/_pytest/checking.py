"""Gives each test the outcome that its launches call for."""

from collections.abc import Generator, Sequence
from pathlib import Path
from types import TracebackType

import pytest

from warpscope._pytest.reporting import LAUNCHES, Row, row_of
from warpscope.documents.check import Verdict
from warpscope.triton import Gpu, Launch, LaunchError
from warpscope.triton._relay import Relay

MARKER = "warpscope"
# The frames between a test and its launch say nothing about the fault.
HIDDEN_PACKAGES = ("triton", "warpscope")


class Checking:
    def __init__(self, gpu: Gpu, children: Relay) -> None:
        self._gpu = gpu
        self._children = children
        # The summary lists what is undecided, and `-W error` must not turn a skip into a failure.
        gpu._warns = False
        self._outside_tests: list[Row] = []

    def _take_launches(self) -> list[Launch]:
        launches, self._gpu.launches = self._gpu.launches, []
        return launches + self._children.receive()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self._outside_tests += [row_of(None, launch) for launch in self._take_launches()]
        self._gpu._begin(nodeid)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._gpu.accept_races = False
        marker = item.get_closest_marker(MARKER)
        if marker is not None:
            if marker.args or marker.kwargs.keys() != {"accept_races"}:
                pytest.fail(f"write the marker as {MARKER}(accept_races=True)", pytrace=False)
            self._gpu.accept_races = marker.kwargs["accept_races"]
        self._children.set_accepts_races(self._gpu.accept_races)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_makereport(
        self, item: pytest.Item, call: pytest.CallInfo[None]
    ) -> Generator[None, pytest.TestReport, pytest.TestReport]:
        raised = call.excinfo
        is_ours = raised is not None and isinstance(raised.value, LaunchError)
        if raised is not None and is_ours:
            _end_at_launch(raised.tb)
        report = yield
        launches = self._take_launches()
        rows = [*self._outside_tests, *(row_of(item.nodeid, launch) for launch in launches)]
        self._outside_tests = []
        setattr(report, LAUNCHES, rows)

        failed = [launch for launch in launches if launch.failed]
        if failed:
            # The test, or the library that it calls, may have caught the exception.
            if not (report.failed and is_ours):
                report.outcome = "failed"
                report.longrepr = "\n\n".join(map(str, failed))
        elif (excuse := _excuse(launches, report)) is not None:
            path, line, _ = item.reportinfo()
            report.outcome = "skipped"
            reason = f"Skipped: {excuse.verdict} in {excuse.kernel}: {excuse.reason}"
            report.longrepr = (str(Path(path)), (line or 0) + 1, reason)
        return report


def _end_at_launch(traceback: TracebackType) -> None:
    last_shown = traceback
    entry: TracebackType | None = traceback
    while entry is not None:
        package = str(entry.tb_frame.f_globals.get("__name__")).partition(".")[0]
        if package not in HIDDEN_PACKAGES:
            last_shown = entry
        entry = entry.tb_next
    last_shown.tb_next = None


def _excuse(launches: Sequence[Launch], report: pytest.TestReport) -> Launch | None:
    """The launch that makes the test a skip. One that gave its results excuses no failure."""
    for launch in launches:
        is_cut_short = not launch.finished and not launch.accepted
        is_unchecked = launch.verdict == Verdict.UNSUPPORTED and report.when == "call"
        if is_cut_short or (is_unchecked and report.passed):
            return launch
    return None
