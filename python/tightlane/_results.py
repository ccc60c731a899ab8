"""A run's results.json, as objects; docs/reports.md describes the fields."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Verdict = Literal["passed", "failed", "not_run"]


@dataclass(frozen=True)
class Finding:
    """A shrunk case on which a kernel is wrong. `str` gives it as the terminal does."""

    op: str
    kernel: str
    check: str
    message: str
    details: list[str] = field(repr=False)
    hints: list[str] = field(repr=False)
    case: Path = field(repr=False)
    script: Path | None = field(repr=False)
    replay_command: str = field(repr=False)
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class CheckResult:
    verdict: Verdict
    cases: int
    not_run_because: str


@dataclass(frozen=True)
class KernelResult:
    op: str
    kernel: str
    verdict: Verdict
    cases: int
    failing_cases: int
    refusals: dict[str, int]
    checks: dict[str, CheckResult] = field(repr=False)


@dataclass(frozen=True)
class Results:
    """`str` gives all that the program printed."""

    findings: list[Finding]
    undeployed_findings: list[Finding]
    kernels: list[KernelResult] = field(repr=False)
    device: str
    seed: int
    cases: int
    seconds: float
    report: Path
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def _build(kind: type[Any], fields: dict[str, Any], **converted: Any) -> Any:
    given = {**fields, **converted}
    return kind(**{name: given[name] for name in kind.__dataclass_fields__})


def _finding(fields: dict[str, Any]) -> Any:
    script = Path(fields["script"]) if fields["script"] else None
    return _build(Finding, fields, case=Path(fields["case"]), script=script)


def _kernel(fields: dict[str, Any]) -> Any:
    checks = {each["check"]: _build(CheckResult, each) for each in fields["checks"]}
    return _build(KernelResult, fields, checks=checks)


def read_results(out: Path, printed: str) -> Results:
    fields = json.loads((out / "results.json").read_bytes())
    results: Results = _build(
        Results,
        fields,
        findings=[_finding(each) for each in fields["findings"]],
        undeployed_findings=[_finding(each) for each in fields["undeployed_findings"]],
        kernels=[_kernel(each) for each in fields["kernels"]],
        seed=int(fields["seed"]),
        report=out / "report.html",
        text=printed,
    )
    return results
