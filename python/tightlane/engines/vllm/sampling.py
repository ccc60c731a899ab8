"""The Triton kernels of vLLM's sampler, and the walk of its DFlash2 drafts."""

import torch
from torch import Tensor

from tightlane.engines.vllm.release import gpu_kernel


def _packed_bits(mask: Tensor) -> Tensor:
    words = torch.nn.functional.pad(mask, (0, -mask.shape[1] % 32)).unflatten(1, (-1, 32))
    return (words.long() << torch.arange(32, device=mask.device)).sum(2).int()


@gpu_kernel(
    "logits_to_probs",
    conventions={"logit_order": "vllm"},
    required=[
        "token_counts",
        "prompt_mask",
        "repetition_penalty",
        "frequency_penalty",
        "presence_penalty",
    ],
)
def penalties(
    logits: Tensor,
    temperature: Tensor,
    token_counts: Tensor,
    prompt_mask: Tensor,
    repetition_penalty: Tensor,
    frequency_penalty: Tensor,
    presence_penalty: Tensor,
) -> Tensor:
    from vllm.v1.worker.gpu.sample.gumbel import apply_temperature
    from vllm.v1.worker.gpu.sample.penalties import apply_penalties

    logits = logits.to(torch.float32, copy=True, memory_format=torch.contiguous_format)
    requests = torch.arange(len(logits), dtype=torch.int32, device=logits.device)
    no_drafts = torch.zeros_like(requests)
    strengths = (repetition_penalty, frequency_penalty, presence_penalty)
    apply_penalties(
        logits, requests, no_drafts, no_drafts, *strengths, _packed_bits(prompt_mask), token_counts
    )
    greedy = temperature < 1e-6
    apply_temperature(logits, requests, temperature.masked_fill(greedy, 0))
    best = torch.zeros_like(logits).scatter_(1, logits.argmax(1, keepdim=True), 1)
    return torch.where(greedy[:, None], best, logits.softmax(1))


@gpu_kernel(
    "sample",
    conventions={"filter_order": "min_p_first", "filter_ties": "any", "rng": "internal"},
    required=["rng_state"],
)
def sample(
    probs: Tensor,
    top_k: Tensor | None,
    top_p: Tensor | None,
    min_p: Tensor | None,
    rng_state: Tensor,
    filtered_probs: Tensor | None,
) -> Tensor:
    from vllm.v1.sample.ops.topk_topp_triton import apply_top_k_top_p_triton
    from vllm.v1.worker.gpu.sample.gumbel import gumbel_sample
    from vllm.v1.worker.gpu.sample.min_p import apply_min_p

    count, vocabulary = probs.shape
    logits = probs.log().contiguous()
    requests = torch.arange(count, dtype=torch.int32, device=probs.device)
    if min_p is not None:
        apply_min_p(logits, requests, min_p)
    if top_k is not None:
        top_k = top_k.masked_fill(top_k < 0, vocabulary).clamp(max=vocabulary)
    logits = apply_top_k_top_p_triton(logits, top_k, top_p)
    if filtered_probs is not None:
        kept = probs.masked_fill(logits.isneginf(), 0)
        filtered_probs.copy_(kept / kept.sum(1, keepdim=True))
    seeds, positions = rng_state[0] + requests.long(), rng_state[1].expand(count)
    temperature = probs.new_ones(count)
    return gumbel_sample(
        logits, requests, temperature, seeds, positions, apply_temperature=False, is_drafting=False
    ).int()


def _seeds(greedy: Tensor) -> Tensor:
    return torch.empty(len(greedy), dtype=torch.int64, device=greedy.device)


def _reseed(state: Tensor) -> None:
    state.random_()


@gpu_kernel(
    "selector_walk",
    setup=_seeds,
    plan=_reseed,
    conventions={"rng": "internal", "nan_row": "in_range"},
    contiguous=True,
)
def selector_walk(
    state: Tensor,
    scores: Tensor,
    candidate_ids: Tensor,
    temperature: Tensor,
    greedy: Tensor,
    tokens: Tensor,
) -> None:
    """Launched directly, since its wrapper also keeps a cache of whole vocabularies."""
    from vllm.triton_utils import triton
    from vllm.v1.worker.gpu.spec_decode.dflash2.speculator import _selector_walk_kernel

    count, steps, candidates = candidate_ids.shape
    requests = torch.arange(count, device=scores.device).repeat_interleave(steps)
    positions = torch.arange(1, steps + 1, device=scores.device).repeat(count)
    _selector_walk_kernel[(count,)](
        scores,
        candidate_ids,
        positions,
        requests,
        temperature.masked_fill(greedy, 0),
        state,
        tokens,
        torch.empty(candidate_ids.shape, device=scores.device),
        num_steps=steps,
        top_k=candidates,
        BLOCK_K=triton.next_power_of_2(candidates),
        SAMPLE_PROBABILISTIC=True,
        USE_FP64=False,
        num_warps=1,
    )
