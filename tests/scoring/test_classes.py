import pytest

import skytile
from skytile_edge.errors import InputError
from tests.scoring.scenes import tally, write_coco, write_run


def score(folder, model, names, pairs, first_id=0, only=None, **options):
    """Each of `pairs` is the class of a prediction and of the label under it."""
    boxes = [[20 * n, 0, 20 * n + 15, 15] for n in range(len(pairs))]
    predictions = [[*box, 0.9, a] for box, (a, _) in zip(boxes, pairs, strict=True) if a is not None]
    labels = [[*box, b] for box, (_, b) in zip(boxes, pairs, strict=True) if b is not None]
    run = write_run(folder, {"a.jpg": predictions}, model.split(), only=only)
    return skytile.score(
        run, write_coco(folder, {"a.jpg": labels}, names.split(), first_id=first_id), **options
    )


SAME = [(0, 0), (1, 1)]


@pytest.mark.parametrize(
    ("model", "names", "pairs", "options", "classes", "warning"),
    [
        ("car Person", "person CAR", [(0, 1), (1, 0)], {}, {"person": 1, "CAR": 1}, ""),
        ("0 1", "person car", SAME, {}, {"person": 1, "car": 1}, ""),
        ("person car", "0 1", SAME, {}, {"person": 1, "car": 1}, ""),
        ("car van", "car", [(0, 0), (1, 0)], {"class_map": {"van": "car"}}, {"car": 2}, ""),
        ("p", "a b", [(0, 0), (0, 1)], {"class_map": ["p=a", "p=b"]}, {"a+b": 2}, ""),
        ("=1+1", "a=b", [(0, 0)], {"class_map": ["=1+1=a=b"]}, {"a=b": 1}, ""),
        ("a b", "1 2", SAME, {"first_id": 1, "class_map": ["a=1", "b=2"]}, {"a": 1, "b": 1}, ""),
        ("car", "car bus", [(0, 0), (None, 1)], {}, {"car": 1}, "the model lacks: bus (1 box)"),
        ("car bus", "car", [(0, 0), (1, None)], {}, {"car": 1}, "the labels lack: bus (1 box)"),
        ("car bus", "car bus", [(0, 0), (None, 1)], {"only": ["car"]}, {"car": 1}, "filtered out: bus"),
        ("car", "car blur", [(0, 0), (0, 1)], {"ignore": ["blur"]}, {"car": 1}, ""),
    ],
)
def test_classes_that_pair(tmp_path, model, names, pairs, options, classes, warning):
    result = score(tmp_path, model, names, pairs, **options)
    assert {name[6:]: s.found for name, s in result.slices.items() if name[:6] == "class:"} == classes
    assert (result.slices["all"].recall, result.precision, result.map50) == pytest.approx((1, 1, 1))
    assert [warning in text for text in result.warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("model", "names", "pairs", "options", "words"),
    [
        ("a b", "c d", SAME, {}, "model has a, b; the labels have c, d.*--map a=c"),
        ("0 1", "c d", SAME, {"first_id": 1}, "shifted by one.*--map 0=c --map 1=d"),
        ("a b", "1 2", SAME, {"first_id": 1}, "shifted by one.*--map a=1 --map b=2"),
        ("a b c", "1 2", SAME * 3, {"first_id": 1}, "Only 0 of the 6.*--map a=1 --map b=2"),
        ("a b", "a b", [(None, 1)], {"only": ["a"]}, "limited to a, and the labels have only b"),
        ("a b", "a b", SAME, {"class_map": ["a"]}, "expected MODEL_CLASS=LABEL_CLASS"),
        ("a b", "a b", SAME, {"class_map": ["z=a"]}, "'z' is no model class. Choose from a, b"),
        ("a b", "a b", SAME, {"ignore": ["z"]}, "'z' is no label class"),
    ],
)
def test_a_mismatch_is_explained(tmp_path, model, names, pairs, options, words):
    with pytest.raises(InputError, match=words):
        score(tmp_path, model, names, pairs, **options)


def test_names_in_another_order_are_noticed(tmp_path):
    result = score(tmp_path, "a b", "b a", SAME * 3)
    assert (tally(result), result.slices["all"].recall_any_class) == ((6, 0), 1)
    assert result.warnings[0].endswith("--map a=b --map b=a")
