"""Means and standard errors over the repeats of a study."""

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
    runs: pd.DataFrame, step: int | None = None, *, versus: str | None = None
) -> pd.DataFrame:
    """For each method, the mean of each metric and its standard error (``<metric>_se``).

    Args:
        runs: The result of ``simulate``.
        step: By default the last.
        versus: A method to subtract. Differences are taken within a repeat, where the methods
            had the same initial rows, so their standard errors are those of a paired comparison.
    """
    for column in ("method", "repeat", "step"):
        if column not in runs:
            raise unknown_name("column", column, runs.columns)
    last = runs["step"].max()
    lines = runs[runs["step"] == (last if step is None else step)].set_index(["method", "repeat"])
    if lines.empty:
        raise ValueError(f"Expected a step from 1 to {last}, got {step!r}.")
    if lines.index.has_duplicates:
        raise ValueError("Expected the runs of one study, but a method and repeat come twice.")
    lines = lines[[name for name in _METRICS if name in lines]].dropna(axis=1, how="all")
    if versus is not None:
        if versus not in lines.index:
            raise unknown_name("method", versus, runs["method"].unique())
        theirs = lines.loc[versus].reindex(lines.index.get_level_values("repeat"))
        lines = (lines - theirs.to_numpy()).drop(versus, level="method").dropna(how="all")
    methods = lines.groupby("method", sort=False)
    summary = {"repeats": methods.size()}
    for name in lines:
        summary |= {name: methods[name].mean(), f"{name}_se": methods[name].sem()}
    return pd.DataFrame(summary)
