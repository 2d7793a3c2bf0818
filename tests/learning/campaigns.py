"""Small tables, and the planner and evidence of some attempts at their rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import torch
from botorch.models import ModelListGP, SingleTaskGP
from botorch.models.transforms.outcome import Standardize
from gpytorch.kernels import RBFKernel

from botorch_pareto_shell import CandidatePool
from botorch_pareto_shell.evidence import Evidence
from botorch_pareto_shell.planner import Planner
from botorch_pareto_shell.tables.goals import Goal

FEATURES = pd.DataFrame(np.random.default_rng(0).random((120, 2)), columns=["u", "v"])
U, V = FEATURES.u.to_numpy(), FEATURES.v.to_numpy()
POOL = CandidatePool(FEATURES)
YIELD = 10 + 60 * U + 20 * np.sin(3 * V)
MOST = Goal({"yield": "max"})
HITS = Goal.parse(None, hit="yield >= 70")


def state(rows, Y, goal=MOST, *, pool=POOL, method="auto", model="auto", declared=None, **fields):
    rows, Y = np.array(rows), np.array(Y, float).reshape(len(rows), -1)
    pending = fields.pop("pending", np.zeros(len(rows), bool))
    planner = Planner(pool, replace(goal, **declared or {}), method, model)
    return planner, Evidence.of(pool.rows, rows, Y, pending, **fields)


def fixed_gp(X, Y, Yvar=None, shell=None):
    """A GP of one outcome that nothing is fitted for, in the place of ``fit_gp``."""
    kernel = RBFKernel().double()
    kernel.lengthscale = 0.4
    noise = torch.full_like(Y, 0.05 * float(Y.var())) if Yvar is None else Yvar
    model = SingleTaskGP(X, Y, noise, covar_module=kernel, outcome_transform=Standardize(1))
    return ModelListGP(model).eval().requires_grad_(False)
