"""Programs written for a release keep working. The copies in data/ are never edited."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
from anndata import AnnData

TUTORIALS = sorted((Path(__file__).parent / "data" / "tutorials_0_1").glob("*.py"))


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("path", TUTORIALS, ids=lambda path: path.stem)
def test_a_released_tutorial_runs_unchanged(path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    try:
        names = runpy.run_path(str(path), run_name="__main__")
    finally:
        plt.close("all")
    assert any(isinstance(value, AnnData) and value.uns for value in names.values())
