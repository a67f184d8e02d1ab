"""Results as files for other programs. A file is written whole or not at all."""

from ._gene_sets import cellxgene, gmt
from ._graphml import graphml
from ._tables import csv, excel

__all__ = ["cellxgene", "csv", "excel", "gmt", "graphml"]
