"""Finding genes by the names that people type."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._runtime import listing, near_misses
from .columns import as_text, column
from .messages import warn


def gene_names(adata: AnnData, gene_symbols: str | None) -> np.ndarray:
    """Return the name to look up and show for each gene; its var name where it has no symbol."""
    names = np.asarray(adata.var_names, dtype=object)
    if pd.api.types.infer_dtype(names) != "string":
        names = np.array([as_text(name) for name in names], dtype=object)
    if gene_symbols is None:
        return names
    symbols = column(adata.var, gene_symbols, "var").astype(object)
    return np.where(symbols.isna() | (symbols == ""), names, symbols.map(str)).astype(object)


def distinct_names(names: np.ndarray, var_names: np.ndarray) -> np.ndarray:
    """Tell genes of one name apart by their var name, as in ``"X (ENSG01)"``, or by a number."""
    genes = pd.DataFrame({"name": names, "id": var_names}, dtype=object)
    repeated = genes[genes["name"].duplicated(keep=False)]
    numbers = "#" + (repeated.groupby("name").cumcount() + 1).astype(str)
    ids = repeated["id"].mask(repeated.duplicated(keep=False), numbers)
    names = names.copy()
    names[repeated.index] = [f"{a} ({b})" for a, b in zip(repeated["name"], ids, strict=True)]
    return names


def _folded(name: str) -> str:
    return name.strip().casefold()


class GeneIndex:
    """Looks names up exactly or, failing that, without regard to case and stray spaces."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = pd.Series(list(names), dtype=object)
        self._exact = self.names.groupby(self.names).indices
        self._loose = self.names.groupby(self.names.map(_folded)).indices
        # A name that distinct_names() has extended is ambiguous, and not unknown.
        extended = [(i, x.rpartition(" (")[0]) for i, x in enumerate(self.names) if " (" in x]
        stems = pd.Series(dict(extended), dtype=object).map(_folded)
        for stem, positions in stems.groupby(stems).groups.items():
            if len(positions) > 1:
                self._loose.setdefault(stem, positions.to_numpy())

    def matches(self, name: Any) -> np.ndarray:
        """Return the positions that a name may mean: none, one, or several."""
        name, nothing = as_text(name), np.array([], dtype=np.int64)
        exact = self._exact.get(name, self._exact.get(name.strip()))
        return self._loose.get(_folded(name), nothing) if exact is None else exact

    def find_one(self, name: Any, among: str = "the object") -> int:
        """Return the position of one gene, or raise an error that says why there is none."""
        positions = self.matches(name)
        if not len(positions):
            raise KeyError(
                f"There is no gene {name!r} in {among}.{near_misses([name], self.names)}"
            )
        if len(positions) > 1:
            raise ValueError(
                f"The name {name!r} is ambiguous: {len(positions)} genes in {among} have it "
                f"({listing(self.names[positions])}). Use unique names, such as after "
                "adata.var_names_make_unique()."
            )
        return int(positions[0])

    def find_many(self, names: Iterable[Any], among: str = "the object") -> np.ndarray:
        """Return the positions of the unambiguous names, and warn of the others."""
        found = {name: self.matches(name) for name in map(as_text, names)}
        unknown = [name for name, positions in found.items() if len(positions) == 0]
        ambiguous = [name for name, positions in found.items() if len(positions) > 1]
        problems = [f"not in {among}: {listing(unknown)}"] if unknown else []
        problems += [f"ambiguous, naming several genes: {listing(ambiguous)}"] if ambiguous else []
        if len(unknown) + len(ambiguous) == len(found):
            hint = near_misses(unknown, self.names) or " Does gene_symbols= name the right column?"
            raise KeyError(
                f"None of the genes was found ({'; '.join(problems) or 'none given'}).{hint}"
            )
        if problems:
            warn(f"Some genes are left out ({'; '.join(problems)}).")
        return pd.unique(np.concatenate([x for x in found.values() if len(x) == 1]))
