"""Gives poses the angles, lens and height that they lack, and checks the angles that they state."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from skytile_edge.boxes import Floats, Ints
from skytile_edge.pose import Pose
from skytile_ground.alignment.features import Matcher, Matches
from skytile_ground.geometry import errors, rotations
from skytile_ground.geometry.earth import wrapped
from skytile_ground.orientation import between
from skytile_ground.orientation.block import ANGLES, GROUND, UP, Block, axes_of, turn_deg
from skytile_ground.orientation.bundle import LASTING_S, Fit, adjust
from skytile_ground.orientation.key_frames import Motions, key_frames
from skytile_ground.pose.lenses import focal_px, pinhole

_USUAL_35MM, _ANY_FOCAL = 26.0, 0.35
_NEXT, _NEAREST, _FARTHEST_M = 2, 4, 400.0
_LEFT_DEG, _LEFT_OF_FOCAL = (1.0, 0.35), 0.005
_UNMODELLED = *np.radians((1.0, 0.5, 0.5)), 0.01  # a rolling shutter, and a GPS that lags
_CHECKED, _FEWEST_CHECKED, _WRONG_SIGMAS, _WRONG_SHARE = 200, 4, 4.0, 0.25
_WRONG_DEG = {"heading": 45, "pitch": 8}  # aligning mends a heading that is nearer


@dataclass(frozen=True, eq=False)
class Orienter:
    matcher: Matcher
    t: Floats | None
    """Each frame's time, in video."""
    motions: Motions
    """Those that are known. Any that are measured are added."""
    is_swept: bool
    were_searched: Sequence[bool]

    @cached_property
    def doubts(self) -> Floats:
        """By frame, for each of `errors.PARAMETERS`: how well what was found here is fixed."""
        return np.zeros((len(self.were_searched), len(errors.PARAMETERS)))

    def fitted(self, poses: Sequence[Pose | None]) -> list[Pose | None]:
        """Those that were found here, and None for the others."""
        return [
            pose if is_own else None
            for pose, is_own in zip(poses, np.asarray(self.doubts.any(axis=1)), strict=True)
        ]

    def completed(self, poses: Sequence[Pose | None]) -> list[Pose | None]:
        """A pose that is whole stays as it is, and so does one that the pictures do not complete."""
        done = list(poses)
        for frames in self._by_camera(poses):
            lacking = [at for at in frames if (pose := poses[at]) and not is_whole(pose)]
            if any(self.were_searched[at] for at in lacking):
                found = self._found({at: self._with_a_lens(poses, at) for at in frames}, len(poses))
                for at in found.keys() & lacking:
                    done[at], self.doubts[at, errors.YAW : errors.FOCAL + 1] = found[at]
        return done

    def refuted(
        self, poses: Sequence[Pose | None], keys: Ints, matches: Matches
    ) -> Iterator[tuple[list[int], str]]:
        """Each camera's frames whose angles are plainly wrong, and how. `matches` are by places in `keys`."""
        by_frames = {(int(keys[a]), int(keys[b])): pixels for (a, b), pixels in matches.items()}
        for frames in self._by_camera(poses):
            stated = np.sort(keys[np.isin(keys, frames) & ~self.doubts[keys].any(axis=1)])
            middle = stated[max(len(stated) - _CHECKED, 0) // 2 :][:_CHECKED].tolist()
            if how := _fault(self._block({at: self._with_a_lens(poses, at) for at in middle}, by_frames)):
                yield frames, how

    @staticmethod
    def without_angles(poses: Sequence[Pose | None], frames: Iterable[int]) -> list[Pose | None]:
        struck = list(poses)
        for at in frames:
            if pose := struck[at]:
                struck[at] = replace(pose, yaw_deg=None, pitch_deg=None, roll_deg=turn_deg(pose))
        return struck

    def _by_camera(self, poses: Sequence[Pose | None]) -> Iterable[list[int]]:
        """The frames that have a place, and a height or an altitude."""
        groups = defaultdict[object, list[int]](list)
        for at, (pose, size) in enumerate(zip(poses, self.matcher.sizes.tolist(), strict=True)):
            if pose and pose.place and size[0] and (pose.height_m is not None or pose.altitude_m is not None):
                groups[pose.camera, tuple(size), pose.height_m is None].append(at)
        return groups.values()

    def _with_a_lens(self, poses: Sequence[Pose | None], at: int) -> Pose:
        pose, (width, height) = poses[at], self.matcher.sizes[at].tolist()
        assert pose
        if pose.lens:
            return pose
        focal = focal_px(_USUAL_35MM * (pose.zoom or 1), (width, height))
        return replace(pose, lens=pinhole(focal, (width, height), _ANY_FOCAL))

    def _found(self, poses: dict[int, Pose], count: int) -> dict[int, tuple[Pose, Floats]]:
        """Each with the doubts of its three angles and its focal length."""
        chosen = (
            poses.keys()
            if self.t is None
            else key_frames(self.motions, self.is_swept, self.t, self.matcher, self.were_searched)
        )
        views = {at: poses[at] for at in chosen if at in poses}
        if len(views) < 2:
            return {}
        keys = np.array(list(views))
        ranks = np.flatnonzero([at in poses for at in chosen])
        pairs = keys[_neighbours(self._block(views, {}), ranks)].tolist()
        block = self._block(views, self.matcher.matches(pairs, may_stand_still=True, keeps=True))
        if not block.matches or not (fit := adjust(block)).is_fixed.any():
            return {}
        axes = np.full((count, 3, 3), np.nan)
        if self.t is None:
            axes[keys[fit.is_fixed]] = axes_of(fit.unknowns[fit.is_fixed, ANGLES])
        else:
            every = [poses.get(at) for at in range(count)]
            axes = between.attitudes(
                block, fit, keys, self.motions, every, self.t, self.matcher.sizes[keys[0]]
            )
        frames = np.array([at for at in poses if np.isfinite(axes[at, 0, 0])])
        doubts = np.column_stack(
            [between.at_frames(fit.angle_errors, fit, keys, frames), [fit.scale_error] * len(frames)]
        )
        own = [poses[at] for at in frames]
        oriented = _oriented(block, fit, between.places(block, fit, keys, frames, own), own, axes[frames])
        return dict(
            zip(frames.tolist(), zip(oriented, np.hypot(doubts, _UNMODELLED), strict=True), strict=True)
        )

    def _block(self, views: dict[int, Pose], matches: Matches) -> Block:
        """Both are by frames."""
        view_of, own = {frame: view for view, frame in enumerate(views)}, Matches()
        for (a, b), pixels in matches.items():
            if pixels.shape[1] and a in views and b in views:
                own[view_of[min(a, b)], view_of[max(a, b)]] = pixels if a < b else pixels[::-1]
        width_px = int(self.matcher.sizes[list(views), 0].max(initial=1))
        return Block(list(views.values()), None if self.t is None else self.t[list(views)], width_px, own)


def is_whole(pose: Pose) -> bool:
    return None not in (pose.yaw_deg, pose.pitch_deg, pose.lens, pose.height_m)


def _fault(block: Block) -> str | None:
    """Of its stated angles, if the pictures show one beyond doubt."""
    if len(block.matches) < _FEWEST_CHECKED or (fit := adjust(block)).is_fixed.sum() < _FEWEST_CHECKED:
        return None
    off_deg = np.abs(wrapped(np.degrees(fit.unknowns[:, ANGLES] - block.stated)))[fit.is_fixed]
    errors_deg = np.degrees(fit.angle_errors[fit.is_fixed])
    for at, (angle, limit_deg) in enumerate(_WRONG_DEG.items()):
        is_wrong = off_deg[:, at] > np.maximum(limit_deg, _WRONG_SIGMAS * errors_deg[:, at])
        if is_wrong.mean() > _WRONG_SHARE:
            return f"{angle} is about {np.median(off_deg[is_wrong, at]):.0f}° off"
    return None


def _neighbours(block: Block, ranks: Ints) -> Ints:
    """Pairs of views that may overlap: those that follow each other, and photos from places nearby.

    `ranks` count the key frames that have no pose too. Beyond those, only a look-alike would match.
    """
    count, places = len(block.poses), block.places[:, :2]
    pairs = [(a, b) for a in range(count) for b in range(a + 1, min(a + 1 + _NEXT, count))]
    if block.t is None:
        nearest = KDTree(places).query(places, min(_NEAREST + 1, count))[1]
        pairs += [(min(a, b), max(a, b)) for a, own in enumerate(nearest.tolist()) for b in own if a != b]
    else:
        later = np.searchsorted(np.maximum.accumulate(block.t), block.t + LASTING_S)
        pairs += [(a, b) for a, b in enumerate(later.tolist()) if a < b < count]
    a, b = np.unique(pairs, axis=0).T
    is_near = np.linalg.norm(places[a] - places[b], axis=1) < _FARTHEST_M
    return np.column_stack([a, b])[is_near & (ranks[b] - ranks[a] <= np.maximum(b - a, _NEXT))]


def _oriented(block: Block, fit: Fit, places: Floats, poses: list[Pose], axes: Floats) -> Iterator[Pose]:
    """Their errors are only what aligning may yet remove. The fit's own are in `doubts`."""
    lat_lon = block.plane.to_lat_lon(places[:, 1::-1]).tolist()
    level_m = 0 if block.has_heights else np.median(fit.unknowns[fit.is_fixed, GROUND])
    bend = fit.lens.distortion(float(np.linalg.norm(block.seen, axis=2).max()))
    heights_m = (places[:, UP] - level_m).tolist()
    for pose, (lat, lon), height_m, own in zip(poses, lat_lon, heights_m, axes, strict=True):
        assert pose.lens
        yaw, pitch, roll = rotations.angles(own @ rotations.matrix(0, 0, turn_deg(pose)))
        distortion = pose.lens.distortion if any(pose.lens.distortion) else bend
        fx, fy = pose.lens.fx * fit.lens.zoom, pose.lens.fy * fit.lens.zoom
        lens = replace(pose.lens, fx=fx, fy=fy, distortion=distortion, focal_error=_LEFT_OF_FOCAL)
        placed = replace(pose, lat=lat, lon=lon, height_m=height_m, lens=lens, yaw_error_deg=_LEFT_DEG[0])
        yield replace(placed, yaw_deg=yaw, pitch_deg=pitch, roll_deg=roll, tilt_error_deg=_LEFT_DEG[1])
