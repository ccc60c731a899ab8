"""Where NumPy and PyTorch differ."""

import functools
import importlib
from collections.abc import Mapping, Sequence, Set
from typing import Any

from tightlane import _native
from tightlane._kernel import Arrays


class WrongResult(Exception):
    """A function has not returned what its op gives."""


def dtype_name(dtype: Any) -> str:
    """Tightlane's name for a dtype of either framework."""
    name: str = getattr(dtype, "__name__", str(dtype))
    return name.removeprefix("torch.").removeprefix("float8_")


def plain(value: Any) -> Any:
    """A declared value in a form that JSON has."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value, key=str)
    is_number = getattr(value, "ndim", None) == 0
    return value.item() if is_number else dtype_name(value)


@functools.cache
def external_stream(handle: int) -> Any:
    return importlib.import_module("torch").cuda.ExternalStream(handle)


def use_stream(handle: int) -> None:
    importlib.import_module("torch").cuda.set_stream(external_stream(handle))


def store(result: Any, names: Sequence[str | None], call: _native.Call, arrays: Arrays) -> None:
    """Copies what a function returned to the call's outputs."""
    values = result if isinstance(result, tuple | list) else [result]
    if len(values) > len(names) or result is None:
        due = ", ".join(name or "None" for name in names)
        got = "nothing" if result is None else f"{len(values)} values"
        raise WrongResult(f"it returns {got}, but must return {due}, or take it as a parameter")
    for position, name in enumerate(names):
        target = None if name is None else call.value(name, arrays)
        if target is None:
            continue
        value: Any = values[position] if position < len(values) else None
        if not hasattr(value, "dtype"):
            raise WrongResult(f"it returns {type(value).__name__} for {name}, not an array")
        if value.dtype != target.dtype or value.shape != target.shape:
            got, due = (f"{each.dtype} {list(each.shape)}" for each in (value, target))
            raise WrongResult(f"it returns {got} for {name}, which is {due}")
        target[...] = value
