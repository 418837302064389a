"""`skytile score`: recall by size band, precision and mAP of boxes, or the IoU of masks."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option

from skytile.cli.commands import options

if TYPE_CHECKING:
    from skytile_scoring.boxes.result import Score


_FOR_MASKS = ("vocabulary", "predicted_vocabulary", "merge_classes", "only")
_FOR_BOTH = ("run", "labels", "ignore", "split", "manifest", "as_json")


def score(
    context: Context,
    run: Annotated[Path, Argument(metavar="RUN", help="A run log, or a folder of masks.")],
    labels: Annotated[
        Path | None, Option(help="A YOLO folder or its data.yaml, a COCO .json, VisDrone, or masks.")
    ] = None,
    conf: Annotated[float | None, Option(help="Raise the threshold that the run was logged at.")] = None,
    carried: Annotated[
        bool,
        Option(" /--no-carried", show_default=False, help="Leave out boxes that were carried, not seen."),
    ] = True,
    class_map: Annotated[
        list[str] | None,
        Option("--map", metavar="MODEL_CLASS=LABEL_CLASS", help="Pair two classes. Repeatable."),
    ] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="CLASS", help="This label class marks ignored regions. Repeatable.")
    ] = None,
    missing_as_negative: Annotated[
        bool, Option("--missing-as-negative", help="Score frames that have no labels as holding nothing.")
    ] = False,
    rescale_labels: Annotated[
        bool, Option("--rescale-labels", help="Scale COCO labels made at another image size.")
    ] = False,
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
    from skytile_edge.errors import InputError
    from skytile_edge.formats.runlog import MANIFEST, PREDICTIONS
    from skytile_scoring.boxes.alignment import align
    from skytile_scoring.boxes.exports import check_outputs, write_coco, write_yolo
    from skytile_scoring.boxes.predictions import read_predictions
    from skytile_scoring.boxes.score import in_split, score_aligned
    from skytile_scoring.compare.ledger import append_score, check_tag
    from skytile_scoring.labels import read_labels
    from skytile_scoring.labels.metadata import read_metadata
    from skytile_scoring.masks.predicted import gives_masks
    from skytile_scoring.masks.score import score_masks

    is_masks = gives_masks(run)
    for name, flag in options.given(context).items():
        if name not in _FOR_BOTH and (name in _FOR_MASKS) != is_masks:
            raise InputError(f"{flag} does not apply: {run} holds {'masks' if is_masks else 'no masks'}.")
    if is_masks and labels:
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
    if labels is None and (ledger or split or occlusion or manifest or not (coco_out or yolo_out)):
        raise InputError("Scoring needs --labels PATH. Only --coco-out and --yolo-out work without it.")
    if (ledger is None) != (tag is None):
        raise InputError("--ledger and --tag go together, as in --ledger BANDS.csv --tag v8n_s42.")
    if ledger and tag is not None:
        check_tag(ledger, tag, force)
    predictions = read_predictions(run, conf, carried)
    label_set = read_labels(labels) if labels else None
    inputs = [
        predictions.folder / MANIFEST,
        predictions.folder / PREDICTIONS,
        *filter(None, [labels, ledger]),
    ]
    check_outputs(coco_out, yolo_out, [*inputs, *(label_set.folders() if label_set else [])], force)

    aligned = result = None
    if label_set:
        predictions = in_split(predictions, label_set, split, assignment)
        aligned = align(
            predictions,
            label_set,
            class_map=class_map or (),
            ignore=ignore or (),
            missing_as_negative=missing_as_negative,
            rescale_labels=rescale_labels,
        )
        result = score_aligned(aligned, read_metadata(occlusion or (), manifest or ()))
    if yolo_out:
        write_yolo(yolo_out, predictions)
    if coco_out:
        write_coco(coco_out, predictions, aligned)
    if result and ledger and tag:
        append_score(ledger, result, tag, force)

    warnings = list(result.warnings if result else predictions.warnings)
    written = [str(path) for path in (yolo_out, coco_out, ledger) if path]
    for warning in warnings:
        warn(warning)
    if as_json:
        show_json((result.to_dict() if result else {"warnings": warnings}) | {"written": written})
        return
    if result:
        _show(result)
    for path in written:
        say(f"Wrote {path}")


def _show(result: "Score") -> None:
    from skytile.cli.console import say, show_table

    def rate(value: float | None) -> str:
        return "-" if value is None else f"{value:.3f}"

    counts = f"{result.true_positives} right, {result.false_positives} wrong"
    show_table(
        ["slice", "labels", "found", "recall", "any class"],
        ([name, s.n, s.found, rate(s.recall), rate(s.recall_any_class)] for name, s in result.slices.items()),
    )
    say(f"\nPrecision {rate(result.precision)} ({counts})")
    say(f"Boxes per image {result.boxes_per_image:.2f}")
    if hidden := result.ungrounded:
        say(
            f"Ungrounded: {hidden.boxes} boxes on {hidden.frames} fully hidden frames, "
            f"{hidden.per_frame:.3f} each"
        )
    say(f"mAP50 {rate(result.map50)}, mAP50-95 {rate(result.map50_95)}, of boxes at conf >= {result.conf:g}")
    coverage = result.coverage
    line = f"Coverage: {coverage.frames_labelled} of {coverage.frames_run} frames labelled"
    if coverage.frames_scored > coverage.frames_labelled:
        line += "; the others count as negatives"
    elif coverage.frames_labelled < coverage.frames_run:
        line += "; the others are not scored (--missing-as-negative counts them)"
    say(line)
    if coverage.labelled_not_run:
        say(f"Labelled frames that the run does not hold, and are not scored: {coverage.labelled_not_run}")
