"""Which columns of an encoded feature matrix belong together."""

from typing import Literal, NamedTuple

import numpy as np

BlockKind = Literal["number", "category", "fingerprint", "descriptors", "trend"]
#: The standard deviation of each column of a block of descriptors, over the distinct cells.
DESCRIPTOR_SPREAD = 1 / 6
#: A trend's column changes by this much for a standard deviation of its side data.
TREND_SPREAD = 0.25


class Block(NamedTuple):
    """The columns ``start:stop`` that encode a feature, or a part of one."""

    name: str
    kind: BlockKind
    start: int
    stop: int
    output: int | None = None  # for a trend, the model's output that is expected to rise with it


Layout = tuple[Block, ...]


def numeric_layout(d: int) -> Layout:
    """The layout of ``d`` plain numbers."""
    return tuple(Block(str(i), "number", i, i + 1) for i in range(d))


def fingerprint_spans(layout: Layout) -> list[slice]:
    """The columns of each fingerprint."""
    return [slice(block.start, block.stop) for block in layout if block.kind == "fingerprint"]


def plain_columns(layout: Layout) -> np.ndarray:
    """The columns of the numbers and the categories."""
    plain = [block for block in layout if block.kind != "fingerprint"]
    return np.array([i for block in plain for i in range(block.start, block.stop)], dtype=int)
