"""How SGLang places an encoder's rows in a prompt, and keeps their rotary positions."""

from unittest import mock

import torch
from torch import Tensor

from tightlane.engines.sglang.release import SGLANG


@SGLANG.kernel(
    "embed_scatter", device="cpu", arrays="torch", conventions={"length_mismatch": "crop"}
)
def place_embeddings(mm_embeds: Tensor, is_multimodal: Tensor, inputs_embeds: Tensor) -> None:
    from sglang.srt.managers import mm_schedule, mm_utils

    placeholders = int(is_multimodal.sum())
    if placeholders == 0:  # The engine then asks for no rows.
        return
    # There is no server, whose settings only choose the words of a warning here.
    with mock.patch.object(mm_schedule, "get_schedule"):
        rows = mm_schedule._adjust_embedding_length(mm_embeds, placeholders, mock.Mock())
    mm_utils._scatter_mm_embedding(inputs_embeds, is_multimodal, rows.flatten(0, -2))


@SGLANG.kernel("mrope_merge", device="cpu", arrays="torch")
def merge_mrope(
    positions: Tensor,
    other_positions: Tensor,
    delta: Tensor,
    other_delta: Tensor,
    delta_cache: Tensor,
    cache_valid: Tensor,
    seq_lens: Tensor,
    positions_out: Tensor,
    delta_out: Tensor,
    decode_positions: Tensor,
) -> None:
    try:
        from sglang.srt.managers.req_types import MultimodalInputs
    except ImportError:
        from sglang.srt.managers.schedule_batch import MultimodalInputs
    from sglang.srt.model_executor.forward_batch_info import ForwardBatch

    def turn(table: Tensor, deltas: Tensor) -> MultimodalInputs:
        return MultimodalInputs(
            mm_items=[],
            mrope_positions=table if table.numel() else None,
            mrope_position_delta=deltas[:, None] if len(deltas) else None,
        )

    def decode(length: int) -> Tensor:
        table = inputs.mrope_positions
        if inputs.mrope_position_delta is None and (table is None or table.shape[1] < length):
            return torch.tensor(length - 1)  # As for a prompt of text.
        return object.__new__(ForwardBatch)._expand_mrope_from_input(inputs, length)[:, -1]

    inputs = turn(positions, delta)
    if cache_valid:  # An earlier decode stores its own value, in place of `delta_cache`.
        decode(positions.shape[1] + 1)
    inputs.merge(turn(other_positions, other_delta))

    cache_valid[0] = inputs.mrope_position_delta_repeated_cache is not None
    if inputs.mrope_positions is not None:
        positions_out.copy_(inputs.mrope_positions)
    if inputs.mrope_position_delta is not None:
        delta_out.copy_(inputs.mrope_position_delta[:, 0])
    for index, length in enumerate(seq_lens.tolist()):
        decode_positions[:, index] = decode(length)
