"""What the tests for enrichment share."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from .._anndata import GeneIndex, StoredNetwork
from .._anndata.gene_sets.files import GeneSets, parse_gene_sets
from .._anndata.gene_sets.members import find_members
from .._inference.enrichment import chance_of_choice, over_representation


def read_sets(gene_sets: GeneSets, network: StoredNetwork) -> dict[str, np.ndarray]:
    """Return each set's genes, as positions in the network."""
    # All genes, as a table's gene column may show by genes that were not fitted.
    listed = parse_gene_sets(gene_sets, GeneIndex([*network.names, *network.adata.var_names]))
    return find_members(listed, GeneIndex(network.names), "the network")


def enrichment_table(
    sets: Mapping[str, np.ndarray],
    genes: np.ndarray,
    background: np.ndarray,
    reliability: np.ndarray,
    names: np.ndarray,
) -> pd.DataFrame:
    """Test which sets are over-represented among some genes, within the mask ``background``."""
    is_chosen, chance = np.isin(np.arange(len(names)), genes) & background, np.zeros(len(names))
    chance[background] = chance_of_choice(is_chosen[background], reliability[background])
    members = [x[background[x]] for x in sets.values()]
    shared = [x[is_chosen[x]] for x in members]
    overlap, set_size = (np.array([len(x) for x in lists]) for lists in (shared, members))
    n_chosen, n_background = int(is_chosen.sum()), int(background.sum())
    expected = np.array([chance[x].sum() for x in members])
    table = {
        "gene_set": list(sets),
        "overlap": overlap,
        **over_representation(overlap, expected, set_size, n_chosen, n_background),
        "n_genes": n_chosen,
        "set_size": set_size,
        "n_background": n_background,
        "overlap_genes": [", ".join(sorted(names[x])) for x in shared],
        "expected": expected,
    }
    return pd.DataFrame(table).sort_values(["pvalue", "gene_set"])
