"""A mosaic of real photos side by side: time and memory as it grows tenfold, and its peers on a small one."""

import argparse
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence, Sized
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np

import skytile
from benchmarks import table
from benchmarks.command import measure
from benchmarks.contenders import on_openvino
from skytile_capture.recording.run_images import RunImages
from skytile_edge.boxes import Image
from skytile_edge.libraries import library, offline_ultralytics
from skytile_edge.sources import sample_frames
from skytile_edge.sources.image_files import read_image
from skytile_ground.saved.folder import CountFolder

_BLOCK_PX, _TILE_PX, _PEERS_SIDE_PX = 512, 640, 8000
_SAHIS_OVERLAP_PX, _OUR_OVERLAP_PX = 128, 60


def write_mosaic(path: Path, photos: Sequence[Image], side: int) -> Path:
    """As mapping programs write one: in compressed blocks, at 5 cm a pixel."""
    rasterio = library("rasterio")
    place = "EPSG:32632", rasterio.Affine(0.05, 0, 424_000, 0, -0.05, 5_205_000)
    form = {"tiled": True, "blockxsize": _BLOCK_PX, "blockysize": _BLOCK_PX, "bigtiff": "yes"}
    form |= {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 92}
    with rasterio.open(path, "w", "GTiff", side, side, 3, *place, "uint8", **form) as file:
        for at, (_, window) in enumerate(file.block_windows()):
            photo = photos[at % len(photos)][: window.height, : window.width, ::-1]
            file.write(np.moveaxis(photo, 2, 0), window=window)
    return path


def peers(checkpoint: Path, folder: Path) -> dict[str, Callable[[Image], Sized]]:
    """With SAHI's usual overlap, and the fastest with skytile's too. None looks at the whole picture."""
    library("openvino")
    yolo, supervision = offline_ultralytics().YOLO, library("supervision")
    copy = shutil.copy(checkpoint, folder / "peer.pt")
    onnx, openvino = (str(yolo(copy).export(imgsz=_TILE_PX, format=each)) for each in ("onnx", "openvino"))
    fastest = on_openvino(yolo(openvino, task="detect"), "f32", (_TILE_PX, _TILE_PX))
    sahi = library("sahi").AutoDetectionModel.from_pretrained(
        "ultralytics", onnx, confidence_threshold=0.25, device="cpu"
    )
    sliced = partial(library("sahi.predict").get_sliced_prediction, perform_standard_pred=False, verbose=0)

    def by_sahi(image: Image) -> Sized:
        return sliced(cv2.cvtColor(image, cv2.COLOR_BGR2RGB), sahi, _TILE_PX, _TILE_PX).object_prediction_list

    def by_supervision(model: Any, overlap_px: int) -> Callable[[Image], Sized]:
        def detect(tile: Image) -> Any:
            return supervision.Detections.from_ultralytics(
                model.predict(tile, imgsz=_TILE_PX, verbose=False)[0]
            )

        return supervision.InferenceSlicer(detect, slice_wh=_TILE_PX, overlap_wh=overlap_px)

    return {
        "SAHI, onnxruntime": by_sahi,
        "supervision, onnxruntime": by_supervision(yolo(onnx, task="detect"), _SAHIS_OVERLAP_PX),
        "supervision, openvino": by_supervision(fastest, _SAHIS_OVERLAP_PX),
        "The same, with skytile's overlap": by_supervision(fastest, _OUR_OVERLAP_PX),
    }


def race(checkpoint: Path, mosaic: Path) -> None:
    """From the file to merged boxes, with each model loaded and warm. The best of three turns counts."""
    model = skytile.load(checkpoint, frame="2048x2048")

    def ours() -> Sized:
        log = skytile.run(model, mosaic, mosaic.parent / "race", force=True)
        return CountFolder(log).current(RunImages.of(log, None)).objects

    runs: dict[str, Callable[[], Sized]] = {"skytile, with its log and positions": ours}
    for name, detect in peers(checkpoint, mosaic.parent).items():
        runs[name] = partial(lambda detect: detect(read_image(mosaic)), detect)
    took, counts = dict.fromkeys(runs, np.inf), {}
    for name, run in 3 * list(runs.items()):
        start = time.perf_counter()
        counts[name] = len(run())
        took[name] = min(took[name], time.perf_counter() - start)
    table.header(f"{_PEERS_SIDE_PX} px a side", "Objects", "s", "To skytile")
    for name, seconds in took.items():
        table.row(name, counts[name], f"{seconds:.1f}", f"{seconds / next(iter(took.values())):.2f}×")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("images", help="photos of at least 512 px a side")
    parser.add_argument("models", nargs="+", help="the first is a YOLO .pt, which the peers run too")
    parser.add_argument("--side", type=int, default=40_000)
    arguments = parser.parse_args()
    photos = sample_frames(arguments.images, 193)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        race(Path(arguments.models[0]), write_mosaic(folder / "small.tif", photos, _PEERS_SIDE_PX))
        sides = round(arguments.side / 10**0.5), arguments.side
        mosaics = [write_mosaic(folder / f"{side}.tif", photos, side) for side in sides]
        table.header("", "px a side", "`run`", "The detector's share", "Boxes", "`objects`")
        for model in arguments.models:
            measure("run", model, mosaics[0], "--out", folder / "run", "--force", "--frames", 1)  # the export
            for side, mosaic in zip(sides, mosaics, strict=True):
                took = measure("run", model, mosaic, "--out", folder / "run", "--force")
                lines = [
                    (line.ms["total"] - line.ms["locate"], len(line.boxes))
                    for line in skytile.RunLog(folder / "run")
                ]
                detector_ms, boxes = np.sum(lines, axis=0)
                share = f"{detector_ms / 1000 / took.seconds:.0%}"
                table.row(Path(model).name, side, took, share, int(boxes), measure("objects", folder / "run"))


if __name__ == "__main__":
    main()
