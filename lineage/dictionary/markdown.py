"""The dictionary as Markdown files, for Zensical or any MkDocs site to build."""

import json
from pathlib import Path

from lineage.dictionary.addresses import FOLDER
from lineage.dictionary.diagrams.parts import xml_text
from lineage.dictionary.knowledge import Knowledge
from lineage.dictionary.pages import Dictionary
from lineage.dictionary.view import Page
from lineage.dictionary.writing import Writer

# On one line, the page is one block of HTML in which no extension finds a fence or a snippet.
# Without braces, no template plugin finds an expression. Markdown has its own use for STX and ETX.
_INERT = str.maketrans(
    {"\n": "&#10;", "\r": "&#13;", "\t": "&#9;", "{": "&#123;", "\x02": "\ufffd", "\x03": "\ufffd"}
)
_HOME = f"# Data dictionary\n\n[Open the data dictionary]({FOLDER}/index.md)\n"


def write_markdown(knows: Knowledge, folder: Path) -> None:
    Writer(Dictionary(knows), folder / FOLDER, _render).write()
    (folder / "index.md").write_text(_HOME, encoding="utf-8")


def _render(page: Page) -> tuple[str, str]:
    # Themes put a page's title into their HTML as it is.
    title = json.dumps(xml_text(page.title).translate(_INERT), ensure_ascii=False)
    settings = f"title: {title}\nhide: [navigation, toc]\nsearch:\n  exclude: true"
    return "index.md", f"---\n{settings}\n---\n\n{page.body.translate(_INERT)}\n"
