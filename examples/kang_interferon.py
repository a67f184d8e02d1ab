"""From the raw counts of Kang et al. (2018) to what interferon does to monocytes' networks.

docs/case_study.md goes through the results.
"""

import argparse
from pathlib import Path

import anndata
import matplotlib.pyplot as plt

import scjgn

# Well-known targets of type I interferon, for a run without a collection of sets.
TARGETS = (
    "ISG15 ISG20 IFI6 IFI35 IFI44 IFI44L IFIT1 IFIT2 IFIT3 IFITM1 IFITM2 IFITM3 MX1 MX2 OAS1 OAS2 "
    "OAS3 OASL RSAD2 IRF7 STAT1 LY6E BST2 CXCL10 CXCL11 GBP1 PLSCR1 EIF2AK2 USP18 XAF1"
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", help="h5ad of raw counts, with condition, donor and cell type in obs")
parser.add_argument("--gene-sets", help="MSigDB's Hallmark sets, as GMT")
parser.add_argument("--cell-type", default="cell_type_predicted", help="the obs column of types")
parser.add_argument("--out", type=Path, default=Path("kang_results"))
options = parser.parse_args()
options.out.mkdir(parents=True, exist_ok=True)
gene_sets = options.gene_sets or {"interferon targets": TARGETS.split()}


def save(name):
    plt.savefig(options.out / f"case_study_{name}.png", dpi=110, bbox_inches="tight")
    plt.close()


def show(title, table):
    print(f"\n{title}\n{table.to_string(index=False, float_format='{:.2g}'.format)}")


adata = anndata.read_h5ad(options.file)
monocytes = adata[adata.obs[options.cell_type] == "CD14+ Monocytes"].copy()
scjgn.tl.analyze(monocytes, "condition", replicate="donor", gene_sets=gene_sets)

show("States", scjgn.get.states(monocytes))
edges = scjgn.get.edges(monocytes)
show(f"{len(edges)} edges", edges.groupby("group", observed=True).head(4))
scjgn.pl.network(monocytes, color="modules", max_genes=45, show=False)
save("network")

enriched = scjgn.tl.enrich_modules(monocytes, gene_sets).query("qvalue <= 0.05")
show("Modules", enriched.groupby("module", observed=True).head(1))
scjgn.pl.modules(monocytes, show=False)
save("modules")

sets = scjgn.get.set_differences(monocytes, fdr=1)
show("Gene sets", sets.head(3))
scjgn.pl.set_differences(monocytes, gene_sets=list(sets["gene_set"][:2]), show=False)
save("sets")
show("Genes behind the first", scjgn.get.set_drivers(monocytes, sets["gene_set"][0]).head(5))
show("Single pairs", scjgn.get.comparisons(monocytes, "joint_network"))

t_cells = adata[adata.obs[options.cell_type] == "CD4 T cells"].copy()
scjgn.tl.compare_gene_sets(t_cells, "condition", gene_sets, replicate="donor")
in_t_cells = scjgn.get.set_differences(t_cells, fdr=1)
show("The same set in CD4 T cells", in_t_cells[in_t_cells["gene_set"] == sets["gene_set"][0]])

scjgn.pl.report(monocytes, options.out / "report.html", title="Monocytes and interferon beta")
scjgn.export.excel(monocytes, options.out / "tables.xlsx")
