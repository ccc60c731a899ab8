"""PyTorch's own forms of the ops of arithmetic_ops.py, on the CPU. All must pass."""

import functools
import itertools

import torch
from arithmetic_ops import causal_attention, gelu, gemm, layer_norm, softmax
from torch.nn import functional

import tightlane

kernel = functools.partial(tightlane.kernel, device="cpu", arrays="torch")


@kernel(softmax)
def honest_softmax(x, temperature):
    return torch.softmax((x - x.amax(1, keepdim=True)) / temperature, 1)


@kernel(layer_norm)
def honest_fused_layer_norm(x, weight, bias, eps):
    return functional.layer_norm(x, weight.shape, weight, bias, eps)


@kernel(layer_norm)
def honest_eager_layer_norm(x, weight, eps):
    centred = x - x.mean(1, keepdim=True)
    return centred * torch.rsqrt(centred.pow(2).mean(1, keepdim=True) + eps) * weight


@kernel(gemm, contiguous=True)  # PyTorch gets a float16 row stride past 2^31 wrong.
def honest_linear(a, b):
    return functional.linear(a, b)


@kernel(gelu)
def honest_gelu(x, form):
    return functional.gelu(x, approximate="none" if form == "erf" else "tanh")


@kernel(causal_attention, precision={"intermediate": "float32"})
def honest_attention(starts, q, k, v, o):
    for first, end in itertools.pairwise(starts.tolist()):
        own = [each[None, first:end].transpose(1, 2) for each in (q, k, v)]
        o[first:end] = functional.scaled_dot_product_attention(*own, is_causal=True)[0].transpose(
            0, 1
        )
