"""`skytile demo`: every stage once, on a simulated flight."""

from pathlib import Path

import cv2
import numpy as np

from skytile.cli.console import progress, say, show_table
from skytile.flying import fly
from skytile_capture.control.mission import LABELS
from skytile_capture.recording.playback import open_recording
from skytile_capture.recording.reader import Recording
from skytile_capture.recording.writer import part
from skytile_edge.boxes import Image
from skytile_edge.errors import SkytileError
from skytile_edge.formats.files import refuse_overwrite, remove, write_atomic
from skytile_edge.formats.runlog import RunLog, RunWriter
from skytile_edge.pipeline import describe_run, detect_all
from skytile_edge.sinks.annotate import draw
from skytile_edge.tiling.detector import Detector
from skytile_edge.timing import spread
from skytile_export.build import export
from skytile_scoring.boxes.score import score_run

MODEL = Path(__file__).parent / "demo_detector.onnx"
_TIME_SCALE = 4
_RUNS = {"whole": ("whole frame", "1x1"), "tiled": ("2x2 tiles", "2x2")}
_PICTURE = "annotated.jpg"
_ZOOM = 4


def run_demo(out: Path, force: bool) -> None:
    results = [out / name for name in ("bundle", *_RUNS, _PICTURE)]
    refuse_overwrite(results, force)
    say(f"1. Flying the size-sweep card in the simulator, at {_TIME_SCALE} times real speed")
    flight = fly("size-sweep", out, sim=True, yes=True, time_scale=_TIME_SCALE)
    if not flight.completed:
        raise SkytileError(f"The simulated flight ended early because {flight.reason}.")
    recording = Recording(flight.recording)

    say("2. Exporting the bundled detector, which knows only the simulator's vehicles")
    for path in results:
        remove(path)
    bundle = export(MODEL, out / "bundle", check=part(recording.stem, "h264"))

    say(
        f"3. Running it on {len(recording.index)} frames, whole and tiled, and scoring against the true boxes"
    )
    detectors, scores, costs = {}, {}, {}
    for name, (title, tiles) in _RUNS.items():
        detector, source = Detector(bundle, tiles=tiles), open_recording(recording)
        with (
            RunWriter(out / name, describe_run(detector, source)) as log,
            progress(title, source.count) as advance,
        ):
            detect_all(detector, source, log, [lambda *_: advance()])
        detectors[title], scores[title] = detector, score_run(out / name, part(recording.stem, LABELS))
        costs[title] = spread([record.ms["total"] for record in RunLog(out / name) if record.ms])["p50"]

    counts = {name: row.n for name, row in scores[title].slices.items() if name.startswith("size:") and row.n}
    rows = [
        [
            f"recall, {name.removeprefix('size:')} px",
            n,
            *(f"{score.slices[name].recall:.2f}" for score in scores.values()),
        ]
        for name, n in counts.items()
    ]
    rows.append(["precision", "", *(f"{score.precision or 0:.2f}" for score in scores.values())])
    rows.append(["ms a frame, here", "", *(f"{ms:.1f}" for ms in costs.values())])
    say("")
    show_table(["simulated", "targets", *scores], rows)
    write_atomic(out / _PICTURE, cv2.imencode(".jpg", _picture(recording, detectors[title]))[1].tobytes())
    say("\nThese figures are simulated. Its targets are easy, so they say nothing of recall in real scenes.")
    say(f"Picture: {out / _PICTURE}")


def _picture(recording: Recording, detector: Detector) -> Image:
    """The middle of the highest hold, with the area around its boxes enlarged in a corner."""
    hold = max(
        (entry for entry in recording.journal if entry["kind"] == "hold"), key=lambda entry: entry["goal_cm"]
    )
    frames = (
        frame for frame in open_recording(recording).frames if frame.t >= (hold["from_t"] + hold["t"]) / 2
    )
    image = next(frame.image for frame in frames if frame.image is not None)
    found = detector(image)
    picture = draw(image, found.rows, found.class_names)
    if len(found):
        size = np.array([140, 60])
        middle = np.median(found.xyxy.reshape(-1, 2), axis=0)
        x, y = (middle - size / 2).clip(0, image.shape[1::-1] - size).astype(int).tolist()
        inset = cv2.resize(
            picture[y : y + size[1], x : x + size[0]],
            None,
            fx=_ZOOM,
            fy=_ZOOM,
            interpolation=cv2.INTER_NEAREST,
        )
        cv2.rectangle(picture, (x, y), (x + size[0], y + size[1]), (255, 255, 255))
        framed = cv2.copyMakeBorder(inset, 2, 2, 2, 2, cv2.BORDER_CONSTANT, value=(255, 255, 255))
        picture[8 : 8 + framed.shape[0], -8 - framed.shape[1] : -8] = framed
    return picture
