"""SGLang 1.0.1's merge of two turns drops the new M-RoPE delta if the earlier turn has none."""

import torch
from sglang.srt.managers.req_types import MultimodalInputs

inputs = MultimodalInputs(mm_items=[])
inputs.merge(MultimodalInputs(mm_items=[], mrope_position_delta=torch.tensor([[-2]])))
assert inputs.mrope_position_delta is not None, "the new turn's delta of -2 is lost"
