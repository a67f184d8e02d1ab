"""Not built yet."""


def comparisons() -> None:
    """Not built yet."""
    raise NotImplementedError
