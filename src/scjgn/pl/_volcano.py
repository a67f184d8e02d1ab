"""Not built yet."""


def volcano() -> None:
    """Not built yet."""
    raise NotImplementedError
