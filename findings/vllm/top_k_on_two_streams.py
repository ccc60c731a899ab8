"""vLLM 0.36.0's top-k filter has one workspace a device, which calls on two streams share."""

import torch
from vllm.v1.sample.ops.topk_topp_triton import apply_top_k_top_p_triton

torch.set_default_device("cuda")
torch.manual_seed(0)
batches = [torch.randn(8, 4096), torch.randn(8, 4096)]
k = torch.full((8,), 5, dtype=torch.int32)
in_turn = [apply_top_k_top_p_triton(logits.clone(), k, None) for logits in batches]
streams = [torch.cuda.Stream(), torch.cuda.Stream()]

for _ in range(20):
    at_once = [logits.clone() for logits in batches]
    torch.cuda._sleep(20_000_000)  # Both streams then start together.
    for stream, logits in zip(streams, at_once, strict=True):
        stream.wait_stream(torch.cuda.default_stream())
        with torch.cuda.stream(stream):
            apply_top_k_top_p_triton(logits, k, None)
    torch.cuda.synchronize()
    assert all(map(torch.equal, at_once, in_turn)), "calls that overlap keep other tokens"
