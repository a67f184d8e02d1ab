"""Writing a file whole or not at all, with a library that may not be installed."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory

FilePath = str | PathLike[str]


def require_extra(package: str, purpose: str) -> None:
    """Refuse a job whose library, one of the extra ``report``, is missing."""
    if find_spec(package) is None:
        raise ImportError(f"{purpose} needs {package}: pip install 'scjgn[report]'")


@contextmanager
def written_whole(path: FilePath) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of ``path`` only if all goes well."""
    path = Path(path).expanduser().resolve()
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name the file to write.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".scjgn-", dir=path.parent) as folder:
        yield Path(folder, path.name)
        Path(folder, path.name).replace(path)
