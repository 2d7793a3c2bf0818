"""Time a peer in its own environment: ``python -m benchmarks.peer NAME FILE``. Prints JSON."""

import json
import sys

import numpy as np

from .harness import seconds


def physbo(X: np.ndarray, Y: np.ndarray) -> dict[str, float]:
    from physbo.search.discrete_multi import Policy

    policy = Policy(X, Y.shape[1], initial_data=(np.arange(len(Y)), Y))
    policy.set_seed(0)
    options = {"max_num_probes": 1, "score": "HVPI", "is_disp": False}
    step = seconds(lambda: policy.bayes_search(**options))
    return {"whole step": step, "scoring": seconds(lambda: policy.get_score("HVPI"), 7)}


def baybe(X: np.ndarray, Y: np.ndarray) -> dict[str, float]:
    import botorch  # noqa: F401  BayBE would import it inside the timed call.
    import pandas as pd
    from baybe import Campaign
    from baybe.objectives import ParetoObjective
    from baybe.searchspace import SubspaceDiscrete
    from baybe.targets import NumericalTarget

    table, results = pd.DataFrame(X).add_prefix("x"), pd.DataFrame(Y).add_prefix("y")
    space = SubspaceDiscrete.from_dataframe(table).to_searchspace()
    campaign = Campaign(space, ParetoObjective([NumericalTarget(name) for name in results]))
    # The check that each value is in the table would take minutes.
    measured = results.join(table)
    campaign.add_measurements(measured, numerical_measurements_must_be_within_tolerance=False)
    return {"whole step": seconds(lambda: campaign.recommend(1))}


if __name__ == "__main__":
    print(json.dumps({"physbo": physbo, "baybe": baybe}[sys.argv[1]](**np.load(sys.argv[2]))))
