"""The strip that hides part of a target, and how far away the camera must stay not to see over it."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, model_validator

from skytile_flightcards.quantities import Millimetres, Percent

_Length = Annotated[Millimetres, Field(gt=0, le=10_000)]


class Occluder(BaseModel):
    """The defaults are SOCC-Bench's rig: a 150 mm strip beside a 216 × 60 mm car."""

    model_config = ConfigDict(frozen=True)

    percent: Annotated[Percent, Field(ge=5, le=100)]
    """The strip's width, as a share of the target's length."""
    height_mm: _Length = 150
    target_length_mm: _Length = 216
    target_height_mm: _Length = 60
    gap_mm: _Length = 108
    """From the strip to the middle of the target."""

    @model_validator(mode="after")
    def _is_taller(self) -> "Occluder":
        if self.height_mm <= self.target_height_mm:
            raise ValueError(
                "height_mm must be more than target_height_mm, or the camera always sees over it"
            )
        return self

    @property
    def width_mm(self) -> float:
        return self.target_length_mm * self.percent / 100

    def min_standoff_cm(self, height_cm: float) -> float:
        """Where the line from the target's top over the strip's top reaches the camera's height."""
        rise_per_mm = (self.height_mm - self.target_height_mm) / self.gap_mm
        return (10 * height_cm - self.target_height_mm) / rise_per_mm / 10
