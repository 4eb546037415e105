"""All that the pages say about a project. Each part is worked out once."""

from collections.abc import Iterable, Mapping
from os.path import commonpath
from pathlib import Path
from typing import TYPE_CHECKING

from lineage.dictionary.diagrams.compose import atlas_of
from lineage.dictionary.page_addresses import DEFAULT_SCHEMA
from lineage.graph import (
    Node,
    RowProvenance,
    build_graph,
    descriptions,
    family,
    flowing_tags,
    grains,
    partners,
)
from lineage.model import Function, Gap, Location, Project, Table

if TYPE_CHECKING:
    from lineage.runtime.bookkeeping.accounts import Account, PastRun


class Knowledge:
    def __init__(self, project: Project, db: str | None = None) -> None:
        """Only with `db` is a database opened, and then only for counts and file names.

        Raises LineageError if it cannot be read.
        """
        self.graph = build_graph(project)
        self.project = project = self.graph.project
        self.atlas = atlas_of(self.graph)
        self.layers = self.graph.layers
        self.descriptions = descriptions(self.graph)
        self.partners = partners(self.graph)
        self.grains = grains(self.graph)
        self.tags = flowing_tags(self.graph)
        self.provenance = RowProvenance(self.graph)
        self.accounts: Mapping[str, Account] = {}
        self.history: list[PastRun] = []
        if db:
            from lineage.runtime.bookkeeping.accounts import read_accounts, read_history

            self.accounts, self.history = read_accounts(db, project), read_history(db)
        self.schemas: dict[str, list[Table]] = {}
        self.referrers: dict[str, dict[str, bool]] = {name: {} for name in project.tables}
        """The tables whose foreign keys name each table, with whether it is their parent."""
        for name, table in sorted(project.tables.items()):
            self.schemas.setdefault(table.schema or DEFAULT_SCHEMA, []).append(table)
            for key in table.foreign_keys:
                referrers = self.referrers.setdefault(key.table, {})
                referrers[name] = key.is_parent or referrers.get(name, False)
        placed: tuple[Table | Function | Gap, ...] = (
            *project.tables.values(),
            *project.functions,
            *project.gaps,
        )
        files = {*project.texts, *(one.location.file for one in placed)}
        self._file_names = _without_local_folders(files)

    def tag_names(self, node: Node) -> list[str]:
        return sorted({tag.name for tag in self.tags.get(node, ())})

    def family(self, node: Node) -> str:
        return family(self.graph, node).label

    def place(self, location: Location) -> str:
        return str(Location(self._file_names.get(location.file, location.file), location.line))


def _without_local_folders(files: Iterable[str]) -> dict[str, str]:
    """A published page should not show where the model lay on the machine that built it."""
    outside = {f: Path(f).resolve() for f in files if Path(f).is_absolute() or f.startswith("../")}
    # Models that share only "/" or "/home" would show the folders of their owners.
    groups: dict[tuple[str, ...], dict[str, Path]] = {}
    for file, path in outside.items():
        groups.setdefault(path.parent.parts[:3], {})[file] = path
    names: dict[str, str] = {}
    for group in groups.values():
        folder = commonpath([path.parent for path in group.values()])
        names |= {file: path.relative_to(folder).as_posix() for file, path in group.items()}
    return names
