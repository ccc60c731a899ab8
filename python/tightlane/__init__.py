"""A conformance and fuzz harness for the GPU kernels that serve language models."""

from tightlane._checking import check, fuzz, replay
from tightlane._kernel import DeclarationError, Kernel, Unsupported, kernel
from tightlane._live import capture, capturing, reference
from tightlane._op import Op, erf, op, round_to, top_k, tracked
from tightlane._program import Error
from tightlane._results import Finding, Results

__all__ = [
    "DeclarationError",
    "Error",
    "Finding",
    "Kernel",
    "Op",
    "Results",
    "Unsupported",
    "capture",
    "capturing",
    "check",
    "erf",
    "fuzz",
    "kernel",
    "op",
    "reference",
    "replay",
    "round_to",
    "top_k",
    "tracked",
]
