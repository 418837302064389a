from pathlib import Path
from typing import Annotated

import typer

from skytile.cli.commands import options
from skytile_ground.run_options import RunOptions

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Turn flights into a data set.")

Datasets = Annotated[
    list[Path], typer.Argument(metavar="DATASET...", help="The --out of `dataset frames`, or manifests.")
]
Labels = Annotated[Path | None, typer.Option(metavar="PATH", help="Default: the data set's labels folder.")]
Families = Annotated[list[str] | None, typer.Option(metavar="FAMILY", help="Repeatable. Default: chosen.")]


@app.command()
def frames(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Recordings, onboard runs or videos.")
    ],
    out: Annotated[Path, typer.Option(metavar="DATASET", help="The folder to add them to.")],
    fps: Annotated[float, typer.Option(help="Frames to keep in a second.")] = 3.0,
    propose: Annotated[Path | None, typer.Option(metavar="BUNDLE", help="Propose labels for review.")] = None,
    conf: options.Conf = RunOptions.conf,
    aruco: Annotated[str, typer.Option(metavar="NAME", help="The markers' dictionary.")] = "DICT_6X6_250",
    marker_mm: Annotated[float, typer.Option(metavar="MM", help="A marker's side.")] = 96.3,
    force: options.Force = False,
) -> None:
    """Sample flights at an even rate, and write the capture manifest."""
    from skytile.cli.console import progress, say, show_table, warn
    from skytile.datasets import dataset_frames
    from skytile_study.dataset.frames_folder import MANIFEST, PROPOSED

    with progress("Sampling", None) as advance:
        result = dataset_frames(
            sources,
            out,
            fps=fps,
            propose=propose,
            conf=conf,
            aruco=aruco,
            marker_mm=marker_mm,
            force=force,
            on_frame=advance,
        )
    for warning in result.warnings:
        warn(warning)
    show_table(["flight", "frames"], result.frames.items())
    say(
        f"Wrote {out / MANIFEST}"
        + f", and model-labelled boxes to review in {out / PROPOSED}" * bool(propose)
    )


@app.command()
def occlusion(
    datasets: Datasets,
    labels: Labels = None,
    clean: Annotated[str, typer.Option(metavar="NAME", help="A flight, a role or a segment.")] = "clean lap",
    occluded: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="The same. Repeatable. Default: occluded lap.")
    ] = None,
    target: Annotated[str | None, typer.Option(metavar="CLASS", help="Default: the first class.")] = None,
    front_deg: Annotated[
        float | None, typer.Option(help="The heading that faces the occluder. Default: the lap's first.")
    ] = None,
    max_distance: Annotated[
        float,
        typer.Option(min=0, help="The worst match that is trusted."),
    ] = 14.0,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: the data set.")] = None,
    force: options.Force = False,
) -> None:
    """Measure the occlusion that a paired orbit realised."""
    from skytile.cli.console import say, show_table, warn
    from skytile_scoring.labels.metadata import VERDICTS
    from skytile_study.dataset.occlusion import HIDDEN, OCCLUDED_LAP, PARTITION, measure_occlusion

    result = measure_occlusion(
        datasets,
        out,
        labels=labels,
        clean=clean,
        occluded=occluded or [OCCLUDED_LAP],
        target=target,
        front_deg=front_deg,
        max_distance=max_distance,
        force=force,
    )
    for warning in result.warnings:
        warn(warning)
    rows = [(verdict, result.counts[verdict]) for verdict in VERDICTS]
    show_table(
        [result.target, "frames"], [*rows, ("fully hidden", sum(r.is_hidden for r in result.measurements))]
    )
    for flight, floor in result.floors.items():
        say(f"Noise floor of {flight}: {floor:.1%}. Below it a frame is not measurably occluded.")
    say(f"Wrote {result.folder / PARTITION} and {result.folder / HIDDEN}")


@app.command()
def split(
    datasets: Datasets,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    labels: Labels = None,
    val: Families = None,
    test: Families = None,
    assignment: Annotated[Path | None, typer.Option(metavar="CSV", help="Build this split again.")] = None,
    low_shot: Annotated[
        bool, typer.Option("--low-shot", help="Also list nested 5, 10, 25, 50 and 100% of training.")
    ] = False,
    force: options.Force = False,
) -> None:
    """Split by whole flight family, and write assignment.csv and the Ultralytics YAML."""
    from skytile.cli.console import say, show_table, warn
    from skytile_scoring.boxes.bands import BANDS
    from skytile_study.dataset.split import split_dataset
    from skytile_study.dataset.split_folder import DATA

    result = split_dataset(
        datasets,
        out,
        labels=labels,
        val=val or (),
        test=test or (),
        assignment=assignment,
        low_shot=low_shot,
        force=force,
    )
    if not result.sides:
        show_table(["subset", "masks"], result.low_shot.items())
        return
    show_table(
        ["split", "frames", *BANDS],
        ([name, len(side.images), *side.boxes] for name, side in result.sides.items()),
    )
    for name, side in result.sides.items():
        say(f"{name}: {', '.join(side.families)}")
    for warning in result.warnings:
        warn(warning)
    if low_shot:
        show_table(["subset", "frames"], result.low_shot.items())
    say(f"Wrote {out / DATA}")
