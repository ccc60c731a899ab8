"""The decorator that declares an op, and what its reference uses beside NumPy."""

import inspect
from collections.abc import Callable
from typing import Any

from tightlane._kernel import DeclarationError, Function, require_one_of

DECLARED: dict[str, "Op"] = {}
for_references_only = False  # In such a worker no kernel runs, so a source need prepare none.


class Op:
    """A declaration with its reference. A kernel names it, or its name, as its op."""

    def __init__(self, name: str, declaration: str, reference: Function) -> None:
        from tightlane import _native

        self.name = name
        self.declaration = declaration
        self.reference = reference
        try:
            given = _native.declare_op(name, declaration)
        except RuntimeError as mistake:
            raise DeclarationError(str(mistake)) from None
        parameters = _native.parameters(name)
        self.named = inspect.signature(reference).parameters
        for named in self.named.values():
            if named.name not in given and any(each.name == named.name for each in parameters):
                raise DeclarationError(
                    f"the reference of op {name} is not given {named.name}: "
                    "it sees one request's own rows and slots"
                )
            word = str(named) if str(named).startswith("*") else named.name
            require_one_of(word, given, f"an argument that the reference of op {name} can take")
        self.pure_outputs = [each.name for each in parameters if each.is_output]
        self.returned = [each for each in self.pure_outputs if each not in self.named]
        DECLARED[name] = self

    def __reduce__(self) -> tuple[Any, ...]:
        return Op, (self.name, self.declaration, self.reference)


def op(declaration: str, *, name: str | None = None) -> Callable[[Function], Op]:
    """Declares an op, whose reference is the decorated function; see docs/own-ops.md.

    The function sees one request. It receives the arguments that it names, and returns the outputs
    that it does not name.
    """
    if not isinstance(declaration, str):
        raise DeclarationError('the decorator needs a declaration, as in @tightlane.op("""...""")')
    return lambda reference: Op(name or reference.__name__, declaration, reference)


def tracked(values: Any) -> Any:
    """Makes constants or integers a tracked array, so that what is made of them has a bound."""
    from tightlane._tracked import track

    return track(values)


def round_to(values: Any, dtype: str, *, optional: bool = False) -> Any:
    """Rounds to a float dtype, to "act", or to the dtype of the tensor argument of that name.

    If it is `optional`, a kernel may skip it, or round a multiple of the number instead.
    """
    from tightlane._tracked import rounded

    return rounded(values, dtype, optional)


def erf(values: Any) -> Any:
    from tightlane._tracked import apply

    return apply("erf", values)


def top_k(values: Any, k: int) -> Any:
    """The positions of the `k` largest along the last axis, the largest first."""
    from tightlane._numpy_functions import largest

    return largest(values, k)
