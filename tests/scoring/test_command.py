import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import skytile
from skytile_edge.errors import InputError
from skytile_scoring.boxes.ledger import LedgerRow, append_score, read_ledger
from tests.paths import SHARED
from tests.scoring.scenes import BOX, HIT, write_coco, write_files, write_run

HEADER = "tag,slice,n,found,recall,recall_any_class\n"
OLD = LedgerRow("old", "size:<12", 1149, 772, 0.6719, None)


@pytest.fixture
def run(tmp_path):
    return write_run(tmp_path, {"val/a.jpg": [HIT, [0, 0, 10, 10, 0.3, 1]], "b.jpg": [], "c.jpg": "dropped"})


@pytest.fixture
def labels(tmp_path):
    return write_coco(tmp_path, {"a.jpg": [[*BOX, 0], [100, 0, 150, 50, 0]], "b.jpg": []})


def test_json_and_table(cli, run, labels):
    result = cli("score", run, "--labels", labels, "--json").json
    assert (result["slices"]["all"]["recall"], result["slices"]["size:<12"]["recall"]) == (0.5, None)
    assert (result["precision"], result["map50"]) == (0.5, pytest.approx(51 / 101))
    shown = " ".join(cli("score", run, "--labels", labels, "--conf", 0.5).out.split())
    for words in ("class:person 2 1 0.500 0.500", "Precision 1.000", "conf >= 0.5", "2 of 3 frames labelled"):
        assert words in shown


def test_ledger_rows_and_force(cli, run, labels, tmp_path):
    ledger = tmp_path / "new" / "bands.csv"
    command = ("score", run, "--labels", labels, "--ledger", ledger, "--tag", "=1+1")
    rows = ["size:<12,0,0,,", "size:12-20,0,0,,", "size:20-32,0,0,,", "size:32+,2,1,0.5000,0.5000"]
    rows += ["class:person,2,1,0.5000,", "class:car,0,0,,", "pred_budget,2,2,1.0000,0.25"]
    assert [cli(*command).code, cli(*command, "--conf", 0.5).code] == [0, 2]
    assert ledger.read_text() == HEADER + "".join(f"'=1+1,{row}\n" for row in rows)
    assert cli(*command, "--conf", 0.5, "--force").code == 0
    assert read_ledger(ledger)[6:] == [LedgerRow("=1+1", "pred_budget", 2, 1, 0.5, 0.5)]


@pytest.mark.parametrize(
    ("saved", "last"),
    [
        (HEADER + "old,size:<12,1149,772,0.6719,\nTotal,,1149,772,,", "new,pred_budget,2,2,1.0000,0.25\n"),
        (
            "\ufeffBands;;\r\n\r\nTag;Slice;N;Found;Recall;Recall any class\r\n"
            "old;size:<12;1.149;772;0,6719;\r\n;;",
            "new;pred_budget;2;2;1,0000;0,25\r\n",
        ),
        (
            "slice\ttag\tnote\tn\tfound\trecall\nsize:<12\told\tx\t1149\t772\t67.19%\n",
            "pred_budget\tnew\t\t2\t2\t1.0000\n",
        ),
        (HEADER + 'old,size:<12,"1,149",772.0,"0,6719",\n', 'new,pred_budget,2,2,"1,0000","0,25"\n'),
    ],
)
def test_a_saved_ledger_keeps_its_ways(run, labels, tmp_path, saved, last):
    ledger = write_files(tmp_path, {"bands.csv": saved}) / "bands.csv"
    append_score(ledger, skytile.score(run, labels), "new")
    text, rows = ledger.read_bytes().decode(), read_ledger(ledger)
    assert text.startswith(saved) and text.endswith(last)
    assert (rows[0], len(rows)) == (OLD, 8)


@pytest.mark.parametrize(
    ("saved", "words"),
    [
        ("a,b\n1,2\n", "is not a ledger"),
        (HEADER + "\nold,all,many,1,0.5,\n", "line 3: n is 'many'"),
        (HEADER + "old,all,2,1,0,5,0,5\n", "line 2: got 8 cells"),
        (HEADER + '"old,all,2,1,0.5,\n', "line 2: unexpected end"),
        (b"PK\x03\x04\x81\x8d", "not text in UTF-8"),
    ],
)
def test_a_bad_ledger_is_explained(tmp_path, saved, words):
    with pytest.raises(InputError, match=words):
        read_ledger(write_files(tmp_path, {"bands.csv": saved}) / "bands.csv")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("tag", ["é", "Süd – 5 m², 90°", "ÄÖÜ€µ²³±×÷"])
def test_a_ledger_reads_and_grows_in_the_encoding_that_it_was_saved_in(run, labels, tmp_path, encoding, tag):
    saved = f'{HEADER}"{tag}",size:<12,1149,772,0.6719,\r\n'.encode(encoding)
    ledger = write_files(tmp_path, {"bands.csv": saved}) / "bands.csv"
    append_score(ledger, skytile.score(run, labels), "Höhe")
    assert ledger.read_bytes().startswith(saved)
    assert list(dict.fromkeys(row.tag for row in read_ledger(ledger))) == [tag, "Höhe"]


def test_a_tag_that_a_ledgers_encoding_cannot_hold_loses_nothing(run, labels, tmp_path):
    saved = f"{HEADER}Süd,size:<12,1149,772,0.6719,\n".encode("cp1252")
    ledger = write_files(tmp_path, {"bands.csv": saved}) / "bands.csv"
    with pytest.raises(InputError, match="CSV UTF-8"):
        append_score(ledger, skytile.score(run, labels), "空")
    assert ledger.read_bytes() == saved


def test_appends_side_by_side_lose_nothing(run, labels, tmp_path):
    score = skytile.score(run, labels)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda tag: append_score(tmp_path / "bands.csv", score, tag), "abcd"))
    assert sorted(row.tag for row in read_ledger(tmp_path / "bands.csv")) == sorted("abcd" * 7)


@pytest.mark.shared
def test_the_published_ledger_reads():
    rows = read_ledger(SHARED / "data" / "socc" / "BANDS_tier4.excerpt.csv")
    assert (len(rows), rows[4].slice, rows[4].found, rows[4].recall_any_class) == (
        150,
        "pred_budget",
        3399,
        0.25,
    )


def test_exports_need_no_labels_and_read_back(cli, run, tmp_path):
    coco, yolo = tmp_path / "out.json", tmp_path / "out"
    command = ("score", run, "--coco-out", coco, "--yolo-out", yolo)
    assert cli(*command, "--json").json == {"warnings": [], "written": [str(yolo), str(coco)]}
    for exported in (coco, yolo):
        score = skytile.score(run, exported)
        assert (score.map50_95, score.coverage.frames_labelled) == (pytest.approx(1), 2)
    assert [cli(*command).code, cli(*command, "--force", "--conf", 0.5).code] == [2, 0]
    assert (yolo / "val" / "a.txt").read_text() == "0 0.200000 0.250000 0.200000 0.300000 0.9\n"


def test_coco_results_use_the_ids_of_the_labels(cli, run, labels, tmp_path):
    assert cli("score", run, "--labels", labels, "--coco-out", tmp_path / "out.json", "--conf", 0.5).code == 0
    expected = {"image_id": 70, "category_id": 1, "bbox": [20, 10, 40, 30], "score": 0.9}
    assert json.loads((tmp_path / "out.json").read_text()) == [expected]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "needs --labels"),
        ("--labels coco.json --tag x", "go together"),
        ("--labels coco.json --coco-out coco.json --force", "would replace"),
        ("--labels set --yolo-out set/val --force", "would replace"),
        ("--yolo-out . --force", "would replace"),
    ],
)
def test_mistakes_exit_2(cli, run, labels, tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(write_files(tmp_path, {"set/val/a.txt": "", "photos/a.jpg": ""}))
    outcome = cli("score", run, *options.split())
    assert (outcome.code, outcome.out, outcome.err.count("\n")) == (2, "", 1)
    assert words in outcome.err
