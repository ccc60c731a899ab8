"""Runs an op's reference on one request, in a worker with no device."""

from typing import Any, NamedTuple

import numpy as np

from tightlane import _native
from tightlane._adapter import describe
from tightlane._op import DECLARED, Op
from tightlane._tracked import Array, Tracked, Undecided, track

UNWRITTEN = np.iinfo(np.int64).min

_counting = np.arange(0, dtype=np.int32)  # Every argument's positions are a view of this.


class Part(NamedTuple):
    argument: int
    name: str
    scalar: Any
    is_float: bool
    is_boolean: bool
    is_output: bool
    first: int
    elements: int
    shape: list[int]
    strides: list[int]

    def view(self) -> Tracked:
        global _counting
        if _counting.size < self.elements:
            _counting = np.arange(self.elements, dtype=np.int32)
        width = _counting.itemsize
        start = 0 if 0 in self.shape else self.first * width
        strides = [stride * width for stride in self.strides]
        positions: Array = np.ndarray(self.shape, np.int32, _counting, start, strides)
        return Tracked(positions, self.argument, self.is_output)


class WrongResult(Exception):
    """A reference returned what is not its outputs."""


class OneInteger(np.ndarray[Any, Any]):
    """A float made from it is tracked. As a lone plain number it would pass for a constant."""

    def __array_ufunc__(self, ufunc: Any, method: Any, *given: Any, **named: Any) -> Any:
        plain = [np.asarray(each) if isinstance(each, OneInteger) else each for each in given]
        result = getattr(ufunc, method)(*plain, **named)
        if isinstance(result, np.floating):
            return ufunc(*map(track, plain))
        return np.asarray(result).view(OneInteger) if isinstance(result, np.integer) else result


def integers_of(part: Part, is_pure_output: bool) -> Array:
    """Integers index and count, so they are plain arrays."""
    if is_pure_output:
        return np.full(part.shape, UNWRITTEN)
    numbers = part.view().astype(np.int64) if part.is_output else part.view().numbers()
    plain: Array = numbers.astype(bool if part.is_boolean else np.int64)
    return plain.view(OneInteger) if plain.ndim == 0 and not part.is_output else plain


def store(op: Op, result: Any, parts: dict[str, Part]) -> None:
    results = result if isinstance(result, tuple) else () if result is None else (result,)
    if len(results) != len(op.returned):
        due = ", ".join(op.returned) or "nothing, since it names every output"
        raise WrongResult(f"it returns {len(results)} values, and must return {due}")
    for name, values in zip(op.returned, results, strict=True):
        if name not in parts:
            continue
        view = parts[name].view()
        values = np.stack(values) if isinstance(values, list) else values
        if np.shape(values) != view.shape:
            raise WrongResult(
                f"it returns the shape {np.shape(values)} for {name}, "
                f"of which one request has {view.shape}"
            )
        view[...] = values


def run(op: Op) -> None:
    parts = {fields[1]: Part(*fields) for fields in _native.parts()}
    given: dict[str, Any] = {}
    before: dict[str, Array] = {}
    for name, parameter in op.named.items():
        if (part := parts.get(name)) is None:
            given[name] = None if parameter.default is parameter.empty else parameter.default
        elif part.scalar is not None:
            given[name] = track(part.scalar) if isinstance(part.scalar, float) else part.scalar
        elif part.is_float:
            given[name] = part.view()
        else:
            given[name] = integers_of(part, name in op.pure_outputs)
            if part.is_output:
                before[name] = given[name].copy()
    store(op, op.reference(**given), parts)
    for name, old in before.items():
        changed = given[name] != old
        parts[name].view()[changed] = given[name][changed]


def answer(name: str) -> tuple[int, str]:
    try:
        with np.errstate(all="ignore"):
            run(DECLARED[name])
    except Undecided:
        return _native.REFERENCE_UNDECIDED, ""
    except WrongResult as wrong:
        return _native.REFERENCE_FAILED, str(wrong)
    except BaseException as failure:
        return _native.REFERENCE_FAILED, f"it raises {describe(failure)}"
    return _native.REFERENCE_OK, ""
