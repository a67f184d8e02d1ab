"""Not built yet."""


def states() -> None:
    """Not built yet."""
    raise NotImplementedError
