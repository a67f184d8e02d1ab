"""Programmes: sets of genes that rise together under one driver.

Their true levels are nearly copies of each other. Any member then explains the others away, and
which of them a sparse model links is chance. So members are adjusted for as they were measured,
and their edges are called direct only where they exceed what the driver gives.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..._counts.moments import Moments
from ..._runtime import row_blocks
from ...ggm._regression import RIDGE
from ..null import PairNull
from .screening import Screen

# In a tight set, the true levels of at least four genes all correlate so much.
_TIGHT = 0.3
# A path through one gene that gives this much of a correlation gives all of it, within error.
_MEDIATED = 0.8
# In a network of programmes over 90% of the links are positive. Where signs are random half are,
# or up to 70% of the surest ones.
_MOSTLY_POSITIVE = 0.8
# There over a third of the linked genes are seen to be in tight sets; around hubs, a few percent.
_OFTEN_TIGHT = 0.15
# Where unlinked pairs vary so many times as much as chance gives, no sparse network explains the
# data; unless the genes are so few that most pairs lie near a link.
_DENSE, _FEW_GENES = 1.5, 150
# So many correlates are all positive by chance in one set in a hundred or so.
_POSITIVE_CORRELATES = 7
# Genes that share over a third of their true variance are taken as copies of one programme.
_COPIES = np.sqrt(1 / 3)
# A driver explains an edge if it gives at least this fraction of the pair's correlation.
_EXPLAINED = 0.6
# The genes that are searched for common partners, and of those, the ones that show the driver.
_CORRELATES, _WITNESSES = 16, 4
# Of a thousand genes, hardly one correlates so clearly with both of a pair by chance.
_WITNESS_Z = 2.5


def _by_chance(n_genes: int) -> float:
    """Return the largest normal score that chance gives among all the pairs."""
    return np.sqrt(4 * np.log(n_genes))


def _correlates(correlation: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """Return the other genes that are most correlated with each of these, in either direction."""
    closest = np.empty((len(genes), min(_CORRELATES, len(correlation) - 1)), np.int64)
    for rows in row_blocks(len(genes)):
        distance = -np.abs(correlation[genes[rows]])
        distance[np.arange(len(distance)), genes[rows]] = np.inf
        closest[rows] = np.argpartition(distance, closest.shape[1], axis=1)[:, : closest.shape[1]]
    return closest


def _closest(
    correlation: np.ndarray, dof: float, noise: np.ndarray, genes: np.ndarray
) -> np.ndarray:
    """Tell, in two rows, which genes are in a tight set, and have only positive correlates."""
    among, sd = np.column_stack([genes, _correlates(correlation, genes)]), np.sqrt(1 - noise)
    rows, columns = among[:, :, None], among[:, None, :]
    between = correlation[rows, columns] * (rows != columns)
    # In standard errors beyond the threshold, less two for having been chosen as the largest.
    excess = (between.clip(0) - _TIGHT * sd[rows] * sd[columns]) * np.sqrt(dof) - 2
    # A gene that is seen to carry the whole correlation is the driver, and resolves the pair.
    true = ((between - dof**-0.5) / (sd[rows] * sd[columns])).clip(0, 1)
    through = np.max([true[:, :, [w]] * true[:, [w]] for w in range(among.shape[1])], axis=0)
    excess[(through > _MEDIATED * true) & (true < _COPIES)] = -np.inf
    own, z = excess[:, 0, 1:], between[:, 0, 1:] * np.sqrt(dof) / _by_chance(len(noise))
    # Two more genes must be close to both; or one, twice as close.
    others = np.sort(np.minimum(own[:, None, :], excess[:, 1:, 1:]), axis=-1)[..., -2:].mean(-1)
    is_positive = ((z > 1).sum(1) >= _POSITIVE_CORRELATES) & (z > -0.5).all(1)
    return np.array([np.minimum(own, others).max(1) > 0, is_positive])


def find_members(
    moments: Moments, noise: np.ndarray, screen: Screen, inflation: np.ndarray
) -> np.ndarray:
    """Tell which genes are taken as members of programmes.

    Where weak structure is everywhere, or links are positive and form tight sets, as in real cells,
    that is every gene: a weak member cannot be told from none. Otherwise it is the genes of the
    tight sets that rise together.
    """
    n_genes, weights = noise.shape[1], moments.dof / np.sqrt(moments.dof.sum())
    z = weights @ screen.pcor
    is_link = screen.is_neighbor & (np.abs(z) > _by_chance(n_genes))
    # A link that only shows once others are adjusted for takes its sign from the adjusting.
    marginal = weights @ moments.correlation[:, screen.source[is_link], screen.target[is_link]]
    is_link[is_link] = marginal * np.sign(z[is_link]) > _by_chance(n_genes)
    linked, member = (
        np.union1d(screen.source[is_link], screen.target[is_link]),
        np.zeros(n_genes, bool),
    )
    if n_genes > _FEW_GENES and np.median(inflation) > _DENSE:
        return ~member
    if len(linked) < 3:
        return member
    groups = zip(moments.correlation, moments.dof, noise, strict=True)
    is_tight, is_positive = np.stack([_closest(*own, linked) for own in groups], axis=1)
    if np.mean(z[is_link] > 0) > _MOSTLY_POSITIVE and is_tight.any(0).mean() > _OFTEN_TIGHT:
        return ~member
    member[linked] = (is_tight & is_positive).any(0)
    return member


def _given_correlates(
    correlation: np.ndarray, source: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Return each pair's partial correlation, given the closest correlates of its source."""
    genes, place = np.unique(source, return_inverse=True)
    among = np.column_stack([source, target, _correlates(correlation, genes)[place]])
    is_used = np.column_stack([np.ones((len(among), 2), bool), among[:, 2:] != target[:, None]])
    blocks = correlation[among[:, :, None], among[:, None]] * (
        is_used[:, :, None] & is_used[:, None]
    )
    blocks[:, *np.diag_indices(among.shape[1])] = 1 + RIDGE
    precision = np.linalg.solve(blocks, np.eye(among.shape[1], 2, dtype=blocks.dtype))
    return -precision[:, 0, 1] / np.sqrt(np.abs(precision[:, 0, 0] * precision[:, 1, 1]))


def find_copies(moments: Moments, k: int, member: np.ndarray, noise: np.ndarray) -> pd.DataFrame:
    """Return the pairs of members whose true levels may be copies, and the probability of that."""
    genes, root = np.flatnonzero(member), np.sqrt(moments.dof[k])
    by_chance = _by_chance(len(member))
    among = moments.correlation[k][np.ix_(genes, genes)]
    source, target = genes[np.array(np.nonzero(np.triu(among > np.tanh(by_chance / root), 1)))]
    fisher = np.arctanh(moments.correlation[k, source, target].clip(max=1) / (1 + RIDGE))
    sd = np.sqrt(
        PairNull.of(moments.of_group(k), source, target).variance(fisher[None], root**-2)[0]
    )
    excess = fisher - np.arctanh(_COPIES * np.sqrt((1 - noise[source]) * (1 - noise[target])))
    probability = ndtr(fisher / sd - by_chance) * ndtr(excess / sd)
    columns = {"source": source, "target": target, "z": fisher / sd, "probability": probability}
    pcor = _given_correlates(moments.correlation[k], source[excess > 0], target[excess > 0])
    return pd.DataFrame(columns)[excess > 0].assign(pcor=pcor.clip(-1, 1).astype(float))


def shares_driver(
    correlation: np.ndarray, dof: float, source: np.ndarray, target: np.ndarray
) -> np.ndarray:
    """Tell whether a driver that the pair shares with other genes explains its correlation.

    Under one driver, r(u, v) r(w, x) = r(u, w) r(v, x) for any other members w and x (Spearman's
    tetrads). With a single other member nothing can be tested, and its closeness decides.
    """
    genes, place = np.unique(np.r_[source, target], return_inverse=True)
    u, v = source[:, None], target[:, None]
    others = np.hstack(np.split(_correlates(correlation, genes)[place], 2))
    own = correlation[source, target]
    closeness = np.minimum(np.abs(correlation[u, others]), np.abs(correlation[v, others]))
    closeness[(others == u) | (others == v) | (closeness * np.sqrt(dof) < _WITNESS_Z)] = 0
    order = np.argsort(-closeness, axis=1)[:, : 2 * _WITNESSES]  # each may be listed twice
    witnesses = np.take_along_axis(others, order, axis=1)
    counts = np.take_along_axis(closeness, order, axis=1) > 0
    w, x = witnesses[:, :, None], witnesses[:, None, :]
    between = correlation[w, x] * ((w != x) & counts[:, :, None] & counts[:, None, :])
    implied = np.einsum(
        "nw,nx,nwx->n", correlation[u, witnesses], correlation[v, witnesses], between
    )
    implied /= (between**2).sum((1, 2)) + 1 / dof
    explained = np.maximum(implied * np.sign(own), closeness.max(1))
    return explained >= _EXPLAINED * np.abs(own)
