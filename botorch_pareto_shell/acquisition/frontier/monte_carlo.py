"""The frontier criteria by sampling, for any posterior, objective, constraint and batch size."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from botorch.acquisition.multi_objective.base import MultiObjectiveMCAcquisitionFunction
from botorch.acquisition.multi_objective.objective import MCMultiOutputObjective
from botorch.acquisition.multi_objective.utils import prune_inferior_points_multi_objective
from botorch.models.model import Model
from botorch.sampling import ListSampler, MCSampler
from botorch.utils.safe_math import fatmoid, fatplus
from botorch.utils.transforms import (
    average_over_ensemble_models,
    match_batch_shape,
    t_batch_mode_transform,
)
from torch import Tensor

from ...objectives import (
    DEFAULT_MARGIN,
    Bounds,
    as_functions,
    as_pending,
    is_feasible,
    margins,
)
from ...pareto import pareto_front
from ...posterior.draws import seeded_sampler
from ...posterior.marginals import (
    FastPosteriorModel,
    InexactPosteriorError,
    Predictor,
    refuse_one_to_many,
)
from .baseline import Point, as_ref_point, baseline_values, widest_margin

# Comparisons held at a time.
_BLOCK = 2**19
# A z-score that is as good as infinite, and whose square is finite in single precision too.
_FAR = 1e12


class qProbabilityNonDominated(MultiObjectiveMCAcquisitionFunction):
    """The expected number of a batch's points that are feasible and non-dominated.

    For ``q = 1`` that is equation 13. In a batch, a point does not count if the baseline dominates
    it, or if a pending point or another of the batch covers it: is within the margin of being as
    good in every objective. Points that cover each other count once.

    In a continuous space the surest way not to be dominated is a tiny step. So given a
    ``ref_point`` or ``X_baseline`` alone, and no ``margin``, a point has to clear the baseline, the
    reference point, the pending points and the earlier ones of its batch by a margin, drawn evenly
    from 0 to about the front's extent.

    Args:
        model: A fitted model with ``m`` outputs.
        Y_baseline: The ``n x m`` measurements, in the units and order of the model's outputs.
        sampler: Draws the posterior samples. By default 128 Sobol samples.
        objective: Maps outputs to the objectives to maximise. By default every output.
        constraints: Functions of the samples that are at most 0 where feasible, as in BoTorch,
            or ``{output: (lower, upper)}``.
        X_pending: ``p x d`` points that are being measured.
        X_baseline: The ``n x d`` measured points. If given, the baseline is drawn jointly with the
            candidates in place of ``Y_baseline``, which suits noisy measurements.
        ref_point: The worst value of each objective that is of interest.
        prune_baseline: Drop the points of ``X_baseline`` that have no chance of being on the front.
        margin: How far beyond itself a point covers, as a share of its median distance to the
            measurements in each objective: by default 0.05.
        tau: The temperature that smooths each comparison, as a share of the point's posterior
            standard deviation. The tails are polynomial, so far rows stay in order.
    """

    _takes_margin = True

    def __init__(
        self,
        model: Model,
        Y_baseline: Tensor | None = None,
        sampler: MCSampler | None = None,
        *,
        objective: MCMultiOutputObjective | None = None,
        constraints: Sequence[Callable[[Tensor], Tensor]] | Bounds | None = None,
        X_pending: Tensor | None = None,
        X_baseline: Tensor | None = None,
        ref_point: Point | None = None,
        prune_baseline: bool = False,
        margin: float | None = None,
        tau: float = 0.01,
    ) -> None:
        refuse_one_to_many(model)
        Y = baseline_values(model, Y_baseline, X_baseline)
        constraints = as_functions(constraints, model.num_outputs)
        super().__init__(model, sampler, objective, constraints, X_pending=as_pending(X_pending))
        if tau <= 0:
            raise ValueError(f"Expected a positive tau, got {tau}.")
        observed = self.objective(Y)
        ref, counts = as_ref_point(ref_point, observed), is_feasible(Y, constraints or [])
        counts = counts if ref is None else counts & (observed >= ref).all(-1)
        if prune_baseline and X_baseline is not None:
            lowest = observed.new_full(observed.shape[1:], -torch.inf) if ref is None else ref
            X_baseline = prune_inferior_points_multi_objective(
                model, X_baseline, lowest, self.objective, self.constraints
            )
        self.register_buffer("observed", observed)
        self.register_buffer("front", pareto_front(observed[counts]))
        self.register_buffer("X_baseline", X_baseline)
        self.register_buffer("ref_point", ref)
        self.margin, self.tau = DEFAULT_MARGIN if margin is None else margin, tau
        adapts = self._takes_margin and margin is None and (ref is not None or Y_baseline is None)
        self.register_buffer("widest", widest_margin(self.front, observed) if adapts else None)

    @t_batch_mode_transform()
    @average_over_ensemble_models
    def forward(self, X: Tensor) -> Tensor:
        """Score ``batch_shape x q x d`` batches, giving a ``batch_shape`` tensor."""
        if X.numel() == 0:
            return X.new_zeros(X.shape[:-2])
        # The baseline comes first, so that the Cholesky factor gives it the same draws every time.
        parts = [X[..., :0, :] if x is None else x for x in (self.X_baseline, self.X_pending, X)]
        sizes = [part.shape[-2] for part in parts]
        X_all = torch.cat([match_batch_shape(part.to(X), X) for part in parts], -2)
        # A ListSampler needs the list of posteriors that the model itself returns.
        source = (
            self.model if isinstance(self.sampler, ListSampler) else FastPosteriorModel(self.model)
        )
        samples = self.get_posterior_samples(source.posterior(X_all))
        Y = self.objective(samples, X=X_all)
        feasible = self._soft_feasible(samples)
        if self.ref_point is not None and self.widest is None:
            lead = (Y - self.ref_point.to(Y)) / self._temperature(Y)
            feasible = feasible * soft_step(lead.amin(-1))
        per_batch = len(Y) * sizes[2] * (sum(sizes) + len(self.front)) * Y.shape[-1]
        rows = max(1, _BLOCK // per_batch)
        blocks = zip(
            Y.flatten(1, -3).split(rows, 1), feasible.flatten(1, -2).split(rows, 1), strict=True
        )
        count = self._count if self.widest is None else self._count_with_margin
        return torch.cat([count(*block, sizes) for block in blocks]).view(Y.shape[1:-2])

    def _count(self, Y_all: Tensor, feasible_all: Tensor, sizes: list[int]) -> Tensor:
        """The mean count over ``S x b x (n + p + q) x M`` samples: baseline, pending, batch."""
        drawn, pending, Y = Y_all.split(sizes, -2)
        drawn_feasible, pending_feasible, feasible = feasible_all.split(sizes, -1)
        observed = self.observed.to(Y)
        floor = 1e-6 * (observed.amax(0) - observed.amin(0)) if len(observed) else 0.0
        temperature = self._temperature(Y, floor)
        baseline = self.front.to(Y).expand(1, 1, -1, -1)
        if sizes[0]:
            baseline = drawn.masked_fill((drawn_feasible < 0.5).unsqueeze(-1), -(_FAR**2))
        alive = feasible
        if baseline.shape[-2]:
            alive = alive * soft_step(self._beyond(Y, baseline, temperature))

        def covers(rivals: Tensor) -> Tensor:
            """How surely each rival covers each point of the batch: ``S x b x q x r``."""
            reach = rivals + margins(rivals.median(0).values, observed, self.margin)
            return soft_step(-largest_leads(Y, reach, temperature))

        if sizes[1]:
            alive = alive * (1 - pending_feasible.unsqueeze(-2) * covers(pending)).prod(-1)
        if sizes[2] > 1:
            covered = alive.unsqueeze(-2) * covers(Y)
            # Of two points that cover each other, the earlier one counts.
            removed = covered.tril(-1) + (covered * (1 - covered.mT)).triu(1)
            alive = alive * (1 - removed).prod(-1)
        return alive.sum(-1).mean(0)

    def _count_with_margin(self, Y_all: Tensor, feasible: Tensor, sizes: list[int]) -> Tensor:
        """As ``_count``. A point counts by the share of the widest margin that it clears."""
        unit, q = self.widest.to(Y_all).clamp_min(1 / _FAR**2), sizes[2]
        Y, rivals = Y_all[..., -q:, :], Y_all.masked_fill((feasible < 0.5)[..., None], -(_FAR**2))
        if not sizes[0]:
            rivals = torch.cat([self.front.to(Y).expand(*Y.shape[:2], -1, -1), rivals], -2)
        is_later = Y.new_ones(q, rivals.shape[-2]).triu(rivals.shape[-2] - q).bool()
        # Smooth maxima and minima, as a kink in each sample would stall a line search.
        tau = self.tau / 2
        gaps = ((Y.unsqueeze(-2) - rivals.unsqueeze(-3)) / (tau * unit)).clamp(-_FAR, _FAR)
        leads = [gaps.logsumexp(-1).masked_fill(is_later, _FAR), torch.ones_like(Y[..., :1]) / tau]
        if self.ref_point is not None:
            leads.append(((Y - self.ref_point.to(Y)) / (tau * unit)).clamp(-_FAR, _FAR))
        share = tau * fatplus(-torch.cat(leads, -1).neg().logsumexp(-1))
        return (share * feasible[..., -q:]).sum(-1).mean(0)

    def _beyond(self, Y: Tensor, baseline: Tensor, temperature: Tensor) -> Tensor:
        """Positive where no baseline point dominates: a point that equals one is not dominated."""
        leads = largest_leads(Y, baseline, temperature)
        return leads.masked_fill(leads.isneginf(), torch.inf).amin(-1)

    def _soft_feasible(self, samples: Tensor) -> Tensor:
        feasible = torch.ones_like(samples[..., 0])
        for constraint in self.constraints or []:
            excess = constraint(samples)
            slack = (-excess / self._temperature(excess)).masked_fill(excess == 0, _FAR)
            feasible = feasible * soft_step(slack)
        return feasible

    def _temperature(self, samples: Tensor, floor: Tensor | float = 0.0) -> Tensor:
        variance = (samples - samples.mean(0)).square().mean(0)
        return self.tau * (variance + floor**2).clamp_min(torch.finfo(samples.dtype).tiny).sqrt()


class qProbabilityOfJointExceedance(qProbabilityNonDominated):
    """The expected number of a batch's points that exceed the baseline in every objective.

    For ``q = 1`` that is equation 11. It takes the arguments of ``qProbabilityNonDominated``.
    """

    _takes_margin = False

    def _beyond(self, Y: Tensor, baseline: Tensor, temperature: Tensor) -> Tensor:
        lead = (Y - baseline.amax(-2, keepdim=True)) / temperature
        return lead.masked_fill(lead == 0, -torch.inf).amin(-1)


def exact_or_sampled(
    exact: type, sampled: type, model: Model, Y: Tensor, probe: Tensor, seed: int, **options: Any
) -> Any:
    """Build a closed-form criterion, or its Monte Carlo twin where that would be wrong."""
    try:
        acq = exact(model, Y, **options)
        if not Predictor(model).exact():
            acq(probe)
    except InexactPosteriorError:
        posterior = FastPosteriorModel(model).posterior(probe)
        acq = sampled(model, Y, seeded_sampler(posterior, 128, seed), **options)
    return acq


def largest_leads(Y: Tensor, rivals: Tensor, temperature: Tensor) -> Tensor:
    """Each point's largest lead over each rival (``S x b x q x r``); ``-inf`` where they are equal.

    An objective in which they tie is passed over: it neither gives a lead nor takes one away.
    """
    largest = None
    for y, rival, scale in zip(*(t.unbind(-1) for t in (Y, rivals, temperature)), strict=True):
        lead = (y.unsqueeze(-1) - rival.unsqueeze(-2)) / scale.unsqueeze(-1)
        lead = lead.masked_fill_(lead == 0, -torch.inf)
        largest = lead if largest is None else torch.maximum(largest, lead)
    assert largest is not None
    return largest


def soft_step(x: Tensor) -> Tensor:
    """From 0 to 1 around 0, with polynomial tails."""
    return fatmoid(x.clamp(-_FAR, _FAR))
