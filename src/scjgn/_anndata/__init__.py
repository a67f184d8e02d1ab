"""The only code that knows AnnData: what to read from an object, and where results go."""

from .docs import with_shared_docs
from .inputs.reading import (
    EXCLUDED,
    CellStates,
    GeneMask,
    Labels,
    Names,
    Reading,
    SizeFactors,
    read_arguments,
    read_expression,
)
from .messages import note, warn
from .names import GeneIndex
from .results.network_reading import read_network, read_splits
from .results.network_writing import write_network
from .results.stored_network import StoredNetwork, over_splits
from .results.writing import check_writable, per_gene, write_layer, write_result

__all__ = [
    "EXCLUDED",
    "CellStates",
    "GeneIndex",
    "GeneMask",
    "Labels",
    "Names",
    "Reading",
    "SizeFactors",
    "StoredNetwork",
    "check_writable",
    "note",
    "over_splits",
    "per_gene",
    "read_arguments",
    "read_expression",
    "read_network",
    "read_splits",
    "warn",
    "with_shared_docs",
    "write_layer",
    "write_network",
    "write_result",
]
