"""What a recording says of its flight, computed from its files alone."""

from collections import Counter
from typing import Any

from skytile_capture.recording.reader import Recording

_LATE_FRAMES = 15  # frames arrive in bursts


def summarise(recording: Recording) -> dict[str, Any]:
    """`frames_lost` is an estimate, from the camera's rate: the stream has no frame numbers."""
    telemetry, frames = recording.telemetry, recording.frames
    video_s = frames[-1]["t_rel"] - frames[0]["t_rel"] if frames else 0.0
    damage = Counter(entry.damage for entry in recording.index)
    by_kind = {entry["kind"]: entry for entry in recording.journal}
    silent_s = by_kind["ended"]["t"] - frames[-1]["t_rel"] if frames and "ended" in by_kind else 0.0
    silent_s = silent_s if silent_s * recording.info.fps > _LATE_FRAMES else 0.0
    return {
        "name": recording.name,
        "simulated": bool(recording.info.aircraft.get("simulated")),
        "seconds": max(
            (rows[-1]["t_rel"] for rows in (telemetry, frames, recording.events) if rows), default=0.0
        ),
        "frames_delivered": len(frames),
        "frames_lost": max(0, round((video_s + silent_s) * recording.info.fps) + bool(frames) - len(frames)),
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
        "reason": by_kind.get("ended", {}).get("reason"),
        "landing": by_kind.get("ended", {}).get("ending"),
    }
