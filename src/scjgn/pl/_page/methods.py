"""A methods paragraph for a paper, from what the results record."""

from collections.abc import Mapping
from importlib.metadata import version
from platform import python_version
from typing import Any

from ..._anndata import StoredNetwork
from ..._anndata.labels import as_list
from ..._anndata.results.differences import has_differences, read_entry
from ..._anndata.results.inventory import Inventory
from .summary import counted

_REFERENCES = {
    "Benjamini and Hochberg 1995": "Controlling the false discovery rate. J R Stat Soc B 57:289.",
    "Blondel et al. 2008": "Fast unfolding of communities in large networks. J Stat Mech P10008.",
    "Carroll et al. 2006": "Measurement error in nonlinear models, 2nd edition.",
    "Danaher et al. 2014": "The joint graphical lasso for inverse covariance estimation across "
    "multiple classes. J R Stat Soc B 76:373.",
    "Dong et al. 2023": "Joint gene network construction by single-cell RNA sequencing data. "
    "Biometrics.",
    "Kim et al. 2024": "Method of moments framework for differential expression analysis of "
    "single-cell RNA sequencing data. Cell 187:6393.",
    "Liang et al. 2015": "An equivalent measure of partial correlation coefficients for "
    "high-dimensional Gaussian graphical models. J Am Stat Assoc 110:1248.",
    "Su et al. 2023": "Cell-type-specific co-expression inference from single cell RNA-sequencing "
    "data. Nat Commun 14:4846.",
    "Vo and Thorne 2024": "Shrinkage estimation of gene interaction networks in single-cell RNA "
    "sequencing data. BMC Bioinformatics 25:339.",
    "Wolf et al. 2018": "SCANPY: large-scale single-cell gene expression data analysis. "
    "Genome Biol 19:15.",
}
_SCORES = {
    "copula": "Counts were turned into Gaussian scores under a count model for each gene",
    "nonparanormal": "Values were turned into Gaussian scores by their ranks",
    "ecdf": "Values were turned into Gaussian scores by their ranks",
    "zi_zscore": "Counts were turned into zero-inflated z-scores (Vo and Thorne 2024)",
    "log": "Values were log-transformed",
    "none": "Values were used as given",
}
_ESTIMATORS = {
    "joint_network": "jointly over the conditions (after Dong et al. 2023)",
    "pathway_networks": "within each gene set, jointly over the conditions "
    "(after Dong et al. 2023)",
    "lasso_network": "beside a graphical lasso for each condition",
    "shrinkage_network": "from a shrinkage estimate (Vo and Thorne 2024)",
    "psi_network": "by psi-learning",
}


def _joined(words: list[Any]) -> str:
    return " and ".join(filter(None, [", ".join(map(str, words[:-1])), str(words[-1])]))


def _adjusted(params: Mapping[str, Any]) -> str:
    terms = ["sequencing depth"] * ("size_factors" in params)
    if states := params.get("cell_states"):
        terms.append("cell states found in the data" if states == "auto" else states)
    terms += as_list(params.get("covariates", []))
    return f", with adjustment for {_joined(terms)}" if terms else ""


def _design(params: Mapping[str, Any]) -> str:
    between = f"along {params['along']}" if params.get("along") else "between conditions"
    unit = f"the labels of {params['replicate']}" if params.get("replicate") else "cells"
    return f"{between}, with {unit} as the unit of replication"


def _network(splits: list[StoredNetwork]) -> list[str]:
    record, params = splits[0].record, splits[0].record["params"]
    n_cells = sum(sum(network.record["n_cells"]) for network in splits)
    data = f"The analysis covered {counted(len(record['genes']), 'gene')} in "
    data += counted(n_cells, "cell")
    data += f", grouped by {params['groupby']}" if "groupby" in params else ""
    data += (
        f", separately within each label of {params['split_by']}" if "split_by" in params else ""
    )
    sentences = [f"{data}.", f"{_SCORES[params.get('transform', 'none')]}{_adjusted(params)}."]
    if splits[0].effect == "corr":
        sentences.append(
            "Co-expression was estimated as the correlation of latent expression, corrected for "
            "counting noise (cf. Su et al. 2023)."
        )
    else:
        test = params.get("test", "refit")
        how = (
            "each given a few screened neighbours (Liang et al. 2015), allowing for measurement "
            "noise by regression calibration (Carroll et al. 2006)"
        )
        how = how if test == "refit" else f"by the test '{test}'"
        how = "by the edge test of scjgn 0.1" if record["format_version"] < 2 else how
        sentences.append(
            f"Partial correlations were tested {_ESTIMATORS[record['method']]}, {how}."
        )
        if "in_prior" in record["edges"]:
            sentences.append("A list of known pairs informed the prior probability of a link.")
        if record["method"] != "lasso_network" and "lambda1" in params:
            sentences.append(
                "Precision matrices were fitted by the joint graphical lasso (Danaher et al. 2014)."
            )
    if compared := [network for network in splits if has_differences(network)]:
        what = "correlation" if splits[0].effect == "corr" else "partial correlation"
        sentences.append(
            f"Each pair was tested for a change in {what} {_design(read_entry(compared[0]))}."
        )
    return sentences


def methods(held: Inventory, fdr: float) -> dict[str, Any]:
    """Return the paragraph, and the references that it cites."""
    sentences = [f"Gene networks were analysed with scjgn {version('scjgn')}."]
    for splits in held.networks.values():
        sentences += _network(splits)
    for modules in held.modules:
        sentences.append(
            "Modules were defined by the rotated factors of the pooled correlations."
            if modules.network.effect == "corr"
            else "Modules were the Louvain communities of the positive edges (Blondel et al. 2008)."
        )
    for stored in held.sets:
        params = stored.record["params"]
        sentences.append(
            f"For {counted(len(stored.names), 'gene set')}, the covariation of latent expression "
            f"(cf. Kim et al. 2024) was compared {_design(params)}{_adjusted(params)}, and "
            "p-values were corrected over all sets and comparisons (Benjamini and Hochberg 1995)."
        )
    libraries = [f"{name} {version(name)}" for name in ("anndata", "numpy", "scipy")]
    sentences += [
        f"Results are reported at a false discovery rate of {100 * fdr:g}%.",
        f"The software ran on Python {python_version()} with Scanpy {version('scanpy')} "
        f"(Wolf et al. 2018), {_joined(libraries)}.",
    ]
    text = " ".join(dict.fromkeys(sentences))
    return {"text": text, "references": {k: x for k, x in _REFERENCES.items() if k in text}}
