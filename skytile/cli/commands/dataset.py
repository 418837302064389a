from pathlib import Path
from typing import Annotated, Any

import typer

from skytile.cli.flags import with_flags
from skytile_edge.options import ModelOptions
from skytile_study.options import FramesOptions, OcclusionOptions, SplitOptions

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Turn flights into a data set.")

Datasets = Annotated[
    list[Path], typer.Argument(metavar="DATASET...", help="The --out of `dataset frames`, or manifests.")
]


@app.command()
@with_flags(FramesOptions.declared(), ModelOptions.pick("conf"))
def frames(
    sources: Annotated[
        list[Path], typer.Argument(metavar="SOURCE...", help="Recordings, onboard runs or videos.")
    ],
    out: Annotated[Path, typer.Option(metavar="DATASET", help="The folder to add them to.")],
    **given: Any,
) -> None:
    """Sample flights at an even rate, and write the capture manifest."""
    from skytile.cli.console import progress, say, show_table, warn
    from skytile.datasets import dataset_frames
    from skytile_study.dataset.frames_folder import MANIFEST, PROPOSED

    with progress("Sampling", None) as advance:
        result = dataset_frames(sources, out, on_frame=advance, **given)
    warn(*result.warnings)
    show_table(["flight", "frames"], result.frames.items())
    proposals = f", and model-labelled boxes to review in {out / PROPOSED}" if "propose" in given else ""
    say(f"Wrote {out / MANIFEST}{proposals}")


@app.command()
@with_flags(OcclusionOptions.declared())
def occlusion(
    datasets: Datasets,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: the data set.")] = None,
    **given: Any,
) -> None:
    """Measure the occlusion that a paired orbit realised."""
    from skytile.cli.console import say, show_table, warn
    from skytile_scoring.labels.metadata import VERDICTS
    from skytile_study.dataset.occlusion import HIDDEN, PARTITION, dataset_occlusion

    result = dataset_occlusion(datasets, out, **given)
    warn(*result.warnings)
    rows = [(verdict, result.counts[verdict]) for verdict in VERDICTS]
    rows.append(("fully hidden", sum(each.is_hidden for each in result.measurements)))
    show_table([result.target, "frames"], rows)
    for flight, floor in result.floors.items():
        say(f"Noise floor of {flight}: {floor:.1%}. Below it a frame is not measurably occluded.")
    say(f"Wrote {result.folder / PARTITION} and {result.folder / HIDDEN}")


@app.command()
@with_flags(SplitOptions.declared())
def split(
    datasets: Datasets,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    **given: Any,
) -> None:
    """Split by whole flight family, and write assignment.csv and the Ultralytics YAML."""
    from skytile.cli.console import say, show_table, warn
    from skytile_scoring.boxes.bands import BANDS
    from skytile_study.dataset.split import dataset_split
    from skytile_study.dataset.split_folder import DATA

    result = dataset_split(datasets, out, **given)
    if not result.sides:
        show_table(["subset", "masks"], result.low_shot.items())
        return
    rows = ([name, len(side.images), *side.boxes] for name, side in result.sides.items())
    show_table(["split", "frames", *BANDS], rows)
    for name, side in result.sides.items():
        say(f"{name}: {', '.join(side.families)}")
    warn(*result.warnings)
    if result.low_shot:
        show_table(["subset", "frames"], result.low_shot.items())
    say(f"Wrote {out / DATA}")
