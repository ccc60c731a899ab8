"""What the causal convolutions share: one request's result, and their seeded variants."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from golden.activations import activated
from golden.arrays import BF16, F16, F32, Array, DType, i32, rounded, wide
from golden.case import Argument, each_value
from golden.draw import Draw
from golden.padding import PADDED_SLOTS

CHANNELS = 5


def convolved(
    history: Array, x: Array, weight: Array, bias: Array | None, activation: str
) -> tuple[Array, Array]:
    """For a [D, W-1] history and [T, D] tokens: the outputs, and the history after each token."""
    taps = sliding_window_view(np.concatenate([history.T, x]), weight.shape[1], axis=0)
    sums = np.sum(wide(taps) * wide(weight), axis=-1) + (0 if bias is None else wide(bias))
    return rounded(activated(sums, activation), x.dtype), taps[:, :, 1:]


@dataclass
class Variant:
    name: str
    dtype: DType = BF16
    width: int = 4
    activation: str = "silu"
    with_options: bool = True
    conventions: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.draw = Draw(self.name)

    def arguments(self) -> dict[str, Argument | None]:
        """Those that both ops take, for four live requests among three padded ones."""
        first, second, third = PADDED_SLOTS[self.conventions.get("pad_slot", "negative")]
        return {
            "weight": self.draw.normal(self.dtype, CHANNELS, self.width),
            "bias": self.draw.normal(self.dtype, CHANNELS) if self.with_options else None,
            "slots": i32([5, first, 3, 7, 4, second, third]),
            "activation": self.activation,
            "conv_state": self.draw.normal(self.dtype, 8, CHANNELS, self.width - 1),
            **self.conventions,
        }


def variants() -> Iterator[Variant]:
    yield Variant("bfloat16")
    yield Variant("float16", F16, width=3, activation="none")
    yield Variant("float32", F32, width=2)
    yield Variant("no-options", with_options=False)
    for name, conventions in each_value(
        pad_slot=("minus_one", "null_block", "nonpositive", "none"),
        pad_output=("unwritten", "passthrough"),
    ):
        yield Variant(name, conventions=conventions)
