"""Quantities as people write them in an agent file: `90s`, `10%`, `200 runs`."""

from datetime import timedelta
from functools import lru_cache
from typing import Annotated

from msgspec import Meta

Duration = Annotated[
    str,
    Meta(
        pattern=r"^(0|\d{1,5}(\.\d+)? ?(ms|s|m|h|d|w))\Z",
        description="a time such as 500ms, 30s, 10m, 1h or 7d",
    ),
]
Percentage = Annotated[
    str, Meta(pattern=r"^\d{1,4}(\.\d+)? ?%\Z", description="a percentage such as 10%")
]
Fraction = Annotated[float, Meta(ge=0, le=1)] | Percentage
Schedule = Annotated[
    str,
    Meta(
        pattern=r"^(hourly|daily|weekly|[1-9]\d{0,8} runs?)\Z",
        description="hourly, daily, weekly, or a count such as 200 runs",
    ),
]

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_PERIODS = {"hourly": "1h", "daily": "1d", "weekly": "1w"}


@lru_cache(maxsize=1024)
def duration(text: str) -> timedelta:
    number = text.rstrip("mshdw")
    return timedelta(seconds=float(number) * _SECONDS[text[len(number) :] or "s"])


def fraction(value: float | str) -> float:
    return float(value.removesuffix("%")) / 100 if isinstance(value, str) else value


def schedule(text: str) -> timedelta | int:
    """The period of a schedule, or its number of runs."""
    return duration(_PERIODS[text]) if text in _PERIODS else int(text.split()[0])
