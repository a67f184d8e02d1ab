"""Which columns of a matrix are genes, and not antibodies, guides or peaks."""

from typing import Any

import numpy as np

from ..columns import column

# As Cell Ranger, muon and the NeurIPS multimodal data write them.
_COLUMNS = "feature_types", "feature_type", "modality"
_GENES = "gene expression", "gex", "rna"


def are_genes(var: Any) -> np.ndarray:
    """Return a mask of the features; all count as genes unless some are marked as such."""
    for name in (name for name in _COLUMNS if name in var.columns):
        types = column(var, name, "var")
        if (is_gene := types.astype(str).str.casefold().isin(_GENES)).any():
            return (is_gene | types.isna()).to_numpy(bool)
    return np.ones(len(var.index), dtype=bool)
