"""Numbers derived from a cell's text, and how a group of them is scaled."""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...models.layout import DESCRIPTOR_SPREAD
from ...tables.reading.cells import as_words, refuse_cells
from ..encoding import NOTHING, Encoder, hardly_repeats, stray_spellings

# The range is judged by at most so many distinct cells.
_SAMPLE = 20_000
# So many distinct cells, if they repeat, are the levels of a factor and keep their labels.
_MOST_LEVELS = 100
# Values that are scaled at a time: few enough to stay in the processor's cache.
_BLOCK = 2**15


class Scale:
    """Puts each column of a group of descriptors on [0, 1], and drops those that add nothing.

    The range is three standard deviations each way from the mean, so that all columns count alike.
    Both are taken with values cut off one span of the central 90% beyond those, so that one giant
    molecule does not squeeze the rest together. An unknown value takes the median.

    Args:
        values: ``n x p`` descriptors of a column's distinct cells, with NaN where unknown.
    """

    def __init__(self, values: np.ndarray) -> None:
        kept: dict[int, tuple[int, float, float, float]] = {}
        for i, column in enumerate(values.T):
            known = column[np.isfinite(column)].astype(float)
            if len(known) == 0 or np.ptp(known) <= 1e-6 * np.abs(known).max():
                continue
            first, median, last = np.quantile(
                known[:: 1 + len(known) // _SAMPLE], [0.05, 0.5, 0.95]
            )
            reach = last - first if last - first > 1e-6 * np.ptp(known) else np.inf
            low, high = max(known.min(), first - reach), min(known.max(), last + reach)
            filled = np.where(np.isfinite(column), column, median).clip(low, high)
            inside = known.clip(low, high)
            low, high = inside.mean() + np.array([-0.5, 0.5]) * inside.std() / DESCRIPTOR_SPREAD
            scaled = (filled - low) / (high - low)
            # A column and its mirror image are the same. They are rounded at an unlikely point.
            shapes = (np.floor(x * 1e4 + 0.318).tobytes() for x in (scaled, 1 - scaled))
            kept.setdefault(min(map(hash, shapes)), (i, low, high, median))
        columns, self.low, self.high, self.median = np.reshape(list(kept.values()), (-1, 4)).T
        self.columns = columns.astype(int)

    def __len__(self) -> int:
        return len(self.columns)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        scaled = np.empty((len(values), len(self)), np.float32)
        size, span = max(16, _BLOCK // max(1, len(self))), self.high - self.low
        for start in range(0, len(values), size):
            some = values[start : start + size].take(self.columns, 1)
            some = np.where(np.isfinite(some), some, self.median)
            scaled[start : start + size] = ((some - self.low) / span).clip(0, 1)
        return scaled


class Described(Encoder):
    """Text that is parsed, and then given as categories and as groups of descriptors.

    Each distinct cell is described once. One of the pool's that cannot be read is marked as such,
    and named. In a new row it is an error. Cells that differ keep different features: by their
    labels if they are a factor's levels, and else by their rank among those described alike.
    """

    is_structure = True
    #: What a cell should hold, for an error.
    expected: str

    def __init__(self, column: pd.Series) -> None:
        super().__init__(column)
        slips = stray_spellings(column) if self.keeps_labels(column) else {}
        self.slips = {slip: level for slip, level in slips.items() if self.parse(slip) is None}
        self.note_slips(self.slips)
        codes, words = self._words_of(column)
        self.known = pd.Index(words).unique()
        parsed = [self.parse(cell) for cell in self.known]
        read = np.array([each is not None for each in parsed])
        unread = ~read[self.known.get_indexer(words)][codes]
        if not read.any():
            refuse_cells(column, unread, self.expected)
        self.is_labelled = self.keeps_labels(column)
        self.marks_unread = not self.is_labelled and not read.all()
        self.prepare([each for each in parsed if each is not None])
        categories, groups = self._parts(self.known, parsed)
        self.scales = [Scale(group) for group in groups]
        self.blocks += [("category", category.shape[1]) for category in categories]
        self.blocks += [("descriptors", len(scale)) for scale in self.scales if len(scale)]
        self.values = self._joined(categories, groups)
        if (ranks := _ranks_among_equals(self.values, self.known)).any():
            self.blocks.append(("category", ranks.max() + 1))
            self.values = np.c_[self.values, ranks[:, None] == np.arange(ranks.max() + 1)]
        remarks = self.notes if self.is_labelled else self.doubts
        remarks[f"Not read as {self.expected}, and so not described"] = [
            f"{cell!r} in {self.name}, row {row}"
            for row, cell in column[unread].dropna().astype(str).drop_duplicates().items()
            if cell.strip().casefold() not in NOTHING
        ]

    @abstractmethod
    def parse(self, cell: str) -> object | None:
        """What a cell says, or None if it cannot be read."""

    def keeps_labels(self, column: pd.Series) -> bool:
        """Whether each distinct cell is a level of a category as well."""
        return column.nunique() <= _MOST_LEVELS and not hardly_repeats(column)

    @abstractmethod
    def prepare(self, parsed: list) -> None:
        """Settle what the descriptors are, from the pool's cells."""

    @abstractmethod
    def describe(self, parsed: list) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """One-hot categories and groups of unscaled descriptors, with a row for each cell."""

    def encode(self, column: pd.Series) -> np.ndarray:
        codes, words = self._words_of(column)
        found = self.known.get_indexer(words)
        values = self.values[found]
        if len(new := np.flatnonzero(found < 0)):
            cells = pd.Index(words)[new]
            parsed = [self.parse(cell) for cell in cells]
            unread = new[[each is None for each in parsed]]
            refuse_cells(column, np.isin(codes, unread), self.expected)
            described = self._joined(*self._parts(cells, parsed))
            first_rank = np.arange(values.shape[1] - described.shape[1]) == 0
            values[new] = np.c_[described, np.tile(first_rank, (len(new), 1))]
        return values if len(words) == len(codes) else values[codes]

    def _words_of(self, column: pd.Series) -> tuple[np.ndarray, list[str]]:
        codes, words = as_words(column)
        return codes, [self.slips.get(word, word) for word in words]

    def _parts(
        self, cells: pd.Index, parsed: Sequence[object]
    ) -> tuple[list[np.ndarray], list[np.ndarray]]:
        read = np.array([each is not None for each in parsed])
        categories, groups = self.describe([each for each in parsed if each is not None])
        categories = [_spread(category, read, 0) for category in categories]
        if self.is_labelled:
            categories.append(self.known.get_indexer(cells)[:, None] == np.arange(len(self.known)))
        if self.marks_unread:
            categories.append(np.c_[read, ~read])
        return categories, [_spread(group, read, np.nan) for group in groups]

    def _joined(self, categories: list[np.ndarray], groups: list[np.ndarray]) -> np.ndarray:
        scaled = [scale(group) for scale, group in zip(self.scales, groups, strict=True)]
        return np.concatenate([*categories, *scaled], axis=1, dtype=np.float32)


def _ranks_among_equals(values: np.ndarray, cells: pd.Index) -> np.ndarray:
    """Each cell's place among those with its ``values``, the shortest first: AK before Ac-AK."""
    rows = pd.DataFrame({"size": cells.str.len(), "cell": cells})
    rows["like"] = [hash(row.tobytes()) for row in values]
    ranks = rows.sort_values(["size", "cell"]).groupby("like").cumcount()
    return ranks.sort_index().clip(upper=_MOST_LEVELS).to_numpy()


def _spread(values: np.ndarray, rows: np.ndarray, fill: float) -> np.ndarray:
    """``values`` in the marked rows, and ``fill`` in the others."""
    if rows.all():
        return values
    spread = np.full((len(rows), values.shape[1]), fill, np.float32)
    spread[rows] = values
    return spread
