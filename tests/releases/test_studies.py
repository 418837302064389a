"""A plan and its finished study as a release left them, opened from another folder."""

import csv
import json
import shutil

import pytest

import skytile
from tests.releases.stored import assert_holds, assert_log_opens_whole, files_in, pinned

STEP_KINDS = ("export", "run", "score", "budget", "time")


@pytest.fixture(params=pinned("study"))
def study(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "moved") / "study"


def tables_in(results):
    paths = [*results.glob("*.csv"), *results.glob("paper/tables/*.csv")]
    return {str(path): list(csv.DictReader(path.read_text("utf-8-sig").splitlines())) for path in paths}


def test_it_opens_whole_with_no_step_missing(study):
    then = json.loads((study / "results/study.json").read_text())
    now = skytile.study(study / "plan.yaml", study / "results", dry_run=True)
    assert not now.work
    figures = json.loads(json.dumps(now.to_dict()))
    assert_holds(figures, {key: then[key] for key in ("cells", "comparisons", "warnings")})
    for cell in now.cells:
        assert cell.status == "done"
        assert_log_opens_whole(study / "results" / cell.steps["run"])


@pytest.mark.slow
@pytest.mark.report
def test_its_tables_are_written_again_the_same_and_no_step_is_run(study):
    results = study / "results"
    tables, steps = tables_in(results), [files_in(results / kind) for kind in STEP_KINDS]
    assert len(tables) > 3 and all(steps)
    assert not skytile.study(study / "plan.yaml", results).work
    assert (results / "report.html").is_file()  # pin.py left it out, so all the tables were made afresh
    assert [files_in(results / kind) for kind in STEP_KINDS] == steps
    assert_holds(tables_in(results), tables)


@pytest.mark.slow
@pytest.mark.torch
def test_each_kind_of_option_gives_a_step_the_key_that_it_gave(study):
    cells = skytile.study(study / "keys.yaml", dry_run=True).cells
    assert {cell.arm: cell.steps for cell in cells} == json.loads((study / "keys.json").read_text())
