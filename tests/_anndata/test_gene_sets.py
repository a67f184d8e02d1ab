import gzip

import pandas as pd
import pytest

from scjgn._anndata import GeneIndex
from scjgn._anndata.gene_sets.files import parse_gene_sets, read_pairs
from scjgn._anndata.gene_sets.members import find_members

INDEX = GeneIndex(["ISG15", "MX1", "OAS1", "IL1B", "NA", "CD74"])
SETS = {"IFN, type é": ["ISG15", "MX1", "OAS1"], "TNF": ["IL1B", "NA"]}
GMT = "IFN, type é\thttp://example.org\tISG15\tMX1\tOAS1\nTNF\tna\tIL1B\tNA\n"
ROWS = [(name, gene) for name, genes in SETS.items() for gene in genes]


def lines(template):
    return "".join(template.format(*row, i + 1) + "\n" for i, row in enumerate(ROWS))


FILES = {
    "plain.gmt": GMT.encode(),
    "windows.gmt": GMT.replace("\n", "\r\n").encode("utf-8-sig"),
    "mac.gmt": GMT.replace("\n", "\r").encode(),
    "unicode_text.txt": GMT.encode("utf-16"),
    "ansi.gmt": GMT.encode("cp1252"),
    "packed.gmt.gz": gzip.compress(GMT.encode()),
    "no_description.gmt": "IFN, type é\t\tISG15\tMX1\tOAS1\t\nTNF\t\tIL1B\tNA\t\n".encode(),
    "padded.csv": '"IFN, type é",x,ISG15,MX1,OAS1\n,,,,\nTNF,x,IL1B ,NA,\n'.encode(),
    "headless.tsv": lines("{0}\t{1}").encode(),
    "turned.tsv": lines("{1}\t{0}").encode(),
    "unknown_header.csv": ("Weg;Kürzel\n" + lines("{0};{1}")).encode("cp1252"),
    "title.csv": ("My sets,\n\nGene Symbol,Gene set\n" + lines('{1},"{0}"')).encode(),
    "from_r.csv": ('"","V1","V2"\n' + lines('"{2}","{0}","{1}"')).encode(),
    "open_quote.gmt": GMT.replace("http", '"http').encode(),
    "quoted_by_excel.gmt": GMT.replace("IFN, type é", '"IFN, type é"').encode(),
    "write_table.txt": ("pathway\tgene\n" + lines("{2}\t{0}\t{1}")).encode(),
    "with_source.tsv": ("signature\tgene\tsource\n" + lines("{0}\t{1}\tAtlas")).encode(),
    "with_ids.tsv": ("term\tgene\tsymbol\n" + lines("{0}\tENSG{2}\t{1}")).encode(),
    "weighted.tsv": ("source\tweight\ttarget\n" + lines("{0}\t0.5\t{1}")).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_files_as_people_save_them(name, tmp_path):
    (tmp_path / name).write_bytes(FILES[name])
    assert parse_gene_sets(tmp_path / name, INDEX) == SETS


@pytest.mark.parametrize("columns", [["gene_set", "gene"], ["source", "target"], [0, 1]])
def test_data_frames_in_either_order(columns):
    table = pd.DataFrame([*ROWS, ROWS[0], ("TNF", None)], columns=columns)
    assert parse_gene_sets(table, INDEX) == SETS
    assert parse_gene_sets(table.iloc[:, ::-1], INDEX) == SETS


def test_regulators_name_their_sets():
    table = pd.DataFrame([("ISG15", "MX1"), ("ISG15", "unknown"), ("IL1B", "OAS1")])
    assert parse_gene_sets(table, INDEX) == {"ISG15": ["MX1", "unknown"], "IL1B": ["OAS1"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no set"),
        ("ISG15\nMX1\n", "1 column"),
        ("a,b,c,d\nISG15,MX1,OAS1,IL1B\nCD74,NA,MX1,OAS1\n", "4 column"),
        ("a,b\nISG15,MX1\nOAS1,IL1B\nCD74,NA\n", "Both columns"),
        ("pathway,module,gene\nA,x,MX1\nA,y,OAS1\n", "'pathway', 'module' could name"),
        ("pathway,gene\nA,MX1\nB, C,OAS1\n", "more cells than the header"),
        ('pathway,gene\n"A,MX1\nB,OAS1\n', "not closed"),
    ],
)
def test_what_cannot_be_read_is_refused(text, message, tmp_path):
    (tmp_path / "sets.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        parse_gene_sets(tmp_path / "sets.csv", INDEX)


def test_wrong_kinds_of_argument(tmp_path):
    with pytest.raises(ValueError, match="no file"):
        parse_gene_sets(tmp_path / "absent.gmt", INDEX)
    with pytest.raises(TypeError, match="not a list"):
        parse_gene_sets(["ISG15"], INDEX)


def test_members_match_loosely_and_once():
    found = find_members({"a": ["mx1", "MX1", "absent", "Isg15"], "b": ["absent"]}, INDEX, "it")
    assert {name: genes.tolist() for name, genes in found.items()} == {"a": [0, 1], "b": []}


def test_ambiguous_names_and_dates_are_reported():
    with pytest.warns(UserWarning, match="several genes.*'A'"):
        assert find_members({"s": ["A", "B"]}, GeneIndex("AAB"), "it")["s"].tolist() == [2]
    with pytest.warns(UserWarning, match="dates.*'1-Mar'"):
        find_members({"s": ["1-Mar", "MX1"]}, INDEX, "it")
    with pytest.raises(KeyError, match="gene_symbols"):
        find_members({"s": ["ENSG00000187608"]}, INDEX, "it")


def test_a_gmt_file_without_descriptions_is_refused(tmp_path):
    (tmp_path / "sets.gmt").write_text("A\tISG15\tMX1\tOAS1\nB\tIL1B\tCD74\n")
    with pytest.raises(ValueError, match=r"description.*'ISG15', 'IL1B'"):
        parse_gene_sets(tmp_path / "sets.gmt", INDEX)


def test_pairs_from_lists_tables_and_files(tmp_path):
    pairs = [["STAT1", "MX1"], ["NA", "OAS1"]]
    table = pd.DataFrame(pairs, columns=["TF", "Target"]).assign(score=1)
    table.iloc[:, ::-1].to_csv(tmp_path / "named.csv.gz")
    table.to_csv(tmp_path / "bare.tsv", sep="\t", header=False, index=False)
    for source in pairs, table, table.set_axis(list("abc"), axis=1), *tmp_path.iterdir():
        assert read_pairs(source).to_numpy().tolist() == pairs
    with pytest.raises(ValueError, match="two columns"):
        read_pairs(["STAT1", "MX1"])
