"""The installed FlashInfer."""

import functools
from typing import Any

from tightlane.engines import Engine

FLASHINFER = Engine("flashinfer", oldest="0.7.8", newest="0.7", distribution="flashinfer-python")
gpu_kernel = functools.partial(FLASHINFER.kernel, device="cuda", arrays="torch")

# What its CUDA kernels dispatch on, and what those that load 16 bytes at a time rely on.
HALF = ["bfloat16", "float16"]
VECTORISED: dict[str, Any] = {"dtypes": HALF, "alignment": 16}
