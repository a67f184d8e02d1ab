"""Not built yet."""


def score_modules() -> None:
    """Not built yet."""
    raise NotImplementedError
