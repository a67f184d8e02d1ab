"""Refusing a job that cannot fit in memory, before it starts."""

import sys
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import psutil

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def _read(path: Path) -> str:
    try:
        return path.read_text().strip()
    except OSError:
        return ""


def _room_in_cgroups(own_bytes: int) -> Iterator[int]:
    """Yield what is left under the limit of the process's control group, and of each above it.

    SLURM sets the limit on the job, a few levels above the process. Cached files count as free.
    """
    for line in _read(_MEMBERSHIP).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers:  # version 2
            root, limit_file, in_use = _CGROUPS, "memory.max", "anon"
        elif "memory" in controllers.split(","):
            root, limit_file, in_use = _CGROUPS / controllers, "memory.limit_in_bytes", "total_rss"
        else:
            continue
        group = PurePosixPath(name.lstrip("/"))
        for folder in (root / each for each in (group, *group.parents)):
            if (limit := _read(folder / limit_file)).isdigit():
                usage = dict(map(str.split, _read(folder / "memory.stat").splitlines()))
                yield int(limit) - int(usage.get(in_use, own_bytes))


def _usable_bytes() -> float:
    """Return the least of free memory, the container's or job's limit, and the process's own."""
    limits = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        address_space, _ = process.rlimit(psutil.RLIMIT_AS)
        if address_space != psutil.RLIM_INFINITY:
            limits.append(address_space - used.vms)
        limits.extend(_room_in_cgroups(used.rss))
    return max(min(limits), 0)


def require_memory(n_bytes: float, job: str, advice: str) -> None:
    """Raise a :class:`ValueError` if a job needs more memory than there is.

    Parameters
    ----------
    n_bytes
        The job's peak.
    job
        What it is, as the subject of a sentence.
    advice
        What to do instead, as a sentence.
    """
    usable = _usable_bytes()
    if n_bytes > usable:
        raise ValueError(
            f"{job} needs about {n_bytes / 1e9:,.1f} GB of memory, "
            f"and {usable / 1e9:,.1f} GB is available. {advice}"
        )
