"""What the report says of the model, in plain words."""

import math
from typing import NamedTuple

from ..assessment import Assessment, Estimate
from ..support.errors import listed
from ..tables.goals import Goal
from ..tables.wording import short

# A 90% interval that covers less than this of the held-out values is called too narrow.
_LEAST_COVERAGE = 0.75
# Past this global error, predicted values are little better than the mean.
_ROUGH = 0.9


class Verdict(NamedTuple):
    tone: str  # "good", "mixed", "poor" or "unknown"
    headline: str
    details: list[str]


def verdict(goal: Goal, assessment: Assessment | None) -> Verdict:
    """Whether the model has learned anything, going by rows that it had not seen."""
    if assessment is None:
        return Verdict(
            "unknown",
            "There is no model yet.",
            ["Too few rows are measured. The suggestions are spread over the table, to start one."],
        )
    good, poor, unknown = (
        [name for name in goal.measured if assessment.skill[name] is kind]
        for kind in (True, False, None)
    )
    details = []
    if good:
        details.append(
            f"On rows that it has not seen, it predicts {listed(good)} better than chance."
        )
    # Skill is judged on ranks, so that the values themselves can still be far off.
    is_rough = bool(good and goal.quantities) and assessment.global_error.value > _ROUGH
    if is_rough:
        details.append(
            "Its values are about as far off as a guess of the mean, as happens with a few extreme "
            "rows. Go by its order of the rows more than by its numbers."
        )
    if poor:
        details.append(
            f"For {listed(poor)} it does no better than the average, so those predictions are "
            "guesses. More measurements may help, or features that say more about a row."
        )
    if unknown:
        details.append(f"There are too few measurements to judge it on {listed(unknown)}.")
    is_narrow = assessment.coverage < _LEAST_COVERAGE
    if (good or poor) and not math.isnan(coverage := assessment.coverage):
        narrow = " They are too narrow: expect surprises." if is_narrow else ""
        details.append(f"Its 90% intervals held {coverage:.0%} of the unseen values.{narrow}")
    if not good and not poor:
        return Verdict("unknown", "It is too early to judge the model.", details)
    if not good:
        return Verdict("poor", "The model has learned nothing yet.", details)
    if poor or unknown or is_rough or is_narrow:
        return Verdict("mixed", "The model can be trusted only in part.", details)
    return Verdict("good", "The model has learned from the measurements.", details)


def errors_compared(overall: Estimate, near: Estimate) -> str:
    """What the shell error says beside the global error."""
    start = f"The error on held-out rows is {short(overall.value)} overall"
    if math.isnan(near.value):
        return f"{start}. There are too few rows near the front for a shell error."
    if near.low > overall.high:
        ending = "The model is less accurate near the front, where rows are chosen, than overall."
    elif near.high < overall.low:
        ending = "The model is more accurate near the front than overall."
    else:
        ending = "The two cannot be told apart with this many measurements."
    return f"{start}, and {short(near.value)} in the shell. {ending}"
