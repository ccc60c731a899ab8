"""vLLM 0.36.0's DFlash2 walk does not go on from the candidate that it took on a NaN row."""

import torch
from vllm.v1.worker.gpu.spec_decode.dflash2.speculator import CandidateSampler

torch.set_default_device("cuda")
K = 16
candidates = torch.arange(K).repeat(1, 2, 1)
scores = torch.full((1, 2, K, K), torch.nan)
scores[0, 1] = torch.arange(K)[:, None]  # Row i of the second step holds i.
tokens, zeros = torch.zeros(1, 2, dtype=torch.int64), torch.zeros(2, dtype=torch.int64)
sampler = CandidateSampler(1, 2, K, scores.device)
sampler.sample(candidates, scores, 1, zeros + 1, zeros, torch.zeros(1), zeros, tokens, None, False)
taken, rows_read = tokens[0, 0].item(), sampler.scores[0, 1].unique().int().tolist()
assert rows_read == [taken], f"it takes candidate {taken}, and then reads from rows {rows_read}"
