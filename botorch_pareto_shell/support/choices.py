"""How a user's choices are taken and checked. The command line reads this without PyTorch."""

from collections.abc import Iterator
from enum import StrEnum
from numbers import Integral
from typing import Any

from .errors import unknown_name


class Aim(StrEnum):
    """The kinds of goal that a method or a model can serve, as messages call them."""

    FRONT = "objectives"
    HITS = "hits"
    LABELS = "a column of labels"


def check_choice(role: str, name: object, aim: Aim, suitable: list[str], known: list[str]) -> None:
    """Refuse the name of a method or a model that does not exist, or does not serve the aim."""
    if name not in known:
        raise unknown_name(role, name, suitable)
    if name not in suitable:
        raise ValueError(
            f"The {role} {name!r} is not for {aim}. Expected one of: {', '.join(suitable)}."
        )


def check_whole(least: int, **numbers: object) -> None:
    """Refuse any of the named numbers that is not whole, or is below the ``least``."""
    for name, value in numbers.items():
        if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
            raise ValueError(
                f"Expected a value of {name} that is a whole number from {least}, got {value!r}."
            )


def repeatable(option: Any) -> Any:
    """An option for several campaigns. An iterator would serve only the first."""
    return list(option) if isinstance(option, Iterator) else option
