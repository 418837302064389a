from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.commands import options


def doctor(
    self_test: Annotated[
        bool, typer.Option("--self-test", help="Also build engines, and compare the GPU path with the CPU's.")
    ] = False,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where the self-test's report goes.")] = Path(
        "skytile-self-test.json"
    ),
    json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Say what is installed, what is missing, and the line that mends it."""
    from dataclasses import asdict
    from importlib.metadata import version
    from json import dumps

    from skytile.cli.console import say, show_json, status
    from skytile_edge.doctor import examine
    from skytile_edge.errors import CheckFailedError
    from skytile_edge.formats.files import refuse_overwrite, write_atomic
    from skytile_edge.sensors.device import describe_device

    refuse_overwrite([out] * self_test, force)
    findings = examine()
    problems = [finding.name for finding in findings if finding.is_needed and finding.state != "ok"]
    if self_test and not problems:
        from skytile.self_test import run_self_test

        with status("Testing") as report:
            steps = list(run_self_test(report))
        findings, problems = findings + steps, [step.name for step in steps if step.state != "ok"]
    result = {
        "version": version("skytile"),
        "device": describe_device(),
        "findings": list(map(asdict, findings)),
    }
    if json:
        show_json(result)
    else:
        for finding in findings:
            say(f"{finding.state:8} {finding.name}: {finding.detail}")
    if self_test:
        write_atomic(out, dumps(result, indent=2).encode() + b"\n")
        say(f"Wrote {out}. It holds versions and results, and none of your data.", stderr=json)
    if problems:
        raise CheckFailedError(f"Not in order: {', '.join(problems)}.")
