"""Draw the pictures of docs/coexpression.md: python docs/images/make_coexpression.py

It needs the public data, in the folder SCJGN_DATA.
"""

import io
import os
from pathlib import Path

import anndata as ad
import matplotlib.pyplot as plt
from PIL import Image

import scjgn


def picture():
    buffer = io.BytesIO()
    plt.savefig(buffer, dpi=100, bbox_inches="tight")
    plt.close("all")
    return Image.open(buffer).convert("RGB")


def save(name, *parts):
    """Put pictures one below another."""
    whole = Image.new("RGB", (max(x.width for x in parts), sum(x.height for x in parts)), "white")
    for i, part in enumerate(parts):
        whole.paste(part, ((whole.width - part.width) // 2, sum(x.height for x in parts[:i])))
    small = whole.quantize(256, Image.Quantize.MAXCOVERAGE)
    small.save(Path(__file__).with_name(f"coexpression_{name}.png"), optimize=True)


if __name__ == "__main__":
    plt.switch_backend("agg")
    data = Path(os.environ["SCJGN_DATA"]) / "data"
    adata = ad.read_h5ad(data / "real/umi_kang2018_ctrl_stim.h5ad")
    scjgn.tl.coexpression(adata, "condition")
    scjgn.tl.modules(adata)
    scjgn.tl.score_modules(adata)
    scjgn.pl.modules(adata, show=False)
    save("modules", picture())

    adata = ad.read_h5ad(data / "real/fulllength_kolodziejczyk2015_mesc.h5ad")
    factors = ["Nanog", "Id3"]
    scjgn.tl.coexpression(adata, "condition", add_genes=factors)
    scjgn.tl.joint_network(adata, "condition", add_genes=factors)
    scjgn.pl.network(adata, around="Nanog", max_genes=22, show=False)
    partners = picture()
    scjgn.pl.enrichment(adata, factors, data / "networks/hallmark_human.gmt", n_sets=6, show=False)
    save("partners", partners, picture())
