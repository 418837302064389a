"""The manual's commands. Those in `sh` and `python` blocks are run, and the others are parsed."""

import re
import shutil

import pytest

from tests.desk import write_desk
from tests.manual import PAGES, as_case, assert_commands_parse, examples, run_examples

EXAMPLES = {page: examples(path.read_text()) for page, path in PAGES.items()}


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    return write_desk(tmp_path_factory.mktemp("desk"))


@pytest.mark.parametrize("page", PAGES)
def test_commands_parse_and_links_lead_somewhere(page):
    text = PAGES[page].read_text()
    assert_commands_parse(text)
    for target, _, anchor in re.findall(r"\]\((?!https:)([^)#]*)(#([^)]*))?\)", text):
        path = PAGES[page].parent / (target or page)
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in anchors, f"{target}#{anchor}"


@pytest.mark.slow
@pytest.mark.report
@pytest.mark.parametrize("steps", [as_case(page, steps) for page, steps in EXAMPLES.items() if steps])
def test_the_examples_run(cli, desk, tmp_path, monkeypatch, steps):
    monkeypatch.chdir(shutil.copytree(desk, tmp_path / "desk"))
    run_examples(cli, steps)
