# %% [markdown]
# # Partners and programmes
#
# What goes with a gene, which programmes are there, and do they differ between conditions? These
# questions need far fewer cells than direct links do. The example is a few hundred blood cells, and
# their types serve as the conditions.

# %%
import scjgn

adata = scjgn.datasets.pbmc()
scjgn.tl.coexpression(adata, "cell_type")

# %% [markdown]
# ## One gene's partners
#
# `corr` is the correlation of true levels, with the counting noise taken out. The q-values are over
# this gene's pairs alone.

# %%
partners = scjgn.get.neighbors(adata, "HLA-DRA", group="Dendritic")
print(partners[["gene", "corr", "qvalue"]].head(8).round(3))
scjgn.pl.network(adata, around="HLA-DRA", max_genes=20)

# %% [markdown]
# ## Programmes
#
# A module is a set of genes that rise together. Each cell gets a score for each, in `obs`.

# %%
scjgn.tl.modules(adata)
for name, genes in scjgn.get.modules(adata).items():
    print(name, *genes)
scjgn.pl.modules(adata)

scjgn.tl.score_modules(adata)
print(adata.obs.groupby("cell_type", observed=True)["module_0"].mean().round(2))

# %% [markdown]
# ## What changes
#
# Do a set's genes vary together more in one condition than in another? Pass your own sets, or a GMT
# file; without any, modules are found and tested. Where there are several donors, pass
# `replicate="donor"`, so that the result holds beyond these cells.

# %%
scjgn.tl.compare_gene_sets(adata, "cell_type")
columns = ["gene_set", "group1", "group2", "covariation1", "covariation2", "qvalue"]
print(scjgn.get.set_differences(adata)[columns].round(3).to_string(index=False))
scjgn.pl.set_differences(adata)

# %% [markdown]
# {doc}`../coexpression` and {doc}`../comparing` go further.
