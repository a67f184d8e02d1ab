import numpy as np
import pytest

import scjgn
from scjgn import metrics


def test_scores_are_those_of_the_stored_network():
    adata = scjgn.datasets.simulate(300, 40, n_background=5)
    scjgn.tl.joint_network(adata, "condition", genes=adata.var_names[5:].tolist())
    scores, edges = metrics.score(adata), scjgn.get.edges(adata)
    truth = {group: metrics.true_pcor(adata, group) for group in "ab"}
    is_false = [truth[row.group].loc[row.source, row.target] == 0 for row in edges.itertuples()]
    ranking, tested = np.zeros((2, 45, 45)), scjgn.get.edges(adata, fdr=1)
    ends = (adata.var_names.get_indexer(tested[end]) for end in ("source", "target"))
    ranking[tested["group"].cat.codes, *ends] = tested["probability"]
    fitted = list(ranking + ranking.transpose(0, 2, 1))
    assert scores["n_edges"] == len(edges) > 20
    assert scores["false_share"] == pytest.approx(np.mean(is_false))
    assert scores["auprc"] == pytest.approx(metrics.auprc(list(truth.values()), fitted))
    assert scores["pearson"] > 0.5


def test_an_empty_network_and_a_missing_truth():
    adata = scjgn.datasets.simulate(100, 20, scenario="null")
    scjgn.tl.joint_network(adata, "condition")
    assert metrics.score(adata, fdr=1e-6)[["n_edges", "false_share", "mcc"]].tolist() == [0, 0, 0]
    del adata.varp["true_precision_b"]
    with pytest.raises(KeyError, match="no true network"):
        metrics.score(adata)
