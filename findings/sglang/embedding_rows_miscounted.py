"""SGLang 1.0.1 counts only the first axis of an encoder's [images, rows, width] result."""

import logging

import torch
from sglang.srt.managers.mm_schedule import _adjust_embedding_length

one_image_of_two_rows = torch.zeros(1, 2, 8)
# This raises "Insufficient multimodal embedding length", though there is a row for each token.
_adjust_embedding_length(one_image_of_two_rows, 2, logging.getLogger())
