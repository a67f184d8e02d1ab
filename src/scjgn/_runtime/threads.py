"""Threads that share the cores with BLAS, and leave its settings as they were."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager
from functools import cache
from typing import TypeVar

import joblib
import scipy.linalg  # noqa: F401  # its BLAS must be loaded before the controller looks
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_THREAD_VARIABLES = "OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"
# Builds whose limit holds per thread: OpenMP ones, and MKL under the names of its layers.
_LIMITED_PER_THREAD = ["openmp", "intel", "gnu", "pgi", "tbb", "not specified"]

_this_thread = threading.local()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _allowed_threads() -> int:
    limits = [library["num_threads"] for library in _blas().info()]
    if not limits:  # threadpoolctl cannot see Apple's Accelerate
        settings = (os.environ.get(name, "").split(",")[0].strip() for name in _THREAD_VARIABLES)
        limits = [joblib.cpu_count(), *(int(x) for x in settings if x.isdecimal() and int(x))]
    return min(limits)


class _BlasLimit:
    """BLAS's thread count belongs to the process, and the first holder lowers and restores it.

    No later holder could: threadpoolctl obeys only the thread that set the limit. For that reason
    too, whoever starts threads holds the limit for them.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._threads_before: int | None = None

    def allowed_threads(self) -> int:
        with self._lock:
            return self._threads_before or _allowed_threads()

    @contextmanager
    def hold(self) -> Iterator[None]:
        with ExitStack() as undo:
            with self._lock:
                if self._threads_before is None:
                    allowed = _allowed_threads()
                    undo.callback(self._release, _blas().limit(limits=1))
                    self._threads_before = allowed
            yield

    def _release(self, limiter: AbstractContextManager) -> None:
        with self._lock, limiter:  # leaving it restores the count
            self._threads_before = None


_limit = _BlasLimit()
single_threaded_blas = _limit.hold


def runs_beside_others() -> bool:
    """Tell whether this thread is one of several that share a job."""
    return getattr(_this_thread, "alone", False)


def n_threads() -> int:
    """Return how many threads to use: as many as BLAS may, and one inside :func:`thread_map`.

    Following BLAS makes ``OMP_NUM_THREADS``, threadpoolctl and joblib's workers limit us too.
    """
    return 1 if runs_beside_others() else _limit.allowed_threads()


@contextmanager
def one_thread() -> Iterator[None]:
    """Keep a task that already runs beside others, as under joblib, from starting threads."""
    before = runs_beside_others()
    _this_thread.alone = True
    try:
        with single_threaded_blas():
            yield
    finally:
        _this_thread.alone = before


def _mark_worker(cancelled: threading.Event) -> None:
    _this_thread.alone, _this_thread.cancelled = True, cancelled
    _blas().select(threading_layer=_LIMITED_PER_THREAD).limit(limits=1)


def stop_if_cancelled() -> None:
    """End a long item of :func:`thread_map` whose caller has failed or met Ctrl-C."""
    if hasattr(_this_thread, "cancelled") and _this_thread.cancelled.is_set():
        raise CancelledError


def thread_map(
    function: Callable[[Item], Result], items: Iterable[Item], *, ahead: int = 1
) -> Generator[Result, None, None]:
    """Yield ``function(item)`` in order, computed in threads while BLAS runs on one.

    Only ``ahead`` more items than threads are in flight, so memory stays bounded. Items of unequal
    cost need more, or a thread idles behind a slow one.
    """
    workers = n_threads()
    with single_threaded_blas():
        if workers == 1 or (isinstance(items, Sized) and len(items) == 1):
            for item in items:
                stop_if_cancelled()
                yield function(item)
            return
        cancelled = threading.Event()
        pool = ThreadPoolExecutor(workers, initializer=_mark_worker, initargs=(cancelled,))
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(pool.submit(function, item))
                if len(pending) >= workers + ahead:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            cancelled.set()
            pool.shutdown(cancel_futures=True)


def thread_each(function: Callable[[Item], object], items: Iterable[Item]) -> None:
    """Run :func:`thread_map` for what the function fills in."""
    deque(thread_map(function, items), maxlen=0)
