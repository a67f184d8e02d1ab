"""Values are recognised by what they are, whole or cut to some genes, with no hint in uns."""

import anndata as ad
import numpy as np
import pytest

from scjgn._anndata.inputs.matrices import choose_matrix

rng = np.random.default_rng(0)


def sampled(level):
    means = rng.lognormal(np.log(level), 1, 400) * rng.lognormal(0, 0.5, (300, 1))
    return rng.poisson(means * rng.gamma(3, 1 / 3, means.shape)).astype(float)


COUNTS = {"shallow": sampled(0.1), "UMI": sampled(1), "reads": sampled(30)}


def per_total(counts, total):
    return counts / counts.sum(1, keepdims=True) * total


def without_soup(counts):
    soup = 0.05 * np.outer(counts.sum(1), counts.sum(0)) / counts.sum()
    return np.maximum(counts - soup, 0)


def with_shared_reads(counts):
    return counts + (rng.random(counts.shape) < 0.3) * (counts > 0) * rng.random(counts.shape)


FORMS = {
    "counts": (lambda x: x, "counts"),
    "SoupX": (without_soup, "fractional"),
    "alevin": (with_shared_reads, "fractional"),
    "a share of the counts": (lambda x: 0.93 * x, "fractional"),
    "per median": (lambda x: per_total(x, np.median(x.sum(1))), "normalized"),
    "TPM": (lambda x: per_total(x / rng.uniform(0.5, 5, x.shape[1]), 1e6), "normalized"),
    "log per 10,000": (lambda x: np.log1p(per_total(x, 1e4)), "normalized"),
    "scran logcounts": (lambda x: np.log2(1 + per_total(x, x.sum(1).mean())), "normalized"),
    "log of counts": (np.log1p, "normalized"),
    "log2 of counts": (lambda x: np.log2(1 + x), "normalized"),
    "scaled": (lambda x: (x - x.mean(0)) / (x.std(0) + 1e-9), "normalized"),
}


def examined(values):
    adata = ad.AnnData(values.astype(np.float32))
    return choose_matrix(adata, None, None, np.zeros(len(values), int), 1)


@pytest.mark.parametrize("counts", COUNTS)
@pytest.mark.parametrize("form", FORMS)
def test_kinds(counts, form):
    transform, kind = FORMS[form]
    values = transform(COUNTS[counts])
    assert examined(values).kind == kind
    # With hardly a zero, normalising leaves no trace in some genes; "fractional" gets a warning.
    doubtful = counts == "reads" and form in ("per median", "TPM")
    assert examined(values[:, :100]).kind == ("fractional" if doubtful else kind)


def test_scaling_hides_no_zeros():
    counts = COUNTS["UMI"]
    plain, scaled = examined(counts), examined(FORMS["scaled"][0](counts))
    assert not scaled.blurred_zeros
    has_zeros = (counts == 0).any(0)
    np.testing.assert_allclose(
        scaled.survey.zero_share[:, has_zeros], plain.survey.zero_share[:, has_zeros]
    )


def test_residuals_are_told_from_values_that_never_had_zeros():
    counts = COUNTS["shallow"]
    fitted = (
        np.outer(counts.sum(1), counts.sum(0) + 1) / counts.sum() * rng.uniform(1, 1.1, (300, 1))
    )
    assert examined((counts - fitted) / np.sqrt(fitted)).blurred_zeros
    normal = rng.normal(size=(300, 50))
    assert not examined(normal).blurred_zeros
    assert not examined(normal**3).blurred_zeros
