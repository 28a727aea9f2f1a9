"""Gives the emulated GPU to the Python processes that tests start."""

import atexit
import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from warpscope import triton
from warpscope.errors import Error
from warpscope.triton._relay import Relay

SETTINGS_VARIABLE = "WARPSCOPE_PARENT_GPU"
# Python imports the `sitecustomize` in this folder as it starts.
STARTUP_FOLDER = Path(__file__).with_name("startup")


@contextlib.contextmanager
def sharing(gpu: triton.Gpu, configs: int | None) -> Iterator[Relay]:
    # A child imports this module too, and has no use for pytest.
    import pytest

    with (
        tempfile.TemporaryDirectory(prefix="warpscope-", ignore_cleanup_errors=True) as folder,
        pytest.MonkeyPatch.context() as patch,
    ):
        gpu._relay = Relay(Path(folder), os.getpid())
        settings = {
            "arch": gpu.model.target,
            "out": str(gpu.out),
            "configs": configs,
            "folder": folder,
            "pid": os.getpid(),
        }
        patch.setenv(SETTINGS_VARIABLE, json.dumps(settings))
        patch.setenv("PYTHONPATH", str(STARTUP_FOLDER), prepend=os.pathsep)
        yield gpu._relay


def inherit() -> None:
    """Turns the parent's GPU on for the rest of this process."""
    if SETTINGS_VARIABLE not in os.environ:
        return
    settings = json.loads(os.environ[SETTINGS_VARIABLE])
    device = triton.device(settings["arch"], out=settings["out"], configs=settings["configs"])
    stack = contextlib.ExitStack()
    try:
        gpu = stack.enter_context(device)
    except Error:  # The child was given Triton's interpreter, or an environment with no Triton.
        return
    atexit.register(stack.close)
    gpu._relay = Relay(Path(settings["folder"]), settings["pid"])
    gpu._warns = False
    gpu._begin(os.environ.get("PYTEST_CURRENT_TEST", ""))
