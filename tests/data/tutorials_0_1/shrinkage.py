# %% [markdown]
# # Shrinkage networks
#
# Stein shrinkage pulls the correlation matrix towards the identity, by an amount that a formula
# gives, and inverts it. There is no penalty to search for, so it is quick even with more genes
# than cells. The counts here are simulated from a network with hubs.

# %%
import pandas as pd

import scjgn

adata = scjgn.datasets.simulate(1000, 200, n_conditions=1, scenario="identical", graph="hub")

# %% [markdown]
# ## The default
#
# Without `groupby`, all cells are one group.

# %%
scjgn.tl.shrinkage_network(adata, key_added="default")
print(scjgn.get.hubs(adata).head())
scjgn.pl.network(adata, around="g0")

# %% [markdown]
# ## ZIGeneNet, as in its paper
#
# The paper uses pooled size factors, z-scores that set likely dropouts to 0, and fdrtool's test.

# %%
paper = {"transform": "zi_zscore", "size_factors": "pooled", "test": "fdrtool"}
scjgn.tl.shrinkage_network(adata, key_added="zigenenet", **paper)

# %% [markdown]
# ## The lasso, for comparison
#
# With several networks in one object, `get` and `pl` need the key.

# %%
scjgn.tl.lasso_network(adata, method="mb", criterion="ric", key_added="lasso")
keys = ["default", "zigenenet", "lasso"]
print(pd.DataFrame({key: scjgn.metrics.score(adata, key) for key in keys}).round(2))
