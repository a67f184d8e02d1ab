"""The figure of the JGNsc experiment."""

from matplotlib.figure import Figure

from jgnsc_methods import DEFAULT, FOREST

STYLES = {
    "no dropout": {"color": "0.5", "linestyle": "--"},
    "hybrid": {"color": "#D55E00", "linewidth": 2.5},
    "ZIP only": {"color": "#E69F00", "linestyle": ":"},
    "McImpute": {"color": "#CC79A7"},
    "observed": {"color": "black", "linestyle": "-."},
    FOREST: {"color": "#009E73"},
    DEFAULT: {"color": "#0072B2", "linewidth": 2.5},
}


def curves(table, x, panels):
    """Draw a panel per column: each method's mean over repeats, in a band of one standard error."""
    figure = Figure((2.8 * len(panels), 3.5), layout="constrained")
    axes = figure.subplots(1, len(panels))
    for ax, panel in zip(axes, panels, strict=True):
        for method, runs in table.dropna(subset=panel).groupby("method", sort=False):
            mean, error = runs.groupby(x)[panel].mean(), runs.groupby(x)[panel].sem()
            style = STYLES[method]
            ax.plot(mean, label=method, **style)
            ax.fill_between(
                mean.index, mean - error, mean + error, color=style["color"], alpha=0.12
            )
        ax.set(title=panel, xlabel=x)
        ax.spines[["top", "right"]].set_visible(False)
    figure.legend(
        *axes[-1].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False
    )
    return figure
