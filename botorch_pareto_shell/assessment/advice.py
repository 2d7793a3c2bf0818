"""What is still hidden, what the next picks are expected to add, and whether to go on."""

from dataclasses import dataclass
from math import isnan
from typing import Any, Literal

import numpy as np

from ..evidence import Evidence
from ..planner import Planner
from ..support.choices import check_whole
from ..support.errors import listed
from ..tables.goals import Goal
from ..tables.wording import counted
from .calibration import FRONT, HITS, Belief, estimate, lasting
from .prospects import Prospects
from .record import record
from .validation import CLEAR_SKILL, FEWEST_UNUSUAL, MIN_ROWS_FOR_SKILL, Check, Estimate, checked

Advice = Literal["continue", "stop", "unsure"]

# The advice is to stop if it is this likely that little is hidden, or that the one best is not.
_SURE, _SURE_OF_THE_BEST = 0.8, 0.9
_NONE = Estimate(0.0, 0.0, 0.0)


@dataclass(frozen=True)
class Outlook:
    """What more measurements stand to find. Counts are of candidates, and NaN without a model.

    Attributes:
        n: How many picks are forecast: those asked for, or all open rows if they are fewer.
        hidden: The hits, or the rows of the whole table's front, that are not measured. Pending
            and partly measured rows are among them.
        gain: How many of the next ``n`` picks will be hits, or on the measured front once they and
            the pending rows are measured. Pending rows are not among them. Its low end allows for
            trade-offs that later rows will displace.
        advice: "stop" if at most a fifth of the front or of the hits, or one row, is likely to be
            hidden, or if no row is open or pending. With one objective, the best row has to be
            measured. "unsure" if the model has not shown skill in each outcome, and in place of
            "stop" while under five rows have met the limits or a best value is only a bound.
            Otherwise "continue".
        reason: Why, in a sentence or two.
        found: The hits so far, or the candidates on the measured front.
        seeks_hits: Whether the counts are of hits.
        seeks_one: Whether there is one objective, so that the front is the best row.
    """

    n: int
    hidden: Estimate
    gain: Estimate
    advice: Advice
    reason: str
    found: int
    seeks_hits: bool = False
    seeks_one: bool = False

    def __str__(self) -> str:
        finds = "hits" if self.seeks_hits else "front rows"
        sentences = [] if self.seeks_one else [f"{finds.capitalize()} so far: {self.found:,}."]
        if not isnan(self.hidden.value) and not self.seeks_one:
            sentences.append(f"Still hidden: {_about(self.hidden)}.")
        if self.n and not isnan(self.gain.value):
            picks, likely = counted(self.n, "pick"), "likely" if self.gain.value else "unlikely"
            better = f"A new best row is {likely} in the next {picks}."
            new = f"New in the next {picks}: {_about(self.gain)}."
            sentences.append(better if self.seeks_one else new)
        return " ".join([*sentences, f"Advice: {self.advice}.", self.reason])


def outlook(planner: Planner, evidence: Evidence, n: int) -> Outlook:
    """The outlook for ``n`` more picks in one batch, whether or not the budget allows for them."""
    check_whole(1, n=n)
    goal, prospects = planner.goal, Prospects(planner, evidence)
    n, hidden = min(int(n), int(prospects.open.sum())), _hidden(planner, evidence, prospects)
    still_hidden = _count(prospects, hidden)
    advice: Advice = "unsure"
    if n == 0:
        gain, (advice, reason) = _NONE, _with_none_open(prospects)
    elif not hidden:
        gain, reason = Estimate(), "The results so far are too few, or too alike, for a forecast."
    else:
        gain = _gain(prospects, n, still_hidden)
        if not (reason := doubt(goal, checked(planner, evidence))):
            advice, reason = _by_the_counts(goal, prospects.found, hidden, gain)
        if advice == "stop" and (blind := _blind_spot(prospects)):
            advice, reason = "unsure", blind
    aim = goal.seeks_hits, len(goal.objectives) == 1
    return Outlook(n, still_hidden, gain, advice, reason, prospects.found, *aim)


def hidden_front(planner: Planner, evidence: Evidence) -> Estimate:
    """How many of the free, pending and partly measured rows are on the front of the whole table.

    It is ``Outlook.hidden``, and so NaN while the outcomes have hardly varied.
    """
    if planner.goal.seeks_hits:
        raise ValueError("A search for hits has no front: its outlook gives the hidden hits.")
    prospects = Prospects(planner, evidence)
    return _count(prospects, _hidden(planner, evidence, prospects))


def doubt(goal: Goal, check: Check | None) -> str:
    """Why the model cannot be relied on, or nothing if it can.

    One outcome that it cannot predict may hide finds anywhere, so each has to show skill. A limit
    that next to no row has broken decides nothing, and is excused.
    """
    if check is None:
        return f"It takes {MIN_ROWS_FOR_SKILL} results to test the model, so these are guesses."
    judged = [name for name in goal.measured if not _is_idle(goal, check, name)] or goal.measured
    if poor := [name for name in judged if check.margins[name] <= CLEAR_SKILL]:
        return (
            f"The model does not yet predict {listed(poor)} well enough to tell, so these counts "
            "are guesses."
        )
    if unknown := [name for name in judged if isnan(check.margins[name])]:
        return (
            f"Too few results for {listed(unknown)} differ to test the model, so these are guesses."
        )
    return ""


def little(goal: Goal, found: int) -> int:
    """The most that may be hidden at a stop: a fifth of all, or one row unless that is the best."""
    return max(found // 4, int(len(goal.objectives) != 1))


def is_enough(hidden: list[Belief], most: Any) -> Any:
    """Whether each belief is sure enough that at ``most`` so many are hidden. It takes arrays."""
    chance = np.min([belief.chance_up_to(most) for belief in hidden], axis=0)
    return chance >= np.where(most == 0, _SURE_OF_THE_BEST, _SURE)


def _hidden(planner: Planner, evidence: Evidence, prospects: Prospects) -> list[Belief]:
    """A belief for each reading of the measurements, and none without a model."""
    goal = planner.goal
    if not prospects.unmeasured.any():
        return [Belief(0.0, 1.0, most=0)]
    if prospects.fit is None:
        return []
    own = record(goal, checked(planner, evidence), planner.seed)
    correction = (HITS if goal.seeks_hits else FRONT).hidden
    return [correction.belief(count, own) for count in prospects.hidden()]


def _count(prospects: Prospects, hidden: list[Belief]) -> Estimate:
    if not hidden:
        return Estimate()
    return _if_none_is_within(prospects, estimate(hidden), int(prospects.unmeasured.sum()))


def _if_none_is_within(prospects: Prospects, count: Estimate, n: int) -> Estimate:
    """Allow for finds among ``n`` rows, where the model only extrapolates to the limits.

    That none of ``k`` rows has met them leaves a share of up to ``1 - 0.05^(1/k)`` that do. Of
    ``r`` such rows, about ``log(r)^(M - 1)`` are on the front of ``M`` objectives, give or take
    the root of that.
    """
    if prospects.within or not prospects.judged:
        return count
    most = n * (1 - 0.05 ** (1 / prospects.judged))
    if M := len(prospects.goal.objectives):
        usual = (1 + np.log1p(most)) ** (M - 1)
        most = min(most, usual + np.sqrt(usual - 1))
    return count._replace(high=max(count.high, float(np.ceil(most))))


def _blind_spot(prospects: Prospects) -> str:
    """Why the model's belief that little is left is no ground to stop, if it is not."""
    if prospects.has_bound:
        return "Some of the best values are only bounds, so nothing tells which rows beat them."
    if prospects.goal.bounds and prospects.within < min(FEWEST_UNUSUAL, prospects.judged):
        return "Too few rows have met the limits to tell how many others do."
    return ""


def _gain(prospects: Prospects, n: int, hidden: Estimate) -> Estimate:
    if n == prospects.unmeasured.sum():
        return hidden
    hits = prospects.goal.seeks_hits
    correction = (HITS if hits else FRONT).gain
    gain = estimate([correction.belief(count) for count in prospects.gain(prospects.picks(n))])
    gain = _if_none_is_within(prospects, gain, n)
    if len(prospects.goal.objectives) > 1:
        return gain._replace(low=float(lasting(gain.low)))
    # A new hit was a hidden one. A row can be the best so far without being that.
    return Estimate(*map(min, gain, hidden)) if hits else gain


def _is_idle(goal: Goal, check: Check, name: Any) -> bool:
    if name in goal.objectives:
        return False
    y, (low, high) = check.evidence.Y[:, goal.outcomes.index(name)], goal.bounds[name]
    broken, kept = (y < low) | (y > high), (y >= low) & (y <= high)
    return bool(broken.sum() < FEWEST_UNUSUAL and kept.sum() >= MIN_ROWS_FOR_SKILL)


def _with_none_open(prospects: Prospects) -> tuple[Advice, str]:
    if not (waiting := int(prospects.unmeasured.sum())):
        return "stop", "No row is left to measure."
    reason = f"No row is left to pick. Results are still missing for {counted(waiting, 'row')}."
    return "unsure" if len(prospects.evidence.X_pending) else "stop", reason


def _by_the_counts(
    goal: Goal, found: int, hidden: list[Belief], gain: Estimate
) -> tuple[Advice, str]:
    most, what = little(goal, found), name_of_find(goal)
    if most == 0:
        measured, left = f"the {what}", "A better row"
    elif most == 1:
        measured, left = f"every {what}, or all but one", f"More than one {what}"
    else:
        measured, left = f"at least four fifths of the {what}s", f"Over a fifth of the {what}s"
    if not is_enough(hidden, most):
        slow = " Finds will be slow: the next picks may well bring none." if gain.value == 0 else ""
        return "continue", f"{left} may be among those not yet measured.{slow}"
    return "stop", f"You have probably measured {measured}."


def name_of_find(goal: Goal) -> str:
    """What people call one of the rows that are looked for."""
    if goal.seeks_hits:
        return "hit"
    return "best trade-off" if len(goal.objectives) > 1 else "best row"


def in_words(count: Estimate) -> tuple[str, str]:
    """A count as text, and its range unless that text has it already."""
    if count.low == count.high:
        return f"{count.value:,.0f}", ""
    ends = f"{count.low:,.0f} to {count.high:,.0f}"
    return (f"about {count.value:,.0f}", ends) if count.value else (ends, "")


def _about(count: Estimate) -> str:
    value, ends = in_words(count)
    return f"{value} ({ends})" if ends else value
