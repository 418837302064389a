from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.flags import Force, Json


def doctor(
    self_test: Annotated[
        bool, typer.Option("--self-test", help="Also build engines, and compare the GPU path with the CPU's.")
    ] = False,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where the self-test's report goes.")] = Path(
        "skytile-self-test.json"
    ),
    json: Json = False,
    force: Force = False,
) -> None:
    """Say what is installed, what is missing, and the line that mends it."""
    from skytile.cli.console import say, show_json, status
    from skytile.diagnosing import device_report, diagnose
    from skytile_edge.errors import CheckFailedError

    with status("Testing") as report:
        findings, problems = diagnose(out if self_test else None, force, report)
    if json:
        show_json(device_report(findings))
    else:
        for finding in findings:
            say(f"{finding.state:8} {finding.name}: {finding.detail}")
    if self_test:
        say(f"Wrote {out}. It holds versions and results, and none of your data.", stderr=json)
    if problems:
        raise CheckFailedError(f"These checks did not pass: {'; '.join(problems)}. Their lines say why.")
