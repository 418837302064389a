"""An option is declared once, and is then a flag, a keyword and a plan's key."""

import shutil
import subprocess
import sys

import pytest
import typer

import skytile
from benchmarks.photos import write_photo
from skytile.cli import app
from skytile_ground.pose_options import PoseOptions
from skytile_study.runner.options import COMMANDS
from tests.paths import ROOT

USING_IT = """
import sys
from pathlib import Path

sys.path.insert(0, "edge")
import skytile
from skytile.cli import main
from skytile_study.runner.entries import Entry
from skytile_study.runner.options import read_options

def attempt(call):
    try:
        print("gave", call())
    except skytile.InputError as error:
        print("refused", error)
    except SystemExit as stop:
        print("exited", stop.code)

def planned(text):
    Path("plan.yaml").write_text(text)
    return read_options("run", Entry.read(Path("plan.yaml")))["min_side_px"].value

bundle, scenes = sys.argv[1:]
for value in (1000, -1):
    attempt(lambda: main(["run", bundle, scenes, "--out", "flag", "--min-side-px", str(value)]))
    attempt(lambda: sum(len(x.boxes) for x in skytile.run(bundle, scenes, "keyword", min_side_px=value)))
    attempt(lambda: planned(f"min-side-px: {value}"))
"""


def test_the_architecture_pages_new_option_works_everywhere(toy_bundle, scenes, tmp_path):
    """The page's patch is applied to a copy of the runtime."""
    shutil.copytree(ROOT / "edge", tmp_path / "edge")
    patch = (ROOT / "docs/architecture.md").read_text().partition("```diff\n")[2].partition("```")[0]
    for part in patch.split("# ")[1:]:
        name, *lines = part.splitlines()
        before = "\n".join(line[1:] for line in lines if line.startswith(" "))
        path = tmp_path / name
        assert before in path.read_text()
        path.write_text(path.read_text().replace(before, "\n".join(line[1:] for line in lines)))
    command = [sys.executable, "-c", USING_IT, toy_bundle, scenes]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    results = [line for line in done.stdout.splitlines() if line.startswith(("gave", "refused", "exited"))]
    assert results[:4] == ["exited 0", "gave 0", "gave 1000.0", "exited 2"]
    assert results[4].startswith("refused --min-side-px is -1. Give a number from 0 up.")
    assert results[5].startswith("refused plan.yaml, line 1, min-side-px: min-side-px is -1")
    assert not any(len(line.boxes) for line in skytile.RunLog(tmp_path / "flag"))
    assert all(len(line.boxes) for line in skytile.run(toy_bundle, scenes, tmp_path / "without"))


def test_every_flag_of_run_is_a_keyword_with_the_same_default_and_most_are_a_plans_keys():
    flags = {each.name: each for each in typer.main.get_command(app).commands["run"].params}
    declared = skytile.RunOptions.declared()
    assert flags.keys() - declared.keys() == {"bundle", "source", "out"}
    for name, each in declared.items():
        assert flags[name].default == (None if each.repeats else getattr(skytile.RunOptions(), name)), name
    assert len(COMMANDS["run"]) >= len(declared) - 8


def test_help_opens_with_a_few_everyday_options_and_groups_the_rest(cli):
    sections = [part.splitlines() for part in cli("run", "--help").out.split("\n\n")]
    flags = {lines[0]: [line.split()[0] for line in lines if line.startswith("  -")] for lines in sections}
    flags = {heading: own for heading, own in flags.items() if own}
    assert next(iter(flags)) == "Options:"
    assert {"--out", "--conf", "--track", "--serve"} <= set(flags["Options:"])
    assert "--fov-deg" in flags["Camera:"]
    assert max(map(len, flags.values())) <= 10


@pytest.mark.parametrize(
    "wrong",
    [{"conf": 0}, {"conf": float("nan")}, {"conf": "high"}, {"deadline_ms": float("inf")}, {"merge": "a"}],
    ids=str,
)
def test_a_keyword_is_checked_as_its_flag_is(wrong):
    with pytest.raises(skytile.InputError, match=f"--{next(iter(wrong)).replace('_', '-')} is "):
        skytile.RunOptions(**wrong)


def test_none_stands_for_the_default():
    assert skytile.RunOptions(**dict.fromkeys(skytile.RunOptions.declared())) == skytile.RunOptions()


CAMERA = "fov_deg: 70.5\npitch_deg: 90\nstabilised: true\ncamera_delay_ms: 120\n"


@pytest.mark.parametrize(
    "content",
    [
        CAMERA.encode(),
        CAMERA.replace("\n", "\r\n").encode("utf-8-sig"),
        CAMERA.encode("utf-16"),
        CAMERA.replace(" ", "\N{NO-BREAK SPACE}").encode(),
        "# Caméra\n\n--fov-deg: 70,5\nPitch deg:\t90\nSTABILISED: Yes\ncamera-delay-ms: '120'".encode(
            "cp1252"
        ),
        f"{CAMERA}calibration:\n".encode(),
    ],
)
def test_a_camera_file_gives_its_options_however_it_was_saved(tmp_path, content):
    (tmp_path / "camera.yaml").write_bytes(content)
    typed = PoseOptions(fov_deg=70.5, pitch_deg=90, stabilised=True, camera_delay_ms=120)
    assert PoseOptions(camera=tmp_path / "camera.yaml") == typed


def test_an_option_beside_a_camera_file_wins_and_a_path_starts_from_the_file(tmp_path):
    (tmp_path / "camera.yaml").write_text("calibration: lens.yaml\npitch_deg: 90\n")
    assert PoseOptions(camera=tmp_path / "camera.yaml").calibration == str(tmp_path / "lens.yaml")
    given = PoseOptions(camera=tmp_path / "camera.yaml", fov_deg=60, pitch_deg=45)
    assert given.pose_settings == {"fov_deg": 60, "pitch_deg": 45}


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("pitch_deg: -90", "line 1, pitch_deg: --pitch-deg is -90"),
        ("stabilised: true\nfov: 70", "line 2, fov: this is not understood"),
        ("fov_deg: 70\nfov-deg: 60", "set twice"),
        ("fov_deg = 70", "sets nothing"),
        ("", "sets nothing"),
        ("fov_deg: [70", "cannot be read as YAML"),
        ("camera_delay_ms: 1,200", "may mark thousands"),
        ("camera_delay_ms: 120 ms", "Give a number"),
    ],
)
def test_a_mistake_in_a_camera_file_is_named(cli, toy_bundle, scenes, tmp_path, text, told):
    (tmp_path / "camera.yaml").write_text(text)
    done = cli("run", toy_bundle, scenes, "--out", tmp_path / "run", "--camera", tmp_path / "camera.yaml")
    assert (done.code, told in done.err, (tmp_path / "run").exists()) == (2, True, False), done.err


def test_a_run_keeps_a_camera_files_values_so_that_the_file_may_go(toy_bundle, tmp_path):
    write_photo(tmp_path / "card/0.JPG", place=(47, 8))
    (tmp_path / "camera.yaml").write_text("gps_error_m: 0.05")
    log = skytile.run(toy_bundle, tmp_path / "card", tmp_path / "run", camera=tmp_path / "camera.yaml")
    assert log.info.settings.pose == {"gps_error_m": 0.05}
