import csv
import re

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import pytest

import scjgn
from odd_names import FORMULA, LABELS, MARKUP, analysed
from scjgn import export, get, tl
from scjgn._runtime.files import written_whole

COMPUTED = ["=1+1", "+A1", "-IFN", "-1+1", "@SUM(A1)", " =1", "\t=1", "-2+cmd|' /C calc'!A0"]
PLAIN = ["HLA-A", "-1", "-0.5", "+2", "-1e-3", "-/-", "+", "a=b", 'a,"b"', "a\rb", MARKUP, "β"]


def read_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture(scope="module")
def with_modules():
    adata = analysed("type").copy()
    tl.modules(adata, "joint_network", split="T", key_added="links")
    tl.modules(adata, "joint_network", split="B/plasma", key_added="γδ  cells")
    assert get.modules(adata, "links")
    return adata


@pytest.mark.parametrize("dtype", [object, "category", "string"])
def test_csv_marks_only_what_a_spreadsheet_would_compute(tmp_path, dtype):
    table = pd.DataFrame({"=name": pd.Series(COMPUTED + PLAIN, dtype=dtype), "pcor": -0.25})
    export.csv({"edges": table}, tmp_path)
    header, *rows = read_rows(tmp_path / "edges.csv")
    assert header == ["'=name", "pcor"]
    assert [row[0] for row in rows] == [f"'{text}" for text in COMPUTED] + PLAIN
    assert {row[1] for row in rows} == {"-0.25"}
    assert list(table["=name"]) == COMPUTED + PLAIN


def test_workbook_holds_every_table_and_no_formula(tmp_path):
    adata = analysed()
    export.excel(adata, tmp_path / "tables.xlsx")
    book, edges = openpyxl.load_workbook(tmp_path / "tables.xlsx"), get.edges(adata)
    assert book.sheetnames == list(get.tables(adata))
    assert {cell.data_type for sheet in book for row in sheet for cell in row} == {"s", "n"}
    rows = list(book["edges"].values)[1:]
    assert [row[:3] for row in rows] == list(edges.iloc[:, :3].itertuples(index=False, name=None))
    assert (LABELS[0], FORMULA, MARKUP) in [row[:3] for row in rows]
    np.testing.assert_allclose([row[3] for row in rows], edges["pcor"])


def test_long_tables_and_names_go_on_in_further_sheets(tmp_path, monkeypatch):
    monkeypatch.setattr(export._tables, "_SHEET_ROWS", 3)
    export.excel({"a/" * 20: pd.DataFrame({"x": range(7)})}, tmp_path / "long.xlsx")
    sheets = pd.read_excel(tmp_path / "long.xlsx", sheet_name=None)
    assert list(pd.concat(sheets.values())["x"]) == list(range(7))


def test_tables_are_those_of_get(with_modules):
    adata = with_modules.copy()
    tl.psi_network(adata, "condition")
    tables = get.tables(adata, fdr=0.01)
    names = {"edges": "joint_network", "edges_psi_network": "psi_network"}
    for name, key in (names | {"coexpression": "coexpression"}).items():
        pd.testing.assert_frame_equal(tables[name], get.edges(adata, key, fdr=0.01))
    own = tables["modules"].query("key == 'links'").groupby("module")["gene"].agg(set)
    assert own.to_dict() == {name: set(x) for name, x in get.modules(adata, "links").items()}


def test_gmt_reads_back_as_gene_sets(with_modules, tmp_path):
    export.gmt(with_modules, tmp_path / "modules.gmt", "links")
    found = tl.enrich_modules(with_modules, tmp_path / "modules.gmt", key="links")
    best = found.groupby("module", observed=True).head(1)
    assert list(best["gene_set"]) == [
        f"links_{name}" for name in get.modules(with_modules, "links")
    ]


def test_cellxgene_file_keeps_that_programs_rules(with_modules, tmp_path):
    adata = with_modules.copy()
    adata.var_names = [f"ENSG{i}" for i in range(adata.n_vars)]
    export.cellxgene(adata, tmp_path / "sets.csv", "joint_network")
    header, *rows = read_rows(tmp_path / "sets.csv")
    assert header == ["gene_set_name", "gene_set_description", "gene_symbol", "gene_description"]
    names = {row[0] for row in rows}
    assert len(names) == sum(len(get.modules(adata, key)) for key in ("links", "γδ  cells"))
    assert all(re.fullmatch(r"[!-~]+( [!-~]+)*", name) for name in names)
    assert {row[2] for row in rows if row[0] == "links_0"} == set(get.modules(adata, "links")["0"])


@pytest.mark.parametrize("split_by", [None, "type"])
def test_graphml_holds_the_edges_of_every_split(tmp_path, split_by):
    adata = analysed(split_by)
    export.graphml(adata, tmp_path / "network.graphml")
    graph = nx.read_graphml(tmp_path / "network.graphml")
    found = [(x.get("split"), x["group"], {a, b}) for a, b, x in graph.edges(data=True)]
    edges = get.edges(adata).to_dict("records")
    assert len(found) == len(edges)
    assert all((x.get("split"), x["group"], {x["source"], x["target"]}) in found for x in edges)


def test_regulons_hold_each_partner_once():
    adata = analysed()
    with pytest.warns(UserWarning, match="'absent'"):
        net = get.regulons(adata, [MARKUP, "SEPT7", "absent"])
    assert list(net.columns) == ["source", "target", "weight"]
    assert set(net["source"]) == {MARKUP, "SEPT7"}
    expected = get.neighbors(adata, "SEPT7").groupby("gene")["corr"].mean()
    found = net[net["source"] == "SEPT7"].set_index("target")["weight"].sort_index()
    assert list(found.index) == list(expected.index)
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    empty = scjgn.datasets.simulate(60, 10, scenario="null")
    tl.joint_network(empty)
    assert get.regulons(empty, empty.var_names[0], fdr=1e-6).shape == (0, 3)


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def fail():
        with written_whole(path) as draft:
            draft.write_text("half")
            raise OSError("No space left on device")

    (path := tmp_path / "edges.csv").write_text("old")
    with pytest.raises(OSError, match="No space"):
        fail()
    assert [x.read_text() for x in tmp_path.iterdir()] == ["old"]
