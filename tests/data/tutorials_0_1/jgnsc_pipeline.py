# %% [markdown]
# # The JGNsc pipeline
#
# JGNsc imputes dropouts, ranks the result, and fits the joint graphical lasso. It was designed for
# Smart-seq data, where a well expressed gene still reads zero in many cells. Here the counts are
# simulated as in its paper, with depth varying between cells.

# %%
import pandas as pd

import scjgn

adata = scjgn.datasets.simulate(400, depth_sd=0.3, n_background=100)

# %% [markdown]
# ## Impute
#
# A zero-inflated Poisson model decides which zeros are dropouts, and matrix completion refines
# their values. `X` is left as it is.

# %%
scjgn.pp.impute_zip(adata, "condition")
print(adata.var[["true_nondropout_rate", "imputed_nondropout_rate_a"]].head())
scjgn.pl.dropout(adata)

# %% [markdown]
# ## Fit
#
# The imputed layer is used only when it is named. AIC chooses the two penalties, as in the paper.

# %%
scjgn.tl.joint_network(
    adata, "condition", layer="imputed", mask_var="in_network", key_added="jgnsc"
)
scjgn.pl.selection(adata, "jgnsc")

# %% [markdown]
# ## Beside the default
#
# The default models dropouts in its scores, and needs no imputation. The truth is known here, so
# both can be scored.

# %%
scjgn.tl.joint_network(adata, "condition", mask_var="in_network", key_added="default")
print(pd.DataFrame({key: scjgn.metrics.score(adata, key) for key in ["jgnsc", "default"]}).round(2))
