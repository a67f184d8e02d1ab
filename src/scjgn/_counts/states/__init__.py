"""Groups of cells that are really apart, such as cell types, batches and doublets."""

from .finding import States, find_states
from .terms import state_sizes, state_terms

__all__ = ["States", "find_states", "state_sizes", "state_terms"]
