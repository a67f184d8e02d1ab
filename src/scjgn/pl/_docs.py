"""The documentation of arguments that plots share."""

from inspect import cleandoc

from .._anndata.docs import Function, with_shared_docs

_SHARED = {
    "pathway": """
        pathway
            One gene set of :func:`~scjgn.tl.pathway_networks`.
        """,
    "group": """
        group
            The conditions to draw, one or several, in this order. By default all. Of more than 24,
            those with most to show are drawn, and the picture says so.
        """,
    "graph": """
        around
            One gene or several. Only their edges are drawn.
        genes
            Draw all of these genes, and the edges between them. With ``around``, only the
            neighbours that are in this list.
        among_neighbors
            With ``around``, also draw the edges between neighbours, more faintly.
        max_genes
            The strongest edges are taken until they join this many genes, or number 2.5 times as
            many. Each panel says how many of its edges it shows. None draws all, up to 2,500 genes.
        color
            A ``var`` column to colour genes by, such as ``"modules"``.
        labels
            Name the genes. Labels never overlap: in a crowded picture the best connected genes
            get theirs first.
        rng
            Seeds the layout.
        """,
    "panels": """
        ncols
            The number of panels in a row.
        ax
            One axes for each panel, or a single one, which is then divided. By default a new
            figure.
        show
            Call :func:`matplotlib.pyplot.show`. By default ``scanpy.settings.autoshow``, unless
            ``ax`` is given.
        """,
    "axes": """
        The axes, or a list of them if there are several panels; a single ``ax`` is returned itself.
        """,
}


def with_plot_docs(function: Function) -> Function:
    """Replace each line such as ``{panels}`` in a docstring by its shared text."""
    text = with_shared_docs(function).__doc__ or ""
    function.__doc__ = text.format_map({name: cleandoc(entry) for name, entry in _SHARED.items()})
    return function
