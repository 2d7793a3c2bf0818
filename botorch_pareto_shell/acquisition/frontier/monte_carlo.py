"""The frontier criteria by sampling, for any posterior, objective, constraint and batch size."""

from collections.abc import Callable, Sequence
from types import NoneType
from typing import Any

import torch
from botorch.acquisition.multi_objective.base import MultiObjectiveMCAcquisitionFunction
from botorch.acquisition.multi_objective.objective import MCMultiOutputObjective
from botorch.acquisition.multi_objective.utils import prune_inferior_points_multi_objective
from botorch.models.model import Model
from botorch.sampling import IIDNormalSampler, ListSampler, MCSampler, SobolQMCNormalSampler
from botorch.utils.safe_math import fatplus
from botorch.utils.transforms import (
    average_over_ensemble_models,
    match_batch_shape,
    t_batch_mode_transform,
)
from torch import Tensor

from ...objectives import (
    DEFAULT_MARGIN,
    Axis,
    Bounds,
    as_axes,
    as_functions,
    as_pending,
    is_feasible,
    margins,
)
from ...pareto import pareto_front
from ...posterior.cross_covariance import inherits
from ...posterior.dense import DensePosterior
from ...posterior.draws import seeded_sampler
from ...posterior.fast_model import FastPosteriorModel
from ...posterior.marginals import (
    InexactPosteriorError,
    Predictor,
    refuse_one_to_many,
)
from ..protocol import CHUNK_SIZE
from .baseline import Point, as_ref_point, baseline_values, widest_margin
from .leads import FAR, least_leads, pair_leads, share_beyond, soft_step

# Comparisons held at a time.
_BLOCK = 2**19
# From this many rows on, it pays to look for the points that each row's samples can reach.
_SHARED_FROM = 64
# The default temperature, and that against the baseline times the root of the number of samples.
# Steps as wide as that blend into a slope, which an optimiser climbs in fewer evaluations, and
# their bias stays below the sampling error that they remove.
_SHARP, _WIDE = 0.01, 0.7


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
            standard deviation. The tails are polynomial, so far rows stay in order. By default
            0.01, and against the baseline at least ``0.7 / sqrt(samples)``.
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
        tau: float | None = None,
    ) -> None:
        refuse_one_to_many(model)
        Y = baseline_values(model, Y_baseline, X_baseline)
        constraints = as_functions(constraints, model.num_outputs)
        super().__init__(model, sampler, objective, constraints, X_pending=as_pending(X_pending))
        if tau is not None and tau <= 0:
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
        self.margin = DEFAULT_MARGIN if margin is None else margin
        self.tau, self._widens = _SHARP if tau is None else tau, tau is None
        adapts = self._takes_margin and margin is None and (ref is not None or Y_baseline is None)
        self.register_buffer("widest", widest_margin(self.front, observed) if adapts else None)

    @t_batch_mode_transform()
    @average_over_ensemble_models
    def forward(self, X: Tensor) -> Tensor:
        """Score ``batch_shape x q x d`` batches, giving a ``batch_shape`` tensor."""
        if X.numel() == 0:
            return X.new_zeros(X.shape[:-2])
        if (shares := self._from_shared_draws(X)) is not None:
            return shares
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

    @property
    def pool_chunk_size(self) -> int:
        """How many rows ``forward`` may be given at once."""
        return 16 * CHUNK_SIZE if self._linear_axes() else CHUNK_SIZE

    @property
    def _least_std(self) -> Tensor:
        """The deviation that sets an objective's temperature where its own is smaller."""
        observed = self.observed
        return 1e-6 * (observed.amax(0) - observed.amin(0) if len(observed) else observed.sum(0))

    def _linear_axes(self) -> list[Axis]:
        """The objectives, if a row alone faces the front with draws of ``mean + std * z``."""
        alone = self.X_baseline is None and (self.X_pending is None or not len(self.X_pending))
        is_plain = alone and not self.constraints and self.ref_point is None and len(self.front)
        is_usual = inherits(self, qProbabilityNonDominated, "_beyond", "get_posterior_samples")
        is_normal = type(self.sampler) in (NoneType, SobolQMCNormalSampler, IIDNormalSampler)
        if not (is_plain and is_usual and is_normal and (gps := Predictor(self.model).exact())):
            return []
        try:
            axes = as_axes(self.objective, {}, len(gps.warps))
        except InexactPosteriorError:
            return []
        return [] if any(gps.warps[a.output] or a.target is not None for a in axes) else axes

    def _from_shared_draws(self, X: Tensor) -> Tensor | None:
        """The values of many single rows without forming their samples, if all share one ``z``."""
        rows = X.flatten(0, -2)
        is_pool = X.shape[-2] == 1 and len(rows) >= _SHARED_FROM and not X.requires_grad
        if not is_pool or not (axes := self._linear_axes()):
            return None
        with torch.no_grad():
            marginals, outputs = Predictor(self.model)(rows), [axis.output for axis in axes]
        zero = rows.new_zeros(1, len(marginals.mean), 1)
        z = self.get_posterior_samples(DensePosterior(zero, zero.unsqueeze(-1) + 1))
        z = self.objective(z.double()).flatten(0, -2).T
        spread, std = z.std(-1, correction=0, keepdim=True), marginals.std[outputs]
        if (spread * std <= self._least_std[:, None]).any():
            return None
        mean = self.objective(marginals.mean.T).T
        unit = self.tau * self._widening(z.shape[-1]) * spread
        draws, scale = z / unit, (unit * std).unsqueeze(1)
        size = max(1, _BLOCK // self.front.numel())
        shares = [
            share_beyond(draws, (self.front.T.unsqueeze(-1) - centre).div_(temperature))
            for centre, temperature in zip(
                mean.unsqueeze(1).split(size, -1), scale.split(size, -1), strict=True
            )
        ]
        return torch.cat(shares).to(X).view(X.shape[:-2])

    def _count(self, Y_all: Tensor, feasible_all: Tensor, sizes: list[int]) -> Tensor:
        """The mean count over ``S x b x (n + p + q) x M`` samples: baseline, pending, batch."""
        # From here on M x b x (n + p + q) x S.
        drawn, pending, Y = Y_all.permute(3, 1, 2, 0).contiguous().split(sizes, 2)
        drawn_feasible, pending_feasible, alive = feasible_all.permute(1, 2, 0).split(sizes, 1)
        temperature = self._temperature(Y, self._least_std.to(Y)[:, None, None, None], dim=-1)
        baseline = self.front.to(Y).T[:, None, :, None]
        if sizes[0]:
            baseline = drawn.masked_fill(drawn_feasible < 0.5, -(FAR**2))
        if baseline.shape[2]:
            wide = temperature * self._widening(Y.shape[-1])
            alive = soft_step(self._beyond(Y, baseline, wide)) * alive

        def covers(rivals: Tensor) -> Tensor:
            """How surely each rival covers each point of the batch: ``b x q x r x S``."""
            margin = margins(
                rivals.median(-1).values.movedim(0, -1), self.observed.to(Y), self.margin
            )
            reach = rivals + margin.movedim(-1, 0).unsqueeze(-1)
            return soft_step(-pair_leads(Y, reach, temperature))

        if sizes[1]:
            alive = alive * (1 - covers(pending) * pending_feasible.unsqueeze(1)).prod(2)
        if sizes[2] > 1:
            covered, pairs = covers(Y) * alive.unsqueeze(1), Y.new_ones(sizes[2], sizes[2])
            # Of two points that cover each other, the earlier one counts.
            earlier, later = pairs.tril(-1).unsqueeze(-1), pairs.triu(1).unsqueeze(-1)
            removed = covered * (earlier + later - later * covered.transpose(1, 2))
            alive = alive * (1 - removed).prod(2)
        return alive.sum(1).mean(-1)

    def _widening(self, samples: int) -> float:
        """How many times ``tau`` smooths the comparison of so many samples with the baseline."""
        return max(1.0, _WIDE / (self.tau * samples**0.5)) if self._widens else 1.0

    def _count_with_margin(self, Y_all: Tensor, feasible: Tensor, sizes: list[int]) -> Tensor:
        """As ``_count``. A point counts by the share of the widest margin that it clears."""
        unit, q = self.widest.to(Y_all).clamp_min(1 / FAR**2), sizes[2]
        Y, rivals = Y_all[..., -q:, :], Y_all.masked_fill((feasible < 0.5)[..., None], -(FAR**2))
        if not sizes[0]:
            rivals = torch.cat([self.front.to(Y).expand(*Y.shape[:2], -1, -1), rivals], -2)
        is_later = Y.new_ones(q, rivals.shape[-2]).triu(rivals.shape[-2] - q).bool()
        # Smooth maxima and minima, as a kink in each sample would stall a line search.
        tau = self.tau / 2
        gaps = ((Y.unsqueeze(-2) - rivals.unsqueeze(-3)) / (tau * unit)).clamp(-FAR, FAR)
        leads = [gaps.logsumexp(-1).masked_fill(is_later, FAR), torch.ones_like(Y[..., :1]) / tau]
        if self.ref_point is not None:
            leads.append(((Y - self.ref_point.to(Y)) / (tau * unit)).clamp(-FAR, FAR))
        share = tau * fatplus(-torch.cat(leads, -1).neg().logsumexp(-1))
        return (share * feasible[..., -q:]).sum(-1).mean(0)

    def _beyond(self, Y: Tensor, baseline: Tensor, temperature: Tensor) -> Tensor:
        """Positive where no baseline point dominates: a point that equals one is not dominated."""
        return least_leads(Y, baseline, temperature)

    def _soft_feasible(self, samples: Tensor) -> Tensor:
        feasible = torch.ones_like(samples[..., 0])
        for constraint in self.constraints or []:
            excess = constraint(samples)
            slack = (-excess / self._temperature(excess)).masked_fill(excess == 0, FAR)
            feasible = feasible * soft_step(slack)
        return feasible

    def _temperature(self, samples: Tensor, floor: Tensor | float = 0.0, dim: int = 0) -> Tensor:
        variance = (samples - samples.mean(dim, keepdim=True)).square().mean(dim, keepdim=True)
        return self.tau * variance.clamp_min(floor**2 + torch.finfo(samples.dtype).tiny).sqrt()


class qProbabilityOfJointExceedance(qProbabilityNonDominated):
    """The expected number of a batch's points that exceed the baseline in every objective.

    For ``q = 1`` that is equation 11. It takes the arguments of ``qProbabilityNonDominated``.
    """

    _takes_margin = False

    def _beyond(self, Y: Tensor, baseline: Tensor, temperature: Tensor) -> Tensor:
        lead = (Y - baseline.amax(2, keepdim=True)) / temperature
        return lead.masked_fill(lead == 0, -torch.inf).amin(0)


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
        # A pool needs no gradient, so its comparisons stay sharp.
        acq = sampled(model, Y, seeded_sampler(posterior, 128, seed), tau=_SHARP, **options)
    return acq
