"""A run's pictures, in any order. A name in a log never leads out of the run's own files."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from skytile_edge.boxes import Image
from skytile_edge.errors import SkytileError, gist
from skytile_edge.formats.frame_record import FrameRecord
from skytile_edge.formats.ownership import is_file_within, is_inside
from skytile_edge.formats.recorded import recorded_frame, recorded_run
from skytile_edge.formats.runlog import RunLog
from skytile_edge.sources.chips import LoggedChips
from skytile_edge.sources.identity import is_another_picture, is_another_source
from skytile_edge.sources.image_files import read_pixels
from skytile_edge.sources.photo_folder import SUFFIXES
from skytile_edge.tiling.pixels import stretched_bgr
from skytile_edge.tiling.stretch import Stretch


class Seeker(Protocol):
    def pixels(self, index: int, t: float) -> NDArray[Any] | None: ...

    def close(self) -> None: ...


OpenSeeker = Callable[[Path], Seeker | None]
"""Gives None for a source that is no video or recording."""


class NoPictureError(Exception):
    """Its text is for the page."""


class Pictures:
    def __init__(self, folder: Path, source: Path | None, open_seeker: OpenSeeker) -> None:
        self._folder, self._source, self._open = folder, source, open_seeker
        self._seeker: Seeker | None = None
        self._chips: LoggedChips | None = None
        self._lock = threading.Lock()

    def of(self, record: FrameRecord) -> Image:
        if record.status == "unreadable":
            raise NoPictureError(f"This frame could not be read: {record.error}")
        try:
            if (pixels := self._pixels(record)) is not None:
                image = stretched_bgr(pixels, Stretch(record.stretch))[0]
        except NoPictureError:
            raise
        except Exception as error:  # the decoders raise many kinds on a damaged file
            raise NoPictureError(f"{record.frame} could not be read: {gist(error)}") from None
        if pixels is None and self._source and recorded_run(self._source):
            raise NoPictureError(f"This frame is not in the recording in {self._source}.")
        if pixels is None:
            raise NoPictureError(
                f"{record.frame} is not in {self._source}. If the images or the video have moved, give "
                "`skytile view` their place with --source."
                if self._source
                else "This run kept no picture of this frame. A camera's are kept by `run --record`."
            )
        if record.size and image.shape[1::-1] != record.size:
            raise NoPictureError(
                f"{record.frame} in {self._source} has another size than the frame that was run. "
                "Give `skytile view` the run's own with --source."
            )
        return image

    def close(self) -> None:
        """It opens its source again when it is next asked."""
        with self._lock:
            if self._seeker:
                self._seeker.close()
            if self._chips:
                self._chips.close()
            self._seeker = self._chips = None

    def _pixels(self, record: FrameRecord) -> NDArray[Any] | None:
        if not is_inside(record.frame):
            return None
        if (path := recorded_frame(self._folder, record)) and is_file_within(self._folder, path):
            return read_pixels(path)
        if self._source is None:
            return None
        if record.chip:
            return self._chip(record, self._source)
        path = self._source / record.frame if self._source.is_dir() else self._source
        if path.suffix.lower() in SUFFIXES and not recorded_run(self._source):
            if not path.is_file():
                return None
            pixels = read_pixels(path)
            if pixels.shape[1::-1] == record.size and is_another_picture(record, pixels):
                raise self._another(path)
            return pixels
        with self._lock:
            if not self._seeker and is_another_source(RunLog(self._folder), self._source):
                raise self._another(self._source)
            self._seeker = self._seeker or self._open(self._source)
            return self._seeker.pixels(record.index, record.t) if self._seeker else None

    def _chip(self, record: FrameRecord, source: Path) -> Image | None:
        with self._lock:
            if not self._chips and (grid := RunLog(self._folder).info.mosaic):
                self._chips = LoggedChips(grid, source)
            pixels = self._chips.pixels(record) if self._chips else None
        if pixels is not None and is_another_picture(record, pixels):
            raise self._another(source)
        return pixels

    @staticmethod
    def _another(path: Path) -> NoPictureError:
        return NoPictureError(
            f"{path} is not the one that was run. Give `skytile view` the run's own with --source."
        )


def read_mask(folder: Path, record: FrameRecord) -> Image | None:
    with suppress(OSError, TypeError, ValueError, SkytileError, cv2.error):
        if record.mask_file and is_file_within(folder, folder / record.mask_file):
            mask = cv2.imdecode(np.fromfile(folder / record.mask_file, np.uint8), cv2.IMREAD_GRAYSCALE)
            return None if mask is None else np.asarray(mask, np.uint8)
    return None
