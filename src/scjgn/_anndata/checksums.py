"""Checksums of an entry's values, which do not change on reordering, renaming or saving."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from .._counts.cells import Cells
from .._counts.sources.blocks import Block
from .lazy import in_memory

# Costs 64 kB an entry, and still samples a slice that keeps a thousandth of the values 16 times.
_SAMPLE_SIZE = 2**14
_LARGEST = 2**32 - 1


def _of_numbers(values: Any) -> np.ndarray:
    """Scramble the bits of each number in single precision; zero and NaN give 0."""
    with np.errstate(over="ignore"):
        numbers = np.array(values, np.float32, order="C")
    numbers[(numbers == 0) | np.isnan(numbers)] = 0
    bits = numbers.view(np.uint32)
    for _ in range(2):
        bits ^= bits >> 16
        bits *= np.uint32(0x9E3779B1)  # Knuth's multiplier, 2^32 over the golden ratio
    return bits


def _of_column(values: pd.Series) -> np.ndarray:
    values = values.convert_dtypes() if values.dtype == object else values
    if pd.api.types.is_numeric_dtype(values):
        return _of_numbers(values.to_numpy(float, na_value=np.nan))
    codes, labels = pd.factorize(values)
    of_labels = pd.util.hash_array(np.array([str(label) for label in labels], object))
    return np.append(of_labels.astype(np.uint32), np.uint32(0))[codes]


def source_entry(key: str) -> str:
    """Name a layer's checksums of its source in ``varm``, and their cells' weights in ``obsm``."""
    return f"{key}_source_checksum"


def _weighted_total(_: int, block: Block, weights: np.ndarray) -> tuple:
    return (weights @ np.rint(block),)


def weighted_totals(cells: Cells, weights: np.ndarray) -> np.ndarray:
    """Return each gene's sum of weighted counts, which changes if cells exchange counts."""
    return np.concatenate(cells.sum(_weighted_total, weights.astype(float))).sum(0)


class Checksums:
    """A checksum for each value of a column, table or matrix."""

    def __init__(self, entry: Any) -> None:
        entry = in_memory(entry)
        if sparse.issparse(entry):
            entry = entry.tocsr()
            self.values, self._starts = _of_numbers(entry.data), entry.indptr
            self.width = entry.shape[1]
            return
        if isinstance(entry, np.ndarray) and entry.dtype.kind in "biuf":
            table = _of_numbers(entry).reshape(len(entry), -1)
        else:
            table = np.column_stack([_of_column(x) for _, x in pd.DataFrame(entry).items()])
        self.values, self.width = table.ravel(), table.shape[1]
        self._starts = np.arange(len(table) + 1) * self.width

    def of_rows(self) -> np.ndarray:
        """Return each row's sum, which is 0 for an empty row."""
        sums = np.zeros(len(self._starts) - 1, np.uint32)
        filled = np.diff(self._starts) > 0
        sums[filled] = np.add.reduceat(self.values, self._starts[:-1][filled], dtype=np.uint32)
        return sums

    def _up_to(self, limit: int) -> np.ndarray:
        return np.unique(self.values[(self.values <= limit) & (self.values > 0)])

    def sample(self) -> dict[str, Any]:
        """Return the smallest checksums: a sample that any slice of the entry draws alike."""
        limit = min(_LARGEST, _LARGEST * _SAMPLE_SIZE // (int(np.count_nonzero(self.values)) or 1))
        return {"width": self.width, "limit": limit, "sample": self._up_to(limit)}

    def is_slice_of(self, sample: Mapping[str, Any]) -> bool:
        """Tell whether every sampled value was in the entry that this sample is from."""
        return bool(np.isin(self._up_to(int(sample["limit"])), sample["sample"]).all())
