"""The calls that `everything.py` times, each beside a peer or a bare cost of like work.

A baseline's docstring is its name in the table.
"""

import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
import pandas as pd
import scanpy as sc
import seaborn as sns
from scipy import linalg, stats
from sklearn.covariance import LedoitWolf
from sklearn.metrics import average_precision_score
from sklearn.preprocessing import quantile_transform

import everything_inputs as inputs
from scjgn import datasets, export, get, ggm, metrics, pl, pp, tl


def conditions(adata):
    for rows in adata.obs.groupby("condition", observed=True).indices.values():
        yield adata.X[rows].toarray().astype(np.float32, copy=False)


def gram_and_inverse(adata):
    """Gram and inverse"""
    for cells in conditions(adata):
        gram = (cells.T @ cells).astype(float)
        np.linalg.inv(gram + gram.trace() * np.eye(len(gram)))


def one_svd(adata):
    """one SVD"""
    for cells in conditions(adata):
        linalg.svd(cells, full_matrices=False)


def ledoit_wolf(adata):
    """LedoitWolf"""
    for cells in conditions(adata):
        LedoitWolf().fit(np.log1p(cells))


def normal_quantiles(adata):
    """quantile_transform"""
    for cells in conditions(adata):
        quantile_transform(cells, output_distribution="normal")


def pearson_residuals(adata):
    """Pearson residuals"""
    sc.experimental.pp.normalize_pearson_residuals(adata, inplace=False)


def normalize_total(adata):
    """normalize_total"""
    sc.pp.normalize_total(adata, inplace=False)


def sort_edges(adata):
    """sort of the tests"""
    key = "joint_network" if "joint_network" in adata.uns else "coexpression"
    adata.uns[key]["edges"].sort_values(["group", "qvalue"])


def dense_matrix(adata):
    """toarray"""
    next(iter(adata.varp.values())).toarray()


def fisher_exact(adata):
    """fisher_exact"""
    for _ in range(len(gene_sets(adata)) * adata.obs["condition"].nunique()):
        stats.fisher_exact([[3, 10], [47, 900]], alternative="greater")


def plain_graph(adata):
    """networkx graph"""
    return nx.from_pandas_edgelist(adata.uns["edges"], edge_attr=True)


def score_genes(adata):
    """score_genes"""
    for genes in gene_sets(adata).values():
        sc.tl.score_genes(adata, genes)


def louvain(adata):
    """networkx Louvain"""
    nx.community.louvain_communities(plain_graph(adata), seed=0)


def drawn(plot, *arguments, **options):
    plot(*arguments, **options)
    plt.gcf().canvas.draw()
    plt.close("all")


def networkx_draw(adata):
    """networkx draw"""
    for _, edges in adata.uns["edges"].groupby("group", observed=True):
        drawn(nx.draw_networkx, nx.from_pandas_edgelist(edges.head(60)))


def clustermap(adata):
    """seaborn clustermap"""
    for cells in conditions(adata):
        drawn(sns.clustermap, cells[:, :50].T @ cells[:, :50])


def scatter(adata):
    """scatter plots"""
    _, axes = plt.subplots(1, adata.obs["condition"].nunique())
    drawn(lambda: [ax.scatter(*np.random.default_rng(0).random((2, 1000))) for ax in axes])


def poisson_draws(adata):
    """Poisson draws"""
    np.random.default_rng(0).poisson(15, adata.shape)


def average_precision(adata):
    """average precision"""
    values = np.random.default_rng(0).random(adata.n_vars * (adata.n_vars - 1))
    average_precision_score(values > 0.99, values)


def gene_sets(adata):
    return {f"set {i}": adata.var_names[i::10] for i in range(10)}


def first_group(adata):
    return adata.obs["condition"].iloc[0]


def on_conditions(function, **options):
    return partial(function, groupby="condition", **options)


def fit(adata):
    tl.joint_network(adata, "condition")
    adata.uns["edges"] = get.edges(adata)


def correlate(adata):
    """Log counts, with a little noise so that no gene is constant."""
    rng = np.random.default_rng(0)
    adata.uns["cells"] = [np.log1p(x) + rng.normal(0, 0.1, x.shape) for x in conditions(adata)]
    adata.uns["correlations"] = [np.corrcoef(x.T) for x in adata.uns["cells"]]


def coexpress(adata):
    tl.coexpression(adata, "condition")
    adata.uns["edges"] = get.edges(adata)


def first_gene(adata):
    return adata.uns["edges"]["source"].iloc[0]


def compare_sets(adata, **options):
    tl.compare_gene_sets(adata, "condition", gene_sets(adata), **options)


def halve(adata):
    adata.obs["half"] = np.resize(["a", "b"], adata.n_obs)


def with_prior(adata):
    pairs = pd.DataFrame({"source": adata.var_names[:-1], "target": adata.var_names[1:]})
    tl.joint_network(adata, "condition", prior=pairs)


def fit_pathways(adata):
    tl.pathway_networks(adata, "condition", gene_sets(adata))


def enrich(adata):
    return tl.enrich_neighbors(adata, first_gene(adata), gene_sets(adata))


def written(write, name):
    """Return a call that writes to a file of this name, which is then removed."""

    def call(adata):
        with tempfile.TemporaryDirectory() as folder:
            write(adata, Path(folder) / name)

    return call


def edges_to_csv(adata):
    """to_csv of the tests"""
    adata.uns["coexpression"]["edges"].to_csv()


def command(adata, path):
    """Save the object, and run the command on it in a new Python."""
    adata.write_h5ad(path)
    options = "--groupby", "condition", "--out", path.with_name("results"), "--quiet"
    subprocess.run([sys.executable, "-m", "scjgn", "run", path, *options], check=True)


def select(adata):
    sizes = adata.obs.groupby("condition", observed=True).size()
    ggm.select_penalties(adata.uns["correlations"], sizes, criterion="bic")


class Call(NamedTuple):
    run: Callable
    baseline: Callable = gram_and_inverse
    before: tuple[Callable, ...] = ()
    large: Callable = inputs.umi
    small: Callable = inputs.small


def variants(function, *options, **fields):
    """Return the function's call with its defaults, and with each set of options."""
    name, calls = f"{function.__module__.split('.')[1]}.{function.__name__}", {}
    for each in {}, *options:
        text = ", ".join(f"{key}={value!r}" for key, value in each.items())
        calls[f"{name}({text})"] = Call(on_conditions(function, **each), **fields)
    return calls


def each(argument, *values):
    return [{argument: value} for value in values]


def after_fit(run, baseline=sort_edges, *steps):
    return Call(run, baseline, (fit, *steps))


def after_modules(run, baseline=sort_edges):
    return Call(run, baseline, (coexpress, tl.modules))


def after_analysis(run, baseline=edges_to_csv):
    return Call(run, baseline, (on_conditions(tl.analyze),))


def plotted(plot):
    return partial(drawn, plot, show=False)


def simulated(*size):
    return partial(inputs.simulated, *size)


CALLS = {
    **variants(pp.size_factors, {"method": "pooled"}, baseline=normalize_total),
    **variants(pp.gaussianize, {"transform": "log"}, baseline=pearson_residuals),
    **{
        f"pp.gaussianize(transform={name!r})": Call(
            on_conditions(pp.gaussianize, transform=name), normal_quantiles
        )
        for name in ("nonparanormal", "ecdf", "zi_zscore")
    },
    **variants(
        pp.impute_zip,
        *each("method", "zip", "mcimpute", "poisson"),
        baseline=one_svd,
        large=inputs.reads,
    ),
    "pp.impute_zip(posterior='mcmc')": Call(
        on_conditions(pp.impute_zip, posterior="mcmc"), one_svd, large=partial(inputs.reads, 400)
    ),
    "pp.impute_zip(), UMI": Call(on_conditions(pp.impute_zip), one_svd),
    **variants(
        tl.joint_network,
        *each("penalty", "group", "adaptive"),
        *each("criterion", "aic", "bic", "ebic"),
        {"cell_states": None},
        {"lambda1": 0.05, "lambda2": 0.02},
        {"covariates": "donor"},
        {"transform": "nonparanormal"},
    ),
    "tl.joint_network(criterion='stars')": Call(
        on_conditions(tl.joint_network, criterion="stars"), large=partial(inputs.umi, 500)
    ),
    "tl.joint_network(prior=...)": Call(with_prior),
    "tl.joint_network(split_by='cell_type')": Call(
        partial(tl.joint_network, groupby="half", split_by="condition"), before=(halve,)
    ),
    "tl.joint_network(), reads": Call(
        on_conditions(tl.joint_network), large=partial(inputs.reads, 1000)
    ),
    "tl.joint_network(layer='imputed')": Call(
        on_conditions(tl.joint_network, layer="imputed"),
        before=(on_conditions(pp.impute_zip, method="zip"),),
    ),
    **variants(
        tl.lasso_network,
        *each("criterion", "aic", "stars", "ric"),
        {"method": "mb"},
        {"method": "mb", "criterion": "stars"},
    ),
    **variants(
        tl.shrinkage_network,
        {"intensity": "fisher2011"},
        *each("test", "fdrtool", "shrunk_v1", "shrunk_v2"),
        {"transform": "zi_zscore", "size_factors": "pooled"},
        baseline=ledoit_wolf,
    ),
    "tl.shrinkage_network(), reads": Call(on_conditions(tl.shrinkage_network), large=inputs.reads),
    **variants(tl.psi_network),
    "tl.psi_network(), reads": Call(on_conditions(tl.psi_network), large=inputs.reads),
    "tl.pathway_networks()": Call(fit_pathways),
    "tl.compare_networks()": after_fit(tl.compare_networks, gram_and_inverse),
    "tl.compare_networks(replicate='donor')": after_fit(
        partial(tl.compare_networks, replicate="donor"), gram_and_inverse
    ),
    "tl.compare_networks(), pathways": Call(tl.compare_networks, before=(fit_pathways,)),
    **variants(tl.coexpression),
    "tl.coexpression(), reads": Call(on_conditions(tl.coexpression), large=inputs.reads),
    "tl.compare_gene_sets()": Call(compare_sets),
    "tl.compare_gene_sets(replicate='donor')": Call(partial(compare_sets, replicate="donor")),
    "tl.compare_gene_sets(), modules": Call(on_conditions(tl.compare_gene_sets)),
    "tl.modules(), co-expression": Call(tl.modules, louvain, (coexpress,)),
    "tl.score_modules()": after_modules(tl.score_modules, score_genes),
    "tl.enrich_modules()": after_modules(
        lambda x: tl.enrich_modules(x, gene_sets(x)), fisher_exact
    ),
    "tl.enrich_neighbors()": after_fit(enrich, fisher_exact),
    "tl.modules()": after_fit(tl.modules, louvain),
    "get.edges()": after_fit(get.edges),
    "get.hubs()": after_fit(get.hubs),
    "get.matrix()": after_fit(lambda x: get.matrix(x, group=first_group(x)), dense_matrix),
    "get.graph()": after_fit(get.graph, plain_graph),
    "get.modules()": after_fit(get.modules, sort_edges, tl.modules),
    "get.pathways()": after_fit(get.pathways, sort_edges, fit_pathways),
    "get.differences()": after_fit(get.differences, sort_edges, tl.compare_networks),
    "get.rewiring()": after_fit(get.rewiring, sort_edges, tl.compare_networks),
    "get.comparisons()": after_fit(get.comparisons, sort_edges, tl.compare_networks),
    "get.states()": after_fit(get.states),
    "get.neighbors()": Call(lambda x: get.neighbors(x, first_gene(x)), sort_edges, (coexpress,)),
    "get.memberships()": after_modules(get.memberships),
    "get.set_differences()": after_fit(get.set_differences, sort_edges, compare_sets),
    "get.set_drivers()": after_fit(lambda x: get.set_drivers(x, "set 0"), sort_edges, compare_sets),
    "pl.states()": after_fit(plotted(pl.states), scatter),
    "pl.modules()": after_modules(plotted(pl.modules), clustermap),
    "pl.volcano()": after_fit(plotted(pl.volcano), scatter, tl.compare_networks),
    "pl.set_differences()": Call(plotted(pl.set_differences), scatter, (compare_sets,)),
    "pl.network()": after_fit(plotted(pl.network), networkx_draw),
    "pl.differences()": after_fit(plotted(pl.differences), networkx_draw, tl.compare_networks),
    "pl.heatmap()": after_fit(plotted(pl.heatmap), clustermap),
    "pl.selection()": after_fit(plotted(pl.selection), scatter),
    "pl.enrichment()": after_fit(lambda x: plotted(pl.enrichment)(enrich(x)), scatter),
    "pl.dropout()": Call(plotted(pl.dropout), scatter, (on_conditions(pp.gaussianize),)),
    **variants(tl.analyze),
    "scjgn run": Call(written(command, "counts.h5ad")),
    "get.tables()": after_analysis(get.tables, sort_edges),
    "get.regulons()": after_analysis(lambda x: get.regulons(x, x.var_names[:10]), sort_edges),
    "pl.report()": after_analysis(written(pl.report, "report.html")),
    "export.csv()": after_analysis(written(export.csv, "tables")),
    "export.excel()": after_analysis(written(export.excel, "tables.xlsx")),
    "export.graphml()": after_analysis(written(export.graphml, "network.graphml")),
    "export.gmt()": after_analysis(written(export.gmt, "modules.gmt")),
    "export.cellxgene()": after_analysis(written(export.cellxgene, "modules.csv")),
    "ggm.joint_graphical_lasso()": Call(
        lambda x: ggm.joint_graphical_lasso(x.uns["correlations"], 0.1, 0.02), before=(correlate,)
    ),
    "ggm.select_penalties()": Call(select, before=(correlate,)),
    "ggm.adaptive_fusion_weights()": Call(
        lambda x: ggm.adaptive_fusion_weights(
            x.uns["correlations"], x.obs.groupby("condition", observed=True).size()
        ),
        before=(correlate,),
    ),
    "ggm.stein_shrinkage()": Call(
        lambda x: [ggm.stein_shrinkage(cells).precision for cells in x.uns["cells"]],
        ledoit_wolf,
        (correlate,),
    ),
    "datasets.simulate()": Call(lambda x: datasets.simulate(x.n_obs // 2, x.n_vars), poisson_draws),
    "datasets.pbmc()": Call(lambda _: datasets.pbmc(), poisson_draws),
    "metrics.score()": Call(
        metrics.score, average_precision, (fit,), simulated(2000, 1000, 2), simulated(200, 100, 2)
    ),
}
