"""`export`, `run` and `score` in turns with an earlier commit's: the boxes, and the ratio of times."""

import argparse
import io
import os
import shutil
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, stdev

import skytile

FIRST_RELEASE = "560a387"
_ROOT = Path(__file__).parents[1]
_BACKENDS = ("onnxruntime", "openvino")
_IMAGES_A_RUN = 15


def check_out(commit: str, folder: Path) -> None:
    archive = subprocess.check_output(["git", "archive", "--format=zip", commit], cwd=_ROOT)
    zipfile.ZipFile(io.BytesIO(archive)).extractall(folder)


def seconds(code: Path, folder: Path, arguments: list[str]) -> float:
    """The top-level folders are on the path too, since the packages lie inside them."""
    path = os.pathsep.join(map(str, [code, *{package.parent for package in code.glob("*/skytile_*")}]))
    command, start = [sys.executable, "-m", "skytile", *arguments], time.perf_counter()
    subprocess.run(
        command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, check=True, capture_output=True
    )
    return time.perf_counter() - start


def steps_of(model: str, images: Path, labels: str, scratch: Path) -> Iterator[tuple[str, list[str]]]:
    """The images go in short runs, since a shared machine's speed drifts within a long one."""
    paths = sorted(images.iterdir())
    for number, first in enumerate(range(0, len(paths), _IMAGES_A_RUN)):
        (part := scratch / f"images{number}").mkdir()
        for path in paths[first : first + _IMAGES_A_RUN]:
            shutil.copy(path, part)
        yield "export", ["export", model, "--out", "b", "--frame", "640x512", "--imgsz", "640", "--force"]
        for backend in _BACKENDS:
            yield (
                f"run, {backend}",
                ["run", "b", str(part), "--out", f"{backend}/{number}", "--backend", backend],
            )
        for _ in range(3):
            yield "score", ["score", f"{_BACKENDS[0]}/{number}", "--labels", labels]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "images", "labels"):
        parser.add_argument(name, type=os.path.abspath)
    parser.add_argument("--commit", default=FIRST_RELEASE)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        then, now, old_code = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
        check_out(given.commit, old_code)
        for code in (old_code, _ROOT):
            subprocess.run([sys.executable, "-m", "compileall", "-q", "-x", r"[/\\]\.", code], check=True)
        took: dict[str, list[dict[Path, float]]] = defaultdict(list)
        for step, arguments in steps_of(given.model, Path(given.images), given.labels, Path(scratch)):
            sides = [(old_code, then), (_ROOT, now)][:: -1 if len(took[step]) % 2 else 1]
            took[step].append({folder: seconds(code, folder, arguments) for code, folder in sides})
        print(f"| | Pairs | {given.commit}: s | Now: s | Ratio | Its standard error |\n" + "|---" * 6 + "|")
        for step, pairs in took.items():
            old, new = (mean(pair[side] for pair in pairs) for side in (then, now))
            error = stdev(pair[now] - pair[then] for pair in pairs) / len(pairs) ** 0.5 / old
            print(f"| {step} | {len(pairs)} | {old:.2f} | {new:.2f} | {new / old:.3f} | {error:.3f} |")
        for backend in _BACKENDS:
            before, after = (boxes_in(folder / backend) for folder in (then, now))
            same = sum(a == b for a, b in zip(before, after, strict=True))
            print(f"{backend}: {same} of {len(before)} frames have the same boxes")


def boxes_in(runs: Path) -> list[list[list[float]]]:
    return [line.boxes.tolist() for run in sorted(runs.iterdir()) for line in skytile.RunLog(run)]


if __name__ == "__main__":
    main()
