"""python bench/interfaces.py: cases a second for one op, through each way of declaring a kernel."""

import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

import tightlane

SIZES = {"small": ("", 20_000), "large": ("D >= 4096 and T >= 16", 300)}

IN_CPP = """
#include <tightlane/kernel.h>
#include <cmath>

const bool kDeclared = tightlane::declare({
    .name = "cpp", .op = "silu_and_mul", .arguments = {"x", "out"},
    .declaration = R"({"dtypes": ["float32"], "capturable": false, "sizes": "SIZES"})",
    .run = [](const tightlane::Call& call) {
      const auto x = call.tensor<float>("x"), out = call.tensor<float>("out");
      for (int64_t t = 0; t < out.shape[0]; ++t)
        for (int64_t d = 0; d < out.shape[1]; ++d)
          out(t, d) = x(t, d) / (1 + std::exp(-x(t, d))) * x(t, out.shape[1] + d);
    }});
"""


def in_numpy(x: Any) -> Any:
    gate, up = np.split(x, 2, axis=-1)
    return gate / (1 + np.exp(-gate)) * up


def in_torch(x: Any) -> Any:
    gate, up = x.chunk(2, dim=1)
    return gate * gate.sigmoid() * up


@tightlane.op("""
    axis T requests 0..300
    axis D 1..20000
    in   x act[T, 2*D]
    out  out act[T, D]""")
def own_silu_and_mul(x: Any) -> Any:
    return in_numpy(x)


def sources(sizes: str, folder: Path) -> dict[str, Any]:
    declared: dict[str, Any] = {"device": "cpu", "dtypes": ["float32"], "sizes": sizes}
    (folder / "kernel.cc").write_text(IN_CPP.replace("SIZES", sizes))
    return {
        "C++": folder / "kernel.cc",
        "NumPy": tightlane.kernel("silu_and_mul", **declared)(in_numpy),
        "PyTorch": tightlane.kernel("silu_and_mul", arrays="torch", **declared)(in_torch),
        "NumPy, own op": tightlane.kernel(own_silu_and_mul, **declared)(in_numpy),
    }


def main() -> None:
    print(f"{'kernel':16}{'sizes':8}{'one case, s':>12}{'cases/s':>10}")
    for label, (sizes, cases) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            for name, source in sources(sizes, Path(folder)).items():
                seconds = []
                for count in (1, 1, cases):  # The first fills the caches.
                    start = time.monotonic()
                    results = tightlane.check(source, cases=count, jobs=1, device="cpu", out=folder)
                    seconds.append(time.monotonic() - start)
                assert not results.findings, results
                print(f"{name:16}{label:8}{seconds[1]:12.2f}{cases / seconds[2]:10.0f}", flush=True)


if __name__ == "__main__":
    main()
