"""One photo, video or mosaic of a card: what it is, and what tells it from every other."""

import re
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from itertools import islice, product
from pathlib import Path
from typing import Literal

import av
import numpy as np

from skytile_edge.boxes import Image
from skytile_edge.detectors.heat import is_blank
from skytile_edge.errors import InputError
from skytile_edge.sizes import Size
from skytile_edge.sources.decoded import to_pixels
from skytile_edge.sources.image_files import read_image, upright_size
from skytile_edge.sources.mosaic import Mosaic, states_a_crs
from skytile_edge.sources.photo_folder import VIDEO
from skytile_edge.sources.video import frame_rate, length_s, open_video_stream
from skytile_edge.tiling.pixels import as_bgr
from skytile_ground.pose.subtitles import beside
from skytile_ground.pose.tags import Tags
from skytile_ground.search.cameras import Camera, camera_of, is_in_doubt, stated_camera

Kind = Literal["photos", "video", "mosaic"]

_BLOCK_BYTES, _BLOCKS, _SAMPLES, _SMALLEST_PX, _SAMPLE_PX = 32 << 10, 8, 5, 64, 256
_COMPRESSED = ".jpg", ".jpeg", *VIDEO
_DATE = re.compile(rb"(20\d\d)[-.](\d\d?)[-.](\d\d?) (\d\d?):(\d\d):(\d\d)")
_THERMAL = re.compile(r"therm|infrared|lwir|(?<![a-z])ir(?![a-z])")
_HEIGHTS = re.compile(r"(?<![a-z])(d[set]m|elevation|heights?)(?![a-z])")
_A_MAKERS_NAME = re.compile(r"(?i)(^|/)(dji|irx)_[^/]*$")


class NotSearchedError(InputError):
    """Of a file that can be read. Its text is the reason."""


@dataclass(frozen=True)
class Media:
    root: Path
    name: str
    """Below `root`, with slashes."""
    digest: str
    kind: Kind
    camera: Camera
    size: Size
    model: str = ""
    """The camera's make and model, where its tags state them."""
    is_stated: bool = False
    """Its name or its tags say which camera it is from."""
    taken: datetime | None = None
    seconds: float = 0.0
    frames: int = 1

    @property
    def path(self) -> Path:
        return self.root / self.name


def digest_of(path: Path) -> str:
    """Any change to a compressed picture shifts what follows it, so some blocks from all through it do."""
    size = path.stat().st_size
    digest = sha256(str(size).encode())
    with path.open("rb") as file:
        if path.suffix.lower() in _COMPRESSED and size > 2 * _BLOCKS * _BLOCK_BYTES:
            for at in range(_BLOCKS):
                file.seek((size - _BLOCK_BYTES) * at // (_BLOCKS - 1))
                digest.update(file.read(_BLOCK_BYTES))
        else:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()[:24]


def read_photo(root: Path, name: str) -> Media:
    path, tags = root / name, None
    if states_a_crs(path) and (mosaic := Mosaic.at(path)):
        return _of_a_mosaic(root, name, mosaic)
    if min(size := upright_size(path)) < _SMALLEST_PX:
        raise NotSearchedError(f"it is under {_SMALLEST_PX} px, as an icon is")
    with suppress(Exception):  # Pillow raises many kinds, and does not know every TIFF
        tags = Tags(path)
    stated = stated_camera(name, tags)
    camera = _known(camera_of(stated, [read_image(path)] if is_in_doubt(stated, size) else (), tags), name)
    model, taken = (f"{tags.make} {tags.model}".strip(), tags.taken) if tags else ("", None)
    return Media(root, name, digest_of(path), "photos", camera, size, model, bool(stated), taken)


def read_video(root: Path, name: str) -> Media:
    path, stated = root / name, stated_camera(name)
    container, stream = open_video_stream(path)
    with container:
        size, seconds = (stream.codec_context.width, stream.codec_context.height), length_s(stream) or 0.0
        frames, samples = stream.frames or round(seconds * frame_rate(stream)), list[Image]()
        for at in range(_SAMPLES if is_in_doubt(stated, size) else 0):
            with suppress(av.FFmpegError):
                if at:
                    container.seek(int(seconds * at / _SAMPLES * av.time_base))
                samples += [as_bgr(to_pixels(each)) for each in islice(container.decode(stream), 1)]
    camera = _known(camera_of(stated, samples), name)
    return Media(root, name, digest_of(path), "video", camera, size, "", True, _began(path), seconds, frames)


def _of_a_mosaic(root: Path, name: str, mosaic: Mosaic) -> Media:
    """Heights, slopes and plants' indices have one band too, and must never pass for searched ground."""
    stated, samples = "thermal" if _THERMAL.search(name.lower()) else stated_camera(name), list[Image]()
    with closing(mosaic):
        (part,) = mosaic.parts
        if not part.is_colour and (stated != "thermal" or _HEIGHTS.search(Path(name).stem.lower())):
            raise NotSearchedError("it has one band, as heights do. If it is thermal, say so in its name")
        for shares in product((0.2, 0.5, 0.8), repeat=2):
            window = part.to_crs.copy()
            window[:2, 2] += window[:2, :2] @ (np.subtract(part.size, _SAMPLE_PX) * shares)
            image, shown = mosaic.read(window, (_SAMPLE_PX, _SAMPLE_PX))
            samples += [image] if shown.any() and not is_blank(image) else []
    camera = camera_of(stated, samples) or "wide"
    return Media(root, name, digest_of(root / name), "mosaic", camera, part.size, "", True)


def _known(camera: Camera | None, name: str) -> Camera:
    """A name that somebody typed may only look like a thermal camera's."""
    if not camera and _A_MAKERS_NAME.search(name):
        raise NotSearchedError("it is thermal, in a palette that is not known. Set the camera to white-hot")
    return camera or "wide"


def _began(video: Path) -> datetime | None:
    """By its first subtitle. A video's own date may be its end's, and in any zone."""
    with suppress(ValueError, OSError):
        if subtitles := beside(video):
            with subtitles.open("rb") as file:
                if date := _DATE.search(file.read(1000)):
                    year, month, day, hour, minute, second = map(int, date.groups())
                    return datetime(year, month, day, hour, minute, second)
    return None
