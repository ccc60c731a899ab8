"""Ops whose honest kernels differ in order, formula and rounding."""

import numpy as np

import tightlane


@tightlane.op("""
    axis D 1..4096
    axis T requests 0..40
    in   x act[T, D] scale 2
    in   temperature real 0.5..2
    out  y act[T, D] overwrites x""")
def softmax(x, temperature):
    weights = np.exp((x - x.max()) / temperature)
    return weights / weights.sum()


@tightlane.op("""
    axis D 1..4096
    axis T requests 0..40
    in   x act[T, D]
    in   weight act[D]
    in   bias act[D] optional
    in   eps real 1e-6..1e-3
    out  y act[T, D]""")
def layer_norm(x, weight, bias, eps):
    scaled = (x - x.mean()) / np.sqrt(x.var() + eps) * weight
    return scaled if bias is None else scaled + bias


@tightlane.op("""
    axis K 1..2048
    axis N 1..200
    axis M requests 0..40
    in   a act[M, K]
    in   b act[N, K]
    out  c act[M, N]""")
def gemm(a, b):
    return b @ a


@tightlane.op("""
    axis D 1..2000
    axis T requests 0..40
    in   x act[T, D] scale 2
    in   form text erf|tanh
    out  y act[T, D]""")
def gelu(x, form):
    if form == "erf":
        return 0.5 * x * (1 + tightlane.erf(x / 2**0.5))
    return 0.5 * x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3)))


@tightlane.op("""
    axis D 1..128
    axis H 1..4
    axis B requests 0..6
    axis N tokens 0..40
    in   starts int32[B+1] offsets N
    in   q act[N, H, D] finite  # PyTorch gives zeros for a row of NaN scores.
    in   k act[N, H, D] finite
    in   v act[N, H, D]
    out  o act[N, H, D]""")
def causal_attention(q, k, v):
    scores = np.einsum("qhd,khd->hqk", q, k) / q.shape[2] ** 0.5
    scores = np.where(np.tri(len(q), dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    weights = tightlane.round_to(weights, "act", optional=True) / weights.sum(-1, keepdims=True)
    return np.einsum("hqk,khd->qhd", weights, v)
