"""The folder of results: it gets all of a run's files or none, and keeps those of others."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import Any

_RECORD = "scjgn_run.json"
_TABLES = (
    "edges hubs states comparisons differences rewiring coexpression coexpression_hubs modules "
    "states_coexpression set_differences set_tests set_comparisons set_genes regulons "
    "modules_cellxgene"
)
_OTHERS = "report.html network.graphml modules.gmt tables.xlsx annotated.h5ad annotated.zarr"
OUTPUTS = {_RECORD, *_OTHERS.split(), *(f"{name}.csv" for name in _TABLES.split())}


def _earlier(out: Path) -> set[str]:
    """Return the files that the last run wrote here."""
    if not (out / _RECORD).is_file():
        return set()
    return OUTPUTS & {_RECORD, *json.loads((out / _RECORD).read_text("utf-8"))["files"]}


def _nearest(out: Path) -> Path:
    return next(folder for folder in (out, *out.parents) if folder.exists())


def check_folder(out: Path, source: Path, *, force: bool) -> None:
    """Refuse, before the work starts, a folder that cannot or must not be written to."""
    out, source = out.resolve(), source.resolve()
    if out.is_relative_to(source) or any(source.is_relative_to(out / x) for x in OUTPUTS):
        raise ValueError("The results would change the input. Choose another --out.")
    if not _nearest(out).is_dir():
        raise NotADirectoryError(f"--out takes a folder, but {_nearest(out)} is a file.")
    TemporaryFile(dir=_nearest(out)).close()
    foreign = sorted(name for name in OUTPUTS - _earlier(out) if (out / name).exists())
    if foreign and not force:
        raise FileExistsError(
            f"{out} holds {', '.join(foreign)}, which no earlier run wrote. "
            "Choose another --out, or pass --force."
        )


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Rename files, and undo that if one fails."""
    try:
        for old, new in moves:
            old.rename(new)
    except BaseException:
        for old, new in reversed(moves):
            if new.exists() and not old.exists():
                new.rename(old)
        raise


@contextmanager
def staged(out: Path, options: Mapping[str, Any]) -> Iterator[Path]:
    """Yield an empty folder, whose files then take the place of the last run's in ``out``."""
    out = out.resolve()
    with TemporaryDirectory(prefix=".scjgn-", dir=_nearest(out)) as scratch:
        new, old = Path(scratch, "new"), Path(scratch, "old")
        new.mkdir()
        yield new
        names = sorted(path.name for path in new.iterdir())
        record = {"version": version("scjgn"), "options": options, "files": names}
        (new / _RECORD).write_text(json.dumps(record, indent=2, default=str), "utf-8")
        if not out.exists():
            out.parent.mkdir(parents=True, exist_ok=True)
            new.rename(out)
            return
        old.mkdir()
        replaced = [x for x in {*names, *_earlier(out)} if (out / x).exists()]
        moves = [(out / x, old / x) for x in replaced]
        _move_all(moves + [(new / x, out / x) for x in (*names, _RECORD)])
