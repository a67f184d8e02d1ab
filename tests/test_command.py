import json
import subprocess
import sys
from pathlib import Path

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import scjgn
from odd_names import analysed, counts
from scjgn import get, pl
from scjgn._command import folder, main, source
from scjgn._runtime import files


def contents(path):
    found = path.rglob("*") if path.is_dir() else [path]
    return {file: file.read_bytes() if file.is_file() else None for file in found}


@pytest.fixture
def file(tmp_path):
    counts().write_h5ad(tmp_path / "counts.h5ad")
    return tmp_path / "counts.h5ad"


@pytest.fixture
def run(tmp_path, capsys):
    """Run the command into ``out``; return its status and the lines of its standard error."""

    def run(file, *options):
        status = 0
        try:
            main(["run", str(file), "--out", str(tmp_path / "out"), *map(str, options)])
        except SystemExit as stop:
            status = stop.code
        return status, capsys.readouterr().err.splitlines()

    return run


def test_version_from_a_process_of_its_own():
    printed = subprocess.check_output([sys.executable, "-m", "scjgn", "--version"], text=True)
    assert scjgn.__version__ in printed


def test_help(capsys):
    main(["run", "--help"])
    assert "--split-by" in capsys.readouterr().out


def test_a_run_gives_what_the_functions_give(file, run, tmp_path):
    before, out = contents(file), tmp_path / "out"
    options = "--groupby condition --regulators SEPT7,HLA-A --excel --annotated"
    status, said = run(file, *options.split())
    assert status == 0
    assert any("testing edges" in line for line in said)
    assert contents(file) == before
    names = {path.name for path in out.iterdir()}
    assert names == folder.OUTPUTS - {"annotated.zarr", "states_coexpression.csv"}
    edges = pd.read_csv(out / "edges.csv")
    np.testing.assert_allclose(edges["pcor"], get.edges(analysed())["pcor"], rtol=1e-4)
    assert len(get.edges(ad.read_h5ad(out / "annotated.h5ad"))) == len(edges)

    # A second run, on one condition, leaves none of the first's files and all of the user's.
    (out / "notes.txt").write_text("mine")
    assert run(file, "--no-report", "--quiet") == (0, [])
    listed = json.loads((out / "scjgn_run.json").read_text())["files"]
    assert {path.name for path in out.iterdir()} == {*listed, "notes.txt", "scjgn_run.json"}
    assert "differences.csv" not in listed


@pytest.mark.parametrize(
    ("suffix", "slot", "streamed"),
    [("h5ad", "layer", True), ("h5ad", "raw", True), ("zarr", "X", True), ("zarr", "layer", False)],
)
def test_files_stream_to_the_same_edges(run, tmp_path, monkeypatch, suffix, slot, streamed):
    adata, path = counts(), tmp_path / f"counts.{suffix}"
    if slot == "layer":
        adata.layers["counts"] = sparse.csr_matrix(adata.X)
    elif slot == "raw":
        adata.raw = adata.copy()
    if slot != "X":
        adata.X = np.log1p(adata.X)
    getattr(adata, f"write_{suffix}")(path)
    before = contents(path)
    if streamed:
        monkeypatch.setattr(source, "LARGEST_LOADED_BYTES", 0)
        with source.open_source(path) as opened:
            held = [opened.adata.X, *opened.adata.layers.values()]
            assert not any(isinstance(x, np.ndarray) or sparse.issparse(x) for x in held)
    options = "--groupby condition --annotated --no-report --no-compare"
    status, said = run(path, *options.split())
    assert status == 0, said
    assert contents(path) == before
    annotated = getattr(ad, f"read_{suffix}")(tmp_path / "out" / f"annotated.{suffix}")
    np.testing.assert_allclose(get.edges(annotated)["pcor"], get.edges(analysed())["pcor"], 1e-3)
    assert (annotated.X != adata.X).sum() == 0


def test_conditions_too_small_to_fit_are_named_and_skipped(run, tmp_path):
    adata = counts()
    adata.obs["dose"] = [0] * 4 + [-1] * (adata.n_obs - 4)
    adata.write_h5ad(tmp_path / "doses.h5ad")
    status, said = run(tmp_path / "doses.h5ad", "--groupby", "dose")
    assert status == 0
    assert any("fewer than 10 cells" in line for line in said)
    assert set(pd.read_csv(tmp_path / "out" / "edges.csv")["group"]) == {-1}
    assert "Not fitted, of dose: 0" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_numeric_labels_are_named_as_text(run, tmp_path):
    adata = counts()
    adata.obs["dose"] = [0, 1, 10] * (adata.n_obs // 3)
    adata.write_h5ad(tmp_path / "doses.h5ad")
    status, said = run(tmp_path / "doses.h5ad", "--groupby", "dose", "--reference", 0)
    assert status == 0, said
    compared = pd.read_csv(tmp_path / "out" / "comparisons.csv")
    assert compared[["group1", "group2"]].to_numpy().tolist() == [[0, 1], [0, 10]]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--groupby conditon", "conditon"),
        ("--groupby condition --replicate type", "too few replicates"),
        ("--groupby condition --gene-sets nowhere.gmt", "does not exist"),
        ("--fdr 2", "--fdr"),
        ("--colour", "--colour"),
    ],
)
def test_errors_take_one_line_and_write_nothing(file, run, tmp_path, options, cause):
    status, (line,) = run(file, "--quiet", *options.split())
    assert status != 0
    assert line.startswith("scjgn: error:")
    assert cause in line
    assert list(tmp_path.iterdir()) == [file]


def test_a_file_of_another_kind_and_a_missing_extra(file, run, monkeypatch):
    file.write_text("gene,count")
    status, (line,) = run(file, "--quiet")
    assert status == 1
    assert "cannot be read as h5ad or zarr" in line
    monkeypatch.setattr(files, "find_spec", lambda _: None)
    assert run(file) == (1, ["scjgn: error: The report needs bokeh: pip install 'scjgn[report]'"])


@pytest.mark.parametrize("error", [OSError("No space left on device"), KeyboardInterrupt()])
@pytest.mark.parametrize("step", ["writing", "moving"])
def test_a_late_failure_keeps_the_last_results(file, run, tmp_path, monkeypatch, error, step):
    def fail(*_, **__):
        raise error

    assert run(file, "--no-report")[0] == 0
    before, rename = contents(tmp_path), Path.rename
    if step == "writing":
        monkeypatch.setattr(pl, "report", fail)
    else:
        last = "report.html"
        monkeypatch.setattr(Path, "rename", lambda a, b: fail() if a.name == last else rename(a, b))
    assert run(file, "--fdr", 0.001)[0] != 0
    assert contents(tmp_path) == before


def test_the_input_and_others_files_are_not_replaced(file, run, tmp_path):
    (out := tmp_path / "out").mkdir()
    (out / "edges.csv").write_text("mine")
    assert "--force" in run(file)[1][0]
    assert (out / "edges.csv").read_text() == "mine"
    inside = file.rename(out / "annotated.h5ad")
    assert "would change the input" in run(inside, "--annotated", "--force")[1][0]
