"""vLLM 0.36.0's Triton decode reads the wrong KV head where 24 query heads share one."""

import torch
from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd

torch.set_default_device("cuda")
HEADS, KV_HEADS, WIDTH = 48, 2, 64
q = torch.zeros(1, HEADS, WIDTH, dtype=torch.bfloat16)
keys, values = q.new_zeros(1, 16, KV_HEADS, WIDTH), q.new_zeros(1, 16, KV_HEADS, WIDTH)
values[:, :, 1] = 1
out, lse, parts = torch.zeros_like(q), torch.zeros(1, HEADS), torch.zeros(1, HEADS, 1, WIDTH + 1)
table, lengths = torch.zeros(1, 1, dtype=torch.int32), torch.ones(1, dtype=torch.int32)
decode_attention_fwd(q, keys, values, out, lse, table, lengths, parts, 1, 1.0, 16)
wrong = (out[0, :, 0] != torch.arange(HEADS) // 24).nonzero().flatten().tolist()
assert not wrong, f"heads {wrong} get the other KV head's values"
