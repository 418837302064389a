"""What a recording says of its flight, computed from its files alone."""

from collections import Counter
from typing import Any

from skytile_capture.recording.reader import Recording

_LATE_FRAMES = 15  # frames arrive in bursts


def summarise(recording: Recording) -> dict[str, Any]:
    """`frames_lost` is an estimate, from the camera's rate: the stream has no frame numbers."""
    telemetry, frames = recording.telemetry, recording.frames
    damage = Counter(entry.damage for entry in recording.index)
    ending = {entry["kind"]: entry for entry in recording.journal}.get("ended", {})
    silent_s, expected = 0.0, 0
    if frames:
        first_t, last_t, fps = frames[0]["t_rel"], frames[-1]["t_rel"], recording.info.fps
        if ending and (ending["t"] - last_t) * fps > _LATE_FRAMES:
            silent_s = ending["t"] - last_t
        expected = round((last_t - first_t + silent_s) * fps) + 1
    return {
        "name": recording.name,
        "simulated": bool(recording.info.aircraft.get("simulated")),
        "seconds": max(
            (rows[-1]["t_rel"] for rows in (telemetry, frames, recording.events) if rows), default=0.0
        ),
        "frames_delivered": len(frames),
        "frames_lost": max(0, expected - len(frames)),
        "video_stopped_s": round(silent_s, 1),
        "frames_patched": damage["patched"],
        "frames_undecodable": damage["undecodable"],
        "top_cm": max((round(row["fused_height_cm"]) for row in telemetry), default=None),
        "battery_pct": [round(telemetry[at]["battery_pct"]) for at in (0, -1)] if telemetry else None,
        "marks": sum(row["note"].upper() == "MARK" for row in recording.events),
        "holds": [
            {key: value for key, value in entry.items() if key != "kind"}
            for entry in recording.journal
            if entry["kind"] == "hold"
        ],
        "reason": ending.get("reason"),
        "landing": ending.get("ending"),
    }
