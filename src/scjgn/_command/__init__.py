"""The command ``scjgn``: its options, and how it speaks."""

import io
import signal
import sys
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path
from typing import Any

import click
from scanpy import logging as log
from scanpy import settings

from .. import __version__, export, get, pl, tl
from .._runtime.files import require_extra
from .folder import check_folder, staged
from .source import open_source

_EXISTING = click.Path(exists=True, path_type=Path)


def _one_line(message: Any) -> str:
    return " ".join(str(message).split())


class _Progress(io.StringIO):
    """Prints each of the library's notes and warnings once, with the time since the start."""

    def __init__(self) -> None:
        super().__init__()
        self.start, self.said, self.stream = time.monotonic(), set[str](), sys.stderr

    def write(self, text: str) -> int:
        if (line := _one_line(text)) and line not in self.said:
            self.said.add(line)
            click.echo(f"[{time.monotonic() - self.start:4.0f} s] {line}", self.stream)
        return len(text)


@contextmanager
def _speaking(quiet: bool) -> Iterator[None]:
    """Send scanpy's log, which the library writes to, and all warnings to standard error."""
    before = settings.logfile, settings.verbosity
    settings.logfile, settings.verbosity = _Progress(), "warning" if quiet else "info"
    # Progress bars write to sys.stderr, and are only litter in a pipeline's log.
    bars = sys.stderr if sys.stderr.isatty() and not quiet else io.StringIO()
    try:
        with warnings.catch_warnings(), redirect_stderr(bars):
            warnings.showwarning = lambda message, *_, **__: log.warning(str(message))
            yield
    finally:
        settings.logfile, settings.verbosity = before


def _names(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    """Read gene names, given with commas or as a file with one on each line."""
    names: list[str] = []
    for value in values:
        is_file = "," not in value and Path(value).is_file()
        names += Path(value).read_text("utf-8-sig").splitlines() if is_file else value.split(",")
    return [name.strip() for name in names if name.strip()] if values else None


def _labels(_: click.Context, __: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    return list(values) or None


_GENES: dict[str, Any] = {"metavar": "GENES", "multiple": True, "callback": _names}
_REPEATED: dict[str, Any] = {"multiple": True, "callback": _labels}


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="scjgn")
def command() -> None:
    """Gene networks from single-cell counts, and what changes between conditions."""


@command.command()
@click.argument("file", type=_EXISTING)
@click.option("--out", required=True, type=Path, metavar="DIR", help="The folder of the results.")
@click.option("--groupby", metavar="COLUMN", help="The obs column of conditions.")
@click.option("--replicate", metavar="COLUMN", help="The obs column of donors or samples.")
@click.option("--split-by", metavar="COLUMN", help="Work within each label, such as cell type.")
@click.option("--gene-sets", type=_EXISTING, metavar="GMT", help="Compare these, not modules.")
@click.option("--reference", metavar="LABEL", help="Compare only with this condition.")
@click.option("--group", "groups", metavar="LABEL", **_REPEATED, help="Use it; repeat for more.")
@click.option("--covariate", "covariates", metavar="COLUMN", **_REPEATED, help="Adjust for it.")
@click.option("--layer", metavar="NAME", help="The layer of counts. By default they are sought.")
@click.option("--use-raw", is_flag=True, default=None, help="Take the counts from raw.")
@click.option("--gene-symbols", metavar="COLUMN", help="The var column of gene names.")
@click.option("--mask-var", metavar="COLUMN", help="Fit the genes that this var column marks.")
@click.option("--genes", **_GENES, help="Fit these: A,B,C or a file with a name on each line.")
@click.option("--add-genes", **_GENES, help="Fit these beside the default genes.")
@click.option("--regulators", **_GENES, help="Fit these too, and write regulons.csv for decoupler.")
@click.option(
    "--fdr",
    type=click.FloatRange(0, 0.25, min_open=True),
    default=0.05,
    show_default=True,
    help="The largest q-value to report.",
)
@click.option("--compare/--no-compare", default=True, help="Whether to compare the conditions.")
@click.option("--report/--no-report", default=True, help="Whether to write report.html.")
@click.option("--excel", is_flag=True, help="Also write all tables to tables.xlsx.")
@click.option("--annotated", is_flag=True, help="Also write a copy of FILE with the results.")
@click.option("--force", is_flag=True, help="Replace files in DIR that no earlier run wrote.")
@click.option("--quiet", "-q", is_flag=True, help="Print only warnings and errors.")
@click.option("--debug", is_flag=True, help="Print the traceback of an error.")
@click.version_option(__version__, prog_name="scjgn")
def run(
    file: Path,
    out: Path,
    regulators: list[str] | None,
    fdr: float,
    report: bool,
    excel: bool,
    annotated: bool,
    force: bool,
    quiet: bool,
    debug: bool,
    **options: Any,
) -> None:
    """Analyse the counts in FILE, an h5ad file or a zarr store.

    Finds edges, co-expression, modules and cell states, and compares the conditions if there are
    several. Writes report.html, edges.csv and the other tables, network.graphml and the modules as
    gene sets. FILE is never changed, and a run that fails leaves DIR as it was.
    """
    if report:
        require_extra("bokeh", "The report")
    if excel:
        require_extra("xlsxwriter", "A workbook")
    check_folder(out, file, force=force)
    options["add_genes"] = [*(options["add_genes"] or []), *(regulators or [])] or None
    with _speaking(quiet):
        log.info(f"reading {file}")
        with open_source(file) as source:
            adata, earlier = source.adata, dict(source.adata.uns)
            tl.analyze(adata, **options)
            keys = [key for key, record in adata.uns.items() if record is not earlier.get(key)]
            log.info("writing the results")
            tables = get.tables(adata, keys, fdr=fdr)
            if regulators:
                both = ["joint_network", "coexpression"]
                tables["regulons"] = get.regulons(adata, regulators, both, fdr=fdr)
            with staged(out, click.get_current_context().params) as folder:
                export.csv(tables, folder)
                export.graphml(adata, folder / "network.graphml", "joint_network", fdr=fdr)
                export.gmt(adata, folder / "modules.gmt", "coexpression")
                export.cellxgene(adata, folder / "modules_cellxgene.csv", "coexpression")
                if excel:
                    export.excel(tables, folder / "tables.xlsx")
                if report:
                    pl.report(adata, folder / "report.html", keys, fdr=fdr, title=file.stem)
                if annotated:
                    source.write_annotated(folder)
        log.info(f"done: {len(tables['edges']):,} edges; the results are in {out}")


def main(arguments: list[str] | None = None) -> None:
    """Run the command, and end any failure with one line and a status that is not 0."""
    arguments = sys.argv[1:] if arguments is None else arguments
    # A scheduler's request to stop tidies up as Ctrl-C does.
    previous = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        command.main(arguments or ["--help"], "scjgn", standalone_mode=False)
        return
    except click.ClickException as error:
        message, status = error.format_message(), error.exit_code
    except click.Abort:
        message, status = "Interrupted.", 130
    except Exception as error:
        if "--debug" in arguments:
            raise
        message = error.args[0] if isinstance(error, KeyError) and error.args else str(error)
        message, status = message or type(error).__name__, 1
    finally:
        signal.signal(signal.SIGTERM, previous)
    click.echo(f"scjgn: error: {_one_line(message)}", err=True)
    sys.exit(status)
