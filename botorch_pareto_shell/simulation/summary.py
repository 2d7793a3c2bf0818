"""Means and standard errors over the repeats of a study."""

from numbers import Integral, Real

import numpy as np
import pandas as pd

from ..support.errors import unknown_name

_METRICS = (
    "n_hits",
    "n_front",
    "mean_stratum",
    "hypervolume",
    "global_error",
    "shell_error",
    "seconds",
)


def summarize(
    runs: pd.DataFrame,
    step: int | None = None,
    *,
    versus: str | None = None,
    target: int | float | str | None = None,
) -> pd.DataFrame:
    """For each method, the mean of each metric and its standard error (``<metric>_se``).

    Args:
        runs: The result of ``simulate``.
        step: By default the last.
        versus: A method to subtract. Differences are taken within a repeat, where the methods
            had the same initial rows, so their standard errors are those of a paired comparison.
        target: A number of front rows or hits to find, such as ``1``; a share of those that the
            initial rows left, such as ``0.5``; or ``"all"``. Adds ``reached``, the share of the
            repeats that got there by ``step``, and the ``picks`` that it took. Their mean is NaN
            unless every repeat got there, and ``picks_median`` unless most did.
    """
    for column in ("method", "repeat", "step"):
        if column not in runs:
            raise unknown_name("column", column, runs.columns)
    runs, last = runs[runs["step"] > 0], runs["step"].max()
    step = last if step is None else step
    lines = runs[runs["step"] == step].set_index(["method", "repeat"])
    if lines.empty:
        raise ValueError(f"Expected a step from 1 to {last}, got {step!r}.")
    if lines.index.has_duplicates:
        raise ValueError("Expected the runs of one study, but a method and repeat come twice.")
    lines = lines[[name for name in _METRICS if name in lines]].dropna(axis=1, how="all")
    if target is not None:
        picks = _picks_to_reach(runs[runs["step"] <= step], target)
        lines = lines.assign(reached=picks.notna().astype(float), picks=picks)
    if versus is not None:
        if versus not in lines.index:
            raise unknown_name("method", versus, runs["method"].unique())
        theirs = lines.loc[versus].reindex(lines.index.get_level_values("repeat"))
        lines = (lines - theirs.to_numpy()).drop(versus, level="method").dropna(how="all")
    methods = lines.groupby("method", sort=False)
    summary = {"repeats": methods.size()}
    for name in lines:
        summary |= {name: methods[name].mean(), f"{name}_se": methods[name].sem()}
    if target is not None:
        # Leaving out the repeats that fell short would flatter the method.
        known = methods["picks"].count() == methods.size()
        summary |= {name: summary[name].where(known) for name in ("picks", "picks_se")}
    if target is not None and versus is None:
        medians = lines["picks"].fillna(np.inf).groupby("method", sort=False).median()
        summary["picks_median"] = medians.where(np.isfinite(medians))
    return pd.DataFrame(summary, index=summary["repeats"].index)


def check_target(target: object) -> None:
    """Refuse what is not a count, a share or ``"all"``."""
    is_number = isinstance(target, Real) and not isinstance(target, bool)
    most = np.inf if isinstance(target, Integral) else 1
    if not (0 < target <= most if is_number else target == "all"):  # type: ignore[operator]
        raise ValueError(
            f"Expected a target such as 1 (a count), 0.5 (a share) or 'all', got {target!r}."
        )


def _picks_to_reach(runs: pd.DataFrame, target: int | float | str) -> pd.Series:
    """For each method and repeat, the first step at which the target is met, or else NaN."""
    check_target(target)
    lines = runs.set_index(["method", "repeat"])
    found, needed = lines["n_hits" if "n_hits" in lines else "n_front"], target
    if not isinstance(target, Integral):
        if "n_left" not in lines:
            raise unknown_name("column", "n_left", runs.columns)
        share = 1.0 if target == "all" else target
        needed = np.ceil((share * (found + lines["n_left"])).round(9))
    # If the initial rows left nothing to find, it takes no pick.
    steps = (lines["step"] * (needed > 0)).where(found >= needed)
    return steps.groupby(["method", "repeat"]).min()
