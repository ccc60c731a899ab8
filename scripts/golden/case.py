"""A case: one launch of an op, and what its definition says must come out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from golden.arrays import Array, DType, rounded, wide
from golden.fp8 import is_fp8

SENTINEL_BYTE = 0xFF

CONVENTIONS = {
    "bad_id",
    "beta_rounding",
    "filter_order",
    "filter_ties",
    "fp8_overflow",
    "kv_scale_format",
    "length_mismatch",
    "load_wait",
    "logit_order",
    "lse_base",
    "lse_empty",
    "lse_layout",
    "nan_row",
    "oov_row",
    "pad_output",
    "pad_slot",
    "pad_token_slot",
    "page_form",
    "param_bounds",
    "query_padding",
    "residual_sum",
    "rng",
    "scale_by",
    "state_layout",
    "topk_ties",
    "ue8m0_floor",
    "window_pages",
    "zero_scale",
}


class Rejected(Exception):
    """Raised by a definition for input that the op must refuse."""


@dataclass(frozen=True)
class Output:
    """A pure output, which has no contents before the call."""

    dtype: DType
    shape: tuple[int, ...]

    def holding(self, values: ArrayLike) -> Array:
        return rounded(values, self.dtype).reshape(self.shape)

    def unwritten(self) -> Array:
        contents = np.empty(self.shape, self.dtype)
        contents.view(np.uint8).fill(SENTINEL_BYTE)
        return contents


Argument = Array | Output | bool | int | float | str
Tensors = dict[str, Array]


@dataclass(frozen=True)
class Case:
    op: str
    name: str
    conventions: dict[str, Argument]
    arguments: dict[str, Argument]
    expected: Tensors  # Empty if the op rejects the case.

    def gives(self, tolerance: float = 0, /, **stated: ArrayLike) -> Self:
        """Asserts a witness's stated numbers, in row-major order, with FP8 as its codes."""
        for name, values in stated.items():
            tensor = self.expected[name]
            computed = wide(tensor.view(np.uint8) if is_fp8(tensor.dtype) else tensor)
            np.testing.assert_allclose(
                computed.ravel(),
                wide(values).ravel(),
                rtol=0,
                atol=tolerance,
                err_msg=f"{name} of {self.op}/{self.name}",
            )
        return self

    def is_rejected(self) -> Self:
        assert not self.expected, f"{self.op}/{self.name} was accepted"
        return self


def launch(definition: Callable[..., Tensors], name: str, /, **keywords: Argument | None) -> Case:
    """Runs a definition, which returns every `out` and `inout` tensor, on arguments and
    conventions. None stands for an absent argument or a default convention."""
    given = {key: value for key, value in keywords.items() if value is not None}
    try:
        expected = definition(**given)
    except Rejected:
        expected = {}
    return Case(
        op=definition.__name__,
        name=name,
        conventions={key: value for key, value in given.items() if key in CONVENTIONS},
        arguments={key: value for key, value in given.items() if key not in CONVENTIONS},
        expected=expected,
    )


def each_value(**conventions: tuple[str, ...]) -> Iterator[tuple[str, dict[str, str]]]:
    """A case's name and its conventions, for each of the given values in turn."""
    for convention, values in conventions.items():
        for value in values:
            yield f"{convention}-{value}", {convention: value}
