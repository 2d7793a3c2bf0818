"""The planner's models, as Ax's predictions, fronts and analyses ask for them."""

from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property
from statistics import NormalDist
from typing import Any, NoReturn

import numpy as np
import pandas as pd
import torch
from ax.adapter.base import Adapter
from ax.adapter.data_utils import ExperimentData
from ax.adapter.random import RandomAdapter
from ax.adapter.torch import TorchAdapter
from ax.core.arm import Arm
from ax.core.data import Data
from ax.core.experiment import Experiment
from ax.core.observation import ObservationData, ObservationFeatures
from ax.core.search_space import SearchSpace
from ax.core.types import TModelPredict, TModelPredictArm
from ax.generators.random.uniform import UniformGenerator
from botorch.models.model import Model, ModelList
from torch import Tensor

from ..assessment import folds
from ..evidence import Evidence
from ..models.hits.gaussian import is_classifier
from ..planner import Planner
from ..posterior.marginals import InexactPosteriorError, Predictor
from ..tables.goals import Goal
from .engine import Engine
from .goals import goal_of
from .known import known_at
from .spaces.parameters import ParameterSpace
from .spaces.surface import SurfaceGenerator
from .trials import TrialLog
from .workarounds import not_applicable

NOT_LOADED = (
    "This strategy was loaded by Ax alone, and cannot go on. Load it with load_client(source, "
    "pool), or for a space_strategy with load_client(source)."
)
_TOO_FEW = "There are too few measurements for a model."
#: A planner, the goal that names the metrics it predicts, and their evidence.
_Part = tuple[Planner, Goal, Evidence]


def adapter_of(experiment: Experiment, engine: Engine | None) -> Adapter:
    """The adapter for the experiment as it now stands."""
    adapter = ShellAdapter(experiment, engine)
    if adapter.is_moo_problem or len(adapter.complete_arms) > 1:
        return adapter
    # Ax cross-validates a TorchAdapter to find the best trial, and fails on a single arm.
    return RandomAdapter(experiment=experiment, generator=UniformGenerator(), fit_on_init=False)


class ShellAdapter(TorchAdapter):
    """A view of an experiment through its planner, in the user's units: there are no transforms.

    Making one fits nothing and checks nothing, since Ax makes one in the middle of saving.
    """

    def __init__(self, experiment: Experiment, engine: Engine | None) -> None:
        self._maybe_engine, self._log = engine, TrialLog(experiment)
        config = experiment.optimization_config
        self._required = sorted(config.metric_names) if config else []
        reported = set(self._log.data["metric_name"]) & set(experiment.metrics)
        self._metrics = sorted({*self._required, *reported})
        self._held_out: dict[bytes, list[_Part]] = {}
        super().__init__(
            experiment=experiment,
            generator=SurfaceGenerator(self._surface),
            data=Data(df=self._log.pooled),
            expand_model_space=False,
            fit_on_init=False,
        )
        self.parameters = list(experiment.search_space.parameters)
        self.outcomes = [experiment.metrics[name].signature for name in self._metrics]

    @cached_property
    def complete_arms(self) -> pd.Index:
        """The names of the arms that have been measured completely."""
        return self._training_data.arm_data.index[self.training_in_design].unique("arm_name")

    @property
    def can_predict(self) -> bool:
        """Whether the start is over: every metric of the goal has enough values for a model."""
        planner, _, evidence = self._models[0]
        return planner.fit(evidence) is not None

    def predict(
        self,
        observation_features: list[ObservationFeatures],
        use_posterior_predictive: bool = False,
    ) -> TModelPredict:
        if not self.can_predict:
            raise NotImplementedError(_TOO_FEW)
        return super().predict(observation_features, use_posterior_predictive)

    def evaluate_acquisition_function(  # type: ignore[override]
        self, observation_features: list[ObservationFeatures]
    ) -> list[float]:
        """The criterion's value at each point, given the measurements."""
        planner, _, evidence = self._models[0]
        X = self._features(observation_features)
        known = self._known(observation_features).reindex(columns=planner.goal.outcomes)
        return planner.score(evidence, X, _given(known, evidence, X)).tolist()

    def infer_objective_thresholds(self, *args: Any, **kwargs: Any) -> list[Any]:
        """None: Ax would drop rows of the front by thresholds that the user never gave."""
        return []

    def model_best_point(self) -> tuple[Arm, TModelPredictArm] | None:  # type: ignore[override]
        """The measured arm with the best prediction, among those predicted to be feasible."""
        points = [
            o.features for o in self.get_training_data(True).convert_to_list_of_observations()
        ]
        goal = goal_of(self._experiment)
        predictions = self._predict(points)
        columns = [self._metrics.index(name) for name in goal.outcomes]
        best = goal.found(torch.tensor(np.array([p.means[columns] for p in predictions])))
        for i in best.nonzero().flatten().tolist()[:1]:
            arm = self._arms_by_signature[Arm(points[i].parameters).signature]
            return arm, (predictions[i].means_dict, predictions[i].covariance_matrix)
        return None

    def gen(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Trials come from the strategy. An analysis calls this with a criterion of its own."""
        raise not_applicable("This strategy proposes points by its own criterion only.")

    def _surface(self) -> tuple[ParameterSpace, Model, list[str]]:
        """The space, and one model of all the metrics that have one."""
        if not isinstance(space := self._engine.space(self._experiment), ParameterSpace):
            raise not_applicable(
                "A pool strategy models rows of a table, and has no surface over the parameters."
            )
        if not self.can_predict:
            raise not_applicable(_TOO_FEW)
        parts = [(model, goal) for p, goal, evidence in self._models if (model := p.fit(evidence))]
        if not list(parts[0][0].parameters()):
            raise not_applicable("This model has no gradient, which Ax's sensitivities need.")
        metrics = [name for _, goal in parts for name in goal.outcomes]
        return space, ModelList(*(model for model, _ in parts)), metrics

    @property
    def _engine(self) -> Engine:
        if self._maybe_engine is None:
            raise ValueError(NOT_LOADED)
        return self._maybe_engine

    @cached_property
    def _models(self) -> list[_Part]:
        """The part of the experiment's goal, and one for each other metric."""
        engine = self._engine
        main, space = engine.planner(self._experiment), engine.space(self._experiment)
        known = engine.known(self._experiment)
        others = [name for name in self._metrics if name not in (*main.goal.outcomes, *known)]
        parts = [(main, main.goal)]
        for name in others:
            parts.append((engine.tracking_planner(self._experiment, name), Goal({name: "max"})))
        return [(planner, goal, self._log.evidence(space, goal, known)) for planner, goal in parts]

    def _features(self, points: Sequence[ObservationFeatures]) -> Tensor:
        space, parameters = self._engine.space(self._experiment), [p.parameters for p in points]
        names = [f"Point {i}" for i in range(len(points))]
        return space.encode(parameters, space.locate(parameters), names)

    def _known(self, points: Sequence[ObservationFeatures]) -> pd.DataFrame:
        """What is given beforehand at these points."""
        space = self._engine.space(self._experiment)
        columns = self._log.known(space, self._engine.known(self._experiment))
        return known_at(space, columns, [point.parameters for point in points])

    def _predict(
        self,
        observation_features: list[ObservationFeatures],
        use_posterior_predictive: bool = False,
    ) -> list[ObservationData]:
        if self.can_predict:
            return self._predict_by(self._models, observation_features, use_posterior_predictive)
        # Ax asks for a predicted front during the start too. The measurements then stand for it.
        mean, variance = self._log.values(self._metrics, pooled=True)
        at = [self._position(point) for point in observation_features]
        return self._as_data(mean[at], variance[at])

    def _cross_validate(
        self,
        search_space: SearchSpace,
        cv_training_data: ExperimentData,
        cv_test_points: list[ObservationFeatures],
        use_posterior_predictive: bool = False,
    ) -> list[ObservationData]:
        held = ~self._log.arms.isin(cv_training_data.arm_data.index)
        if len(self.complete_arms) - len(cv_training_data.arm_data.index.unique("arm_name")) == 1:
            # Ax leaves out one arm at a time. Leaving out its whole fold takes 5 fits, not n.
            held = next(fold for fold in self._folds if fold[self._position(cv_test_points[0])])
        if (key := held.tobytes()) not in self._held_out:
            space = self._engine.space(self._experiment)
            known = self._engine.known(self._experiment)
            self._held_out[key] = [
                (copy(planner), goal, self._log.evidence(space, goal, known, held))
                for planner, goal, _ in self._models
            ]
        predicted = self._predict_by(self._held_out[key], cv_test_points, use_posterior_predictive)
        for each in predicted:
            # Ax divides by these errors, and that of a known value is 0.
            least = (1e-12 * each.means) ** 2 + 1e-200
            np.fill_diagonal(each.covariance, np.maximum(each.covariance.diagonal(), least))
        return predicted

    @cached_property
    def _folds(self) -> list[np.ndarray]:
        """Masks over the log's arms, in which the repeats of an arm stay together."""
        ids = torch.tensor(self._log.arms.codes[1], dtype=torch.long)
        return [fold.numpy() for fold in folds(ids[:, None])]

    def _position(self, point: ObservationFeatures) -> int:
        name = self._arms_by_signature[Arm(point.parameters).signature].name
        return self._log.arms.get_loc((point.trial_index, name))

    def _predict_by(
        self, models: list[_Part], points: list[ObservationFeatures], noisy: bool
    ) -> list[ObservationData]:
        X, known = self._features(points), self._known(points)
        mean, variance = (pd.DataFrame(np.nan, known.index, self._metrics) for _ in range(2))
        for planner, goal, evidence in models if len(X) else ():
            given = _given(known.reindex(columns=goal.outcomes), evidence, X)
            centre, std = _centre_and_std(planner, evidence, X, given, noisy)
            for frame, values in ((mean, centre), (variance, std.square())):
                frame[goal.outcomes] = values.expand(len(X), -1).numpy(force=True)
        mean.update(known)
        variance.update(known * 0)
        return self._as_data(*(x[self._metrics].to_numpy() for x in (mean, variance)))

    def _as_data(self, means: np.ndarray, variances: np.ndarray) -> list[ObservationData]:
        pairs = zip(means, variances, strict=True)
        return [ObservationData(list(self.outcomes), mean, np.diag(var)) for mean, var in pairs]

    def _compute_in_design(
        self, search_space: SearchSpace, experiment_data: ExperimentData
    ) -> list[bool]:
        """Ax takes the front over these arms, so they are the completely measured ones."""
        complete = ~np.isnan(self._log.values(self._required)[0]).any(1)
        return experiment_data.arm_data.index.isin(self._log.arms[complete]).tolist()

    def _array_to_tensor(self, array: Any) -> Tensor:
        """Mend the objective thresholds, which are the only vector that Ax converts here.

        It compares the front with NaN for an objective that has no threshold, and drops it all.
        And it compares an objective such as ``2 * gain`` with the threshold of ``gain`` itself.
        """
        tensor = super()._array_to_tensor(array)
        if tensor.ndim != 1:
            return tensor
        config = self._experiment.optimization_config
        assert config is not None
        weights = config.objective.metric_weights
        sizes = tensor.new_tensor([abs(weight) for _, weight in weights])
        return (sizes * tensor).masked_fill(tensor.isnan(), -torch.inf)


def _given(known: pd.DataFrame, evidence: Evidence, X: Tensor) -> Tensor | None:
    """The known values at ``X``, as a planner takes them."""
    return None if evidence.known is None else X.new_tensor(known.to_numpy())


@torch.no_grad()
def _centre_and_std(
    planner: Planner, evidence: Evidence, X: Tensor, known: Tensor | None, noisy: bool
) -> tuple[Tensor, Tensor]:
    """The prediction that ``Campaign`` shows, and its standard error."""
    if (fit := planner.learn(evidence)) is None:
        # Too few values for a model, as in a rarely reported metric: their mean and spread.
        centre = evidence.Y.nanmean(0)
        spread = (evidence.Y - centre).square().nanmean(0).sqrt()
        # One value has no spread. Its error is then unknown, which to Ax is NaN, and not 0.
        return centre, spread.where(spread > 0, torch.nan)
    median, low, high = planner.predict(evidence, X, known)
    # Some models have no variance in the metric's units, so it is read off their 90% interval.
    std = (high - low) / (2 * NormalDist().inv_cdf(0.95))
    if not is_classifier(fit.model):
        with suppress(InexactPosteriorError):
            marginals = Predictor(fit.model)(X, observation_noise=noisy)
            std[:, fit.lessons.modelled] = marginals.moments()[1].T
    return median, std
