"""The order of dates as people type them, where every way to read them gives the same one."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np

# Formats are of a date's parts with a space between them.
_NUMERIC = ("%Y %m %d", "%Y%m%d", "%Y %m", "%m %Y", "%b %Y")
_PLAIN = (*_NUMERIC, "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y", "%Y %b %d")
_DAY_FIRST, _MONTH_FIRST = ("%d %m %Y", "%d %m %y"), ("%m %d %Y", "%m %d %y")
_YEAR_FIRST, _SWAPPED = ("%y %m %d",), ("%Y %d %m",)
_TIME = re.compile(r"[ T,]+\d\d?:\d\d.*")
# A spreadsheet counts days from here. Those of 1982 to 2064 are taken for dates.
_DAY_ZERO, _DAY_NUMBER = datetime(1899, 12, 30), re.compile(r"([345]\d{4})(\.\d+)?")
# A reading that spreads a campaign over longer than this has mistaken its days for years.
_LONGEST = timedelta(days=5 * 365)


def as_day(cell: str) -> str:
    """A date without its time of day, and a spreadsheet's day number as a date."""
    if number := _DAY_NUMBER.fullmatch(cell):
        return f"{_DAY_ZERO + timedelta(days=int(number[1])):%Y-%m-%d}"
    return _TIME.sub("", cell)


def date_orders(days: list[str]) -> list[tuple[int, ...]]:
    """The days' ranks under each way to read them all. There is none if they are not dates.

    Ways that agree are given once, so more than one result means that the order is in doubt.
    """
    parts = [_parts(day) for day in days]
    ways = [_DAY_FIRST, _YEAR_FIRST]
    if not any(re.fullmatch(r"\d\d?\.\d\d?\.\d+", day) for day in days):
        ways.append(_MONTH_FIRST)
    if _read(parts, _PLAIN) is None:
        # A spreadsheet of another country swaps day and month where it can, and keeps the rest.
        ways += [_SWAPPED + way for way in ways if _is_half_converted(parts)]
    readings = [dates for way in ways if (dates := _read(parts, way + _PLAIN))]
    likely = [dates for dates in readings if max(dates) - min(dates) <= _LONGEST] or readings
    ranks = (np.unique(np.array(dates), return_inverse=True)[1] for dates in likely)
    return list(dict.fromkeys(tuple(each.tolist()) for each in ranks))


def _parts(day: str) -> str:
    """``Sept. 5th, 2024`` as ``sep 5 2024``."""
    words = re.findall(r"\d+|[^\W\d_]+", re.sub(r"(?<=\d)(st|nd|rd|th)\b", "", day.lower()))
    return " ".join(word if word.isdigit() else word[:3] for word in words)


def _is_half_converted(parts: list[str]) -> bool:
    """Whether just those dates that could be swapped have their year first."""
    numbers = [list(map(int, re.findall(r"\d+", each))) for each in parts]
    return all(
        len(date) == 3 and (max(date[1:]) <= 12 if date[0] > 31 else max(date[:2]) > 12)
        for date in numbers
    )


def _read(parts: list[str], formats: tuple[str, ...]) -> list[datetime] | None:
    dates = []
    for each in parts:
        if (date := _date(each, formats)) is None:
            return None
        dates.append(date)
    return dates


def _date(parts: str, formats: tuple[str, ...]) -> datetime | None:
    for form in formats:
        with suppress(ValueError):
            if 1950 < (date := datetime.strptime(parts, form)).year < 2100:
                return date
    return None
