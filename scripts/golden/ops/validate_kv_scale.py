from collections.abc import Iterator
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from golden.arrays import F32, Array, f32
from golden.case import Case, Output, Rejected, Tensors, launch

MISSING = -1.0


def value_of(scale: Array | None) -> float:
    if scale is None:
        return MISSING
    if scale.size != 1 or not np.isfinite(scale).all():
        raise Rejected
    return float(scale.item())


def validate_kv_scale(
    fp8_format: str,
    out: Output,
    k_scale: Array | None = None,
    v_scale: Array | None = None,
    zero_scale: str = "reject",
) -> Tensors:
    k, v = value_of(k_scale), value_of(v_scale)
    zero_is_missing = zero_scale == "missing" or (zero_scale == "missing_v" and k > 0)
    if 0 in (k, v) and not zero_is_missing:
        raise Rejected
    if k <= 0 and v <= 0:
        return {"out": out.holding([1, 1])}
    if k <= 0:
        raise Rejected
    factor = 2 if fp8_format.endswith("fnuz") else 1
    pair = out.holding([factor * k, factor * (v if v > 0 else k)])
    if np.isinf(pair).any():
        raise Rejected
    return {"out": pair}


def validate(
    name: str,
    k: ArrayLike | None,
    v: ArrayLike | None,
    fp8_format: str = "e4m3fn",
    zero_scale: str | None = None,
) -> Case:
    return launch(
        validate_kv_scale,
        name,
        k_scale=None if k is None else np.atleast_1d(f32(k)),
        v_scale=None if v is None else np.atleast_1d(f32(v)),
        fp8_format=fp8_format,
        out=Output(F32, (2,)),
        zero_scale=zero_scale,
    )


def witnesses() -> Iterator[Case]:
    yield validate("witness-both", 0.5, 2).gives(out=[0.5, 2])
    yield validate("witness-missing-v", 0.5, -1).gives(out=[0.5, 0.5])
    yield validate("witness-missing-both", -1, -1).gives(out=[1, 1])
    yield validate("witness-fnuz-both", 0.5, 2, "e4m3fnuz").gives(out=[1, 4])
    yield validate("witness-fnuz-missing-both", -1, -1, "e4m3fnuz").gives(out=[1, 1])
    yield validate("witness-infinite-k", np.inf, 1).is_rejected()
    yield validate("witness-nan-v", 1, np.nan).is_rejected()
    yield validate("witness-zeros", 0, 0).is_rejected()
    yield validate("witness-missing-k", -1, 2).is_rejected()
    yield validate("witness-two-elements", [1, 1], 1).is_rejected()


def seeded() -> Iterator[Case]:
    yield validate("absent-both", None, None, "e5m2")
    yield validate("absent-v", 0.37, None, "e5m2fnuz")
    yield validate("absent-k", None, 0.37).is_rejected()
    yield validate("one-element-of-rank-2", [[0.37]], [[11]], "e5m2")
    yield validate("negative-infinite-v", 1, -np.inf).is_rejected()
    yield validate("fnuz-overflow", 1, 3e38, "e4m3fnuz").is_rejected()
    yield validate("zero-v", 0.5, -0.0).is_rejected()
    zeros = {"v": (0.5, -0.0), "k": (0, 2), "both": (0, 0), "v-missing-k": (-1, 0)}
    for rule, (which, (k, v)) in product(("missing", "missing_v"), zeros.items()):
        yield validate(f"zero_scale-{rule}-zero-{which}", k, v, zero_scale=rule)
