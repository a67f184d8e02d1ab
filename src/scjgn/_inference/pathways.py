"""A joint network for each of many gene sets, as flat tables."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from scipy import sparse

from .._counts.moments import Moments, compute_set_moments
from .._counts.residuals import Residuals
from .._counts.subsampling import Subsampler
from .._runtime import (
    draw_seed,
    n_threads,
    one_thread,
    progress_bar,
    require_memory,
    single_threaded_blas,
)
from .edge_table import stored_qvalue
from .edges import EdgeOptions
from .joint import JointOptions, fit_joint

# Per group and pair of a set's genes: the sums, the blocks being added, and the correlation.
_BYTES_PER_PAIR = 32


class PathwayFits(NamedTuple):
    """Tables in which ``source``, ``target`` and ``gene`` are columns of the scores."""

    summary: pd.DataFrame
    members: pd.DataFrame
    edges: pd.DataFrame
    precision: pd.DataFrame
    """The non-zero entries on and above each diagonal."""
    selection: pd.DataFrame


def _fit_set(
    genes: np.ndarray,
    moments: Moments,
    options: JointOptions,
    test: EdgeOptions,
    subsample: Subsampler | None,
    seed: int,
) -> PathwayFits:
    with one_thread():
        network = fit_joint(moments, options, test.of_genes(genes), subsample, seed)
    results, edges = network.results, network.results["edges"]
    entries = sparse.vstack([sparse.triu(x) for x in network.matrices["precision"]], format="coo")
    group, source = np.divmod(entries.row, len(genes))
    places = {
        "group": group.astype(np.int32),
        "source": genes[source],
        "target": genes[entries.col],
    }
    summary = {name: results.get(name, np.nan) for name in ("lambda1", "lambda2")}
    return PathwayFits(
        summary=pd.DataFrame([summary | {"converged": results["convergence"]["converged"]}]),
        members=pd.DataFrame({"gene": genes}),
        edges=edges.assign(source=genes[edges["source"]], target=genes[edges["target"]]),
        precision=pd.DataFrame(places | {"value": entries.data}),
        selection=results.get("selection", pd.DataFrame()),
    )


def _stacked(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    pathway = np.repeat(np.arange(len(tables), dtype=np.int32), [len(table) for table in tables])
    return pd.concat(tables, ignore_index=True).assign(pathway=pathway)


def check_set_memory(sizes: np.ndarray, n_groups: int) -> None:
    """Refuse sets whose correlations do not fit in memory together."""
    require_memory(
        _BYTES_PER_PAIR * n_groups * np.sum(sizes.astype(float) ** 2),
        f"Fitting {len(sizes):,} gene sets of up to {sizes.max():,} genes",
        "Lower max_genes, or choose fewer sets with pathways=.",
    )


def fit_gene_sets(
    residuals: Residuals,
    gene_sets: Sequence[np.ndarray],
    options: JointOptions,
    test: EdgeOptions,
    *,
    n_jobs: int | None,
    rng: Any,
) -> tuple[PathwayFits, float]:
    """Fit every set, and return the tables with a ``pathway`` column, and their largest q-value."""
    sizes, n_groups = np.array([len(genes) for genes in gene_sets]), residuals.cells.n_groups
    check_set_memory(sizes, n_groups)
    max_qvalue = stored_qvalue(n_groups * int(np.sum(sizes * (sizes - 1) // 2)))
    moments = compute_set_moments(residuals, gene_sets)
    subsampler = Subsampler(residuals) if options.criterion == "stars" else None
    # One seed for all, so that a set's subsamples do not depend on the order or the workers.
    seed = rng if isinstance(rng, int) else draw_seed(rng)

    order = np.argsort(-sizes, kind="stable")  # no worker is left with a large set at the end
    tasks = (
        joblib.delayed(_fit_set)(
            gene_sets[i].astype(np.int32),
            moments[i],
            options,
            replace(test, max_qvalue=max_qvalue),
            subsampler and subsampler.select(gene_sets[i]),
            seed,
        )
        for i in order
    )
    _, configured = joblib.parallel.get_active_backend()
    workers = n_jobs or configured or n_threads()
    parallel = joblib.Parallel(workers, prefer="threads", return_as="generator")
    fits = {}
    with single_threaded_blas(), progress_bar("Gene sets", len(order), unit="set") as bar:
        for i, fit in zip(order, parallel(tasks), strict=True):
            fits[i] = fit
            bar.update()
    by_table = zip(*(fits[i] for i in range(len(order))), strict=True)
    return PathwayFits(*map(_stacked, by_table)), max_qvalue
