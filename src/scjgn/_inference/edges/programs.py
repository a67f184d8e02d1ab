"""Programmes: sets of genes that rise together under one driver.

Their true levels are nearly copies of each other. Any member then explains the others away, and
which of them a sparse model links is chance. So members are adjusted for as they were measured,
and their edges are called direct only where they exceed what the driver gives.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from ..._counts.moments import Moments
from ..._counts.two_groups import two_group_posterior
from ..._runtime import row_slices
from ...ggm._regression import RIDGE
from ..null import PairNull
from .screening import Screen

# A member, its partner and two more genes all have true levels that correlate at least so much.
_TIGHT = 0.3
# How often that can be seen of a member, and of a linked gene that is none.
_SEEN_TIGHT = 0.3, 0.02
# Genes that share over half of their true variance are copies, whatever else is known of them.
_COPIES = np.sqrt(0.5)
# The fraction of a member's links that are negative; in other networks a half are.
_NEGATIVE_LINKS = 0.1
# A driver explains an edge if it gives at least this fraction of the pair's correlation.
_EXPLAINED = 0.75
# The genes that are searched for common partners, and of those, the ones that show the driver.
_CORRELATES, _WITNESSES = 16, 4
_ROWS_PER_TASK = 512


def _correlates(correlation: np.ndarray, genes: np.ndarray) -> np.ndarray:
    """Return the genes that are most correlated with each of these; fewer may include itself."""
    n_kept, parts = (
        min(_CORRELATES, len(correlation)),
        [np.empty((0, min(_CORRELATES, len(correlation))), int)],
    )
    for rows in row_slices(len(genes), _ROWS_PER_TASK):
        distance = -correlation[genes[rows]]
        distance[np.arange(len(distance)), genes[rows]] = np.inf
        parts.append(np.argpartition(distance, n_kept - 1, axis=1)[:, :n_kept])
    return np.concatenate(parts)


def _in_tight_set(
    correlation: np.ndarray, dof: float, sd: np.ndarray, genes: np.ndarray
) -> np.ndarray:
    """Return each gene's probability of lying in a set whose true levels all correlate."""
    among = np.column_stack([genes, _correlates(correlation, genes)])
    rows, columns = among[:, :, None], among[:, None, :]
    # In standard errors beyond the threshold, less two for having been chosen as the largest.
    excess = (correlation[rows, columns] - _TIGHT * sd[rows] * sd[columns]) * np.sqrt(dof) - 2
    absent = -_TIGHT * (sd[genes] * sd[among].mean(1))[:, None, None] * np.sqrt(dof) - 2
    excess = np.where(rows == columns, absent, np.maximum(excess, absent))
    own = excess[:, 0, 1:]
    thirds = np.sort(np.minimum(own[:, None, :], excess[:, 1:, 1:]), axis=-1)[..., -2:].mean(-1)
    return ndtr(np.minimum(own, thirds).max(1))


def _sign_evidence(screen: Screen, dof: np.ndarray, n_genes: int) -> np.ndarray:
    """Return each gene's log likelihood ratio for a programme, by the signs of the links nearby."""
    is_positive = dof @ screen.pcor[:, screen.is_neighbor] > 0
    likelihood = np.where(is_positive, 1 - _NEGATIVE_LINKS, _NEGATIVE_LINKS)
    links = screen.pairs(screen.is_neighbor, n_genes)
    own = links.sum_by_gene(np.log(likelihood / 0.5))
    return np.bincount(links.response, own[links.neighbor], n_genes)


def membership(moments: Moments, screen: Screen, noise: np.ndarray) -> np.ndarray:
    """Return each gene's probability of being a member of a programme.

    Members lie in tight sets and have positive links. A gene's own evidence on either is thin, so
    it draws on what holds for the other linked genes.
    """
    n_genes, sd = noise.shape[1], np.sqrt(1 - noise)
    genes = np.union1d(screen.source[screen.is_neighbor], screen.target[screen.is_neighbor])
    tight = np.zeros(n_genes)
    for k, correlation in enumerate(moments.correlation):
        tight[genes] = np.maximum(
            tight[genes], _in_tight_set(correlation, moments.dof[k], sd[k], genes)
        )
    # A gene counts as far as it is sure to have a link.
    z = np.abs(screen.pcor[:, screen.is_neighbor] * np.sqrt(moments.dof)[:, None])
    sure = ndtr(np.linalg.norm(z, axis=0) - np.sqrt(4 * np.log(n_genes) + len(z)))
    size = screen.pairs(screen.is_neighbor, n_genes).sum_by_gene(sure).clip(max=1)
    if_member, if_not = (rate * tight + (1 - rate) * (1 - tight) for rate in _SEEN_TIGHT)
    is_tight = two_group_posterior(np.log(if_member / if_not) * size)
    is_positive = two_group_posterior(_sign_evidence(screen, moments.dof, n_genes), tight * size)
    return is_tight * is_positive


def find_copies(moments: Moments, k: int, member: np.ndarray, noise: np.ndarray) -> pd.DataFrame:
    """Return the pairs of members whose true levels may be copies, and the probability of that."""
    genes, dof = np.flatnonzero(member > 0.5), moments.dof[k]
    sd = np.sqrt(1 - noise[genes])
    correlation = np.arctanh(moments.correlation[k][np.ix_(genes, genes)] / (1 + RIDGE))
    excess = (correlation - np.arctanh(_COPIES * np.outer(sd, sd))) * np.sqrt(dof)
    # The largest score that chance gives among all the pairs, from which these were chosen.
    by_chance = np.sqrt(4 * np.log(len(member)))
    first, second = np.nonzero(np.triu((excess > 0) & (correlation * np.sqrt(dof) > by_chance), 1))
    source, target, correlation = genes[first], genes[second], correlation[None, first, second]
    variance = PairNull.of(moments.of_group(k), source, target).variance(
        correlation, np.array(1 / dof)
    )
    z, widening = (correlation / np.sqrt(variance))[0], np.sqrt(variance[0] * dof)
    probability = ndtr(z - by_chance) * ndtr(excess[first, second] / widening)
    columns = {"pcor": 0.0, "z": z, "probability": probability}
    return pd.DataFrame({"source": source, "target": target, **columns})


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
    closeness[(others == u) | (others == v)] = 0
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
    return explained + 2 / np.sqrt(dof) >= _EXPLAINED * np.abs(own)
