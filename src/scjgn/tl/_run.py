"""What every network function does: read, score, estimate in each split, and write."""

from collections.abc import Callable, Mapping
from typing import Any

from anndata import AnnData

from .._anndata import Reading, write_network
from .._counts.residuals import Residuals, adjust
from .._counts.scores import make_scores
from .._inference.edge_table import Network


def run(
    arguments: Mapping[str, Any],
    reading: Reading,
    estimate: Callable[[Residuals], Network],
    *,
    method: str,
    params: Mapping[str, Any],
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
    **scoring
        Options of the transform.
    """
    residuals = adjust(make_scores(reading.expression, reading.transform, **scoring))
    networks = [estimate(residuals.of_groups(groups)) for groups in reading.groups_by_split]
    adata, key, copy = (arguments[name] for name in ("adata", "key_added", "copy"))
    return write_network(
        adata, key, reading, residuals, networks, method=method, params=params, copy=copy
    )
