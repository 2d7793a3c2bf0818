"""What people write in cells beside plain values: states, totals, dates, units and SMILES."""

import re
from functools import lru_cache

from .cells import BLANKS, PENDING, tidy

#: What stands in a cell that has no value yet, in lower case.
PLACEHOLDERS = {*BLANKS, "-", "?", "tbd", "#div/0!", "#num!", "#value!"}
OPEN_STATES = {PENDING, "planned", "ordered", "queued", "open", "waiting", "running", "in progress"}
OPEN_STATES |= {"todo", "to do", "to-do", "not started", "not yet", "not run", "not done"}
OPEN_STATES |= {"not measured", "untested", "scheduled", "proposed", "on hold"}
ENDED_STATES = {"done", "complete", "completed", "finished", "measured", "tested", "failed"}
#: The label of a row that sums up the others, in lower case.
SUMMARY = re.compile(
    r"((grand |sub)?totals?|sum(me)?|mean|average|avg|median|(max|min)(imum)?|best|count"
    r"|sd|std|st\.? ?dev)[.:]?( \(.*\))?"
)
#: Text that has only the signs of SMILES.
SMILES = re.compile(r"(?:\[[^\]\s]+\]|Br|Cl|[BCNOPSFIbcnops*\d%()=#$:/\\.+-])+")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR = r"(19|20)\d\d"
#: A date, perhaps with a time, in lower case.
DATE = re.compile(
    rf"({_YEAR}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?[/.]\d\d?[/.]\d\d"
    rf"|\d\d?[ .-]+{_MONTH}[ -]\d+|{_MONTH} \d\d?,? {_YEAR})([ t]\d\d?:\d\d.*)?"
)

_QUANTITY = re.compile(r"([+\-\u2212]?(?>\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?+) ?((?:[^\W\d]|[°%]).*)")
# In turn, on each side of a slash. ``tidy`` has made an o of the º that passes for a degree sign.
_SPELLINGS = {
    r"(?<=[a-z]{2})s$|\.|(?<=°) | (?=%)": "",
    r"^(hr|hour)$": "h",
    r"^minute$": "min",
    r"^sec(ond)?$": "s",
    r"^day$": "d",
    r"^equiv(alent)?$": "eq",
    r"^(°|o|deg ?)?(?=[CF]$)": "°",
    r"^u(?=(g|[lL]|[mM]|s|mol|A|V|W)$)": "μ",
    r"(^|(?<=^[nμmcd]))l$": "L",
}


def split_unit(cell: str) -> tuple[str, str]:
    """The number of a cell such as ``8 hrs`` and its unit, in one spelling. Else all and ""."""
    if (match := _QUANTITY.fullmatch(tidy(cell))) is None:
        return cell, ""
    return match[1], _spelt(match[2])


@lru_cache(maxsize=1024)
def _spelt(unit: str) -> str:
    parts = [part.strip() for part in unit.split("/")]
    for spelling, usual in _SPELLINGS.items():
        parts = [re.sub(spelling, usual, part) for part in parts]
    return "/".join(parts)
