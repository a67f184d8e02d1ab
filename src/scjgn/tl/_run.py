"""What every network function does: read, score, estimate in each split, and write."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from anndata import AnnData

from .._anndata import Reading, warn, write_network
from .._counts.cells import Cells
from .._counts.detection import count_detected_together
from .._counts.residuals import Residuals, adjust
from .._counts.scores import make_scores
from .._inference.edge_table import Network, without_pairs
from .._inference.edges import EdgeOptions


def edge_options(reading: Reading, **options: Any) -> EdgeOptions:
    """Return what the edge test should know of the genes that were read."""
    told = {"artefacts": reading.artefacts, "added": reading.added, **options}
    return EdgeOptions(**{name: value for name, value in told.items() if value is not None})


def _finished(network: Network, cells: Cells, artefacts: np.ndarray | None) -> Network:
    """Leave out the pairs that share reads, and count the cells behind each edge."""
    edges = without_pairs(network.results["edges"], artefacts)
    if "n_cells" not in edges:
        pairs = edges[["source", "target"]].to_numpy().T
        edges = edges.assign(
            n_cells=count_detected_together(cells, edges["group"].to_numpy(), pairs)
        )
    if not network.results.get("edge_test", {}).get("converged", True):
        warn("The edge test did not converge, so edges near the threshold are uncertain.")
    return replace(network, results={**network.results, "edges": edges})


def run(
    arguments: Mapping[str, Any],
    reading: Reading,
    estimate: Callable[[Residuals], Network],
    *,
    method: str,
    params: Mapping[str, Any],
    selected: tuple[str, ...] = (),
    **scoring: Any,
) -> AnnData | None:
    """Fit and store a network, and return what a public function returns.

    Parameters
    ----------
    arguments
        Those of the public function, which is named ``method``.
    reading
        The cells and genes.
    estimate
        Fits the conditions of one split.
    params
        The estimator's own arguments, to store.
    selected
        Those of them that the estimator chooses, and returns among its results.
    **scoring
        Options of the transform.
    """
    residuals = adjust(make_scores(reading.expression, reading.transform, **scoring))
    cells = reading.expression.cells
    networks = [
        _finished(estimate(residuals.of_groups(groups)), cells.of_groups(groups), reading.artefacts)
        for groups in reading.groups_by_split
    ]
    if len(networks) == 1:  # the selected penalties take the place of those to choose from
        params = {
            **params,
            **{x: networks[0].results[x] for x in selected if x in networks[0].results},
        }
    adata, key, copy = (arguments[name] for name in ("adata", "key_added", "copy"))
    return write_network(
        adata, key, reading, residuals, networks, method=method, params=params, copy=copy
    )
