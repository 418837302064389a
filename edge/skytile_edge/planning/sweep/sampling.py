"""Chooses the frames at which a sweep measures the camera's motion. The others need not be decoded."""

import math
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np

from skytile_edge.boxes import Floats, Image
from skytile_edge.frame import USUAL_FRAME_S, Frame
from skytile_edge.pose import Pose
from skytile_edge.sizes import Size
from skytile_edge.tracking.motion import Motion, Thumbnail, motion_between
from skytile_edge.warps import warped

PoseMotion = Callable[[Pose, Pose], Floats | None]
"""The homography from one pose's picture to another's."""

CHEAP_PX = 40_000_000
"""Decoding this many pixels costs about as much as a few tiles."""
_STEP_S, _STEP_SHARE = 0.1, 0.1
_KEYS_S, _KEYS_SHARE, _LONE_SHARE = 2.1, 0.45, 0.02
_SOON_S, _LONGEST_S = 0.005, 10.0
_PROBES = np.mgrid[0.025:1:0.05, 0.025:1:0.05].reshape(2, -1).T


@dataclass(eq=False)
class Sample:
    """A frame at which the camera's motion was measured."""

    STATE = "t", "step_s", "size", "grey", "factor", "warp", "is_key", "is_measured", "is_cut"

    t: float = 0.0
    step_s: float = USUAL_FRAME_S
    """Since the last sample."""
    size: Size = (0, 0)
    grey: Image | None = None
    factor: int = 1
    warp: Floats | None = None
    """From the last sample's pixels: as the pictures show it, or else by the poses."""
    is_key: bool = False
    """The frames after it can be decoded from it."""
    is_measured: bool = False
    is_cut: bool = True
    """Nothing is known of where it lies from the last sample, and it does not look like that."""
    pose: Pose | None = None
    frames: list[Frame] = field(default_factory=list)
    """Those since the last sample, and last its own."""

    @property
    def shift(self) -> float:
        """The farthest that a part of the picture moved, in the frame's widths or heights."""
        return 0.0 if self.warp is None else float(np.abs(_moved(self.warp, self.size) - _PROBES).max())

    def warp_over(self, seconds: float) -> Floats | None:
        """If the camera goes on as it came."""
        if self.warp is None:
            return None
        steps = math.ceil(seconds / self.step_s - 0.01) or 1
        share = seconds / self.step_s / steps
        return np.linalg.matrix_power(np.eye(3) + share * (self.warp / self.warp[2, 2] - np.eye(3)), steps)

    def is_followed_by(self, frame: Frame) -> bool:
        """Ten times a second, and oftener in a fast turn."""
        step_s = min(_STEP_S, self.step_s * _STEP_SHARE / max(self.shift, 1e-6))
        return self.is_cut or not 0 < frame.tracking_t - self.t < step_s - _SOON_S


def sample_of(frame: Frame, last: Sample, by_poses: PoseMotion | None, is_key: bool = False) -> Sample:
    assert frame.picture
    step_s, thumbnail = frame.tracking_t - last.t, Thumbnail.of(frame.picture)
    is_in_order = 0 < step_s < _LONGEST_S and last.grey is not None
    step_s = step_s if is_in_order else USUAL_FRAME_S
    posed = by_poses(last.pose, frame.pose) if by_poses and last.pose and frame.pose else None
    motion = Motion(None, True)
    if last.grey is not None and last.size == frame.picture.size:
        expected = last.warp_over(step_s) if last.is_measured or posed is None else posed
        motion = motion_between(Thumbnail(last.grey, last.factor), thumbnail, expected)
    is_measured = motion.warp is not None
    warp = motion.warp if is_measured or motion.may_be_cut else posed
    facts = frame.tracking_t, step_s, frame.picture.size, *thumbnail, warp, is_key
    return Sample(*facts, is_measured, motion.may_be_cut, frame.pose, [frame])


class Sampler(Iterator[Sample]):
    """For a source that can be read ahead. It leaps from key frame to key frame where those overlap well."""

    def __init__(
        self, frames: Iterator[Frame], last: Sample, by_poses: PoseMotion | None, keeps_pictures: bool
    ) -> None:
        self._frames, self._last, self._by_poses, self._keeps = frames, last, by_poses, keeps_pictures
        self.left: deque[Frame] = deque()
        """Read, and in no sample. At the end they are those that have no picture."""
        self.has_ended = False
        self.error: Exception | None = None
        """What the source raised after its last frame."""

    @property
    def is_spent(self) -> bool:
        """No sample will follow, though frames with no picture may."""
        return self.has_ended and not any(frame.picture or frame.coded for frame in self.left)

    def __next__(self) -> Sample:
        sample = (self._leap() if self._last.is_key else None) or self._step()
        if sample is None:
            raise StopIteration
        count = self.left.index(sample.frames[-1]) + 1
        sample.frames = [self.left.popleft() for _ in range(count)]
        for frame in () if self._keeps else sample.frames[:-1]:
            frame.image = None
        self._last = sample
        return sample

    def _ahead(self) -> Iterator[Frame]:
        yield from list(self.left)
        while not self.has_ended:
            try:
                self.left.append(next(self._frames))
            except Exception as error:
                self.has_ended, self.error = True, None if isinstance(error, StopIteration) else error
            else:
                yield self.left[-1]

    def _leap(self) -> Sample | None:
        last, between = self._last, list[Frame]()
        key = next((each for each in self._ahead() if not each.coded or each.t > last.t + _KEYS_S), None)
        if key:
            between = list(self.left)[: self.left.index(key)]
        if not key or not key.picture or key.damaged or len(between) * math.prod(last.size) <= CHEAP_PX:
            return None
        sample = sample_of(key, last, self._by_poses, is_key=True)
        if sample.warp is None or sample.step_s > _KEYS_S or not _overlap_well(sample.warp, sample.size):
            return None
        if self._by_poses and last.pose:  # they show a glance aside that no key frame does
            for frame in between[:: max(1, len(between) // 4)]:
                posed = self._by_poses(last.pose, frame.pose) if frame.pose else None
                if posed is not None and _share_lost(posed, sample.size) > _KEYS_SHARE:
                    return None
        return sample

    def _step(self) -> Sample | None:
        last, pictured, is_key = self._last, list[Frame](), False
        for frame in self._ahead():
            is_key = frame.is_key
            frame.decode(in_a_run=True)
            if frame.picture:
                pictured.append(frame)
                if last.is_followed_by(frame) or is_key:
                    break
        if not pictured:
            return None
        sample = sample_of(pictured[-1], last, self._by_poses, is_key and pictured[-1] is frame)
        # One frame on, a sudden turn can still be followed, and the last frame before a cut is found.
        if sample.is_cut and len(pictured) > 1:
            return sample_of(pictured[0], last, self._by_poses)
        return sample


def _overlap_well(warp: Floats, size: Size) -> bool:
    """Next to no ground would be in only one of three key frames, if the camera went on like this."""
    is_lone = _is_outside(_moved(warp, size)) & _is_outside(_moved(np.linalg.inv(warp), size))
    shares = (_share_lost(each, size) for each in (warp, np.linalg.inv(warp)))
    return bool(is_lone.mean() <= _LONE_SHARE and max(shares) <= _KEYS_SHARE)


def _share_lost(warp: Floats, size: Size) -> float:
    return float(_is_outside(_moved(warp, size)).mean())


def _moved(warp: Floats, size: Size) -> Floats:
    return warped(_PROBES * size, warp) / size


def _is_outside(points: Floats) -> np.ndarray:
    return np.asarray((np.abs(points - 0.5) > 0.5).any(axis=1))
