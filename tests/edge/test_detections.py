import numpy as np
import pytest

from skytile import Detections, InputError

FOUND = Detections(
    np.array([[0, 0, 4, 4], [5, 5, 9, 9], [1, 2, 3, 4]], np.float32),
    np.array([0.9, 0.6, 0.3], np.float32),
    np.array([1, 0, 1]),
    ("person", "car"),
).with_columns(track_id=[7, 8, 9], corners=np.arange(24).reshape(3, 8), note=["a", "b", "c"])


@pytest.mark.parametrize(
    ("index", "ids"),
    [(FOUND.score > 0.5, [7, 8]), (-1, [9]), (slice(1, None), [8, 9]), ([2, 0], [9, 7]), ([], [])],
)
def test_an_index_takes_every_column_along(index, ids):
    chosen, rows = FOUND[index], [each - 7 for each in ids]
    assert (len(chosen), chosen.track_id.tolist(), chosen.class_names) == (len(ids), ids, FOUND.class_names)
    assert chosen["note"].tolist() == ["abc"[row] for row in rows]
    assert np.array_equal(chosen.corners, FOUND.corners[rows])
    assert np.array_equal(chosen.rows, FOUND.rows[rows])


def test_a_column_of_another_length_is_refused():
    with pytest.raises(InputError, match=r"shape \(2,\). Expected \(3,\)"):
        FOUND.with_columns(track_id=[1, 2])


@pytest.mark.supervision
@pytest.mark.parametrize("found", [FOUND, FOUND[:0]])
def test_to_supervision_and_back(found):
    import supervision as sv

    theirs = found.to_supervision()
    assert (theirs.tracker_id.tolist(), theirs["class_name"].tolist()) == (
        found.track_id.tolist(),
        found.labels,
    )
    assert sv.BoxAnnotator().annotate(np.zeros((16, 16, 3), np.uint8), theirs).any() == bool(len(found))
    back = Detections.from_supervision(theirs)
    assert (back.rows.tolist(), back.labels) == (found.rows.tolist(), found.labels)
    np.testing.assert_equal(back.columns, found.columns)
