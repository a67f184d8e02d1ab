# %% [markdown]
# # From a network to pathways
#
# Which genes is a gene of interest linked to, and which pathways do they belong to? This tutorial
# follows the JGNsc paper's Figure 3. It then fits a network per gene set, finds modules, and saves
# the graph for Cytoscape.
#
# The counts are simulated, so that we know the answer: 100 genes form five pathways of 20, which
# are wired only within themselves, and the first one has few links in condition `a`.

# %%
import tempfile
from pathlib import Path

import networkx as nx
import scanpy as sc

import scjgn

adata = scjgn.datasets.simulate(1500, scenario="i", n_differing=20)
print(adata.obs["condition"].value_counts())

# %% [markdown]
# ## Gene sets
#
# Usually `gene_sets` is the path of a GMT file, such as MSigDB's Hallmark collection. A dictionary
# or a table with a row per member does as well.

# %%
gene_sets = {f"Pathway {i + 1}": adata.var_names[20 * i : 20 * i + 20] for i in range(5)}

# %% [markdown]
# ## The neighbours of a gene
#
# `around=` draws the edges of the genes of interest, with a panel per condition.

# %%
scjgn.tl.joint_network(adata, "condition")
genes_of_interest = ["g3", "g90"]
scjgn.pl.network(adata, around=genes_of_interest)

# %% [markdown]
# Fisher's exact test asks whether a gene's neighbours hold more members of a set than the other
# fitted genes do.

# %%
table = scjgn.tl.enrich_neighbors(adata, genes_of_interest, gene_sets)
print(table.query("overlap > 0")[["gene", "group", "gene_set", "overlap", "n_neighbors", "qvalue"]])
scjgn.pl.enrichment(table)

# %% [markdown]
# ## A network per gene set
#
# With thousands of genes, a network within each pathway is quicker than one of them all, and has
# far fewer pairs to test. `add_genes=` puts the genes of interest into every set, and
# `tl.compare_networks` tells which pathways are rewired.

# %%
scjgn.tl.pathway_networks(adata, "condition", gene_sets, add_genes=genes_of_interest)
scjgn.tl.compare_networks(adata, "pathway_networks")
print(scjgn.get.pathways(adata)[["pathway", "n_genes", "n_edges_a", "n_edges_b", "n_changed"]])

# %% [markdown]
# `pathway=` chooses a set in any `get` or `pl` function.

# %%
scjgn.pl.differences(adata, pathway="Pathway 1")
print(scjgn.get.hubs(adata, pathway="Pathway 1").head())

# %% [markdown]
# ## Modules
#
# Modules are the gene sets that the network itself suggests. They go into `var`, and scanpy can
# score each cell for them.

# %%
scjgn.tl.modules(adata)
scjgn.pl.network(adata, color="modules")

logged = sc.pp.log1p(adata, copy=True)
sc.tl.score_genes(logged, scjgn.get.modules(adata)["0"], score_name="module_0", n_bins=5)
print(logged.obs["module_0"].head())

# %% [markdown]
# ## To Cytoscape
#
# GraphML keeps every edge's statistics and every column of `var`, modules included.

# %%
graph = scjgn.get.graph(adata, group="a", isolated=False)
with tempfile.TemporaryDirectory() as folder:
    nx.write_graphml(graph, Path(folder) / "network_a.graphml")
print(graph)
