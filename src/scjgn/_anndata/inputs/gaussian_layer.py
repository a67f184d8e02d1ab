"""What a layer of scores no longer shows about its counts, kept beside it for later steps."""

from dataclasses import replace

import numpy as np
from anndata import AnnData

from ..._counts.expression import Expression, Measurement
from ..records import read_record
from .matrices import Matrix

_MEASURED = "{}_measured"
_OWN_SHARE = "{}_depth_share"


def facts_to_inherit(key: str, expression: Expression) -> dict[str, np.ndarray]:
    """Return arrays of groups by genes, by their names in ``varm``."""
    facts = {_MEASURED.format(key): expression.measured}
    facts |= {f"{key}_{name}": x for name, x in expression.measurement._asdict().items()}
    if expression.depth is not None and expression.depth.own_share is not None:
        facts[_OWN_SHARE.format(key)] = expression.depth.own_share
    return facts


def _mixing(adata: AnnData, key: str, groups: np.ndarray) -> np.ndarray:
    """Return groups by the layer's groups; one that the layer did not know takes their average."""
    known = np.asarray(read_record(adata, key, "groups")["groups"]).tolist()
    mix = np.array([[label == other for other in known] for label in groups.tolist()], dtype=float)
    mix[~mix.any(1)] = 1 / len(known)
    return mix


def inherit_measured(adata: AnnData, key: str, matrix: Matrix, groups: np.ndarray) -> Matrix:
    """Mark genes that were hardly detected: their scores vary with depth all the same."""
    if (stored := adata.varm.get(_MEASURED.format(key))) is None:
        return matrix
    measured = _mixing(adata, key, groups) @ np.asarray(stored).T > 0
    return replace(matrix, survey=replace(matrix.survey, measured=measured & matrix.survey.varies))


def inherit_measurement(
    adata: AnnData, key: str, expression: Expression, groups: np.ndarray, genes: np.ndarray
) -> Expression:
    """Add what the counts told about each gene's noise, and about the depth stored with them."""
    mix = _mixing(adata, key, groups)

    def stored(name: str) -> np.ndarray:
        return mix @ np.asarray(adata.varm[name])[genes].T

    names = [f"{key}_{name}" for name in Measurement._fields]
    if all(name in adata.varm for name in names):
        expression = replace(expression, measurement=Measurement._make(map(stored, names)))
    if expression.depth is not None and _OWN_SHARE.format(key) in adata.varm:
        error, share = (
            mix @ np.asarray(read_record(adata, key, "depth_error")["depth_error"]),
            stored(_OWN_SHARE.format(key)),
        )
        expression = replace(
            expression, depth=replace(expression.depth, error=error, own_share=share)
        )
    return expression
