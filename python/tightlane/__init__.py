"""A conformance and fuzz harness for the GPU kernels that serve language models."""

from tightlane._kernel import DeclarationError, Kernel, Unsupported, kernel

__all__ = ["DeclarationError", "Kernel", "Unsupported", "kernel"]
