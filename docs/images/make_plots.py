"""Draw the pictures of docs/plots.md and states.md: python docs/images/make_plots.py"""

import io
from pathlib import Path

import matplotlib.pyplot as plt
from PIL import Image

import scjgn


def save(name):
    picture = io.BytesIO()
    plt.savefig(picture, dpi=110, bbox_inches="tight")
    plt.close("all")
    small = Image.open(picture).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    small.save(Path(__file__).with_name(f"plot_{name}.png"), optimize=True)


if __name__ == "__main__":
    plt.switch_backend("agg")
    adata = scjgn.datasets.simulate(3000, 40, scenario="identical", n_changes=10, change_size=0.25)
    scjgn.tl.joint_network(adata, "condition")
    lasso = scjgn.tl.joint_network(adata, "condition", criterion="aic", copy=True)
    blood = scjgn.tl.joint_network(scjgn.datasets.pbmc(), "cell_type", copy=True)
    scjgn.tl.compare_networks(adata)
    scjgn.tl.modules(adata)
    scjgn.pp.gaussianize(adata, "condition")
    sets = {f"g{i} to g{i + 14}": adata.var_names[i : i + 15] for i in range(0, 30, 5)}
    hub = scjgn.get.hubs(adata)["gene"][0]

    pictures = {
        "network": lambda: scjgn.pl.network(adata, max_genes=30, color="modules", show=False),
        "around": lambda: scjgn.pl.network(adata, around=hub, show=False),
        "differences": lambda: scjgn.pl.differences(adata, show=False),
        "heatmap": lambda: scjgn.pl.heatmap(adata, show=False),
        "enrichment": lambda: scjgn.pl.enrichment(adata, [hub, "g29"], sets, show=False),
        "selection": lambda: scjgn.pl.selection(lasso, show=False),
        "states": lambda: scjgn.pl.states(blood, show=False),
        "dropout": lambda: scjgn.pl.dropout(adata, show=False),
    }
    for name, draw in pictures.items():
        draw()
        save(name)
