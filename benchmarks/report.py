"""The report's speed and size, the command on real files, and the hand-overs in their programs.

    python benchmarks/report.py [page] [command] [decoupler]

``page`` needs Debian's chromium and chromium-driver. ``command`` runs the ``scjgn`` that is on the
PATH. ``decoupler`` runs the Python named by DECOUPLER_PYTHON, by default this one.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd

import scjgn
from common import data_folder, print_table, read_real, timed

sys.path.append(str(Path(__file__).parents[1] / "tests"))

N_GENES, N_CONDITIONS = 2000, 8
GROUPBY = {
    "control_tian2019_rnamix_celseq2": "mixture",
    "control_zheng2017_ercc": None,
    "fulllength_buettner2015_cellcycle": "phase",
    "fulllength_ipsc_cardiomyocyte": "day",
    "fulllength_kolodziejczyk2015_mesc": "condition",
    "umi_kang2018_ctrl_celltypes": "cell_type",
    "umi_kang2018_ctrl_stim": "condition",
    "umi_pbmc3k": "cell_type",
}
# From the click until the frame that shows its answer is over.
TIME_CLICKS = """
window.seconds = [];
addEventListener("click", (event) => requestAnimationFrame(() => requestAnimationFrame(
    () => seconds.push((performance.now() - event.timeStamp) / 1000))));
"""
DECOUPLER = """
import sys, anndata, decoupler as dc, numpy as np, pandas as pd
adata, net = anndata.read_h5ad(sys.argv[1]), pd.read_csv(sys.argv[2])
adata.X = np.log1p(adata.X.toarray() / np.asarray(adata.X.sum(1)) * 1e4)
dc.mt.ulm(adata, net)
print("decoupler", dc.__version__, "mean ULM score")
print(adata.obsm["score_ulm"].groupby(adata.obs["condition"], observed=True).mean().round(1))
"""


def planted(fitted, n_pairs, in_all):
    """Give a fit of the right size a table of edges of the right size."""
    rng, adata = np.random.default_rng(0), fitted.copy()
    graph = nx.powerlaw_cluster_graph(N_GENES, n_pairs // N_GENES + 1, 0.5, seed=0)
    pairs = np.sort(rng.permutation(list(graph.edges))[:n_pairs], axis=1)
    group = rng.integers(N_CONDITIONS, size=n_pairs)
    if in_all:
        pairs, group = pairs.repeat(N_CONDITIONS, 0), np.tile(range(N_CONDITIONS), n_pairs)
    qvalue = 0.05 * rng.random(len(group)) ** 4
    adata.uns["psi_network"]["edges"] = pd.DataFrame(
        {"group": group, "source": pairs[:, 0], "target": pairs[:, 1]}
    ).assign(
        pcor=rng.normal(0.15, 0.15, len(group)),
        pvalue=qvalue / 1000,
        qvalue=qvalue,
        probability=1 - 2 * qvalue,
        kind=pd.Categorical(rng.choice(["direct", "program"], len(group))),
        n_cells=rng.integers(1000, size=len(group)),
    )
    return adata


def page(folder):
    from browser import Browser

    fitted = scjgn.datasets.simulate(
        60, 10, n_conditions=N_CONDITIONS, scenario="null", n_background=N_GENES - 10
    )
    scjgn.tl.psi_network(fitted, "condition", genes=fitted.var_names, cell_states=None)
    cases = {
        "10,000 in all": (10_000, False),
        "10,000 in each condition": (10_000, True),
        "50,000 in each condition": (50_000, True),
    }
    rows, path = [], folder / "report.html"
    with Browser(folder) as browser:
        for name, case in cases.items():
            adata = planted(fitted, *case)
            _, writing = timed(lambda adata=adata: scjgn.pl.report(adata, path))
            _, opening = timed(lambda: browser.open(path))
            browser.driver.execute_script(TIME_CLICKS)
            for gene in scjgn.get.hubs(adata)["gene"][:200:20]:
                browser.click_between(gene)
                time.sleep(0.5)
            clicks = browser.driver.execute_script("return seconds")
            assert not browser.problems()
            rows.append(
                {
                    "edges": name,
                    "writing, s": writing,
                    "MB": path.stat().st_size / 1e6,
                    "opening, s": opening,
                    "median click, s": np.median(clicks),
                    "slowest click, s": max(clicks),
                }
            )
    print_table(rows)


def command(folder):
    rows = []
    for name, groupby in GROUPBY.items():
        call = ["scjgn", "run", data_folder() / "real" / f"{name}.h5ad", "--out", name, "--quiet"]
        call += ["--groupby", groupby] if groupby else []
        _, seconds = timed(lambda call=call: subprocess.run(call, cwd=folder, check=True))
        megabytes = (folder / name / "report.html").stat().st_size / 1e6
        rows.append({"file": name, "--groupby": groupby, "s": seconds, "report, MB": megabytes})
    print_table(rows)


def decoupler(folder):
    adata, regulators = read_real("umi_kang2018_ctrl_stim"), ["IRF7", "STAT1", "NFKBIA"]
    scjgn.tl.coexpression(adata, "condition", add_genes=regulators)
    scjgn.export.csv({"regulons": scjgn.get.regulons(adata, regulators)}, folder)
    files = data_folder() / "real" / "umi_kang2018_ctrl_stim.h5ad", folder / "regulons.csv"
    python = os.environ.get("DECOUPLER_PYTHON", sys.executable)
    subprocess.run([python, "-c", DECOUPLER, *files], check=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (page, command, decoupler)}
    with tempfile.TemporaryDirectory() as scratch:
        for chosen in sys.argv[1:] or parts:
            parts[chosen](Path(scratch))
