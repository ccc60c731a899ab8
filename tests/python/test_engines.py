"""Engine support, on a made-up engine; and SGLang's adapters, on a release with known faults."""

import json
import os
import subprocess
from pathlib import Path

import pytest

PROGRAM = os.environ["TIGHTLANE"]
PRESENT = ["adapters.py", "--kernel", "toy.present", "--cases", "20"]
ADAPTERS = """
from tightlane.engines import Engine

TOY = Engine("toy", oldest="1.2", newest="1.4")
HOST = {"device": "cpu", "arrays": "numpy", "dtypes": ["float32"]}

@TOY.kernel("silu_and_mul", **HOST)
def present(x):
    from toy.layers import silu_and_mul
    return silu_and_mul(x)

@TOY.kernel("silu_and_mul", **HOST)
def removed(x):
    from toy.layers import old_silu_and_mul
    return old_silu_and_mul(x)

@TOY.kernel("silu_and_mul", **HOST)
def compiled(x):
    from toy.layers import fast_silu_and_mul
    return fast_silu_and_mul(x)
"""
LAYERS = """
import numpy as np
from toy_extension import fast_silu_and_mul
from toy_server import Handler, route

try:
    import toy_tracing
except ImportError:
    toy_tracing = None

@route("/health")
class Health(Handler):
    pass

def silu_and_mul(x):
    assert toy_tracing is None
    gate, up = np.split(x.astype(np.float64), 2, axis=1)
    with np.errstate(all="ignore"):
        return (gate / (1 + np.exp(-gate)) * up).astype(x.dtype)

def through_the_server(x):
    return route(x)
"""


def run(folder: Path, *arguments: str, **environment: str) -> subprocess.CompletedProcess[str]:
    path = os.pathsep.join([str(folder), os.environ.get("PYTHONPATH", "")])
    return subprocess.run(
        [PROGRAM, "check", *arguments, "--device", "cpu", "--jobs", "1", "--out", "out"],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path, **environment},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def install_toy(folder: Path, version: str, adapters: str = ADAPTERS) -> None:
    files = {
        "adapters.py": adapters,
        "toy/__init__.py": "",
        "toy/layers.py": LAYERS,
        f"toy-{version}.dist-info/METADATA": f"Name: toy\nVersion: {version}\n",
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def test_a_missing_engine_is_named(tmp_path: Path) -> None:
    (tmp_path / "adapters.py").write_text(ADAPTERS)
    result = run(tmp_path, "adapters.py")
    assert result.returncode == 2
    assert "toy is not installed; the adapters support 1.2 to 1.4.x" in result.stdout
    assert "Traceback" not in result.stdout


@pytest.mark.parametrize("version", ["1.1.9", "1.10.0"])
def test_an_unsupported_version_is_named_and_can_be_tried(tmp_path: Path, version: str) -> None:
    install_toy(tmp_path, version)
    result = run(tmp_path, "adapters.py")
    assert result.returncode == 2
    assert f"toy {version} is not supported" in result.stdout
    forced = run(tmp_path, *PRESENT, TIGHTLANE_ANY_ENGINE_VERSION="1")
    assert forced.returncode == 0, forced.stdout


def test_kernels_run_without_the_rest_of_the_engine(tmp_path: Path) -> None:
    install_toy(tmp_path, "1.4.2.post1")
    result = run(tmp_path, *PRESENT)
    assert result.returncode == 0, result.stdout


def test_a_kernel_that_a_release_lacks_is_not_run(tmp_path: Path) -> None:
    install_toy(tmp_path, "1.3")
    result = run(tmp_path, "adapters.py", "--cases", "20")
    assert result.returncode != 1, result.stdout
    said = " ".join(result.stdout.split())
    assert "cannot import name 'old_silu_and_mul'" in said
    assert "No module named 'toy_extension'" in said


def test_a_placeholder_takes_no_part_in_a_result(tmp_path: Path) -> None:
    install_toy(
        tmp_path, "1.2", ADAPTERS.replace("import silu", "import through_the_server as silu")
    )
    result = run(tmp_path, *PRESENT)
    assert result.returncode == 2
    assert "No module named 'toy_server'" in " ".join(result.stdout.split())


def test_the_host_faults_of_sglang_0_5_20_are_found(tmp_path: Path) -> None:
    faulty = [
        "sglang.load_kv_scales",
        "sglang.merge_mrope",
        "sglang.place_embeddings",
        "sglang.set_kv_buffer",
        "sglang.verify_sampling_params",
    ]
    kernels = [f"--kernel={name}" for name in [*faulty, "sglang.penalizers_count"]]
    result = run(tmp_path, "--engine", "sglang", "--cases", "100", "--no-golden", *kernels)
    assert result.returncode == 1, result.stdout
    findings = json.loads((tmp_path / "out" / "results.json").read_text())["findings"]
    assert sorted({finding["kernel"] for finding in findings}) == faulty
