"""Finding conditions by the labels that people type."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from .._runtime import listing
from .columns import as_text


def as_list(values: Any) -> list:
    """Return one name, or several, as a list."""
    several = isinstance(values, Iterable) and not isinstance(values, str | bytes)
    return [as_text(x) if isinstance(x, bytes) else x for x in (values if several else [values])]


def find_group(labels: np.ndarray, label: Any) -> int:
    """Return a label's position; ``1`` and ``"1"`` name the same group."""
    for position, known in enumerate(labels.tolist()):
        if known == label or str(known) == as_text(label):
            return position
    raise KeyError(f"There is no group {label!r}. The groups are {listing(labels)}.")


def choose_groups(known: np.ndarray, labels: Any) -> list[int]:
    """Return the positions of one label or several, or of all for None."""
    if labels is None:
        return list(range(len(known)))
    if not (chosen := [find_group(known, label) for label in as_list(labels)]):
        raise ValueError(f"No group was chosen. The groups are {listing(known)}.")
    return list(dict.fromkeys(chosen))
