"""Reads Python files as statements: what each binds, what it needs, and its text."""

import ast
import functools
import linecache
import symtable
import textwrap
from collections.abc import Iterator, Sequence
from types import FunctionType

Edit = tuple[ast.expr | ast.stmt, str]
Definition = ast.FunctionDef | ast.Lambda


class SourceFile:
    def __init__(self, text: str) -> None:
        self.tree = ast.parse(text)
        self.data = text.encode()  # Columns count bytes.
        self.line_starts = [0, 0]
        for line in self.data.splitlines(keepends=True):
            self.line_starts.append(self.line_starts[-1] + len(line))

    @functools.cached_property
    def binders(self) -> dict[str, list[ast.stmt]]:
        """For each global, the statements that bind it or change it in place."""
        found: dict[str, list[ast.stmt]] = {}
        for statement in self.tree.body:
            if not (isinstance(statement, ast.If) and "__name__" in names_in(statement.test)):
                for name in set(_bound_by(statement)):
                    found.setdefault(name, []).append(statement)
        return found

    @functools.cached_property
    def _definitions(self) -> dict[int, list[Definition]]:
        found: dict[int, list[Definition]] = {}
        for node in ast.walk(self.tree):
            if isinstance(node, Definition):
                found.setdefault(_first_line(node), []).append(node)
        return found

    def definition_of(self, function: FunctionType) -> Definition | None:
        code = function.__code__
        starts = {(line, column) for line, _, column, _ in code.co_positions()}
        for node in self._definitions.get(code.co_firstlineno, ()):
            if isinstance(node, ast.FunctionDef):
                if node.name == code.co_name:
                    return node
            elif code.co_name == "<lambda>" and any(
                isinstance(part, ast.expr) and (part.lineno, part.col_offset) in starts
                for part in ast.walk(node.body)
            ):
                return node
        return None

    def text(self, node: ast.expr | ast.stmt, edits: Sequence[Edit] = ()) -> str:
        """The node as written, comments included, without decorators and indentation."""
        begin, end = self._range(node)
        text = self.data[begin:end]
        inside = [(self._range(part), new) for part, new in edits]
        for (first, last), new in sorted(inside, reverse=True):
            if begin <= first and last <= end:
                text = text[: first - begin] + new.encode() + text[last - begin :]
        margin = self.data[self.line_starts[node.lineno] : begin]
        if isinstance(node, ast.expr) or margin.strip():
            return text.decode()
        return textwrap.dedent((margin + text).decode())

    def _range(self, node: ast.expr | ast.stmt) -> tuple[int, int]:
        begin = self.line_starts[node.lineno] + node.col_offset
        return begin, self.line_starts[node.end_lineno or 0] + (node.end_col_offset or 0)


_parsed = functools.lru_cache(64)(SourceFile)


def source_file(name: str) -> SourceFile:
    """It may be a notebook's cell. It is empty if Python has kept no source."""
    linecache.checkcache(name)
    return _parsed("".join(linecache.getlines(name)))


def root_of(node: ast.expr) -> str | None:
    """`a` in `a.b[0].c()`."""
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else None


def names_in(node: ast.AST) -> set[str]:
    return {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}


def bound_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def globals_read_by(text: str) -> list[str]:
    tables = [symtable.symtable(text, "<cut>", "exec")]
    for table in tables:
        tables += table.get_children()
    symbols = (symbol for table in tables for symbol in table.get_symbols())
    return sorted(
        {each.get_name() for each in symbols if each.is_global() and each.is_referenced()}
    )


def _first_line(node: Definition) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def _bound_by(node: ast.AST) -> Iterator[str]:
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            yield name
        case ast.alias():
            yield bound_name(node)
        case ast.Name(id=name, ctx=ast.Store()):
            yield name
        case (
            ast.Attribute(value=owner, ctx=ast.Store())
            | ast.Subscript(value=owner, ctx=ast.Store())
            | ast.Expr(value=ast.Call(func=ast.Attribute(value=owner)))
        ):
            yield root_of(owner) or ""
        case ast.Lambda() | ast.comprehension():
            pass
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _bound_by(child)
