"""Counts from known networks, after the simulations of both papers."""

from collections.abc import Sequence
from string import ascii_lowercase
from typing import Literal

import numpy as np
import pandas as pd
from anndata import AnnData
from numpy.random import Generator
from numpy.typing import ArrayLike
from scipy import sparse

from .._runtime import check_choice, require_memory
from ._graphs import GRAPHS
from ._networks import SCENARIOS, draw_networks, perturbed, plant_changes
from ._populations import Populations, read_shares
from ._sampling import LatentNormal, copula_counts, lognormal_counts

_COUNT_MODELS = {"zip": copula_counts, "umi": lognormal_counts}
_BLOCK_ENTRIES = 2**21


def simulate(
    n_cells: int | Sequence[int] = 500,
    n_genes: int = 100,
    *,
    n_conditions: int | None = None,
    scenario: Literal["i", "ii", "iii", "identical", "null"] = "i",
    n_differing: int | None = None,
    graph: Literal["block", "random", "hub", "cluster", "band", "scale_free"] = "block",
    n_changes: int = 0,
    change_size: float = 0.2,
    counts: Literal["zip", "umi"] = "zip",
    zero_inflation: bool | None = None,
    n_background: int = 0,
    depth: float | Sequence[float] = 1.0,
    depth_sd: float = 0.0,
    condition_mean_sd: float = 0.0,
    n_donors: int | None = None,
    design: Literal["paired", "nested"] = "paired",
    donor_mean_sd: float = 0.3,
    donor_network_sd: float = 0.05,
    donor_correlation: float = 0.5,
    n_states: int = 1,
    state_shares: ArrayLike | None = None,
    marker_fold: float = 8.0,
    doublet_rate: float = 0.0,
    n_batches: int = 1,
    batch_sd: float = 0.5,
    rng: int | Generator | None = 0,
) -> AnnData:
    """Simulate counts of several conditions from known networks.

    The defaults are the first experiment of Dong et al. (2023), section 2.3;
    :doc:`/methods/simulation` has the formulas.

    Parameters
    ----------
    n_cells
        Cells per condition, or one number for each. With donors, cells per donor and condition.
    n_genes
        Genes in the network.
    n_conditions
        By default as many as ``n_cells`` has entries, else 2. Labels are ``"a"``, ``"b"``, ...
    scenario
        ``"i"``: the first ``n_differing`` genes have a network of their own in each condition,
        and the rest share one. ``"ii"``: one structure, different weights. ``"iii"``: different
        structures. ``"identical"``: one network. ``"null"``: independent genes.
    n_differing
        For scenario ``"i"``; by default a fifth of the genes. The paper uses 20 and 50 of 100.
    graph
        The structure of the networks.
    n_changes, change_size
        In each condition after the first, move this many partial correlations by this much.
    counts
        ``"zip"``: Poisson counts joined by a Gaussian copula, with means near 15.
        ``"umi"``: Poisson log-normal counts, with means near 2.5.
    zero_inflation
        Whether counts drop out at random. By default they do for ``"zip"`` only.
    n_background
        Further genes, independent of all others.
    depth, depth_sd
        The median of the cells' relative depth (or one for each condition), and its log's spread.
    condition_mean_sd
        The spread of each gene's log mean between conditions.
    n_donors, design
        Donors per condition: the same ones in each (``"paired"``), or others (``"nested"``).
    donor_mean_sd, donor_network_sd
        The spread between donors of each gene's log mean and each edge's partial correlation.
    donor_correlation
        How alike a paired donor's departures are in two conditions, from 0 to 1.
    n_states, state_shares, marker_fold
        Cell types within each condition, and their proportions (by default equal; one row, or one
        per condition). They share the condition's network. In each, a tenth of the genes have
        ``marker_fold`` times their mean.
    doublet_rate
        The proportion of cells to which the counts of a second cell are added.
    n_batches, batch_sd
        Batches, which cut across conditions, and the spread of each gene's log mean between them.
    rng
        A seed or generator.

    Returns
    -------
    Counts in ``X``, with ``obs["condition"]`` and, if asked for, ``"donor"``, ``"state"`` (such as
    ``"s0"``, or ``"s0+s2"`` for a doublet of two), ``"doublet"`` and ``"batch"``. The truth is in
    ``varp["true_precision_{condition}"]``, ``var["in_network"]``, ``var["true_mean"]``,
    ``var["true_nondropout_rate"]``, ``obs["true_depth"]`` and, under zero inflation,
    ``layers["no_dropout"]``.

    Examples
    --------
    >>> import scjgn
    >>> scjgn.datasets.simulate([300, 100], counts="umi", depth_sd=0.5, n_background=400).shape
    (400, 500)
    """
    if n_conditions is None:
        n_conditions = np.size(n_cells) if np.ndim(n_cells) else 2
    n_differing = n_genes // 5 if n_differing is None else n_differing
    check_choice("scenario", scenario, SCENARIOS)
    check_choice("graph", graph, GRAPHS)
    check_choice("counts", counts, _COUNT_MODELS)
    check_choice("design", design, ("paired", "nested"))
    _check_range(2, np.inf, n_genes=n_genes)
    _check_range(1, np.inf, n_conditions=n_conditions, n_cells=n_cells, n_donors=n_donors)
    _check_range(0, n_genes, n_differing=n_differing)
    _check_range(0, np.inf, n_changes=n_changes, n_background=n_background)
    _check_range(0, 1, change_size=change_size, donor_correlation=donor_correlation)
    _check_range(0, 1, donor_network_sd=donor_network_sd)
    _check_range(0, 2, depth_sd=depth_sd, condition_mean_sd=condition_mean_sd)
    _check_range(0, 2, donor_mean_sd=donor_mean_sd)
    _check_range(1e-6, 1e3, depth=depth)
    _check_range(1, n_genes + n_background, n_states=n_states)
    _check_range(1, 1e3, marker_fold=marker_fold, n_batches=n_batches)
    _check_range(0, 1, doublet_rate=doublet_rate)
    _check_range(0, 2, batch_sd=batch_sd)
    shares = read_shares(state_shares, n_conditions, n_states)
    sizes = _per_condition("n_cells", n_cells, n_conditions)
    depths = _per_condition("depth", depth, n_conditions)
    n_all = n_genes + n_background
    require_memory(
        32.0 * sizes.sum() * (n_donors or 1) * n_all + 24.0 * n_genes**2,
        "This simulation",
        "Ask for fewer cells or genes.",
    )
    if zero_inflation is None:
        zero_inflation = counts == "zip"

    rng = np.random.default_rng(rng)
    networks = draw_networks(scenario, graph, n_conditions, n_genes, n_differing, rng)
    if n_changes:
        networks[1:] = [plant_changes(each, n_changes, change_size, rng) for each in networks[1:]]
    means = rng.gamma(1.5, 10, n_all) if counts == "zip" else rng.lognormal(np.log(1.5), 1, n_all)
    nondropout = rng.beta(3, 1, n_all) if zero_inflation else np.ones(n_all)

    support = sparse.triu(sum(abs(each) for each in networks), 1)
    support = (support + support.T).tocsr()
    kept_share = donor_correlation if design == "paired" else 0
    donor_effects = rng.normal(size=(n_donors or 1, n_all + support.nnz)) * np.sqrt(kept_share)

    populations = Populations.draw(
        n_all, n_states, marker_fold, n_batches, batch_sd, doublet_rate, rng
    )

    def draw(latent: LatentNormal, means: np.ndarray) -> np.ndarray:
        return _COUNT_MODELS[counts](latent.sample(len(means), n_background, rng), means, rng)

    cells, complete, observed, truth = [], [], [], {}
    for k, network in enumerate(networks):
        label = _label(k)
        latent = LatentNormal(network)
        truth[f"true_precision_{label}"] = sparse.csr_matrix(
            sparse.block_diag([latent.precision, sparse.eye_array(n_background)])
        )
        condition_means = means * rng.lognormal(0, condition_mean_sd, n_all)
        for donor, effects in enumerate(donor_effects):
            true_depth = depths[k] * rng.lognormal(0, depth_sd, sizes[k])
            columns = {"condition": label, "true_depth": true_depth}
            sample_means = condition_means
            if n_donors:
                columns["donor"] = f"d{donor + (k * n_donors if design == 'nested' else 0)}"
                own = effects + rng.normal(size=len(effects)) * np.sqrt(1 - kept_share)
                sample_means = condition_means * np.exp(donor_mean_sd * own[:n_all])
                latent = LatentNormal(perturbed(network, support, donor_network_sd * own[n_all:]))
            kinds = populations.draw_cells(sizes[k], shares[k], rng)
            cells.append(pd.DataFrame(columns | populations.describe(kinds)))
            for rows in np.array_split(range(sizes[k]), -(-sizes[k] * n_all // _BLOCK_ENTRIES)):
                state, batch, partner = kinds.to_numpy()[rows].T
                expected = np.outer(true_depth[rows], sample_means)
                drawn = draw(latent, expected * populations.factors(state, batch))
                if (two := partner >= 0).any():
                    factors = populations.factors(partner[two], batch[two])
                    drawn[two] += draw(latent, expected[two] * factors)
                if zero_inflation:
                    complete.append(sparse.csr_matrix(drawn))
                    drawn *= rng.random(drawn.shape, np.float32) < nondropout
                observed.append(sparse.csr_matrix(drawn))

    obs = pd.concat(cells, ignore_index=True).rename(index="c{}".format)
    for column in obs.columns.intersection(["condition", "donor"]):
        obs[column] = pd.Categorical(obs[column], categories=obs[column].unique())
    obs = obs.astype(dict.fromkeys(obs.columns.intersection(["state", "batch"]), "category"))
    var = pd.DataFrame(
        {
            "in_network": np.arange(n_all) < n_genes,
            "true_mean": means,
            "true_nondropout_rate": nondropout,
        }
    ).rename(index="g{}".format)
    layers = {"no_dropout": sparse.vstack(complete)} if zero_inflation else None
    return AnnData(sparse.vstack(observed), obs=obs, var=var, layers=layers, varp=truth)


def _label(index: int) -> str:
    """Return a, b, ..., z, aa, ab, ..."""
    rounds, letter = divmod(index, len(ascii_lowercase))
    return (_label(rounds - 1) if rounds else "") + ascii_lowercase[letter]


def _per_condition(name: str, value: float | Sequence[float], n_conditions: int) -> np.ndarray:
    if np.ndim(value) and np.size(value) != n_conditions:
        raise ValueError(f"`{name}` has {np.size(value)} entries for {n_conditions} conditions.")
    return np.broadcast_to(value, n_conditions)


def _check_range(low: float, high: float, **values: float | Sequence[float] | None) -> None:
    for name, value in values.items():
        if value is not None and not all(low <= each <= high for each in np.ravel(value)):
            raise ValueError(f"`{name}` must lie between {low} and {high}, not {value}.")
