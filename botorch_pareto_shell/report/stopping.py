"""Can we stop: the outlook, as an answer and three counts."""

from dataclasses import replace
from math import isnan
from typing import NamedTuple

from ..assessment import Estimate, Outlook
from ..assessment.advice import in_words, name_of_find
from ..campaign import Campaign

_ANSWERS = {"stop": "Yes.", "continue": "Not yet.", "unsure": "It is too uncertain to say."}


class Figure(NamedTuple):
    """A count, what it is of, and its range."""

    value: str
    meaning: str
    likely: str = ""


class Stopping(NamedTuple):
    outlook: Outlook
    answer: str
    figures: list[Figure]
    summary: str

    @classmethod
    def of(cls, campaign: Campaign, n: int, is_free: bool) -> "Stopping":
        """A batch that is not ``is_free`` of conditions and repeats gets no forecast."""
        outlook, find = campaign.outlook(n), name_of_find(campaign.goal)
        outlook = outlook if is_free else replace(outlook, gain=Estimate())
        after = " after those under way" if campaign.counts["pending"] else ""
        more = f"{outlook.n:,} more {'row' if outlook.n == 1 else 'rows'}{after}"
        figures = [Figure(f"{outlook.found:,}", f"{find}{'s' * (outlook.found != 1)} so far")]
        sentences = [answer := _ANSWERS[outlook.advice], outlook.reason]
        if not isnan(outlook.hidden.value):
            figures.append(_figure(outlook.hidden, "still hidden among the unmeasured rows"))
        if outlook.n and not isnan(outlook.gain.value):
            figures.append(gain := _figure(outlook.gain, f"expected from {more}"))
            if outlook.advice != "unsure" and outlook.seeks_one:
                likely = "likely" if outlook.gain.value else "unlikely"
                sentences.append(f"A better row is {likely} among {more}.")
            elif outlook.advice != "unsure":
                sentences.append(f"New {find}s {gain.meaning}: {gain.value}.")
        return cls(outlook, answer, figures, " ".join(sentences))


def _figure(count: Estimate, meaning: str) -> Figure:
    value, likely = in_words(count)
    return Figure(value, meaning, likely)
