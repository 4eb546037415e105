"""The file settings in `lineage.toml`, for tables whose language has no place for them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any

from lineage.model import Diagnostics, Project, did_you_mean
from lineage.model.project import name_parts
from lineage.readers.definitions import SourceFile
from lineage.readers.settings import Settings, place_of
from lineage.readers.yaml import read_documents
from lineage.readers.yaml.key_schema import LAYOUT, SPELLING, Object, loading_fields

_SECTION = Object("a table's settings", LAYOUT | SPELLING)


def with_file_settings(project: Project, settings: Settings) -> Project:
    """Each `[tables.GLOB]` that matches counts, the last most. Raises LineageError."""
    assert settings.file
    tables, diagnostics = dict(project.tables), Diagnostics()
    names = {
        name: table.loading.raw_of or name
        for name, table in tables.items()
        if table.loading and not table.loading.has_settings
    }
    for glob, given in _sections(settings.options["tables"]):
        at = place_of(glob, settings.file)
        text = "\n" * (at.line - 1) + json.dumps(given, ensure_ascii=False, default=str)
        read: Mapping[str, Any] = {}
        with diagnostics.collecting():
            [section] = read_documents(SourceFile(at.file, text), diagnostics)
            read = _SECTION.read(section, diagnostics)
        matching = [name for name, shown in names.items() if _is_named(shown, glob)]
        if not matching:
            fix = did_you_mean(
                glob, names.values(), "name a table that a CREATE TABLE leaves empty"
            )
            diagnostics.warn(f'"{glob}" is no table of SQL that is loaded from files', at, fix)
        for name in matching:
            loading, own = tables[name].loading, loading_fields(read, name_parts(names[name])[1])
            tables[name] = replace(tables[name], loading=loading and replace(loading, **own))
    return replace(project, tables=tables, warnings=(*project.warnings, *diagnostics.settle({})))


def _is_named(table: str, glob: str) -> bool:
    schema, relation = name_parts(table.lower())
    return any(fnmatchcase(n, glob.lower()) for n in (relation, f"{schema or 'public'}.{relation}"))


def _sections(given: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, dict[str, Any]]]:
    """TOML takes `[tables.hosp.patients]` for a table inside a table."""
    inner = {
        k: v for k, v in given.items() if isinstance(v, dict) and (k != "layout" or not prefix)
    }
    if own := {key: value for key, value in given.items() if key not in inner}:
        yield prefix.rstrip(".") or "*", own
    for name, section in inner.items():
        yield from _sections(section, f"{prefix}{name}.")
