"""Carries launches from the child processes of a test to the process that reports them."""

import contextlib
import os
import pickle
import time
from dataclasses import dataclass
from pathlib import Path

from warpscope.triton.launches import Launch

FINISHED_SUFFIX = ".launch"


@dataclass(frozen=True)
class Relay:
    folder: Path
    """Private to the user, since what is in it gets unpickled."""
    parent_pid: int

    @property
    def is_in_child(self) -> bool:
        return os.getpid() != self.parent_pid

    @property
    def _races_flag(self) -> Path:
        """A file, since a worker of a pool outlives the test that started it."""
        return self.folder / "accept-races"

    def accepts_races(self) -> bool:
        return self._races_flag.exists()

    def set_accepts_races(self, accepts: bool) -> None:
        if accepts:
            self._races_flag.touch()
        else:
            self._races_flag.unlink(missing_ok=True)

    def send(self, launch: Launch) -> None:
        path = self.folder / f"{time.time_ns()}-{os.getpid()}"
        # A child may outlive the run, and with it the folder.
        with contextlib.suppress(FileNotFoundError):
            path.write_bytes(pickle.dumps(launch))
            path.rename(path.with_suffix(FINISHED_SUFFIX))

    def receive(self) -> list[Launch]:
        launches = []
        for path in sorted(self.folder.glob(f"*{FINISHED_SUFFIX}")):
            launches.append(pickle.loads(path.read_bytes()))
            path.unlink()
        return launches
