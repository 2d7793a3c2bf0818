"""BoTorch acquisition functions. They know nothing of tables."""

from .analytic import (
    HyperplaneProbabilityOfImprovement,
    LogProbabilityNonDominated,
    LogProbabilityOfJointExceedance,
    ProbabilityNonDominated,
    ProbabilityOfJointExceedance,
    SumOfCoefficientsOfVariation,
)
from .hypervolume import PoolExpectedHypervolumeImprovement
from .marginals import FastPosteriorModel, InexactPosteriorError
from .monte_carlo import qProbabilityNonDominated, qProbabilityOfJointExceedance
from .objectives import TargetObjective
from .pareto_optimal import ProbabilityParetoOptimal
from .search import BatchRollout, Lookahead, ProbabilityOfHit

__all__ = [
    "BatchRollout",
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
    "qProbabilityNonDominated",
    "qProbabilityOfJointExceedance",
]
