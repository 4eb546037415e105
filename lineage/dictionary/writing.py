"""Writing the dictionary's files, on all cores where that pays."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import NamedTuple

from lineage.dictionary.data import project_data, table_data
from lineage.dictionary.pages import Dictionary
from lineage.dictionary.view import Page

_COLUMNS_PER_WORKER = 5000


class Writer(NamedTuple):
    dictionary: Dictionary
    folder: Path
    render: Callable[[Page], tuple[str, str]]
    """Gives a page's file name and whole text."""

    def write(self, *, parallel: bool = True) -> None:
        _copy(files("lineage.templates") / "assets", self.folder / "assets")
        for path, text in project_data(self.dictionary.knows):
            self._save(path, text)
        for page in self.dictionary.topic_pages():
            self._save_page(page)
        tables = self.dictionary.knows.project.tables
        workers = _workers(sum(len(table.columns) for table in tables.values())) if parallel else 1
        if workers > 1:
            self._in_parallel(list(tables), workers)
        else:
            for name in tables:
                self.write_table(name)

    def write_table(self, name: str) -> None:
        table = self.dictionary.knows.project.tables[name]
        self._save(*table_data(self.dictionary.knows, table))
        for page in self.dictionary.table_pages(table):
            self._save_page(page)

    def _in_parallel(self, names: list[str], workers: int) -> None:
        # Forked workers share the project. Frozen, it is not copied when they collect garbage.
        gc.freeze()
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("fork"), _adopt, (self,))
        try:
            with _interrupts_held():  # workers inherit this, and leave Ctrl-C to the parent
                written = pool.map(_write_table, names)
            list(written)
        finally:
            pool.shutdown(cancel_futures=True)
            gc.unfreeze()

    def _save_page(self, page: Page) -> None:
        name, text = self.render(page)
        self._save(page.folder + name, text)

    def _save(self, path: str, text: str) -> None:
        target = (
            f"{self.folder}/{path}"  # a Path for each of 45,000 files costs more than its write
        )
        os.makedirs(target.rpartition("/")[0], exist_ok=True)  # noqa: PTH103
        with open(target, "wb") as file:  # noqa: PTH123
            file.write(text.encode(errors="replace"))


def _workers(columns: int) -> int:
    """Forking is safe only on Linux, and only while no other thread runs."""
    if sys.platform != "linux" or threading.active_count() > 1:
        return 1
    return min(len(os.sched_getaffinity(0)), columns // _COLUMNS_PER_WORKER, 8)


@contextmanager
def _interrupts_held() -> Iterator[None]:
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


_writer: Writer


def _adopt(writer: Writer) -> None:
    global _writer
    _writer = writer
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A worker that outlived a killed build would hold the output folder's lock for ever."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _write_table(name: str) -> None:
    _writer.write_table(name)


def _copy(source: Traversable, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for item in source.iterdir():
        if item.is_dir():
            _copy(item, target / item.name)
        else:
            (target / item.name).write_bytes(item.read_bytes())
