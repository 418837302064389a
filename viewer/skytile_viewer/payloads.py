"""A run and a frame, in the form that the page reads."""

import base64
import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import PurePath
from typing import Annotated, Any

import cv2
import numpy as np
import PIL.Image
from pydantic import Field

from skytile_edge.boxes import Image
from skytile_edge.errors import InputError
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.pose_record import pose_to_json
from skytile_edge.formats.runlog import RunInfo, RunSettings
from skytile_edge.sizes import fitted, parse_grid
from skytile_edge.sources.source import frame_name
from skytile_edge.tiling.plan import grid_windows

Line = Annotated[int, Field(ge=0, lt=1 << 40)]

_MASK_PX = 2048


def run_payload(info: RunInfo) -> dict[str, Any]:
    return {
        "source": PurePath(info.source).name or info.source,
        "task": info.task,
        "classes": info.classes,
        "conf": info.settings.conf,
        "is_mosaic": info.mosaic is not None,
        "ended": info.ended,
        "warnings": list(info.warnings),
    }


def is_filmed(record: FrameRecord, info: RunInfo) -> bool:
    """A still's time is only when it was read."""
    return info.source_kind != "stills" and record.frame.endswith(frame_name("", record.index))


def frame_payload(record: FrameRecord, info: RunInfo) -> dict[str, Any]:
    corners, pose = record.corners, record.pose
    return {
        "index": record.index,
        "name": record.frame,
        "t": record.t if is_filmed(record, info) else None,
        "status": record.status,
        "size": record.size,
        "damaged": record.damaged,
        "blind": record.blind,
        "saturated": record.saturated,
        "pose": pose_to_json(pose) if pose else None,
        "tiles": _windows(record, info.settings),
        "magnification": record.magnification,
        "ms": record.ms.get("total"),
        "age_ms": record.age_ms,
        "boxes": record.boxes.astype(float).round(5).tolist(),
        "corners": None if corners is None else corners.tolist(),
        "track_id": record.track_id,
        "carried": record.carried,
    }


def _windows(record: FrameRecord, settings: RunSettings) -> Sequence[Sequence[int]] | None:
    """Those that ran. A line lists them only where they were not the run's whole grid."""
    if record.tiles or settings.zoom:
        return record.tiles
    with suppress(InputError):
        if record.status == "ok" and record.size and (grid := parse_grid(settings.tiles)):
            return list(map(list, grid_windows(record.size, grid, settings.overlap)))
    return None


def jpeg(image: Image, quality: int) -> bytes:
    return cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1].tobytes()


def sharp_jpeg(image: Image) -> bytes:
    """With colour in every pixel, which OpenCV before 4.7, as in Ubuntu 22.04, cannot write."""
    content = io.BytesIO()
    PIL.Image.fromarray(cv2.cvtColor(image, cv2.COLOR_BGR2RGB)).save(
        content, "JPEG", quality=92, subsampling=0
    )
    return content.getvalue()


def data_url(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def mask_url(mask: Image, side_px: int = _MASK_PX) -> str:
    """Of class ids, which the page colours."""
    small = cv2.resize(mask, fitted((mask.shape[1], mask.shape[0]), side_px), interpolation=cv2.INTER_NEAREST)
    return data_url("png", cv2.imencode(".png", np.ascontiguousarray(small))[1].tobytes())
