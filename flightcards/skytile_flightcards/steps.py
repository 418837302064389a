"""The steps of a card. In YAML each is `name`, `name: value` for its first field, or `name: {fields}`."""

from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from skytile_flightcards import limits
from skytile_flightcards.quantities import Centimetres, Degrees, Number, Seconds

_Leg = Annotated[Centimetres, Field(ge=-limits.MAX_MOVE_CM, le=limits.MAX_MOVE_CM)]
_Wait = Annotated[Seconds, Field(gt=0, le=limits.MAX_WAIT_S)]
_Text = Annotated[str, Field(max_length=200)]


class Step(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def __str__(self) -> str:
        given = self.model_dump(exclude_unset=True)
        fields = (
            f"{name} {value:g}" if isinstance(value, float) else str(value) for name, value in given.items()
        )
        return " ".join([type(self).__name__.lower(), ", ".join(fields)]).strip()


class Takeoff(Step):
    pass


class Land(Step):
    pass


class Climb(Step):
    """Go up or down to a height, which later steps then hold."""

    height_cm: Annotated[Centimetres, Field(ge=limits.MIN_HEIGHT_CM, le=limits.MAX_HEIGHT_CM)]


class Hover(Step):
    seconds: _Wait


class Turn(Step):
    degrees: Annotated[Degrees, Field(ge=-720, le=720)]
    """Clockwise is positive."""


class Move(Step):
    """A straight line, relative to the way that the aircraft faces."""

    forward_cm: _Leg = 0
    right_cm: _Leg = 0

    @model_validator(mode="after")
    def _goes_somewhere(self) -> "Move":
        if not self.model_fields_set:
            raise ValueError("give forward_cm or right_cm; negative is back or left")
        return self


class Standoff(Step):
    """Move fore or aft until the target is this far ahead, or this many times the height."""

    distance_cm: Annotated[Centimetres, Field(ge=100, le=limits.MAX_REACH_CM)] | None = None
    per_height: Annotated[Number, Field(ge=1, le=10)] | None = None

    @model_validator(mode="after")
    def _one_of_them(self) -> "Standoff":
        if (self.distance_cm is None) == (self.per_height is None):
            raise ValueError("give either distance_cm or per_height")
        return self


class Orbit(Step):
    """Circle the point `radius_cm` ahead, facing it."""

    radius_cm: Annotated[Centimetres, Field(ge=100, le=limits.MAX_RADIUS_CM)]
    laps: Annotated[Number, Field(gt=0, le=5)] = 1
    direction: Annotated[Literal["left", "right"], BeforeValidator(lambda text: str(text).lower())] = "right"


class Mark(Step):
    label: _Text = ""


class Wait(Step):
    """Hover until the operator presses Enter. If they do not in time, land."""

    prompt: _Text = "Press Enter to go on"
    seconds: _Wait = 60


class Manual(Step):
    """The operator flies from the keyboard, until Enter or for this long."""

    seconds: _Wait = 60


class Replay(Step):
    """Send the sticks of a `.replay.csv` again."""

    file: str
    from_s: Annotated[Seconds, Field(ge=0)] = 0
    to_s: Annotated[Seconds, Field(gt=0)] | None = None


class Gauge(Step):
    """Hold each stick for a while, to measure what it does."""

    seconds: Annotated[Seconds, Field(ge=3, le=8)] = 4


STEPS: dict[str, type[Step]] = {
    kind.__name__.lower(): kind
    for kind in (Takeoff, Climb, Hover, Turn, Move, Standoff, Orbit, Mark, Wait, Manual, Replay, Gauge, Land)
}
