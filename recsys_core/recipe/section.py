"""What every part of a recipe has in common."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

SECOND = 1_000_000
"""Times are whole microseconds. One step of an ordinal time counts as a second."""

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


class Section(BaseModel):
    """Frozen settings that refuse unknown keys. A key's docstring is its description."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
    )


def microseconds(duration: str) -> int:
    """The length of a duration such as `90s`, `15m`, `6h`, `1d` or `2w`; no unit means seconds."""
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhdw]?)", duration)
    if not match:
        raise ValueError(f"{duration!r} is no duration; write one like 90s, 15m, 6h, 1d or 2w")
    return round(float(match[1]) * _UNITS[match[2] or "s"] * SECOND)


def _checked(duration: str) -> str:
    microseconds(duration)
    return duration


Duration = Annotated[str, AfterValidator(_checked)]
