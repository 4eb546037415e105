"""SQLMesh's `MODEL (...); SELECT ...` as the CREATE that would build it whole, line for line."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from lineage.model import Diagnostics, Gap, LineageError, Location, Table, TableKind
from lineage.readers.definitions import Definitions, SourceFile, read_files
from lineage.readers.sql.cursor import Cursor
from lineage.readers.watched_paths import is_file
from lineage.sql.dialects import script_dialects
from lineage.sql.parse.parser import tokenize

_DEFAULT_DIALECT = re.compile(r"""model_defaults\b.*?\bdialect\s*[:=]\s*['"]?(\w+)""", re.DOTALL)
_MACRO = re.compile(r"""--[^\n]*|/\*.*?\*/|'[^']*'|"[^"]*"|(?<![\w@])@(\w+)""", re.DOTALL)
_TIME_TYPES = {"ds": "", "date": "DATE", "ts": "", "tstz": "", "dt": "TIMESTAMP"}
_HISTORY = "CURRENT_TIMESTAMP AS valid_from, CURRENT_TIMESTAMP AS valid_to"
_VIEWS = ("VIEW", "EMBEDDED")


def as_script(
    file: SourceFile, dialect: str, definitions: Definitions
) -> tuple[SourceFile, str] | None:
    """With its dialect. None for a file that does not start with `MODEL (...)`."""
    with suppress(LineageError):
        dialect = _project_dialect(file) or dialect
        cursor = Cursor(tokenize(file.text, Location(file.name, 1), dialect), file, dialect)
        if cursor.expect("MODEL", "AUDIT", "METRIC") != "MODEL":
            return replace(file, text=""), dialect
        given = {item.identifier().lower(): item.rest() for item in cursor.group().items() if item}
        own = given["dialect"].text.strip("'\"").lower() if "dialect" in given else ""
        script = replace(file, text=_created(cursor, given, definitions), inner_name="")
        return script, own if own in script_dialects() else dialect
    return None


def _project_dialect(file: SourceFile) -> str:
    folders = file.path.absolute().parents if file.path else ()
    for path in (folder / f"config.{end}" for folder in folders for end in ("yaml", "yml", "py")):
        for config in read_files([path], Diagnostics()) if is_file(path) else ():
            if found := _DEFAULT_DIALECT.search(config.text):
                return found[1] if found[1] in script_dialects() else ""
    return ""


def _created(cursor: Cursor, given: dict[str, Cursor], definitions: Definitions) -> str:
    kind, path = given["kind"].peek() if "kind" in given else "VIEW", Path(cursor.file.name)
    name = given["name"].text.strip("'") if "name" in given else f"{path.parent.name}.{path.stem}"
    text = "\n" * (cursor.start.line - 1)
    text += f"CREATE {'VIEW' if kind in _VIEWS else 'TABLE'} {_with_macros(name, '')}"
    grain = re.findall(r"\w+", given["grain"].text.lower()) if "grain" in given else []
    finish = partial(_finish_later, definitions, cursor.file.name, kind, tuple(grain))
    definitions.last_steps.append(finish)
    if kind in ("SEED", "EXTERNAL"):
        return f"{text} {given['columns'].text};" if "columns" in given else ""
    parts = [part for part in cursor.items(";") if part]
    query = next((part for part in parts if part.peek() in ("SELECT", "WITH", "FROM", "(")), None)
    if not query:
        return f"{text} AS {{{{ query }}}};"
    start = re.match(r"'(\d{4}-\d\d-\d\d)", given["start"].text) if "start" in given else None
    for part in parts[parts.index(query) :]:
        code = _with_macros(part.text, start[1] if start else "1970-01-01")
        if part is query and kind.startswith("SCD_TYPE_2"):
            code = f"SELECT *, {_HISTORY} FROM ({code}) AS latest"
        text += " AS " * (part is query) + "\n" * (part.start.line - 1 - text.count("\n"))
        text += f"{code};"
    return text


def _finish_later(
    definitions: Definitions, file: str, kind: str, grain: tuple[str, ...], _: Collection[str]
) -> None:
    """Give the file's table what no CREATE can say."""

    def finish(table: Table) -> Table:
        table = replace(table, kind=TableKind.EPHEMERAL) if kind == "EMBEDDED" else table
        return replace(table, grain_columns=grain if table.by_name.keys() >= {*grain} else ())

    for own in [one for one in definitions.tables if one.location.file == file][:1]:
        definitions.add_finisher(own.name, finish)
        if kind.startswith("SCD_TYPE_2"):
            reason = f"SQLMesh keeps earlier versions in {own.name}, which are not followed"
            definitions.gaps.append(Gap(own.location, reason, writes=(own.name,)))


def _with_macros(text: str, first_day: str) -> str:
    """One interval covers all time. Any other macro is a placeholder: a `--var`, or else a gap."""

    def filled(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        if text.startswith("(", found.end()):
            return "{{ }}"
        edge, _, form = found[1].lower().partition("_")
        if form not in _TIME_TYPES or edge not in ("start", "end", "execution"):
            return f"{{{{ {found[1]} }}}}"
        if edge == "execution":
            return "CURRENT_DATE" if form in ("ds", "date") else "CURRENT_TIMESTAMP"
        day = first_day if edge == "start" else "9999-12-31"
        return f"CAST('{day}' AS {_TIME_TYPES[form]})" if _TIME_TYPES[form] else f"'{day}'"

    return _MACRO.sub(filled, text)
