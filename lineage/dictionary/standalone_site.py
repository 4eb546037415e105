"""The site that holds only the dictionary, and needs no mkdocs.yml of the user's."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.resources import files as package_files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from mkdocs.commands.build import build
from mkdocs.config import load_config

from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.plugin import LineagePlugin


def build_site(facts: ProjectFacts, folder: Path) -> None:
    """Write a whole site that holds only the dictionary."""
    with standalone_settings({}) as path:
        config = load_config(path, site_dir=str(folder.absolute()))
        config.theme.static_templates.clear()  # they need the site's address, and carry the date
        plugin = config.plugins["lineage"]
        assert isinstance(plugin, LineagePlugin)
        plugin.given = facts
        build(config)


@contextmanager
def standalone_settings(options: dict[str, Any]) -> Iterator[str]:
    """The path of a temporary mkdocs.yml for a site that holds only the dictionary."""
    source = package_files("lineage.templates") / "standalone"
    with TemporaryDirectory(prefix="lineage-") as name:
        folder = Path(name)
        for part, file in (("docs", "index.html"), ("theme", "main.html")):
            (folder / part).mkdir()
            (folder / part / file).write_bytes((source / file).read_bytes())
        plugins = json.dumps([{"lineage": options}], ensure_ascii=False)
        text = f"{(source / 'mkdocs.yml').read_text(encoding='utf-8')}plugins: {plugins}\n"
        (folder / "mkdocs.yml").write_text(text, encoding="utf-8")
        yield str(folder / "mkdocs.yml")
