"""`demo`: a simulated flight over specks, run three ways; and the search of a simulated card."""

import logging
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any

import cv2
import numpy as np

from skytile.flying import fly
from skytile.running import run
from skytile.searching.runs import Progress
from skytile.searching.search import Search
from skytile_capture.control.mission import LABELS
from skytile_capture.recording.playback import frame_at_highest_hold, open_recording
from skytile_capture.recording.reader import Recording
from skytile_capture.recording.writer import VIDEO, part
from skytile_capture.sim import lawnmower, rehearsal
from skytile_capture.sim.drift import poses_csv
from skytile_edge.detectors.detector import Detector
from skytile_edge.errors import LOG, SkytileError
from skytile_edge.formats.bundle import Bundle, check_destination
from skytile_edge.formats.output import Output
from skytile_edge.formats.predictions import read_predictions
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sinks.destination import check_run_folder, run_output
from skytile_edge.sinks.drawing import side_by_side
from skytile_edge.tiling.plan import SHRINKS
from skytile_export.build import export
from skytile_ground.geometry.earth import Plane
from skytile_ground.objects.summary import Objects
from skytile_ground.options import SearchOptions
from skytile_scoring.boxes.alignment import Alignment, align
from skytile_scoring.boxes.bands import size_px
from skytile_scoring.boxes.result import Score
from skytile_scoring.boxes.score import score_aligned
from skytile_scoring.labels import read_labels

MODEL = Path(__file__).parent / "demo_detector.onnx"
TILED: dict[str, Any] = {"tiles": "2x2", "imgsz": 640, "overlap": 0.15}
"""An input as small as most detectors have, to show what tiles and zoom do for those."""
_CARD, _TIME_SCALE = Path(__file__).parent / "demo_card.yaml", 6
_WAYS = {"whole": ("whole frame", "1x1"), "tiled": ("2x2 tiles", "2x2"), "zoom": ("zoom", None)}
_TIMED_EVERY = 12
_PICTURE, _SD_CARD, _SEARCH = "annotated.jpg", "card", "search"
_VIDEO, _POSES = f"{_SD_CARD}/flight.mp4", f"{_SD_CARD}/flight.csv"


@dataclass(frozen=True)
class Way:
    title: str
    log: RunLog
    aligned: Alignment
    score: Score
    mean_ms: float

    def by_size(self) -> dict[int, tuple[int, int]]:
        """The targets, and those that were found, by whole pixels."""
        sizes, found = size_px(self.aligned.truth.xyxy).round(), self.aligned.matcher.found
        return {int(px): (int((sizes == px).sum()), int(found[sizes == px].sum())) for px in np.unique(sizes)}


@dataclass(frozen=True)
class Survey:
    search: Path
    found: Objects
    errors_m: list[float]
    """From each true target to the nearest of as many of the likeliest finds."""


class Demo:
    """Claims its folder in a `with` block, and raises before any work if that could not be written."""

    def __init__(self, out: Path, force: bool, on_step: Callable[[str], None], progress: Progress) -> None:
        self._out, self._force, self._on_step, self._progress = out, force, on_step, progress
        self._output, self.picture = Output(out, "demo"), out / _PICTURE

    def __enter__(self) -> "Demo":
        check_destination(self._out / "bundle", self._force)
        for name in _WAYS:
            check_run_folder(run_output(self._out / name), self._force)
        self._output.check([_PICTURE, _POSES, _VIDEO, rehearsal.TARGETS], self._force)
        self._output.__enter__()
        LOG.addFilter(_is_news)
        return self

    def __exit__(self, *failure: object) -> None:
        LOG.removeFilter(_is_news)
        self._output.__exit__()

    def specks(self) -> list[Way]:
        """The whole frame, tiles and zoom."""
        self._on_step(
            f"1. Flying the simulator away from three toy vehicles, at {_TIME_SCALE} times real speed"
        )
        flight = fly(_CARD, self._out, sim=True, yes=True, time_scale=_TIME_SCALE)
        if not flight.completed:
            raise SkytileError(f"The simulated flight ended early because {flight.reason}.")
        recording = Recording(flight.recording)
        self._on_step("2. Exporting the bundled detector, which knows only the simulator's vehicles")
        video, frames = part(recording.stem, VIDEO), len(recording.index)
        bundle = export(MODEL, self._out / "bundle", **TILED, zoom=True, calib=video, force=self._force)

        self._on_step(f"3. Running it on {frames} frames in three ways, and scoring against the true boxes")
        labels = read_labels(part(recording.stem, LABELS))
        mean_ms = _mean_ms(bundle, recording)
        ways = []
        for name, (title, tiles) in _WAYS.items():
            log = self._run(title, frames, recording.stem, name, tiles=tiles, zoom=tiles is None)
            aligned = align(read_predictions(log.folder), labels)
            ways.append(Way(title, log, aligned, score_aligned(aligned), mean_ms[name]))
        self._draw(bundle, recording, ways)
        return ways

    def survey(self) -> Survey:
        self._on_step("4. Flying a simulated search pattern, with ordinary errors of GPS and compass")
        with self._progress("Rendering", lawnmower.FRAMES, 0) as advance:
            self._output.append(_VIDEO, lawnmower.video(advance))
        self._output.append(_POSES, poses_csv())
        self._output.append(rehearsal.TARGETS, lawnmower.targets_csv())
        self._on_step("5. Searching its card, with builtin:colour and that detector")
        options = SearchOptions(model=[self._out / "bundle"])
        with Search(self._out / _SEARCH, [self._out / _SD_CARD], options) as search:
            search.plan()
            found = search.run(self._progress)
        plane = Plane(*lawnmower.HOME[:2])
        likeliest = found.objects[: len(lawnmower.target_places())]
        placed = [plane.to_xy(each.lat, each.lon) for each in likeliest if each.lat and each.lon]
        apart = [
            [np.hypot(*(plane.to_xy(*true) - xy)) for xy in placed] for true in lawnmower.target_places()
        ]
        return Survey(self._out / _SEARCH, found, [float(min(each)) for each in apart if each])

    def _run(self, title: str, frames: int, source: Path, name: str, **options: Any) -> RunLog:
        with self._progress(title, frames, 0) as advance:
            options |= {"force": self._force, "sinks": [lambda *_: advance()]}
            return run(self._out / "bundle", source, self._out / name, **options)

    def _draw(self, bundle: Bundle, recording: Recording, ways: list[Way]) -> None:
        frame, panels = frame_at_highest_hold(recording), {}
        assert frame.image is not None and frame.size
        grid = bundle.manifest.plan.windows
        for way in ways:
            record = next(each for each in way.log if each.index == frame.index)
            if way.log.info.settings.tiles != "1x1":
                record.tiles = record.tiles or grid
            recall = way.score.slices["all"].recall
            panels[f"{way.title}: recall {recall:.2f}, {way.mean_ms:.0f} ms (simulated)"] = record
        truth, frames = ways[0].aligned.truth, ways[0].aligned.run.frames
        corners = truth.xyxy[truth.frame == frames.index(frame.name)].reshape(-1, 2)
        middle = (corners.mean(axis=0) if len(corners) else np.array(frame.size) / 2).astype(int)
        self._output.append(
            _PICTURE, cv2.imencode(".jpg", side_by_side(frame.image, panels, middle))[1].tobytes()
        )


def _mean_ms(bundle: Bundle, recording: Recording) -> dict[str, float]:
    """The ways take turns on some of the frames, so that the machine's slow spells fall on all alike."""
    with closing(open_recording(recording)) as source, Detector(bundle) as detector:
        frames = islice(source.frames, 0, None, _TIMED_EVERY)
        images = [frame.image for frame in frames if frame.image is not None]
        _warm_up, *turns = (
            {name: detector(image, tiles).ms["total"] for name, (_, tiles) in _WAYS.items()}
            for image in images
        )
    return {name: mean(turn[name] for turn in turns) for name in _WAYS}


def _is_news(record: logging.LogRecord) -> bool:
    """The whole frame shrinks its targets on purpose."""
    return record.msg != SHRINKS
