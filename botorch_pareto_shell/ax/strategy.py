"""What our generation strategies share, and the one that proposes rows of a table."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import replace
from math import isnan
from time import monotonic
from typing import Any, NamedTuple, NoReturn, Self
from warnings import warn

import torch
from ax.adapter.base import Adapter
from ax.core.arm import Arm
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.generator_run import GeneratorRun
from ax.core.observation import ObservationFeatures
from ax.exceptions.core import SearchSpaceExhausted
from ax.generation_strategy.generation_node import GenerationNode
from ax.generation_strategy.generation_strategy import GenerationStrategy
from ax.utils.common.constants import Keys

from ..assessment import Outlook, outlook
from ..deciding.reasons import reasons
from ..evidence import Evidence
from ..features.pool import CandidatePool
from ..planner import MethodChoice, ModelChoice, Planner
from ..support.errors import PoolExhaustedError
from ..tables.goals import SCAFFOLD
from ..tables.options import named_column
from ..tables.reading.cells import find_column
from .adapter import NOT_LOADED, adapter_of
from .engine import Engine, Settings
from .known import show_known
from .rows import Point, RowSpace, check_pool
from .trials import TrialLog
from .workarounds import NAME, ax_seed

#: The key, in a generator run's metadata, of why each of its rows was picked.
REASONS = "reasons"


def pool_strategy(
    pool: CandidatePool,
    method: MethodChoice = "auto",
    *,
    model: ModelChoice = "auto",
    hit: str | Iterable[str] | None = None,
    budget: float | None = None,
    cost: str | None = None,
    diverse: str | None = None,
    known: Iterable[str] = (),
    seed: int | None = None,
    device: str | torch.device | None = None,
) -> "PoolStrategy":
    """A strategy that proposes only rows of the pool, and none twice, as ``Campaign`` would.

    The experiment's parameters are ``pool_parameters(pool)``, or columns of the table. Its trials
    are the measurements, and its optimization config is the goal.

    Args:
        pool: The candidates.
        method: A method's name, or a function, as for ``Campaign``.
        model: A model's name, or a function, as for ``Campaign``.
        hit: What to find the most of, in place of a front: a metric that is 0 or 1, or conditions
            on metrics such as ``"score <= -9.5"``. Give Ax one of those metrics as its objective.
        budget: How many rows to try in all. Every trial counts, whatever has become of it.
            With a ``cost``, how much to spend.
        cost, diverse: Columns of the pool's table, or for ``diverse`` also ``"scaffold"``, as for
            ``Campaign``.
        known: Metrics that the pool's table gives beforehand, for some rows or all. They are exact,
            and need not be reported. A feature is known without this, and so is a column that
            every row has while another metric is lacking.
        seed: Fixes every random choice, and is saved with the strategy. By default the client's
            ``random_seed`` or the benchmark's seed, and 0 if there is neither.
        device: Where to score the rows. By default, and after loading, where the pool is.
    """
    hit = hit if hit is None or isinstance(hit, str) else list(hit)
    columns = check_pool(pool).table.columns
    names = [str(find_column(n, columns)) for n in ([known] if isinstance(known, str) else known)]
    priced = named_column("cost", cost, list(columns))
    grouped = named_column("diverse", diverse, list(columns), SCAFFOLD)
    settings = Settings(pool.fingerprint, method, model, seed, hit, budget, names, priced, grouped)
    return PoolStrategy(pool.to(device), settings)


class ShellNode(GenerationNode):
    """The strategy's one node. Ax stores its settings, and restores it without an engine."""

    def __init__(self, settings: Settings, engine: Engine | None = None) -> None:
        super().__init__(name=NAME, generator_specs=[], fallback_specs={})
        self.settings, self.engine = settings, engine

    @property
    def _fitted_adapter(self) -> Adapter | None:
        """Made anew on each use, so it is never missing and never stale."""
        experiment = self.generation_strategy._experiment
        return None if experiment is None else adapter_of(experiment, self.engine)

    def _fit(self, experiment: Experiment, data: Data | None = None, **kwargs: Any) -> None:
        """Nothing to do: the planner fits when it is asked and the measurements have changed."""

    def _gen(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Only reached in a strategy that Ax restored by itself."""
        raise ValueError(NOT_LOADED)


class Proposal(NamedTuple):
    """A point to try, and what its generator run is to say about it."""

    parameters: dict[str, Any]
    metadata: dict[str, Any]


class ShellStrategy(GenerationStrategy):
    """Like a ``Campaign``, it has a planner and evidence. A subclass says how to propose points."""

    def __init__(self, pool: CandidatePool | None, settings: Settings) -> None:
        self._asked, self._engine = settings, Engine(pool, settings)
        self._node = ShellNode(settings, self._engine)
        super().__init__(nodes=[self._node], name=NAME)

    def __setattr__(self, name: str, value: Any) -> None:
        """Ax gives a strategy its experiment by assignment, so that is where we join it."""
        super().__setattr__(name, value)
        if name == "_experiment" and value is not None:
            value._properties[NAME] = True
            if self._node.settings.seed is None:
                self._node.settings = replace(self._asked, seed=ax_seed())
                self._node.engine = self._engine = Engine(self._engine.pool, self._node.settings)
            show_known(value, self._engine)

    @property
    def planner(self) -> Planner:
        """The planner of the experiment's goal."""
        return self._engine.planner(self.experiment)

    @property
    def evidence(self) -> Evidence:
        """The measured, pending and free rows, as tensors."""
        return self._evidence(None)

    def gen(
        self,
        experiment: Experiment,
        data: Data | None = None,
        n: int | None = None,
        fixed_features: ObservationFeatures | None = None,
        num_trials: int = 1,
    ) -> list[list[GeneratorRun]]:
        """Plan ``num_trials`` trials of ``n`` points as one batch, where Ax would go one by one."""
        start, size = monotonic(), 1 if n is None else n
        self.experiment = experiment
        config = experiment.optimization_config
        if config is not None and config.pruning_target_parameterization is not None:
            raise ValueError("This strategy cannot honour pruning_target_parameterization.")
        fixed = experiment.search_space.get_disabled_parameter_fixed_features(fixed_features)
        values = {} if fixed is None else fixed.parameters
        try:
            proposals = self._propose(data, size * max(num_trials, 1), values)
        except PoolExhaustedError as error:
            among = f" Only those with {values} were considered." if values else ""
            raise SearchSpaceExhausted(f"{error}{among}") from None
        batches = [proposals[at : at + size] for at in range(0, len(proposals), size)]
        runs = [
            GeneratorRun(
                arms=[Arm(each.parameters) for each in batch],
                gen_time=(monotonic() - start) / len(batches),
                generator_key=NAME,
                generation_node_name=NAME,
                gen_metadata={
                    key: [each.metadata[key] for each in batch] for key in batch[0].metadata
                },
            )
            for batch in batches
        ]
        self._generator_runs.extend(runs)
        return [[run] for run in runs]

    def clone_reset(self) -> Self:
        """A strategy with the same settings and no experiment. A pool is shared."""
        return type(self)(self._engine.pool, self._asked)

    @abstractmethod
    def _propose(self, data: Data | None, n: int, fixed: Point) -> list[Proposal]:
        """At most ``n`` new points that have the ``fixed`` values, or ``PoolExhaustedError``."""

    def _evidence(self, data: Data | None) -> Evidence:
        return TrialLog(self.experiment, data).state(self._engine, self.experiment)

    def _checked(self, evidence: Evidence) -> Evidence:
        """Warn if the model will not get all of it."""
        noisy = evidence.Yvar is not None and bool((evidence.Yvar > 0).any())
        if noisy and callable(self._engine.settings.model):
            warn("A model function is given X and Y alone, not the trials' sem.", stacklevel=4)
        return evidence


class PoolStrategy(ShellStrategy):
    """What ``pool_strategy`` returns. Like a ``Campaign``, it has a planner and evidence."""

    def outlook(self, n: int = 10) -> Outlook:
        """What ``n`` more trials are expected to add, what is still hidden, and whether to stop."""
        return outlook(self.planner, self.evidence, n)

    def _propose(self, data: Data | None, n: int, fixed: Point) -> list[Proposal]:
        evidence, space = self._checked(self._evidence(data)), self._engine.space(self.experiment)
        assert isinstance(space, RowSpace)
        free = evidence.free & evidence.free.new_tensor(space.matching(fixed))
        rows, scores = self.planner.suggest(replace(evidence, free=free), n)
        values = [None if isnan(value) else value for value in scores.tolist()]
        why, score = reasons(self.planner, evidence, rows, scores), Keys.EXPECTED_ACQF_VAL.value
        return [
            Proposal(space.parameters(row), {"rows": row, score: value, REASONS: reason})
            for row, value, reason in zip(rows.tolist(), values, why, strict=True)
        ]
