"""FlashInfer 0.7.8's merges put all of a token's heads in one block, of at most 1,024 threads."""

import flashinfer
import torch

torch.set_default_device("cuda")
out, lse = torch.ones(4, 128, 128, dtype=torch.bfloat16), torch.zeros(4, 128)
# This raises "MergeState kernel launch failed". With 64 heads it does not.
flashinfer.merge_state(out, lse, out, lse)
