"""What the gated delta ops share: the step, and seeded arguments for it."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from golden.activations import activated, sigmoid
from golden.arrays import BF16, F16, F32, Array, DType, f32, i32, real, rounded, wide
from golden.case import Argument, Output
from golden.draw import Draw
from golden.padding import PADDED_SLOTS

SLOTS = 6


def unit(z: Array) -> Array:
    return wide(z / np.sqrt(np.sum(z * z, axis=-1, keepdims=True) + 1e-6))


def log_decay(
    g: Array, A_log: Array | None, dt_bias: Array | None, lower_bound: float | None
) -> Array:
    """Gamma, as [N, HV, K] for KDA and [N, HV, 1] for GDN."""
    shifted = np.atleast_3d(wide(g) + (0 if dt_bias is None else wide(dt_bias)))
    if A_log is None:
        return shifted
    rate = np.exp(wide(A_log))[:, None]
    if lower_bound is None:
        return wide(-rate * np.logaddexp(0, shifted))
    return lower_bound * sigmoid(rate * shifted)


class Steps:
    """The step's arguments for every token, one entry a value head, and its conventions."""

    def __init__(
        self,
        q: Array,
        k: Array,
        v: Array,
        g: Array,
        beta: Array,
        scale: float,
        qk_l2norm: bool,
        activation: str = "none",
        A_log: Array | None = None,
        dt_bias: Array | None = None,
        lower_bound: float | None = None,
        state_layout: str = "vk",
        beta_rounding: str = "exact",
    ) -> None:
        self.group_size, self.state_layout = v.shape[1] // k.shape[1], state_layout

        def per_value_head(z: Array) -> Array:
            z = activated(z, activation)
            return np.repeat(unit(z) if qk_l2norm else z, self.group_size, axis=1)

        self.queries, self.keys = scale * per_value_head(q), per_value_head(k)
        self.raw_keys, self.values = activated(k, activation), activated(v, activation)
        self.gamma = log_decay(g, A_log, dt_bias, lower_bound)
        self.strength = wide(beta) if A_log is None else sigmoid(wide(beta))
        if beta_rounding == "act":
            self.strength = wide(rounded(self.strength, beta.dtype))

    def laid_out(self, matrix: Array) -> Array:
        """From the stored order of axes to [HV, V, K], and back."""
        return matrix.swapaxes(-1, -2) if self.state_layout == "kv" else matrix

    def start(self, state: Array, slot: int | None) -> Array:
        return self.laid_out(np.zeros(state.shape[1:]) if slot is None else wide(state[slot]))

    def run(self, matrix: Array, n: int) -> tuple[Array, Array, Array]:
        """Token n on the [HV, V, K] matrices of all heads. Gives the new ones, d and o."""
        k, gamma, beta = self.keys[n], self.gamma[n], self.strength[n]
        assert np.all(gamma <= 0) and np.all(np.abs(beta * np.sum(k * k, -1) - 1) <= 1), "unstable"
        decayed = matrix * np.exp(gamma)[:, None, :]
        correction = beta[:, None] * (self.values[n] - np.einsum("hvk,hk->hv", decayed, k))
        updated = decayed + correction[:, :, None] * k[:, None, :]
        return updated, correction, np.einsum("hvk,hk->hv", updated, self.queries[n])


def scalar_steps(q: float, g: float, beta: float, v: list[float]) -> dict[str, Any]:
    """A witness's arguments: every dimension is 1, k is q, and only v varies over the tokens."""
    tokens = len(v)
    return {
        "q": f32(np.full((tokens, 1, 1), q)),
        "k": f32(np.full((tokens, 1, 1), q)),
        "v": f32(v).reshape(tokens, 1, 1),
        "g": f32(np.full((tokens, 1), g)),
        "beta": f32(np.full((tokens, 1), beta)),
        "scale": 1.0,
        "qk_l2norm": False,
        "out": Output(F32, (tokens, 1, 1)),
    }


@dataclass(frozen=True)
class Variant:
    name: str
    dtype: DType = BF16
    gate_dtype: DType = F32
    state_dtype: DType = F32
    sizes: tuple[int, int, int, int] = (1, 2, 4, 3)  # H, HV, K, V
    kda: bool = False
    optional: tuple[str, ...] = ("A_log", "dt_bias")
    qk_l2norm: bool = True
    activation: str = "none"
    # Three live requests, then three padded ones.
    lengths: tuple[int, ...] = (3, 0, 2, 0, 0, 0)
    conventions: dict[str, str] = field(default_factory=dict)

    def adding(self, *optional: str) -> "Variant":
        return replace(self, optional=(*self.optional, *optional))


class Batch:
    """A variant's arguments for the step. Rows past the last request hold NaN."""

    def __init__(self, variant: Variant, tail_rows: int = 2) -> None:
        self.variant, self.draw = variant, Draw(variant.name)
        draw, dtype, gate_dtype = self.draw, variant.dtype, variant.gate_dtype
        heads, value_heads, key_size, value_size = variant.sizes
        self.starts = i32([0, *np.cumsum(variant.lengths)])
        tokens = int(self.starts[-1]) + tail_rows
        self.slots = i32([5, 3, 4, *PADDED_SLOTS[variant.conventions.get("pad_slot", "negative")]])
        self.out = Output(dtype, (tokens, value_heads, value_size))
        self.channels = (key_size,) if variant.kda else ()
        is_kv = variant.conventions.get("state_layout") == "kv"
        self.matrices = (
            value_heads,
            *((key_size, value_size) if is_kv else (value_size, key_size)),
        )

        # Without A_log or the norm, nothing squashes the gates or keys, so they are drawn in range.
        gate_range, beta_range = (
            ((-4, 4), (-3, 3)) if "A_log" in variant.optional else ((-2, 0), (0, 1))
        )
        key_limit = 2 if variant.qk_l2norm else key_size**-0.5
        self.per_token = {
            "q": draw.normal(dtype, tokens, heads, key_size),
            "k": draw.uniform(dtype, -key_limit, key_limit, tokens, heads, key_size),
            "v": draw.normal(dtype, tokens, value_heads, value_size),
            "g": draw.uniform(gate_dtype, *gate_range, tokens, value_heads, *self.channels),
            "beta": draw.uniform(gate_dtype, *beta_range, tokens, value_heads),
        }
        for tensor in self.per_token.values():
            tensor[self.starts[-1] :] = np.nan
        self.gates: dict[str, Argument] = {
            "A_log": draw.uniform(F32, -2, 1, value_heads),
            "dt_bias": draw.normal(gate_dtype, value_heads, *self.channels),
            "lower_bound": -5.0,
        }

    def arguments(self, **offered: Argument) -> dict[str, Argument]:
        """With those of the gates' and the offered arguments that the variant asks for."""
        optional = self.gates | offered
        return {
            **self.per_token,
            **{name: optional[name] for name in self.variant.optional},
            "scale": real(self.variant.sizes[2] ** -0.5),
            "qk_l2norm": self.variant.qk_l2norm,
        }

    def state(self) -> Array:
        return self.draw.normal(self.variant.state_dtype, SLOTS, *self.matrices)


def step_variants(prefix: str = "") -> Iterator[Variant]:
    """Each dtype, and each form of the gates in both GDN and KDA."""
    bounded = ("A_log", "dt_bias", "lower_bound")
    for variant in (
        Variant("gdn-bfloat16", gate_dtype=BF16, sizes=(2, 4, 8, 4)),
        Variant("gdn-float16", F16, F16, optional=("A_log", "lower_bound"), qk_l2norm=False),
        Variant("gdn-float32-plain-gates", F32, optional=(), qk_l2norm=False),
        Variant("kda-bfloat16", kda=True, optional=bounded),
        Variant("kda-float16-plain-gates", F16, kda=True, sizes=(2, 2, 5, 7), optional=()),
        Variant("kda-float32", F32, kda=True, qk_l2norm=False),
        Variant("bfloat16-state", state_dtype=BF16),
    ):
        yield replace(variant, name=prefix + variant.name)
