# %% [markdown]
# # Comparing conditions
#
# Which links differ between two conditions, and would they differ in other donors too? The data
# here are simulated, so every answer can be checked against the truth.
#
# Eight donors each give 300 cells to conditions `a` and `b`. Every donor has a slightly different
# network. In `b`, ten partial correlations are changed by 0.25. `b` is also sequenced half as
# deeply and its genes have other means, neither of which is rewiring.

# %%
import numpy as np

import scjgn

adata = scjgn.datasets.simulate(
    300,
    60,
    scenario="identical",
    n_changes=10,
    change_size=0.25,
    n_donors=8,
    donor_network_sd=0.1,
    depth=[1, 0.5],
    condition_mean_sd=0.3,
    n_background=200,
)
scjgn.tl.joint_network(adata, "condition", mask_var="in_network", covariates="donor")

# %% [markdown]
# ## Edge lists are no test
#
# An edge that is reported in one condition and not in the other has usually just missed the
# threshold. Count how many of these have really changed:

# %%
first, second = (np.asarray(scjgn.metrics.true_pcor(adata, group)) for group in "ab")


def true_change(table):
    source, target = (adata.var_names.get_indexer(table[end]) for end in ("source", "target"))
    return (second - first)[source, target].round(2)


in_one_only = scjgn.get.edges(adata).drop_duplicates(["source", "target"], keep=False)
print(f"{np.count_nonzero(true_change(in_one_only))} of {len(in_one_only)} have changed")

# %% [markdown]
# ## Test the differences, with donors as the unit
#
# A donor that appears in both conditions is paired with itself.

# %%
scjgn.tl.compare_networks(adata, replicate="donor")
differences = scjgn.get.differences(adata)
print(differences.assign(true_change=true_change(differences)).round(3))

# %% [markdown]
# Dropout weakens every link, so some changes measure smaller than they are, and are missed.

# %%
scjgn.pl.differences(adata)

# %% [markdown]
# ## Rewired genes
#
# Each gene has a test of whether any of its links differ.

# %%
print(scjgn.get.rewiring(adata).head(10).round(3))
