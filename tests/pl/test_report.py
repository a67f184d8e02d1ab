import json
import re
from html import escape
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest

import scjgn
from browser import Browser, why_no_browser
from odd_names import FORMULA, LABELS, MARKUP, NAMES, analysed
from scjgn import get, pl, tl
from scjgn.pl._page import networks, tables


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.html, re.S)[1])


def n_pairs(edges):
    return len(edges.drop_duplicates(["source", "target"]))


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    if reason := why_no_browser():
        pytest.skip(reason)
    with Browser(tmp_path_factory.mktemp("downloads")) as browser:
        yield browser


@pytest.fixture
def show(chromium, tmp_path):
    """Open an object's report; afterwards, the console and the network must have been silent."""

    def show(adata, **options):
        pl.report(adata, tmp_path / "report.html", **options)
        chromium.open(tmp_path / "report.html")
        return chromium

    yield show
    assert chromium.problems() == []


def test_switches_show_the_edges_of_get_edges_on_one_layout(show):
    adata = analysed("type")
    page = show(adata)
    where = "return explorer.drawing.nodes.map((x) => [x.gene.name, x.x, x.y])"
    layout = page.driver.execute_script(where)
    for split, group in ("T", LABELS[0]), ("B/plasma", LABELS[1]):
        page.press("#split option", split)
        page.press("#group option", group)
        edges = get.edges(adata, split=split, group=group)
        assert page.one("#status").text.startswith(f"{len(edges)} pair")
        assert page.driver.execute_script(where) == layout
    page.one("#fdr").send_keys("\ue010")  # End
    wider = get.edges(adata, split=split, group=group, fdr=0.25)
    assert len(wider) > len(edges)
    assert page.one("#status").text.startswith(f"{len(wider)} pairs")
    page.press("#result option", "Co-expression")
    together = get.edges(adata, "coexpression", split=split, group=group, fdr=0.25)
    assert page.one("#status").text.startswith(f"{len(together)} pair")


def test_search_and_clicks_give_partners_and_evidence(show):
    adata = analysed()
    page = show(adata, title=MARKUP)
    own = get.edges(adata, around=MARKUP)
    partners = {*own["source"], *own["target"]} - {MARKUP}
    page.click_between(MARKUP)
    assert page.one("#details h3").text == page.one("h1").text == MARKUP
    assert {row[0] for row in page.rows("#details")} == partners != set()

    page.search("sept7")
    assert page.one("#details h3").text == "SEPT7"
    page.search("no such gene")
    assert "No gene of this name" in page.one("#details").text

    page.search(FORMULA)
    page.click_between(FORMULA, MARKUP)
    assert page.one("#details h3").text == f"{FORMULA} and {MARKUP}"
    tests = get.edges(adata, fdr=1).query("source == @FORMULA and target == @MARKUP")
    rows = page.rows("#details")
    assert [row[0] for row in rows] == LABELS
    np.testing.assert_allclose([float(row[1]) for row in rows], tests["pcor"], rtol=0.01)
    assert page.all("b, img") == []


def test_zooming_and_dragging_move_the_view(show):
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

    page = show(analysed())
    view = "const x = explorer.drawing.plot.x_range; return [x.start, x.end - x.start]"
    _, width = page.driver.execute_script(view)
    page.press("#zoom-in", "+")
    start, closer = page.driver.execute_script(view)
    assert closer == pytest.approx(width / 1.5, rel=0.01)
    ActionChains(page.driver).drag_and_drop_by_offset(page.one("#plot"), 90, 0).perform()
    assert page.driver.execute_script(view)[0] < start
    wheel = ActionChains(page.driver).key_down(Keys.CONTROL)
    wheel.scroll_from_origin(ScrollOrigin.from_element(page.one("#plot")), 0, -100)
    wheel.key_up(Keys.CONTROL).perform()
    page.wait(lambda: page.driver.execute_script(view)[1] < 0.95 * closer)


def test_tables_sort_filter_and_download(show, tmp_path):
    adata = analysed()
    page, edges = show(adata), get.edges(adata)
    page.press("#table th button", "pcor")
    page.press("#table th button", "pcor")
    assert float(page.rows("#table")[0][3]) == pytest.approx(edges["pcor"].max(), rel=0.01)
    downloaded = pd.read_csv(page.download("edges.csv"))
    scjgn.export.csv({"edges": edges.sort_values("pcor", ascending=False)}, tmp_path)
    written = pd.read_csv(tmp_path / "edges.csv")
    assert f"'{FORMULA}" in set(downloaded["source"])
    by_pair = [x.sort_values(["group", "source", "target"]) for x in (downloaded, written)]
    pd.testing.assert_frame_equal(*(x.reset_index(drop=True) for x in by_pair), rtol=1e-3)
    page.one("#filter").send_keys("sept7")
    assert len(page.rows("#table")) == len(get.edges(adata, around="SEPT7"))
    for tab in page.all("#tabs button"):
        page.press("#tabs button", tab.text)
        assert tab.get_attribute("aria-selected") == "true"


def test_an_empty_network_says_what_could_not_be_seen(show):
    adata = scjgn.datasets.simulate(60, 10, scenario="null")
    tl.joint_network(adata)
    assert get.edges(adata).empty
    page = show(adata)
    assert "No pair passes" in page.one("#empty").text
    assert "With 120 cells in a condition" in page.one("#summary").text
    page.search(adata.var_names[0])
    assert "0 partners" in page.one("#details").text


def test_a_large_result_shows_its_surest_part_and_says_so(show, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROWS", 5)
    adata = analysed()
    page = show(adata, key="joint_network", max_tests=20)
    assert "holds the surest 10 pairs" in page.one("#status").text
    assert "holds the surest" in page.one("#about").text
    surest = get.edges(adata).sort_values(["qvalue", "pvalue"]).iloc[0]
    assert [surest["source"], surest["target"]] in [row[1:3] for row in page.rows("#table")]
    page.press("#tabs button", "hubs")
    assert [row[0] for row in page.rows("#table")] == list(get.hubs(adata)["gene"][:5])


def test_pathways_sets_alone_and_format_1_open(show):
    adata = analysed().copy()
    sets = {"first": adata.var_names[:12], "second": adata.var_names[6:20]}
    tl.pathway_networks(adata, "condition", sets)
    tl.compare_networks(adata, "pathway_networks")
    page = show(adata, key="pathway_networks")
    expected = n_pairs(get.edges(adata, "pathway_networks"))
    assert page.one("#status").text.startswith(f"{expected} pairs")
    assert show(adata, key="compare_gene_sets").all("#network") == []
    old = ad.read_h5ad(Path(__file__).parents[1] / "data" / "format_1.h5ad")
    page = show(old)
    assert len(page.all("#tabs button")) == len(get.tables(old))
    page.press("#details button", page.rows("#details")[0][0])
    page.press("#details button", "evidence")
    assert "Between conditions" in page.one("#details").text


def test_a_notebook_shows_the_page_in_a_frame(chromium, tmp_path):
    frame = pl.report(analysed())._repr_html_()
    (tmp_path / "notebook.html").write_text(f'<meta charset="utf-8">{frame}', "utf-8")
    chromium.driver.get((tmp_path / "notebook.html").as_uri())
    chromium.driver.switch_to.frame(chromium.one("iframe"))
    chromium.wait_until_ready()
    chromium.press("nav a", "Tables")
    assert len(chromium.rows("#table")) == 15
    assert chromium.problems() == []


def test_summary_and_methods_tell_of_what_was_run():
    adata = analysed()
    page = pl.report(adata)
    assert f"{n_pairs(get.edges(adata))} pairs of genes that stay linked" in page.html
    for text in f"scjgn {scjgn.__version__}", "Su et al. 2023", "these cells only":
        assert text in page.html
    assert "Su et al. 2023" not in pl.report(adata, key="joint_network").html
    assert MARKUP not in page.html
    assert escape(LABELS[1]) in page.html
    assert data_of(page)["networks"][0]["genes"][: len(NAMES)] == NAMES


def test_the_layout_is_held_to_a_number_of_genes(monkeypatch):
    monkeypatch.setattr(networks, "MAX_GENES", 8)
    network = data_of(pl.report(analysed()))["networks"][0]
    assert 7 <= sum(place is not None for place in network["places"]) <= 8
    assert network["nKept"] < network["nPairs"]


def test_rounding_keeps_a_qvalue_on_its_side():
    (column,) = tables.columns_of(pd.DataFrame({"qvalue": [0.050001, 0.0123456, np.nan]}), 0.05)
    assert column["values"] == [0.050001, 0.01235, None]


def test_errors_come_before_any_file(tmp_path):
    with pytest.raises(KeyError, match=r"Run scjgn\.tl\.analyze"):
        pl.report(scjgn.datasets.simulate(20, 5), tmp_path / "report.html")
    with pytest.raises(KeyError, match="no result 'nope'"):
        pl.report(analysed(), tmp_path / "report.html", "nope")
    assert not list(tmp_path.iterdir())
