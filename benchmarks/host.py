"""The CPU's work for a 4K frame on the TensorRT path, in turns with the first release's, on an idle GPU.

It is the process's CPU time, on all threads, from the decoder's output to the log. Each frame has 24 tiles
and about 700 boxes, which lie ready where each version's kernels would leave them.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from itertools import cycle, islice
from pathlib import Path
from statistics import median
from typing import Any
from unittest import mock

import av
import numpy as np

import skytile
from benchmarks import idle_gpu
from benchmarks.release import FIRST_RELEASE, check_out, seconds
from skytile.demo import MODEL
from skytile_edge.backends import tensor_rt
from skytile_edge.backends.base import BackendConfig
from skytile_edge.boxes import Floats, area
from skytile_edge.sensors.device import describe_device
from skytile_edge.sources import video
from skytile_edge.sources.pattern import pattern_frame
from skytile_edge.tiling.plan import Window
from skytile_edge.tiling.seams import merge_seams

_FRAME, _BOXES = (3840, 2160), 700
_PAIRS, _FRAMES, _MERGES = 15, 60, 30


def boxes_by_tile(windows: Sequence[Window]) -> list[Floats]:
    """Objects of 8 to 60 px lie evenly, and each tile sees its part of them a little differently."""
    random, tiles = np.random.default_rng(0), [np.empty((0, 6)) for _ in windows]
    while sum(map(len, tiles)) < _BOXES:
        corner, size, kind = random.random(2) * _FRAME, random.uniform(8, 60, 2), random.integers(3)
        for index, window in enumerate(windows):
            box = (np.hstack([corner, corner + size]) + random.normal(0, 0.5, 4)).clip(
                window[:2] * 2, window[2:] * 2
            )
            if area(box[None])[0] > 0.3 * size.prod():
                tiles[index] = np.vstack([tiles[index], np.r_[box, random.uniform(0.3, 0.95), kind]])
    return [rows[np.argsort(-rows[:, 4])].astype(np.float32).astype(float) for rows in tiles]


def write_clip(path: Path) -> list[av.VideoFrame]:
    """And give its frames, decoded."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = _FRAME
        frame = av.VideoFrame.from_ndarray(pattern_frame(_FRAME), format="bgr24")
        for each in (*[frame] * 8, None):
            container.mux(stream.encode(each))
    with av.open(path) as container:
        return list(container.decode(video=0))


def run_now(folder: Path, tiles: Sequence[Floats]) -> Callable[[], Path]:
    bundle = skytile.Bundle.open(folder / "bundle")
    backend = tensor_rt.TensorRt(BackendConfig(bundle, "fp32"), (b"", b""))
    detector = skytile.Detector(bundle, backend)
    summary = [(len(rows), 0) for rows in tiles]
    boxes = np.vstack([np.insert(rows, 6, job, axis=1) for job, rows in enumerate(tiles)])
    for launch in backend._launches:
        launch.lane.reserve(len(tiles))
        assert launch.lane._results
        launch.lane._results.host(np.float32, 2 * len(tiles) + boxes.size)[:] = np.append(summary, boxes)
    return lambda: skytile.run(detector, folder / "clip.mp4", folder / "now", force=True).folder


def run_then(folder: Path, tiles: Sequence[Floats]) -> Callable[[], Path]:
    module, loop = import_module("edge.backends.tensor_rt"), import_module("edge.loop")
    bundle = import_module("edge.bundle").Bundle.open(folder / "bundle")
    backend = module.TensorRt(module.Setup(bundle, "fp32"), (b"", b""))
    detector = loop.Detector(bundle, backend=backend)
    detector(np.zeros((*_FRAME[::-1], 3), np.uint8))
    for table, rows in zip(backend._kernels._table(), tiles, strict=True):
        table[0, 0], table[1 : 1 + len(rows)] = len(rows), rows

    def run() -> Path:
        source = import_module("edge.sources.video").open_video(folder / "clip.mp4")
        with loop.RunWriter(folder / "then", loop.describe_run(detector, source)) as log:
            loop.detect_all(detector, source, log, [loop.Totals()])
        return folder / "then"

    return run


def in_turns(title: str, calls: Mapping[str, Callable[[], Any]], per_call: int) -> None:
    ms: dict[str, list[float]] = {side: [] for side in calls}
    for pair in range(1 + _PAIRS):
        for side in list(calls)[:: -1 if pair % 2 else 1]:
            start = time.process_time()
            calls[side]()
            ms[side] += [(time.process_time() - start) * 1000 / per_call] * bool(pair)
    low, middle, high = np.percentile(np.divide(ms["then"], ms["now"]), (25, 50, 75))
    figures = f"{median(ms['then']):.2f} | {median(ms['now']):.2f} | {middle:.1f}× | {low:.1f} to {high:.1f}"
    print(f"| {title} | {figures} |", flush=True)


def main() -> None:
    print(describe_device())
    with tempfile.TemporaryDirectory() as scratch:
        check_out(FIRST_RELEASE, code := (folder := Path(scratch)) / "code")
        options = f"--out bundle --frame {_FRAME[0]}x{_FRAME[1]} --tiles 6x4 --imgsz 640"
        seconds(code, folder, ["export", str(MODEL), *options.split()])
        sys.path.insert(0, str(code))
        windows = skytile.Bundle.open(folder / "bundle").manifest.plan.windows
        tiles, decoded = boxes_by_tile(windows), write_clip(folder / "clip.mp4")

        def decode(container: Any) -> Iterator[av.VideoFrame]:
            return islice(cycle(decoded), _FRAMES)

        def merge_often(merge: Callable[..., Floats]) -> None:
            for _ in range(_MERGES):
                merge(tiles, windows)

        print(f"| | {FIRST_RELEASE}: ms | Now: ms | Faster by | Its quartiles |\n" + "|---" * 5 + "|")
        merges = {"then": import_module("edge.merge").merge_seams, "now": merge_seams}
        in_turns("The merge", {side: partial(merge_often, merge) for side, merge in merges.items()}, _MERGES)
        idle_gpu.install()
        with (
            mock.patch.object(video, "decode", decode),
            mock.patch("edge.sources.video.decode", decode),
            mock.patch.object(tensor_rt, "Engine", idle_gpu.engine),
            mock.patch("edge.backends.tensor_rt.Engine", idle_gpu.engine),
        ):
            runs = {"then": run_then(folder, tiles), "now": run_now(folder, tiles)}
            in_turns("From the decoder to the log", runs, _FRAMES)
        logged = {side: {len(line.boxes) for line in skytile.RunLog(folder / side)} for side in runs}
        print(f"{sum(map(len, tiles))} boxes from {len(tiles)} tiles; in each line of the log: {logged}")


if __name__ == "__main__":
    main()
