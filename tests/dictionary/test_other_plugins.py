"""The plugin beside mkdocs-static-i18n."""

import json
import subprocess
import sys
from urllib.parse import urljoin

import pytest
import yaml
from bs4 import BeautifulSoup

HOME = "# Home\n\n[Dictionary](dictionary/index.md)\n"
DOCS = {"suffix": ["index.md", "index.fr.md"], "folder": ["en/index.md", "fr/index.md"]}
SITE = "https://example.org/"


@pytest.mark.parametrize(
    ("structure", "order", "nav", "directory_urls"),
    [
        ("suffix", 1, ["index.md"], True),
        ("suffix", -1, None, False),
        ("folder", 1, None, True),
        ("folder", -1, ["index.md"], False),
    ],
)
def test_each_language_has_the_dictionary(tmp_path, structure, order, nav, directory_urls):
    files = {f"docs/{name}": HOME for name in DOCS[structure]}
    languages = [
        {"locale": "en", "name": "English", "default": True},
        {"locale": "fr", "name": "Français", **({"nav": [{"Accueil": "index.md"}]} if nav else {})},
        {"locale": "de", "name": "Deutsch"},
    ]
    i18n = {"i18n": {"docs_structure": structure, "languages": languages}}
    settings = {
        "site_name": "Manual",
        "site_url": SITE,
        "theme": "material",
        "nav": nav,
        "use_directory_urls": directory_urls,
        "plugins": ["search", *["lineage", i18n][::order]],
    }
    files |= {"mkdocs.yml": yaml.dump(settings), "models/m.sql": "CREATE TABLE t (a int)"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-m", "mkdocs", "build", "--strict"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    site = tmp_path / "site"

    def links(path, selector):
        page = BeautifulSoup((site / path / "index.html").read_text(), "html.parser")
        found = (urljoin(SITE + path, link["href"]) for link in page.select(selector))
        return {address.removeprefix(SITE).removesuffix("index.html") for address in found}

    folders, column = {"en": "", "fr": "fr/", "de": "de/"}, "dictionary/tables/t/a/"
    for language, folder in folders.items():
        assert f'<html lang="{language}"' in (site / folder / column / "index.html").read_text()
        assert f"{folder}dictionary/" in links(folder, "article a")
        assert f"{folder}dictionary/columns/" in links(folder, ".md-nav a")
        for path in (column, "dictionary/columns/"):
            assert links(folder + path, ".md-select a") == {one + path for one in folders.values()}
        assert all(
            (site / one).is_file()
            for one in links(folder + column, "link[rel=stylesheet]")
            if ":" not in one
        )
        assert f"{SITE}{folder}dictionary/" in (site / "sitemap.xml").read_text()
    entries = json.loads((site / "search/search_index.json").read_text())["docs"]
    assert [entry["location"] for entry in entries].count(f"{column}index.html") == 1
