from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.commands import options
from skytile.cli.flags import with_flags
from skytile_study.training.options import TrainOptions

_ARMS = "yolov8n, yolov8n-p2, yolov8n-cbam, yolov8n-p2-cbam, yolov8s, rtdetr-l, faster-rcnn, or a MODEL.yaml."


@with_flags(TrainOptions.declared())
def train(
    data: Annotated[Path, typer.Argument(metavar="DATA.yaml", help="As `dataset split` writes it.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the runs and RUN_STATUS.csv.")],
    arm: Annotated[str, typer.Option(help=_ARMS)] = "yolov8n",
    weights: Annotated[Path | None, typer.Option(metavar="FILE", help="COCO weights to start from.")] = None,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Start from random weights.")] = False,
    seeds: Annotated[str, typer.Option(metavar="A,B,C")] = "42,123,456",
    study: Annotated[str, typer.Option(metavar="M4", help="Starts each run's name.")] = "",
    force: options.Force = False,
    **given: Any,
) -> None:
    """Train an arm on three seeds. Run it again to go on after a stop."""
    from skytile.cli.console import say
    from skytile_edge.errors import InputError, SkytileError
    from skytile_study.training import driver
    from skytile_study.training.recipe import BEST

    if (weights is None) != from_scratch:
        raise InputError(
            "Give --weights, a COCO checkpoint such as yolov8n.pt, as the study did; or --from-scratch. "
            "skytile downloads nothing."
        )
    if not all(part.strip().isdecimal() and len(part) < 10 for part in seeds.split(",")):
        raise InputError(f"--seeds is {seeds!r}. Give whole numbers, such as 42,123,456.")
    numbers = list(map(int, seeds.split(",")))
    statuses = driver.train(
        data, out, arm=arm, weights=weights, seeds=numbers, study=study, force=force, **given
    )
    for name, status in statuses.items():
        say(f"{name}: {status}" + f", {out / name / BEST}" * (status == driver.COMPLETED))
    if set(statuses.values()) != {driver.COMPLETED}:
        raise SkytileError("Not every run completed. Mend the cause, and give the same command to go on.")
