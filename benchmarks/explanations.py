"""Whether ``explain`` finds the columns that matter, on tables whose structure is known."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from botorch_pareto_shell import Campaign
from botorch_pareto_shell.deciding.importance import importance, total_effects
from botorch_pareto_shell.deciding.swaps import Swaps

from .harness import Run, timed

ROWS, FIRST, BATCH, IDLE_LIMIT = 1000, 10, 10, 0.05
LIGANDS = dict(zip("ABCDEF", [0.0, 0.3, 0.9, 1.2, 1.8, 2.4], strict=True))
CHAINS, ENDS = ["C", "CC", "CCC", "CC(C)", "c1ccccc1"], ["O", "N", "Cl", "C(=O)O"]
#: The outcome rises with the length of the chain, and with a hydroxy group at its end.
AMINES = {f"N{'C' * k}{end}": k / 3 + bool(end) for k in range(2, 8) for end in ("", "O")}
OXIDES = [f"{a}{b}O3" for a in ("Ca", "Sr", "Ba", "La") for b in ("Ti", "Mn", "Fe", "Co", "Zr")]


class Case(NamedTuple):
    """The columns that matter, the outcome, and its noise as a share of its standard deviation."""

    factors: list[str]
    outcome: Callable[[pd.DataFrame], pd.Series]
    noise: float = 0.1
    #: Whether the outcome is only a label, true for the highest third.
    labels: bool = False


def _additive(t: pd.DataFrame) -> pd.Series:
    return 3 * t.a + np.sin(np.pi * t.b) * 2 + 1.5 * t.c


CASES = {
    "additive": Case(["a", "b", "c"], _additive),
    "interaction": Case(["a", "b"], lambda t: (t.a - 0.5) * (t.b - 0.5)),
    "categories": Case(["ligand", "a"], lambda t: t.ligand.map(LIGANDS) * (0.5 + t.a) + t.a),
    "doses": Case(["dose", "a"], lambda t: t.dose / (t.dose + 1) + 0.7 * t.a),
    "molecules": Case(["amine", "a"], lambda t: t.amine.map(AMINES) + 2 * t.a),
    "noisy": Case(["a", "b", "c"], _additive, 0.5),
    "labels": Case(["a", "b"], lambda t: t.a + t.b, labels=True),
}
#: Each table has an idle number, and one of these.
IDLE = {
    "category": [f"lot {letter}" for letter in "ABCDEFGHIJKLMNOPQRST"],
    "smiles": [chain + end for chain in CHAINS for end in ENDS],
    "formula": OXIDES,
}


def known_table(case: Case, idle: str, seed: int) -> pd.DataFrame:
    """The case's factors, two idle columns and the outcome ``y``, for every row."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.random((ROWS, 4)), columns=["a", "b", "c", "spare"])
    table["ligand"] = random.choice(list(LIGANDS), ROWS)
    table["dose"] = 10 ** random.uniform(-2, 2, ROWS)
    table["amine"] = random.choice(list(AMINES), ROWS)
    table[idle] = random.choice(IDLE[idle], ROWS)
    y = case.outcome(table)
    y += random.normal(0, case.noise * y.std(), ROWS)
    return table[[*case.factors, "spare", idle]].assign(
        y=y > y.quantile(2 / 3) if case.labels else y
    )


def measured(truth: pd.DataFrame, n: int, chosen: bool, model: str, seed: int) -> Campaign:
    """A campaign with ``n`` results: of random rows, or past the first few of its own choice."""
    rows = truth.index[: FIRST if chosen else n]
    goal = (
        {"hit": "y", "method": "greedy"} if truth.y.dtype == bool else {"objectives": {"y": "max"}}
    )
    while True:
        campaign = Campaign(truth.assign(y=truth.y[rows]), model=model, seed=seed, **goal)
        if len(rows) >= n:
            return campaign
        rows = rows.union(campaign.suggest(min(n - len(rows), max(BATCH, len(rows) // 2))).index)


def explanations(run: Run, *, model: str = "auto", sizes: tuple[int, ...] = (30, 60, 150)) -> None:
    """How often explain ranks the true factors first, and what it gives to idle columns.

    Each outcome is tried with an idle number and, in turn, an idle category, SMILES or formula
    column of 20 levels. The measured rows are random, or chosen by the campaign. The baseline is
    the model's total effects, not weighed by held-out evidence.
    """
    records = []
    cases = [name for name, case in CASES.items() if model in ("auto", "gp") or not case.labels]
    trials = product(cases, run.size(sizes, sizes[:1]), (False, True), range(run.repeats(6)))
    for name, n, chosen, repeat in trials:
        case, idle, seed = CASES[name], list(IDLE)[repeat % len(IDLE)], 1000 * n + repeat
        campaign = measured(known_table(case, idle, seed), n, chosen, model, seed)
        seconds, shares = timed(importance, campaign.planner, campaign.evidence)
        swaps = Swaps(campaign.planner, campaign.evidence)
        plain = total_effects(swaps, [[i] for i in range(len(shares))])[:, 0]
        baseline = _judged(pd.Series(plain / plain.sum(), shares.index), case)
        records.append(
            {"case": name, "measured": n, "rows": "chosen" if chosen else "random", "idle": idle}
            | _judged(shares.y, case)
            | {f"baseline: {figure}": value for figure, value in baseline.items()}
            | {"seconds": seconds}
        )
    results = pd.DataFrame(records).set_index(["case", "measured", "rows", "idle"])
    for by in (["case", "measured"], ["measured", "rows"], ["idle"]):
        print(results.groupby(by, sort=False).mean().round(3).to_string(), end="\n\n")
    print(f"All {len(results)} tables:\n{results.mean().round(3).to_string()}")


def _judged(shares: pd.Series, case: Case) -> dict[str, float]:
    most_idle = shares.drop(case.factors).max()
    return {
        "true first": shares[case.factors].min() > most_idle,
        "idle under 5%": most_idle < IDLE_LIMIT,
        "idle share": most_idle,
    }
