"""Writing the dictionary's files, on all cores where that pays."""

import os
from collections.abc import Callable
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import NamedTuple

from lineage.dictionary.data import project_data, table_data
from lineage.dictionary.pages import Dictionary
from lineage.dictionary.view import Page
from lineage.dictionary.workers import for_each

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
        columns = sum(len(table.columns) for table in tables.values())
        for_each(self.write_table, tables, columns // _COLUMNS_PER_WORKER if parallel else 1)

    def write_table(self, name: str) -> None:
        table = self.dictionary.knows.project.tables[name]
        self._save(*table_data(self.dictionary.knows, table))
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
