import csv
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

import skytile
from tests.paths import SOCC, lacking
from tests.scoring.scenes import BOX, HIT, write_coco, write_run

pytestmark = pytest.mark.report
HOSTILE = "<script>$x^$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_page_needs_no_other_file_and_runs_no_ones_text(cli, toy_bundle, scenes, tmp_path):
    run = tmp_path / HOSTILE
    assert cli("run", toy_bundle, scenes, "--out", run).code == 0
    names = skytile.RunLog(run).info.classes
    labels = write_coco(tmp_path, {"0.png": [[0, 0, 3, 3, 0]]}, names, (192, 144))
    done = cli("report", run, "--labels", labels, "--out", tmp_path / "r.html", "--title", HOSTILE)
    assert done.code == 0, done.err
    page = Page(tmp_path / "r.html")
    assert ("script" in page.tags, HOSTILE in page.text) == (False, True)
    assert all(re.match("#|data:image/", link) for link in page.links)
    assert "person, 3 px, 0" in page.text  # the crop of the target that it missed
    assert "--force" in cli("report", run, "--out", tmp_path / "r.html").err


@pytest.mark.shared
def test_the_published_ledger_and_logs(tmp_path):
    inputs = [SOCC / "BANDS_tier4.excerpt.csv", SOCC]
    titles = skytile.report(inputs, tmp_path / "r.html", runs=SOCC / "RUN_STATUS.csv")
    assert titles == ["Arms", "Flights"]
    assert "+0.0269" in Page(tmp_path / "r.html").text


@pytest.mark.parametrize("content", ["[]", '{"latency_ms": 3}', "{"])
def test_a_wrong_input_is_named(cli, tmp_path, content):
    (tmp_path / "a.json").write_text(content)
    done = cli("report", tmp_path / "a.json", "--out", tmp_path / "r.html")
    assert (done.code, "a.json" in done.err, (tmp_path / "r.html").exists()) == (2, True, False)


@pytest.fixture(scope="module")
def paper(tmp_path_factory):
    """With the score of its run."""
    folder, names = tmp_path_factory.mktemp("paper"), ("a_b&c", "[50%] <x|y> ~\\^{#}$", "=car")
    frames = {"0.png": [HIT, [0, 50, 9, 59, 0.95, 0], [*BOX, 0.5, 1]], "1.png": [[*BOX, 0.7, 2]]}
    run = write_run(folder, frames, names)
    truth = {"0.png": [[*BOX, 0], [90, 50, 99, 59, 0], [*BOX, 1]], "1.png": [[*BOX, 1], [0, 0, 9, 9, 2]]}
    labels = write_coco(folder, truth, names)
    skytile.report([run], folder / "r.html", labels=labels, paper_out=folder / "paper")
    return folder / "paper", skytile.score(run, labels)


def rows_of(path):
    return list(csv.reader(path.read_text().splitlines()))


@pytest.mark.slow
def test_every_plot_has_its_numbers_and_a_curves_area_is_its_ap(paper):
    folder, score = paper
    for kinds, parts in (
        (("svg", "pdf", "csv"), folder / "plots"),
        (("csv", "md", "tex"), folder / "tables"),
    ):
        assert {f"{path.stem}.{kind}" for path in parts.iterdir() for kind in kinds} == {
            p.name for p in parts.iterdir()
        }
    points = rows_of(folder / "plots" / "precision-recall-by-class.csv")[1:]
    areas = {
        n.lstrip("'"): np.mean([float(p[3]) for p in points if p[1] == n]) for n in {p[1] for p in points}
    }
    assert areas == pytest.approx(score.ap50)
    assert rows_of(folder / "tables" / "confusion-run.csv")[0][1:] == [
        "a_b&c",
        "[50%] <x|y> ~\\^{#}$",
        "'=car",
        "missed",
    ]
    assert "| a\\_b\\&c | 1 | 0 | 0 | 1 |" in (folder / "tables" / "confusion-run.md").read_text()


@pytest.mark.slow
def test_the_latex_tables_compile(paper, tmp_path):
    if not shutil.which("pdflatex"):
        lacking("pdflatex is not installed")
    tables = "\n\n".join(path.read_text() for path in (paper[0] / "tables").glob("*.tex"))
    assert "a\\_b\\&c" in tables
    (tmp_path / "a.tex").write_text(f"\\documentclass{{article}}\\begin{{document}}{tables}\\end{{document}}")
    done = subprocess.run(
        ["pdflatex", "-halt-on-error", "a.tex"], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
def test_two_devices_are_never_on_one_plot(cli, toy_bundle, tmp_path):
    bench = cli("bench", toy_bundle, "--frames", 2, "--json").json
    (tmp_path / "desk.json").write_text(json.dumps(bench))
    (tmp_path / "board.json").write_text(json.dumps(bench | {"device": {"name": "Orin"}}))
    rows = [f"{arm}_s{seed},size:<12,100,{40 + seed},,,{arm},,{seed}" for arm in "ab" for seed in (1, 2, 3)]
    header = "tag,slice,n,found,recall,recall_any_class,device,joules_per_frame,latency_ms"
    (tmp_path / "l.csv").write_text("\n".join([header, *rows]))
    inputs = [tmp_path / name for name in ("desk.json", "board.json", "l.csv")]
    titles = skytile.report(inputs, tmp_path / "r.html", paper_out=tmp_path)
    assert ("Latency on Orin" in titles, "Latency" in titles) == (True, False)
    assert rows_of(tmp_path / "plots" / "recall-against-latency-b.csv")[1:3] == [
        ["b", "mean", "2", "0.42", "0.41", "0.4266666667"],
        ["b", "1", "1", "0.41", "", ""],
    ]
    assert rows_of(tmp_path / "tables" / "costs.csv")[2][:3] == ["b", "2.0", "another device"]
