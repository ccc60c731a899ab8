"""The judging commands as functions; see docs/pytest.md."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypedDict, Unpack

from tightlane._kernel import Kernel, require_one_of
from tightlane._program import Error, folder_name, run_program, sole_use_of, store_kernels
from tightlane._results import Results, read_results

File = str | os.PathLike[str]
Source = Kernel | File | Sequence[Kernel | File]


class ReplayOptions(TypedDict, total=False):
    """As on the command line. A duration is a number of seconds, or text such as "2m"."""

    kernel: str | Sequence[str]
    device: str
    timeout: float | str
    deploy: str
    out: File


class CheckOptions(ReplayOptions, total=False):
    cases: int
    time: float | str
    seed: int
    checks: str | Sequence[str]
    jobs: int


class FuzzOptions(CheckOptions, total=False):
    corpus: File


def check(*kernels: Source, **options: Unpack[CheckOptions]) -> Results:
    """Runs golden cases, an edge sweep and random cases on kernels, or on files that declare some.

    A fault, a crash or a hang is among the results' `findings`. Anything else that goes wrong,
    such as a kernel that judged nothing, raises `tightlane.Error`.
    """
    return _judge(["check"], kernels, {**options}, CheckOptions.__annotations__)


def fuzz(*kernels: Source, **options: Unpack[FuzzOptions]) -> Results:
    """As `check`, but with a guided search, for 60 s by default."""
    return _judge(["fuzz"], kernels, {**options}, FuzzOptions.__annotations__)


def replay(case: File, *kernels: Source, **options: Unpack[ReplayOptions]) -> Results:
    """As `check`, but on one case file, which it shrinks if it fails."""
    words = ["replay", str(Path(case).absolute())]
    return _judge(words, kernels, {**options}, ReplayOptions.__annotations__)


def _judge(
    words: list[str], given: Sequence[Source], options: dict[str, Any], valid: Iterable[str]
) -> Results:
    try:
        for name in options:
            require_one_of(name, valid, f"an option of tightlane.{words[0]}")
    except ValueError as cause:
        raise Error(str(cause)) from None
    sources = [
        one for each in given for one in (each if isinstance(each, list | tuple) else [each])
    ]
    if not sources:
        raise Error(f"tightlane.{words[0]} was given no kernel")
    for each in sources:
        if not isinstance(each, Kernel | str | os.PathLike):
            raise Error(f"{each!r} is neither a file nor declared with @tightlane.kernel")
    kernels = list(dict.fromkeys(each for each in sources if isinstance(each, Kernel)))
    files = [Path(each).absolute() for each in sources if isinstance(each, str | os.PathLike)]
    packed = _packed(kernels) if kernels else None

    name = folder_name(kernels[0].name if kernels else files[0].stem)
    default = Path("tightlane-out", name, "replay" if words[0] == "replay" else "")
    out = options["out"] = Path(options.get("out") or default).absolute()
    options["check"] = options.pop("checks", None)
    with sole_use_of(out):
        if packed:
            files.append(store_kernels(out, packed))
        return read_results(out, run_program([*words, *files], options))


def _packed(kernels: list[Kernel]) -> bytes:
    from tightlane._sending import by_value  # pytest imports this module in every project.

    try:
        return by_value(kernels)
    except Exception as cause:
        names = ", ".join(each.name for each in kernels)
        raise Error(
            f"cannot send {names} to a worker: {cause}. Pass the file that declares it instead"
        ) from cause
