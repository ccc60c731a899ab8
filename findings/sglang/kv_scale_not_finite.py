"""SGLang 1.0.1 loads an infinite KV scale, and silently replaces a NaN one."""

import torch
from sglang.srt.layers.quantization.kv_cache import BaseKVCacheMethod

accepted = []
for scales in [(torch.inf, 1.0), (0.5, torch.nan)]:
    layer = torch.nn.Module()
    method = BaseKVCacheMethod(quant_config=None)
    method.create_weights(layer)
    layer.k_scale.fill_(scales[0])
    layer.v_scale.fill_(scales[1])
    try:
        method.process_weights_after_loading(layer)
    except ValueError:
        continue
    accepted.append(f"{scales} is loaded as {layer.k_scale_float, layer.v_scale_float}")
assert not accepted, "; ".join(accepted)
