"""NumPy's functions on tracked arrays, each in terms of moves and the native arithmetic."""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from tightlane import _native
from tightlane._tracked import (
    Array,
    Tracked,
    Undecided,
    apply,
    bounds,
    numbers_of,
    track,
)

FUNCTIONS: dict[str, Callable[..., Any]] = {}  # By NumPy's names.

MOVES = ["array_split", "atleast_1d", "atleast_2d", "broadcast_to", "diagonal", "expand_dims"]
MOVES += ["flip", "moveaxis", "ravel", "repeat", "reshape", "roll", "split", "squeeze", "swapaxes"]
MOVES += ["take", "take_along_axis", "tile", "transpose"]
JOINS = ["concatenate", "hstack", "stack", "vstack"]


Function = TypeVar("Function", bound=Callable[..., Any])


def implements(*names: str) -> Callable[[Function], Function]:
    def register(function: Function) -> Function:
        FUNCTIONS.update(dict.fromkeys(names, function))
        return function

    return register


def move(name: str, array: Tracked, *given: Any, **named: Any) -> Any:
    return array.moved(lambda data: getattr(np, name)(data, *given, **named))


def join(name: str, arrays: Any, *given: Any, **named: Any) -> Tracked:
    pieces = [apply("positive", each).data for each in arrays]
    return Tracked(getattr(np, name)(pieces, *given, **named))


def dense_rows(numbers: Array, groups: int, rows: int, length: int) -> Array:
    numbers = numbers.reshape(groups, rows, length)
    return numbers if numbers.strides[2] == numbers.itemsize else numbers.copy()


def reduction(name: str, array: Any, axis: Any = None, *, keepdims: bool = False) -> Tracked:
    numbers = numbers_of(array)
    every = np.arange(numbers.ndim)
    axes = every.tolist() if axis is None else np.atleast_1d(every[np.array(axis)]).tolist()
    kept = [each for each in range(numbers.ndim) if each not in axes]
    shape = [numbers.shape[each] for each in kept]
    length = math.prod(numbers.shape[each] for each in axes)
    rows = dense_rows(numbers.transpose(kept + axes), 1, math.prod(shape), length)
    result = _native.reduce(name, rows).reshape(shape)
    return Tracked(np.expand_dims(result, tuple(axes)) if keepdims else result)


def like(fill: float) -> Callable[..., Tracked]:
    def filled(array: Tracked, fill_value: Any = fill, dtype: Any = None) -> Tracked:
        return track(np.full(array.shape, fill_value, dtype))

    return filled


FUNCTIONS |= {name: functools.partial(move, name) for name in MOVES}
FUNCTIONS |= {name: functools.partial(join, name) for name in JOINS}
FUNCTIONS |= {name: functools.partial(reduction, name) for name in ("sum", "mean", "max")}
FUNCTIONS |= {"zeros_like": like(0), "ones_like": like(1), "full_like": like(0)}
FUNCTIONS |= {"empty_like": like(0), "amax": FUNCTIONS["max"], "copy": Tracked.copy}
FUNCTIONS |= {"shape": lambda array: array.shape, "ndim": lambda array: array.ndim}


@implements("min", "amin")
def least(array: Tracked, axis: Any = None, *, keepdims: bool = False) -> Any:
    return -reduction("max", -array, axis, keepdims=keepdims)


@implements("var")
def variance(array: Tracked, axis: Any = None, *, keepdims: bool = False) -> Any:
    squares = np.square(array - reduction("mean", array, axis, keepdims=True))
    return reduction("mean", squares, axis, keepdims=keepdims)


@implements("std")
def deviation(array: Tracked, axis: Any = None, *, keepdims: bool = False) -> Any:
    return np.sqrt(variance(array, axis, keepdims=keepdims))


@implements("cumsum")
def running_sum(array: Tracked, axis: int | None = None) -> Tracked:
    numbers = array.numbers().ravel() if axis is None else np.moveaxis(array.numbers(), axis, -1)
    rows = dense_rows(numbers, 1, math.prod(numbers.shape[:-1]), numbers.shape[-1])
    sums = _native.reduce("cumsum", rows).reshape(numbers.shape)
    return Tracked(np.moveaxis(sums, -1, axis or 0))


@implements("clip")
def clip(array: Any, a_min: Any = None, a_max: Any = None) -> Any:
    above = array if a_min is None else apply("maximum", array, a_min)
    return above if a_max is None else apply("minimum", above, a_max)


@implements("round")
def nearest_integer(array: Tracked) -> Tracked:
    return apply("rint", array)


@implements("where")
def where(condition: Any, yes: Any, no: Any) -> Tracked:
    if isinstance(condition, Tracked):
        return apply("where", condition, yes, no)
    # What is not chosen is not read, so it may be dead.
    shape = np.broadcast_shapes(np.shape(condition), np.shape(yes), np.shape(no))
    mask = np.broadcast_to(np.asarray(condition, dtype=bool), shape)
    result = track(np.zeros(shape))
    for chosen, values in ((mask, yes), (~mask, no)):
        is_view = isinstance(values, Tracked)
        source = values if is_view else apply("positive", values)
        result[chosen] = move("broadcast_to", source, shape)[chosen]
    return result


@implements("tril")
def lower_triangle(array: Tracked, k: int = 0) -> Tracked:
    return where(np.tri(array.shape[-2], array.shape[-1], k, dtype=bool), array, 0)


@implements("triu")
def upper_triangle(array: Tracked, k: int = 0) -> Tracked:
    return where(np.tri(array.shape[-2], array.shape[-1], k - 1, dtype=bool), 0, array)


@implements("outer")
def outer(first: Any, second: Any) -> Tracked:
    return apply("multiply", np.reshape(first, (-1, 1)), np.ravel(second))


def dots(left: Array, right: Array) -> Array:
    """Each row of `left` with each row of `right`, over any leading axes."""
    if left.shape[-1] != right.shape[-1]:
        raise ValueError(f"a product pairs {left.shape[-1]} terms with {right.shape[-1]}")
    batch = left.shape[:-2]
    if batch != right.shape[:-2]:
        batch = np.broadcast_shapes(batch, right.shape[:-2])
        left, right = (np.broadcast_to(each, batch + each.shape[-2:]) for each in (left, right))
    rows = [dense_rows(each, math.prod(batch), *each.shape[-2:]) for each in (left, right)]
    return _native.dots(*rows).reshape(*batch, left.shape[-2], right.shape[-2])


@implements("matmul")
def matmul(first: Any, second: Any) -> Tracked:
    left, right = numbers_of(first), numbers_of(second)
    result = dots(np.atleast_2d(left), right[None] if right.ndim == 1 else right.swapaxes(-1, -2))
    return Tracked(
        result[..., 0 if left.ndim == 1 else np.s_[:], 0 if right.ndim == 1 else np.s_[:]]
    )


@implements("dot")
def dot(first: Any, second: Any) -> Tracked:
    if np.ndim(second) > 2:
        raise TypeError("np.dot takes vectors and matrices here; use @ or np.einsum")
    return matmul(first, second)


@implements("einsum")
def einsum(subscripts: str, *operands: Any) -> Tracked:
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    terms = inputs.split(",")
    is_plain = all(len({*term}) == len(term) and "." not in term for term in terms)
    is_paired = len(terms) == len(operands) == 2 and {*terms[0]} ^ {*terms[1]} <= {*output}
    if not (arrow and is_plain and is_paired):
        raise TypeError("np.einsum takes a product of two here, as in 'hd,thd->ht'")
    batch = [each for each in output if each in terms[0] and each in terms[1]]
    summed = [each for each in terms[0] if each not in output]
    sides, order, shape = [], list(batch), []
    for term, operand in zip(terms, operands, strict=True):
        own = [each for each in term if each not in batch + summed]
        numbers = numbers_of(operand).transpose([term.index(each) for each in batch + own + summed])
        start, end = len(batch), len(batch) + len(own)
        rows, length = math.prod(numbers.shape[start:end]), math.prod(numbers.shape[end:])
        sides.append(numbers.reshape(*numbers.shape[:start], rows, length))
        order += own
        shape += numbers.shape[start:end]
    result = dots(*sides)
    result = result.reshape((*result.shape[:-2], *shape))
    return Tracked(result.transpose([order.index(each) for each in output]))


def largest(array: Any, count: int) -> Array:
    """The positions of the largest along the last axis, if no rounding or tie could change them."""
    ends = bounds(array)
    order = np.argsort(-ends["value"], axis=-1)
    ends = np.take_along_axis(ends, order, axis=-1)
    highest_after = np.maximum.accumulate(ends["high"][..., :0:-1], axis=-1)[..., ::-1]
    if not (ends["low"][..., :-1] > highest_after)[..., :count].all():
        raise Undecided
    return order[..., :count]


@implements("argmax")
def argmax(array: Tracked, axis: int | None = None) -> Any:
    rows = move("ravel", array) if axis is None else move("moveaxis", array, axis, -1)
    return largest(rows, 1)[..., 0][()]


@implements("argmin")
def argmin(array: Tracked, axis: int | None = None) -> Any:
    return argmax(apply("negative", array), axis)


@implements("argsort")
def argsort(array: Tracked, axis: int = -1) -> Array:
    rows = move("moveaxis", apply("negative", array), axis, -1)
    return np.moveaxis(largest(rows, array.shape[axis]), -1, axis)
