"""Makes each kernel in a test module a test per check; see docs/pytest.md."""

import functools
import os
import uuid
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from tightlane._kernel import Kernel
from tightlane._program import Error, folder_name, run_program, sole_use_of, store_kernels
from tightlane._results import Results, read_results

OPTIONS = {
    "cases": "distinct cases for each kernel",
    "time": "how long each kernel runs, such as 30s",
    "seed": "the seed of the cases",
    "device": "cpu, cuda, hip or auto",
    "jobs": "workers for each kernel; under xdist 1 by default",
    "timeout": "a small case that takes longer hangs",
    "out": "the folder for reports and failing cases; tightlane-out by default",
}
UNAVAILABLE = " did not run: "  # It needs a GPU, or declares that it is unavailable.

_collected = pytest.StashKey[list[Kernel]]()


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("tightlane")
    for name, meaning in OPTIONS.items():
        group.addoption(f"--tightlane-{name}", metavar=name.upper(), help=meaning)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "tightlane: a check of a @tightlane.kernel")


def pytest_pycollect_makeitem(
    collector: pytest.Collector, name: str, obj: Any
) -> list[pytest.Collector] | None:
    is_list = type(obj) in (list, tuple)
    if not isinstance(collector, pytest.Module) or not (is_list or type(obj) is Kernel):
        return None
    known = collector.stash.setdefault(_collected, [])
    found: list[pytest.Collector] = []
    for position, each in enumerate(obj) if is_list else [(None, obj)]:
        if type(each) is Kernel and each not in known:
            # Two tests must not have one id.
            twins = sum(other.name == each.name for other in known)
            label = f"{each.name}-{twins + 1}" if twins else each.name
            known.append(each)
            found.append(KernelTests.from_parent(collector, name=label, place=(name, position)))
    return found or ([] if type(obj) is Kernel else None)


@functools.cache
def check_names() -> list[str]:
    return [line.split()[0] for line in run_program(["list", "checks"], {}).splitlines()]


class KernelTests(pytest.Collector):
    def __init__(self, *, place: tuple[str, int | None], **node: Any) -> None:
        super().__init__(**node)
        self.place = place
        self.add_marker("tightlane")

    def collect(self) -> Iterator[pytest.Item]:
        for check in check_names():
            yield CheckTest.from_parent(self, name=check)

    @functools.cached_property
    def outcome(self) -> Results | Error:
        """Of the session's one run. The first xdist worker to need it makes it for them all."""
        from tightlane._sending import by_name

        options = {name: self.config.getoption(f"tightlane_{name}") for name in OPTIONS}
        session = (
            os.environ.get("PYTEST_XDIST_TESTRUNUID")
            if hasattr(self.config, "workerinput")
            else None
        )
        options["jobs"] = options["jobs"] or (1 if session else None)
        session = session or uuid.uuid4().hex
        own = f"{folder_name(self.name)}-{zlib.crc32(self.nodeid.encode()):08x}"
        out = Path(self.config.invocation_params.dir, options["out"] or "tightlane-out", own)
        note = out / "pytest-run.txt"
        assert isinstance(self.parent, pytest.Module)
        try:
            with sole_use_of(out):
                by, _, error = (note.read_text() if note.exists() else "").partition("\n")
                if by != session:
                    source = store_kernels(out, by_name(self.parent.obj, *self.place))
                    error = _error_of(["check", source], {**options, "out": out})
                    note.write_text(f"{session}\n{error}")
                return Error(error) if error else read_results(out, "")
        except Error as failure:
            return failure


def _error_of(words: list[str | Path], options: dict[str, Any]) -> str:
    try:
        run_program(words, options)
    except Error as error:
        return str(error)
    return ""


class CheckTest(pytest.Item):
    def runtest(self) -> None:
        assert isinstance(self.parent, KernelTests)
        results = self.parent.outcome
        if isinstance(results, Error):
            if UNAVAILABLE in str(results):
                self.skip(str(results))
            pytest.fail(f"tightlane: {results}", pytrace=False)
        # A scenario's findings have its name, but this kernel is the only one of the user's in it.
        if found := [each for each in results.findings if each.check == self.name]:
            text = "\n".join(map(str, found))
            pytest.fail(f"{found[0].message}\n\n{text}\nReport: {results.report}", pytrace=False)
        for each in results.undeployed_findings:
            if each.check == self.name:
                warnings.warn(f"outside the deployed sizes: {each}", stacklevel=1)
        check = results.kernels[0].checks[self.name]
        if check.verdict != "passed":
            self.skip(check.not_run_because)

    def skip(self, reason: str) -> None:
        raise pytest.skip.Exception(reason, _use_item_location=True)

    def reportinfo(self) -> tuple[Path, int, str]:
        assert self.parent is not None
        return self.path, 0, f"{self.parent.name}::{self.name}"
