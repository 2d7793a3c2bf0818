"""What the tables of methods and of models share. The command line reads them without PyTorch."""

from enum import StrEnum


class Aim(StrEnum):
    """The kinds of goal that a method or a model can serve, as messages call them."""

    FRONT = "objectives"
    HITS = "hits"
    LABELS = "a column of labels"
