"""The one table from a model's name to how it is fitted. Reading it does not load PyTorch."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

from .. import models
from ..support.choices import Aim, check_choice
from ..support.lazy import deferred

if TYPE_CHECKING:
    from botorch.models.model import Model
    from torch import Tensor

    from ..evidence import Evidence
    from .layout import Layout

# With no hit among this many labels, side data is set aside until there is one.
_MOST_MISSES = 10


class Task(NamedTuple):
    """What a fit may know besides the evidence."""

    aim: Aim
    bounds: Mapping[int, tuple[float, float]]
    layout: Layout
    seed: int
    graph: Callable[[], models.NeighborGraph]  # the pool's, found on the first call
    shell: Tensor | None = None  # marks the best measurements, if scales are to be chosen by them


@dataclass(frozen=True)
class Surrogate:
    """How to fit a model: ``fit(X, Y, Yvar, layout, seed) -> Model``, in the outcomes' units.

    A model that needs more of the ``Evidence`` is a subclass with a ``learn`` of its own.
    """

    fit: Callable[..., Model]
    #: Whether ``fit`` takes the measured ``shell``, to choose a scale for each outcome by it.
    chooses_scale: bool = False
    #: A few words for the command line's help.
    help: str = ""
    #: The kinds of goal that it is for.
    serves: Collection[Aim] = (Aim.FRONT, Aim.HITS)
    #: Whether it needs the graph of the whole pool, and so cannot be used on a stream of rows.
    needs_graph: bool = False
    #: Whether it learns which rows are hits, and not the outcomes' values.
    classifies: bool = False

    def learn(self, evidence: Evidence, task: Task) -> Model:
        """The model of the evidence."""
        scale = {} if task.shell is None else {"shell": task.shell}
        return self.fit(evidence.X, evidence.Y, evidence.Yvar, task.layout, task.seed, **scale)


class _GP(Surrogate):
    def learn(self, evidence: Evidence, task: Task) -> Model:
        from .gp.warp import spanning_decades

        if task.aim is Aim.LABELS:
            return models.fit_gp_classifier(evidence.X, evidence.Y, task.layout, task.seed)
        logs = spanning_decades(evidence.Y, task.bounds) if task.aim is Aim.HITS else []
        return self.fit(evidence.X, evidence.Y, evidence.Yvar, task.layout, task.seed, logs=logs)


class _Neighbors(Surrogate):
    def learn(self, evidence: Evidence, task: Task) -> Model:
        from .hits.labels import soft_labels

        labels = evidence.Y if task.aim is Aim.LABELS else soft_labels(evidence.Y, task.bounds)
        return self.fit(evidence.X, labels, task.graph())


MODELS = {
    "auto": Surrogate(
        deferred("models:fit_gp"), chooses_scale=True, help="to suit the table", serves=tuple(Aim)
    ),
    "gp": _GP(deferred("models:fit_gp"), help="Gaussian process", serves=tuple(Aim)),
    "correlated": Surrogate(
        deferred("models:fit_correlated"),
        chooses_scale=True,
        help="Gaussian process with correlated outcomes",
        serves=[Aim.FRONT],
    ),
    "forest": Surrogate(deferred("models:fit_forest"), help="random forest"),
    "neighbors": _Neighbors(
        deferred("models:NeighborClassifier"),
        help="nearest neighbours",
        serves=[Aim.HITS, Aim.LABELS],
        needs_graph=True,
        classifies=True,
    ),
}


def check_model(name: str, aim: Aim) -> None:
    """Refuse a name that is not in the table, or does not serve the aim."""
    suitable = [key for key, surrogate in MODELS.items() if aim in surrogate.serves]
    check_choice("model", name, aim, suitable, list(MODELS))


def resolve_model(name: str, aim: Aim, n_rows: int, Y: Tensor, layout: Layout = ()) -> str:
    """The line of the table to fit to ``Y``, in a pool of ``n_rows``. This decides ``auto``."""
    from .hits.labels import default_hit_model

    decides = name == "auto" and aim is not Aim.FRONT
    # Only the GP follows a trend. But misses alone never turn it from one that is wrong.
    trended = any(block.kind == "trend" for block in layout)
    labels = aim is Aim.LABELS and not (trended and (len(Y) < _MOST_MISSES or Y.any()))
    return default_hit_model(n_rows, Y, labels) if decides else name
