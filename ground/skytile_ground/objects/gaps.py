"""How much of an assigned area was searched well enough to see a person, and where nobody has looked."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import shapely
from shapely.geometry import mapping
from shapely.geometry.polygon import orient

from skytile_ground.geometry.earth import Plane
from skytile_ground.objects.coverage import PERSON_CM, Coverage, areas_of, on_earth, on_plane

SEARCHED_MEANS = (
    f"Ground counts as searched if, in at least one look, a person 1 m across spanned at least "
    f"{100 // PERSON_CM} of the detector's pixels. A person may still have been missed there."
)
_SMALLEST_GAP_M2 = 1.0


class Gap(NamedTuple):
    outline: Any
    """A shapely polygon, in longitude and latitude."""
    area_m2: float


@dataclass(frozen=True, eq=False)
class Area:
    outline: Any
    """A shapely geometry, in longitude and latitude."""
    area_m2: float
    searched_share: float
    gaps: tuple[Gap, ...]
    """The largest first."""

    @classmethod
    def of(cls, wkt: str, coverage: Iterable[Coverage]) -> "Area":
        outline = shapely.from_wkt(wkt)
        plane = Plane(*shapely.get_coordinates(outline)[0, ::-1].tolist())
        whole = on_plane(outline, plane)
        seen = (on_plane(band.outline, plane) for band in coverage if band.cm_per_px <= PERSON_CM)
        left = areas_of(shapely.difference(whole, shapely.union_all(list(seen)).buffer(0.01)))
        parts = sorted(
            (part for part in left.geoms if part.area >= _SMALLEST_GAP_M2), key=lambda at: -at.area
        )
        gaps = tuple(
            Gap(orient(piece), round(on_plane(piece, plane).area))
            for part in parts
            for piece in areas_of(on_earth(part, plane)).geoms
        )
        share = math.floor(1e4 * max(1 - left.area / whole.area, 0) + 1e-6) / 1e4
        return cls(areas_of(on_earth(whole, plane)), round(whole.area), share, gaps)

    @property
    def summary(self) -> str:
        """The share is never rounded up."""
        text = (
            f"Searched {math.floor(100 * self.searched_share + 1e-9)}% of the area's {_size(self.area_m2)}."
        )
        if len(self.gaps) > 1:
            return f"{text} There are {len(self.gaps)} gaps, the largest of {_size(self.gaps[0].area_m2)}."
        return f"{text} There is one gap, of {_size(self.gaps[0].area_m2)}." if self.gaps else text

    @property
    def named_gaps(self) -> list[tuple[str, Gap]]:
        return [(f"Not searched {at}: {_size(gap.area_m2)}", gap) for at, gap in enumerate(self.gaps, 1)]

    def to_dict(self) -> dict[str, Any]:
        return {
            "area_m2": self.area_m2,
            "searched_share": self.searched_share,
            "searched_means": SEARCHED_MEANS,
            "gaps": [{"area_m2": gap.area_m2, "geometry": mapping(gap.outline)} for gap in self.gaps],
        }


def _size(area_m2: float) -> str:
    return f"{area_m2:.0f} m2" if area_m2 < 1000 else f"{area_m2 / 10_000:.2f} ha"
