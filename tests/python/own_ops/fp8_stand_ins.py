"""NumPy kernels for the FP8 ops of the examples, which sum as Hopper's tensor cores do."""

import sys
from pathlib import Path

import numpy as np

import tightlane

sys.path.insert(0, str(Path(__file__).parents[3] / "examples" / "fp8"))
from fp8_ops import HOPPER, block_fp8_gemm, fp8_fused_moe

_fields = np.arange(128)
_magnitudes = np.ldexp(_fields % 8 + 8.0 * (_fields >= 8), np.maximum(_fields // 8, 1) - 10)
_magnitudes[127] = np.nan
E4M3 = np.concatenate([_magnitudes, -_magnitudes]).astype(np.float32)


def cut(values, largest):
    """Towards zero, to 14 significant bits of `largest`."""
    step = np.ldexp(np.float32(1), np.frexp(largest)[1] - 14)
    return np.trunc(values / step) * step


def tensor_core(a, b):
    total = np.zeros((len(a), len(b), 1), np.float32)
    for k in range(0, a.shape[1], 32):
        terms = np.concatenate([total, a[:, None, k : k + 32] * b[:, k : k + 32]], axis=2)
        total = cut(terms, np.abs(terms).max(2, keepdims=True)).sum(2, keepdims=True)
        total = cut(total, total)
    return total[..., 0]


def product(a, a_scale, b, b_scale, dot=tensor_core, dropped=None):
    total = np.zeros((len(a), len(b)), np.float32)
    for tile in range(a_scale.shape[1]):
        columns = np.s_[:, 128 * tile : 128 * (tile + 1)]
        scales = a_scale[:, tile, None] * np.repeat(b_scale[:, tile], 128)[: len(b)]
        total += dot(a[columns], E4M3[b[columns]]) * scales * (tile != dropped)
    return total


def quantize(x):
    groups = x.astype(np.float32).reshape(len(x), -1, 128)
    scale = np.maximum(np.abs(groups).max(2), np.float32(1e-10)) * np.float32(1 / 448)
    scaled = np.clip(groups / scale[..., None], -448, 448).reshape(x.shape)
    step = np.ldexp(np.float32(1), np.maximum(np.frexp(scaled)[1], -5) - 4)
    return np.rint(scaled / step) * step, scale


def moe(x, w1, w2, w1_scale, w2_scale, experts, weights, **how):
    routes = np.zeros((*experts.shape, x.shape[1]), x.dtype)
    for expert in np.unique(experts):
        chosen = np.nonzero(experts == expert)
        both = product(*quantize(x[chosen[0]]), w1[expert], w1_scale[expert], **how)
        gate, up = np.split(both.astype(x.dtype).astype(np.float32), 2, axis=1)
        hidden = (gate / (1 + np.exp(-gate))).astype(x.dtype) * up.astype(x.dtype)
        down = product(*quantize(hidden), w2[expert], w2_scale[expert], **how)
        routes[chosen] = down * weights[chosen][:, None]
    return routes.astype(np.float32).sum(1).astype(x.dtype)


def in_float32(a, b):
    return a @ b.T


gemm_kernel = tightlane.kernel(block_fp8_gemm, precision=HOPPER, sizes="M <= 16 and N <= 256")
moe_kernel = tightlane.kernel(
    fp8_fused_moe, precision=HOPPER, dtypes=["float16"], sizes="T <= 8 and H < 512"
)


@gemm_kernel
def honest_gemm(a, b, a_scale, b_scale, c):
    c[:] = product(E4M3[a], a_scale, b, b_scale)


@gemm_kernel
def faulty_gemm_drops_a_k_tile(a, b, a_scale, b_scale, c):
    c[:] = product(E4M3[a], a_scale, b, b_scale, in_float32, dropped=2)


@tightlane.kernel(block_fp8_gemm, precision={"intermediate": "float32"}, dtypes=["float32"])
def gemm_with_undeclared_narrow_sums(a, b, a_scale, b_scale, c):
    c[:] = product(E4M3[a], a_scale, b, b_scale)


@moe_kernel
def honest_moe(x, w1, w2, w1_scale, w2_scale, experts, weights):
    return moe(x, w1, w2, w1_scale, w2_scale, experts, weights)


@moe_kernel
def faulty_moe_drops_an_expert(x, w1, w2, w1_scale, w2_scale, experts, weights):
    return moe(x, w1, w2, w1_scale, w2_scale, experts, weights * (experts != 3), dot=in_float32)


@moe_kernel
def faulty_moe_drops_a_k_tile(x, w1, w2, w1_scale, w2_scale, experts, weights):
    return moe(x, w1, w2, w1_scale, w2_scale, experts, weights, dot=in_float32, dropped=1)
