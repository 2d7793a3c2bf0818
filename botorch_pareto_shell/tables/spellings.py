"""The settings in results, written as the table writes them."""

import re
import warnings
from typing import Any

import numpy as np
import pandas as pd

from .reading.cells import as_text, plain_numbers, split_numbers, tidy
from .reading.vocabulary import PLACEHOLDERS, SMILES, split_unit

_CLOCK = re.compile(r"\d:\d\d")


def as_listed(given: pd.Series, listed: pd.Series) -> list[Any]:
    """The given cells of a column in the listed ones' spelling. None says nothing."""
    if plain_numbers(given) is not None and plain_numbers(listed) is not None:
        return given.tolist()
    counts, texts = as_text(listed).value_counts(), as_text(given)
    levels = [level for level in counts.index if level.lower() not in PLACEHOLDERS]
    unlisted = texts[~texts.isin(counts.index)].unique().tolist()
    if not unlisted or not levels:
        return given.tolist()
    numbers, units = _quantities(levels)
    if not np.isnan(numbers).any() and len(set(units[numbers != 0])) <= 1:
        changed = _as_quantities(unlisted, dict(zip(numbers, levels, strict=True)), listed.name)
    # Letter case has a meaning in a list of compounds, and in a peptide.
    elif 2 * len(levels) > len(listed) or re.search("seq|peptide", str(listed.name).lower()):
        changed = {}
    else:
        changed = _as_labels(unlisted, levels)
    return [changed.get(text, cell) for text, cell in zip(texts, given, strict=True)]


def _quantities(texts: list[str]) -> tuple[np.ndarray, np.ndarray]:
    numbers, units = zip(*map(split_unit, texts), strict=True)
    return split_numbers(pd.Series(numbers))[0], np.array(units)


def _as_quantities(texts: list[str], levels: dict[float, str], name: object) -> dict[str, Any]:
    """Numbers gain the table's unit. They lose one that it lacks, if they are its numbers."""
    example = tidy(levels[max(levels, key=abs)])
    digits, unit = split_unit(example)
    numbers, units = _quantities(texts)
    theirs = set(units[~np.isnan(numbers)]) - {""}
    # The O of 6O is a slip, and no unit.
    is_implied = not unit and len(theirs) == 1 and not theirs & {"O", "o"}
    is_implied &= 2 * np.isin(numbers[units != ""], list(levels)).sum() > (units != "").sum()
    changed: dict[str, Any] = {text: None for text in texts if text.lower() in PLACEHOLDERS}
    if clocks := [text for text in texts if _CLOCK.search(text)]:
        warnings.warn(
            f"The results' {name!r} holds times of day such as {clocks[0]}, which are not used.",
            stacklevel=2,
        )
    for text, number, its_unit in zip(texts, numbers, units, strict=True):
        if not np.isnan(number) and (its_unit or unit) and (is_implied or its_unit in ("", unit)):
            changed[text] = levels.get(number, split_unit(text)[0] + example.removeprefix(digits))
    return changed | dict.fromkeys(clocks)


def _as_labels(texts: list[str], levels: list[str]) -> dict[str, Any]:
    """A label takes the letter case of the first such level, but Co is no CO, and nor is a ring."""
    usual = {_folded(level): level for level in reversed(levels)}
    return {
        text: level
        for text in texts
        if (level := usual.get(_folded(text)))
        and (re.fullmatch("[a-z]+", text) or not all(map(SMILES.fullmatch, (text, level))))
    }


def _folded(text: str) -> str:
    return tidy(text).casefold().rstrip(".")
