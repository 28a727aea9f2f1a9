"""`pytest --warpscope sm_90`: runs a suite on the emulated GPU. pytest loads this by itself."""

import argparse
import contextlib
from pathlib import Path
from typing import TypeVar

import pytest

from warpscope import triton
from warpscope._pytest import children
from warpscope._pytest.checking import MARKER, Checking
from warpscope._pytest.reporting import Reporting
from warpscope.errors import Error
from warpscope.triton.gpu import DEFAULT_OUT

T = TypeVar("T")
_GPU = pytest.StashKey[triton.Gpu]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("warpscope", "checking Triton kernels with no GPU")
    group.addoption(
        "--warpscope",
        metavar="ARCH",
        help="run and check every Triton launch on an emulated GPU, such as sm_90",
    )
    group.addoption(
        "--warpscope-report", metavar="FILE", help="write a line of JSON for each launch"
    )
    group.addoption(
        "--warpscope-out",
        metavar="DIR",
        default=DEFAULT_OUT,
        help="where failing launches are saved (default: %(default)s)",
    )
    group.addoption(
        "--warpscope-configs",
        metavar="N",
        type=int,
        help="check only the first N configurations of an autotuned kernel (default: all)",
    )


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """A conftest.py may ask for the GPU as it is imported."""
    options = early_config.known_args_namespace
    if options.warpscope is not None:
        _turn_on(early_config, options)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{MARKER}(accept_races=True): the test's kernels have a known race"
    )
    options = config.option
    if options.warpscope is None:
        if options.warpscope_report is not None:
            raise pytest.UsageError("--warpscope-report needs --warpscope ARCH")
        return
    gpu = _turn_on(config, options)
    has_xdist_workers = config.getoption("dist", "no") != "no" and config.getoption("tx")
    if not has_xdist_workers:
        relay = _until_the_end(config, children.sharing(gpu, options.warpscope_configs))
        config.pluginmanager.register(Checking(gpu, relay))
    # The workers of pytest-xdist send their launches along with their reports.
    if not hasattr(config, "workerinput"):
        path = options.warpscope_report and Path(options.warpscope_report)
        config.pluginmanager.register(Reporting(config, gpu.model.target, path))


def _turn_on(config: pytest.Config, options: argparse.Namespace) -> triton.Gpu:
    if _GPU not in config.stash:
        device = triton.device(
            options.warpscope, out=options.warpscope_out, configs=options.warpscope_configs
        )
        try:
            config.stash[_GPU] = _until_the_end(config, device)
        except Error as error:
            raise pytest.UsageError(f"--warpscope: {error}") from None
    return config.stash[_GPU]


def _until_the_end(config: pytest.Config, manager: contextlib.AbstractContextManager[T]) -> T:
    stack = contextlib.ExitStack()
    config.add_cleanup(stack.close)
    return stack.enter_context(manager)
