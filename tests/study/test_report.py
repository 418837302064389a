import re
from html.parser import HTMLParser

import pytest

import skytile
from tests.paths import SOCC
from tests.scoring.scenes import write_coco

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
