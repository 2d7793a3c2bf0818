"""What is still hidden, what the next picks are expected to add, and whether to go on."""

from dataclasses import dataclass
from math import isnan
from typing import Any, Literal

import numpy as np

from ..evidence import Evidence
from ..planner import Planner
from ..support.choices import check_whole
from ..support.errors import listed
from ..tables.wording import counted
from .calibration import gain_chances, hidden_chances, summed_up
from .prospects import Prospects
from .validation import FEWEST_UNUSUAL, MIN_ROWS_FOR_SKILL, Estimate, skill_margins

Advice = Literal["continue", "stop", "unsure"]

# The advice is to stop if it is this likely that little is hidden.
_SURE = 0.75
# Advice rests on a model that beats the mean by so many standard errors.
_TRUSTED = 0.5
_NONE = Estimate(0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Outlook:
    """What more measurements stand to find. Counts are of candidates, and NaN without a model.

    Attributes:
        n: How many picks are forecast: those asked for, or all open rows if they are fewer.
        hidden: The hits, or the rows of the whole table's front, that are not measured. Pending
            and partly measured rows are among them.
        gain: How many of the next ``n`` picks will be hits, or on the measured front once they and
            the pending rows are measured. Pending rows are not among them.
        advice: "stop" if at most a fifth of the front or of the hits, or one row, is likely to be
            hidden. "unsure" if the model has not shown skill. Otherwise "continue".
        reason: Why, in a sentence or two.
        found: The hits so far, or the candidates on the measured front.
        seeks_hits: Whether the counts are of hits.
    """

    n: int
    hidden: Estimate
    gain: Estimate
    advice: Advice
    reason: str
    found: int
    seeks_hits: bool = False

    def __str__(self) -> str:
        finds = "hits" if self.seeks_hits else "front rows"
        sentences = [f"{finds.capitalize()} so far: {self.found:,}."]
        if not isnan(self.hidden.value):
            sentences.append(f"Still hidden: {_about(self.hidden)}.")
        if self.n and not isnan(self.gain.value):
            sentences.append(f"New in the next {counted(self.n, 'pick')}: {_about(self.gain)}.")
        return " ".join([*sentences, f"Advice: {self.advice}.", self.reason])


def outlook(planner: Planner, evidence: Evidence, n: int) -> Outlook:
    """The outlook for ``n`` more picks in one batch, whether or not the budget allows for them."""
    check_whole(1, n=n)
    prospects = Prospects(planner, evidence)
    n, chances = min(int(n), int(prospects.open.sum())), _hidden(prospects)
    hidden = Estimate() if chances is None else summed_up(chances)
    gain = Estimate() if n else _NONE
    if n and chances is not None:
        gain = summed_up(gain_chances(prospects.gain(prospects.picks(n))))
    if n == 0:
        advice, reason = _at_the_end(prospects)
    elif chances is None:
        advice, reason = (
            "unsure",
            "The measurements so far are too few or too alike for a forecast.",
        )
    elif doubt := _doubt(prospects, skill_margins(planner, evidence)):
        advice, reason = "unsure", doubt
    else:
        advice, reason = _by_the_count(prospects, chances)
    return Outlook(n, hidden, gain, advice, reason, prospects.found, planner.goal.seeks_hits)


def hidden_front(planner: Planner, evidence: Evidence) -> Estimate:
    """How many of the free, pending and partly measured rows are on the front of the whole table.

    It is ``Outlook.hidden``, and so NaN while the outcomes have hardly varied.
    """
    if planner.goal.seeks_hits:
        raise ValueError("A search for hits has no front: its outlook gives the hidden hits.")
    chances = _hidden(Prospects(planner, evidence))
    return Estimate() if chances is None else summed_up(chances)


def _hidden(prospects: Prospects) -> np.ndarray | None:
    if not prospects.unmeasured.any():
        return np.ones(1)
    return None if prospects.fit is None else hidden_chances(prospects.hidden())


def _at_the_end(prospects: Prospects) -> tuple[Advice, str]:
    if waiting := int(prospects.unmeasured.sum()):
        return (
            "stop",
            f"No row is left to pick. Results are incomplete for {counted(waiting, 'row')}.",
        )
    return "stop", "No row is left to measure."


def _doubt(prospects: Prospects, margins: dict[Any, float]) -> str:
    """Why the model cannot be relied on, or nothing if it can.

    One outcome that it cannot predict hides front rows anywhere, so each has to show skill. A limit
    that next to no row has broken decides nothing, and is excused.
    """
    goal, Y = prospects.goal, prospects.evidence.Y
    idle = []
    for i, (low, high) in goal.constraints.items():
        broken, kept = (Y[:, i] < low) | (Y[:, i] > high), (Y[:, i] >= low) & (Y[:, i] <= high)
        if broken.sum() < FEWEST_UNUSUAL and kept.sum() >= MIN_ROWS_FOR_SKILL:
            idle.append(goal.outcomes[i])
    judged = [name for name in goal.measured if name in goal.objectives or name not in idle]
    judged = judged or goal.measured
    if poor := [name for name in judged if margins[name] <= _TRUSTED]:
        return (
            f"The model cannot yet predict {listed(poor)} for rows that it has not seen, so these "
            "counts are guesses."
        )
    if unknown := [name for name in judged if isnan(margins[name])]:
        return f"There are too few different results for {listed(unknown)} to test the model."
    return ""


def _by_the_count(prospects: Prospects, chances: np.ndarray) -> tuple[Advice, str]:
    what = "the hits" if prospects.goal.seeks_hits else "the best trade-offs"
    if chances[: max(1, prospects.found // 4) + 1].sum() >= _SURE:
        return "stop", f"Probably at least four fifths of {what}, or all but one, are measured."
    return "continue", f"More than a fifth of {what} may still be among the unmeasured rows."


def _about(count: Estimate) -> str:
    if count.low == count.high:
        return f"{count.value:,.0f}"
    return f"about {count.value:,.0f} ({count.low:,.0f} to {count.high:,.0f})"
