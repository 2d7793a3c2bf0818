"""Factors that sum to a total, as in ``A + B + C = 100``."""

import math
import re
from collections.abc import Hashable, Mapping
from difflib import get_close_matches
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..tables.reading.cells import find_column, name_key
from ..tables.reading.where import read_quantities, split_text, unquoted
from .levels import NUMBER, read_levels
from .stages import Stage

_MIXTURE = re.compile(
    rf"(?P<parts>.+?)(?<![<>!=])(?P<sign>==?|<=|≤)\s*(?P<total>{NUMBER})\s*%?"
    rf"(?:\s+(?:step|by)\s+(?P<step>{NUMBER})\s*%?)?",
    re.IGNORECASE,
)
_MOST_PAIRS = 20_000_000


class Mixture(NamedTuple):
    parts: Mapping[Any, pd.Series]  # the levels of each
    stages: list[Stage]


def read_mixture(text: str, factors: Mapping[Any, pd.Series]) -> Mixture:
    """With a step, a part that is not among the factors runs from 0 to the total."""
    if not (isinstance(text, str) and (match := _MIXTURE.fullmatch(text.strip()))):
        raise ValueError(
            f"Expected a mixture such as 'A + B + C = 100' or 'A + B <= 1 step 0.1', got {text!r}."
        )
    parts: dict[Hashable, pd.Series] = {}
    try:
        # Where the signs have spaces, one without is part of a name, such as Na+.
        plus = r"\s\+\s" if re.search(r"\s\+\s", match["parts"]) else r"\+"
        names = [unquoted(name) for name in split_text(match["parts"], plus, factors)]
        keys = set(map(name_key, names))
        if match["step"] and keys <= set(map(name_key, factors)):
            raise ValueError("The step is for parts without levels, but each has its own.")
        for name in filter(None, names):
            if match["step"] and name_key(name) not in map(name_key, factors):
                _refuse_misspelt(name, [f for f in factors if name_key(f) not in keys])
                parts[name] = read_levels(name, f"0 to {match['total']} step {match['step']}")
            else:
                factor = find_column(name, factors)
                parts[factor] = factors[factor]
        if len(parts) < max(len(names), 2):
            raise ValueError("Expected two different parts or more.")
        return Mixture(parts, _stages(parts, Fraction(match["total"]), "=" in match["sign"][0]))
    except ValueError as error:
        raise ValueError(f"In the mixture {text!r}: {error}") from None


def _refuse_misspelt(part: str, others: list[Hashable]) -> None:
    """A slip in a factor's name must not make a new column."""
    if near := get_close_matches(part, list(map(str, others)), n=1, cutoff=0.8):
        raise ValueError(f"Did you mean {near[0]!r}? If {part!r} is another part, give its levels.")


def _stages(parts: Mapping[Any, pd.Series], total: Fraction, is_exact: bool) -> list[Stage]:
    """A stage for each part. Its states are the amounts that the earlier parts can leave."""
    amounts, whole = _in_whole_units(parts, total)
    left, targets = np.array([whole]), []
    for levels in amounts:
        if len(left) * len(levels) > _MOST_PAIRS:
            raise ValueError("Its parts have too many levels. Take a larger step.")
        after = left[:, None] - levels
        left = np.unique(after[after >= 0])
        targets.append(np.where(after >= 0, np.searchsorted(left, after), -1))
    ways, stages = np.where(is_exact & (left > 0), 0.0, 1.0), list[Stage]()
    for name, target in reversed(list(zip(parts, targets, strict=True))):
        # The last part leads to the one state that the next factor starts from.
        leads_to = target if stages else np.zeros_like(target)
        stages.insert(0, Stage(name, np.append(ways, 0)[target], leads_to))
        ways = stages[0].ways
    if not ways[0]:
        least, most = (sum(map(end, amounts)) / whole * float(total) for end in (min, max))
        raise ValueError(
            f"No levels of its parts make that total. Their sums run from {least:g} to {most:g}."
        )
    return stages


def _in_whole_units(
    parts: Mapping[Any, pd.Series], total: Fraction
) -> tuple[list[np.ndarray], int]:
    """The levels and the total as multiples of one amount, so that sums are exact."""
    if total <= 0:
        raise ValueError("Expected a total above 0.")
    fractions, units = [], set()
    for name, levels in parts.items():
        values, unit = read_quantities(levels)
        if not (values >= 0).all():
            raise ValueError(f"Expected amounts of 0 or more for {name!r}, got {levels.tolist()}.")
        units.add(unit)
        # The nearest simple fraction is what 0.30000000000000004 or 1 / 3 stands for.
        fractions.append([(Fraction(v) / total).limit_denominator(10**9) for v in values.tolist()])
    if len(units - {""}) > 1:
        raise ValueError(f"Expected parts in one unit, got {' and '.join(sorted(units - {''}))}.")
    whole = math.lcm(*(share.denominator for shares in fractions for share in shares))
    amounts = [[int(share * whole) for share in shares] for shares in fractions]
    if max(whole, *(max(levels) for levels in amounts)) >= 2**56:
        raise ValueError("The levels of its parts have no common step. Round them.")
    return [np.array(levels) for levels in amounts], whole
