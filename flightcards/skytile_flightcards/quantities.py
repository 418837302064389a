"""Numbers as people type them: `150`, `150 cm`, `1,5 m`, `2 min`, `90°`, `50%`."""

import re
from collections.abc import Callable
from typing import Annotated, Any

from pydantic import BeforeValidator


def _in_units(**factors: float) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        text = value.strip().lower().replace("\N{MINUS SIGN}", "-").replace("°", "deg").replace("%", "pct")
        match = re.fullmatch(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+))\s*([a-z]*)", text)
        if not match or (match[2] and match[2] not in factors):
            raise ValueError(f"expected a number{' in ' + ' or '.join(factors) if factors else ''}")
        if re.fullmatch(r"[-+]?[1-9]\d{0,2},\d{3}", match[1]):
            raise ValueError("the comma could mark decimals or thousands; write it with a point or none")
        return float(match[1].replace(",", ".")) * factors.get(match[2], 1)

    return convert


centimetres = _in_units(cm=1, m=100, mm=0.1)

Centimetres = Annotated[float, BeforeValidator(centimetres)]
Millimetres = Annotated[float, BeforeValidator(_in_units(mm=1, cm=10))]
Seconds = Annotated[float, BeforeValidator(_in_units(s=1, sec=1, min=60))]
Degrees = Annotated[float, BeforeValidator(_in_units(deg=1))]
Percent = Annotated[float, BeforeValidator(_in_units(pct=1))]
Number = Annotated[float, BeforeValidator(_in_units())]
