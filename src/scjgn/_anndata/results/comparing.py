"""Testing the pairs of one split of a stored network."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np
import pandas as pd

from ..._counts.cells import LEFT_OUT, Cells
from ..._counts.matching import equal_shares
from ..._counts.regrouping import regrouped
from ..._counts.residuals import Residuals, adjust
from ..._counts.scores import make_scores
from ..._counts.strata import Strata
from ..._counts.within_replicates import within_replicates
from ..._inference.differences.comparison import Inputs
from ..._inference.differences.contrasts import Contrast
from ..._inference.differences.reliability import Reliability
from ..._inference.differences.tables import Differences, find_differences
from ..inputs.design import Request
from ..inputs.groups import MIN_CELLS
from ..inputs.reading import Reading
from .rereading import group_places
from .stored_network import StoredNetwork

# A single cell is its own mean.
_FEWEST_IN_STRATUM = 2
# The correction for each gene's share in the total is of first order, and may miss by half.
_LEFT_OF_CLOSURE = 0.5


class Comparer:
    """One split's cells, ready for the tests of its network or of its pathways' networks."""

    def __init__(
        self, network: StoredNetwork, request: Request, reading: Reading, residuals: Residuals
    ) -> None:
        """Take a split with all its genes, and what :func:`reread` returned for the whole."""
        places = group_places(reading, network)
        self.network, self._transform = network, reading.transform
        self._expression = reading.expression.of_groups(places)
        self._fitted = residuals.of_groups(places)
        covariates = network.record["params"].get("covariates")
        self.design = request.design(
            self._expression.cells, network.groups, covariates, reading.states
        )
        self._strata = replace(self.design, dividing=[]).strata(
            self.design.cells, _FEWEST_IN_STRATUM
        )
        self._noise = None
        if network.effect == "corr":
            self._noise = np.asarray(network.record["noise"])[:, network.fitted_index]

    def _inputs(self, residuals: Residuals, strata: Strata, parents: np.ndarray) -> Inputs:
        cells, scores, is_copula = residuals.cells, residuals.scores, self._transform == "copula"
        if (replicate := self.design.replicate) is not None:
            # Groups that are not compared count as one replicate, so that none is left empty.
            replicate = np.where(np.isin(cells.group, strata.group), replicate, 0)
            residuals = within_replicates(scores, replicate, skips_dropouts=is_copula)
        if is_copula:
            reliability = Reliability.of_counts(replace(residuals, scores=scores))
        else:
            reliability = Reliability.of_detection(
                replace(cells, source=self._expression.cells.source)
            )
        noise = None if self._noise is None else self._noise[parents]
        closure = np.zeros(residuals.active.shape)
        read, scored = self._expression.depth, scores.expression.depth
        if scored is not None and scored.own_share is not None:
            closure += _LEFT_OF_CLOSURE * scored.own_share.clip(0, 1)
        elif read is not None and read.own_share is not None:  # the scores do not correct for it
            closure += read.own_share[parents].clip(0, 1)
        return Inputs(residuals, reliability, strata, closure, noise)

    def _scored_anew(self, cells: Cells) -> Inputs:
        factors = [*self.design.blocking, *self.design.dividing]  # replicates are taken out later
        expression, parents = regrouped(self._expression, cells, factors, self.design.numeric)
        strata = replace(self.design, dividing=[]).strata(cells, _FEWEST_IN_STRATUM)
        return self._inputs(adjust(make_scores(expression, self._transform)), strata, parents)

    @cached_property
    def _as_fitted(self) -> Inputs:
        return self._inputs(self._fitted, self._strata, np.arange(len(self.network.groups)))

    def _for(self, contrast: Contrast) -> tuple[Inputs, Contrast]:
        """Return the scores of the fit, unless the contrast needs other groups or fewer cells."""
        cells, strata = self.design.cells, self._strata
        if contrast.along is not None:
            return self._scored_anew(cells), contrast
        block = np.append(strata.block, LEFT_OUT)[strata.of_cell]
        pair = cells.of_groups(np.array(contrast.groups))
        if strata.block.any() and np.isin(contrast.groups, strata.group).all():
            matched = equal_shares(pair, block, self._expression.size_factors)
            # With too little left, weighting the cells is all that can be done.
            if matched is not None and matched.sizes.min() >= MIN_CELLS + 2 * len(np.unique(block)):
                return self._scored_anew(matched), Contrast((0, 1))
        return self._as_fitted, contrast

    @cached_property
    def _tasks(self) -> dict[tuple[int, int], tuple[Inputs, Contrast]]:
        if self.design.contrasts[0].along is not None:
            return {(0, 1): self._for(self.design.contrasts[0])}
        return {(x.groups[0], x.groups[1]): self._for(x) for x in self.design.contrasts}

    def test(self, genes: np.ndarray, wanted: Callable[[pd.DataFrame], pd.Series]) -> Differences:
        """Test some genes' pairs. Here and in the tables, genes are their places in the fit."""
        places = self.network.fitted_index.astype(np.int32)

        def in_fit(table: pd.DataFrame) -> pd.DataFrame:
            ends = table.columns.intersection(["source", "target", "gene"])
            return table.assign(**{end: places[table[end]] for end in ends})

        columns = np.flatnonzero(np.isin(places, genes))
        found = find_differences(self._tasks, columns, lambda edges: wanted(in_fit(edges)))
        effect = {f"pcor{side}": f"{self.network.effect}{side}" for side in (1, 2)}
        edges = in_fit(found.edges).rename(columns=effect)
        return Differences(edges, in_fit(found.genes), found.comparisons)
