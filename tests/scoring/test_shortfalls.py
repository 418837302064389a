"""What did not run to its end never passes for whole."""

import pytest

import skytile
from tests.scoring.scenes import BOX, HIT, LINE, write_coco, write_files, write_run
from tests.scoring.test_compare import write_ledger

NAMES = [f"{flight}_f{index:06d}.jpg" for index in range(2) for flight in "abc"]
CARD = "9 of the 12 photos were unreadable"


@pytest.fixture
def labels(tmp_path):
    return write_coco(tmp_path, {name: [[*BOX, 0]] for name in NAMES})


def cut_run(folder, ended="stopped", **info):
    return write_run(folder, {name: [HIT] for name in NAMES[:3]}, ended=ended, **info)


@pytest.mark.parametrize(("ended", "words"), [("stopped", "stopped after 3 frames"), (CARD, CARD)])
def test_a_run_that_was_cut_short_is_scored_with_a_warning_and_kept_out_of_a_ledger(
    cli, labels, tmp_path, ended, words
):
    run, ledger = cut_run(tmp_path, ended), tmp_path / "l.csv"
    assert words in skytile.score(run, labels).warnings[0]
    done = cli("score", run, "--labels", labels, "--ledger", ledger, "--tag", "a_s1")
    assert (done.code, "lacks 3 labelled frames" in done.err, ledger.exists()) == (2, True, False)


def test_a_cameras_run_is_whole_when_it_is_stopped(labels, tmp_path):
    run = cut_run(tmp_path, source_kind="live")
    assert skytile.score(run, labels, ledger=tmp_path / "l.csv", tag="a_s1").warnings == ()


def test_a_stopped_run_gets_no_verdict(labels, tmp_path):
    whole = write_run(tmp_path / "whole", {name: [] for name in NAMES})
    got = skytile.compare_runs(whole, cut_run(tmp_path), labels, slice="all")
    assert (got.flights, got.difference, got.verdict) == (3, 1, "underpowered")


@pytest.mark.report
def test_score_and_the_report_carry_all_that_went_wrong(labels, tmp_path):
    frames = {NAMES[0]: [HIT], "x.jpg": "unreadable"}
    run = write_run(tmp_path, frames, ended=CARD, warnings=["Left out: DJI_0002.MP4"])
    assert skytile.report([run], tmp_path / "r.html", labels=labels)[0] == "Warnings of the runs"
    first_section = (tmp_path / "r.html").read_text().partition("</section>")[0]
    for words in (CARD, "not searched: 1 of 2 frames", "DJI_0002.MP4"):
        assert words in first_section
        assert words in " ".join(skytile.score(run, labels).warnings)


def write_status(folder, *completed, stopped=()):
    rows = [f"{name},completed" for name in completed] + [f"{name},TRUNCATED" for name in stopped]
    return write_files(folder, {"RUN_STATUS.csv": "\n".join(["run,status", *rows])}) / "RUN_STATUS.csv"


BASE, NEW = ([f"{arm}_s{seed}" for seed in range(3)] for arm in ("base", "new"))


@pytest.mark.parametrize(
    ("listed", "completed"), [(BASE + NEW, 3), (BASE + NEW[1:], 2), (BASE[1:] + NEW, 2), (BASE, 0), (NEW, 0)]
)
@pytest.mark.parametrize("where", ["given", ".", "runs"])
def test_a_training_that_is_not_listed_did_not_complete(tmp_path, listed, completed, where):
    ledger = write_ledger(tmp_path / "l.csv", base=(10, 11, 12, 10), new=(15, 17, 19, 10))
    status = write_status(tmp_path / ("far/away" if where == "given" else where), *listed)
    (got,) = skytile.compare_arms(ledger, "base", runs=status if where == "given" else None)
    assert (got.completed, got.verdict) == (completed, "supported" if completed == 3 else "underpowered")


def test_a_baseline_of_ready_weights_and_another_studys_table_change_nothing(tmp_path):
    ledger = write_ledger(tmp_path / "l.csv", base=(10, 10, 10, 10), new=(15, 17, 19, 10))
    write_status(tmp_path / "other", "old_s0")
    assert skytile.compare_arms(ledger, "base")[0].verdict == "supported"
    write_status(tmp_path / "runs", *NEW)
    assert skytile.compare_arms(ledger, "base")[0].verdict == "supported"


def test_a_training_that_stopped_is_no_part_of_a_verdict(tmp_path):
    ledger = write_ledger(tmp_path / "l.csv", base=(10, 10, 10, 0, 10), new=(11, 11, 11, 30, 10))
    status = write_status(tmp_path, *BASE, *NEW, "new_s3", stopped=["base_s3"])
    (got,) = skytile.compare_arms(ledger, "base", runs=status)
    assert (got.completed, len(got.seeds), got.difference, got.verdict) == (3, 4, 0.01, "below-floor")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_yolo_class_called_dontcare_is_an_ignored_region(tmp_path, encoding):
    names = "Fußgänger\r\nDontCare\r\n".encode(encoding)
    text = f"{LINE}1 0.75 0.5 0.5 1\n".encode(encoding)
    labels = write_files(tmp_path / "labels", {"classes.txt": names, "a.txt": text})
    run = write_run(tmp_path, {"a.jpg": [HIT, [120, 10, 130, 20, 0.9, 0]]}, classes=["Fußgänger"])
    score = skytile.score(run, labels)
    assert (score.true_positives, score.false_positives, score.warnings) == (1, 0, ())
