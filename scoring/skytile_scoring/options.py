"""The options of `score`, `compare` and `stability`."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from skytile_edge.declaration import Options, StrPath, option
from skytile_edge.errors import InputError

PRIMARY = "size:<12"

StrPaths = Iterable[StrPath] | StrPath
ClassMap = Mapping[str, str] | Iterable[str]
"""Model class to label class, as a mapping or as `MODEL=LABEL` texts."""


def as_paths(places: StrPaths) -> list[Path]:
    return [Path(places)] if isinstance(places, str | os.PathLike) else list(map(Path, places))


class LabelOptions(Options, heading="Pairing the labels with the run"):
    """How labels are paired with a run's frames and classes."""

    class_map: ClassMap = option(
        (), "Pair two classes.", "MODEL_CLASS=LABEL_CLASS", spelling="--map", repeats=True
    )
    ignore: Sequence[str] = option((), "This label class marks ignored regions.", "CLASS", repeats=True)
    missing_as_negative: bool = option(False, "Score frames that have no labels as holding nothing.")
    rescale_labels: bool = option(False, "Scale COCO labels made at another image size.")
    first_frame: int | None = option(
        None, "The number that labels such as frame_0001 give a video's first frame.", "0|1", ge=0, le=1
    )


class SliceOptions(Options, heading="Splits and slices"):
    split: str | None = option(None, "Score only this split.", "train|val|test")
    assignment: StrPath | None = option(
        None, "The assignment.csv for --split. Default: the labels' folders.", "CSV"
    )
    occlusion: Sequence[StrPath] = option(
        (), "An occlusion partition, or a list of fully hidden frames.", "CSV", repeats=True
    )
    manifest: Sequence[StrPath] = option((), "A frames manifest, to slice by height.", "CSV", repeats=True)


class ScoreOptions(LabelOptions, SliceOptions, heading="Thresholds and files"):
    conf: float | None = option(
        None, "Raise the threshold that the run was logged at.", ge=0, le=1, everyday=True
    )
    carried: bool = option(True, "Leave out boxes that were carried, not seen.")
    false_per_frame: float | None = option(
        None, "Find the lowest threshold with at most N false boxes a frame.", "N", ge=0
    )
    ledger: StrPath | None = option(None, "Append the result to this ledger, under --tag.", "CSV")
    tag: str | None = option(None, "The run's name in the ledger, such as v8n_s42.", "NAME")
    coco_out: StrPath | None = option(None, "Write the predictions as COCO JSON.", "FILE")
    yolo_out: StrPath | None = option(None, "Write the predictions as YOLO text.", "DIR")
    force: bool = option(False, "Replace earlier exports, or the tag's rows.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.ledger is None) != (self.tag is None):
            raise InputError("--ledger and --tag go together, as in --ledger BANDS.csv --tag v8n_s42.")


class VerdictOptions(Options):
    slice: str = option(PRIMARY, "The slice whose recall is compared.", "NAME", canonical=str.strip)
    runs: StrPath | None = option(None, "Says which training runs completed.", "RUN_STATUS.csv")


class VocabularyOptions(Options, heading="Masks"):
    vocabulary: str | None = option(
        None, "The data set's classes, such as uavid. Default: recognised.", "NAME|FILE"
    )
    merge_classes: str | None = option(
        None, "Merge classes: syndrone-shared, tess-uav, or a YAML file.", "NAME|FILE"
    )


class MaskOptions(VocabularyOptions):
    predicted_vocabulary: str | None = option(None, "The classes of the masks that are scored.", "NAME|FILE")
    only: Iterable[str] = option(
        (), "Keep masks of one viewpoint, as in height=35.", "FACET=VALUE", repeats=True
    )
    # `ScoreOptions` declares the flags of these.
    ignore: Sequence[str] = ()
    split: str | None = None
    manifest: StrPaths = ()


class StabilityOptions(VocabularyOptions, heading="Options"):
    """The defaults are the study's."""

    voxel: float = option(0.2, "A voxel's side, in metres.", "M", ge=0.001, le=1000)
    classes: int | None = option(None, "For the entropy. Default: 8, or all.", "K", ge=2, le=256)
    against: Sequence[StrPath] = option((), "Another model's masks, for each scene.", "MASKS", repeats=True)
    against_vocabulary: str | None = option(None, "Their classes. Default: as --vocabulary.", "NAME|FILE")
    stride: int = option(4, "Take every Nth pixel.", "N", ge=1)
    near_m: float = option(0.5, "Leave out what is nearer than this.", "M", ge=0)
    far_m: float = option(120.0, "Leave out what is farther than this.", "M")
    ignore_label: int = option(0, "The label to leave out. -1 keeps every label.", "N", ge=-1, le=255)
    depth: str = option("mm", "The depth maps' encoding.", choices=("mm", "cm", "syndrone", "carla"))
    world_to_camera: bool = option(False, "Invert the poses.")
    sweep: bool = option(False, "Vary the voxel, the noise and the frames.")
    out: StrPath | None = option(None, "Write a PLY and a picture of each scene.", "DIR")
    force: bool = option(False, "Replace earlier results.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.near_m < self.far_m:
            raise InputError("--near-m must be under --far-m.")
