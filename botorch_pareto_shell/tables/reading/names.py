"""What a column's name, or the way its numbers are written, gives away."""

import re
from collections.abc import Hashable, Iterable
from functools import lru_cache

import pandas as pd
import pyarrow.compute as pc

from .cells import name_key, trimmed

_KEY = re.compile(r"(^|[\W_])(id|identifier|barcode|cas|cid|key|uuid)$|^id[\W_]")
# These also name real quantities, so they count only for whole numbers that hardly repeat.
_COUNTER = re.compile(
    r"(^|[\W_])(index|idx|name|label|no|nr|number|code|row|run|entry|sample|serial|candidate"
    r"|compound|experiment|well|num|exp|expt|trial|vial|tube|item|record|molecule)\.?$|(#|n°|№)$"
)
_DATE = re.compile(r"(^|[\W_])(date|timestamp)($|[\W_])")
_NUMBERED = r"([\W_]*(no|nr|num|number|id|idx|index))?\W*"
# Only these words may come first: ``max_iter`` and ``boosting round`` are settings.
_OF_THE_WORK = (
    r"(bo|al|doe|dbtl|dmta|opt|optimi[sz]ation|(active[\W_]*)?learning|campaign|design|screen(ing)?"
    r"|selection|acquisition|exp|experiment(al)?|test|measurement)[\W_]*"
)
# These also name factors: a battery's cycle, a dendrimer's generation, a solver's iterations.
_STEP = r"(round|iteration|iter|cycle|generation|gen|batch|plate|wave)"
_ROUND = re.compile(rf"(round|iteration|{_OF_THE_WORK}(round|iteration|iter)){_NUMBERED}")
_MAYBE_ROUND = re.compile(rf"({_OF_THE_WORK})?{_STEP}{_NUMBERED}")


def unnamed(position: int) -> str:
    """What pandas, too, calls a column with an empty header."""
    return f"Unnamed: {position}"


def is_unnamed(name: Hashable) -> bool:
    return bool(re.fullmatch(r"(unnamed: \d+)?", _words(name)))


def names_key(name: Hashable) -> bool:
    """Whether the name says that the cells identify something: ``id``, ``SampleID``, ``CAS``."""
    return bool(_KEY.search(_words(name)))


def names_labels(name: Hashable, labels: Iterable[Hashable]) -> bool:
    """Whether cells such as ``1.10`` or ``2E3`` are labels: by the name, or as the user says."""
    return names_key(name) or name_key(name) in map(name_key, labels)


def names_counter(name: Hashable) -> bool:
    return bool(_COUNTER.search(_words(name)))


def names_date(name: Hashable) -> bool:
    return bool(_DATE.search(_words(name)))


def names_round(name: Hashable) -> bool:
    """Whether the name can only be that of a round of work: ``Round``, ``BO iteration no.``."""
    return bool(_ROUND.fullmatch(_words(name)))


def may_name_round(name: Hashable) -> bool:
    """``names_round``, or a name such as ``cycle``. Not ``cycles``, nor ``batch size``."""
    return bool(_MAYBE_ROUND.fullmatch(_words(name)))


def has_codes(column: pd.Series) -> bool:
    """Whether some cells are digits that a number would not keep: ``007``, or 16 and more."""
    if pd.api.types.is_numeric_dtype(column):
        return False
    return bool(pc.any(pc.match_substring_regex(trimmed(column), r"^(0\d+|\d{16,})$")).as_py())


@lru_cache(maxsize=4096, typed=True)
def _words(name: Hashable) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name).strip()).lower()
