"""Not built yet."""


def neighbors() -> None:
    """Not built yet."""
    raise NotImplementedError
