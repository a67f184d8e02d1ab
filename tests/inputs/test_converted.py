"""Labels and names as converters from R, loom and HDF5 leave them."""

import numpy as np
import pandas as pd
import pytest

from every_step import GENES, assert_same, clean, expected, outcome, run
from scjgn import get

STEP = "joint_network"


@pytest.mark.parametrize("dtype", [np.int32, float, "category"])
def test_the_missing_integer_of_r_is_no_label(dtype):
    adata = clean()
    codes = adata.obs["condition"].cat.codes.to_numpy(np.int32)
    codes[:20] = np.iinfo(np.int32).min
    adata.obs["condition"] = pd.Series(codes, adata.obs_names).astype(dtype)
    with pytest.warns(UserWarning, match="20 cells have no label"):
        run(STEP, adata)
    assert adata.uns[STEP]["groups"].tolist() == [0, 1]


@pytest.mark.parametrize("dtype", [np.float32, float, "category"])
def test_labels_in_single_precision_read_as_typed(dtype):
    adata = clean()
    doses = np.float32([0.1, 0.3])[adata.obs["condition"].cat.codes]
    adata.obs["condition"] = pd.Series(doses, adata.obs_names).astype(dtype)
    run(STEP, adata, groups=[0.3, np.float32(0.1)])
    assert set(get.edges(adata, group=0.1)["group"]) == {0.1}


@pytest.mark.filterwarnings("ignore:.*index to contain strings")
@pytest.mark.parametrize("dtype", [object, "category"])
def test_names_and_labels_as_bytes(dtype):
    adata = clean()
    adata.var_names = pd.Index([name.encode() for name in adata.var_names], object)
    adata.obs["condition"] = adata.obs["condition"].astype(object).map(str.encode).astype(dtype)
    run(STEP, adata, genes=np.array(GENES, "S"), groups=[b"a", "b"])
    assert_same(outcome(STEP, adata), expected(STEP))


def test_donors_as_numbers_are_adjusted_for_as_labels():
    adata = clean()
    adata.obs["donor"] = np.random.default_rng(0).choice([101, 107, 1015, 1488], adata.n_obs)
    found = outcome(STEP, run(STEP, adata, covariates="donor"))
    adata.obs["donor"] = adata.obs["donor"].astype(str)
    assert_same(found, outcome(STEP, run(STEP, adata, covariates="donor")))
