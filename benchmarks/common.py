"""What the benchmarks share: where the data are, timing, and printing a table."""

import ctypes
import os
import sys
import time
from pathlib import Path

import anndata as ad
import pandas as pd


def data_folder():
    folder = os.environ.get("SCJGN_DATA")
    if not folder:
        sys.exit("Set SCJGN_DATA to the folder that holds data/real and data/simulated.")
    return Path(folder) / "data"


def read_real(name):
    return ad.read_h5ad(data_folder() / "real" / f"{name}.h5ad")


def read_simulated(name):
    return ad.read_h5ad(data_folder() / "simulated" / f"{name}.h5ad")


def timed(function, repeats=1):
    """Return the function's result and its best wall time in seconds."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = function()
        seconds.append(time.perf_counter() - start)
    return result, min(seconds)


def peak_memory_gb():
    """The most memory that this process has held (Linux)."""
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) * 1024 / 1e9


def added_memory_gb(function):
    """Return the function's result, and its peak above the memory held before it (Linux)."""
    ctypes.CDLL(None).malloc_trim(0)  # or it would reuse freed memory unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = peak_memory_gb()
    return function(), peak_memory_gb() - before


def _rounded(value):
    """Write a number as a whole one from 100, and else with three digits."""
    if isinstance(value, bool) or not isinstance(value, int | float):
        return value
    if pd.isna(value):
        return ""
    if isinstance(value, int) or abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def print_table(rows):
    """Print records or a data frame as the Markdown that the docs hold."""
    table = pd.DataFrame(rows).map(_rounded)
    print(table.to_markdown(index=False, disable_numparse=True), end="\n\n", flush=True)
