"""vLLM 0.36.0's Triton decode sums q . k in 16 bits where each KV head has one query head."""

import torch
from vllm.v1.attention.ops.triton_decode_attention import decode_attention_fwd

torch.set_default_device("cuda")
torch.manual_seed(0)
query = torch.randn(1, 1, 576, dtype=torch.bfloat16)
cache = torch.randn(4, 16, 1, 576, dtype=torch.bfloat16)
exact = (cache.view(64, 576).double() @ query.view(576).double() * 0.135).logsumexp(0)


def lse_error(heads):
    q = query.repeat(1, heads, 1)
    out, lse = q.new_zeros(1, heads, 512), torch.zeros(1, heads)
    table = torch.arange(4, dtype=torch.int32)[None]
    lengths, parts = table.new_tensor([64]), torch.zeros(1, heads, 1, 513)
    decode_attention_fwd(
        q, cache, cache[..., :512], out, lse, table, lengths, parts, 1, 0.135, 16, is_mla=True
    )
    return (lse[0, 0] - exact).abs().item()


alone, beside_another = lse_error(1), lse_error(2)
assert alone < 1e-3, f"a head's lse is off by {alone:.1e}, and by {beside_another:.1e} in a group"
