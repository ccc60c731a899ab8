"""The installed vLLM."""

import functools

from tightlane.engines import Engine

VLLM = Engine("vllm", oldest="0.36.0", newest="0.36", unused=["transformers", "torchvision"])
gpu_kernel = functools.partial(VLLM.kernel, device="cuda", arrays="torch")
