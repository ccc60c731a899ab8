"""vLLM's Triton kernels for the ops of fp8_ops.py. They need vLLM and an NVIDIA card with FP8."""

from fp8_ops import HOPPER, block_fp8_gemm, fp8_fused_moe
from vllm_extension import provide_missing_ops

from tightlane.engines import Engine

VLLM = Engine("vllm", oldest="0.36.0", newest="0.36", unused=["transformers", "torchvision"])
ON_HOPPER = {"device": "cuda", "precision": HOPPER, "dtypes": ["bfloat16", "float16"]}
ON_HOPPER |= {"contiguous": True, "alignment": 16}  # As vLLM passes them.


@VLLM.kernel(block_fp8_gemm, **ON_HOPPER)
def block_scaled_mm(a, b, a_scale, b_scale, c):
    from vllm.model_executor.layers.quantization.utils.fp8_utils import w8a8_triton_block_scaled_mm

    c.copy_(w8a8_triton_block_scaled_mm(a, b, a_scale, b_scale, [128, 128], c.dtype))


@VLLM.kernel(fp8_fused_moe, **ON_HOPPER)
def fused_experts(x, w1, w2, w1_scale, w2_scale, experts, weights):
    from vllm.model_executor.layers.fused_moe.fused_moe import fused_experts_impl

    provide_missing_ops()
    scales = {"w1_scale": w1_scale, "w2_scale": w2_scale, "block_shape": [128, 128]}
    return fused_experts_impl(x, w1, w2, weights, experts, use_fp8_w8a8=True, **scales)
