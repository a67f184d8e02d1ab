"""Not built yet."""


def set_differences() -> None:
    """Not built yet."""
    raise NotImplementedError
