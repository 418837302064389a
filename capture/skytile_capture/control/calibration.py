"""After a calibrate flight: asks how far the aircraft went, and saves its gains."""

from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

from skytile_capture.control.mission import TRUTH, FlightResult, gains_file
from skytile_capture.recording.reader import Recording, read_journal
from skytile_capture.recording.writer import part
from skytile_edge.errors import LOG
from skytile_edge.formats.files import write_atomic
from skytile_flightcards.document import validated
from skytile_flightcards.errors import CardError
from skytile_flightcards.quantities import centimetres
from skytile_flightcards.sticks import Gains

_AXES = {"forward_cm_s": ("fb", "x_cm", "ahead of"), "right_cm_s": ("lr", "y_cm", "to the right of")}


def finish_calibration(result: FlightResult, ask: Callable[[str], str] | None) -> tuple[str, list[Path]]:
    """A real aircraft's gains become this user's default. A simulated one's stay beside its recording.

    `ask` puts a question to the operator. Returns the gains as YAML, and where they were saved.
    """
    recording, truth = Recording(result.recording), read_journal(part(result.recording, TRUTH))
    gains = _plausible(result.measured_gains)
    for name, (stick, axis, where) in _AXES.items():
        pushed = _stick_seconds(recording, stick)
        if truth:  # the simulator holds its own tape
            gains |= _plausible({name: truth[-1]["pose"][axis] / pushed})
        while ask and name not in gains:
            answer = ask(f"How far {where} its takeoff spot did it land, in cm? (Enter skips)")
            if not answer:
                break
            try:
                gains |= _plausible({name: centimetres(answer) / pushed})
            except ValueError as problem:
                LOG.warning(f"{answer!r}: {problem}.")
    if missing := [name for name in _AXES if name not in gains]:
        LOG.warning(
            f"Not measured, so left as they were: {', '.join(missing)}. They need the distance flown."
        )
    places = [part(result.recording, "gains.yaml")]
    if not recording.info.aircraft["simulated"]:
        places.append(gains_file())
    text = Gains(**recording.info.aircraft["gains"] | gains).to_yaml()
    for path in places:
        write_atomic(path, text.encode())
    return text, places


def _stick_seconds(recording: Recording, stick: str) -> float:
    """The stick's size summed over time, from the log, so that the operator's nudges count too."""
    rows = recording.replay
    return sum(row[stick] * (after["t_rel"] - row["t_rel"]) for row, after in pairwise(rows)) or float("nan")


def _plausible(gains: dict[str, float]) -> dict[str, float]:
    kept = {}
    for name, value in gains.items():
        try:
            validated(Gains, {name: round(value, 3)}, "Not believable")
            kept[name] = value
        except CardError as problem:
            LOG.warning(str(problem))
    return kept
