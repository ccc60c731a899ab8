from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from golden.arrays import BF16, F16, F32, Array, DType, f32, i32, rounded, wide
from golden.case import Case, Output, Tensors, launch
from golden.draw import Draw
from golden.padding import PADDED_SLOTS, is_padding


def sigmoid(z: Array) -> Array:
    return wide(1 / (1 + np.exp(-z)))


def activated(z: Array, activation: str) -> Array:
    return wide(z) * sigmoid(wide(z)) if activation == "silu" else wide(z)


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


def step(matrix: Array, k: Array, v: Array, gamma: Array, beta: Array) -> Array:
    """One token on the [HV, V, K] matrices of all heads."""
    assert np.all(gamma <= 0) and np.all(np.abs(beta * np.sum(k * k, axis=-1) - 1) <= 1), "unstable"
    decayed = matrix * np.exp(gamma)[:, None, :]
    correction = beta[:, None] * (v - np.einsum("hvk,hk->hv", decayed, k))
    return wide(decayed + correction[:, :, None] * k[:, None, :])


def gated_delta_verify(
    q: Array,
    k: Array,
    v: Array,
    g: Array,
    beta: Array,
    scale: float,
    qk_l2norm: bool,
    activation: str,
    slots: Array,
    query_start_loc: Array,
    state: Array,
    out: Output,
    A_log: Array | None = None,
    dt_bias: Array | None = None,
    lower_bound: float | None = None,
    snapshots: Array | None = None,
    rows: Array | None = None,
    pad_slot: str = "negative",
    pad_output: str = "zero",
    state_layout: str = "vk",
    beta_rounding: str = "exact",
) -> Tensors:
    def per_value_head(z: Array) -> Array:
        z = activated(z, activation)
        return np.repeat(unit(z) if qk_l2norm else z, v.shape[1] // z.shape[1], axis=1)

    def laid_out(matrix: Array) -> Array:
        return matrix.swapaxes(-1, -2) if state_layout == "kv" else matrix

    queries, keys, values = scale * per_value_head(q), per_value_head(k), activated(v, activation)
    gamma = log_decay(g, A_log, dt_bias, lower_bound)
    strength = wide(beta) if A_log is None else sigmoid(wide(beta))
    if beta_rounding == "act":
        strength = wide(rounded(strength, beta.dtype))

    after = {"out": np.zeros(out.shape, out.dtype) if pad_output == "zero" else out.unwritten()}
    if snapshots is not None:
        after["snapshots"] = snapshots.copy()
    for request, slot in enumerate(slots.tolist()):
        live = not is_padding(slot, pad_slot)
        if not live and pad_output != "zero_state":
            continue
        matrix = laid_out(wide(state[slot]) if live else np.zeros(state.shape[1:]))
        for position, n in enumerate(range(*query_start_loc[request : request + 2])):
            matrix = step(matrix, keys[n], values[n], gamma[n], strength[n])
            after["out"][n] = rounded(np.einsum("hvk,hk->hv", matrix, queries[n]), out.dtype)
            if live and snapshots is not None:
                row = request if rows is None else rows[request]
                after["snapshots"][row, position] = rounded(laid_out(matrix), state.dtype)
    return after


def witness(name: str, tokens: int, tensors: Tensors) -> Case:
    return launch(
        gated_delta_verify,
        name,
        **tensors,
        scale=1.0,
        qk_l2norm=False,
        activation="none",
        state=f32([np.nan, np.nan, 2, 4]).reshape(2, 1, 1, 2),
        out=Output(F32, (tokens, 1, 1)),
    )


def witnesses() -> Iterator[Case]:
    def then_nan(first: ArrayLike, second: ArrayLike) -> Array:
        """Two rows of one head, and four pad rows."""
        rows = np.full((6, 1, *np.shape(first)), np.nan, F32)
        rows[0], rows[1] = first, second
        return rows

    padded = {
        "q": then_nan([1, 1], [1, 2]),
        "k": then_nan([1, 0], [0, 1]),
        "v": then_nan([6], [3]),
        "g": then_nan([0, 0], [-200, 0]),
        "beta": then_nan(0.5, 1),
        "slots": i32([1, -1, -1]),
        "query_start_loc": i32([0, 2, 2, 2]),
    }
    out = [8, 6, 0, 0, 0, 0]
    yield witness("witness-two-padded-requests", 6, padded).gives(out=out)
    padded["snapshots"] = f32(np.full((3, 2, 1, 1, 2), 9))
    yield witness("witness-snapshots", 6, padded).gives(out=out, snapshots=[4, 4, 0, 3] + [9] * 8)

    gated = {
        "q": f32([[[1, 0]]]),
        "k": f32([[[1, 0]]]),
        "v": f32([[[5]]]),
        "g": f32([[0]]),
        "beta": f32([[0]]),
        "A_log": f32([0]),
        "slots": i32([1]),
        "query_start_loc": i32([0, 1]),
        "snapshots": f32(np.full((1, 1, 1, 1, 2), 9)),
    }
    yield witness("witness-gates", 1, gated).gives(1e-6, out=3, snapshots=[3, 2])


@dataclass(frozen=True)
class Variant:
    name: str
    dtype: DType = BF16
    gate_dtype: DType = F32
    state_dtype: DType = F32
    sizes: tuple[int, int, int, int] = (1, 2, 4, 3)  # H, HV, K, V
    kda: bool = False
    optional: tuple[str, ...] = ("A_log", "dt_bias", "snapshots")
    qk_l2norm: bool = True
    activation: str = "none"
    # Three live requests, then three padded ones.
    lengths: tuple[int, ...] = (3, 0, 2, 0, 0, 0)
    conventions: dict[str, str] = field(default_factory=dict)


def drawn(variant: Variant) -> Case:
    draw, conventions = Draw(variant.name), variant.conventions
    heads, value_heads, key_size, value_size = variant.sizes
    starts = i32([0, *np.cumsum(variant.lengths)])
    tokens = int(starts[-1]) + 2
    gate_shape = (value_heads, key_size) if variant.kda else (value_heads,)
    is_kv = conventions.get("state_layout") == "kv"
    matrices = (value_heads, key_size, value_size) if is_kv else (value_heads, value_size, key_size)

    # Without A_log or the norm, nothing squashes the gates or keys, so they are drawn in range.
    gate_range, beta_range = (
        ((-4, 4), (-3, 3)) if "A_log" in variant.optional else ((-2, 0), (0, 1))
    )
    key_limit = 2 if variant.qk_l2norm else key_size**-0.5
    per_token = {
        "q": draw.normal(variant.dtype, tokens, heads, key_size),
        "k": draw.uniform(variant.dtype, -key_limit, key_limit, tokens, heads, key_size),
        "v": draw.normal(variant.dtype, tokens, value_heads, value_size),
        "g": draw.uniform(variant.gate_dtype, *gate_range, tokens, *gate_shape),
        "beta": draw.uniform(variant.gate_dtype, *beta_range, tokens, value_heads),
    }
    for tensor in per_token.values():
        tensor[starts[-1] :] = np.nan

    slots = i32([5, 3, 4, *PADDED_SLOTS[conventions.get("pad_slot", "negative")]])
    optional: dict[str, Array | float] = {
        "A_log": draw.uniform(F32, -2, 1, value_heads),
        "dt_bias": draw.normal(variant.gate_dtype, *gate_shape),
        "lower_bound": -5.0,
        "snapshots": draw.normal(variant.state_dtype, len(slots), max(variant.lengths), *matrices),
        "rows": i32([4, 0, 2, -1, -1, -1]),
    }
    return launch(
        gated_delta_verify,
        variant.name,
        **per_token,
        **{name: optional[name] for name in variant.optional},
        scale=f32(key_size**-0.5).item(),
        qk_l2norm=variant.qk_l2norm,
        activation=variant.activation,
        slots=slots,
        query_start_loc=starts,
        state=draw.normal(variant.state_dtype, 6, *matrices),
        out=Output(variant.dtype, (tokens, value_heads, value_size)),
        **conventions,
    )


def variants() -> Iterator[Variant]:
    everything = ("A_log", "dt_bias", "lower_bound", "snapshots", "rows")
    padded_rows = (3, 0, 2, 2, 1, 2)
    yield Variant("gdn-bfloat16", gate_dtype=BF16, sizes=(2, 4, 8, 4))
    yield Variant("gdn-float16", F16, F16, optional=("A_log", "lower_bound"), qk_l2norm=False)
    yield Variant("gdn-float32-plain-gates", F32, optional=("snapshots",), qk_l2norm=False)
    yield Variant("gdn-128-keys", sizes=(1, 1, 128, 4), optional=("A_log", "dt_bias"))
    yield Variant("kda-bfloat16", kda=True, optional=everything, activation="silu")
    yield Variant("kda-float16-plain-gates", F16, kda=True, sizes=(2, 2, 5, 7), optional=())
    yield Variant("kda-float32", F32, kda=True, activation="silu", qk_l2norm=False)
    yield Variant("bfloat16-state", state_dtype=BF16, lengths=(8, 1, 2, 0, 0, 0))
    yield Variant("padded-requests-with-rows", lengths=padded_rows)
    for convention, values in {
        "pad_slot": ("minus_one", "null_block", "nonpositive", "none"),
        "pad_output": ("unwritten", "zero_state"),
        "state_layout": ("kv",),
        "beta_rounding": ("act",),
    }.items():
        for value in values:
            yield Variant(
                f"{convention}-{value}",
                gate_dtype=BF16,
                lengths=padded_rows,
                conventions={convention: value},
            )


def seeded() -> Iterator[Case]:
    return map(drawn, variants())
