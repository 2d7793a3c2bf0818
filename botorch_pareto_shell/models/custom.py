"""A user's function ``(X, Y) -> Model`` in the place of a line in the table of models."""

from botorch.models.model import Model, ModelList
from botorch.utils.sampling import manual_seed
from torch import Tensor

from ..evidence import Evidence
from .table import Surrogate, Task


class Custom(Surrogate):
    """Calls the function once, or once for each outcome if some rows are partly measured."""

    def learn(self, evidence: Evidence, task: Task) -> Model:
        X, Y = evidence.X, evidence.Y
        with manual_seed(task.seed):
            if evidence.complete.all():
                return self._checked(X.clone(), Y.clone())
            return ModelList(*(self._checked(X[~y.isnan()], y[~y.isnan(), None]) for y in Y.T))

    def _checked(self, X: Tensor, Y: Tensor) -> Model:
        m, model = Y.shape[-1], self.fit(X, Y)
        if isinstance(model, Model) and model.num_outputs == m:
            return model.eval()
        got = f"{model.num_outputs} outputs" if isinstance(model, Model) else type(model).__name__
        raise ValueError(
            f"Expected the model function to return a BoTorch model of {m} outputs, got {got}."
        )
