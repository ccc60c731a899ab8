"""The decorator that declares a kernel."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, TypedDict, Unpack, get_args

if TYPE_CHECKING:
    from tightlane._op import Op

Function = Callable[..., Any]
Device = Literal["cpu", "cuda", "any"]
Arrays = Literal["numpy", "torch"]


class Unsupported(Exception):
    """A kernel raises this, before it writes anything, to refuse a call."""


class DeclarationError(ValueError):
    """A kernel is declared in a way that cannot work."""


class Declaration(TypedDict, total=False):
    """What a kernel says of itself; see docs/declarations.md."""

    conventions: Mapping[str, str]
    precision: Mapping[str, Any]
    dtypes: Sequence[Any]
    types: Mapping[str, Sequence[Any]]
    required: Sequence[str]
    fixed: Mapping[str, bool | int | float | str]
    aliased: Mapping[str, str]
    contiguous: bool | Sequence[str]
    packed: bool | Sequence[str]
    alignment: int | Mapping[str, int]
    sizes: str
    deploy: str
    workspace_zeroed: Literal["never", "once", "each_call"]
    capturable: bool
    synchronizes: bool
    jit: bool
    unavailable: str
    script: str
    validates: bool
    deterministic: bool
    batch_invariant: bool


@dataclass(eq=False)
class Kernel:
    """A function with its declaration. Calling it calls the function."""

    function: Function
    op: str
    name: str
    device: Device
    arrays: Arrays
    returns: Sequence[str | None] | None = None
    refuses: tuple[type[Exception], ...] = ()
    setup: Function | None = None
    plan: Function | None = None
    workspace_bytes: int | Callable[..., int] | None = None
    declaration: Declaration = field(default_factory=Declaration)
    own_op: "Op | None" = None  # Held so that a pickled kernel brings its op along.

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.function(*arguments, **keywords)


def require_one_of(value: object, valid: Iterable[str], what: str) -> None:
    """Raises a DeclarationError that offers the nearest valid name."""
    valid = list(valid)
    if value not in valid:
        from tightlane._native import suggestion

        raise DeclarationError(f"`{value}` is not {what}{suggestion(str(value), valid)}")


def kernel(
    op: "str | Op",
    *,
    name: str | None = None,
    device: Device | None = None,
    arrays: Arrays | None = None,
    returns: str | Sequence[str | None] | None = None,
    refuses: type[Exception] | Iterable[type[Exception]] = (),
    setup: Function | None = None,
    plan: Function | None = None,
    workspace_bytes: int | Callable[..., int] | None = None,
    **declaration: Unpack[Declaration],
) -> Callable[[Function], Kernel]:
    """Declares a function as a kernel of an op; see docs/python.md.

    The function receives the arguments that it names. Outputs that it does not name, it returns.
    """
    from tightlane._op import DECLARED

    if callable(op):
        raise DeclarationError('the decorator needs an op, as in @tightlane.kernel("rms_norm")')
    own_op = DECLARED.get(op) if isinstance(op, str) else op
    op_name = op if isinstance(op, str) else op.name
    device = device or ("cuda" if arrays == "torch" else "cpu")
    arrays = arrays or ("numpy" if device == "cpu" else "torch")
    require_one_of(device, get_args(Device), "a device")
    require_one_of(arrays, get_args(Arrays), "a kind of arrays")
    if arrays == "numpy" and device != "cpu":
        raise DeclarationError(f'NumPy arrays need device="cpu", not "{device}"')
    for keyword in declaration:
        require_one_of(
            keyword, [*Declaration.__annotations__, *(kernel.__kwdefaults__ or ())], "a keyword"
        )

    for keyword in ("sizes", "deploy"):
        if not isinstance(declaration.get(keyword, ""), str):
            raise DeclarationError(f'`{keyword}` needs a formula as text, such as "D % 8 == 0"')

    refuses = (refuses,) if isinstance(refuses, type) else tuple(refuses)
    if not all(isinstance(each, type) and issubclass(each, Exception) for each in refuses):
        raise DeclarationError("`refuses` needs exception types, such as ValueError")
    if not all(step is None or callable(step) for step in (setup, plan)):
        raise DeclarationError("`setup` and `plan` need functions")

    def declare(function: Function) -> Kernel:
        return Kernel(
            function,
            op_name,
            name or getattr(function, "__name__", type(function).__name__),
            device,
            arrays,
            [returns] if isinstance(returns, str) else returns,
            refuses,
            setup,
            plan,
            workspace_bytes,
            declaration,
            own_op,
        )

    return declare
