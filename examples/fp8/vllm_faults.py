"""The kernels of vllm_kernels.py, each with a fault that Tightlane must find."""

import dataclasses

import vllm_kernels


def drops_a_k_tile(a, b, a_scale, b_scale, c):
    a_scale = a_scale.clone()
    a_scale[:, 2:3] = 0
    vllm_kernels.block_scaled_mm(a, b, a_scale, b_scale, c)


def drops_an_expert(x, w1, w2, w1_scale, w2_scale, experts, weights):
    weights = weights * (experts != 3)
    return vllm_kernels.fused_experts(x, w1, w2, w1_scale, w2_scale, experts, weights)


FAULTY = [
    dataclasses.replace(kernel, function=fault, name=fault.__name__)
    for kernel, fault in [
        (vllm_kernels.block_scaled_mm, drops_a_k_tile),
        (vllm_kernels.fused_experts, drops_an_expert),
    ]
]
