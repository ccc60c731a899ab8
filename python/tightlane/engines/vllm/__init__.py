"""The Python kernels of vLLM: `tightlane check --engine vllm`."""

# ruff: noqa: F403

from tightlane.engines.vllm.attention import *
from tightlane.engines.vllm.layers import *
from tightlane.engines.vllm.sampling import *
from tightlane.engines.vllm.state import *
