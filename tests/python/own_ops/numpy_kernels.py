"""Kernels of arithmetic_ops.py. Those named `honest_...` must pass, and `faulty_...` must fail."""

import numpy as np
from arithmetic_ops import gemm, layer_norm, softmax

import tightlane

F32 = np.float32
IN_FLOAT32 = {"precision": {"intermediate": "float32"}}


def online_softmax(x, temperature, tile=8, rescales=True):
    x, scale = x.astype(F32), F32(np.log2(np.e) / temperature)
    peak, total = np.full((len(x), 1), F32(-3e38)), F32(0)
    for part in np.array_split(x, -(-x.shape[1] // tile), axis=1):
        old, peak = peak, np.maximum(peak, part.max(1, keepdims=True))
        total = total * (np.exp2((old - peak) * scale) if rescales else 1)
        total = total + np.exp2((part - peak) * scale).sum(1, keepdims=True)
    return np.exp2((x - peak) * scale) * (1 / total)


@tightlane.kernel(softmax, **IN_FLOAT32)
def honest_online_softmax(x, temperature, y):
    y[:] = online_softmax(x, temperature)


@tightlane.kernel(softmax)
def honest_eager_softmax(x, temperature):
    weights = np.exp((x - x.max(1, keepdims=True)) / temperature)
    return weights / weights.sum(1, keepdims=True, dtype=F32).astype(x.dtype)


@tightlane.kernel(softmax)
def faulty_softmax_never_rescales(x, temperature, y):
    y[:] = online_softmax(x, temperature, rescales=False)


@tightlane.kernel(softmax)
def faulty_softmax_shares_its_maximum(x, temperature, y):
    weights = np.exp((x.astype(F32) - x.max(initial=-np.inf)) / F32(temperature))
    y[:] = weights / weights.sum(1, keepdims=True)


def normalize(x, mean, variance, weight, bias, eps, y):
    scale = 1 / np.sqrt(variance + F32(eps))
    y[:] = (x * scale - mean * scale) * weight + (0 if bias is None else bias)


@tightlane.kernel(layer_norm, sizes="D <= 300", **IN_FLOAT32)
def honest_welford_layer_norm(x, weight, bias, eps, y):
    x = x.astype(F32)
    mean = squares = np.zeros((len(x), 1), F32)
    for count, column in enumerate(x.T[..., None], 1):
        step = column - mean
        mean = mean + step / F32(count)
        squares = squares + step * (column - mean)
    normalize(x, mean, squares / F32(x.shape[1]), weight, bias, eps, y)


@tightlane.kernel(layer_norm, sizes="D > 64", **IN_FLOAT32)
def faulty_layer_norm_divides_by_one_less(x, weight, bias, eps, y):
    x = x.astype(F32)
    normalize(x, x.mean(1, keepdims=True), x.var(1, ddof=1, keepdims=True), weight, bias, eps, y)


@tightlane.kernel(gemm, **IN_FLOAT32)
def honest_sequential_gemm(a, b, c):
    c[:] = np.cumsum(a.astype(F32)[:, None, ::-1] * b[:, ::-1], axis=2)[..., -1]


def partial_products(a, b):
    return np.stack([a[:, k::3].astype(F32) @ b[:, k::3].T.astype(F32) for k in range(3)])


@tightlane.kernel(gemm, **IN_FLOAT32)
def honest_split_k_gemm(a, b, c):
    c[:] = partial_products(a, b).sum(0)


@tightlane.kernel(gemm, dtypes=["float32"])
def honest_tf32_gemm(a, b):
    a, b = ((each.view(np.int32) & -(1 << 13)).view(F32) for each in (a, b))
    return a @ b.T


@tightlane.kernel(gemm, dtypes=["float16"], **IN_FLOAT32)
def faulty_gemm_rounds_its_partial_sums(a, b, c):
    c[:] = partial_products(a, b).astype(c.dtype).sum(0)


@tightlane.kernel(gemm, sizes="K > 256")
def faulty_gemm_drops_one_term(a, b, c):
    c[:] = partial_products(a[:, :-1], b[:, :-1]).sum(0)
