"""`skytile score`: recall by size band, precision and mAP of boxes, or the IoU of masks."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from skytile.cli.commands import options
from skytile.cli.flags import with_flags
from skytile_scoring.options import MaskOptions, ScoreOptions

_WITHOUT_LABELS = ("coco_out", "yolo_out", "conf", "carried", "force")


@with_flags(ScoreOptions.declared(), MaskOptions.declared())
def score(
    run: Annotated[Path, Argument(metavar="RUN", help="A run log, or a folder of masks.")],
    labels: Annotated[
        Path | None, Option(help="YOLO, COCO, VisDrone, Pascal VOC, CVAT or MOTChallenge labels, or masks.")
    ] = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Score a run log against labels, or export its predictions."""
    from skytile.cli.console import progress, say, show_json, warn
    from skytile.cli.show.masks import show_mask_score
    from skytile.cli.show.score import show_score
    from skytile_edge.errors import InputError
    from skytile_scoring.boxes.exports import export_predictions
    from skytile_scoring.boxes.score import score_run
    from skytile_scoring.masks.predicted import gives_masks

    is_masks = gives_masks(run)
    for name, each in (ScoreOptions.declared() | MaskOptions.declared()).items():
        if name in given and not hasattr(MaskOptions if is_masks else ScoreOptions, name):
            holds = "masks" if is_masks else "no masks"
            raise InputError(f"{each.flag} does not apply: {run} holds {holds}.")
    if is_masks and labels:
        from skytile_scoring.masks.score import score_masks

        with progress("Scoring", None) as advance:
            figures = score_masks(run, labels, on_frame=advance, **given).to_dict()
        for warning in figures["warnings"]:
            warn(warning)
        (show_json if as_json else show_mask_score)(figures)
        return
    asked = ScoreOptions(**given)
    if labels:
        result = score_run(run, labels, **given)
        warnings = list(result.warnings)
    elif given.keys() - {*_WITHOUT_LABELS} or not (asked.coco_out or asked.yolo_out):
        raise InputError("Scoring needs --labels PATH. Only --coco-out and --yolo-out work without it.")
    else:
        result = None
        warnings = export_predictions(run, asked)

    written = [str(path) for path in (asked.yolo_out, asked.coco_out, asked.ledger) if path]
    for warning in warnings:
        warn(warning)
    if as_json:
        show_json((result.to_dict() if result else {"warnings": warnings}) | {"written": written})
        return
    if result:
        show_score(result)
    for path in written:
        say(f"Wrote {path}")
