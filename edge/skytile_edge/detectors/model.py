"""What the loop asks of anything that finds things in a picture, whether or not it has a network."""

import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

from numpy.typing import NDArray

from skytile_edge.boxes import Image
from skytile_edge.chip import Chip, ChipShape
from skytile_edge.detectors.heat import heat_of
from skytile_edge.detectors.inference import F, Pending
from skytile_edge.formats.runlog import RunSettings
from skytile_edge.frame import Frame
from skytile_edge.picture import Picture
from skytile_edge.pose import Pose
from skytile_edge.sensors.device import describe_device
from skytile_edge.sensors.monitor import power_mode
from skytile_edge.sizes import Size
from skytile_edge.tiling.plan import TilePlan, plan_tiles

FAINT_SHARE = 0.4
"""Of the threshold: a box from there up may continue a track."""
CHIP_PX = 2048
M = TypeVar("M", bound="Model[Any]")


class _Expected(NamedTuple):
    picture: Callable[[], Picture | None]
    """A weak reference, since a camera wants its buffers back."""
    pose: Pose | None = None
    is_damaged: bool = False
    name: str = ""
    chip: Chip | None = None


_UNEXPECTED = _Expected(lambda: None)


class Model(ABC, Generic[F]):
    """A subclass needs only `class_names`, `settings` and `submit`. It then sees each frame whole."""

    task = "detect"
    class_names: tuple[str, ...]
    settings: RunSettings
    """What it really runs with, for the log."""
    hash = ""
    """Tells its weights from any other's."""
    licence = "unknown"
    warnings: Sequence[str] = ()
    max_in_flight = 1
    """The frames that it can work on at once."""
    usual_frame: Size | None = None
    """The size that it was made for."""
    _expected = _UNEXPECTED

    def expect(self, frame: Frame) -> None:
        """A planner names the frame whose picture comes next, for a model that goes by more than pixels."""
        assert frame.picture
        self._expected = _Expected(
            weakref.ref(frame.picture), frame.pose, frame.damaged, frame.name, frame.chip
        )

    def _told_of(self, picture: Picture) -> _Expected:
        return self._expected if self._expected.picture() is picture else _UNEXPECTED

    @property
    def vouches_for_ground(self) -> bool:
        """A crew may take its coverage for searched, so a blank frame must have none."""
        return False

    def _heat_of(self, picture: Picture) -> Image:
        told = self._told_of(picture)
        return heat_of(picture.bgr(), told.is_damaged, told.name)

    @abstractmethod
    def submit(self, image: Picture | NDArray[Any], tiles: str | None = None) -> Pending[F]:
        """Start on one frame."""

    def __call__(self, image: Picture | NDArray[Any], tiles: str | None = None) -> F:
        """Search one frame. `tiles` runs that grid's tiles instead, with no zoom, for this call alone."""
        return self.submit(image, tiles).result()

    def plan(self, frame: Size, tiles: str | None = None) -> TilePlan:
        """The tiles that a frame of this width and height gets."""
        return plan_tiles(frame, (1, 1), 0.0, frame, "stretch")

    def grid_name(self, frame: Size) -> str:
        """The `--tiles` that gives a frame of this size its plan."""
        return "1x1"

    def for_a_mosaic(self: M) -> M:
        """The same model, as it searches chips."""
        return self

    def chip_shape(self, px_m: float) -> ChipShape:
        """For a mosaic whose pixels span so many metres."""
        return ChipShape.of_any_size(self.usual_frame or (CHIP_PX, CHIP_PX))

    def with_faint(self: M, share: float = FAINT_SHARE) -> M:
        """The same model, which also gives faint boxes, down to this share of its threshold."""
        return self

    def prefetch(self, picture: Picture) -> None:
        """Called on the decoder's thread, with a picture that will soon be submitted."""

    @property
    def device(self) -> dict[str, Any]:
        mode = power_mode()
        return describe_device() | ({"power_mode": mode} if mode else {})

    def close(self) -> None:
        pass

    def __enter__(self: M) -> M:
        return self

    def __exit__(self, *failure: object) -> None:
        self.close()
