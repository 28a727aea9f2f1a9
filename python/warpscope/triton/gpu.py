"""One use of the emulated GPU: its settings, its launches, and what becomes of a bad one."""

import hashlib
import re
import sys
import threading
import warnings
from dataclasses import dataclass, field
from pathlib import Path

from warpscope._model import GpuModel
from warpscope._native import Launched
from warpscope.documents.check import SourceLine, Verdict
from warpscope.errors import Error
from warpscope.triton._relay import Relay
from warpscope.triton.launches import (
    DeviceAssertion,
    Launch,
    LaunchFailed,
    LaunchUndecided,
    UndecidedWarning,
)

DEFAULT_OUT = "warpscope-launches"
LONGEST_FOLDER_STEM = 80


@dataclass
class Gpu:
    model: GpuModel
    out: Path
    """Where failing launches are saved, each in its own folder."""
    accept_races: bool = False
    launches: list[Launch] = field(default_factory=list)
    _warns: bool = field(default=True, init=False, repr=False)
    _relay: Relay | None = field(default=None, init=False, repr=False)
    _stream: threading.Lock = field(default_factory=threading.Lock, init=False, repr=False)
    """The launches of all threads take turns."""
    _scope: str = field(default="", init=False, repr=False)
    _saved_in_scope: int = field(default=0, init=False, repr=False)

    def _begin(self, scope: str) -> None:
        """Names the folders after `scope`, so that a test that fails again replaces its own."""
        self._scope = scope
        self._saved_in_scope = 0

    def _save(self, kernel: str, ptx: str, launched: Launched) -> Path | None:
        self._saved_in_scope += 1
        identity = f"{self._scope} {self._saved_in_scope} {ptx}"
        digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:8]
        stem = re.sub(r"\W", "_", kernel)[:LONGEST_FOLDER_STEM]
        folder = self.out / f"{stem}-{self.model.target}-{digest}"
        try:
            return folder if launched.save(folder) else None
        except Error as error:
            # A full disk must not hide the verdict.
            print(f"warpscope: the launch was not saved: {error}", file=sys.stderr)
            return None

    def _settle(self, kernel: str, ptx: str, launched: Launched) -> None:
        """Records a launch, and raises unless the program may go on."""
        __tracebackhide__ = True
        sys.stdout.write(launched.printed)
        verdict = Verdict(launched.verdict)
        parent = self._relay if self._relay and self._relay.is_in_child else None
        accepts_races = parent.accepts_races() if parent else self.accept_races
        is_known_race = accepts_races and launched.is_race and launched.stop is None
        # A test may expect its kernel's assertion to fail, as it would on a GPU.
        accepted = is_known_race or launched.is_trap
        is_saved = verdict != Verdict.AGREE and not accepted
        launch = Launch(
            kernel=kernel,
            verdict=verdict,
            reason=launched.reason,
            source=SourceLine(*launched.source) if launched.source else None,
            dir=self._save(kernel, ptx, launched) if is_saved else None,
            finished=launched.stop is None,
            accepted=accepted,
        )
        self.launches.append(launch)
        if parent:
            parent.send(launch)
        if launch.failed:
            raise LaunchFailed(launch)
        if launched.is_trap:
            # Tests look for CUDA's words, in the exception and on stderr.
            print(launched.stop, file=sys.stderr)
            raise DeviceAssertion(f"CUDA error: device-side assert triggered: {launched.stop}")
        if not launch.finished:
            raise LaunchUndecided(launch)
        if self._warns and verdict in (Verdict.UNSUPPORTED, Verdict.INCONCLUSIVE):
            warnings.warn(str(launch), UndecidedWarning, stacklevel=1)
