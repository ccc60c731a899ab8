"""Writes golden cases as DIRECTORY/OP/NAME.safetensors, the same bytes each time."""

import argparse
import importlib
import pkgutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from golden import ops
from golden.case import Case
from golden.case_file import save
from golden.exhaustive import exhaustive_cases


def committed_cases() -> Iterator[Case]:
    for module in pkgutil.iter_modules(ops.__path__, f"{ops.__name__}."):
        op = importlib.import_module(module.name)
        yield from op.witnesses()
        yield from op.seeded()


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m golden", description=__doc__)
    parser.add_argument("directory", type=Path, metavar="DIRECTORY")
    parser.add_argument(
        "--exhaustive",
        action="store_true",
        help="instead, write fp8_quantize cases with every bfloat16 and float16 bit pattern",
    )
    options = parser.parse_args()

    with np.errstate(invalid="ignore", over="ignore"):  # The cases hold NaN and overflow by design.
        cases = list(exhaustive_cases() if options.exhaustive else committed_cases())
    paths = {save(case, options.directory) for case in cases}
    assert len(paths) == len(cases), "two cases share a name"
    print(f"Wrote {len(cases)} cases to {options.directory}")


if __name__ == "__main__":
    main()
