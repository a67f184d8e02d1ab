"""The report's page: Python computes what it says, and the scripts beside this file show it."""

import json
from dataclasses import dataclass, field
from html import escape
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from anndata import AnnData

from ..._anndata import Names
from ..._anndata.results.inventory import read_inventory
from ...export._tables import FORMULA
from ...get._tables import named_tables, tables_by_result
from .methods import methods
from .networks import MAX_DRAWN, network_data
from .summary import summary
from .tables import table_data

_SCRIPTS = ("tables.js", "drawing.js", "details.js", "explorer.js")


@dataclass(frozen=True)
class Report:
    """A page that a notebook can show."""

    html: str = field(repr=False)

    def _repr_html_(self) -> str:
        return (
            f'<iframe title="scjgn report" srcdoc="{escape(self.html)}" '
            'style="width:100%;height:860px;border:0"></iframe>'
        )


def _plot() -> tuple[Any, list[str]]:
    """Return an empty Bokeh plot, which drawing.js fills, and the code that draws it."""
    from bokeh.embed import json_item
    from bokeh.models import ColumnDataSource, PanTool, Plot, Range1d, WheelZoomTool, glyphs
    from bokeh.resources import Resources

    plot = Plot(x_range=Range1d(), y_range=Range1d(), sizing_mode="stretch_both", name="plot")
    plot.update(toolbar_location=None, outline_line_color=None, min_border=0, lod_threshold=None)
    plot.add_tools(PanTool(), zoom := WheelZoomTool(modifiers={"ctrl": True}, speed=0.002))
    plot.toolbar.active_scroll = zoom
    line = {"xs": "xs", "ys": "ys", "line_color": "color", "line_width": "width"}
    line |= {"line_alpha": "alpha", "line_dash": "dash"}
    dot = {"x": "x", "y": "y", "size": "size", "fill_color": "color", "line_color": "outline"}
    text = {"x": "x", "y": "y", "text": "text", "y_offset": "offset"}
    font: dict[str, Any] = {"text_font_size": "11px", "text_align": "center"}
    font |= {"text_color": "#1b2733", "background_fill_color": "#ffffffb0"}
    layers = {
        "lines": (glyphs.MultiLine, line, {}),
        "dots": (glyphs.Scatter, dot | {"fill_alpha": "alpha", "line_alpha": "alpha"}, {}),
        "labels": (glyphs.Text, text, font),
    }
    for name, (glyph, fields, style) in layers.items():
        source = ColumnDataSource({column: [] for column in fields.values()}, name=name)
        plot.add_glyph(source, glyph(**{k: {"field": x} for k, x in fields.items()}, **style))
    return json_item(plot), Resources(mode="inline", components=["bokeh"], log_level="warn").js_raw


def build_report(
    adata: AnnData, key: Names, gene_symbols: str | None, fdr: float, title: str, max_tests: int
) -> Report:
    """Return the page of the named results, or of all."""
    from jinja2 import Environment, StrictUndefined

    held = read_inventory(adata, key, gene_symbols)
    by_result = tables_by_result(adata, held, fdr, gene_symbols)
    share = max_tests // max(len(held.networks), 1)
    networks = [network_data(splits, held.modules, fdr, share) for splits in held.networks.values()]
    plot, library = _plot()
    data = {
        "fdr": fdr,
        "formula": FORMULA.pattern,
        "maxDrawn": MAX_DRAWN,
        "networks": networks,
        "tables": table_data(named_tables(held, by_result), by_result),
        "plot": plot,
    }
    # With no "<" in it, no name can end the script element that holds the data.
    encoded = json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", r"\u003c")
    texts = {
        x: (files(__name__) / x).read_text("utf-8") for x in ("page.html", "page.css", *_SCRIPTS)
    }
    template = Environment(autoescape=True, undefined=StrictUndefined).from_string(
        texts["page.html"]
    )
    html = template.render(
        title=title,
        version=version("scjgn"),
        summary=summary(adata, held, by_result, fdr),
        methods=methods(held, fdr),
        has_network=bool(networks),
        data=encoded,
        style=texts["page.css"],
        library=library,
        script="\n".join(texts[name] for name in _SCRIPTS),
    )
    return Report(html)
