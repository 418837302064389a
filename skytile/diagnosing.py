"""`doctor`: joins the look at a device to the self-test, on the demo's detector and simulated frames."""

import json
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

from skytile_edge.doctor import Finding, examine
from skytile_edge.formats.files import refuse_overwrite, write_atomic
from skytile_edge.sensors.device import describe_device

_SELF_TEST_FRAMES = 16


def diagnose(
    self_test_file: Path | None, force: bool, report: Callable[[str], None]
) -> tuple[list[Finding], list[str]]:
    """The findings, and the names of those to mend. With a file, it also runs the self-test and writes it."""
    if self_test_file:
        refuse_overwrite(self_test_file, force)
    findings = examine()
    problems = [each.name for each in findings if each.is_needed and each.state != "ok"]
    if self_test_file and not problems:  # only now is it known that these can be imported
        from skytile.demo import MODEL
        from skytile_capture.sim.scene import climbing_views
        from skytile_export.self_test.steps import run_self_test

        steps = list(run_self_test(MODEL, climbing_views(_SELF_TEST_FRAMES), report))
        findings += steps
        problems = [step.name for step in steps if step.state != "ok"]
    if self_test_file:
        write_atomic(self_test_file, json.dumps(device_report(findings), indent=2).encode() + b"\n")
    return findings, problems


def device_report(findings: list[Finding]) -> dict[str, Any]:
    return {
        "version": version("skytile"),
        "device": describe_device(),
        "findings": list(map(asdict, findings)),
    }
