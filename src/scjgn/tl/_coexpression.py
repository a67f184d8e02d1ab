"""Which genes' true levels rise and fall together."""

from __future__ import annotations

from functools import partial

import numpy as np
from anndata import AnnData

from .._anndata import (
    EXCLUDED,
    CellStates,
    GeneMask,
    Labels,
    Names,
    SizeFactors,
    check_writable,
    read_arguments,
    with_shared_docs,
)
from .._counts.scores import Transform
from .._inference.coexpression import check_coexpression_size, fit_coexpression
from ._run import run


@with_shared_docs
def coexpression(
    adata: AnnData,
    groupby: str | None = None,
    *,
    groups: Labels = None,
    layer: str | None = None,
    use_raw: bool | None = None,
    mask_var: GeneMask = None,
    genes: Names = None,
    gene_symbols: str | None = None,
    size_factors: SizeFactors = "auto",
    covariates: Names = None,
    transform: Transform = "auto",
    split_by: str | None = None,
    add_genes: Names = None,
    exclude: Names = EXCLUDED,
    cell_states: CellStates = "auto",
    key_added: str = "coexpression",
    copy: bool = False,
    rng: int | np.random.Generator | None = 0,
) -> AnnData | None:
    """Estimate, in each condition, how closely genes' true levels go together.

    The correlation is that of two genes' log levels, free of depth and of counting noise, so it
    means the same for lowly and highly expressed genes. Unlike an edge of
    :func:`~scjgn.tl.joint_network`, it may run through other genes. See :doc:`/coexpression`, and
    :doc:`/methods/coexpression` for the model.

    Parameters
    ----------
    adata
        Cells by genes.
    groupby
        The ``obs`` column of conditions. Without it all cells are one group.
    {reading}
    {scores}
    {network}
    {writing}
    rng
        Not used: nothing here is random.

    Returns
    -------
    None, or the copy. Read the result with :func:`~scjgn.get.edges`, :func:`~scjgn.get.neighbors`
    or :func:`~scjgn.get.matrix`, and divide it with :func:`~scjgn.tl.modules`. Writes:

    ``varp["{key}_corr_{group}"]``
        Each correlation, times the probability that it is not 0.
    ``varp["{key}_zscore_{group}"]``
        Each pair's test statistic, on one side of the diagonal.
    ``uns[key]``, ``var["{key}_gene_index"]``
        The tests, the arguments, ``"noise"`` (its share of each gene's variance, conditions by
        genes) and ``"null"`` (what the bulk of the pairs showed, per condition).

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.coexpression(adata, "cell_type")
    >>> scjgn.get.neighbors(adata, "CD74").head()
    """
    arguments = dict(locals())
    check_writable(adata, key_added, copy=copy)
    reading = read_arguments(arguments)
    check_coexpression_size(len(reading.groups), len(reading.genes))
    estimate = partial(fit_coexpression, artefacts=reading.artefacts)
    return run(arguments, reading, estimate, method="coexpression", params={})
