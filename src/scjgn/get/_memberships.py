"""Not built yet."""


def memberships() -> None:
    """Not built yet."""
    raise NotImplementedError
