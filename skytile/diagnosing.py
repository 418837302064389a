"""`doctor`: joins the look at a device to the self-test, on the demo's detector and simulated frames."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from skytile_edge.doctor import Finding, examine
from skytile_edge.formats.files import refuse_overwrite, write_atomic
from skytile_edge.sensors.device import describe_device

_SELF_TEST_FRAMES = 16


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    problems: list[str]
    """The names of the findings that must be mended."""

    def to_dict(self) -> dict[str, Any]:
        findings = list(map(asdict, self.findings))
        return {"version": version("skytile"), "device": describe_device(), "findings": findings}


def diagnose(self_test_file: Path | None, force: bool, report: Callable[[str], None]) -> Diagnosis:
    """With a file, it also runs the self-test, and writes the result there."""
    if self_test_file:
        refuse_overwrite(self_test_file, force)
    findings = examine()
    result = Diagnosis(findings, [each.name for each in findings if each.is_needed and each.state != "ok"])
    if self_test_file and not result.problems:  # only now is it known that these can be imported
        from skytile.demo import MODEL
        from skytile_capture.sim.scene import climbing_views
        from skytile_export.self_test.steps import run_self_test

        steps = list(run_self_test(MODEL, climbing_views(_SELF_TEST_FRAMES), report))
        result = Diagnosis(findings + steps, [step.name for step in steps if step.state != "ok"])
    if self_test_file:
        write_atomic(self_test_file, json.dumps(result.to_dict(), indent=2).encode() + b"\n")
    return result
