"""Whether a database's view has the model's query. Engines respell views, so the engine is asked.

DuckDB prints any query as it prints a view. PostgreSQL does so only for one that it stores, which
a reader cannot ask for, so there the two plans are compared.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product

from sqlglot import exp

from lineage.compiler.statements import Statements
from lineage.db import Engine
from lineage.graph.shown_sql import sql_text
from lineage.model import LineageError, Project, Table
from lineage.sql.explicit import explicit_query
from lineage.transpile import get_dialect

_NAME = re.compile(r"""'(?:[^']|'')*'|("(?:[^"]|"")*"|[\w$]+)(?=\.)""")
_NAMING = ("Alias", "CTE Name")


def spellings(table: Table, project: Project, engine: Engine) -> Iterator[str]:
    """Its query as another client would send it, and as `lineage run` would. Raises LineageError."""
    dialect = get_dialect(engine.dialect, project)
    with suppress(LineageError):
        yield dialect.sql(explicit_query(table, project), table)
    yield Statements(table, dialect).rows_sql


def has_same_query(
    model: tuple[Table, Project], held: tuple[Table, Project], text: str, engine: Engine
) -> bool:
    """`text` is the engine's own for the view that it holds. Raises LineageError if it cannot tell."""
    spell, unspelt = _WAYS[engine.dialect]
    ours, theirs = explicit_query(*model), explicit_query(*held)
    if unspelt and not _has_same_parts(ours, theirs, unspelt, engine):
        return False
    spelt: dict[str, str | LineageError] = {}
    written = (tree.sql(engine.dialect, comments=False) for tree in (model[0].query, ours) if tree)
    for pair in product(
        [*spellings(*model, engine), *(written if model[0].dialect == engine.dialect else ())],
        [text, *spellings(*held, engine)],
    ):
        for sql in pair:
            try:
                spelt[sql] = spelt.get(sql) or spell(sql, engine)
            except LineageError as error:
                spelt[sql] = error
        if isinstance(spelt[pair[0]], str) and spelt[pair[0]] == spelt[pair[1]]:
            return True
    if isinstance(error_of_view := spelt[text], LineageError):
        raise error_of_view
    return False


def _printed(query: str, engine: Engine) -> str:
    return str(engine.value("SELECT json_deserialize_sql(json_serialize_sql($1::text))", [query]))


def _planned(query: str, engine: Engine) -> str:
    """With numbers for aliases. The query is not run."""
    nodes = [engine.value(f"EXPLAIN (VERBOSE, COSTS OFF, FORMAT JSON) {query}")[0]["Plan"]]
    for node in nodes:
        nodes += node.get("Plans", ())
        node["Plans"] = len(node.get("Plans", ()))
        node["Subplan Name"] = node.get("Subplan Name", "").startswith("CTE")
    names = dict.fromkeys(node.pop(key) for node in nodes for key in _NAMING if key in node)
    numbers = {name: f"#{number}" for number, name in enumerate(names)}

    def numbered(value: object) -> object:
        if isinstance(value, str):
            return _NAME.sub(lambda name: numbers.get(name[0].strip('"'), name[0]), value)
        return list(map(numbered, value)) if isinstance(value, list) else value

    return json.dumps([{key: numbered(value) for key, value in node.items()} for node in nodes])


_WAYS: dict[str, tuple[Callable[[str, Engine], str], tuple[type[exp.Expr], ...]]] = {
    "duckdb": (_printed, ()),
    "postgres": (_planned, (exp.Limit, exp.Offset, exp.Fetch, exp.Window, exp.Values, exp.In)),
}
"""By engine: how it spells a query, and the parts which that leaves out."""


def _has_same_parts(
    ours: exp.Query, theirs: exp.Query, kinds: tuple[type[exp.Expr], ...], engine: Engine
) -> bool:
    def parts(query: exp.Query) -> set[tuple[str, ...]]:
        return {tuple(_leaves(node)) for node in query.find_all(*kinds)} - {()}

    def values(found: set[tuple[str, ...]]) -> set[tuple[str, ...]]:
        texts = (", ".join(f"CAST({leaf} AS text)" for leaf in part) for part in found)
        return {tuple(engine.value(f"SELECT ARRAY[{text}]")) for text in texts}

    first, second = parts(ours), parts(theirs)
    return first == second or values(first) == values(second)


def _leaves(part: exp.Expr) -> Iterator[str]:
    """Its constants, and as text its columns and the words of a frame."""
    inner = [part]
    if isinstance(part, exp.Window):
        inner = [node for node in part.iter_expressions() if node is not part.this]
    elif isinstance(part, exp.In):  # a plan leaves out what a hashed subquery is compared with
        inner = [part.this] * bool(part.args.get("query"))
    for node in (node for tree in inner for node in tree.dfs()):
        if isinstance(node, exp.Literal | exp.Boolean):
            while isinstance(node.parent, exp.Neg | exp.Interval | exp.Cast):
                node = node.parent
            yield node.sql("postgres")
        elif isinstance(node, exp.Column):
            yield exp.Literal.string(node.name).sql("postgres")
        elif isinstance(node, exp.WindowSpec):
            words = (str(word).upper() for word in node.args.values() if isinstance(word, str))
            yield exp.Literal.string(" ".join(words)).sql("postgres")


def differing_parts(table: Table, other: Table) -> str:
    """The expressions of its query with a constant or a name that the other query lacks."""
    kinds = (exp.Literal, exp.Column, exp.Table)
    known = {node.name for node in other.query.find_all(*kinds)} if other.query else set()
    parts = {}
    for node in table.query.find_all(*kinds, bfs=False) if table.query else ():
        if node.name not in known and not node.is_star:
            while node.parent and not isinstance(node.parent, exp.Query | exp.And):
                node = node.parent
            parts[sql_text(node, table)] = None
    return " | ".join(list(parts)[:3]) + (f" | and {len(parts) - 3:,} more" * (len(parts) > 3))
