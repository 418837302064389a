"""From any pixel of a counted run to the ground: for what a reviewer marks, and for the map's backdrop."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from skytile_edge.boxes import Bools, Floats, Ints
from skytile_edge.formats.predictions import Predictions
from skytile_edge.formats.runlog import MosaicGrid
from skytile_ground.alignment.survey import Survey
from skytile_ground.geometry import errors
from skytile_ground.geometry.cameras import Cameras
from skytile_ground.geometry.casting import cast
from skytile_ground.geometry.earth import Plane
from skytile_ground.geometry.georeference import Georeference
from skytile_ground.geometry.surface import Heights, Surface
from skytile_ground.geometry.terrain import Terrain

Arrays = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Projection:
    """It holds plain arrays alone, so it is saved with its count, and passes between processes."""

    arrays: Arrays

    @classmethod
    def of_survey(cls, survey: Survey, doubts: Floats, run: Predictions) -> "Projection":
        """`doubts` are those of angles that were found from the pictures."""
        arrays = _frames_of(run) | {f"camera_{name}": values for name, values in vars(survey.cameras).items()}
        arrays |= {"doubts": doubts, "datum_m": np.broadcast_to(survey.datum_m, len(doubts))}
        if survey.terrain:
            arrays["terrain"] = np.array(str(survey.terrain.path))
        elif surface := survey.surface:
            arrays |= {f"ground_{name}": values for name, values in vars(surface.heights).items()}
            arrays["surface"] = np.array([surface.plane.lat, surface.plane.lon, surface.cell_m])
        return cls(arrays)

    @classmethod
    def of_mosaic(cls, grid: MosaicGrid, windows: Ints, radius_m: float, run: Predictions) -> "Projection":
        own = {"grid": grid.model_dump_json(), "origins": windows[:, :2], "radius_m": radius_m}
        return cls(_frames_of(run) | {name: np.array(value) for name, value in own.items()})

    @property
    def lines(self) -> Ints:
        """Each frame's, in the log."""
        return self.arrays["lines"]

    @property
    def sizes(self) -> Ints:
        return self.arrays["sizes"]

    @property
    def were_searched(self) -> Bools:
        return self.arrays["were_searched"]

    def place(self, lines: Ints, pixels: Floats) -> Floats:
        """Each one's latitude, longitude and radius, as one look gives them; or NaN."""
        frame = np.searchsorted(self.lines, lines).clip(max=len(self.lines) - 1)
        if "grid" in self.arrays:
            lat_lon = self._georeference.lon_lat(pixels + self.arrays["origins"][frame])[:, ::-1]
            places = np.column_stack([lat_lon, np.full(len(frame), self.arrays["radius_m"])])
        else:
            hits = cast(self._cameras, frame, pixels, self._ground, self.arrays["datum_m"][frame])
            radius_m = widened(
                hits.radius_m, self._cameras, self.arrays["doubts"], frame, pixels, self._ground
            )
            places = np.column_stack([hits.lat, hits.lon, radius_m])
        return np.where((self.lines[frame] == lines)[:, None], places, np.nan)

    def in_mosaic(self, lat: float, lon: float) -> tuple[int, float, float] | None:
        """The line of the chip that has this place farthest from its edges, and the pixel there."""
        if "grid" not in self.arrays:
            return None
        pixels = self._georeference.pixel_of(lat, lon) - self.arrays["origins"]
        room = np.where(self.were_searched, np.minimum(pixels, self.sizes - pixels).min(axis=1), -1)
        best = int(room.argmax())
        x, y = pixels[best].tolist()
        return (int(self.lines[best]), x, y) if room[best] >= 0 else None

    def __reduce__(self) -> tuple[type["Projection"], tuple[Arrays]]:
        return Projection, (self.arrays,)

    @cached_property
    def _cameras(self) -> Cameras:
        return Cameras(**self._named("camera_"))

    @cached_property
    def _ground(self) -> Terrain | Surface | None:
        if "terrain" in self.arrays:
            return Terrain(Path(str(self.arrays["terrain"])))
        if "surface" not in self.arrays:
            return None
        lat, lon, cell_m = self.arrays["surface"].tolist()
        return Surface(Heights(**self._named("ground_")), Plane(lat, lon), cell_m)

    @cached_property
    def _georeference(self) -> Georeference:
        return Georeference(MosaicGrid.model_validate_json(str(self.arrays["grid"])))

    def _named(self, prefix: str) -> Arrays:
        return {
            name.removeprefix(prefix): each for name, each in self.arrays.items() if name.startswith(prefix)
        }


def _frames_of(run: Predictions) -> Arrays:
    return {"lines": run.lines, "sizes": run.sizes, "were_searched": np.array(run.statuses) == "ok"}


def widened(
    radius_m: Floats,
    cameras: Cameras,
    doubts: Floats,
    frame: Ints,
    pixels: Floats,
    ground: Terrain | Surface | None,
) -> Floats:
    """With the doubt of angles that were found from the pictures, which more views do not lessen."""
    effects = np.nan_to_num(cast(replace(cameras, sigmas=doubts), frame, pixels, ground).effects)
    return np.hypot(radius_m, errors.radius_m(effects @ effects.swapaxes(1, 2) + 1e-9 * np.eye(2)))
