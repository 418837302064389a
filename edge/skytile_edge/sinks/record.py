"""`--record`: keeps a stream as it came, or else each clean frame under the log's name for it."""

from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import av
import cv2

from skytile_edge.boxes import Image
from skytile_edge.coded_stream import Arrivals, Packet
from skytile_edge.errors import InputError
from skytile_edge.formats.output import Output
from skytile_edge.formats.recorded import FRAMES, SEGMENTS, frame_names, ms_of, segment_name
from skytile_edge.formats.runlog import RunInfo
from skytile_edge.frame import Frame
from skytile_edge.sinks import room
from skytile_edge.sinks.growing import GrowingFile, NoRoomError
from skytile_edge.sinks.muxed import Muxed
from skytile_edge.sinks.pictures import PictureSink
from skytile_edge.sinks.sink import BaseSink, Finished

SEGMENT_MS = 10_000
_STOPPED = "recording stopped"
_REORDERED = 20  # packets: more than any decoder holds back
_AS_IT_COMES = {"live": "1", "cluster_time_limit": "200", "flush_packets": "1", "write_crc32": "0"}
_MS = Fraction(1, 1000)


class FrameRecorder(PictureSink):
    """Each frame is a file that is whole or absent, so a power cut costs those in hand."""

    activity, stop_alarm = "Recording", _STOPPED

    def save(self, item: Finished, image: Image) -> None:
        names = frame_names(item.frame.index, item.frame.name)
        picture = cv2.imencode(PurePosixPath(names[0]).suffix, image)[1].tobytes()
        self._output.append(self._output.first_free(names), picture)

    def report(self, info: RunInfo) -> list[str]:
        info.recorded = {"frames": self.kept, "skipped": self.dropped, "stopped": self.stopped, "in": FRAMES}
        return super().report(info)


class _Timed(NamedTuple):
    arrivals: Arrivals
    ms: int


@dataclass
class _Waiting:
    packet: Packet
    ms: int | None = None


class StreamRecorder(BaseSink[_Timed]):
    """A packet waits until its picture has come out of the decoder, and takes that frame's time."""

    backlog = 3600

    def __init__(self, output: Output) -> None:
        self._output, self._waiting = output, deque[_Waiting]()
        self._template: Any = None
        self._segment: _Segment | None = None
        self._last_ms = self._named_ms = -1
        self._kept = self._seen = self._connection = 0
        self._stopped: str | None = None

    def select_read(self, frame: Frame) -> _Timed | None:
        self._seen += 1
        return _Timed(frame.arrivals, ms_of(frame.t)) if frame.arrivals and not self._stopped else None

    def consume(self, item: _Timed) -> None:
        (template, packets, pts), waiting = item.arrivals, self._waiting
        if template is not self._template:
            self.close()
            self._template, self._connection = template, self._connection + 1
        waiting.extend(map(_Waiting, packets))
        if own := next((each for each in waiting if each.packet.pts == pts and each.ms is None), None):
            own.ms = item.ms
        while waiting and (waiting[0].ms is not None or len(waiting) > _REORDERED):
            self._write(waiting.popleft())

    def close(self) -> None:
        while self._waiting:
            self._write(self._waiting.popleft())
        self._end_segment()

    def report(self, info: RunInfo) -> list[str]:
        skipped = self._seen - self._kept
        info.recorded = {"frames": self._kept, "skipped": skipped, "stopped": self._stopped, "in": SEGMENTS}
        warnings = [f"The disk was too slow to record {self.dropped} frames."] if self.dropped else []
        if self._stopped:
            warnings.append(
                f"Recording stopped after {self._kept} frames, because {self._stopped}. Detection went on."
            )
        return warnings

    def _write(self, waiting: _Waiting) -> None:
        """One that gave no picture is kept too, since later ones may need it."""
        if self._stopped:
            return
        ms = self._last_ms + 1 if waiting.ms is None else waiting.ms
        self._last_ms = max(self._last_ms, -1 if waiting.ms is None else ms)
        if waiting.packet.is_key and ms - self._named_ms >= SEGMENT_MS:
            self._end_segment()
        try:
            if not self._segment:
                self._named_ms = max(ms, self._named_ms + 1)
                self._segment = _Segment(self._output, self._named_ms, self._template, self._connection)
            self._segment.add(waiting.packet, ms)
            self._kept += waiting.ms is not None
        except (OSError, InputError, av.FFmpegError) as error:
            self._stop(error)
            self._end_segment()

    def _end_segment(self) -> None:
        segment, self._segment = self._segment, None
        try:
            if segment:
                segment.close()
        except (OSError, av.FFmpegError) as error:
            self._stop(error)

    def _stop(self, error: Exception) -> None:
        why = room.NEARLY_FULL if isinstance(error, NoRoomError) else room.why_unwritten(error)
        self._stopped, self.alarm = self._stopped or why, _STOPPED


class _Segment:
    """Matroska costs a few bytes a frame. MPEG-TS would pad each, by a tenth of a radio link's stream."""

    def __init__(self, output: Output, first_ms: int, template: Any, connection: int) -> None:
        self._muxed = Muxed()
        self._container = av.open(self._muxed, "w", "matroska", options=dict(_AS_IT_COMES))
        self._container.metadata["title"] = f"Connection {connection}"
        self._stream = self._container.add_stream_from_template(template, opaque=True)
        self._file = GrowingFile(output, segment_name(first_ms), room.RECORDING_BYTES)

    def add(self, packet: Packet, ms: int) -> None:
        copy: Any = av.Packet(packet.content)
        # Matroska keeps no times of decoding, and FFmpeg only asks that they do not fall.
        copy.stream, copy.time_base, copy.pts, copy.dts, copy.is_keyframe = (
            self._stream,
            _MS,
            ms,
            0,
            packet.is_key,
        )
        self._container.mux_one(copy)
        self._file.add(b"".join(self._muxed.taken()))

    def close(self) -> None:
        try:
            self._container.close()
            with suppress(NoRoomError):
                self._file.add(b"".join(self._muxed.taken()))
        finally:
            self._file.close()
