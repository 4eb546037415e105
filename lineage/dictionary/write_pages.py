"""Writing the dictionary's files: its pages, the data that they share, styles and scripts."""

import json
import os
from collections.abc import Callable, Iterator
from html import escape
from importlib.resources import files
from importlib.resources.abc import Traversable
from itertools import islice
from pathlib import Path

from lineage.dictionary.page_addresses import FOLDER
from lineage.dictionary.page_context import Page, ProjectFacts
from lineage.dictionary.pages import Dictionary
from lineage.model.diagnostics import printable

_BATCH = 500
_BUFFER = 8192
"""Given a size, `open` need not ask whether each file is a terminal."""

Render = Callable[[Page], tuple[str, str]]
"""Gives a page's file name and whole text."""


def write_dictionary(dictionary: Dictionary, folder: Path, render: Render) -> list[str]:
    """Returns the paths of the files, under that folder."""
    paths = []
    for path, text in dictionary_files(dictionary, render):
        write_file(f"{folder}/{path}", text)
        paths.append(path)
    return paths


def write_file(path: str, text: str) -> None:
    """A Path for each of 45,000 files would cost more than its write."""
    folder = path.rpartition("/")[0]
    try:  # most folders are new, in one that exists, and `makedirs` would first ask about that
        os.mkdir(folder)  # noqa: PTH102
    except (FileExistsError, FileNotFoundError):
        os.makedirs(folder, exist_ok=True)  # noqa: PTH103
    with open(path, "wb", _BUFFER) as file:  # noqa: PTH123
        file.write(text.encode(errors="replace"))


def dictionary_files(dictionary: Dictionary, render: Render) -> Iterator[tuple[str, str]]:
    yield from assets().items()
    data = dictionary.data
    yield from ((path, data.text(path) or "") for path in data.paths())
    pages = dictionary.pages()
    # Making and writing by turns would push each other out of the processor's cache.
    while batch := [(page.folder, *render(page)) for page in islice(pages, _BATCH)]:
        yield from ((folder + name, text) for folder, name, text in batch)


def assets(*more: str) -> dict[str, str]:
    """By path, with those of `more` folders. All styles are one file, so a page needs one link."""
    texts = dict(_texts(files("lineage.templates") / "assets", "assets/"))
    for name in more:
        texts |= _texts(files("lineage.templates") / name, f"assets/{name}/")
    styles = [texts.pop(path) for path in list(texts) if path.endswith(".css")]
    return texts | {"assets/dictionary.css": "".join(styles)}


def _texts(folder: Traversable, prefix: str) -> Iterator[tuple[str, str]]:
    for item in sorted(folder.iterdir(), key=lambda item: item.name):
        if item.is_dir():
            yield from _texts(item, f"{prefix}{item.name}/")
        else:
            yield prefix + item.name, item.read_text(encoding="utf-8")


# On one line, the page is one block of HTML in which no extension finds a fence or a snippet.
# Without braces, no template plugin finds an expression. Markdown has its own use for STX and ETX.
_INERT = str.maketrans(
    {"\n": "&#10;", "\r": "&#13;", "\t": "&#9;", "{": "&#123;", "\x02": "\ufffd", "\x03": "\ufffd"}
)
_HOME = f"# Data dictionary\n\n[Open the data dictionary]({FOLDER}/index.md)\n"


def write_markdown(facts: ProjectFacts, folder: Path) -> list[str]:
    """Returns the paths of the files under the dictionary's folder."""
    write_file(f"{folder}/index.md", _HOME)
    return write_dictionary(Dictionary(facts), folder / FOLDER, _render)


def _render(page: Page) -> tuple[str, str]:
    # Themes put a page's title into their HTML as it is.
    title = json.dumps(escape(printable(page.title)).translate(_INERT), ensure_ascii=False)
    settings = f"title: {title}\nhide: [navigation, toc]\nsearch:\n  exclude: true"
    return "index.md", f"---\n{settings}\n---\n\n{page.body.translate(_INERT)}\n"
