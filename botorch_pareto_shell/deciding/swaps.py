"""What the model predicts for rows of the pool in which some cells are those of other rows."""

from collections.abc import Hashable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from ..evidence import Evidence
from ..features.trends import InformedPool
from ..learning.lessons import Fit
from ..models.hits.gaussian import is_classifier
from ..models.hits.neighbors import NeighborClassifier
from ..planner import Planner
from ..support.errors import listed
from ..tables.wording import counted

#: Positions among the pool's features.
Columns = Sequence[int]

# Which columns follow from another is judged by so many rows, after a glance at a few.
_SAMPLE, _GLANCE = 4000, 32
# The features of swapped rows are built so many values at a time.
_CHUNK = 2**22
# The multiplications that one stage may spend on predictions, and what handling a value counts for.
_WORK, _HANDLING = 1e10, 100
# A GP that stands in for another model learns from at most so many measurements.
_STAND_IN = 1000


class NothingToExplainError(ValueError):
    """There is no model yet, or no outcome has varied."""


class Swaps:
    """A planner's model, as a function of the user's columns.

    Attributes:
        values: The values that the model has learned from, by the position of their outcome.
        outputs: The positions, among the goal's outcomes, of those that are modelled and vary.
        sample: The positions of some usable rows, in random order.
    """

    def __init__(self, planner: Planner, evidence: Evidence) -> None:
        goal, self.pool, self.seed = planner.goal, planner.pool, planner.seed
        fit = planner.learn(evidence)
        if fit and _needs_stand_in(fit):
            planner = Planner(self.pool, goal, model="gp", seed=self.seed)
            evidence = evidence[np.sort(self.random().permutation(len(evidence.Y))[:_STAND_IN])]
            fit = planner.learn(evidence)
        if fit is None:
            raise NothingToExplainError(_too_few(planner, evidence))
        self.planner, self.evidence, self.lessons = planner, evidence, fit.lessons
        taught = zip(fit.lessons.modelled, fit.lessons.taught.Y.T, strict=True)
        self.values = {i: y[~y.isnan()].numpy(force=True) for i, y in taught}
        self.outputs = [i for i, y in self.values.items() if np.ptp(y) > 0]
        if not self.outputs:
            names = listed(repr(goal.outcomes[i]) for i in self.values)
            raise NothingToExplainError(
                f"There is nothing to explain yet: every measured row has the same {names}."
            )
        self.usable = np.flatnonzero(self.pool.usable.numpy(force=True))
        self.sample = self.random().permutation(self.usable)[:_SAMPLE]

    @property
    def outcomes(self) -> list[Hashable]:
        return [self.planner.goal.outcomes[i] for i in self.outputs]

    @cached_property
    def affordable(self) -> int:
        """How many rows can be predicted in about a second."""
        n, width = len(self.lessons.taught.Y), self.pool.layout[-1].stop
        return int(_WORK / ((n + _HANDLING) * (width + n + _HANDLING)))

    @cached_property
    def families(self) -> list[list[int]]:
        """The features in groups: one whose cells repeat, with those that follow from it.

        A ligand's name, its SMILES string and its price are one. To swap one of them alone would
        make rows that cannot exist, and would miss the part of the effect that the others carry.
        """
        cells = self.pool.table.iloc[self.sample]
        codes = np.stack([pd.factorize(cells[name])[0] for name in self.pool.features]) + 1
        levels = np.array([len(np.unique(column)) for column in codes])
        free, families = np.ones(len(codes), bool), []
        for root in np.argsort(-levels, kind="stable"):
            if not free[root]:
                continue
            family = np.array([root])
            if 1 < levels[root] <= len(cells) / 2:
                family = _following(codes, root, np.flatnonzero(free & (levels > 1)))
            free[family] = False
            families.append(family.tolist())
        return families

    def random(self) -> np.random.Generator:
        """The same stream each time, so that no answer depends on what was asked before."""
        return np.random.default_rng(self.seed)

    def predict(
        self, rows: np.ndarray, donors: np.ndarray, groups: Sequence[Columns]
    ) -> np.ndarray:
        """``g x k x m`` predictions at ``k`` rows, with each group's cells from their donors."""
        swapped = np.zeros((len(groups), len(self.pool.features)), bool)
        for line, group in zip(swapped, groups, strict=True):
            line[list(group)] = True
        size = max(1, _CHUNK // self.pool.layout[-1].stop)
        step, parts = max(1, size // len(rows)), []
        for first in range(0, len(groups), step):
            some = swapped[first : first + step]
            blocks = [
                self._at(self._features(rows[at : at + size], donors[at : at + size], some))
                for at in range(0, len(rows), size)
            ]
            parts.append(np.concatenate(blocks, 1))
        return np.concatenate(parts)

    def _at(self, X: Tensor) -> np.ndarray:
        planner, flat = self.planner, X.flatten(0, 1)
        if planner.goal.quantities:
            Y = planner.predict(self.evidence, flat).median[:, self.outputs]
        else:
            Y = planner.hit_probability(self.evidence, flat)
        return Y.reshape(*X.shape[:2], -1).numpy(force=True)

    def _features(self, rows: np.ndarray, donors: np.ndarray, swapped: np.ndarray) -> Tensor:
        pool = self.pool
        if swapped.all():
            return pool.take(donors).expand(len(swapped), -1, -1)
        if not isinstance(pool, InformedPool):
            taken = torch.as_tensor(swapped[:, None, self._owners], device=pool.rows.device)
            return torch.where(taken, pool.take(donors), pool.take(rows))
        # A row that was never listed has no estimate. Its trends are predicted from its features,
        # which credits what the side data knows to the columns that it depends on.
        cells = {
            name: pool.table[name].array.take(np.where(taken[:, None], donors, rows).ravel())
            for name, taken in zip(pool.features, swapped.T, strict=True)
        }
        return pool.encode(pd.DataFrame(cells)).unflatten(0, (len(swapped), -1))

    @cached_property
    def _owners(self) -> np.ndarray:
        """The feature that each encoded column belongs to."""
        position = {str(name): i for i, name in enumerate(self.pool.features)}
        layout = self.pool.layout
        return np.repeat([position[b.name] for b in layout], [b.stop - b.start for b in layout])


def _needs_stand_in(fit: Fit) -> bool:
    """Whether the model cannot say what matters, so that a GP is asked in its place.

    A classifier knows no values. Nearest neighbours weigh all columns alike, whatever the labels.
    """
    lacks_values = bool(fit.lessons.goal.quantities) and is_classifier(fit.model)
    return lacks_values or isinstance(fit.model, NeighborClassifier)


def _following(codes: np.ndarray, root: int, among: np.ndarray) -> np.ndarray:
    """Those of the columns (lines of ``codes``) that are equal wherever the root's cells are."""
    _, first, level = np.unique(codes[root], return_index=True, return_inverse=True)
    later = np.flatnonzero(first[level] != np.arange(len(level)))
    for rows in np.split(later, _GLANCE * np.array([1, 8])):
        among = among[
            (codes[among[:, None], rows] == codes[among[:, None], first[level[rows]]]).all(1)
        ]
    return among


def _too_few(planner: Planner, evidence: Evidence) -> str:
    goal, usable = planner.goal, evidence[planner.pool.is_usable(evidence.X)]
    counts = {
        name: len(usable.candidates[~y.isnan()].unique())
        for name, y in zip(goal.outcomes, usable.Y.T, strict=True)
    }
    fewest = min(counts, key=counts.__getitem__)
    return (
        f"There is no model to explain yet. It needs {counted(goal.min_observations, 'candidate')} "
        f"measured for each outcome, and {fewest!r} has {counts[fewest]}."
    )
