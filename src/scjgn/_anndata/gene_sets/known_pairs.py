"""Pairs of genes that are known to interact, such as STRING's or CollecTRI's."""

from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._runtime import listing
from ..messages import note
from ..names import GeneIndex, gene_names
from .files import read_pairs

KnownPairs: TypeAlias = Any


def read_known_pairs(
    adata: AnnData, prior: KnownPairs, gene_symbols: str | None
) -> np.ndarray | None:
    """Return two rows of positions in ``var``: each pair that the object has, once."""
    if prior is None:
        return None
    codes, names = pd.factorize(read_pairs(prior).to_numpy().T.ravel())
    index = GeneIndex(gene_names(adata, gene_symbols))
    positions = np.array(
        [found[0] if len(found) == 1 else -1 for found in map(index.matches, names)] + [-1]
    )
    pairs = np.sort(positions[codes].reshape(2, -1), axis=0)
    pairs = np.unique(pairs[:, (pairs[0] >= 0) & (pairs[0] < pairs[1])], axis=1)
    if not pairs.size:
        raise ValueError(
            f"No pair in prior= joins two genes of the object. It names {listing(names)}, and the "
            f"object {listing(index.names)}. Does gene_symbols= name the right column?"
        )
    return pairs


def among(pairs: np.ndarray | None, genes: np.ndarray) -> np.ndarray | None:
    """Return the pairs of the fitted genes, as positions among those."""
    if pairs is None:
        return None
    fitted = np.searchsorted(genes, pairs[:, np.isin(pairs, genes).all(0)])
    note(f"{fitted.shape[1]:,} pairs of prior= join two fitted genes")
    return fitted
