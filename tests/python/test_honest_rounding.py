"""What released kernels commonly do is no finding, unless the kernel declares otherwise."""

import json
import os
import subprocess
from pathlib import Path

import pytest

SOURCE = Path(__file__).parent / "sources" / "rounding_kernels.py"


@pytest.fixture(scope="module")
def findings(tmp_path_factory):
    out = tmp_path_factory.mktemp("out")
    options = ["--device", "cpu", "--cases", "150", "--jobs", "1", "--no-golden", "--out", out]
    run = subprocess.run(
        [os.environ["TIGHTLANE"], "check", SOURCE, *options], capture_output=True, text=True
    )
    assert run.returncode == 1, run.stdout + run.stderr
    return json.loads((out / "results.json").read_text())["findings"]


def hints_for(findings, kernel):
    return " ".join(hint for each in findings if each["kernel"] == kernel for hint in each["hints"])


def test_only_the_kernels_that_declare_too_much_fail(findings):
    assert {each["kernel"] for each in findings} == {
        "boasting_tf32",
        "boasting_scaled_query",
        "boasting_fp8_weights",
        "allocating_unwritten",
        "rope_untouched",
        "quantiser_divide",
        "walk_first",
    }


@pytest.mark.parametrize("form", ["tf32", "scaled_query", "fp8_weights"])
def test_a_finding_offers_the_precision_that_fits(findings, form):
    assert "products = rounded" in hints_for(findings, f"boasting_{form}")


@pytest.mark.parametrize(
    ("kernel", "convention"),
    [
        ("allocating_unwritten", "pad_output = unspecified"),
        ("rope_untouched", "unrotated = rewritten"),
        ("quantiser_divide", "approximate"),
        ("walk_first", "nan_row = in_range"),
    ],
)
def test_a_finding_offers_the_convention_that_fits(findings, kernel, convention):
    assert convention in hints_for(findings, kernel)
