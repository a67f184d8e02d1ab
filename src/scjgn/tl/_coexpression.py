"""Not built yet."""


def coexpression() -> None:
    """Not built yet."""
    raise NotImplementedError
