"""Matrix products with an `out_dtype`, which PyTorch has for CUDA alone."""

from collections.abc import Callable, Sequence
from typing import Any

import torch

_PRODUCTS = {torch.mm, torch.bmm, torch.addmm, torch.baddbmm}


def has_output_type(function: object, args: Sequence[Any], kwargs: dict[str, Any]) -> bool:
    return function in _PRODUCTS and (
        "out_dtype" in kwargs or any(isinstance(it, torch.dtype) for it in args)
    )


def with_output_type(product: Callable[..., Any]) -> Callable[..., Any]:
    """The type is that of the factors or float32, so converting them first loses nothing."""

    def converted(*args: Any, out_dtype: torch.dtype | None = None, **kwargs: Any) -> Any:
        if out_dtype is None:
            args, out_dtype = args[:-1], args[-1]
        with torch.autocast("cpu", enabled=False):
            return product(*(tensor.to(out_dtype) for tensor in args), **kwargs)

    return converted
