"""A database as the model. Its catalog gives each object's DDL, for the SQL reader to read."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from importlib.resources import files
from pathlib import PurePath
from urllib.parse import quote

from sqlglot import Dialect, TokenType

from lineage.db import Engine, open_database
from lineage.model import Project, TableKind, fault, table_name
from lineage.model.diagnostics import UNDESCRIBED
from lineage.readers.definitions import SourceFile
from lineage.readers.find_files import matches
from lineage.readers.settings import Settings
from lineage.sql.parse.tokens import closing, on_this_level, places, word_at

_NOT_IN_FILE_NAMES = re.compile(r"[\x00-\x1f%/\\]")
_TAKES_LAMBDA = re.compile("(list_|array_)?(transform|apply|filter|reduce)")
_ORDERED = {"quantile_cont": "percentile_cont", "quantile_disc": "percentile_disc", "mode": "mode"}
_USUAL_PATH = """
    SELECT string_agg(quote_ident(name), ', '), set_config('search_path', 'public', true)
    FROM unnest(current_schemas(false)) AS name"""
"""Routines find their tables on the usual path. All other DDL must name each schema."""


def catalog_scripts(
    db: str, settings: Settings, others: Project | None
) -> tuple[str, list[SourceFile]]:
    """The dialect, and a script for each object that the `others` do not define."""
    with open_database(db) as engine:
        if not (query := files(__package__) / f"{engine.dialect}_ddl.sql").is_file():
            fix = "give -m a postgresql:// URL or a DuckDB file"
            raise fault(f"the catalog of {engine.dialect} cannot be read as a model", fix=fix)
        path = [engine.value(_USUAL_PATH)] if engine.has_roles else []
        objects = engine.rows(query.read_text(encoding="utf-8"), [UNDESCRIBED, *path])
    taken = {(folder, engine.key(name)) for folder, name in _defined(others, engine)}
    texts: dict[str, str] = {}
    for schema, folder, name, ddl in objects:
        if (folder, engine.key(table_name(schema, name))) not in taken:
            file = f"{_path(schema, folder, name)}.sql"
            texts[file] = f"{texts.get(file, '')}{ddl};\n"
    top = _path(PurePath(engine.label).name)
    return engine.dialect, [
        SourceFile(f"{top}/{file}", _as_people_write(text) if engine.respells_views else text)
        for file, text in texts.items()
        if not matches(settings.exclude, file, None, settings)
    ]


def _as_people_write(text: str) -> str:
    """DuckDB prints a lambda in brackets, where it looks like JSON's arrow, and no WITHIN GROUP."""
    if not re.search("->|lambda |quantile_|mode", text):
        return text
    tokens, edits = Dialect.get_or_raise("duckdb").tokenize(text), dict[int, str]()
    for at in places(tokens, TokenType.L_PAREN):
        name = tokens[at - 1].text.lower()
        level = list(on_this_level(tokens, at + 1))
        words = [word_at(tokens, place) for place in level]
        if _TAKES_LAMBDA.fullmatch(name) and "," in words:
            start = level[words.index(",")] + 1
            if word_at(tokens, start) == "(":
                edits |= {start: "", closing(tokens, start + 1): ""}
                edits |= {start + 1: ""} if tokens[start + 1].text == "row" else {}
        elif words[(order := int(name != "mode")) :][:1] == ["ORDER BY"] and name in _ORDERED:
            edits |= {at - 1: _ORDERED[name], level[order]: ") WITHIN GROUP (ORDER BY"}
    for at in sorted(edits, reverse=True):
        text = text[: tokens[at].start] + edits[at] + text[tokens[at].end + 1 :]
    return text


def _path(*parts: str) -> str:
    return "/".join(_NOT_IN_FILE_NAMES.sub(lambda odd: quote(odd[0], ""), p) for p in parts if p)


def _defined(project: Project | None, engine: Engine) -> Iterator[tuple[str, str]]:
    """A script that only fills a table needs the database's definition of it."""
    if not project:
        return
    for table in project.tables.values():
        is_declared = any(column.declared_type for column in table.columns) or table.dbt
        is_only_filled = table.fixed_columns and table.query and not is_declared
        is_read_with_it = table.dialect == engine.dialect and table.name in project.versions
        if table.kind is not TableKind.EXTERNAL and not (is_only_filled and is_read_with_it):
            yield "", table.name
    yield from (("routines", one.name) for one in project.functions)
    yield from (("routines", name) for name in project.routines)
    yield from (("types", name) for name in project.types)


def with_our_faults(project: Project, scripts: Iterable[SourceFile]) -> Project:
    """The engine has accepted this SQL, so an error in it is ours, and nothing to correct."""
    names = {script.name for script in scripts}
    fix = "the database accepts it, so please report this"
    ours = {
        gap: replace(gap.as_warning(gap.changes_rows), fix=fix)
        for gap in project.gaps
        if gap.is_error and gap.location.file in names
    }
    return replace(
        project,
        gaps=tuple(ours.get(gap, gap) for gap in project.gaps),
        errors=tuple(e for e in project.errors if not (e.location and e.location.file in names)),
        warnings=(*project.warnings, *(gap.diagnostic for gap in ours.values())),
    )
