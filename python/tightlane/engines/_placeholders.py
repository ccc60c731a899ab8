"""Lets an engine's modules be imported without the packages that its kernels do not use.

A module that holds a kernel often imports the whole server: web frameworks, tokenizers, compiled
extensions. Where such an import fails and would take the module with it, the module gets a
placeholder. Once importing is over, calling one raises, so none takes part in a result. With every
dependency installed, nothing fails and there are no placeholders but those of `unused`.
"""

import builtins
import dis
import inspect
import sys
import types
from collections.abc import Iterator, Sequence
from typing import Any

from tightlane import Unsupported


class MissingDependencyError(ModuleNotFoundError, Unsupported):
    """An engine's code used something that could not be imported: a refusal, not a fault."""


def _importing() -> bool:
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "_load_unlocked":
        frame = frame.f_back
    return frame is not None


class Placeholder(type):
    """A name that a module's body may derive from, decorate with, index or call, but not test."""

    missing: str

    def __getattr__(cls, name: str) -> Any:
        # A class of the engine's that only derives from a placeholder invents no attributes.
        if name.startswith("__") or "missing" not in vars(cls):
            raise AttributeError(name)
        return cls()

    def __call__(cls, *arguments: Any, **keywords: Any) -> Any:
        if not _importing():
            raise MissingDependencyError(cls.missing)
        return _placeholder(cls.__name__, cls.missing)

    def __getitem__(cls, key: Any) -> Any:
        return cls()

    def __iter__(cls) -> Iterator[Any]:
        raise MissingDependencyError(cls.missing)

    def __bool__(cls) -> bool:
        raise MissingDependencyError(cls.missing)


def _placeholder(name: str, missing: str) -> Placeholder:
    return Placeholder(name, (), {"missing": missing, "__init_subclass__": lambda cls, **_: None})


def _placeholder_module(name: str, missing: str) -> types.ModuleType:
    def attribute(name: str) -> Placeholder:
        if name.startswith("__"):
            raise AttributeError(name)
        return _placeholder(name, missing)

    module = types.ModuleType(name)
    vars(module)["__getattr__"] = attribute
    return module


def _is_guarded(frame: types.FrameType) -> bool:
    """Whether the statement lies in a `try`, where the engine has its own answer to a failure."""
    entries = dis.Bytecode(frame.f_code).exception_entries  # type: ignore[attr-defined]
    return any(entry.start <= frame.f_lasti < entry.end for entry in entries)


def stand_in(package: str, unused: Sequence[str] = ()) -> None:
    """From now on the modules of `package` get placeholders, and find those in `unused` missing."""
    real_import = builtins.__import__
    unused_prefixes = tuple(f"{name}." for name in unused)

    def import_or_stand_in(
        name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> Any:
        importer = (globals or {}).get("__name__") or ""
        if importer.partition(".")[0] != package:
            return real_import(name, globals, locals, fromlist, level)
        try:
            if level == 0 and f"{name}.".startswith(unused_prefixes):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return real_import(name, globals, locals, fromlist, level)
        except Exception as error:
            missing = f"{importer} cannot import {name}: {error}"
            in_module_body = locals is globals
            if in_module_body and not _is_guarded(sys._getframe(1)):
                return _placeholder_module(name, missing)
            if isinstance(error, ModuleNotFoundError):
                raise MissingDependencyError(missing, name=error.name) from error
            raise

    builtins.__import__ = import_or_stand_in
