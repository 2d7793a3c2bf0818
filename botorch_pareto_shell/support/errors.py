"""Named errors, and the wording that several of them share."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from types import ModuleType


class PoolExhaustedError(ValueError):
    """No row is left to suggest."""


def listed(items: Iterable[object], at_most: int = 8) -> str:
    """Join items for a message, counting those past ``at_most``."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - at_most} more" if len(words) > at_most else ""
    return ", ".join(words[:at_most]) + rest


def unknown_name(kind: str, name: object, known: Iterable[object]) -> ValueError:
    """The error for a name that is not among the known ones, with the nearest of them."""
    names = [str(item) for item in known]
    nearest = get_close_matches(str(name), names, n=1)
    # A heading often ends in its unit, as in "Yield (%)".
    nearest += [each for each in names if each.casefold().startswith(f"{name} ".casefold())]
    hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Expected one of: {listed(names, 12)}."
    return ValueError(f"There is no {kind} {name!r}. {hint}")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module}, which comes with the {extra!r} extra of botorch-pareto-shell. "
            f'In its checkout, run: pip install ".[{extra}]"'
        ) from error
