"""How hot an aircraft may be. `--help` reads this module, so it imports nothing heavy."""

from dataclasses import dataclass

from skytile_edge.errors import InputError

WARM_C = 85


@dataclass(frozen=True)
class HeatLimits:
    """The maker publishes none. Public logs of working Tellos reach 96 °C, mostly on the ground."""

    takeoff_c: int = 100
    landing_c: int = 105

    def __post_init__(self) -> None:
        for option, value in (("--max-takeoff-c", self.takeoff_c), ("--max-flight-c", self.landing_c)):
            if not 40 <= value <= 150:
                raise InputError(f"{option} is {value}. Give degrees Celsius from 40 to 150.")

    @property
    def refusal_c(self) -> int:
        """An aircraft that would be landed at once does not take off."""
        return min(self.takeoff_c, self.landing_c)
