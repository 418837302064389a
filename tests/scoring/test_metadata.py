"""Scores by occlusion verdict, height and split, and the study's published tables."""

import pytest

import skytile
from skytile_edge.formats.spreadsheets import read_sheet, write_sheet
from skytile_scoring.boxes.ledger import read_ledger
from skytile_scoring.compare.trainings import STATUS
from skytile_scoring.labels.metadata import read_assignment, read_manifest, read_metadata
from skytile_scoring.labels.yolo_dataset import read_yaml
from tests.paths import SOCC
from tests.scoring.scenes import BOX, HIT, resaved, tally, write_coco, write_files, write_run

CAR = [100, 10, 140, 40]
TABLES = {
    "partition.csv": "image,target,verdict\na.jpg,person,OCCLUDED\nb.jpg,Person,light\n",
    "hidden.csv": "image,flight,run_len\nc.jpg,x,1\n",
    "manifest.csv": "image,flight_key,tof_cm,height_cm\na.jpg,x,150.5,90\nb.jpg,x,6553,420\n",
    "assignment.csv": "split,image,family\ntest,a.jpg,one\ntrain,b.jpg,two\n",
}


@pytest.fixture
def flight(tmp_path):
    labels = write_coco(tmp_path, {"a.jpg": [[*BOX, 0], [*CAR, 1]], "b.jpg": [[*BOX, 0]], "c.jpg": []})
    write_files(tmp_path, TABLES)
    return write_run(tmp_path, {"a.jpg": [[*CAR, 0.9, 1]], "b.jpg": [HIT], "c.jpg": [HIT, HIT]}), labels


@pytest.mark.parametrize("save", [lambda path, folder: path, resaved])
def test_verdicts_belong_to_one_target_and_heights_to_the_frame(flight, tmp_path, save):
    partition, hidden, manifest, _ = (save(tmp_path / name, tmp_path / "again") for name in TABLES)
    score = skytile.score(*flight, occlusion=[partition, hidden], manifest=manifest)
    assert (tally(score, "occ:OCCLUDED"), tally(score, "occ:LIGHT")) == ((1, 0), (1, 1))
    assert (tally(score, "height:1-2m"), tally(score, "height:3-5m")) == ((2, 1), (1, 1))
    assert (score.ungrounded.frames, score.ungrounded.boxes) == (1, 2)


def test_the_ledger_gains_the_published_slices(cli, flight, tmp_path):
    occlusion = ["--occlusion", tmp_path / "partition.csv", "--occlusion", tmp_path / "hidden.csv"]
    done = cli(
        "score", flight[0], "--labels", flight[1], *occlusion, "--ledger", tmp_path / "l.csv", "--tag", "t"
    )
    assert "Ungrounded: 2 boxes" in done.out
    rows = {row.slice: (row.n, row.found) for row in read_ledger(tmp_path / "l.csv")}
    assert (rows["occ:OCCLUDED"], rows["halluc_fullyocc"]) == ((1, 0), (1, 2))


def test_one_split_is_scored(flight, tmp_path):
    assert tally(skytile.score(*flight, split="test", assignment=tmp_path / "assignment.csv")) == (2, 1)
    write_files(tmp_path, {"leak.csv": TABLES["assignment.csv"].replace("two", "one")})
    with pytest.raises(skytile.InputError, match="family one is in both test and train"):
        skytile.score(*flight, split="test", assignment=tmp_path / "leak.csv")


@pytest.mark.parametrize("text", ["=1+1", "+a", "-a", "@a", "'=1", "<script>", "a,b"])
def test_text_stays_text_in_a_sheet(tmp_path, text):
    write_sheet(tmp_path / "a.csv", ["name", "n"], [{"name": text, "n": -1.5}])
    assert (tmp_path / "a.csv").read_text().splitlines()[1][0] not in "=+-@"
    (row,) = read_sheet(tmp_path / "a.csv", "a table", ("name", "n"))
    assert (row["name"], row.number("n")) == (text, -1.5)


def test_a_total_is_passed_over_and_a_row_with_a_blank_is_not(tmp_path):
    (tmp_path / "m.csv").write_text("image,flight_key,tof_cm\na_f000001.jpg,,90\nChecked,,\nTotal,1,90\n")
    rows = read_manifest(tmp_path / "m.csv")
    assert [(row["image"], row["flight_key"]) for row in rows] == [("a_f000001.jpg", "a")]


@pytest.mark.shared
def test_every_published_table_loads_whole(tmp_path):
    def metadata(path):
        read = read_metadata(path)
        return [*read.verdicts.items(), *sorted(read.hidden)]

    readers = {
        "*manifest*": lambda path: [(row["image"], row.number("tof_cm")) for row in read_manifest(path)],
        "assignment*": lambda path: [(row["image"], row["split"]) for row in read_assignment(path)],
        "occlusion*": metadata,
        "FULLY*": metadata,
        "BANDS*": read_ledger,
        STATUS: lambda path: [row["status"] for row in read_sheet(path, STATUS, ("run", "status"))],
    }
    left = set(SOCC.iterdir()) - set(SOCC.glob("S[1-4]_*"))  # those are recordings, tested with their reader
    for pattern, read in readers.items():
        for path in SOCC.glob(pattern):
            assert len(read(path)) == len(path.read_text().splitlines()) - 1, path
            assert read(resaved(path, tmp_path)) == read(path), path
            left.remove(path)
    assert [len(read_yaml(path)["names"]) for path in left] == [3]
