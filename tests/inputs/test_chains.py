"""Random chains of preprocessing steps give the planted pairs and hardly another."""

import pytest

from planted_counts import found
from preprocessing import preprocessed


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(24))
def test_chains(seed):
    steps, adata = preprocessed(seed)
    true, false, differences = found(adata)
    assert (true >= 4 and false <= 3) if seed % 2 else (true + false <= 3), steps
    assert differences <= 1, steps
