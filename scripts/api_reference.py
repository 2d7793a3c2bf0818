"""Write the API reference from the public names' signatures and docstrings.

python scripts/api_reference.py > docs/reference/api.md
"""

import inspect
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from importlib import import_module

from gpytorch.kernels import Kernel

PACKAGE = "botorch_pareto_shell"
# A module's names: its __all__, or those listed.
MODULES = {
    "": None,
    "acquisition": None,
    "acquisition.base": ["ClosedFormCriterion"],
    "models": None,
    "models.layout": ["Block"],
    "metrics": None,
    "assessment": ["Assessment", "Estimate", "Outlook", "hidden_front"],
    "deciding.effects": ["Effect"],
    "methods": ["Situation"],
    "planner": ["Evidence", "Planner"],
    "ax": None,
    "datasets": None,
    "plots": None,
    "report": None,
}
# The others' methods are BoTorch's or Ax's.
WITH_MEMBERS = {"Campaign", "CandidatePool", "Planner", "ShellTracker", "Situation"}
NO_ARGUMENTS = (Exception, Kernel)


def signature(name, thing) -> str:
    """The call without its annotations, whose spelling varies with the libraries' versions."""
    call = inspect.signature(thing)
    plain = [p.replace(annotation=p.empty) for p in call.parameters.values() if p.name != "self"]
    return name + str(inspect.Signature(plain))


def markdown(docstring) -> Iterator[str]:
    """A docstring's lines, with its sections as lists."""
    for line in inspect.cleandoc(docstring).replace("``", "`").splitlines():
        if line in ("Args:", "Attributes:", "Returns:"):
            yield from (line.replace("Args", "Arguments"), "")
        elif item := re.fullmatch(r" {4}\**(\w+(?:, \w+)*):(.*)", line):
            yield f"- **{item[1]}**:{item[2]}"
        else:
            yield re.sub("^ +", "  ", line)


def members(cls) -> dict:
    """What a class defines, and what it inherits from this package."""
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith(PACKAGE)]
    return {name: value for base in ours for name, value in vars(base).items()}


def entry(name, thing, level) -> Iterator[str]:
    yield from (f"{'#' * level} `{name}`", "")
    if not callable(thing) and not isinstance(thing, property):
        yield from (f"A collection of: {', '.join(f'`{key}`' for key in thing)}.", "")
        return
    fields = getattr(thing, "__annotations__", {}) if inspect.isclass(thing) else {}
    if fields and (is_dataclass(thing) or issubclass(thing, tuple)):
        # The comments beside a record's fields are their documentation.
        lines = inspect.getsource(thing).splitlines()
        own = [line.strip() for line in lines if re.match(r" {4}(\w+: |#: )", line)]
        yield from ("```", *own, "```", "")
    elif callable(thing) and not (inspect.isclass(thing) and issubclass(thing, NO_ARGUMENTS)):
        yield from (f"`{signature(name, thing)}`", "")
    yield from (*markdown(thing.__doc__), "")
    for member, value in members(thing).items() if name in WITH_MEMBERS else ():
        if not member.startswith("_") and member not in fields:
            is_cached = hasattr(value, "func")
            yield from entry(f"{name}.{member}", property(value.func) if is_cached else value, 4)


def page() -> str:
    lines = ["# API reference", "", "Written by `python scripts/api_reference.py`.", ""]
    seen = set()
    for part, names in MODULES.items():
        module = import_module(f"{PACKAGE}.{part}".rstrip("."))
        lines += [f"## `{module.__name__}`", ""]
        for name in sorted(set(names or module.__all__) - seen):
            lines += entry(name, getattr(module, name), 3)
            seen.add(name)
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
