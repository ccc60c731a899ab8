"""Writes the source that defines some values without Tightlane, cut from the files that have them.

A global comes with the statements that make it. A closure's variables, and the globals of a
notebook, have none to cut, so they are written as values.
"""

import ast
import builtins
import functools
import graphlib
import importlib.util
import inspect
import math
import os
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from tightlane._kernel import Kernel, Unsupported
from tightlane._statements import (
    Edit,
    SourceFile,
    bound_name,
    globals_read_by,
    names_in,
    root_of,
    source_file,
)

Namespace = dict[str, Any]


class CannotCut(Exception):
    """Its text ends the sentence "There is no script, because ..."."""


def innermost(value: Any) -> Any:
    """The function that a decorator, Triton's included, was given."""
    value = inspect.unwrap(value)
    while is_triton_function(value):
        value = value.fn
    return value


def is_triton_function(value: Any) -> bool:
    return type(value).__module__.startswith("triton.runtime") and "fn" in dir(value)


def is_installed(file: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts)


def _module_name(value: Any) -> str:
    if isinstance(value, functools.partial):
        return _module_name(value.func)
    if isinstance(value, ModuleType):
        return value.__name__
    return (value if isinstance(value, type | FunctionType) else type(value)).__module__ or ""


def _is_ours(value: Any) -> bool:
    return _module_name(value).partition(".")[0] == "tightlane"


def _must_be_cut(namespace: Namespace) -> bool:
    """Whether importing the module would take Tightlane, or run a program."""
    name = namespace.get("__name__", "__main__")
    is_own = name == "__main__" or name.partition(".")[0] == "tightlane"
    return is_own or any(map(_is_ours, list(namespace.values())))


class Cutter:
    def __init__(self) -> None:
        self.values: dict[str, Any] = {}  # Each name that the source binds.
        self.imported: set[str] = set()  # Top-level packages.
        self._folders: dict[str, None] = {}
        self._imports: list[str] = []
        self._statements: dict[str, dict[tuple[int, str], str]] = {}  # By module, then by line.
        self._module_needs: dict[str, set[str]] = {}
        self._cut: set[tuple[str, str]] = set()  # Modules, and names of theirs.
        self._rest: list[str] = []
        self._defined: set[str] = set()  # The functions in `_rest`.
        self._defers_annotations = False
        self._has_set_up = False  # Imports must then stay behind it.

    def source(self) -> str:
        pieces = ["from __future__ import annotations"] * self._defers_annotations
        if self._folders:
            pieces += ["import sys", f"sys.path[:0] = {list(self._folders)!r}"]
        pieces += self._imports
        order = {
            each: {"", *self._module_needs.get(each, ())} - {each} for each in self._statements
        }
        for module in graphlib.TopologicalSorter(order).static_order():
            pieces += [text for _, text in sorted(self._statements.get(module, {}).items())]
        if not self._has_set_up:
            pieces.sort(
                key=lambda piece: not _is_import(piece) and not piece.startswith("sys.path")
            )
        text, last = "", ""
        for piece in [*pieces, *self._rest]:
            is_block = piece.startswith(("def ", "class ", "@"))
            kind = "block" if is_block else "import" if _is_import(piece) else "other"
            if kind == "import" and f"\n{piece}\n" in f"\n{text}":
                continue
            gap = 2 if "block" in (kind, last) else int(kind != last)
            text, last = text + "\n" * (gap if text else 0) + piece + "\n", kind
        compile(text, "<cut>", "exec")
        return text

    def name_for(self, value: Any, wanted: str) -> str:
        """Defines the value, and gives a name that it then has."""
        expression = self._express(value, wanted)
        if expression.isidentifier():
            return expression
        name = self._new_name(wanted, value)
        self._rest.append(f"{name} = {expression}")
        return name

    def _new_name(self, wanted: str, value: Any) -> str:
        name = re.sub(r"\W|^(?=\d)", "_", wanted)
        while self.values.setdefault(name, value) is not value:
            name += "_"
        return name

    def _is_new(self, name: str, value: Any) -> bool:
        if name not in self.values:
            self.values[name] = value
            return True
        known = self.values[name]
        if known is not value and not (_is_literal(value) and repr(known) == repr(value)):
            raise CannotCut(f"its code gives the name `{name}` to two things")
        return False

    # Values

    def _express(self, value: Any, wanted: str = "function") -> str:
        if _is_literal(value):
            return repr(value)
        if isinstance(value, Kernel):
            return self._express(value.function, wanted)
        if type(value) is float:
            return f'float("{value}")'
        if type(value) in (list, tuple):
            items = "".join(f"{self._express(item)}, " for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if type(value) is dict:
            pairs = (f"{self._express(key)}: {self._express(item)}" for key, item in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, functools.partial):
            given = [self._express(each) for each in (value.func, *value.args)]
            given += [f"{key}={self._express(each)}" for key, each in value.keywords.items()]
            return f"{self._express(functools.partial)}({', '.join(given)})"
        if _module_name(value) == "torch" and type(value).__name__ == "dtype":
            return f"{self._express(sys.modules['torch'])}.{str(value).removeprefix('torch.')}"
        if type(value).__name__ == "constexpr":
            return f"{self._express(type(value))}({self._express(value.value)})"
        known = next((name for name, each in self.values.items() if each is value), wanted)
        return self._named(value, known)

    def _named(self, value: Any, wanted: str) -> str:
        if value is Unsupported:
            self._is_new("Unsupported", value)
            self._statements[""] = {(0, ""): "class Unsupported(Exception):\n    pass"}
            return "Unsupported"
        if isinstance(value, ModuleType) and not _must_be_cut(vars(value)):
            name = self._new_name(wanted if wanted != "function" else value.__name__, value)
            alias = "" if name == value.__name__ else f" as {name}"
            self._imports.append(f"import {self._note_import(value.__name__)}{alias}")
            return name
        inner = innermost(value)
        module = sys.modules.get(getattr(inner, "__module__", None) or "")
        namespace = inner.__globals__ if isinstance(inner, FunctionType) else vars(module or object)
        names = [getattr(inner, "__name__", ""), *namespace]
        own = next((name for name in names if namespace.get(name) is value), None)
        if own and module is builtins:
            return own
        if own and module and not _must_be_cut(namespace):
            name = self._new_name(own, value)
            alias = "" if name == own else f" as {name}"
            self._imports.append(f"from {self._note_import(module.__name__)} import {own}{alias}")
            return name
        if own and self._binders(namespace, own):
            self._need(namespace, own)
            return own
        outer = value.__globals__ if isinstance(value, FunctionType) else None
        if outer is not None and _must_be_cut(outer) and not _is_core(outer):
            return self._define(value, value, wanted)
        if isinstance(inner, FunctionType) and not _is_core(inner.__globals__):
            return self._define(value, inner, wanted)
        what = getattr(value, "__qualname__", None) or f"an object of type {type(value).__name__}"
        raise CannotCut(
            f"it uses {'tightlane.' * _is_ours(value)}{what}, which has no source to copy"
        )

    def _define(self, value: Any, function: FunctionType, wanted: str) -> str:
        """`value` is the function, or what its decorators made of it."""
        for name, known in self.values.items():
            if known is value and name in self._defined:
                return name
        file = source_file(function.__code__.co_filename)
        node = file.definition_of(function)
        if node is None:
            raise CannotCut(f"Python has kept no source for {function.__qualname__}")
        cells = (cell.cell_contents for cell in function.__closure__ or ())
        closure = dict(zip(function.__code__.co_freevars, cells, strict=True))
        namespace = function.__globals__
        scope = {**namespace, **closure}
        decorators = [
            each
            for each in getattr(node, "decorator_list", ())
            if value is not function and not _is_ours(scope.get(root_of(each) or ""))
        ]
        if value is not function and not decorators:
            raise CannotCut(f"{function.__name__} is wrapped by a call that is not a decorator")
        name = self._new_name(getattr(node, "name", wanted), value)
        self._defined.add(name)

        # A default was evaluated where the function was made.
        defaults = [*node.args.defaults, *filter(None, node.args.kw_defaults)]
        evaluated = [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        edits: list[Edit] = [
            (default, self._express(each))
            for default, each in zip(defaults, evaluated, strict=True)
            if not names_in(default) <= namespace.keys() or "<locals>" in function.__qualname__
            if names_in(default)
        ]
        for part in (*decorators, *(node.body if isinstance(node.body, list) else [node.body])):
            edits += self._edits(part, namespace, scope)
        text = file.text(node, edits)
        if isinstance(node, ast.Lambda):
            text = f"{name} = ({text})" if "\n" in text else f"{name} = {text}"
        else:
            text = re.sub(r"def\s+\w+", f"def {name}", text, count=1)
            text = "".join(f"@{file.text(each, edits)}\n" for each in decorators) + text
        for needed in globals_read_by(text):
            if needed in closure:
                self._need_value(needed, closure[needed])
            elif needed in namespace:
                self._need(namespace, needed)
        self._note_future(file)
        self._rest.append(text)
        return name

    def _need_value(self, name: str, value: Any) -> None:
        value = value.function if isinstance(value, Kernel) else value
        if self._is_new(name, value) and (expression := self._express(value, name)) != name:
            self._rest.append(f"{name} = {expression}")

    # Statements

    def _binders(self, namespace: Namespace, name: str) -> list[ast.stmt]:
        """None if one of them calls on Tightlane, as a loop that declares kernels does."""
        if _is_core(namespace):
            return []
        found = source_file(namespace.get("__file__") or "").binders.get(name, [])
        if isinstance(namespace[name], ModuleType):
            # Other calls on a module are work, not set-up.
            found = [each for each in found if _sets_up(each)]
            self._has_set_up |= not all(
                isinstance(each, ast.Import | ast.ImportFrom) for each in found
            )
        plain = [each for each in found if not isinstance(each, ast.FunctionDef | ast.ClassDef)]
        used = [namespace.get(name) for each in plain for name in names_in(each)]
        return [] if any(_is_ours(each) and not _is_adapters_code(each) for each in used) else found

    def _need(self, namespace: Namespace, name: str) -> None:
        value = namespace[name]
        binders = [] if isinstance(value, Kernel) else self._binders(namespace, name)
        if not binders or value is Unsupported or _was_changed(binders, value):
            self._need_value(name, value)
        elif (namespace["__name__"], name) not in self._cut:
            # Two modules may import one name, and each needs it before its own statements.
            self._cut.add((namespace["__name__"], name))
            self._is_new(name, value)
            self._add_set_up(namespace)
            for statement in binders:
                self._add(namespace, statement, name)

    def _add_set_up(self, namespace: Namespace) -> None:
        """What a file does to the environment or the import path, its imports may rely on."""
        if namespace["__name__"] in self._statements:
            return
        self._statements[namespace["__name__"]] = {}
        file = source_file(namespace["__file__"])
        self._note_future(file)
        for name in ("os", "sys"):
            if name in namespace and any(map(_changes_process, file.binders.get(name, ()))):
                self._need(namespace, name)

    def _add(self, namespace: Namespace, statement: ast.stmt, name: str) -> None:
        kept = self._statements[namespace["__name__"]]
        if isinstance(statement, ast.Import | ast.ImportFrom):
            for alias in statement.names:
                if bound_name(alias) == name and (
                    text := self._import(namespace, statement, alias)
                ):
                    kept[statement.lineno, text] = text
            return
        key = (statement.lineno, f"{statement.col_offset:9}")
        if key in kept:
            return
        file = source_file(namespace["__file__"])
        edits = self._edits(statement, namespace, namespace)
        decorators = getattr(statement, "decorator_list", ())
        text = "".join(f"@{file.text(each, edits)}\n" for each in decorators)
        kept[key] = text = text + file.text(statement, edits)
        for needed in globals_read_by(text):
            if needed in namespace:
                self._need(namespace, needed)

    def _import(
        self, namespace: Namespace, statement: ast.Import | ast.ImportFrom, alias: ast.alias
    ) -> str:
        """The line that takes the place of one name's import."""
        renamed = f" as {alias.asname}" if alias.asname else ""
        if isinstance(statement, ast.Import):
            return f"import {self._note_import(alias.name)}{renamed}"
        origin = _absolute(namespace, statement)
        other = vars(sys.modules[origin]) if origin in sys.modules else None
        if other is None or not _must_be_cut(other):
            return f"from {self._note_import(origin)} import {alias.name}{renamed}"
        if not alias.asname:
            del self.values[alias.name]  # The other module binds it instead.
        self._need_from(namespace, other, alias.name)
        self._is_new(bound_name(alias), self.values.get(alias.name, other[alias.name]))
        return f"{alias.asname} = {alias.name}" if alias.asname else ""

    def _need_from(self, namespace: Namespace, other: Namespace, name: str) -> None:
        self._module_needs.setdefault(namespace["__name__"], set()).add(other["__name__"])
        self._need(other, name)

    def _edits(self, node: ast.AST, namespace: Namespace, scope: Mapping[str, Any]) -> list[Edit]:
        """What must change in a piece of code for it to stand alone."""
        edits: list[Edit] = []
        local = {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
        for part in ast.walk(node):
            match part:
                case ast.Name(id="__file__"):
                    edits.append((part, repr(namespace["__file__"])))
                case ast.Attribute(value=ast.Name(id=owner), attr=name) if owner not in local:
                    value = scope.get(owner)
                    if isinstance(value, ModuleType) and name in vars(value):
                        if _must_be_cut(vars(value)):
                            self._need_from(namespace, vars(value), name)
                            edits.append((part, name))
                    elif _is_ours(value) and not isinstance(value, type | FunctionType):
                        edits.append((part, self._express(getattr(value, name), name)))
                case ast.Import(names=aliases):
                    for alias in aliases:
                        self._note_import(alias.name)
                case ast.ImportFrom():
                    origin = self._note_import(_absolute(namespace, part))
                    if part.level:
                        edits.append((part, ast.unparse(ast.ImportFrom(origin, part.names, 0))))
        return edits

    def _note_future(self, file: SourceFile) -> None:
        self._defers_annotations |= any(
            isinstance(each, ast.ImportFrom) and each.module == "__future__"
            for each in file.binders.get("annotations", ())
        )

    def _note_import(self, module: str) -> str:
        """A module beside the user's file is found only if its folder is on the path."""
        package = module.partition(".")[0]
        if package == "tightlane":
            raise CannotCut(f"it imports {module}")
        if package not in self.imported and package not in sys.stdlib_module_names:
            loaded = sys.modules.get(package)
            spec = (
                getattr(loaded, "__spec__", None) if loaded else importlib.util.find_spec(package)
            )
            places = spec and (list(spec.submodule_search_locations or ()) or [spec.origin])
            folder = str(Path(places[0]).absolute().parent) if places and places[0] else ""
            given = os.environ.get("PYTHONPATH", "").split(os.pathsep)
            if folder and not is_installed(folder) and folder not in given:
                self._folders[folder] = None
        self.imported.add(package)
        return module


def _is_core(namespace: Namespace) -> bool:
    """Of Tightlane's modules, only the engines' adapters have code that stands alone."""
    name: str = namespace.get("__name__", "")
    return name.partition(".")[0] == "tightlane" and not name.startswith("tightlane.engines.")


def _is_adapters_code(value: Any) -> bool:
    return _module_name(value).startswith("tightlane.engines.")


def _is_literal(value: Any) -> bool:
    if type(value) in (tuple, list, set):
        return all(map(_is_literal, value))
    if type(value) is float:
        return math.isfinite(value)
    return type(value) in (type(None), bool, int, str, bytes, range)


def _is_import(text: str) -> bool:
    return text.startswith(("import ", "from "))


def _absolute(namespace: Namespace, statement: ast.ImportFrom) -> str:
    relative = "." * statement.level + (statement.module or "")
    return importlib.util.resolve_name(relative, namespace.get("__package__"))


def _changes_process(statement: ast.stmt) -> bool:
    is_simple = isinstance(statement, ast.Expr | ast.Assign | ast.AugAssign)
    return is_simple and ast.unparse(statement).startswith(("os.environ", "sys.path"))


def _sets_up(statement: ast.stmt) -> bool:
    """Whether a statement on a module imports it, or sets one of its options."""
    if isinstance(statement, ast.Expr):
        call = ast.unparse(statement).partition("(")[0]
        return _changes_process(statement) or ".set_" in call
    return isinstance(statement, ast.Assign) or any(
        isinstance(each, ast.alias) for each in ast.walk(statement)
    )


def _was_changed(binders: list[ast.stmt], value: Any) -> bool:
    """Whether a global that the file gives a constant has another value by now."""
    match binders:
        case [ast.Assign(value=ast.Constant(value=written))]:
            return _is_literal(value) and written != value
    return False
