"""SGLang's admission of a request, its sampler, and DFlash2's selector."""

import torch
from torch import Tensor

from tightlane.engines.sglang.release import SGLANG


@SGLANG.kernel(
    "validate_sampling_params", device="cpu", arrays="torch", conventions={"param_bounds": "sglang"}
)
def verify_sampling_params(
    vocab_size: int,
    temperature: Tensor,
    top_p: Tensor,
    top_k: Tensor,
    min_p: Tensor,
    frequency_penalty: Tensor,
    presence_penalty: Tensor,
    repetition_penalty: Tensor,
    min_new_tokens: Tensor,
    max_new_tokens: Tensor,
    bias_indptr: Tensor,
    bias_token_ids: Tensor,
    bias_values: Tensor,
    status: Tensor,
) -> None:
    from sglang.srt.sampling.sampling_params import SamplingParams

    for request in range(len(status)):
        biases = slice(*bias_indptr[request : request + 2].tolist())
        # A request's biases arrive as JSON. Leading spaces keep the repeats of a token apart.
        keys = (" " * n + str(token) for n, token in enumerate(bias_token_ids[biases].tolist()))
        try:
            SamplingParams(
                temperature=temperature[request].item(),
                top_p=top_p[request].item(),
                top_k=top_k[request].item(),
                min_p=min_p[request].item(),
                frequency_penalty=frequency_penalty[request].item(),
                presence_penalty=presence_penalty[request].item(),
                repetition_penalty=repetition_penalty[request].item(),
                min_new_tokens=min_new_tokens[request].item(),
                max_new_tokens=max_new_tokens[request].item(),
                logit_bias=dict(zip(keys, bias_values[biases].tolist(), strict=True)),
            ).verify(vocab_size)
            status[request] = 0
        except ValueError:
            status[request] = 1


@SGLANG.kernel(
    "sample",
    device="cpu",
    arrays="torch",
    conventions={"rng": "internal", "filter_ties": "any"},
    required=["top_k", "top_p", "rng_state"],
)
def sample_torch(
    probs: Tensor, top_k: Tensor, top_p: Tensor, min_p: Tensor | None, rng_state: Tensor
) -> Tensor:
    from sglang.srt.layers.sampler import top_k_top_p_min_p_sampling_from_probs_torch
    from sglang.srt.sampling.sampling_params import TOP_K_ALL

    torch.default_generator.manual_seed(hash(tuple(rng_state.tolist())))
    top_k = torch.where(top_k == -1, TOP_K_ALL, top_k)
    return top_k_top_p_min_p_sampling_from_probs_torch(
        probs, top_k, top_p, min_p, min_p is not None, None, None
    )


@SGLANG.kernel(
    "selector_walk", device="cuda", arrays="torch", sizes="pow2(K)", returns=["tokens", "probs"]
)
def selector_walk(
    scores: Tensor, candidate_ids: Tensor, temperature: Tensor, greedy: Tensor, uniforms: Tensor
) -> tuple[Tensor, Tensor]:
    from sglang.kernels.ops.speculative.dflash import selector_walk_triton

    return selector_walk_triton(
        candidate_ids=candidate_ids,
        scores=scores,
        uniforms=uniforms,
        temperatures=temperature,
        greedy_mask=greedy,
    )
