"""The labels that `objects --yolo-out` writes can be trained on as they are."""

import json

import numpy as np
import pytest

from skytile.labelling import write_yolo_dataset
from skytile_edge.errors import InputError
from skytile_edge.formats.predictions import read_predictions
from skytile_study.training.driver import check_data
from skytile_study.training.images import training_images
from tests.scoring.scenes import HIT, SIZE, write_files


def sides(folder, ids, frame_s, kind):
    """Each frame shows one object."""
    lines = [
        {"index": at, "frame": f"{at}.jpg", "t": at * frame_s, "status": "ok", "size": SIZE}
        | {"boxes": [HIT], "track_id": [each]}
        for at, each in enumerate(ids)
    ]
    manifest = {"format": 1, "classes": ["person"], "source_kind": kind, "ended": "complete"}
    write_files(
        folder, {"run.json": json.dumps(manifest), "predictions.jsonl": "\n".join(map(json.dumps, lines))}
    )
    warnings = write_yolo_dataset(
        folder / "next",
        read_predictions(folder),
        lambda names: ((name, np.zeros((*SIZE[::-1], 3), np.uint8)) for name in names),
        False,
    )
    assert len(list(folder.glob("next/images/*"))) == len(list(folder.glob("next/labels/*"))) == len(ids)
    if warnings:
        return warnings
    return [
        [int(path.stem) for path in training_images(folder / "next/data.yaml", side)]
        for side in ("train", "val")
    ]


def test_a_videos_sides_lie_seconds_apart(tmp_path):
    train, val = sides(tmp_path, [at // 5 for at in range(200)], 0.1, "video")
    assert min(val) - max(train) >= 20
    assert len(train) > 130 and len(val) > 30


def test_an_object_that_the_next_lane_shows_again_is_on_one_side(tmp_path):
    ids = [*range(19), 3]
    train, val = sides(tmp_path, ids, 0.01, "stills")
    assert {ids[at] for at in train}.isdisjoint(ids[at] for at in val)
    assert (min(val) - max(train), len(train) + len(val)) == (2, 18)


def test_frames_of_one_object_give_nothing_to_validate_on(tmp_path):
    assert "no frames for validation" in sides(tmp_path, [1] * 20, 1, "video")[0]
    with pytest.raises(InputError, match="lists no images as its `val`"):
        check_data(tmp_path / "next/data.yaml")
