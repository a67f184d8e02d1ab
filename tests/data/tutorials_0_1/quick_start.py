# %% [markdown]
# # Quick start
#
# From counts to a network per cell type, in one call. The example is a few hundred blood cells
# that ship with Scanpy. For your own data, load an object that has raw counts in `X`,
# `layers["counts"]` or `raw`, and name the `obs` column that holds your conditions.

# %%
import matplotlib.pyplot as plt

import scjgn

adata = scjgn.datasets.pbmc()
print(adata.obs["cell_type"].value_counts())

# %% [markdown]
# ## Fit
#
# No normalising is needed. The first call after installing also compiles the numeric code, which
# takes about 20 seconds.

# %%
scjgn.tl.joint_network(adata, "cell_type")

# %% [markdown]
# ## Edges
#
# Each row is a pair of genes that are directly linked in one cell type. By default the table ends
# at a q-value of 0.05.

# %%
edges = scjgn.get.edges(adata)
print(edges.groupby("group", observed=True).head(5).to_string(index=False))

# %% [markdown]
# ## Picture
#
# All panels share one layout. Pass `around=` to see the neighbours of the genes that you name.

# %%
scjgn.pl.network(adata, max_genes=40, show=False)
plt.savefig("demo_network.png", dpi=120, bbox_inches="tight")
print("Saved demo_network.png")

# %% [markdown]
# The results are part of the object, so `adata.write_h5ad(...)` saves them too. Next, read
# {doc}`../edges`, or go on to {doc}`comparing_conditions`.
