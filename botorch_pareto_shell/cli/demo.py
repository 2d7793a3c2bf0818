"""``pareto-shell demo``."""

from typing import Annotated

from rich.console import Console
from rich.progress import Progress
from typer import Option, echo

from . import options
from .console import show

_INITIAL = 10


def demo(
    case: Annotated[str, Option(help="linear, circular, hyperbolic or bat.")] = "bat",
    steps: Annotated[int, Option(min=1, max=500, help="How many rows each method picks.")] = 40,
    seed: options.Seed = 0,
) -> None:
    """Run a short campaign on one of the paper's synthetic cases, beside EHVI and chance."""
    import time

    import pandas as pd
    import torch

    from ..campaign import Campaign
    from ..datasets import synthetic
    from ..pareto import strata

    truth = synthetic(case, seed=seed)
    objectives = {"y1": "max", "y2": "max"}
    stratum = pd.Series(strata(torch.tensor(truth[list(objectives)].to_numpy())).numpy())
    echo(
        f"The {case} case has {len(truth):,} candidates, {(stratum == 1).sum()} of them on the "
        f"Pareto front.\nEach method starts from the same {_INITIAL} random rows and picks {steps}."
    )
    results = []
    with Progress(console=Console(stderr=True)) as progress:
        for method in ("auto", "pnd", "ehvi", "random"):
            campaign = Campaign(
                truth[["x1", "x2"]].reindex(columns=truth.columns),
                objectives,
                method=method,
                seed=seed,
            )
            campaign.observe(truth.sample(_INITIAL, random_state=seed))
            picked, start = [], time.perf_counter()
            for _ in progress.track(range(steps), description=method):
                picked.append(campaign.suggest().index[0])
                campaign.observe(truth.loc[picked[-1:]])
            found, seconds = stratum[picked], time.perf_counter() - start
            results.append((method, (found == 1).sum(), found.mean(), 1000 * seconds / steps))
    show(pd.DataFrame(results, columns=["method", "front rows found", "mean stratum", "ms a pick"]))
    echo("The front is stratum 1, so lower is better. This is one run: try another --seed.")
