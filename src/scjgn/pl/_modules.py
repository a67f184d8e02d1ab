"""Not built yet."""


def modules() -> None:
    """Not built yet."""
    raise NotImplementedError
