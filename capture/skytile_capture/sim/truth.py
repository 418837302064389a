"""Pairs the frames of a recording with the true boxes that the simulator noted for them."""

from collections.abc import Iterator
from pathlib import Path

from skytile_capture.recording.reader import Recording, read_journal
from skytile_capture.sim.camera import frame_key
from skytile_capture.sim.scene import TrueBox


def true_boxes(recording: Recording, truth: Path) -> Iterator[tuple[str, list[TrueBox]]]:
    """Each frame's name and boxes. Some get lost on the way, so they are matched in order by bytes."""
    sent = [line for line in read_journal(truth) if "key" in line]
    keys, first = [line["key"] for line in sent], 0
    for entry, data in recording.frame_bytes():
        try:
            first = keys.index(frame_key(data), first) + 1
        except ValueError:  # its first datagram was lost
            continue
        yield recording.frame_name(entry.index), [TrueBox(*box) for box in sent[first - 1]["boxes"]]
