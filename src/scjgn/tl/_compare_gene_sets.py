"""Not built yet."""


def compare_gene_sets() -> None:
    """Not built yet."""
    raise NotImplementedError
