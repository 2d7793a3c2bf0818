"""What matters: each column's share of each outcome, and what the main ones do."""

from collections.abc import Hashable, Mapping
from typing import NamedTuple

import pandas as pd

from ..campaign import Campaign
from ..deciding.effects import Effect, effects_by, main_columns
from ..deciding.importance import shares_of
from ..deciding.swaps import NothingToExplainError, Swaps
from ..plots.effects import plot_effects, plot_importance
from ..support.errors import listed
from ..tables.wording import counted, short
from .charts import Charts
from .rows import Cell, molecule_cells

# The summary names so many columns for an outcome, and an effect is drawn, from this share on.
_MOST_NAMED, _LEAST_SHARE = 3, 0.1
_MOST_EFFECTS = 9


class Gallery(NamedTuple):
    """The effect of a column of molecules: their structures, each with a caption."""

    title: str
    molecules: list[tuple[Cell, str]]

    @classmethod
    def of(cls, effect: Effect) -> "Gallery":
        table, outcome = effect.table, f"{'chance of ' * effect.is_chance}{effect.outcome}"
        title = f"Predicted {outcome} by {effect.column}"
        if len(table) < effect.n_values:
            title += f": high and low ones, of {effect.n_values:,}"
        captions = [
            f"{short(predicted)}\n({counted(n, 'measurement') if n else 'not measured'})"
            for _, predicted, n in table.itertuples(index=False)
        ]
        return cls(title, list(zip(molecule_cells(table["value"]), captions, strict=True)))


class Factors(NamedTuple):
    summary: list[str]
    caution: str = ""
    shares: Charts | None = None
    effects: Charts | None = None
    galleries: tuple[Gallery, ...] = ()

    @classmethod
    def of(cls, campaign: Campaign, skill: Mapping[Hashable, bool | None]) -> "Factors":
        """``skill`` says of each outcome whether the model has been shown to predict it."""
        evidence = campaign.evidence
        try:
            swaps = Swaps(campaign.planner, evidence)
        except NothingToExplainError:
            return cls(["The results so far are too few or too alike to tell."])
        # ``explain`` would test the model again, and ``effects`` would weigh the columns again.
        shares = shares_of(swaps)
        judged = [name for name in shares if name in campaign.goal.measured]
        summary = [_leaders(shares[name]) for name in judged if skill[name]]
        caution = ""
        if doubtful := listed(name for name in judged if not skill[name]):
            summary.append(f"For {doubtful} it is too early to say.")
            caution = (
                f"The model has not shown that it can predict {doubtful}. Take what follows on "
                "that as a first guess."
            )
        effects = effects_by(swaps, evidence, main_columns(swaps, shares))
        main = [e for e in effects if shares.loc[e.column, e.outcome] >= _LEAST_SHARE]
        main = sorted(main, key=lambda e: -shares.loc[e.column, e.outcome])[:_MOST_EFFECTS]
        main.sort(key=lambda effect: shares.columns.get_loc(effect.outcome))
        drawn = [effect for effect in main if campaign.pool.kinds[effect.column] == "molecule"]
        plotted = [plot_effects([effect]) for effect in main if effect not in drawn]
        return cls(
            summary,
            caution,
            Charts.of("shares", [plot_importance(shares)], None) if len(shares) > 1 else None,
            Charts.of("effects", plotted, None) if plotted else None,
            tuple(map(Gallery.of, drawn)),
        )


def _leaders(shares: pd.Series) -> str:
    """``For yield: ligand (61%), solvent (22%).``"""
    if len(shares) == 1:
        return f"For {shares.name}: only {shares.index[0]}, as no other column describes the rows."
    top = shares.nlargest(_MOST_NAMED)
    top = top[top >= min(_LEAST_SHARE, top.iloc[0])]
    return f"For {shares.name}: {listed(f'{name} ({share:.0%})' for name, share in top.items())}."
