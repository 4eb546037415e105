"""Writing the dictionary's files, on all cores where that pays."""

import gc
import json
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import NamedTuple

from lineage.dictionary.diagrams.boxes import xml_text
from lineage.dictionary.page_addresses import FOLDER
from lineage.dictionary.page_context import Page, ProjectFacts
from lineage.dictionary.pages import Dictionary
from lineage.dictionary.search_data import project_data, table_data
from lineage.model import fault

_COLUMNS_PER_WORKER = 5000


class Writer(NamedTuple):
    dictionary: Dictionary
    folder: Path
    render: Callable[[Page], tuple[str, str]]
    """Gives a page's file name and whole text."""

    def write(self, *, parallel: bool = True) -> None:
        _copy(files("lineage.templates") / "assets", self.folder / "assets")
        for path, text in project_data(self.dictionary.facts):
            self._save(path, text)
        for page in self.dictionary.topic_pages():
            self._save_page(page)
        tables = self.dictionary.facts.project.tables
        columns = sum(len(table.columns) for table in tables.values())
        for_each(self.write_table, tables, columns // _COLUMNS_PER_WORKER if parallel else 1)

    def write_table(self, name: str) -> None:
        table = self.dictionary.facts.project.tables[name]
        self._save(*table_data(self.dictionary.facts, table))
        for page in self.dictionary.table_pages(table):
            self._save_page(page)

    def _save_page(self, page: Page) -> None:
        name, text = self.render(page)
        self._save(page.folder + name, text)

    def _save(self, path: str, text: str) -> None:
        # A Path for each of 45,000 files would cost more than its write.
        target = f"{self.folder}/{path}"
        os.makedirs(target.rpartition("/")[0], exist_ok=True)  # noqa: PTH103
        with open(target, "wb") as file:  # noqa: PTH123
            file.write(text.encode(errors="replace"))


def _copy(source: Traversable, target: Path) -> None:
    target.mkdir(parents=True, exist_ok=True)
    for item in source.iterdir():
        if item.is_dir():
            _copy(item, target / item.name)
        else:
            (target / item.name).write_bytes(item.read_bytes())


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


# On one line, the page is one block of HTML in which no extension finds a fence or a snippet.
# Without braces, no template plugin finds an expression. Markdown has its own use for STX and ETX.
_INERT = str.maketrans(
    {"\n": "&#10;", "\r": "&#13;", "\t": "&#9;", "{": "&#123;", "\x02": "\ufffd", "\x03": "\ufffd"}
)
_HOME = f"# Data dictionary\n\n[Open the data dictionary]({FOLDER}/index.md)\n"


def write_markdown(facts: ProjectFacts, folder: Path) -> None:
    Writer(Dictionary(facts), folder / FOLDER, _render).write()
    (folder / "index.md").write_text(_HOME, encoding="utf-8")


def _render(page: Page) -> tuple[str, str]:
    # Themes put a page's title into their HTML as it is.
    title = json.dumps(xml_text(page.title).translate(_INERT), ensure_ascii=False)
    settings = f"title: {title}\nhide: [navigation, toc]\nsearch:\n  exclude: true"
    return "index.md", f"---\n{settings}\n---\n\n{page.body.translate(_INERT)}\n"
