"""What a comparison compares: pairs of conditions or a trend, and with which unit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, Self, TypeAlias, TypeVar

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._counts.cells import LEFT_OUT, Cells
from ..._counts.matching import match_states
from ..._counts.strata import MIN_STRATUM_CELLS, Strata
from ..._inference.differences.contrasts import Contrast
from ..._runtime import listing
from ..columns import column
from ..labels import as_list, choose_groups, find_group
from ..messages import warn
from .covariates import read_covariates
from .groups import MIN_CELLS
from .replicates import MIN_REPLICATES, TOO_FEW, count_replicates, read_replicates

Contrasts: TypeAlias = Sequence[tuple[Any, Any]] | None
Part = TypeVar("Part")

MAX_COMPARISONS = 5000
# Ten bins keep 99% of a linear trend's information; each needs cells for its own gene means.
MAX_BINS, _CELLS_PER_BIN = 10, 100


class CannotCompareError(ValueError):
    """The cells at hand allow none of the comparisons."""


@dataclass(frozen=True)
class Design:
    """The comparisons of one split."""

    cells: Cells
    """Those that take part. For a trend, the groups are bins."""
    contrasts: list[Contrast]
    labels: list[tuple[Any, Any]]
    """Per contrast: its two conditions, or the ends of the trend."""
    replicate: np.ndarray | None
    blocking: list[np.ndarray]
    dividing: list[np.ndarray]
    """As in :meth:`Strata.of`."""
    numeric: np.ndarray
    """Cells by numeric covariates."""

    def strata(self, cells: Cells, min_cells: int = MIN_STRATUM_CELLS) -> Strata:
        """Divide these cells, or some of them."""
        return Strata.of(cells, self.replicate, self.blocking, self.dividing, min_cells)


def _named_pairs(labels: np.ndarray, contrasts: Any) -> list[tuple[int, int]]:
    pairs = [as_list(pair) for pair in as_list(contrasts)]
    if not pairs or any(len(pair) != 2 for pair in pairs):
        raise ValueError(
            f"contrasts= takes a list of pairs of conditions, such as [('a', 'b')], not "
            f"{contrasts!r}. The conditions are {listing(labels)}."
        )
    found = [(find_group(labels, first), find_group(labels, second)) for first, second in pairs]
    if same := [labels[first] for first, second in found if first == second]:
        raise ValueError(f"contrasts= compares {listing(same)} with itself.")
    if len({frozenset(pair) for pair in found}) < len(found):
        raise ValueError("contrasts= names a pair of conditions twice.")
    return found


def _pairs(labels: np.ndarray, groups: Any, reference: Any) -> list[tuple[int, int]]:
    chosen = choose_groups(labels, groups)
    if reference is not None:
        first = find_group(labels, reference)
        pairs = [(first, other) for other in chosen if other != first]
    elif (n_pairs := len(chosen) * (len(chosen) - 1) // 2) > MAX_COMPARISONS:
        raise ValueError(
            f"{len(chosen):,} conditions make {n_pairs:,} pairs, and the limit is "
            f"{MAX_COMPARISONS:,}. Choose some with reference= or contrasts=."
        )
    else:
        pairs = list(combinations(chosen, 2))
    if not pairs:
        raise ValueError(
            f"A comparison needs two conditions, not only {listing(labels[chosen])}. Name their "
            "column with groupby=, and at least two with groups=; or test a trend with along=."
        )
    return pairs


def _read_along(adata: AnnData, name: str) -> np.ndarray:
    values = column(adata.obs, name, "obs")
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = pd.Series(np.asarray(values))
    if not pd.api.types.is_numeric_dtype(values):
        raise TypeError(
            f"along= needs numbers, and obs[{name!r}] holds {listing(values.unique())}."
        )
    numbers = values.to_numpy(float, na_value=np.nan)
    if len(np.unique(numbers[np.isfinite(numbers)])) < 2:
        raise ValueError(f"obs[{name!r}] is constant or empty, so nothing can change along it.")
    if n_missing := np.count_nonzero(~np.isfinite(numbers)):
        warn(f"{n_missing:,} cells have no finite value in obs[{name!r}] and are left out.")
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _bins(values: np.ndarray) -> np.ndarray:
    """Return bins of like size that keep equal values together; a few doses get a bin each."""
    _, level, sizes = np.unique(values, return_inverse=True, return_counts=True)
    if len(sizes) <= MAX_BINS and sizes.min() >= MIN_CELLS:
        return level
    n_bins = np.clip(len(values) // _CELLS_PER_BIN, 2, MAX_BINS)
    bin_of_level, filled, current = np.empty(len(sizes), np.int64), 0, 0
    for i, (size, left) in enumerate(zip(sizes, len(values) - sizes.cumsum() + sizes, strict=True)):
        if filled >= max(len(values) / n_bins - size / 2, MIN_CELLS) and left >= MIN_CELLS:
            filled, current = 0, current + 1
        bin_of_level[i], filled = current, filled + size
    return bin_of_level[level]


@dataclass(frozen=True)
class Request:
    """The arguments of a comparison, checked before any value is read."""

    adata: AnnData
    conditions: np.ndarray
    """The labels that take part."""
    pairs: list[tuple[Any, Any]]
    along: str | None
    position: np.ndarray | None
    """Each cell's value of ``along``."""
    replicate: np.ndarray | None
    replicate_labels: np.ndarray
    replicate_column: str | None

    @classmethod
    def read(
        cls,
        adata: AnnData,
        labels: np.ndarray,
        *,
        groups: Any = None,
        reference: Any = None,
        contrasts: Contrasts = None,
        along: str | None = None,
        replicate: str | None = None,
    ) -> Self:
        """Take the labels of all conditions, and the public arguments."""
        if sum(choice is not None for choice in (reference, contrasts, along)) > 1:
            raise ValueError("Pass only one of reference=, contrasts= and along=.")
        position, pairs, chosen = None, [], choose_groups(labels, groups)
        if along is not None:
            position = _read_along(adata, along)
        elif contrasts is None:
            pairs = _pairs(labels, groups, reference)
        else:
            pairs = [(chosen[a], chosen[b]) for a, b in _named_pairs(labels[chosen], contrasts)]
        chosen = list(dict.fromkeys(k for pair in pairs for k in pair)) or chosen
        codes, names = None, np.array(["all"], dtype=object)
        if replicate is not None:
            codes, names = read_replicates(adata, replicate)
        named = [(labels[first], labels[second]) for first, second in pairs]
        return cls(adata, labels[chosen], named, along, position, codes, names, replicate)

    def _between(self, cells: Cells, labels: np.ndarray) -> tuple[Cells, list, list]:
        known = {label: k for k, label in enumerate(labels)}
        pairs = [(known[a], known[b]) for a, b in self.pairs if a in known and b in known]
        if not pairs:
            raise CannotCompareError(f"Only {listing(labels)} have enough cells")
        if self.replicate is not None:
            counts = count_replicates(cells, self.replicate)
            short = [k for k in np.unique(pairs) if counts[k] < MIN_REPLICATES]
            named = [f"{str(labels[k])!r} has {counts[k]}" for k in short]
            problem = f"{TOO_FEW}, but {', '.join(named[:8])}" + ", ..." * (len(named) > 8)
            if not (pairs := [pair for pair in pairs if set(pair).isdisjoint(short)]):
                raise CannotCompareError(
                    f"{problem}. More cells cannot make up for that. With replicate=None the "
                    "samples at hand can be compared, but the result says nothing of other donors"
                )
            if short:
                warn(f"{problem}. These conditions are not compared.")
        named_pairs = [(labels[first], labels[second]) for first, second in pairs]
        return cells.keep(np.isin(cells.group, pairs)), list(map(Contrast, pairs)), named_pairs

    def _trend(self, cells: Cells, labels: np.ndarray) -> tuple[Cells, list, list]:
        assert self.position is not None
        chosen = np.flatnonzero(pd.Index(labels).isin(self.conditions))
        used = np.isin(cells.group, chosen) & ~np.isnan(self.position)
        if self.replicate is not None:
            as_one = Cells(cells.source, np.where(used, 0, LEFT_OUT), 1)
            if (count := count_replicates(as_one, self.replicate)[0]) < MIN_REPLICATES:
                raise CannotCompareError(f"{TOO_FEW}, but there are {count}")
            used &= self.replicate != LEFT_OUT
        values, group = self.position[used], np.full(len(used), LEFT_OUT)
        group[used] = _bins(values) if used.any() else 0
        if group.max() < 1:
            raise CannotCompareError(
                f"obs[{self.along!r}] is constant, or nearly: a trend needs {MIN_CELLS} cells at "
                "lower and at higher values"
            )
        place = (self.position - values.min()) / np.ptp(values)
        contrast = Contrast(tuple(range(group.max() + 1)), np.where(used, place, 0))
        return (
            Cells(cells.source, group, group.max() + 1),
            [contrast],
            [(values.min(), values.max())],
        )

    def design(
        self, cells: Cells, labels: np.ndarray, covariates: Any, states: pd.Categorical | None
    ) -> Design:
        """Plan the comparisons among one split's cells, whose groups have these labels."""
        conditions = cells.group
        plan = self._between if self.along is None else self._trend
        cells, contrasts, names = plan(cells, labels)
        if self.replicate is not None:
            if n_missing := np.sum((cells.group != LEFT_OUT) & (self.replicate == LEFT_OUT)):
                warn(f"{n_missing:,} cells have no label for their replicate and are left out.")
            cells = cells.keep(self.replicate != LEFT_OUT)
        design = Design(
            cells, contrasts, names, self.replicate, [], [], np.empty((len(conditions), 0))
        )
        numeric = [design.numeric]
        if (place := contrasts[0].along) is not None:  # means may change even within a bin
            numeric.append(np.column_stack([place, place**2]))
            design.blocking.append(conditions)
        for name in [] if covariates is None else dict.fromkeys(as_list(covariates)):
            if name == self.replicate_column:  # as blocks, those in one condition would be lost
                continue
            terms, _ = read_covariates(self.adata, [name], cells.group)
            assert terms is not None
            if terms.shape[1] == 1:
                numeric.append(terms.toarray())
            else:
                design.blocking.append(np.ravel(terms.argmax(1)))
        if states is not None:
            design.dividing.append(states.codes.astype(np.int64))
            design.blocking.append(match_states(cells, design.dividing[0]))
        return replace(design, numeric=np.hstack(numeric))


def each_comparable(splits: Sequence[Any], compare: Callable[[int], Part]) -> dict[int, Part]:
    """Run on each split's position, and skip by name the splits that allow no comparison."""
    results, problems = {}, {}
    for i, split in enumerate(splits):
        try:
            results[i] = compare(i)
        except CannotCompareError as error:
            problems[split] = str(error)
    if not results:
        split, problem = next(iter(problems.items()))
        where = "" if split is None else f"No split can be compared. In {str(split)!r}: "
        raise ValueError(f"{where}{problem}.")
    for split, problem in problems.items():
        warn(f"The split {str(split)!r} is skipped. {problem}.")
    return results
