"""Real calls: saving one as a case, and running an op's reference on one. See docs/capture.md."""

import functools
import inspect
import itertools
import os
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from tightlane._kernel import Kernel, Unsupported
from tightlane._op import DECLARED, Op
from tightlane._program import Error

P = ParamSpec("P")
R = TypeVar("R")


def capture(
    path: str | os.PathLike[str],
    op: str | Op | Kernel,
    /,
    *,
    conventions: Mapping[str, str] | None = None,
    **arguments: Any,
) -> Path | None:
    """Saves a call's arguments as a case file. Call it before the kernel, which may change them.

    `op` is an op, its name, or a kernel, whose conventions and fixed arguments then apply. Outputs
    may be left out. Returns None, and saves nothing, while a CUDA graph is being captured.
    """
    from tightlane import _native

    if _is_recording():
        warnings.warn("tightlane.capture saves nothing inside a graph", stacklevel=2)
        return None
    declared = op.declaration if isinstance(op, Kernel) else {}
    name = _name_of(op)
    chosen = {**declared.get("conventions", {}), **(conventions or {})}
    try:
        call = _live_call(name, {**declared.get("fixed", {}), **arguments})
        _native.capture(os.fspath(path), name, chosen, call, dict(declared.get("aliased", {})))
    except (Error, RuntimeError) as cause:
        raise Error(f"cannot capture this call of {name}: {cause}") from None
    return Path(path)


def capturing(
    folder: str | os.PathLike[str],
    op: str | Op | Kernel,
    /,
    *,
    calls: int = 1,
    skip: int = 0,
    arguments: Callable[..., Mapping[str, Any]] | None = None,
    conventions: Mapping[str, str] | None = None,
) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A decorator that saves `calls` calls of a live function in `folder`, after `skip` of them.

    Parameters that have the names of the op's arguments are taken for them. Otherwise `arguments`
    gets each call as the function does, and returns the op's arguments by name. A call that cannot
    be saved gives a warning, and the function runs all the same.
    """
    from tightlane import _native

    name = _name_of(op)
    try:
        known = {parameter.name for parameter in _native.parameters(name)}
    except RuntimeError as cause:
        raise Error(str(cause)) from None

    def wrap(function: Callable[P, R]) -> Callable[P, R]:
        own = function.function if isinstance(function, Kernel) else function
        named = arguments or functools.partial(_by_name, inspect.signature(own), known)
        numbers = itertools.count(-skip)

        @functools.wraps(own)
        def captured(*positional: P.args, **keywords: P.kwargs) -> R:
            if not _is_recording() and 0 <= (number := next(numbers)) < calls:
                # The ranks of a server may share a folder.
                path = Path(folder, f"{name}-{os.getpid()}-{next(_files)}.safetensors")
                try:
                    capture(path, op, conventions=conventions, **named(*positional, **keywords))
                except Exception as cause:  # The user's `arguments` may raise anything.
                    warnings.warn(f"call {number + skip}: {cause}", stacklevel=2)
            return function(*positional, **keywords)

        return captured

    return wrap


def reference(
    op: str, /, *, conventions: Mapping[str, str] | None = None, **arguments: Any
) -> None:
    """Writes the reference's result into NumPy outputs. Raises Unsupported for an invalid call."""
    import numpy as np

    from tightlane import _native

    if op in DECLARED:
        raise Error(f"only the catalogue's references can be called, and {op} is your own op")
    try:
        refusal, outputs = _native.solve(op, dict(conventions or {}), _live_call(op, arguments))
    except RuntimeError as cause:
        raise Error(str(cause)) from None
    if refusal:
        raise Unsupported(refusal)
    for name, contents in outputs.items():
        target = arguments[name]
        target[...] = np.frombuffer(contents, target.dtype).reshape(target.shape)


_files = itertools.count()


def _name_of(op: str | Op | Kernel) -> str:
    if not isinstance(op, str | Op | Kernel):
        raise Error(f"{op!r} is neither an op nor declared with @tightlane.kernel")
    return op.op if isinstance(op, Kernel) else op.name if isinstance(op, Op) else op


def _by_name(
    signature: inspect.Signature, known: set[str], /, *positional: Any, **keywords: Any
) -> dict[str, Any]:
    bound = signature.bind(*positional, **keywords)
    bound.apply_defaults()
    return {name: each for name, each in {**keywords, **bound.arguments}.items() if name in known}


def _is_recording() -> bool:
    """Tensors have no contents yet while a graph is recorded, and a copy would ruin it."""
    torch = sys.modules.get("torch")
    return torch is not None and bool(
        torch.compiler.is_compiling()
        or (torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())
    )


def _live_call(op: str, arguments: Mapping[str, Any]) -> Any:
    from tightlane import _native

    scalars = {each.name for each in _native.parameters(op) if not each.is_tensor}
    call = _native.LiveCall()
    for name, value in arguments.items():
        if hasattr(value, "dtype") and name not in scalars:
            _add_tensor(call, name, value)
            continue
        is_one_element = hasattr(value, "dtype") and all(length == 1 for length in value.shape)
        value = value.item() if is_one_element else value
        if isinstance(value, bool | int | float | str):
            call.add_scalar(name, value)
        elif value is not None:
            raise Error(f"{name} is a {type(value).__name__}, which the op cannot take for it")
    return call


def _add_tensor(call: Any, name: str, value: Any) -> None:
    from tightlane._arrays import dtype_name

    if hasattr(value, "data_ptr"):
        strides, address, read = value.stride(), value.data_ptr(), _read_torch
    else:
        strides = [stride // value.itemsize for stride in value.strides]
        address, read = value.__array_interface__["data"][0], _read_numpy
    shape = list(value.shape)
    call.add_tensor(
        name, dtype_name(value.dtype), shape, strides, address, functools.partial(read, value)
    )


def _read_numpy(tensor: Any, kept: Sequence[list[int] | None], into: memoryview) -> None:
    import numpy as np

    for axis, positions in enumerate(kept):
        if positions is not None:
            tensor = tensor[(slice(None),) * axis + (positions,)]
    np.frombuffer(into, tensor.dtype).reshape(tensor.shape)[...] = tensor


def _read_torch(tensor: Any, kept: Sequence[list[int] | None], into: memoryview) -> None:
    torch = sys.modules["torch"]
    # As integers, which every device can gather, and which keep each NaN's bits.
    integer = {1: torch.uint8, 2: torch.int16, 4: torch.int32, 8: torch.int64}[tensor.itemsize]
    tensor = tensor.detach().view(integer)
    for axis, positions in enumerate(kept):
        if positions is not None:
            tensor = tensor[
                (slice(None),) * axis + (torch.tensor(positions, device=tensor.device),)
            ]
    torch.frombuffer(into, dtype=integer).reshape(tensor.shape).copy_(tensor)
