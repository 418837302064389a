"""The files of a recording: their names and headers, and the writer. `reader.py` reads them."""

import json
import os
from pathlib import Path
from typing import Any

from skytile_capture.tello.h264 import Damage
from skytile_capture.tello.state import State
from skytile_edge.formats.files import write_atomic

FORMAT = 1
HEADERS = {
    "telemetry": "t_rel,height_cm,tof_cm,baro_rel_cm,yaw_deg,pitch_deg,roll_deg,battery_pct",
    "frames": "frame_idx,t_rel",
    "events": "t_rel,note",
    "replay": "t_rel,lr,fb,ud,yaw,height_cm,yaw_deg",
    "index": "frame_idx,t_rel,offset,bytes,damage",
}
VIDEO, JOURNAL, MANIFEST = "h264", "journal.jsonl", "json"
SUFFIXES = (*(f"{table}.csv" for table in HEADERS), VIDEO, JOURNAL, MANIFEST)


def part(stem: Path, suffix: str) -> Path:
    return stem.with_name(f"{stem.name}.{suffix}")


def write_manifest(stem: Path, fields: dict[str, Any]) -> None:
    write_atomic(part(stem, MANIFEST), json.dumps({"format": FORMAT} | fields, indent=2).encode() + b"\n")


class RecordingWriter:
    """Appends, a whole line at a time and unbuffered, so it can take over from a writer that was killed."""

    def __init__(self, stem: Path) -> None:
        self._files = {
            suffix: part(stem, suffix).open("ab", buffering=0) for suffix in SUFFIXES if suffix != MANIFEST
        }
        for table, header in HEADERS.items():
            if not self._files[f"{table}.csv"].tell():
                self._write(f"{table}.csv", f"{header}\n".encode())
        self._frames = part(stem, "index.csv").read_bytes().count(b"\n") - 1
        self._latest: State | None = None

    def state(self, state: State, first_baro_cm: float) -> None:
        self._latest = state
        attitude = state.yaw_deg, state.pitch_deg, state.roll_deg
        baro = f"{state.baro_cm - first_baro_cm:.1f}"
        self._row(
            "telemetry", f"{state.t:.3f}", state.height_cm, state.tof_cm, baro, *attitude, state.battery_pct
        )

    def sticks(self, t: float, sticks: list[int]) -> None:
        if self._latest:
            self._row("replay", f"{t:.3f}", *sticks, self._latest.height_cm, self._latest.yaw_deg)

    def event(self, t: float, note: str) -> None:
        self._row("events", f"{t:.3f}", note)

    def frame(self, t: float, data: bytes, damage: Damage) -> None:
        offset = self._files[VIDEO].tell()
        self._write(VIDEO, data)
        self._row("index", self._frames, f"{t:.3f}", offset, len(data), damage)
        self._row("frames", self._frames, f"{t:.3f}")
        self._frames += 1

    def journal(self, entry: dict[str, Any]) -> None:
        self._write(JOURNAL, json.dumps(entry | {"t": round(entry["t"], 3)}).encode() + b"\n")

    def sync(self) -> None:
        for file in self._files.values():
            os.fsync(file.fileno())

    def _row(self, table: str, *cells: object) -> None:
        self._write(f"{table}.csv", ",".join(map(str, cells)).encode() + b"\n")

    def _write(self, suffix: str, data: bytes) -> None:
        file = self._files[suffix]
        length = file.tell()
        try:
            while data:
                data = data[file.write(data) :]
        except OSError:
            file.truncate(length)  # half a row would read as a wrong number
            file.seek(length)
            raise
