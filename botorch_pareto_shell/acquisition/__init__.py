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

__all__ = [
    "FastPosteriorModel",
    "HyperplaneProbabilityOfImprovement",
    "InexactPosteriorError",
    "LogProbabilityNonDominated",
    "LogProbabilityOfJointExceedance",
    "PoolExpectedHypervolumeImprovement",
    "ProbabilityNonDominated",
    "ProbabilityOfJointExceedance",
    "SumOfCoefficientsOfVariation",
    "TargetObjective",
    "qProbabilityNonDominated",
    "qProbabilityOfJointExceedance",
]
