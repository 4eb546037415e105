"""The dictionary's folder under `mkdocs serve`, where a file is renewed when it is asked for."""

import shutil
import threading
from pathlib import Path

from lineage.dictionary.pages import Dictionary
from lineage.dictionary.write_pages import Render, dictionary_files, write_file


class ServedFolder:
    def __init__(self, folder: Path, site: Path) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._aside = site / f".{folder.parent.name}-{folder.name}"
        self._written: dict[str, int] = {}
        """What each of our files holds."""
        self._source: tuple[Dictionary, Render] | None = None

    def set_aside(self) -> None:
        """Before each build, MkDocs empties the site of all but hidden entries."""
        with self._lock:
            self._source = None
            if not self._aside.exists():
                self._folder.rename(self._aside)

    def show(self, dictionary: Dictionary, render: Render) -> None:
        """After each build. Only the first writes all files."""
        with self._lock:
            if self._written:
                self._bring_back()
            else:
                for path, text in dictionary_files(dictionary, render):
                    self._write(path, text)
            self._source = dictionary, render

    def renew(self, path: str) -> bool:
        """Whether the file of this page or data was out of date."""
        with self._lock:
            if not self._source or path.startswith("assets/"):
                return False
            dictionary, render = self._source
            page = path.endswith("index.html") and dictionary.page(path.removesuffix("index.html"))
            if text := render(page)[1] if page else dictionary.data.text(path):
                return self._write(path, text)
            if is_gone := self._written.pop(path, None) is not None:
                (self._folder / path).unlink(missing_ok=True)
            return is_gone

    def _write(self, path: str, text: str) -> bool:
        if is_new := self._written.get(path) != hash(text):
            write_file(f"{self._folder}/{path}", text)
            self._written[path] = hash(text)
        return is_new

    def _bring_back(self) -> None:
        """The last build's files, and among them whatever else MkDocs has just put there."""
        for path in [path for path in self._folder.rglob("*") if path.is_file()]:
            if (inner := path.relative_to(self._folder)).as_posix() not in self._written:
                (self._aside / inner).parent.mkdir(parents=True, exist_ok=True)
                path.replace(self._aside / inner)
        shutil.rmtree(self._folder)
        self._aside.rename(self._folder)
