"""Real counts that need no download."""

import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData
from scipy import sparse

_N_CELL_TYPES = 4
_NORMALIZED_DEPTH = 1e4


def pbmc() -> AnnData:
    """Return UMI counts of 765 genes in the four commonest cell types of a blood sample.

    The cells are those of :func:`scanpy.datasets.pbmc68k_reduced`, which scanpy ships: a sample
    of the 68k PBMC data of 10x Genomics, with its labels.

    Returns
    -------
    Counts in ``X``, with ``obs["cell_type"]`` and, in ``obs["n_counts"]``, each cell's total over
    all genes that were sequenced.

    Examples
    --------
    >>> import scjgn
    >>> scjgn.datasets.pbmc().obs["cell_type"].nunique()
    4
    """
    source = sc.datasets.pbmc68k_reduced()
    labels = source.obs["bulk_labels"]
    kept = labels.isin(labels.value_counts().index[:_N_CELL_TYPES]).to_numpy()
    depth = source.obs["n_counts"].to_numpy(np.float64)[kept]
    if "counts" in source.layers:
        counts = source.layers["counts"][kept].toarray()
    else:  # older releases of scanpy keep only the logs
        normalized = np.expm1(source.raw.X[kept].toarray().astype(np.float64))
        counts = np.rint(normalized * depth[:, None] / _NORMALIZED_DEPTH)
    cell_type = labels[kept].cat.remove_unused_categories().cat.as_unordered()
    return AnnData(
        sparse.csr_matrix(counts, dtype=np.float32),
        obs=pd.DataFrame({"cell_type": cell_type, "n_counts": depth}).rename_axis(None),
        var=pd.DataFrame(index=source.var_names.rename(None)),
    )
