"""The `lineage trace` command of a column's page, written so that it can be pasted in a shell."""

import os
import re
import shlex
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from lineage.dictionary.page_context import ProjectFacts
from lineage.graph import Node
from lineage.model import UNKNOWN_COLUMNS, Table
from lineage.model.masking import masked_text
from lineage.readers.settings import Settings, database_from, find_settings
from lineage.sql.trees import RESERVED

_MOST_COLUMNS = 5
_SECRETS_OF_URL = re.compile(
    r"(?i)(?<=[?&;])[^=&;]*(?:password|pwd|token|secret)[^=&;]*=[^&]*&?|(://[^:/@?]*):[^/]*(?=@)"
)
_LOCAL_URL = re.compile(
    r"\w+://([^@/]*@)?(localhost|127\.0\.0\.1|\[::1\])?(:\d+)?(/[^?]*)?(\?(?!.*host\w*=[^/%]).*)?"
)
_PLAIN_NAME = re.compile(r"[a-z_][a-z0-9_]*")
_PLAIN_IN_DOUBLE_QUOTES = re.compile(r"[a-zA-Z0-9_ =.'\"]*")
_SAFE_IN_ESCAPES = frozenset(range(0x20, 0x7F)) - set(b"'\\!")


def trace_command(facts: ProjectFacts, table: Table, cell: str) -> str:
    where, name = f"--where {_condition(facts, table)}{facts.trace_options}", _quoted(cell)
    return (
        f"lineage trace {where} -- {name}" if cell[:1] == "-" else f"lineage trace {name} {where}"
    )


def trace_options(
    settings: Settings, db: str | None, data: Iterable[Path] = (), *, is_published: bool = True
) -> str:
    """All that the command would not find by itself in this folder. It holds no secret."""

    def option(flag: str, places: Iterable[Path | str]) -> list[str]:
        return [f"{flag} {_place(one, is_published)}" for one in places]

    found, words = find_settings(), list[str]()
    if [*map(_place, found.models)] != [*map(_place, settings.models)]:
        is_all = settings.file and find_settings([settings.file]).models == settings.models
        models = [settings.file] if settings.file and is_all else settings.models
        found, words = find_settings(models), option("-m", models)
    dialects = [f"{glob}={one}" for glob, one in settings.dialects.items()]
    given = {
        "--dialect": [settings.dialect] * (settings.dialect != found.dialect)
        + dialects * (settings.dialects != found.dialects),
        "--exclude": [one for one in settings.exclude if one not in found.exclude],
    }
    words += [f"{flag} {_quoted(one)}" for flag, values in given.items() for one in values]
    for name, text in settings.vars.items():
        if found.vars.get(name) != text:
            is_secret = name in settings.secrets or masked_text(text) != text
            from_shell = '"${}"'.format(re.sub(r"\W", "_", name, flags=re.ASCII).upper())
            words += [f"--var {_quoted(name)}={from_shell if is_secret else _quoted(text)}"]
    if db and _place(db) != _place(database_from(found.root, found.options.get("db")) or ""):
        words += option("--db", [db])
    words += option("--data", data)
    return "".join(f" {word}" for word in words)


def _place(place: Path | str, is_published: bool = False) -> str:
    """For a shell. A page does not show whose folder it is, nor a published one which server."""
    if "://" in str(place):  # libpq takes the password from PGPASSWORD or ~/.pgpass
        url = _SECRETS_OF_URL.sub(r"\1", str(place)).rstrip("?&")
        return '"$LINEAGE_DB"' if is_published and not _LOCAL_URL.fullmatch(url) else _quoted(url)
    path = Path(os.path.abspath(os.path.expanduser(place)))  # noqa: PTH100, PTH111
    for start, folder in (("", Path.cwd()), ("~/", Path(os.path.expanduser("~")))):  # noqa: PTH111
        if path.is_relative_to(folder):
            return start + _quoted(path.relative_to(folder).as_posix())
    return _quoted(path.as_posix())


def _key(facts: ProjectFacts, table: Table) -> tuple[str, ...]:
    """The columns that tell its rows apart; else those of FILE and RECORD, or its first few."""
    grain = facts.grains.get(table.name)
    claimed = table.grain_columns, grain and grain.columns, table.dbt and table.dbt.unique_key
    for key in (table.primary_key, *claimed):
        if key and {*key} <= table.by_name.keys():  # a group's key may be no column
            return key
    stamps = tuple(one.name for one in (table.file_column, table.record_column) if one)
    is_theirs = table.dbt or facts.project.databases
    is_ours = not is_theirs and bool(facts.history or not facts.accounts)
    if is_ours and not stamps[1:]:
        way = facts.provenance.of(Node(table.name, None), 1).steps
        stamps = next(
            (s.columns for s in way if s.table == table.name and s.state == "carried"), ()
        )
    # A warehouse that others built lacks the columns that our loading adds.
    shown = [one.name for one in table.columns if not (one.hidden or one.field_of)]
    if stamps[1:] and (is_ours or set(stamps) <= set(shown)):
        return stamps
    named = [name for name in shown if name != UNKNOWN_COLUMNS]
    exact = [
        name
        for name in named
        if not ((t := table.by_name[name].type) and (t.is_float or t.element or "json" in t.name))
    ]
    return tuple(exact or named)[:_MOST_COLUMNS]


@lru_cache(maxsize=1)
def _condition(facts: ProjectFacts, table: Table) -> str:
    def written(name: str) -> str:
        is_plain = _PLAIN_NAME.fullmatch(name) and name not in RESERVED
        return name if is_plain else '"{}"'.format(name.replace('"', '""'))

    sql = " AND ".join(f"{written(name)} = '...'" for name in _key(facts, table)) or "TRUE"
    is_plain = _PLAIN_IN_DOUBLE_QUOTES.fullmatch(sql)
    return '"{}"'.format(sql.replace('"', '\\"')) if is_plain else _quoted(sql)


def _quoted(word: str) -> str:
    """A pasted control character acts as a key, even between quotes, so it goes as an escape."""
    if word.isprintable():
        return shlex.quote(word)
    codes = word.encode(errors="replace")
    spelt = (chr(code) if code in _SAFE_IN_ESCAPES else f"\\{code:03o}" for code in codes)
    return f"$'{''.join(spelt)}'"
