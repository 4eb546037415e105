"""Taking apart the statements that the runtime sends. Their queries are Spark's, and stay whole."""

import re
from collections.abc import Callable, Iterator, Sequence

from lineage.compiler.dialects.spark import text_literal
from lineage.model import table_name

_QUOTED = r"'(?:[^'\\]|\\.)*'|`(?:[^`]|``)*`"
_NAME = r"(?:`(?:[^`]|``)*`|\w+)"
TABLE = rf"{_NAME}(?:\.{_NAME})?"
_SPELLINGS = {"AS TEXT)": "AS STRING)", "SELECT unnest(": "SELECT explode("}


def _outside_quotes(pattern: str, change: Callable[[re.Match[str]], str], sql: str) -> str:
    def replaced(found: re.Match[str]) -> str:
        return found[0] if found[0][0] in "'`" else change(found)

    return re.sub(f"{_QUOTED}|{pattern}", replaced, sql, flags=re.DOTALL)


def statements(sql: str, parameters: Sequence[object]) -> list[str]:
    """Each one, in Spark's spelling and with the parameters written in."""

    def spelt(found: re.Match[str]) -> str:
        if not found[1]:
            return _SPELLINGS[found[0]]
        value = parameters[int(found[1]) - 1]
        return str(value) if isinstance(value, int) else text_literal(str(value))

    pattern = "|".join((r"\$(\d+)", *map(re.escape, _SPELLINGS)))
    return list(filter(None, split(_outside_quotes(pattern, spelt, sql), ";")))


def split(sql: str, separator: str) -> Iterator[str]:
    """At a pattern, where that is outside all parentheses and quotes."""
    depth = start = 0
    for found in re.finditer(f"{_QUOTED}|[()]|({separator})", sql, re.DOTALL):
        depth += (found[0] == "(") - (found[0] == ")")
        if found[1] and not depth:
            yield sql[start : found.start()].strip()
            start = found.end()
    yield sql[start:].strip()


def clause(sql: str, word: str) -> tuple[str, str]:
    """What comes before the word, and what comes after it if it is there."""
    before, *after = split(sql, rf"(?<!DISTINCT)\s{word}\s")
    return before, f" {word} ".join(after)


def names(written: str) -> list[str]:
    """Those of a dotted name or of a list, without their quotes."""
    found = re.findall(_NAME, written)
    return [name[1:-1].replace("``", "`") if name[0] == "`" else name for name in found]


def is_table(sql: str) -> bool:
    return re.fullmatch(TABLE, sql) is not None


def key_of(table: str) -> str:
    *schema, name = names(table)
    return table_name(schema[0] if schema else None, name).lower()


def with_tables(query: str, rename: Callable[[str], str]) -> str:
    """Our SQL joins with JOIN and never with a comma, so a table follows FROM or JOIN."""
    pattern = rf"\bDISTINCT FROM\b|\b((?:FROM|JOIN)\s+)({TABLE})"
    return _outside_quotes(pattern, lambda m: m[1] + rename(m[2]) if m[1] else m[0], query)
