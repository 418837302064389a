"""`export`, `run` and `score` beside an earlier commit's, in turns: the same boxes, and the ratio of times."""

import argparse
import io
import os
import subprocess
import sys
import tempfile
import time
import zipfile
from collections import defaultdict
from pathlib import Path
from statistics import median

import skytile

_ROOT = Path(__file__).parents[1]
_BACKENDS = ("onnxruntime", "openvino")


def seconds(code: Path, folder: Path, arguments: list[str]) -> float:
    """The top-level folders are on the path too, since the packages lie inside them."""
    path = os.pathsep.join(map(str, [code, *{package.parent for package in code.glob("*/skytile_*")}]))
    command, start = [sys.executable, "-m", "skytile", *arguments], time.perf_counter()
    subprocess.run(
        command, cwd=folder, env=os.environ | {"PYTHONPATH": path}, check=True, capture_output=True
    )
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "images", "labels"):
        parser.add_argument(name, type=os.path.abspath)
    parser.add_argument("--commit", default="560a387")
    parser.add_argument("--rounds", type=int, default=6)
    given = parser.parse_args()
    steps = {
        "export": ["export", given.model, "--out", "b", "--frame", "640x512", "--imgsz", "640", "--force"]
    }
    for backend in _BACKENDS:
        steps[f"run, {backend}"] = [
            "run",
            "b",
            given.images,
            "--out",
            backend,
            "--backend",
            backend,
            "--force",
        ]
    steps["score"] = ["score", _BACKENDS[0], "--labels", given.labels]
    with tempfile.TemporaryDirectory() as scratch:
        then, now, old_code = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(3))
        archive = subprocess.check_output(["git", "archive", "--format=zip", given.commit], cwd=_ROOT)
        zipfile.ZipFile(io.BytesIO(archive)).extractall(old_code)
        took: dict[tuple[str, Path], list[float]] = defaultdict(list)
        for code in (old_code, _ROOT):
            subprocess.run([sys.executable, "-m", "compileall", "-q", "-x", r"[/\\]\.", code], check=True)
        for turn in range(given.rounds):
            for step, arguments in steps.items():
                for code, folder in [(old_code, then), (_ROOT, now)][:: -1 if turn % 2 else 1]:
                    took[step, folder].append(seconds(code, folder, arguments))
        print(
            f"| | {given.commit}: s | Now: s | Median of the pairs' ratios | Their range |\n"
            + "|---" * 5
            + "|"
        )
        for step in steps:
            ratios = [new / old for old, new in zip(took[step, then], took[step, now], strict=True)]
            print(
                f"| {step} | {median(took[step, then]):.2f} | {median(took[step, now]):.2f} "
                f"| {median(ratios):.3f} | {min(ratios):.2f}-{max(ratios):.2f} |"
            )
        for backend in _BACKENDS:
            old, new = ([each.boxes.tolist() for each in skytile.RunLog(f / backend)] for f in (then, now))
            same = sum(a == b for a, b in zip(old, new, strict=True))
            print(f"{backend}: {same} of {len(old)} frames have the same boxes, of {sum(map(len, old))}")


if __name__ == "__main__":
    main()
