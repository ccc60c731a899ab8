"""SGLang's penalisers: an object a penalty before 1.0, and one pool of counts since."""

from types import SimpleNamespace
from unittest import mock

import torch
from torch import Tensor

from tightlane.engines.sglang.release import SGLANG

_COUNTING = {"device": "cpu", "arrays": "torch", "conventions": {"pad_slot": "none"}}


@SGLANG.kernel("penalty_update", **_COUNTING)
def penalizers_count(
    accepted_tokens: Tensor,
    accept_lens: Tensor,
    slots: Tensor,
    token_counts: Tensor,
    num_generated: Tensor,
) -> None:
    from sglang.srt.sampling.penaltylib import (
        BatchedFrequencyPenalizer,
        BatchedMinNewTokensPenalizer,
        BatchedPenalizerOrchestrator,
    )

    # With a frequency penalty of 1, the penalties are the counts.
    request = SimpleNamespace(
        sampling_params=SimpleNamespace(frequency_penalty=1, min_new_tokens=1, stop_token_ids={0}),
        tokenizer=SimpleNamespace(additional_stop_token_ids=None, eos_token_id=None),
        eos_token_ids=None,
    )
    batch = mock.Mock(reqs=[request], device="cpu")
    kinds = (BatchedFrequencyPenalizer, BatchedMinNewTokensPenalizer)
    for tokens, length, slot in zip(accepted_tokens, accept_lens, slots, strict=True):
        orchestrator = BatchedPenalizerOrchestrator(token_counts.shape[1], batch, set(kinds))
        for token in tokens[:length].long():
            orchestrator.cumulate_output_tokens(token[None])
        frequency, minimum = (orchestrator.penalizers[kind] for kind in kinds)
        token_counts[slot] += frequency.cumulated_frequency_penalties[0].int()
        num_generated[slot] += minimum.len_output_tokens[0, 0]


@SGLANG.kernel("penalty_update", **_COUNTING)
def penalty_pool_count(
    accepted_tokens: Tensor,
    accept_lens: Tensor,
    slots: Tensor,
    token_counts: Tensor,
    num_generated: Tensor,
) -> None:
    from sglang.srt.sampling.penalties import PenaltyStatePool

    pool = PenaltyStatePool(token_counts.shape[1], "cpu")
    pool.num_indices = len(token_counts)
    pool.tables = pool.tables._replace(
        counts=token_counts,
        lens=num_generated,
        stop_token_ids=torch.empty(len(token_counts), 0),
    )
    accepted = torch.arange(accepted_tokens.shape[1]) < accept_lens[:, None]
    pool.accumulate(torch.arange(len(slots)), slots.long(), accepted_tokens, accepted)


@SGLANG.kernel(
    "logits_to_probs",
    device="cpu",
    arrays="torch",
    jit=True,
    required=["token_counts"],
)
def penalty_pool_apply(
    logits: Tensor,
    temperature: Tensor,
    logit_bias: Tensor | None,
    token_counts: Tensor,
    repetition_penalty: Tensor | None,
    frequency_penalty: Tensor | None,
    presence_penalty: Tensor | None,
    stop_token_ids: Tensor | None,
    num_generated: Tensor | None,
    min_new_tokens: Tensor | None,
) -> Tensor:
    from sglang.kernels.ops.sampling import softmax
    from sglang.srt.sampling.penalties import _compute_logit_penalties, apply_scaling_penalties

    vocabulary = logits.shape[1]
    if stop_token_ids is not None:
        inside = (stop_token_ids >= 0) & (stop_token_ids < vocabulary)
        stop_token_ids = torch.where(inside, stop_token_ids, vocabulary).long()
    settings = (frequency_penalty, presence_penalty, repetition_penalty, min_new_tokens)
    columns = (None if setting is None else setting[:, None] for setting in settings)
    additive, scaling = _compute_logit_penalties(
        token_counts, num_generated, *columns, stop_token_ids
    )
    logits = logits.float() + (0 if additive is None else additive)
    if scaling is not None:
        apply_scaling_penalties(logits, scaling)
    if logit_bias is not None:
        logits += logit_bias
    greedy = torch.zeros_like(logits).scatter_(1, logits.argmax(1, keepdim=True), 1)
    return torch.where(temperature[:, None] < 1e-6, greedy, softmax(logits, temperature[:, None]))
