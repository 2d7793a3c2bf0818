"""Pools larger than memory: two passes over a Parquet dataset leave the rows that matter."""

import sys
import warnings
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from .acquisition.frontier.shortlist import Shortlister
from .campaign import Campaign
from .evidence import Evidence
from .features.encoding import MAX_LEVELS
from .files.dataset import Dataset, joined
from .models.table import MODELS, resolve_model
from .planner import MethodChoice, ModelChoice, Planner
from .support import limits
from .support.choices import check_whole, repeatable
from .tables.goals import Goal, Hit
from .tables.identifiers import identifiers
from .tables.reading.cells import check_table, find_column, name_key, plain_numbers

# Random rows that stand for the dataset: they choose the features, and start a campaign.
_SAMPLE = 2048


def screen_dataset(
    path: str | PathLike[str],
    objectives: Mapping[Any, str | float] | None = None,
    *,
    constraints: Iterable[str] | str | None = None,
    hit: Hit | None = None,
    budget: int | None = None,
    known: Iterable[Hashable] = (),
    bounds: Mapping[Any, tuple[float | None, float | None]] | None = None,
    noise: Mapping[Any, float] | None = None,
    levels: Mapping[Any, Sequence[object]] | None = None,
    results: pd.DataFrame | None = None,
    on: Hashable | None = None,
    features: Iterable[Hashable] | None = None,
    ignore: Iterable[Hashable] = (),
    kinds: Mapping[Any, str] | None = None,
    zero_if_blank: Iterable[Hashable] = (),
    method: MethodChoice = "auto",
    model: ModelChoice = "auto",
    seed: int = 0,
    device: str | torch.device | None = None,
    callbacks: Iterable[Callable[[Campaign], object]] = (),
    keep: int = 1024,
    categories: Iterable[Hashable] = (),
    client: Any = None,
) -> Campaign:
    """A ``Campaign`` on the most promising rows of a Parquet dataset of any length.

    The first pass finds the measured rows and the range of each feature. The second scores every
    row, and keeps the best. Take one round of suggestions from the campaign, and screen again when
    their results are in. Its index is each row's position in the dataset.

    Args:
        path: A Parquet file, or a folder of them.
        objectives, results, on: As for ``Campaign``. Without ``on``, the index of the results
            holds positions. The dataset may also have outcome columns of its own.
        constraints, hit, budget, known, bounds, noise, levels, features, ignore, kinds,
            zero_if_blank, method, model, seed, device, callbacks: As for ``Campaign``.
        keep: How many of the best rows to keep. It should be several times the batch.
        categories: Columns to read as labels.
        client: A Dask client, on whose workers the row groups are read and scored. They must see
            the same path.
    """
    check_whole(1, keep=keep)
    dataset = Dataset(path)
    if results is not None and on is None and dataset.has_own_index:
        raise ValueError(
            f"The rows of {path} were saved with an index that is not their position, so the "
            "index of the results is ambiguous. Name an identifier column with on=."
        )
    constraints, hit, ignore, callbacks = map(repeatable, (constraints, hit, ignore, callbacks))
    zero_if_blank = repeatable(zero_if_blank)
    declared: dict[str, Any] = {"known": repeatable(known), "bounds": bounds}
    declared |= {"noise": noise, "levels": levels}
    goal = Goal.parse(objectives, constraints, hit=hit, **declared)
    # More rows than can have been measured, so that a column which they all have is a known one.
    goal = goal.for_table(_with_outcomes(dataset.head(limits.OBSERVATIONS.most + 1), goal))
    if not callable(model):
        # Which model suits a pool of any length does not depend on the measurements.
        model = resolve_model(model, goal.aim, sys.maxsize, torch.empty(0))
        if model in MODELS and MODELS[model].needs_graph:
            raise ValueError(f"The model {model!r} needs the whole pool in memory. Use 'auto'.")
    labels = dict.fromkeys((find_column(name, dataset.columns) for name in categories), "category")

    def campaign(rows: pd.DataFrame, features: Iterable[Hashable] | None) -> Campaign:
        return Campaign(
            rows.astype(labels),
            objectives,
            constraints=constraints,
            hit=hit,
            budget=budget,
            **declared,
            results=results,
            on=on,
            features=features,
            ignore=ignore,
            kinds=kinds,
            zero_if_blank=zero_if_blank,
            method=method,
            model=model,
            seed=seed,
            device=device,
            callbacks=callbacks,
        )

    survey = _Survey.of(dataset, goal, results, on, seed)
    sketch = dataset.sift(survey, "Surveying rows", len(dataset.columns), client)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The campaign that is returned gives the same ones.
        first = campaign(sketch, features)
    planner, evidence = first.planner, first.evidence
    parts = [sketch]
    if planner.method.build is not None and planner.fit(evidence) is not None:
        best = _Best(planner, evidence, sketch.index, keep, planner.least_chance(evidence))
        parts.append(dataset.sift(best, "Scoring rows", planner.pool.layout[-1].stop, client))
    final = campaign(joined(parts), first.pool.features)
    # The best rows would bias scales that were fitted to them.
    final.pool = final.planner.pool = final.pool.encoded_as(first.pool)
    return final


@dataclass(frozen=True)
class _Survey:
    """Keeps the rows that have results, a random sample, and rows that span every column.

    A pool of these scales its numbers and lists its categories as one of all rows would.
    """

    positions: np.ndarray
    on: Hashable | None
    names: pd.Series | None
    outcomes: list[Hashable]
    goal: Goal

    @classmethod
    def of(
        cls,
        dataset: Dataset,
        goal: Goal,
        results: pd.DataFrame | None,
        on: Hashable | None,
        seed: int,
    ) -> "_Survey":
        spent = 0 if results is None else len(check_table(results, "the results"))
        rng = np.random.default_rng([seed, 3])
        # Results use up sampled rows until there is a model, so the sample grows with them.
        positions = rng.choice(dataset.n_rows, min(dataset.n_rows, _SAMPLE + spent), replace=False)
        names = None if results is None or on is None else identifiers(results, on)
        if results is not None and on is None:
            positions = np.append(positions, results.index)
        wanted = set(map(name_key, goal.measured))
        outcomes = [name for name in dataset.columns if name_key(name) in wanted]
        return cls(positions, on, names, outcomes, goal)

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        kept = rows.index.isin(self.positions)
        if self.names is not None:
            kept |= identifiers(rows, self.on).isin(self.names).to_numpy()
        if self.outcomes:
            cells = self.goal.read(_with_outcomes(rows, self.goal))
            limits.OBSERVATIONS.check(int(cells.measured.sum()))
            kept |= cells.taken
        for name, column in rows.items():
            if name not in self.outcomes:
                kept[_spanning(column)] = True
        return rows[kept]


def _with_outcomes(rows: pd.DataFrame, goal: Goal) -> pd.DataFrame:
    """The rows, with an empty column for each outcome that only the results have."""
    present = set(map(name_key, rows.columns))
    lacking = [name for name in goal.outcomes if name_key(name) not in present]
    return rows.reindex(columns=[*rows.columns, *lacking])


def _spanning(column: pd.Series) -> np.ndarray:
    """Where the least and the largest number are, and each label first stands."""
    at = np.empty(0, int)
    if (numbers := plain_numbers(column)) is not None and not np.isnan(numbers).all():
        at = np.array([np.nanargmin(numbers), np.nanargmax(numbers)])
    # Whole numbers may be labels, as in catalyst_id.
    if numbers is None or not pd.api.types.is_float_dtype(column):
        codes = pd.factorize(column.astype(str) if column.dtype == object else column, False, False)
        firsts = np.flatnonzero(np.diff(np.maximum.accumulate(codes[0]), prepend=-1))
        at = np.append(at, firsts[: MAX_LEVELS + 1])
    return at


@dataclass(frozen=True)
class _Best:
    """Keeps the rows that the method could choose, apart from those that are ``known``."""

    planner: Planner
    evidence: Evidence
    known: pd.Index
    keep: int
    least_chance: float

    def __call__(self, rows: pd.DataFrame) -> pd.DataFrame:
        pool, rows = self.planner.pool, rows[~rows.index.isin(self.known)]
        goal = self.planner.goal
        rows = rows[~goal.screened(rows)]
        if len(rows) <= self.keep:
            return rows
        X = pool.encode(rows)
        chances = self.planner.success_probability(self.evidence, X)
        likely = True if chances is None else chances >= self.least_chance
        usable = (pool.is_usable(X) & likely).nonzero()[:, 0]
        given = X.new_tensor(goal.read_known(rows))[usable] if goal.known else None
        best = usable[self._best(X[usable], given)] if len(usable) else usable
        return rows.iloc[best.sort().values.numpy(force=True)]

    @torch.no_grad()
    def _best(self, X: Tensor, given: Tensor | None) -> Tensor:
        planner, evidence, goal = self.planner, self.evidence, self.planner.goal
        fit = planner.learn(evidence)
        assert fit is not None
        model, inputs = fit.whole, fit.inputs(X, given)
        if goal.seeks_hits:
            # With a GP, every policy for hits chooses among the likeliest rows.
            scores = planner.hits(model).log_hit_probability(inputs)
        elif planner.method.shortlists:
            options = {"objective": goal.objective, "constraints": goal.constraints}
            shortlister = Shortlister(model, fit.baseline[1], inputs[:1], planner.seed, **options)
            return shortlister.contenders(inputs, self.keep)
        else:
            scores = planner.score(evidence, X, given)
        return scores.nan_to_num(-torch.inf).argsort(descending=True, stable=True)[: self.keep]
