"""Which columns of an encoded feature matrix belong together."""

from typing import Literal, NamedTuple


class Block(NamedTuple):
    """The columns ``start:stop`` that encode one feature of the table."""

    name: str
    kind: Literal["number", "category"]
    start: int
    stop: int


Layout = tuple[Block, ...]


def numeric_layout(d: int) -> Layout:
    """The layout of ``d`` plain numbers."""
    return tuple(Block(str(i), "number", i, i + 1) for i in range(d))
