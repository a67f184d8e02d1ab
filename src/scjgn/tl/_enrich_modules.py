"""Not built yet."""


def enrich_modules() -> None:
    """Not built yet."""
    raise NotImplementedError
