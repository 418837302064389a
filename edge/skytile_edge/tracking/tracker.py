"""One id for each object, over the frames of one video."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.spatial import KDTree

from skytile_edge.boxes import Bools, Floats, Ints, area, intersection, overlapping_pairs
from skytile_edge.frame import USUAL_FRAME_S
from skytile_edge.sizes import Size
from skytile_edge.tiling.plan import Window
from skytile_edge.tiling.seams import TOUCH_PX
from skytile_edge.tracking import consensus, kalman
from skytile_edge.tracking.association import Links, Noise, associate
from skytile_edge.tracking.kalman import Sightings, Tracks
from skytile_edge.tracking.motion import PARALLAX_SHARE, Motion

LOST_S, _LOST_FRAMES = 3.0, 3
_SHORTEST_STEP_S = 1 / 240
_MIN_BIRTHS, _MIN_BIRTHS_A_BOX = 0.02, 0.005  # in a frame
_BLIND_SHARE, _SEEN_SHARE = 0.01, 0.001
"""Of the frame's diagonal: the error of the camera's motion with no images, and with."""
_INSIDE = 0.9
_LEARNING = 0.2
_MIN_CONFUSION, _MIN_AGILITY, _USUAL_SURPRISE = 0.02, 0.8, 0.5
_NEW_NEED = 4
_SAME_SCENE, _NEAR, _LATELY_S = 0.5, 0.15, 0.2
_ONE_OBJECT_IOU = 0.8
_UNSEEN = Motion(None)


class Tracker:
    """For each frame, call `predict` and then `update`."""

    STATE = (
        *("tracks", "_noise", "_next_id", "_t", "_step_s", "_frame"),
        *("_flow", "_jolt_var", "_is_blind", "_may_be_cut"),
    )

    def __init__(self, classes: int, conf: float = 0.0) -> None:
        """Only a box that scores above `conf` starts a track."""
        self.tracks, self.conf = kalman.no_tracks(classes), conf
        self.min_lost_frames, self.lost_s = _LOST_FRAMES, LOST_S
        """A track is forgotten when it has gone unseen for this many frames, and for this long."""
        self._noise, self._next_id = Noise(), 1
        self._t: float | None = None
        self._step_s, self._frame = 0.0, (0, 0)
        self._flow = np.zeros((3, 3))
        """The camera's steady motion: what a second adds to the identity."""
        self._jolt_var: float | None = None
        self._is_blind, self._may_be_cut = True, False

    def follow(self, rows: Floats, t: float, frame: Size, motion: Motion = _UNSEEN) -> Ints:
        """Both steps, for a whole frame's boxes. Each row's id, or -1 if it has no track."""
        order = np.argsort(-rows[:, 4], kind="stable")
        self.predict(t, frame, motion)
        track_of = self.update(rows[order])
        ids = np.full(len(rows), -1)
        ids[order[track_of >= 0]] = self.tracks["id"][track_of[track_of >= 0]]
        return ids

    def predict(self, t: float, frame: Size, motion: Motion = _UNSEEN) -> None:
        """Move on to the frame at `t` seconds."""
        warp, self._may_be_cut, guess = motion
        last_t, self._t = self._t, t
        if frame != self._frame:
            self._forget()
        self._frame = frame
        if last_t is None:
            return
        step_s = t - last_t
        if not self._step_s:  # only now is the frame rate known
            self.tracks["velocity_var"] = kalman.speed_var(self.tracks["size"], max(step_s, _SHORTEST_STEP_S))
        step_s = self._step_s = max(step_s, _SHORTEST_STEP_S) if step_s > 0 else self._step_s or USUAL_FRAME_S
        self._is_blind = warp is None
        if warp is None and guess is not None:
            warp = guess
        elif warp is None:
            warp = np.eye(3) + self._flow * min(step_s, 1)
        else:
            self._flow = (warp / warp[2, 2] - np.eye(3)) / step_s
        tracks, before = self.tracks, self.tracks["centre"].copy()
        kalman.follow_camera(tracks, warp)
        parallax_var = (PARALLAX_SHARE / 2) ** 2 * ((tracks["centre"] - before) ** 2).sum(axis=1)
        tracks["position_var"] += parallax_var[:, None]
        tracks["anchor_var"] += parallax_var
        kalman.predict(tracks, step_s, self._noise.agility)
        is_lost = (tracks["unseen_s"] > self.lost_s) & (tracks["unseen"] > self.min_lost_frames)
        is_lost |= (tracks["unseen_s"] > 4 * LOST_S) & (tracks["unseen_s"] < 2 * step_s)  # a gap in the video
        is_lost |= (np.abs(tracks["centre"] / frame - 0.5) > 1.5).any(axis=1)
        self.tracks = tracks.compress(~is_lost) if is_lost.any() else tracks

    def update(
        self, rows: Floats, windows: Sequence[Window] | None = None, searched: Bools | None = None
    ) -> Ints:
        """Take in a frame's rows, best first. For each: its index in `tracks`, or -1 if it has no track.

        By default the whole frame was searched. Or else `windows` were, whose edges may have cut boxes; or
        just those tracks that are marked in `searched`.
        """
        looked = np.array([(0, 0, *self._frame)] if windows is None else windows, float)
        is_whole = windows is None and searched is None
        kept, track_of = _without_repeats(rows), np.full(len(rows), -1)
        seen = Sightings.of(rows[kept], cut_sides(rows[kept], looked))
        links = self._match(seen, is_whole) if len(kept) and len(self.tracks) else None
        if is_whole:
            is_inside = (self.tracks["centre"] > 0) & (self.tracks["centre"] < self._frame)
            searched = np.asarray(is_inside[:, 0] & is_inside[:, 1])
        elif searched is None:
            searched = in_any(looked, kalman.boxes_of(self.tracks), self._frame)
        if self._may_be_cut and not (links and self._is_same_scene(links, seen, searched)):
            self._forget()
            links, searched = None, searched[:0]
        if links:
            self._learn(links, seen)
            self.tracks[links.track] = kalman.correct(
                self.tracks.take(links.track), seen.take(links.box), links.still
            )
            track_of[kept[links.box]] = links.track
        self.tracks["misses"] += searched & (self.tracks["unseen"] > 0)
        was_looked_at = searched | (self.tracks["unseen"] == 0)
        self.tracks["looks"] += was_looked_at
        self.tracks["unlooked_s"][was_looked_at] = 0
        is_new = (track_of[kept] < 0) & (seen.score > self.conf)
        if is_new.any():
            born = kalman.start(self.tracks, seen.take(is_new), self._step_s or USUAL_FRAME_S)
            born["id"] = self._next_id + np.arange(len(born))
            track_of[kept[is_new]] = len(self.tracks) + np.arange(len(born))
            self.tracks = np.concatenate([self.tracks, born])
            self._next_id += len(born)
        return track_of

    def _is_same_scene(self, links: Links, seen: Sightings, searched: Bools) -> bool:
        """Most boxes lie nearer to their tracks than those of another scene would by chance."""
        spacing = math.sqrt(math.prod(self._frame) / len(self.tracks))
        looked_for = np.count_nonzero(searched & (self.tracks["unseen_s"] <= max(self._step_s, _LATELY_S)))
        is_near = np.hypot(*links.error.T) < _NEAR * spacing
        expected = max(1, int(looked_for), int(np.count_nonzero(seen.score > self.conf)))
        return bool(is_near.sum() >= _SAME_SCENE * expected)

    def _forget(self) -> None:
        self.tracks, self._flow = self.tracks[:0], np.zeros((3, 3))

    def _match(self, seen: Sightings, is_whole: bool) -> Links:
        """And take out whatever motion of the camera the boxes still show."""
        tracks, tree, noise = self.tracks, KDTree(seen.centre, balanced_tree=False), self._noise
        least_var = (_SEEN_SHARE * math.hypot(*self._frame)) ** 2
        usual_var = (_BLIND_SHARE * math.hypot(*self._frame)) ** 2 * min(self._step_s, 1)
        if self._is_blind:
            noise.camera_var = usual_var if self._jolt_var is None else self._jolt_var
        else:
            noise.camera_var = least_var
        before = tracks["centre"].copy()
        links = associate(tracks, seen, tree, noise, self._frame, self.conf)
        correction: Floats = np.eye(3)
        expected = min(np.count_nonzero(tracks["unseen"] == 1), np.count_nonzero(seen.score > self.conf))
        is_jolted = is_whole and expected >= 2 and links.count_close(seen) < 0.7 * expected
        if is_jolted and (jolt := consensus.voted_shift(tracks, seen, tree)) is not None:
            moved = tracks.copy()
            kalman.follow_camera(moved, jolt)
            rival = associate(moved, seen, tree, noise, self._frame, self.conf)
            if rival.gain.sum() - rival.gain.max(initial=0) > links.gain.sum():
                tracks, links, correction = moved, rival, jolt
        if self._is_blind and len(links.track) >= consensus.FEWEST:
            rest = consensus.fit(tracks, links)
            kalman.follow_camera(tracks, rest)
            correction = rest @ correction
            jolt_var = float(np.median((tracks["centre"] - before) ** 2))
            self._jolt_var = jolt_var + (1 - _LEARNING) * ((self._jolt_var or usual_var) - jolt_var)
            noise.camera_var = (noise.camera_var + jolt_var) / len(links.track)
            links = associate(tracks, seen, tree, noise, self._frame, self.conf)
        elif self._is_blind:
            self._jolt_var = None
        if self._is_blind:
            self._flow += min(1, self._step_s / 0.6) * (correction - np.eye(3)) / self._step_s
        tracks["position_var"] += noise.camera_var
        tracks["anchor_var"] += noise.camera_var
        self.tracks = tracks
        return links

    def _learn(self, links: Links, seen: Sightings) -> None:
        noise, tracks = self._noise, self.tracks.take(links.track)
        is_sure = seen.score > self.conf
        births = np.count_nonzero(is_sure) - np.count_nonzero(is_sure[links.box])
        noise.births += _LEARNING / 2 * (min(births / 2, 1 + len(seen.score) / 10) - noise.births)
        noise.births = max(noise.births, _MIN_BIRTHS + _MIN_BIRTHS_A_BOX * len(seen.score))
        if not len(tracks):
            return
        rate = _LEARNING * min(1, len(tracks) / 5)
        noise.size += rate * (float(np.clip(1.5 * np.median(links.size_error), 0.2, 30)) - noise.size)
        confused = float(np.mean(tracks["votes"].argmax(axis=1) != seen.class_id[links.box]))
        noise.confusion = max(_MIN_CONFUSION, noise.confusion + rate * (2 * confused - noise.confusion))
        if (is_moving := (tracks["hits"] > 2) & (links.still < 0.5)).any():
            surprise = float(np.median((links.error**2 / links.variance)[is_moving].mean(axis=1)))
            step = np.clip(surprise / _USUAL_SURPRISE, 0.5, 4) ** (_LEARNING * min(1, is_moving.sum() / 3))
            noise.agility = float(np.clip(noise.agility * step, _MIN_AGILITY, 30))


def urgency(tracks: Tracks) -> Floats:
    """What a look at each is worth. A second sighting gives a target's speed, and a lost one fades."""
    speed = np.hypot(*tracks["velocity"].T) / kalman.scale_of(tracks["size"])[:, 0]
    need = np.where(tracks["hits"] == 1, _NEW_NEED, 1 + np.minimum(speed, _NEW_NEED))
    return np.asarray(tracks["unseen"] * need / (1 + tracks["misses"]) ** 3)


def holds(windows: Floats, rows: Floats, frame: Size) -> Bools:
    """For each window and each row: the window has nearly all of it that is in the frame."""
    inside = rows[:, :4].clip(0, frame * 2)
    return (intersection(windows, inside) >= _INSIDE * area(inside)) & in_frame(rows, frame)


def in_any(windows: Floats, rows: Floats, frame: Size) -> Bools:
    return np.asarray(holds(windows, rows, frame).any(axis=0))


def in_frame(rows: Floats, frame: Size) -> Bools:
    """At least half."""
    return np.asarray(area(rows[:, :4].clip(0, frame * 2)) > area(rows) / 2)


def _without_repeats(rows: Floats) -> Ints:
    """A box that comes again under another class is one object."""
    if not (rows[:, 5] != rows[:1, 5]).any():
        return np.arange(len(rows))
    better, worse, shared = overlapping_pairs(rows * (1, 1, 1, 1, 1, 0))
    is_same = shared > _ONE_OBJECT_IOU * (area(rows[better]) + area(rows[worse]) - shared)
    return np.delete(np.arange(len(rows)), worse[is_same & (rows[better, 5] != rows[worse, 5])])


def cut_sides(rows: Floats, windows: Floats) -> Bools:
    """N × 4: the sides just beyond which no window looked."""
    edges = rows[:, :4] + np.array([-1, -1, 1, 1]) * TOUCH_PX
    if len(windows) == 1:
        return np.hstack([edges[:, :2] < windows[0, :2], edges[:, 2:] > windows[0, 2:]])
    beyond = np.repeat((rows[:, None, :2] + rows[:, None, 2:4]) / 2, 4, axis=1)
    beyond[:, range(4), [0, 1, 0, 1]] = edges
    points = beyond[:, :, None]
    is_inside = np.all((points >= windows[:, :2]) & (points <= windows[:, 2:]), axis=3)
    return ~np.asarray(is_inside.any(axis=2))
