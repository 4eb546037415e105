"""Hooks that change rows. The manifest has only their Jinja, so each is a gap."""

import re
from collections.abc import Iterator

from lineage.model import Gap, table_name
from lineage.model.dbt_meta import checksum_of
from lineage.readers.dbt.entries import JINJA_TAG
from lineage.readers.dbt.manifest import Node
from lineage.readers.dbt.naming import Naming
from lineage.readers.sql.cursor import Name
from lineage.readers.sql.mentions import mentions_in_text

_HOLE = "unknown_jinja"
_STRING = re.compile(r"""([^'"]*)(['"])(.*?)(?<!\\)\2""", re.DOTALL)
_REFERENCE = re.compile(r"\b(?:ref|source)\s*\([^()]*\)")
_VERB = re.compile(
    r"\b(alter|call|copy|create|delete|exec|execute|insert|merge|truncate|update)\s", re.IGNORECASE
)
_PROSE = re.compile(
    r"\{#|\{[{%][-+\s]*(do\s+)?(log|print|exceptions\.\w+)\s*\((?!.*run_query)", re.DOTALL
)
"""A comment or a message, whose words are no SQL."""
_RESHAPES = re.compile(r"\b(drop\s+(column|partition)|rename|swap\s+with)\b", re.IGNORECASE)


def hook_gaps(node: Node, naming: Naming) -> Iterator[Gap]:
    """Raises LineageError."""
    own = [] if node.is_operation else [naming.name(node)]
    for kind, hook in _hooks(node):
        codes = [hook, *_macros(hook, node)]
        texts = [sql for code in codes for sql in _sql_in(code, node, naming)]
        reads, writes = _names_in(texts, node.dialect)
        if not writes:
            continue
        verb = next(_VERB.findall(t)[0] for t in texts if _names_in([t], node.dialect)[1]).upper()
        # A name that Jinja builds is taken for one that the hook is given.
        given = [naming.referred(call) for code in codes for call in _REFERENCE.findall(code)]
        possible = [*own, *map(naming.name, filter(None, given))]
        subject = f"a {kind} of {own[0]}" if own else f"the hook {node.name}"
        yield Gap(
            node.location,
            f"the {verb} in {subject} is not followed",
            "to see the data that it moves, write it as a model",
            _tables(reads, possible, node, naming),
            _tables(writes, possible, node, naming),
            checksum=checksum_of("\n".join(codes)),
        )


def _hooks(node: Node) -> list[tuple[str, str]]:
    if node.is_operation:
        return [("", node.entry.raw_code or node.entry.raw_sql)]
    config = node.entry.config
    kinds = {"pre-hook": config.pre_hooks, "post-hook": config.post_hooks}
    hooks = [
        (kind, hook if isinstance(hook, str) else hook.sql)
        for kind, listed in kinds.items()
        for hook in listed
    ]
    hooks += [("sql_header", config.sql_header)] if config.sql_header else []
    return hooks if hooks and not node.is_as_compiled else []


def _macros(hook: str, node: Node) -> list[str]:
    """The code of those that it calls, and that they call. dbt's own only do as they are told."""
    macros = node.manifest.macros
    called = set(re.findall(r"(\w+)\s*\(", "".join(JINJA_TAG.findall(hook))))
    keys = [key for name in sorted(called) for key in node.manifest.macro_keys.get(name, ())]
    for key in keys:
        keys += [k for k in macros[key].depends_on.macros if k in macros and k not in keys]
    return [macros[key].macro_sql for key in keys if not key.startswith("macro.dbt.")]


def _sql_in(code: str, node: Node, naming: Naming) -> Iterator[str]:
    """The texts that could change a table."""
    tags = (tag for tag in JINJA_TAG.findall(code) if not _PROSE.match(tag))
    for text in filter(_VERB.search, (code, *map(_strings_of, tags))):
        if _VERB.search(sql := JINJA_TAG.sub(lambda tag: _rendered(tag[0], node, naming), text)):
            yield sql


def _names_in(texts: list[str], dialect: str) -> tuple[list[Name], list[Name]]:
    """Those that are read, and those that are written."""
    reads: list[Name] = []
    writes: list[Name] = []
    hole = Name.of([_HOLE])
    for sql in texts:
        found = mentions_in_text(sql, dialect)
        reads += found.reads + [hole] * bool(found.reads_any or found.runs)
        writes += found.writes + [hole] * bool(found.writes_any or found.runs)
        # Most definitions in a hook are keys, indexes and settings.
        writes += found.defines if found.reads or _RESHAPES.search(sql) else []
    return reads, writes


def _strings_of(tag: str) -> str:
    """SQL may also stand there, as in `run_query("delete from " ~ this)`."""
    text = ""
    for between, _, string in _STRING.findall(f"{tag}''"):
        text += (f"{_HOLE} " if set(between) & set("~+") else ";") + string
    return text


def _rendered(tag: str, node: Node, naming: Naming) -> str:
    inside, entry = tag[2:-2].strip("-+ \n\t"), node.entry
    if not tag.startswith("{{"):
        return " "
    if inside == "this" and not node.is_operation:
        return naming.in_sql(node)
    if _REFERENCE.fullmatch(inside) and (other := naming.referred(inside)):
        return naming.in_sql(other)
    known = {
        "target.database": node.manifest.database,
        "target.schema": node.manifest.schema,
        "this.database": entry.database,
        "this.schema": entry.schema,
        **dict.fromkeys(("this.identifier", "this.name", "this.table"), entry.alias),
    }
    return known.get(inside) or _HOLE


def _tables(names: list[Name], possible: list[str], node: Node, naming: Naming) -> tuple[str, ...]:
    tables: list[str] = []
    for name in names:
        is_built = _HOLE in str(name).lower()
        tables += possible if is_built else [table_name(*naming.written(name, node))]
    return tuple(dict.fromkeys(tables))
