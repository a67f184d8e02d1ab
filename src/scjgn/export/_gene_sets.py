"""Modules as the gene sets of other programs."""

import re
import unicodedata
from collections.abc import Iterator

import pandas as pd
from anndata import AnnData
from anndata.utils import make_index_unique

from .._anndata.results.stored_modules import choose_modules, module_keys, read_modules
from .._runtime.files import FilePath, written_whole
from ..get._tables import ranked_genes
from ._tables import write_csv


def _sets(
    adata: AnnData, key: str | None, gene_symbols: str | None, *, var_names: bool = False
) -> Iterator[tuple[str, str, pd.Series]]:
    """Yield each module's name, its description, and its genes' memberships, largest first."""
    for each in module_keys(adata, key) or [choose_modules(adata, key)]:
        modules = read_modules(adata, each, gene_symbols=gene_symbols)
        network, prefix = modules.network, "module" if each == "modules" else each
        names = adata.var_names[network.positions] if var_names else network.names
        for name, ranked in ranked_genes(modules).items():
            leading = ", ".join(network.names[ranked.index[:3]])
            description = f"scjgn module of {network.key}, with {leading}"
            yield f"{prefix}_{name}", description, ranked.set_axis(names[ranked.index])


def gmt(
    adata: AnnData, path: FilePath, key: str | None = None, *, gene_symbols: str | None = None
) -> None:
    """Write modules as a GMT file, for GSEA, Enrichr or ``gene_sets=``.

    A line holds a module's name, a description and its genes, the most central first.

    Parameters
    ----------
    adata
        An object that holds modules.
    path
        The file.
    key
        The ``key_added`` of modules, or of their network. By default all.
    gene_symbols
        The ``var`` column of gene names. By default the one that the fit used.
    """
    lines = [
        "\t".join(re.sub(r"[\t\r\n]", " ", field) for field in (name, description, *genes.index))
        for name, description, genes in _sets(adata, key, gene_symbols)
    ]
    with written_whole(path) as draft:
        draft.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8", newline="\n")


def _ascii(text: str) -> str:
    """Keep what cellxgene allows in a set's name: printable ASCII, with single inner spaces."""
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return " ".join(re.sub(r"[^ -~]|^#", " ", plain).split())


def cellxgene(adata: AnnData, path: FilePath, key: str | None = None) -> None:
    """Write modules as the CSV that ``cellxgene launch --gene-sets-file`` reads.

    Genes go by their ``var_names``, where cellxgene looks them up.

    Parameters
    ----------
    adata
        An object that holds modules.
    path
        The file.
    key
        The ``key_added`` of modules, or of their network. By default all.
    """
    sets = list(_sets(adata, key, None, var_names=True))
    names = make_index_unique(pd.Index([_ascii(name) for name, _, _ in sets], dtype=object))
    rows = [
        (name, description, gene, "" if pd.isna(value) else f"membership {value:.2f}")
        for name, (_, description, genes) in zip(names, sets, strict=True)
        for gene, value in genes[~genes.index.duplicated()].items()
    ]
    columns = ["gene_set_name", "gene_set_description", "gene_symbol", "gene_description"]
    write_csv(pd.DataFrame(rows, columns=columns), path)
