"""`skytile score`: recall by size band, precision and mAP of boxes, or the IoU of masks."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option

from skytile.cli.commands import options

_FOR_MASKS = ("vocabulary", "predicted_vocabulary", "merge_classes", "only")
_FOR_BOTH = ("run", "labels", "ignore", "split", "manifest", "as_json")


def score(
    context: Context,
    run: Annotated[Path, Argument(metavar="RUN", help="A run log, or a folder of masks.")],
    labels: Annotated[
        Path | None, Option(help="YOLO, COCO, VisDrone, Pascal VOC, CVAT or MOTChallenge labels, or masks.")
    ] = None,
    conf: Annotated[float | None, Option(help="Raise the threshold that the run was logged at.")] = None,
    carried: Annotated[
        bool,
        Option(" /--no-carried", show_default=False, help="Leave out boxes that were carried, not seen."),
    ] = True,
    class_map: options.ClassMap = None,
    ignore: options.Ignore = None,
    missing_as_negative: options.MissingAsNegative = False,
    rescale_labels: options.RescaleLabels = False,
    first_frame: options.FirstFrame = None,
    split: options.Split = None,
    assignment: Annotated[
        Path | None, Option(help="The assignment.csv for --split. Default: the labels' folders.")
    ] = None,
    occlusion: options.Occlusion = None,
    manifest: options.Manifests = None,
    vocabulary: options.Vocabulary = None,
    predicted_vocabulary: options.Vocabulary = None,
    merge_classes: options.MergeClasses = None,
    only: Annotated[
        list[str] | None, Option(metavar="FACET=VALUE", help="Keep masks of one viewpoint, as in height=35.")
    ] = None,
    false_per_frame: Annotated[
        float | None,
        Option(metavar="N", help="Find the lowest threshold with at most N false boxes a frame."),
    ] = None,
    ledger: Annotated[Path | None, Option(help="Append the result to this CSV, under --tag.")] = None,
    tag: Annotated[str | None, Option(help="The run's name in the ledger, such as v8n_s42.")] = None,
    coco_out: Annotated[Path | None, Option(help="Write the predictions to this COCO JSON file.")] = None,
    yolo_out: Annotated[
        Path | None, Option(help="Write the predictions to this folder as YOLO text.")
    ] = None,
    force: Annotated[bool, Option("--force", help="Replace earlier exports, or the tag's rows.")] = False,
    as_json: Annotated[bool, Option("--json", help="Print one JSON object.")] = False,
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
    for name, flag in options.given(context).items():
        if name not in _FOR_BOTH and (name in _FOR_MASKS) != is_masks:
            raise InputError(f"{flag} does not apply: {run} holds {'masks' if is_masks else 'no masks'}.")
    if is_masks and labels:
        from skytile_scoring.masks.score import score_masks

        with progress("Scoring", None) as advance:
            figures = score_masks(
                run,
                labels,
                vocabulary=vocabulary,
                predicted_vocabulary=predicted_vocabulary,
                merge_classes=merge_classes,
                ignore=ignore or (),
                split=split,
                manifest=manifest or (),
                only=only or (),
                on_frame=advance,
            ).to_dict()
        for warning in figures["warnings"]:
            warn(warning)
        (show_json if as_json else show_mask_score)(figures)
        return
    if labels:
        result = score_run(
            run,
            labels,
            conf=conf,
            carried=carried,
            class_map=class_map or (),
            ignore=ignore or (),
            missing_as_negative=missing_as_negative,
            rescale_labels=rescale_labels,
            first_frame=first_frame,
            split=split,
            assignment=assignment,
            occlusion=occlusion or (),
            manifest=manifest or (),
            false_per_frame=false_per_frame,
            ledger=ledger,
            tag=tag,
            coco_out=coco_out,
            yolo_out=yolo_out,
            force=force,
        )
        warnings = list(result.warnings)
    elif any((ledger, tag, split, occlusion, manifest, false_per_frame is not None)) or not (
        coco_out or yolo_out
    ):
        raise InputError("Scoring needs --labels PATH. Only --coco-out and --yolo-out work without it.")
    else:
        result, warnings = None, export_predictions(run, coco_out, yolo_out, conf, carried, force)

    written = [str(path) for path in (yolo_out, coco_out, ledger) if path]
    for warning in warnings:
        warn(warning)
    if as_json:
        show_json((result.to_dict() if result else {"warnings": warnings}) | {"written": written})
        return
    if result:
        show_score(result)
    for path in written:
        say(f"Wrote {path}")
