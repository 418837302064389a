"""A user's photos, video or recording, listed frame by frame. Only the frames that are wanted are decoded."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from itertools import groupby
from pathlib import Path
from types import MappingProxyType

from skytile_capture.recording.playback import open_recording
from skytile_capture.recording.reader import Recording, recording_of
from skytile_edge.boxes import Image
from skytile_edge.chip import Chip
from skytile_edge.errors import LOG, DamagedSourceError, InputError, gist
from skytile_edge.formats.runlog import MosaicGrid
from skytile_edge.frame import Coded, Frame
from skytile_edge.pose import Pose
from skytile_edge.sources import open_source
from skytile_edge.sources.image_files import read_image, upright_size
from skytile_edge.sources.images import is_stills, list_images
from skytile_edge.sources.photo_folder import PhotoFolder
from skytile_edge.sources.source import Frames, FrameSource
from skytile_ground.pose.choice import open_poses
from skytile_ground.pose_options import PoseOptions
from skytile_study.learning.flights import Flight, LabelledFrame, Pictures


class Footage:
    grid: MosaicGrid | None = None
    chips: Mapping[str, Chip] = MappingProxyType({})
    """These two are a mosaic's."""

    def __init__(self, path: Path, photos: list[str] | None = None) -> None:
        """`photos` are some of a folder's."""
        if not path.exists() and not recording_of(path):
            raise InputError(f"{path} does not exist. Give images, a video, a recording or a reviewed run.")
        self.path, self.is_stills = path, is_stills(path)
        self._photos = PhotoFolder(path, photos) if photos else list_images(path) if self.is_stills else None
        self._poses = open_poses(PoseOptions(), path, self.is_stills)
        if self._photos:
            self.count = len(self._photos.photos)
        else:
            with closing(self._video()) as video:
                self.count = video.count or sum(1 for _ in self.frames())

    @classmethod
    def of_photos(cls, paths: Sequence[Path]) -> "Footage":
        folder = Path(os.path.commonpath([path.parent for path in paths]))
        return cls(folder, [path.relative_to(folder).as_posix() for path in paths])

    def frames(self) -> Frames:
        """Those that can be read, with their sizes. `decode` gives one its picture."""
        if not self._photos:
            with closing(self._video()) as video:
                try:
                    yield from (frame for frame in video.frames if frame.picture or frame.coded)
                except DamagedSourceError as error:
                    LOG.warning(str(error))
            return
        for index, name in enumerate(self._photos.photos):
            frame = self._photo(index, name)
            with suppress(Exception):  # the decoders raise many kinds on a damaged file
                frame.size = upright_size(self._photos.root / name)
            if frame.size:
                yield frame
            else:
                LOG.warning(f"{self._photos.root / name} is unreadable, and is left out.")

    def pictures(self, names: Collection[str]) -> Iterator[tuple[str, Image]]:
        listed = (self._photo(0, name) for name in names) if self._photos else self.frames()
        for frame in (each for each in listed if each.name in names):
            frame.decode()
            if frame.image is not None:
                yield frame.name, frame.image

    def pose_of(self, frame: Frame) -> Pose | None:
        return frame.pose or (self._poses.pose_of(frame) if self._poses else None)

    def unlabelled(self, frame: Frame) -> Callable[..., LabelledFrame]:
        """It lacks only the boxes."""
        assert frame.size
        pose = self.pose_of(frame)
        return partial(
            LabelledFrame,
            frame.name,
            frame.index,
            frame.size,
            t=frame.t if frame.is_timed else None,
            pose=pose,
            chip=frame.chip,
        )

    def flights(self, frames: list[LabelledFrame], pictures: Pictures | None = None) -> list[Flight]:
        """Each folder of photos is one."""
        whole = Flight(self.path.name, [], pictures or self.pictures)

        def folder(frame: LabelledFrame) -> str:
            return frame.name.rpartition("/")[0]

        return [
            replace(whole, name=f"{whole.name}/{name}".rstrip("/"), frames=list(group))
            for name, group in groupby(sorted(frames, key=folder), folder)
        ]

    def _video(self) -> FrameSource:
        stem = recording_of(self.path)
        return open_recording(Recording(stem)) if stem else open_source(self.path, on_demand=True)

    def _photo(self, index: int, name: str) -> Frame:
        return Frame(index, name, 0.0, None, is_timed=False, coded=Coded(0, self._read_photo))

    def _read_photo(self, frame: Frame, in_a_run: bool) -> None:
        assert self._photos
        try:
            frame.image = read_image(self._photos.root / frame.name)
        except Exception as error:  # the decoders raise many kinds on a damaged file
            LOG.warning(f"{self._photos.root / frame.name} is unreadable ({gist(error)}), and is left out.")
