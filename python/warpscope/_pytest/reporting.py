"""The summary of a run, and its report in JSON lines."""

import json
from collections import Counter
from pathlib import Path
from typing import TypedDict

import pytest

from warpscope import _native
from warpscope.documents.check import Verdict
from warpscope.errors import Error
from warpscope.triton import Launch

# The attribute of a test's report that holds its rows.
LAUNCHES = "warpscope_launches"
SCHEMA = 1
MOST_SUMMARY_LINES = 30


class Row(TypedDict):
    """Plain data, which pytest-xdist can send."""

    schema: int
    test: str | None
    kernel: str
    verdict: str
    reason: str
    source: str | None
    accepted: bool
    dir: str | None


def row_of(test: str | None, launch: Launch) -> Row:
    source = launch.source
    return Row(
        schema=SCHEMA,
        test=test,
        kernel=launch.kernel,
        verdict=launch.verdict.value,
        reason=launch.reason,
        source=f"{source.file}:{source.line}" if source else None,
        accepted=launch.accepted,
        dir=str(launch.dir) if launch.dir else None,
    )


class Reporting:
    def __init__(self, config: pytest.Config, arch: str, path: Path | None) -> None:
        self._arch = arch
        self._verdicts: Counter[str] = Counter()
        self._remarks: dict[tuple[str, str, str | None], list[Row]] = {}
        self._file = None
        if path is not None:
            try:
                _native.start_report(path)
                self._file = path.open("a", encoding="utf-8", buffering=1)
            except (Error, OSError) as error:
                raise pytest.UsageError(f"--warpscope-report: {error}") from None
            config.add_cleanup(self._file.close)

    def pytest_report_header(self) -> str:
        return f"warpscope: emulating {self._arch}"

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        rows: list[Row] = getattr(report, LAUNCHES, [])
        for row in rows:
            label = row["verdict"] + (" (accepted)" if row["accepted"] else "")
            self._verdicts[label] += 1
            if row["verdict"] != Verdict.AGREE:
                self._remarks.setdefault((label, row["kernel"], row["source"]), []).append(row)
            if self._file is not None:
                print(json.dumps(row), file=self._file)

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        terminal = terminalreporter
        terminal.section(f"warpscope {self._arch}")
        total = self._verdicts.total()
        if total == 0:
            terminal.line("No kernel was launched, so nothing was checked.", yellow=True)
            return
        remarks = list(self._remarks.items())
        is_brief = terminal.verbosity <= 0
        for (label, kernel, _), rows in remarks[:MOST_SUMMARY_LINES] if is_brief else remarks:
            times = f" ({len(rows)} launches)" if len(rows) > 1 else ""
            terminal.line(f"{label} in {kernel}{times}: {rows[0]['reason']}")
        if is_brief and len(remarks) > MOST_SUMMARY_LINES:
            terminal.line(f"and {len(remarks) - MOST_SUMMARY_LINES} more, which -v shows")
        counts = ", ".join(f"{count} {label}" for label, count in self._verdicts.most_common())
        noun = "launch" if total == 1 else "launches"
        terminal.line(f"{total} {noun}: {counts}", bold=True)
