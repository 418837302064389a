"""One moment's readings, in the form that is logged."""

from collections.abc import Iterable, Mapping

Reading = dict[str, float]
"""Any of `watts`, `temperature_c`, `cpu_mhz`, `gpu_mhz`, `gpu_load` (0 to 1), `memory_mhz`, `throttled`."""

_TOTAL_RAILS = ("VDD_IN", "VIN", "POM_5V_IN")
_WITHIN_ANOTHER_RAIL = "VDDQ"  # AGX Orin's memory is also counted in VIN_SYS_5V0
_PLAUSIBLE_C = (-60, 150)  # a sensor that is off reads -256


def reading(
    rails_w: Mapping[str, float], temperatures_c: Mapping[str, float], **others: float | None
) -> Reading:
    found = {"watts": _total(rails_w), "temperature_c": _hottest(temperatures_c)} | others
    return {name: round(value, 3) for name, value in found.items() if value is not None}


def highest(values: Iterable[float | None]) -> float | None:
    return max((value for value in values if value is not None), default=None)


def _total(rails_w: Mapping[str, float]) -> float | None:
    """The other rails are parts of the total one. A board that has none, like AGX Orin, gets their sum."""
    for name in _TOTAL_RAILS:
        if name in rails_w:
            return rails_w[name]
    parts = [watts for name, watts in rails_w.items() if not name.startswith(_WITHIN_ANOTHER_RAIL)]
    return sum(parts) if rails_w else None


def _hottest(temperatures_c: Mapping[str, float]) -> float | None:
    # The power controller of older boards always reads 100.
    real = (c for name, c in temperatures_c.items() if "pmic" not in name.lower())
    return highest(c for c in real if _PLAUSIBLE_C[0] < c < _PLAUSIBLE_C[1])
