"""How well the model predicts measured rows that it has not seen."""

from math import isnan
from typing import Any, NamedTuple

import pandas as pd

from ..assessment import Assessment
from ..campaign import Campaign
from ..tables.forecast import Forecast
from . import wording
from .charts import Charts
from .figures import error_figure, held_out_figure
from .rows import names_of


class Diagnostics(NamedTuple):
    verdict: wording.Verdict
    skill: dict[Any, bool | None]  # as in an ``Assessment``, and empty without a model
    held_out: Charts | None = None
    errors: Charts | None = None
    errors_in_words: str = ""

    @classmethod
    def of(cls, campaign: Campaign, found: pd.Index, shell: int) -> "Diagnostics":
        """``found`` labels the rows of the front, or the hits."""
        assessment = campaign.assess(shell)
        verdict = wording.verdict(campaign.goal, assessment)
        if assessment is None:
            return cls(verdict, {})
        held_out = _held_out(campaign, assessment, found)
        overall, near = assessment.global_error, assessment.shell_error
        if campaign.goal.seeks_hits or isnan(overall.value):
            return cls(verdict, assessment.skill, held_out)
        figure = error_figure({"Global error": overall, "Shell error": near})
        words = wording.errors_compared(overall, near)
        return cls(verdict, assessment.skill, held_out, Charts.of("errors", [figure], 200), words)


def _held_out(campaign: Campaign, assessment: Assessment, found: pd.Index) -> Charts | None:
    goal, measured = campaign.goal, campaign.measured
    named = measured[goal.outcomes].set_axis(names_of(campaign, measured))
    held_out, is_best = Forecast.of(goal, named, assessment.held_out), measured.index.isin(found)
    figures = [
        held_out_figure(held_out, name, is_best)
        for name in goal.measured
        if (named[name].notna().to_numpy() & held_out.median[name].notna().to_numpy()).any()
    ]
    return Charts.of("held-out", figures) if figures else None
