"""From moments to a table of tested pairs."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ..._counts.moments import Moments
from ..._runtime import one_thread, single_threaded_blas, thread_map
from ..edge_table import KINDS, EdgeTests, is_listed, stored_qvalue, without_pairs
from ..noise import fit_noise
from ..null import PairNull, recentred, variance_inflation
from ..tails import normal_pvalue
from .programs import find_copies, find_members, shares_driver
from .propagation import Fit, propagate
from .screening import Screen, screen

# With fewer candidates than this, starting threads costs more than it saves.
_WORTH_THREADS = 10_000
# No model is sure beyond this. Below it the surest pairs keep their order, which 1.0 would lose.
_LEAST_FDR = 1e-6
# Many sure edges would leave room in the mean for pairs that are probably no links. So no edge's
# own chance of being false exceeds so many times the list's: a half, in a list at 5%.
_MOST_LOCAL_FDR = 10
_COLUMNS = ["group", "source", "target", "pcor", "pvalue", "qvalue", "probability", "kind"]


def _no_pairs() -> np.ndarray:
    return np.empty((2, 0), np.int64)


@dataclass(frozen=True)
class EdgeOptions:
    """What the test is told besides the moments. Genes are positions, and pairs two rows."""

    tol: float = 1e-3
    max_neighbors: int = 30
    known: np.ndarray | None = None
    """Pairs that the user expects."""
    artefacts: np.ndarray = field(default_factory=_no_pairs)
    """Pairs that share reads. They are adjusted for, and never reported."""
    added: np.ndarray = field(default_factory=lambda: np.empty(0, np.int64))
    """Genes whose every test is stored."""
    max_qvalue: float | None = None
    """By default what the size of this network allows."""

    def __post_init__(self) -> None:
        if not 0 < self.tol < 1:
            raise ValueError(f"tol must lie between 0 and 1, not {self.tol!r}.")

    def of_genes(self, genes: np.ndarray) -> "EdgeOptions":
        """Return the same for a network of some genes, in ascending order."""

        def among(pairs: np.ndarray) -> np.ndarray:
            return np.searchsorted(genes, pairs[:, np.isin(pairs, genes).all(0)])

        added = among(self.added[None])[0]
        return replace(
            self,
            known=None if self.known is None else among(self.known),
            artefacts=among(self.artefacts),
            added=added,
        )


def _all_pairs(moments: Moments, found: Screen, fit: Fit) -> tuple[np.ndarray, ...]:
    """Return the candidates and the wanted pairs, with groups by pairs of pcor, z, probability."""
    others = found.is_wanted & ~found.is_candidate
    pcor = found.pcor[:, others]
    null = PairNull.of(moments, found.source[others], found.target[others])
    sd = np.sqrt(null.variance(pcor, 1 / moments.dof[:, None]))
    # Their prior is that of being the one link among all the pairs.
    prior = np.full(others.sum(), 2 / moments.active.shape[1] ** 2)
    posterior, _ = fit.mixture.step(pcor / sd * null.tested, null.tested / sd, prior)
    places = np.r_[np.flatnonzero(found.is_candidate), np.flatnonzero(others)]
    columns = zip(
        (fit.pcor, fit.z, fit.probability), (pcor, pcor / sd, posterior.probability), strict=True
    )
    return places, *map(np.hstack, columns)


def _bayesian_fdr(probability: np.ndarray, stratum: np.ndarray) -> np.ndarray:
    """Return the mean probability of no link among a stratum's pairs that are at least as sure."""
    qvalue = np.empty(len(probability))
    for own in map(np.flatnonzero, (stratum, ~stratum)):
        order = own[np.argsort(-probability[own], kind="stable")]
        qvalue[order] = np.cumsum(1 - probability[order]) / np.arange(1, len(order) + 1)
    return np.maximum(qvalue, (1 - probability) / _MOST_LOCAL_FDR)


def _group_table(
    moments: Moments,
    k: int,
    tested: pd.DataFrame,
    member: np.ndarray,
    noise: np.ndarray,
    artefacts: np.ndarray,
) -> pd.DataFrame:
    copies = find_copies(moments, k, member, noise)
    table = pd.concat([tested, copies], keys=[False, True], names=["is_copy", None])
    z = table.pop("z").to_numpy()
    table["pvalue"] = normal_pvalue(z)
    # However sure the other groups are, a link counts only as far as this group's cells show it.
    own = table["probability"] * (1 - table["pvalue"])
    table["probability"] = np.minimum(own, 1 - _LEAST_FDR / (1 + z**2))
    if len(copies):  # a pair that was tested both ways keeps the surer test, and its pcor
        table["pcor"] = table.groupby(["source", "target"])["pcor"].transform("first")
        table = table.sort_values("probability").drop_duplicates(["source", "target"], keep="last")

    table = without_pairs(table.reset_index("is_copy"), artefacts)
    source, target = table["source"].to_numpy(), table["target"].to_numpy()
    is_copy = table.pop("is_copy").to_numpy(bool)
    is_program = (member[source] | member[target]) & (table["pvalue"].to_numpy() < 0.5)
    is_program[is_program] = shares_driver(
        moments.correlation[k], moments.dof[k], source[is_program], target[is_program]
    )
    # Copies have a rate of their own, or many sure ones would let in doubtful links.
    table["qvalue"] = _bayesian_fdr(table["probability"].to_numpy(), is_copy)
    return table.assign(
        kind=pd.Categorical.from_codes((is_program | is_copy).astype(np.int8), KINDS)
    )


def find_edges(moments: Moments, options: EdgeOptions) -> tuple[EdgeTests, Moments]:
    """Test every pair in every group; groups lend each other strength as far as they are alike.

    Also returns the moments as the test saw them. Float32 correlations are changed in place.
    """
    n_groups, n_genes = moments.active.shape
    limit = options.max_qvalue or stored_qvalue(n_groups * n_genes * (n_genes - 1) // 2)
    with single_threaded_blas():
        moments = recentred(moments)
        inflation = variance_inflation(moments, options.max_neighbors)
        moments = replace(moments, dof=moments.dof / inflation)
        wanted = np.isin(np.arange(n_genes), options.added) | (limit == 1)
        found = screen(
            moments,
            options.max_neighbors,
            _no_pairs() if options.known is None else options.known,
            wanted,
        )
        neighbors = found.pairs(found.is_neighbor, n_genes)
        noise = fit_noise(moments, neighbors.matrix(np.ones(len(neighbors.pair))))
        member = find_members(moments, noise, found, inflation)
        is_small = n_groups * found.is_candidate.sum() < _WORTH_THREADS
        with one_thread() if is_small else single_threaded_blas():
            fit = propagate(moments, found, noise, member, options.tol)
        places, pcor, z, probability = _all_pairs(moments, found, fit)

    source, target = found.source[places], found.target[places]

    def of_group(k: int) -> pd.DataFrame:
        columns = {"pcor": pcor[k].clip(-1, 1), "z": z[k], "probability": probability[k]}
        tested = pd.DataFrame({"source": source, "target": target, **columns})
        tested = tested[moments.active[k, source] & moments.active[k, target]]
        table = _group_table(moments, k, tested, member, noise[k], options.artefacts)
        stored = (table["qvalue"] <= limit) | wanted[table["source"]] | wanted[table["target"]]
        return table[stored].assign(group=k)

    table = pd.concat(thread_map(of_group, range(n_groups)), ignore_index=True)[_COLUMNS]
    table = table.astype(dict.fromkeys(_COLUMNS[:3], np.int32))
    if options.known is not None:
        table["in_prior"] = is_listed(table, options.known)
    details = {
        "noise": noise,
        "edge_test": {
            "converged": fit.converged,
            "n_iter": fit.n_iter,
            "tol": options.tol,
            "inflation": inflation,
        },
    }
    return EdgeTests(table, limit, details), moments


def find_edges_separately(moments: Moments, options: EdgeOptions) -> EdgeTests:
    """Test each group by itself, so that it borrows nothing from the others."""
    n_groups, n_genes = moments.active.shape
    limit = stored_qvalue(n_groups * n_genes * (n_genes - 1) // 2)
    options = replace(options, max_qvalue=limit)
    groups = [find_edges(moments.of_group(k), options)[0] for k in range(n_groups)]
    tables = [own.table.assign(group=np.int32(k)) for k, own in enumerate(groups)]
    tests = [own.details["edge_test"] for own in groups]
    summary = {
        "converged": all(own["converged"] for own in tests),
        "n_iter": max(own["n_iter"] for own in tests),
        "tol": options.tol,
        "inflation": np.concatenate([own["inflation"] for own in tests]),
    }
    details = {"noise": np.vstack([own.details["noise"] for own in groups]), "edge_test": summary}
    return EdgeTests(pd.concat(tables, ignore_index=True), limit, details)
