# %% [markdown]
# # Large data
#
# The calls are the same for a million cells as for a thousand. This tutorial uses a small
# simulation, so that it runs in seconds. [Large data](../large_data.md) gives the costs and limits.

# %%
import tempfile
from pathlib import Path

import anndata as ad

import scjgn

folder = tempfile.TemporaryDirectory()
path = Path(folder.name) / "atlas.h5ad"

adata = scjgn.datasets.simulate(3000, 60, counts="umi", depth_sd=0.5, n_background=200)
adata.write_h5ad(path)

# %% [markdown]
# ## Many cells: leave them on disk
#
# With `backed="r"` the counts stay in the file. scjgn reads a block of cells at a time, and keeps
# only sums over genes and a few numbers per cell. The result goes into the object in memory, and
# the file is not changed.

# %%
on_disk = ad.read_h5ad(path, backed="r")
scjgn.tl.joint_network(on_disk, "condition", mask_var="in_network")
edges = scjgn.get.edges(on_disk)
print(edges.head())

# %% [markdown]
# To keep the network without a second copy of the counts, save it in an object with no cells.
# `scjgn.get` reads that as it reads the original.

# %%
network = ad.AnnData(var=on_disk.var, varp=dict(on_disk.varp), uns=dict(on_disk.uns))
network.write_h5ad(path.with_name("network.h5ad"))
on_disk.file.close()
print(len(scjgn.get.edges(ad.read_h5ad(path.with_name("network.h5ad")))), "edges")

# %% [markdown]
# ## Beyond one machine: Dask
#
# This part needs `pip install ".[dask]"`. `read_lazy` opens an h5ad file or a zarr store as
# Dask arrays, and each pass over the cells then runs on the active scheduler. Here that is Dask's
# pool of threads.

# %%
lazy = ad.experimental.read_lazy(path)
scjgn.tl.joint_network(lazy, "condition", mask_var="in_network")
print(len(scjgn.get.edges(lazy)), "edges through Dask,", len(edges), "from the backed file")

# %% [markdown]
# With a client, the same call runs on a cluster. Each worker needs scjgn and must see the file.
# Gene sets and StARS's subsamples go there too, through joblib:
#
# ```python
# import joblib
# from distributed import Client
#
# with Client(scheduler_address), joblib.parallel_config(backend="dask"):
#     lazy = ad.experimental.read_lazy("atlas.zarr")
#     scjgn.tl.joint_network(lazy, "condition")
#     scjgn.tl.pathway_networks(lazy, "condition", "pathways.gmt")
# ```
#
# ## Many genes: psi-learning
#
# The joint lasso suits up to about 5,000 genes. `psi_network` tests each pair given a small
# neighbourhood, and so reaches a whole transcriptome. Its result is read in the same way.

# %%
wide = scjgn.datasets.simulate(1000, 1000, depth_sd=0.5)
scjgn.tl.psi_network(wide, "condition")
print(scjgn.get.edges(wide).head())
print(scjgn.metrics.score(wide)[["n_edges", "mcc", "false_share"]])

# %%
folder.cleanup()
