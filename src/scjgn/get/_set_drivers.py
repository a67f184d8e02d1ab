"""Not built yet."""


def set_drivers() -> None:
    """Not built yet."""
    raise NotImplementedError
