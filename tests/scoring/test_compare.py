"""Verdicts from ledgers and from run logs."""

from fractions import Fraction

import pytest

import skytile
from skytile_scoring.compare.intervals import decide, interval
from tests.paths import SOCC
from tests.scoring.scenes import BOX, HIT, resaved, write_coco, write_run

PUBLISHED = {
    "M4_yolov8n-p2_augmented_tiled2": (0.0269, [0.0151, 0.0353], "supported"),
    "M4_yolov8n-p2_augmented": (0.0043, [-0.0021, 0.0087], "null"),
    "M4_yolov8n_baseline_tiled2": (-0.0050, [-0.0303, 0.0105], "null"),
    "M4_yolov8n_baseline": (-0.0198, [-0.0232, -0.0178], "refuted"),
    "M4_yolov8n_augmented": (-0.0352, None, "underpowered"),
    "M4_yolov8n_augmented_tiled2": (0.0185, None, "underpowered"),
    "M4_yolov8s_augmented": (-0.0076, None, "underpowered"),
}
LEDGER, STATUS = SOCC / "BANDS_tier4.excerpt.csv", SOCC / "RUN_STATUS.csv"


def write_ledger(path, **arms):
    """Each arm has, for three seeds, the small boxes that it found of 100; then its boxes on 10 frames."""
    lines = ["tag,slice,n,found,recall,recall_any_class"]
    for arm, (*found, boxes) in arms.items():
        for seed, count in enumerate(found):
            lines.append(f"{arm}_s{seed},size:<12,100,{count},{count / 100},")
            lines.append(f"{arm}_s{seed},pred_budget,10,{boxes},{boxes / 10},0.25")
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.shared
@pytest.mark.parametrize("arm", PUBLISHED)
def test_the_published_verdicts(cli, arm):
    got = cli(
        "compare", LEDGER, "--arm", arm, "--baseline", "M_v8n_baseline", "--runs", STATUS, "--json"
    ).json
    difference, ends, verdict = PUBLISHED[arm]
    assert got["difference"] == pytest.approx(difference, abs=2e-4)
    assert got["interval"] == (ends and pytest.approx(ends, abs=2e-4))
    assert got["verdict"] == verdict


@pytest.mark.shared
def test_a_spreadsheets_copy_gives_the_same_verdicts(tmp_path):
    clean = skytile.compare_arms(LEDGER, "M_v8n_baseline", runs=STATUS)
    assert {each.arm for each in clean} >= set(PUBLISHED)
    again = skytile.compare_arms(resaved(LEDGER, tmp_path), "M_v8n_baseline", runs=resaved(STATUS, tmp_path))
    assert again == clean


def test_every_verdict_of_one_ledger(cli, tmp_path):
    arms = {
        "supported": (15, 16, 17, 20),
        "below-floor": (11, 12, 12, 10),
        "null": (5, 11, 15, 10),
        "refuted": (9, 8, 7, 10),
        "over-budget": (15, 16, 17, 21),
        "underpowered": (50, 50, 10),
    }
    ledger = write_ledger(tmp_path / "l.csv", base=(10, 10, 10, 10), **arms)
    got = cli("compare", ledger, "--baseline", "base", "--json").json["comparisons"]
    assert {each["arm"]: each["verdict"] for each in got} == {name: name for name in arms}
    assert "nominal" in cli("compare", ledger, "--baseline", "base").out


def test_a_gain_of_exactly_the_floor_is_not_supported():
    ends = interval([Fraction(2, 100)] * 3)
    assert (ends, decide(0.02, ends, 1.0)) == ((0.02, 0.02), "below-floor")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--baseline", "bas"], "the arms are: base, new"),
        ([], "--baseline"),
        (["--baseline", "base", "--slice", "size:32+"], "size:<12"),
    ],
)
def test_a_wrong_name_lists_the_right_ones(cli, tmp_path, options, cause):
    done = cli("compare", write_ledger(tmp_path / "l.csv", base=(1, 1), new=(2, 1)), *options)
    assert (done.code, cause in done.err) == (2, True)


def test_two_runs_are_paired_by_whole_flights(cli, tmp_path):
    names = [f"{flight}_f{index:06d}.jpg" for flight in "abc" for index in range(4)]
    labels = write_coco(tmp_path, {name: [[*BOX, 0]] for name in names})
    half = write_run(tmp_path / "half", {name: [HIT] * (index % 2) for index, name in enumerate(names)})
    whole = write_run(tmp_path / "whole", {name: [HIT] for name in names})
    got = cli("compare", half, whole, "--labels", labels, "--slice", "all", "--json").json
    assert [got[key] for key in ("flights", "difference", "interval", "verdict")] == [
        3,
        0.5,
        [0.5, 0.5],
        "supported",
    ]
    assert "1.000" in cli("compare", half, whole, "--labels", labels).out

    bare = cli("compare", half, whole, "--json").json
    assert [side["agreement"]["all"] for side in bare["runs"]] == [[6, 6], [6, 12]]
    assert (bare["difference"], cli("compare", half, whole).code) == (None, 0)
