"""The site that holds only the dictionary, and needs no mkdocs.yml of the user's."""

from importlib.resources import files as package_files
from pathlib import Path
from tempfile import TemporaryDirectory

from mkdocs.commands.build import build
from mkdocs.config import load_config

from lineage.dictionary.page_context import ProjectFacts
from lineage.dictionary.plugin import LineagePlugin


def build_site(facts: ProjectFacts, folder: Path) -> list[str]:
    """Write the whole site. Returns the paths of the files under the dictionary's folder."""
    source = package_files("lineage.templates") / "standalone"
    with TemporaryDirectory(prefix="lineage-") as name:
        for path in (
            Path(name, one) for one in ("docs/index.html", "theme/main.html", "mkdocs.yml")
        ):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes((source / path.name).read_bytes())
        config = load_config(f"{name}/mkdocs.yml", site_dir=str(folder.absolute()))
        config.theme.static_templates.clear()  # they need the site's address, and carry the date
        plugin = config.plugins["lineage"]
        assert isinstance(plugin, LineagePlugin)
        plugin.given = facts
        build(config)
    return plugin.written
