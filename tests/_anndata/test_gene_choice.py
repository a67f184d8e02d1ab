"""The default choice of genes, what the user adds to it, and pairs that share reads."""

import anndata as ad
import numpy as np
import pandas as pd
import pytest

from scjgn._anndata import EXCLUDED, read_expression

CLASSES = {
    "spike_in": "ERCC-00002 SIRV101",
    "mitochondrial": "MT-CO1 mt-Nd1",
    "ribosomal": "RPL13A RPS4X RPS4Y1 RPLP1 RPSA RPL22L1 Rps27l",
    "pseudogene": "FTH1P3 FTH1P11 FTLP3 RPSAP58 MTCO1P12 MTRNR2L8 Actg-ps1 Gm10073",
}
WORKING = (
    "FTH1 FTL Actg1 DUSP1 LAMP1 TAP1 GBP1 RPS6KA1 RPS19BP1 ERCC1 MT2A MTOR MRPL12 Gm2a TP53 "
    "TP53BP1 LTB LTBP3 SSB SSBP1 CFD CFDP1 PIP4P1 S100P OR5P2"
)
NAMES = " ".join([*CLASSES.values(), WORKING]).split()


def with_genes(names, n_cells=100):
    counts = np.random.default_rng(0).poisson(3, (n_cells, len(names)))
    return ad.AnnData(counts, var=pd.DataFrame(index=list(names)))


def chosen(adata, exclude=EXCLUDED, **arguments):
    reading = read_expression(adata, None, exclude=exclude, **arguments)
    return set(adata.var_names[reading.genes])


@pytest.mark.parametrize("name", CLASSES)
def test_each_class_is_known_by_its_names(name):
    assert set(NAMES) - chosen(with_genes(NAMES), name) == set(CLASSES[name].split())


def test_symbols_are_found_beside_ensembl_ids():
    adata = with_genes([f"ENSG{i:011}" for i in range(len(NAMES))])
    adata.var["feature_name"] = NAMES
    assert set(adata.var["feature_name"][list(chosen(adata))]) == set(WORKING.split())


def test_a_biotype_overrules_a_name():
    adata = with_genes(["Gm10073", "Gm1", "Odd", "Aa", "Bb", "Cc"])
    adata.var["gene_biotype"] = ["protein_coding", None, "processed_pseudogene", *["lncRNA"] * 3]
    adata.var["is_spike_in"] = adata.var_names == "Cc"
    assert chosen(adata) == {"Gm10073", "Aa", "Bb"}


def test_the_users_choice_wins():
    adata = with_genes(NAMES)
    assert chosen(adata, None) == chosen(adata, ()) == set(NAMES)
    assert chosen(adata, genes=["RPSA", "FTL"], add_genes="MT-CO1") == {"RPSA", "FTL", "MT-CO1"}
    reading = read_expression(adata, None, exclude=EXCLUDED, add_genes=["RPSA", "FTL"])
    assert set(adata.var_names[reading.genes]) == {*WORKING.split(), "RPSA"}
    assert list(adata.var_names[reading.genes[reading.added]]) == ["RPSA", "FTL"]
    with pytest.raises(ValueError, match="exclude"):
        chosen(adata, "ribosome")


def test_an_object_of_spike_ins_alone_is_still_fitted():
    assert len(chosen(with_genes([f"ERCC-{i:05}" for i in range(12)]))) == 12


def test_no_room_goes_to_rare_or_excluded_genes():
    adata = with_genes(["RPL3", *(f"g{i}" for i in range(2100))])
    adata.X[:, :3] = 0
    adata.X[:30, :2], adata.X[:8, 2] = 200, 200
    with pytest.warns(UserWarning, match="1,000 most variable"):
        genes, more = chosen(adata), chosen(adata, add_genes=["g1"])
    assert len(genes) == 1000
    assert genes & {"RPL3", "g0", "g1"} == {"g0"}
    assert more == genes | {"g1"}
    adata.var["highly_variable"] = np.arange(adata.n_vars) < 5
    assert chosen(adata) == {"g0", "g2", "g3"}


def test_a_gene_and_its_pseudogenes_are_artefacts():
    reading = read_expression(with_genes(NAMES), None)
    assert {" ".join(sorted(pair)) for pair in np.array(NAMES)[reading.artefacts.T]} == {
        "FTH1 FTH1P3",
        "FTH1 FTH1P11",
        "FTH1P11 FTH1P3",
        "FTL FTLP3",
        "RPSA RPSAP58",
        "MT-CO1 MTCO1P12",
        "Actg-ps1 Actg1",
    }
