"""Peak memory of `skytile run` at 960×720, 2×2, 1280, over some frames and over ten times as many."""

import argparse
import tempfile
from pathlib import Path

import cv2

import skytile
from benchmarks.command import measure
from skytile_edge.sources import sample_frames


def peak_mb(bundle: Path, source: Path, *options: str) -> int:
    return measure("run", bundle, source, "--out", bundle.parent / "run", "--force", *options).peak_mb


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a .onnx or .pt file")
    parser.add_argument("images", help="frames to run on; they are resized")
    parser.add_argument("--frames", type=int, default=19)
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()
    images = sample_frames(arguments.images, 10 * arguments.frames)
    with tempfile.TemporaryDirectory() as name:
        frames, large = Path(name) / "frames", Path(name) / "4k.jpg"
        frames.mkdir()
        for index in range(10 * arguments.frames):
            cv2.imwrite(str(frames / f"{index}.jpg"), cv2.resize(images[index % len(images)], (960, 720)))
        cv2.imwrite(str(large), cv2.resize(images[0], (3840, 2160)))
        bundle = skytile.export(arguments.model, Path(name) / "bundle", imgsz=1280).folder
        backend = "--backend", arguments.backend
        for count in (arguments.frames, 10 * arguments.frames):
            print(f"{count} frames: {peak_mb(bundle, frames, '--frames', str(count), *backend)} MB")
        print(f"One 3840×2160 frame in 4×4 tiles: {peak_mb(bundle, large, '--tiles', '4x4', *backend)} MB")


if __name__ == "__main__":
    main()
