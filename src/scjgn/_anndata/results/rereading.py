"""Reading again the data that a network was fitted to, and refusing if they have changed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from ..._counts.cells import Cells
from ..._counts.residuals import Residuals, adjust
from ..._counts.scores import make_scores
from ..._counts.sources.blocks import Block
from ..checksums import source_entry, weighted_totals
from ..columns import column
from ..inputs.groups import read_groups
from ..inputs.reading import Reading, read_expression
from ..lazy import in_memory
from ..messages import note
from ..records import find_records, read_record, size_factor_column, state_column
from .stored_network import StoredNetwork

# Room for single-precision sums taken in another order.
_TOLERANCE = 2e-5
_AS_FITTED = ("groupby", "split_by", "covariates", "cell_states", "transform")


def _size_factor_choices(adata: AnnData, key: str, params: Mapping[str, Any]) -> list[str | None]:
    """Return the stored choice, then what ``"auto"`` meant, which later steps may have changed."""
    choice = params.get("size_factors")
    if choice == "array":
        return [size_factor_column(key)]
    if choice != "auto":
        return [choice]
    columns = (name for name in adata.obs.columns if f"obs[{name!r}]" == params["depth_from"])
    return [choice, next(columns, "total")]


def ways_to_read(adata: AnnData, key: str) -> list[dict[str, Any]]:
    """Return the matrix and depth of the step under this key, then where they may be now."""
    params = in_memory(adata.uns[key]["params"])
    layer, use_raw = params.get("layer"), bool(params["use_raw"])
    ours = {*find_records(adata, "imputed"), *find_records(adata, "gaussian")}
    slots = [(layer, use_raw)]
    if layer not in ours:
        derived = ours | {f"{name}_dropout_prob" for name in ours}
        slots += [(None, False), *((name, False) for name in adata.layers if name not in derived)]
        slots += [(None, True)] if adata.raw is not None else []
    ways = product(dict.fromkeys(slots), _size_factor_choices(adata, key, params))
    return [{"layer": x, "use_raw": raw, "size_factors": depth} for (x, raw), depth in ways]


def _readings(network: StoredNetwork, key: str, **changes: Any) -> Iterator[Reading | Exception]:
    """Read the network's genes in each of the ways that the step under this key may have."""
    adata, fitted = network.adata, network.record["params"]
    arguments = {name: fitted.get(name) for name in _AS_FITTED}
    if (states := state_column(network.key)) in adata.obs.columns and fitted.get("cell_states"):
        arguments["cell_states"] = states
    arguments["groups"] = fitted.get("groupby") and pd.unique(network.groups)
    arguments["mask_var"] = np.isin(np.arange(adata.n_vars), network.positions)
    for where in ways_to_read(adata, key):
        try:
            yield read_expression(adata, **arguments | where | changes)
        except (KeyError, ValueError) as error:
            yield error


def _refusal(network: StoredNetwork, cause: str) -> ValueError:
    return ValueError(
        f"The network {network.key!r} was fitted to other data than the object now holds: {cause} "
        f"Run scjgn.tl.{network.record['method']} again, or use the object as it was."
    )


def group_places(reading: Reading, network: StoredNetwork) -> np.ndarray:
    """Return where a network's groups are among those that were read, or -1."""
    if reading.splits is None:
        return pd.Index(reading.groups).get_indexer(network.groups)
    splits = network.record.get("splits", [network.split] * len(network.groups))
    known = pd.MultiIndex.from_arrays([reading.splits, reading.groups])
    return known.get_indexer(list(zip(splits, network.groups, strict=True)))


def _checked(network: StoredNetwork) -> tuple[Reading, Residuals]:
    """Return the first reading that has the stored fingerprint."""
    record = network.record
    if n_gone := len(record["genes"]) - len(network.positions):
        raise _refusal(network, f"{n_gone:,} of its genes were removed.")
    stored = np.asarray(record["fingerprint"])[:, network.fitted_index]
    least = _TOLERANCE * np.median(np.abs(stored))
    causes = []
    for reading in _readings(network, network.key):
        if isinstance(reading, Exception):
            causes.append(str(reading.args[0]))
            continue
        places = group_places(reading, network)
        sizes = np.append(reading.expression.cells.sizes, 0)[places]
        if not np.array_equal(sizes, then := np.asarray(record["n_cells"])):
            causes.append(
                f"its conditions had {then.tolist()} cells, and now have {sizes.tolist()}."
            )
            continue
        if np.array_equal(reading.genes, network.positions):
            residuals = adjust(make_scores(reading.expression, reading.transform))
            is_same = np.allclose(residuals.fingerprint[places], stored, _TOLERANCE, least)
            # Format 1 took its fingerprints of scores that are no longer made.
            if is_same or record.get("fitted_in_format", record["format_version"]) == 1:
                return reading, residuals
        causes.append("values, labels or covariates have changed, or the cells' total counts.")
    raise _refusal(network, causes[0])


def _totals(_: int, block: Block) -> tuple:
    return (np.ravel(np.rint(block).sum(0)),)


def _made_from(adata: AnnData, key: str, source: Reading) -> bool | None:
    """Tell whether counts are those that a layer was made from, or None if it cannot tell."""
    if (stored := adata.varm.get(f"{key}_mean_count")) is None:
        return None
    record, cells = read_record(adata, key, "params", "groups"), source.expression.cells
    groupby = record["params"].get("groupby")
    group, labels = read_groups(adata, groupby, groupby and record["groups"])
    used = np.isfinite(column(adata.obs, size_factor_column(key), "obs").to_numpy(float))
    cells = Cells(cells.source, group, len(labels)).keep(used)
    if (name := source_entry(key)) in adata.varm and name in adata.obsm:
        weights, checksums = (np.ravel(in_memory(x[name])) for x in (adata.obsm, adata.varm))
        return np.allclose(weighted_totals(cells, weights), checksums[source.genes], rtol=1e-12)
    # Format 1 kept only the gene means.
    means = np.concatenate(cells.sum(_totals)) / cells.sizes[cells.sizes > 0, None]
    then = np.asarray(stored)[source.genes].T
    return means.shape == then.shape and np.allclose(means, then, rtol=_TOLERANCE)


def _behind_layers(network: StoredNetwork, reading: Reading) -> Reading:
    """Follow our own layers back to the counts that they were made from, if those are there."""
    adata, key = network.adata, reading.slot.layer
    made = find_records(adata, "imputed") | find_records(adata, "gaussian")
    if key is None or key not in made:
        return reading
    imputed, seen, changed = False, set(), False
    while key in made and key not in seen:
        first, imputed = key, imputed or made[key]["kind"] == "imputed"
        seen.add(key)
        key = made[key]["params"].get("layer")
    for source in _readings(network, first, transform="copula" if imputed else "auto"):
        if isinstance(source, Reading) and (imputed or source.expression.kind == "counts"):
            if is_same := _made_from(adata, first, source):
                note(f"differences are tested on {source.slot}, from which {reading.slot} was made")
                return source
            changed |= is_same is not None
    if changed:
        raise _refusal(network, f"the counts behind {reading.slot} have changed.")
    if imputed:
        raise ValueError(
            "Imputed values cannot be tested, since imputing each condition gives it links of its "
            f"own, and the counts behind {reading.slot} are gone. Put them in layers['counts']."
        )
    return reading


def reread(network: StoredNetwork) -> tuple[Reading, Residuals]:
    """Return what to test for a whole network: the count-copula scores, wherever there are counts.

    Only for these is it known how precisely each gene is measured.
    """
    fitted, residuals = _checked(network)
    reading = _behind_layers(network, fitted)
    expression = reading.expression
    if expression.kind == "counts" and reading.transform != "none":
        reading = replace(reading, transform="copula")
    if reading.slot != fitted.slot or reading.transform != fitted.transform:
        residuals = adjust(make_scores(expression, reading.transform))
    return reading, residuals
