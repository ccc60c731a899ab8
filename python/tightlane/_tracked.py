"""The array that a reference computes with. Each element carries its bound.

NumPy moves the elements, and all arithmetic on them is that of tightlane/real.h.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin

from tightlane import _native

Array = np.ndarray[Any, Any]

FIELDS = np.dtype([("value", "f8"), ("low", "f8"), ("high", "f8")])
_ELEMENTWISE = frozenset(_native.function_names())
_SYNONYMS = {
    "fabs": "absolute",
    "fmax": "maximum",
    "fmin": "minimum",
    "invert": "logical_not",
    "bitwise_and": "logical_and",
    "bitwise_or": "logical_or",
}
_TESTS = ("less", "greater", "equal", "not_equal", "is", "logical")


class Undecided(BaseException):
    """The reference's course depends on something that rounding could change."""


class Tracked(NDArrayOperatorsMixin):
    """Either computed numbers, or a view of an argument, which is read only when it is used."""

    __slots__ = ("_values", "argument", "data", "is_output")
    dtype = np.dtype(np.float64)

    def __init__(self, data: Any, argument: int | None = None, is_output: bool = False) -> None:
        self.data: Array = np.asarray(data)  # The numbers, or their positions in the argument.
        self.argument = argument
        self.is_output = is_output
        self._values: Array | None = None

    def numbers(self) -> Array:
        if self.argument is None:
            return self.data
        if self._values is None or self.is_output:
            self._values = _native.read(self.argument, self.data)
        return self._values

    def moved(self, move: Callable[[Array], Any]) -> Any:
        """What a function that only selects and arranges elements makes of them."""
        result = move(self.data)
        if isinstance(result, list | tuple):
            return [self._like(each) for each in result]
        return self._like(result)

    def _like(self, data: Any) -> "Tracked":
        result = Tracked(data, self.argument, self.is_output)
        # Where NumPy makes a copy, later writes to the output must not show in it.
        if self.is_output and not np.may_share_memory(data, self.data):
            return result.copy()
        return result

    def copy(self) -> "Tracked":
        return apply("positive", self)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.data.shape)

    @property
    def ndim(self) -> int:
        return self.data.ndim

    @property
    def size(self) -> int:
        return self.data.size

    @property
    def T(self) -> Any:
        return self.transpose()

    def __len__(self) -> int:
        return len(self.data)

    def __iter__(self) -> Iterator["Tracked"]:
        return (self[index] for index in range(len(self)))

    def __getitem__(self, key: Any) -> "Tracked":
        return self._like(self.data[_plain_key(key)])

    def __setitem__(self, key: Any, values: Any) -> None:
        numbers = apply("positive", values).data
        if self.argument is None:
            self.data[_plain_key(key)] = numbers
        elif self.is_output:
            positions = np.asarray(self.data[_plain_key(key)])
            _native.write(self.argument, positions, np.broadcast_to(numbers, positions.shape))
        else:
            raise TypeError("an input cannot be written; change a .copy() of it")

    def astype(self, dtype: Any) -> Any:
        dtype = np.dtype(dtype)
        if dtype.kind == "f":
            return self.copy() if dtype == self.dtype else rounded(self, dtype.name, False)
        ends = bounds(self)
        low, high = np.trunc(ends["low"]), np.trunc(ends["high"])
        if not (np.isfinite(low) & (low == high)).all():
            raise Undecided
        return ends["value"].astype(dtype)

    def __bool__(self) -> bool:
        return bool(decided(self))

    def __int__(self) -> int:
        return int(self.astype(np.int64))

    def _refuse_to_be_plain(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError(
            "a tracked number cannot become a plain one, which would lose its bound; use np.exp "
            "for math.exp, np.stack for np.array, and tightlane.tracked(np.zeros(...)) for a buffer"
        )

    __array__ = __float__ = item = tolist = _refuse_to_be_plain

    def __getattr__(self, name: str) -> Any:
        if name in ("reshape", "transpose", "flatten"):
            return lambda *given: self.moved(lambda data: getattr(data, name)(*given))
        if name in _functions() and hasattr(np.ndarray, name):
            return lambda *given, **named: _functions()[name](self, *given, **named)
        raise AttributeError(f"a tracked array has no `{name}`; docs/own-ops.md lists what it has")

    def __array_function__(self, function: Any, _: Any, given: Any, named: Any) -> Any:
        if function.__name__ not in _functions():
            _unsupported(function.__name__)
        return _functions()[function.__name__](*given, **named)

    def __array_ufunc__(self, ufunc: Any, method: str, *given: Any, **named: Any) -> Any:
        name = _SYNONYMS.get(ufunc.__name__, ufunc.__name__)
        (target,) = named.pop("out", (None,))
        if method != "__call__" or named:
            _unsupported(f"{name}({next(iter(named))}=...)" if named else f"{name}.{method}")
        if name not in _ELEMENTWISE and name not in _functions():
            _unsupported(name)
        result = apply(name, *given) if name in _ELEMENTWISE else _functions()[name](*given)
        if isinstance(target, Tracked) and (target.argument is None or target.is_output):
            target[...] = result
            return target
        if target is not None and target is not given[0]:
            self._refuse_to_be_plain()
        if name.startswith(_TESTS):
            ends = bounds(result)
            return ends["value"] != 0 if (ends["low"] == ends["high"]).all() else result
        return result

    def __repr__(self) -> str:
        return f"Tracked(value, low, high: {bounds(self)})"


@functools.cache
def _functions() -> dict[str, Callable[..., Any]]:
    from tightlane._numpy_functions import FUNCTIONS  # They are written in terms of this module.

    return FUNCTIONS


def _unsupported(name: str) -> NoReturn:
    valid = sorted({*_functions(), *_ELEMENTWISE} & {*vars(np)})
    raise TypeError(f"np.{name} has no rule for its bound{_native.suggestion(name, valid)}")


def _plain_key(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(_plain_key(each) for each in key)
    if isinstance(key, Tracked):
        decided(key)
        raise IndexError("an index must hold integers or booleans; .astype(int) gives them")
    return key


def numbers_of(values: Any) -> Array:
    if isinstance(values, Tracked):
        return values.numbers()
    if isinstance(values, list | tuple) and any(isinstance(each, Tracked) for each in values):
        return numbers_of(_functions()["stack"](values))
    plain = np.asarray(values)
    if plain.dtype.kind in "biu":
        return plain.astype(np.float64)
    if plain.dtype.kind != "f":
        raise TypeError(f"a reference computes with numbers, not with {type(values).__name__}")
    if plain.ndim > 0 and not np.array_equal(plain, plain.astype(np.float32), equal_nan=True):
        raise TypeError(
            "a plain array of floats was computed with no bound; "
            "wrap what it is made from in tightlane.tracked(...)"
        )
    return _native.apply("constant", plain.astype(np.float64))


def track(values: Any) -> Tracked:
    if isinstance(values, Tracked):
        return values.copy()
    return Tracked(_native.apply("constant", np.asarray(values, dtype=np.float64)))


def apply(name: str, *operands: Any) -> Tracked:
    return Tracked(_native.apply(name, *map(numbers_of, operands)))


def rounded(values: Any, dtype: str, is_optional: bool) -> Tracked:
    return Tracked(_native.round_to(numbers_of(values), str(dtype), is_optional))


def bounds(values: Any) -> Array:
    return apply("positive", values).data.view(FIELDS)


def decided(values: Any) -> Array:
    ends = bounds(values)
    if not (ends["low"] == ends["high"]).all():
        raise Undecided
    return ends["value"]
