"""GStreamer pipelines for a Jetson's cameras and its hardware decoder."""

import re

from skytile_edge.errors import InputError
from skytile_edge.picture import PixelFormat

_SINK = " ! appsink sync=false max-buffers=2"
TO_BGR = f" ! videoconvert ! video/x-raw,format=BGR{_SINK}"
_FROM_THE_DECODER = f" ! nvvidconv ! video/x-raw,format=BGRx{_SINK}"  # the hardware converts, and no core
_FORMATS: dict[str, PixelFormat] = {"BGRx": "bgrx", "BGRA": "bgrx", "NV12": "nv12", "I420": "i420"}


def csi_pipeline(address: str) -> str:
    """`csi://0`, or `csi://0/1920x1080@30`."""
    parts = re.fullmatch(r"(?i)csi://(\d)(?:/(\d{2,5})x(\d{2,5})(?:@(\d{1,3}))?)?/?", address)
    if not parts:
        raise InputError(f"{address} is not a CSI camera's address. Give csi://0, or csi://0/1920x1080@30.")
    sensor, width, height, fps = parts[1], parts[2] or 1920, parts[3] or 1080, parts[4] or 30
    mode = f"video/x-raw(memory:NVMM),width={width},height={height},framerate={fps}/1"
    return f"nvarguscamerasrc sensor-id={sensor} ! {mode}{_FROM_THE_DECODER}"


def rtsp_pipelines(address: str) -> list[str]:
    """One for each codec that the camera may send."""
    quoted = re.sub(r'(["\\])', r"\\\1", address)
    return [
        f'rtspsrc location="{quoted}" latency=100 ! rtp{codec}depay ! {codec}parse ! nvv4l2decoder'
        f"{_FROM_THE_DECODER}"
        for codec in ("h264", "h265")
    ]


def pixel_format(pipeline: str) -> PixelFormat:
    """By the caps just before the sink."""
    caps = re.search(r"""format=(?:\(string\))?["']?(\w+)[^!]*(?:!\s*queue[^!]*)?!\s*appsink""", pipeline)
    return _FORMATS.get(caps[1], "bgr") if caps else "bgr"


def is_endless(pipeline: str) -> bool:
    return bool(re.search(r"\b(nvarguscamera|nvv4l2camera|v4l2|rtsp|udp)src\b", pipeline)) and (
        "num-buffers" not in pipeline
    )
