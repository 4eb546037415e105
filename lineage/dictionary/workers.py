"""Calling a function for many names in forked processes, which end with their parent."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager

from lineage.model import fault

_MOST_WORKERS = 8
_job: Callable[[str], None]


def for_each(job: Callable[[str], None], names: Iterable[str], most_workers: int) -> None:
    """Raises what the job raises, and LineageError if a worker is killed."""
    workers = _workers(most_workers)
    if workers <= 1:
        for name in names:
            job(name)
        return
    # Forked workers share the project. Frozen, it is not copied when they collect garbage.
    gc.freeze()
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (job,))
    try:
        with _interrupts_held():  # workers inherit this, and leave Ctrl-C to the parent
            done = pool.map(_work, names)
        list(done)
    except BrokenProcessPool:
        message = "a process that wrote pages was killed"
        raise fault(message, fix="it may have run out of memory: free some, and retry") from None
    finally:
        pool.shutdown(cancel_futures=True)
        gc.unfreeze()


def _workers(most: int) -> int:
    """Forking is safe only on Linux, and only while no other thread runs."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), most, _MOST_WORKERS)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _adopt(job: Callable[[str], None]) -> None:
    global _job
    _job = job
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A worker that outlived a killed build would hold the output folder's lock for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _work(name: str) -> None:
    _job(name)
