"""What a replay's picks were worth, by the outcomes of the whole table."""

import moocore
import numpy as np
import pandas as pd

from ..campaign import Campaign
from ..tracking import Scorecard

# Past this many objectives one exact hypervolume can take longer than the whole replay.
_MAX_HYPERVOLUME_OBJECTIVES = 4


class FrontJudge:
    """The paper's metrics, and the share of the true front's hypervolume."""

    def __init__(self, card: Scorecard) -> None:
        self._card, goal = card, card.goal
        self._strata = self._card.strata.numpy()
        self.wanted = self._strata == 1
        if not self.wanted.any():
            raise ValueError("No row of the table meets the constraints, so it has no front.")
        # A bound that allows any bad value counts as the table's worst.
        worst = np.nanmin(goal.objective(card.Y).numpy(), axis=0)
        values = np.maximum(goal.objective(card.assured).numpy(), worst)
        front = values[self.wanted]
        # The reference point is a tenth of the front's extent behind it, so that its ends count.
        extent, whole = np.ptp(front, axis=0), np.ptp(values[self._strata > 0], axis=0)
        unit = np.where(extent > 0, extent, np.where(whole > 0, whole, 1.0))
        self._gains = (values - front.min(0)) / unit + 0.1
        affordable = front.shape[1] <= _MAX_HYPERVOLUME_OBJECTIVES
        self._full = self._hypervolume(np.flatnonzero(self.wanted)) if affordable else None

    def discovery(self, rows: np.ndarray, steps: np.ndarray) -> pd.DataFrame:
        """One line for each of the ``rows``, with the errors left to fill in.

        The initial rows come first, with a step of 0.
        """
        initial, picks = rows[steps == 0], rows[steps > 0]
        lines = pd.DataFrame([self._card.discovery(picks[:step]) for step in steps])
        lines.insert(0, "stratum", self._strata[rows])
        # The initial rows count here: a method rightly avoids the volume that they cover.
        shares = [
            self._hypervolume(np.append(initial, picks[:step])) / self._full
            if self._full
            else np.nan
            for step in steps
        ]
        return lines.assign(hypervolume=shares, global_error=np.nan, shell_error=np.nan)

    def errors(self, campaign: Campaign) -> dict[str, float]:
        """Global and shell error of the campaign's model as it now stands."""
        evidence, pool = campaign.evidence, campaign.pool
        median = campaign.planner.predict(evidence, pool.X, evidence.known).median
        return self._card.errors(median, pool.usable)

    def _hypervolume(self, rows: np.ndarray) -> float:
        gains = self._gains[rows[self._strata[rows] > 0]]
        return moocore.hypervolume(gains, ref=0.0, maximise=True) if len(gains) else 0.0


class HitJudge:
    """Counts hits. The errors are about a front, so a search has none."""

    def __init__(self, card: Scorecard) -> None:
        self.wanted = card.strata.numpy() == 1
        if not self.wanted.any():
            raise ValueError("No row of the table is a hit, so there is nothing to find.")

    def discovery(self, rows: np.ndarray, steps: np.ndarray) -> pd.DataFrame:
        """One line for each of the ``rows``. Those with a step of 0 were not picked."""
        hit = self.wanted[rows]
        return pd.DataFrame({"hit": hit, "n_hits": (hit & (steps > 0)).cumsum()})

    def errors(self, campaign: Campaign) -> dict[str, float]:
        return {}


Judge = FrontJudge | HitJudge
