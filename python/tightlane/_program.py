"""Runs the `tightlane` program, with this interpreter for its workers."""

import contextlib
import fcntl
import hashlib
import os
import re
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

PROGRAM = Path(__file__).parent / "bin" / "tightlane"


class Error(Exception):
    """Bad usage, bad input, or a kernel that judged nothing. It is never a finding."""


def run_program(words: Sequence[str | Path], options: Mapping[str, Any]) -> str:
    """Returns what it printed, whether or not it has findings. A list repeats its option."""
    flags = [
        f"--{name}={each}"
        for name, value in options.items()
        for each in (value if isinstance(value, list | tuple | set) else [value])
        if each is not None
    ]
    ran = subprocess.run(
        [PROGRAM, *words, *flags],
        env={**os.environ, "TIGHTLANE_PYTHON": sys.executable},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )
    if ran.returncode not in (0, 1):
        # Kernels print here too, before the program's last word.
        message = re.split(r"^tightlane: ", ran.stderr, flags=re.MULTILINE)[-1].strip()
        is_said = ran.returncode == 2 and message
        raise Error(message if is_said else f"the run was stopped (status {ran.returncode})")
    return ran.stdout


def folder_name(text: str) -> str:
    return re.sub(r"[^\w-]", "_", text)[:100]


@contextlib.contextmanager
def sole_use_of(out: Path) -> Iterator[None]:
    """A run replaces the reports in its folder, so runs that share one take turns."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        folder = os.open(out, os.O_RDONLY)
    except OSError as cause:
        raise Error(f"cannot write {out}: {cause.strerror}") from None
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        yield
    finally:
        os.close(folder)


def store_kernels(out: Path, packed: bytes) -> Path:
    """Under a name of its own, since the replay commands of earlier findings name theirs."""
    path = out / "kernels" / f"{hashlib.sha256(packed).hexdigest()[:12]}.pickle"
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(packed)
    return path
