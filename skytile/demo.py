"""`demo`: every stage once, on a simulated flight."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import cv2

from skytile.flying import fly
from skytile.running import run
from skytile_capture.control.mission import LABELS
from skytile_capture.recording.playback import frame_at_highest_hold
from skytile_capture.recording.reader import Recording
from skytile_capture.recording.writer import VIDEO, part
from skytile_edge.errors import SkytileError
from skytile_edge.formats.bundle import check_destination
from skytile_edge.formats.output import Output
from skytile_edge.formats.ownership import not_edited_since
from skytile_edge.formats.runlog import MANIFEST
from skytile_edge.sinks.destination import check_run_folder, run_output
from skytile_edge.sinks.drawing import draw_with_inset
from skytile_edge.tiling.detector import Detector
from skytile_edge.timing import spread
from skytile_export.build import export
from skytile_scoring.boxes.result import Score
from skytile_scoring.boxes.score import score_run

MODEL = Path(__file__).parent / "demo_detector.onnx"
_CARD, _TIME_SCALE = "size-sweep", 4
_RUNS = {"whole": ("whole frame", "1x1"), "tiled": ("2x2 tiles", "2x2")}
_PICTURE = "annotated.jpg"

Progress = Callable[[str, int | None], AbstractContextManager[Callable[[], None]]]


@dataclass(frozen=True)
class Demo:
    """By each run's title."""

    scores: dict[str, Score]
    p50_ms: dict[str, float]
    picture: Path


def run_demo(out: Path, force: bool, on_step: Callable[[str], None], progress: Progress) -> Demo:
    with Output(out, "demo", _released) as output:
        check_destination(out / "bundle", force)
        for name in _RUNS:
            check_run_folder(run_output(out / name), force)
        output.check([_PICTURE], force)
        return _run_steps(output, force, on_step, progress)


def _released(folder: Path) -> list[str]:
    return [
        name.removeprefix("../") for name in not_edited_since(folder / "tiled" / MANIFEST, [f"../{_PICTURE}"])
    ]


def _run_steps(output: Output, force: bool, on_step: Callable[[str], None], progress: Progress) -> Demo:
    out = output.folder
    on_step(f"1. Flying the {_CARD} card in the simulator, at {_TIME_SCALE} times real speed")
    flight = fly(_CARD, out, sim=True, yes=True, time_scale=_TIME_SCALE)
    if not flight.completed:
        raise SkytileError(f"The simulated flight ended early because {flight.reason}.")
    recording, demo = Recording(flight.recording), Demo({}, {}, out / _PICTURE)

    on_step("2. Exporting the bundled detector, which knows only the simulator's vehicles")
    bundle = export(MODEL, out / "bundle", check=part(recording.stem, VIDEO), force=force)

    frames = len(recording.index)
    on_step(f"3. Running it on {frames} frames, whole and tiled, and scoring against the true boxes")
    for name, (title, tiles) in _RUNS.items():
        with progress(title, frames) as advance:
            log = run(
                bundle, recording.stem, out / name, tiles=tiles, force=force, sinks=[lambda *_: advance()]
            )
        demo.scores[title] = score_run(log.folder, part(recording.stem, LABELS))
        demo.p50_ms[title] = spread([record.ms["total"] for record in log if record.ms])["p50"]

    with Detector(bundle) as detector:
        image = frame_at_highest_hold(recording)
        output.write(_PICTURE, cv2.imencode(".jpg", draw_with_inset(image, detector(image)))[1].tobytes())
    return demo
