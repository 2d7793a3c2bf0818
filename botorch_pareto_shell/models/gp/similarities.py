"""The similarities of a pool's molecules to the measured ones, kept from one step to the next.

They depend on no fitted parameter, so a step has only those to its new measurements to work out.
"""

from collections.abc import Iterator
from math import prod
from weakref import WeakKeyDictionary

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from torch import Tensor

from ...support.rows import FixedRows, blocks
from .tanimoto import FingerprintTerms, count_roots, similarity, sparse, squared_norms

#: The bytes of similarities that are kept for a pool. Any more are worked out at each step.
MAX_BYTES = 2**28
# Measured molecules, and the pool's, that are handled at a time.
_GROUP, _BLOCK = 32, 1024


class _Molecules:
    """One fingerprint of a pool's rows, and their similarities to other molecules, by content."""

    def __init__(self, X: FixedRows, span: slice) -> None:
        self.counts: csr_array = vstack([sparse(rows) for rows in blocks(X.columns(span), _BLOCK)])
        self._roots = count_roots(self.counts)
        self.norms, self._root_norms = (
            squared_norms(self.counts).numpy(),
            squared_norms(self._roots),
        )
        self._kept: dict[bytes, np.ndarray] = {}

    def similarities(self, train: Tensor, room: int) -> Iterator[np.ndarray]:
        """Those to each of ``n x d`` counts, in single precision. At most ``room`` are kept."""
        keys = [row.tobytes() for row in train.numpy(force=True)]
        kept = self._kept
        if len(kept.keys() | keys) > room:
            kept = self._kept = {key: kept[key] for key in keys if key in kept}
        for start in range(0, len(keys), _GROUP):
            group = keys[start : start + _GROUP]
            missing = {key: i for i, key in enumerate(group, start) if key not in kept}
            new = dict(zip(missing, self._to(train[list(missing.values())]), strict=True))
            kept.update(list(new.items())[: max(0, room - len(kept))])
            yield from (new[key] if key in new else kept[key] for key in group)

    def _to(self, counts: Tensor) -> list[np.ndarray]:
        if len(counts) == 0:
            return []
        roots = count_roots(counts)
        products = torch.from_numpy(self._roots @ roots.numpy(force=True).T)
        ratios = similarity(products, self._root_norms, squared_norms(roots))
        return [column.astype(np.float32) for column in ratios.numpy(force=True).T]


_pools: WeakKeyDictionary[FixedRows, dict[tuple[int, int], _Molecules]] = WeakKeyDictionary()


def weighted_fingerprint_terms(
    terms: FingerprintTerms, train: Tensor, alpha: np.ndarray, X: FixedRows
) -> tuple[np.ndarray, np.ndarray]:
    """``alpha`` times each of the terms between ``train`` and ``X``, and their variances at ``X``.

    Both have a line for each term. The similarities are summed in single precision.
    """
    known, spans = _pools.setdefault(X, {}), terms.spans
    for span in spans:
        if (span.start, span.stop) not in known:
            known[span.start, span.stop] = _Molecules(X, span)
    parts = [known[span.start, span.stop] for span in spans]
    room = MAX_BYTES // (4 * len(X) * len(spans))
    each = [
        part.similarities(train[:, span], room) for part, span in zip(parts, spans, strict=True)
    ]
    sums = np.zeros((len(spans) + (len(spans) > 1), len(X)), np.float32)
    for weight, *lines in zip(alpha.astype(np.float32), *each, strict=True):
        for total, line in zip(
            sums, [*lines, prod(lines)] if len(lines) > 1 else lines, strict=True
        ):
            total += weight * line
    values, variances = list(sums), list(np.ones_like(sums))
    if terms.centre is not None:
        for part, span, spread in zip(parts, spans, terms.spreads.tolist(), strict=True):
            # alpha (A - c) . (b - c) = slopes . b - slopes . c
            centre = terms.centre[span].numpy()
            slopes = alpha @ (train[:, span].numpy(force=True) - centre)
            values.append((part.counts @ slopes - centre @ slopes) / spread)
            variances.append((part.norms - 2 * (part.counts @ centre) + centre @ centre) / spread)
    return np.array(values), np.array(variances)
