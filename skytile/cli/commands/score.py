"""`skytile score`: recall by size band, precision and mAP of boxes, or the IoU of masks."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import skytile
from skytile.cli.flags import Json, with_flags
from skytile_scoring.options import MaskOptions, ScoreOptions

_WITHOUT_LABELS = ("coco_out", "yolo_out", "conf", "carried", "force")


@with_flags(ScoreOptions.declared(), MaskOptions.declared())
def score(
    run: Annotated[Path, Argument(metavar="RUN", help="A run log, or a folder of masks.")],
    labels: Annotated[
        Path | None, Option(help="YOLO, COCO, VisDrone, Pascal VOC, CVAT or MOTChallenge labels, or masks.")
    ] = None,
    as_json: Json = False,
    **given: Any,
) -> None:
    """Score a run log against labels, or export its predictions."""
    from skytile.cli.console import progress, say, show_json, warn
    from skytile.cli.show.masks import show_mask_score
    from skytile.cli.show.score import show_score
    from skytile_edge.errors import InputError
    from skytile_scoring.boxes.exports import export_predictions
    from skytile_scoring.masks.predicted import gives_masks

    is_masks = gives_masks(run)
    for name, each in (ScoreOptions.declared() | MaskOptions.declared()).items():
        if name in given and not hasattr(MaskOptions if is_masks else ScoreOptions, name):
            holds = "masks" if is_masks else "no masks"
            raise InputError(f"{each.flag} does not apply: {run} holds {holds}.")
    if is_masks and labels:
        with progress("Scoring", None) as advance:
            figures = skytile.score_masks(run, labels, on_frame=advance, **given).to_dict()
        warn(*figures["warnings"])
        (show_json if as_json else show_mask_score)(figures)
        return
    if labels:
        result = skytile.score(run, labels, **given)
        warnings = list(result.warnings)
    elif given.keys() - {*_WITHOUT_LABELS} or not (given.get("coco_out") or given.get("yolo_out")):
        raise InputError("Scoring needs --labels PATH. Only --coco-out and --yolo-out work without it.")
    else:
        result = None
        warnings = export_predictions(run, ScoreOptions(**given))

    written = [given[name] for name in ("yolo_out", "coco_out", "ledger") if given.get(name)]
    warn(*warnings)
    if as_json:
        show_json((result.to_dict() if result else {"warnings": warnings}) | {"written": written})
        return
    if result:
        show_score(result)
    for path in written:
        say(f"Wrote {path}")
