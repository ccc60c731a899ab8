"""The installed SGLang."""

from tightlane.engines import Engine

SGLANG = Engine("sglang", oldest="0.5.20", newest="1.0", unused=["transformers", "torchvision"])
