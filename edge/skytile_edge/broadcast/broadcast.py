"""Sends the newest frame whenever the encoder is free, on a thread of its own. It may outlast a run."""

import threading
import time
from collections import deque
from collections.abc import Callable

import av

from skytile_edge.broadcast.encoders import HardwareEncoder, Settings, SoftwareEncoder
from skytile_edge.broadcast.following import Follower, Marks
from skytile_edge.broadcast.painting import Canvas, sent_size
from skytile_edge.broadcast.receivers import Receiver
from skytile_edge.errors import gist
from skytile_edge.frame import Frame
from skytile_edge.picture import Picture
from skytile_edge.sensors.device import l4t_release
from skytile_edge.sources.video import DEFAULT_FPS

_POLL_S, _SILENT_S, _PATIENCE_S = 0.25, 1.5, 3.0
_SPARE_FRAMES, _FASTER = 4, 1.05
_NO_PICTURE = "NO PICTURE FROM THE CAMERA"


def time_of(frame: Frame) -> float:
    """It is the same in every run of one camera."""
    return frame.tracking_t if frame.arrived is None else frame.arrived


class Broadcast:
    def __init__(self, url: str, side_px: int, kbps: int) -> None:
        self.receiver, self._side_px, self.kbps = Receiver(url), side_px, kbps
        self.fps = DEFAULT_FPS
        self.status: Callable[[], str] = lambda: "STARTING"
        self.settings: Settings | None = None
        """Once it has had a frame."""
        self._newest = deque[tuple[float, Picture, Marks | None]](maxlen=1)
        self._looks = deque[Marks](maxlen=30)
        self._woken, self._closing, self._is_camera = threading.Event(), False, True
        self._follower, self._has_hardware = Follower(), bool(l4t_release())
        self._canvas: Canvas | None = None
        self._encoder: SoftwareEncoder | HardwareEncoder | None = None
        self._started = self._shown = self._due = time.monotonic()
        self._thread = threading.Thread(target=self._work, name="video-out", daemon=True)
        self._thread.start()

    def see(self, frame: Frame, own: Marks | None = None) -> None:
        """From any thread, as `mark` is. Neither waits. A file's frame comes with its `own` boxes."""
        self._is_camera = own is None
        if picture := frame.picture:
            self._newest.append((time_of(frame), picture, own))
            self._woken.set()

    def mark(self, marks: Marks) -> None:
        self._looks.append(marks)

    def close(self) -> None:
        self._closing = True
        self._woken.set()
        self._thread.join(_PATIENCE_S)

    def _work(self) -> None:
        while not self._closing:
            self._woken.wait(_POLL_S)
            self._woken.clear()
            try:
                self._step()
            except Exception as error:  # the picture is never worth a run
                self.receiver.outlet.problem = gist(error)
        if self._encoder:
            self._encoder.close()
        self.receiver.outlet.close()

    def _step(self) -> None:
        now = time.monotonic()
        if self._newest and now >= self._due:
            # The encoder spends its bits by the frame, so more than were stated would overrun the link.
            self._due = max(self._due, now - _SPARE_FRAMES / self.fps) + 1 / self.fps / _FASTER
            self._shown = now
            self._send(self._painted(*self._newest.pop()), self.status(), now)
        elif self._canvas and self._is_camera and not self._newest and now - self._shown > _SILENT_S:
            self._canvas.clear()  # a frozen picture would pass for a hover
            self._send(self._canvas, _NO_PICTURE, now)

    def _painted(self, t: float, picture: Picture, own: Marks | None) -> Canvas:
        size = sent_size(picture.size, self._side_px)
        if not self._canvas or self._canvas.size != size:
            self._canvas = Canvas(size)
        self._canvas.fill(picture)
        if own:
            self._canvas.draw(own)
            return self._canvas
        self._follower.advance(t, picture)
        while self._looks:
            self._follower.take(self._looks.popleft())
        if marks := self._follower.marks():
            self._canvas.draw(marks)
        return self._canvas

    def _send(self, canvas: Canvas, status: str, now: float) -> None:
        canvas.write_status(status)
        if (settings := Settings(canvas.size, self.fps, self.kbps, canvas.colorimetry)) != self.settings:
            self._drop_encoder()
            self.settings = settings
        try:
            kind = HardwareEncoder if self._has_hardware else SoftwareEncoder
            self._encoder = self._encoder or kind(settings, self.receiver.send)
            self._encoder.encode(canvas.pixels, now - self._started)
        except (OSError, av.FFmpegError):
            self._drop_encoder()
            if not self._has_hardware:
                raise
            self._has_hardware = False

    def _drop_encoder(self) -> None:
        encoder, self._encoder = self._encoder, None
        if encoder:
            encoder.close()
