"""SGLang 1.0.1 caches a finite key as NaN, with a PyTorch whose FP8 cast does not saturate."""

from types import SimpleNamespace

import torch
from sglang.srt.mem_cache.memory_pool import MHATokenToKVPool

device = "cuda" if torch.cuda.is_available() else "cpu"
pool = MHATokenToKVPool(
    size=1,
    page_size=1,
    dtype=torch.float8_e4m3fn,
    head_num=1,
    head_dim=128,
    layer_num=1,
    device=device,
    enable_memory_saver=False,
)
key = torch.full((1, 1, 128), 512, dtype=torch.bfloat16, device=device)
pool.set_kv_buffer(SimpleNamespace(layer_id=0), torch.tensor([1], device=device), key, key)
cached = pool.get_key_buffer(0)[1, 0, 0].float().item()
assert cached == 448, f"512 is cached as {cached}, not 448, with PyTorch {torch.__version__}"
