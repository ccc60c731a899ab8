"""Adapters for released engines, a package each, and what they share.

    SGLANG = Engine("sglang", oldest="0.5.20", newest="1.0")

    @SGLANG.kernel("silu_and_mul", device="cuda", arrays="torch")
    def silu_and_mul(x):
        from sglang.some.module import silu_and_mul

        return silu_and_mul(x)

An adapter opens with its imports, in a `try` if releases differ. They are run when it is declared,
and if they fail the kernel is listed as not run.
"""

import ast
import contextlib
import importlib.metadata
import inspect
import logging
import os
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import tightlane
from tightlane import _op
from tightlane.engines._placeholders import Placeholder, stand_in

_ANY_VERSION = "TIGHTLANE_ANY_ENGINE_VERSION"


class EngineError(ImportError):
    """The engine is not installed, or not in a version that its adapters support."""


def _release(version: str) -> tuple[int, ...]:
    """The leading numbers: (0, 7, 8) for 0.7.8.post1."""
    numbers = re.match(r"\d+(\.\d+)*", version)
    return tuple(map(int, numbers[0].split("."))) if numbers else ()


def _opening_imports(function: Callable[..., Any]) -> ast.Module:
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(function))).body
    assert isinstance(definition, ast.FunctionDef)
    imports: list[ast.stmt] = []
    for statement in definition.body[1 if ast.get_docstring(definition) else 0 :]:
        first = statement.body[0] if isinstance(statement, ast.Try) else statement
        if not isinstance(first, ast.Import | ast.ImportFrom):
            break
        imports.append(statement)
    return ast.Module(imports, type_ignores=[])


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """An engine that is being imported warns of what its server would lack."""
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logging.disable(logging.NOTSET)


class Engine:
    """An installed engine, of a release from `oldest` up to those that begin with `newest`.

    `package` is its name in an import, and `distribution` its name for pip if that differs. It does
    not import the modules in `unused`: slow ones that no kernel needs.
    """

    def __init__(
        self,
        package: str,
        *,
        oldest: str,
        newest: str,
        distribution: str | None = None,
        unused: Sequence[str] = (),
    ) -> None:
        self.package = package
        distribution = distribution or package
        supported = f"the adapters support {oldest} to {newest}.x"
        try:
            self.version = importlib.metadata.version(distribution)
        except importlib.metadata.PackageNotFoundError:
            raise EngineError(
                f"{distribution} is not installed; {supported}. "
                f"Install one with: pip install --no-deps '{distribution}=={newest}.*'"
            ) from None
        self.release = _release(self.version)
        last = _release(newest)
        in_range = _release(oldest) <= self.release and self.release[: len(last)] <= last
        if not in_range and os.environ.get(_ANY_VERSION) != "1":
            raise EngineError(
                f"{distribution} {self.version} is not supported; {supported}. "
                f"To try them all the same, set {_ANY_VERSION}=1"
            )
        stand_in(package, unused)

    def kernel(
        self, op: str | tightlane.Op, **declaration: Any
    ) -> Callable[[Callable[..., Any]], tightlane.Kernel]:
        """`tightlane.kernel`, for a kernel named PACKAGE.FUNCTION that this release may lack."""

        def declare(function: Callable[..., Any]) -> tightlane.Kernel:
            keywords = {"name": f"{self.package}.{function.__name__}", **declaration}
            if keywords.get("device") == "cpu":
                keywords.setdefault("jit", False)  # Whatever else in the engine is compiled.
            steps = (function, keywords.get("setup"), keywords.get("plan"))
            for step in filter(None, () if _op.for_references_only else steps):
                if not keywords.get("unavailable") and (why := self._why_unavailable(step)):
                    keywords["unavailable"] = why
            return tightlane.kernel(op, **keywords)(function)

        return declare

    def _why_unavailable(self, function: Callable[..., Any]) -> str | None:
        imports = compile(_opening_imports(function), function.__code__.co_filename, "exec")
        imported: dict[str, Any] = {}
        try:
            with _quiet():
                exec(imports, dict(function.__globals__), imported)
        except Exception as error:
            # Python ends "cannot import name" with the module's path, in brackets.
            cause = re.sub(r" \(/.*\)$", "", str(error))
        else:
            absent = (value for value in imported.values() if isinstance(value, Placeholder))
            cause = next((value.missing for value in absent), "")
        return f"in {self.package} {self.version}: {cause}" if cause else None
