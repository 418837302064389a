"""From I420 pictures to RTP packets of H.264, with the parameter sets before each second's key frame."""

import os
import subprocess
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

import av

from skytile_edge.boxes import Image
from skytile_edge.picture import Colorimetry
from skytile_edge.sinks.muxed import Muxed
from skytile_edge.sizes import Size

PAYLOAD_TYPE, CLOCK_HZ = 96, 90_000
_PACKET_BYTES = 1200  # it fits a tunnel's or a radio's frame
_BURST_S, _KEY_EVERY_S, _INTRA = 0.25, 1.0, 1
_BT709, _BT601, _LIMITED, _FULL = 1, 6, 1, 2  # FFmpeg's numbers
JETSON_ENCODER = (
    "nvvidconv ! video/x-raw(memory:NVMM),format=NV12 ! nvv4l2h264enc bitrate={bps} idrinterval={fps} "
    "iframeinterval={fps} insert-sps-pps=true poc-type=2 maxperf-enable=true"
)
Send = Callable[[list[bytes]], None]


class Settings(NamedTuple):
    size: Size
    fps: float
    kbps: int
    colorimetry: Colorimetry


class SoftwareEncoder:
    def __init__(self, settings: Settings, send: Send) -> None:
        self._send, self._packets, self._key_t = send, Muxed(), -_KEY_EVERY_S
        muxing = {
            "packetsize": str(_PACKET_BYTES),
            "payload_type": str(PAYLOAD_TYPE),
            "rtpflags": "skip_rtcp",
        }
        self._container = av.open(self._packets, "w", "rtp", options=muxing)
        rates = f"vbv-maxrate={settings.kbps}:vbv-bufsize={max(1, round(settings.kbps * _BURST_S))}"
        options = {"preset": "ultrafast", "tune": "zerolatency", "x264-params": f"{rates}:repeat-headers=1"}
        self._stream = self._container.add_stream(
            "libx264", Fraction(settings.fps).limit_denominator(1001), options
        )
        codec: Any = self._stream.codec_context
        (codec.width, codec.height), codec.pix_fmt = settings.size, "yuv420p"
        codec.bit_rate, codec.time_base, codec.thread_count = settings.kbps * 1000, Fraction(1, CLOCK_HZ), 1
        codec.colorspace = _BT709 if settings.colorimetry.is_bt709 else _BT601
        codec.color_range = _FULL if settings.colorimetry.is_full_range else _LIMITED

    def encode(self, pixels: Image, t: float) -> None:
        """`t` rises from 0."""
        picture: Any = av.VideoFrame.from_ndarray(pixels, format="yuv420p")
        picture.pts, picture.time_base = round(t * CLOCK_HZ), Fraction(1, CLOCK_HZ)
        if t - self._key_t >= _KEY_EVERY_S:
            picture.pict_type, self._key_t = _INTRA, t
        self._container.mux(self._stream.encode(picture))
        self._send(self._packets.taken())

    def close(self) -> None:
        self._container.close()


class HardwareEncoder:
    """In a GStreamer process of its own. `encode` raises OSError if that has ended, as on an Orin Nano."""

    def __init__(self, settings: Settings, send: Send) -> None:
        (width, height), fps = settings.size, max(1, round(settings.fps))
        ours, theirs = os.pipe()
        self._packets, self._times = os.fdopen(ours, "rb"), deque[int](maxlen=fps)
        encoder = JETSON_ENCODER.format(bps=settings.kbps * 1000, fps=fps)
        pipeline = (
            f"fdsrc blocksize={1 << 16} ! rawvideoparse format=i420 width={width} height={height} "
            f"framerate={fps}/1 ! {encoder} ! rtph264pay config-interval=-1 pt={PAYLOAD_TYPE} "
            f"mtu={_PACKET_BYTES} ! rtpstreampay ! fdsink fd={theirs} sync=false"
        )
        try:
            self._process = subprocess.Popen(
                ["gst-launch-1.0", "--quiet", *pipeline.split()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,  # NVIDIA's libraries print there
                stderr=subprocess.DEVNULL,
                pass_fds=[theirs],
                start_new_session=True,
            )
        except OSError:
            self._packets.close()
            raise
        finally:
            os.close(theirs)
        self._relay = threading.Thread(target=self._pass_on, args=[send], name="video-relay", daemon=True)
        self._relay.start()

    def encode(self, pixels: Image, t: float) -> None:
        assert self._process.stdin
        self._times.append(round(t * CLOCK_HZ) % 2**32)
        self._process.stdin.write(pixels.data)
        self._process.stdin.flush()

    def close(self) -> None:
        self._process.kill()
        with suppress(OSError), self._process:
            pass
        self._relay.join()

    def _pass_on(self, send: Send) -> None:
        """GStreamer counts frames to time them, so each gets its true time here."""
        counted, stamp = b"", 0
        with self._packets as file:
            while packet := file.read(int.from_bytes(file.read(2), "big")):
                if counted != (counted := packet[4:8]) and self._times:
                    stamp = self._times.popleft()
                send([packet[:4] + stamp.to_bytes(4, "big") + packet[8:]])
