"""Runs as a child of `pytest --warpscope` starts, and waits for it to import PyTorch or Triton."""

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType

USERS_OF_THE_GPU = ("torch", "triton")


class _Watcher:
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if name not in USERS_OF_THE_GPU:
            return None
        sys.meta_path.remove(self)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            sys.meta_path.insert(0, self)
        if spec is None or spec.loader is None:
            return spec
        execute = spec.loader.exec_module

        def execute_and_inherit(module: ModuleType) -> None:
            is_first = self in sys.meta_path
            if is_first:
                sys.meta_path.remove(self)
            execute(module)
            if is_first and importlib.util.find_spec("warpscope") is not None:
                from warpscope._pytest import children

                children.inherit()

        spec.loader.exec_module = execute_and_inherit  # type: ignore[method-assign]
        return spec


def _run_the_one_that_this_hides() -> None:
    sys.path[:] = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    spec = PathFinder.find_spec(__name__)
    if spec is not None and spec.loader is not None:
        module = sys.modules[__name__] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


sys.meta_path.insert(0, _Watcher())
_run_the_one_that_this_hides()
