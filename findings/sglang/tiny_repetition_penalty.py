"""SGLang 1.0.1 admits a repetition penalty that turns a request's probabilities into NaN."""

import torch
from sglang.kernels.ops.sampling import softmax
from sglang.srt.sampling.penalties import apply_scaling_penalties
from sglang.srt.sampling.sampling_params import SamplingParams

params = SamplingParams(repetition_penalty=1e-40)
params.verify(vocab_size=2)

logits = torch.tensor([[1.0, 0.0]])
# Token 0 has been generated before.
apply_scaling_penalties(logits, torch.tensor([[params.repetition_penalty, 1.0]]))
probs = softmax(logits, torch.tensor([[params.temperature]]))
assert probs.isfinite().all(), f"an admitted request has logits {logits} and probs {probs}"
