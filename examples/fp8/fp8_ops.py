"""A block-scaled FP8 GEMM and a fused FP8 mixture of experts, declared as ops of one's own."""

import numpy as np

import tightlane
from tightlane import round_to

BLOCK = 128
# Both ops sum in float32, but for FP8 tensor cores, which on Hopper keep 14 bits.
HOPPER = {"intermediate": "float32", "dot_bits": 14}


def block_product(a, a_scale, b, b_scale):
    """b @ a, where each 128 of a and each 128 x 128 of b have a scale."""
    blocks = [b[:, k : k + BLOCK] @ a[k : k + BLOCK] for k in range(0, len(a), BLOCK)]
    scales = np.repeat(a_scale * b_scale, BLOCK, axis=0)[: len(b)]
    return (np.stack(blocks, axis=1) * scales).sum(axis=1)


def quantize(x):
    blocks = x.reshape(-1, BLOCK)
    scale = np.maximum(np.abs(blocks).max(axis=1), 1e-10) / 448
    return round_to(np.clip(blocks / scale[:, None], -448, 448), "e4m3fn").ravel(), scale


@tightlane.op("""
    axis K 16..1024 step 16
    axis N 16..384 step 16
    axis M requests 1..130
    in   a e4m3fn[M, K]
    in   b e4m3fn[N, K]
    in   a_scale float32[M, cdiv(K, 128)] 0.01..1
    in   b_scale float32[cdiv(N, 128), cdiv(K, 128)] 0.01..1
    out  c act[M, N]
    production DeepSeek-V3's kv_b_proj, on one of 8 GPUs: M=64 N=4096 K=512""")
def block_fp8_gemm(a, b, a_scale, b_scale):
    return block_product(a, a_scale, b, b_scale)


@tightlane.op("""
    axis H 128..384 step 128  # hidden size
    axis I 128..256 step 128  # an expert's width
    axis E 1..16              # experts
    axis R 1..4               # routes of a token
    axis T requests 1..70
    in   x act[T, H]
    in   w1 e4m3fn[E, 2*I, H]
    in   w2 e4m3fn[E, H, I]
    in   w1_scale float32[E, 2*I/128, H/128] 0.01..0.2
    in   w2_scale float32[E, H/128, I/128] 0.01..0.2
    in   experts int32[T, R] index E distinct
    in   weights float32[T, R] 0..1
    out  y act[T, H]
    production Qwen3-30B-A3B, an eighth of its experts: T=8 H=2048 I=768 E=16 R=8""")
def fp8_fused_moe(x, w1, w2, w1_scale, w2_scale, experts, weights):
    quantized = quantize(x)
    routes = []
    for expert, weight in zip(experts, weights, strict=True):
        gate, up = np.split(
            round_to(block_product(*quantized, w1[expert], w1_scale[expert]), "x"), 2
        )
        hidden = round_to(round_to(gate / (1 + np.exp(-gate)), "x") * up, "x")
        down = block_product(*quantize(hidden), w2[expert], w2_scale[expert])
        routes.append(round_to(down * weight, "x"))
    return np.stack(routes).sum(axis=0)
