"""SGLang's FP8 casts, its KV stores, and the loading of their scales."""

from types import SimpleNamespace

import torch
from torch import Tensor

from tightlane.engines.sglang.release import SGLANG

_HALVES = ["bfloat16", "float16"]


def _overflow_of_torch() -> str:
    """Whether PyTorch's cast to e4m3fn saturates depends on its release."""
    finite, infinite = torch.tensor([466, torch.inf]).to(torch.float8_e4m3fn).float().isnan()
    return "nosat" if finite else "sat_finite_only" if infinite else "sat_all"


@SGLANG.kernel(
    "validate_kv_scale",
    device="cpu",
    arrays="torch",
    conventions={"zero_scale": "missing"},
    fixed={"fp8_format": "e4m3fn"},
    refuses=(AssertionError, ValueError),
)
def load_kv_scales(k_scale: Tensor | None, v_scale: Tensor | None, fp8_format: str) -> Tensor:
    from sglang.srt.layers.quantization.kv_cache import BaseKVCacheMethod
    from sglang.srt.model_loader.weight_utils import default_weight_loader

    layer = torch.nn.Module()
    method = BaseKVCacheMethod(quant_config=None)
    method.create_weights(layer)
    for parameter, scale in ((layer.k_scale, k_scale), (layer.v_scale, v_scale)):
        if scale is not None:
            default_weight_loader(parameter, scale)
    method.process_weights_after_loading(layer)
    return torch.tensor([layer.k_scale_float, layer.v_scale_float])


@SGLANG.kernel(
    "fp8_quantize",
    device="cuda",
    arrays="torch",
    conventions={"scale_by": "reciprocal"},
    dtypes=_HALVES,
    types={"x": ["act"]},
    sizes="pow2(D)",
)
def fp8_quantize(x: Tensor, scale_host: Tensor | None, fp8_format: str, out: Tensor) -> None:
    from sglang.kernels.ops.quantization.fp8_quantize import fp8_quantize

    inverse = 1.0 if scale_host is None else scale_host.reciprocal().item()
    fp8_quantize(x, inverse, out, out.dtype)


@SGLANG.kernel(
    "fp8_quantize",
    device="any",
    arrays="torch",
    conventions={"fp8_overflow": _overflow_of_torch()},
    fixed={"fp8_format": "e4m3fn"},
)
def mla_fp8_cast(x: Tensor, fp8_format: str) -> Tensor:
    from sglang.srt.layers.attention.trtllm_mla_backend import _quantize_fp8_qkv

    return _quantize_fp8_qkv(x, x, x, layer=None)[1]


@SGLANG.kernel(
    "kv_store",
    device="any",
    arrays="torch",
    conventions={
        "pad_slot": "sink",
        "fp8_overflow": _overflow_of_torch(),
        "scale_by": "bf16_divide",
    },
    types={"k_cache": ["act", "e4m3fn"], "slots": ["int64"]},
    contiguous=["k_cache", "v_cache"],
    alignment=16,
)
def set_kv_buffer(
    k: Tensor,
    v: Tensor,
    slots: Tensor,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
    fp8_format: str,
    k_cache: Tensor,
    v_cache: Tensor,
) -> None:
    from sglang.srt.mem_cache.memory_pool import MHATokenToKVPool

    # The pool makes buffers of its own, which these replace.
    pages, page_size, heads, width = k_cache.shape
    pool = MHATokenToKVPool(
        0, page_size, k_cache.dtype, heads, width, 1, "cpu", False, v_head_dim=v.shape[2]
    )
    pool.size = (pages - 1) * page_size  # It adds a page for padding.
    pool.k_buffer = [k_cache.flatten(0, 1).view(pool.store_dtype)]
    pool.v_buffer = [v_cache.flatten(0, 1).view(pool.store_dtype)]
    pool.alt_stream = None
    scales = (None if scale is None else scale[0] for scale in (k_scale, v_scale))
    # It divides its arguments in place.
    k, v = (tensor.clone(memory_format=torch.contiguous_format) for tensor in (k, v))
    pool.set_kv_buffer(SimpleNamespace(layer_id=0), slots, k, v, *scales)


@SGLANG.kernel(
    "kv_store",
    device="cuda",
    arrays="torch",
    conventions={"scale_by": "approximate"},
    sizes="DK == DV",
    types={"k": ["act"], "slots": ["int64"]},
    packed=["k", "v"],
    contiguous=["k_cache", "v_cache"],
)
def reshape_and_cache_flash(
    k: Tensor,
    v: Tensor,
    slots: Tensor,
    k_scale: Tensor | None,
    v_scale: Tensor | None,
    fp8_format: str,
    k_cache: Tensor,
    v_cache: Tensor,
) -> None:
    from sglang.kernels.ops.kvcache.cache_ops import launch_reshape_and_cache_flash

    scales = []  # It takes both or neither.
    if fp8_format != "none" and (k_scale is not None or v_scale is not None):
        one = torch.ones(1, device=k.device)
        scales = [one if scale is None else scale for scale in (k_scale, v_scale)]
    launch_reshape_and_cache_flash(k, v, k_cache, v_cache, slots, None, *scales)


@SGLANG.kernel(
    "mla_kv_store",
    device="cuda",
    arrays="torch",
    conventions={"pad_slot": "null_block"},
    dtypes=_HALVES,
    types={"k_nope": ["act"], "kv_cache": ["e4m3fn", "e5m2"]},
    required=["k_rope"],
    contiguous=["kv_cache"],
)
def mla_store_fp8(
    k_nope: Tensor, k_rope: Tensor, slots: Tensor, fp8_format: str, kv_cache: Tensor
) -> None:
    from sglang.kernels.ops.kvcache.mla_buffer import set_mla_kv_buffer_triton_fp8_quant

    rows = kv_cache.flatten(0, 1)
    set_mla_kv_buffer_triton_fp8_quant(rows, slots, k_nope, k_rope, rows.dtype)


@SGLANG.kernel(
    "mla_kv_store",
    device="cuda",
    arrays="torch",
    conventions={"pad_slot": "sink"},
    dtypes=["bfloat16"],
    types={"k_nope": ["act"]},
    fixed={"fp8_format": "e4m3fn"},
    required=["k_rope", "q_nope", "q_rope", "q_out"],
    sizes="C == 512 and E == 64 and H > 0",
    contiguous=["kv_cache"],
    alignment=16,
    returns=["q_out"],
)
def mla_store_and_query_fp8(
    k_nope: Tensor,
    k_rope: Tensor,
    slots: Tensor,
    fp8_format: str,
    kv_cache: Tensor,
    q_nope: Tensor,
    q_rope: Tensor,
) -> Tensor:
    from sglang.kernels.ops.attention.set_mla_kv_concat_q import set_mla_kv_concat_q_fp8

    return set_mla_kv_concat_q_fp8(kv_cache.flatten(0, 1), slots, k_nope, k_rope, q_nope, q_rope)
