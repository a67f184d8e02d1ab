"""All results as one page."""

from anndata import AnnData

from .._anndata import Names
from .._runtime import check_share
from .._runtime.files import FilePath, require_extra, written_whole
from ._page import Report, build_report


def report(
    adata: AnnData,
    path: FilePath | None = None,
    key: Names = None,
    *,
    gene_symbols: str | None = None,
    fdr: float = 0.05,
    title: str = "Gene networks",
    max_tests: int = 160_000,
) -> Report:
    """Write the object's results as one HTML file, which opens in a browser without a network.

    It holds a summary in plain words, networks to explore, tables to sort and download, and a
    methods paragraph. It reads no expression, and needs the extra ``report``. See :doc:`/report`.

    Parameters
    ----------
    adata
        An object that holds a network, co-expression or a comparison of gene sets.
    path
        The file to write. By default none is written.
    key
        The ``key_added`` of the results to show, one or several. By default all. Modules come
        with their network.
    gene_symbols
        The ``var`` column of gene names. By default the one that each fit used.
    fdr
        The largest q-value of an edge and of a difference, in the summary and the tables. The
        drawing starts there, and the reader can move it.
    title
        The page's heading.
    max_tests
        How many tests, each of one pair in one condition, the page may hold. The networks share
        them equally. Of a larger network, the page has the surest pairs and says so.

    Returns
    -------
    The page. A notebook shows it if it is a cell's last value, and its ``html`` is the text.

    Examples
    --------
    >>> adata = scjgn.datasets.pbmc()
    >>> scjgn.tl.analyze(adata, "cell_type")
    >>> scjgn.pl.report(adata, "report.html")
    """
    require_extra("bokeh", "The report")
    check_share("fdr", fdr)
    if max_tests < 1:
        raise ValueError(f"max_tests must be at least 1, not {max_tests!r}.")
    page = build_report(adata, key, gene_symbols, fdr, title, max_tests)
    if path is not None:
        with written_whole(path) as draft:
            draft.write_text(page.html, encoding="utf-8", errors="xmlcharrefreplace")
    return page
