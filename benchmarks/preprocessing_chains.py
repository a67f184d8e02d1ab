"""False edges after random chains of scanpy's steps: `python preprocessing_chains.py [N]`."""

import sys
import warnings
from pathlib import Path

import scanpy

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from planted_counts import found
from preprocessing import preprocessed

warnings.simplefilter("ignore")
scanpy.settings.verbosity = "error"
n_chains, n_wrong, n_refused = int(sys.argv[1]) if sys.argv[1:] else 100, 0, 0
for seed in range(n_chains):
    steps, adata = preprocessed(seed)
    try:
        true, false, differences = found(adata)
    except ValueError as error:
        n_refused += 1
        print(seed, steps, f"refused: {error}")
        continue
    missed, false = (5 - true, false) if seed % 2 else (0, false + true)
    if missed > 1 or false > 3 or differences > 1:
        n_wrong += 1
        print(seed, steps, f"{missed} missed, {false} false, {differences} differences")
print(f"Of {n_chains} chains, {n_wrong} gave a wrong result and {n_refused} were refused.")
