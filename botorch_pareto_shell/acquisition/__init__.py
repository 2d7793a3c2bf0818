"""BoTorch acquisition functions. They know nothing of tables."""

from ..objectives import TargetObjective
from ..posterior.fast_model import FastPosteriorModel
from ..posterior.marginals import InexactPosteriorError
from .frontier.analytic import (
    HyperplaneProbabilityOfImprovement,
    LogProbabilityNonDominated,
    LogProbabilityOfJointExceedance,
    ProbabilityNonDominated,
    ProbabilityOfJointExceedance,
    SumOfCoefficientsOfVariation,
)
from .frontier.front_gain import ExpectedFrontGain
from .frontier.hypervolume import PoolExpectedHypervolumeImprovement
from .frontier.monte_carlo import qProbabilityNonDominated, qProbabilityOfJointExceedance
from .frontier.pareto_optimal import ProbabilityParetoOptimal
from .search.criteria import BatchRollout, Lookahead
from .search.greedy import ProbabilityOfHit
from .search.weighed import WeighedRollout

__all__ = [
    "BatchRollout",
    "ExpectedFrontGain",
    "FastPosteriorModel",
    "HyperplaneProbabilityOfImprovement",
    "InexactPosteriorError",
    "LogProbabilityNonDominated",
    "LogProbabilityOfJointExceedance",
    "Lookahead",
    "PoolExpectedHypervolumeImprovement",
    "ProbabilityNonDominated",
    "ProbabilityOfHit",
    "ProbabilityOfJointExceedance",
    "ProbabilityParetoOptimal",
    "SumOfCoefficientsOfVariation",
    "TargetObjective",
    "WeighedRollout",
    "qProbabilityNonDominated",
    "qProbabilityOfJointExceedance",
]
