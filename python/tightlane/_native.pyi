from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np

OK: int
REFUSED: int
FAILED: int
NOT_RUN: int

class Parameter:
    name: str
    is_optional: bool
    is_tensor: bool
    is_flag: bool
    is_output: bool
    is_written: bool

class Call:
    stream: int
    state_key: int
    tuning: int
    settings: str
    def value(
        self, name: str, arrays: Literal["numpy", "torch", "shapes"], on_host: bool = False
    ) -> Any: ...

_Step = Callable[[Call], tuple[int, str]]

class Kernel:
    def __init__(
        self,
        name: str,
        op: str,
        declaration: str,
        run: _Step,
        setup: _Step | None,
        plan: _Step | None,
        workspace_bytes: Callable[[Call], int] | None,
    ) -> None: ...

class LiveCall:
    def add_scalar(self, name: str, value: bool | int | float | str, /) -> None: ...
    def add_tensor(
        self,
        name: str,
        dtype: str,
        shape: Sequence[int],
        strides: Sequence[int],
        address: int,
        read: Callable[[list[list[int] | None], memoryview], None],
        /,
    ) -> None: ...

def capture(
    path: str, op: str, conventions: dict[str, str], call: LiveCall, aliased: dict[str, str], /
) -> None: ...
def solve(
    op: str, conventions: dict[str, str], call: LiveCall, /
) -> tuple[str, dict[str, bytes]]: ...
def parameters(op: str) -> list[Parameter]: ...
def suggestion(typed: str, valid: Sequence[str]) -> str: ...
def serve(
    library: str, device: str, sources: Sequence[str], load: Callable[[str], list[Kernel]]
) -> int: ...
def keep_alive() -> None: ...
def guard_numpy() -> None: ...

# For users' own ops. An array holds tracked numbers, or float64 if it is exact.
_Array = np.ndarray[Any, Any]

REFERENCE_OK: int
REFERENCE_UNDECIDED: int
REFERENCE_FAILED: int

def declare_op(name: str, declaration: str) -> list[str]: ...
def runs_references() -> bool: ...
def parts() -> list[tuple[Any, ...]]: ...
def read(argument: int, positions: _Array) -> _Array: ...
def write(argument: int, positions: _Array, numbers: _Array) -> None: ...
def function_names() -> list[str]: ...
def apply(name: str, *operands: _Array) -> _Array: ...
def round_to(numbers: _Array, dtype: str, is_optional: bool) -> _Array: ...
def reduce(name: str, rows: _Array) -> _Array: ...
def dots(left: _Array, right: _Array) -> _Array: ...
