"""vLLM 0.36.0's DFlash2 walk takes a padding lane on a NaN row if top_k is no power of 2."""

import torch
from vllm.v1.worker.gpu.spec_decode.dflash2.speculator import CandidateSampler

torch.set_default_device("cuda")
K = 3
candidates = torch.tensor([[[10, 11, 12]], [[20, 21, 22]]])
scores = torch.zeros(2, 1, K, K)
scores[0] = torch.nan
tokens = torch.zeros(2, 1, dtype=torch.int64)
CandidateSampler(2, 1, K, scores.device).sample(
    candidates,
    scores,
    num_reqs=2,
    sample_pos=torch.ones(2, dtype=torch.int64),
    idx_mapping=torch.arange(2),
    temperature=torch.zeros(2),
    seeds=torch.zeros(2, dtype=torch.int64),
    draft_tokens=tokens,
    draft_logits=None,
    use_fp64=False,
)
assert tokens[0].item() in (10, 11, 12), f"request 0 drafts {tokens[0].item()}, from request 1"
