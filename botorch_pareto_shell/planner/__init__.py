"""The engine behind Campaign, the command line and Ax: from what is known to the next rows."""

from ..evidence import Evidence
from .batches import Planner
from .learner import MethodChoice, ModelChoice, Prediction

__all__ = ["Evidence", "MethodChoice", "ModelChoice", "Planner", "Prediction"]
