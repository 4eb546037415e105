"""Whether a database's view has the model's query. Engines respell views, so the engine is asked.

DuckDB prints any query as it prints a view. PostgreSQL does so only for one that it stores, which
a reader cannot ask for, so there the two plans are compared.
"""

import json
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import chain, takewhile
from operator import attrgetter
from pathlib import Path

from sqlglot import exp

from lineage.compiler.statements import Statements
from lineage.compiler.table_fingerprints import table_parts
from lineage.db import Engine
from lineage.graph.shown_sql import sql_text
from lineage.model import LineageError, Location, Project, Table, fault
from lineage.sql.dialects import traits_of
from lineage.sql.explicit import explicit_query
from lineage.sql.parse.parser import tokenize
from lineage.sql.parse.tokens import name_in, word_of
from lineage.sql.trees import stored
from lineage.transpile import get_dialect

Defined = tuple[Table, Project]
_Kinds = tuple[type[exp.Expr], ...]
_NAME = re.compile(r"""'(?:[^']|'')*'|("(?:[^"]|"")*"|[\w$]+)(?=\.)""")
_RUN_TIME = re.compile(r"'\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d\.\d{6}[^']*'")
"""As dbt writes `run_started_at`, anew each time that it compiles."""
_CONSTANT = re.compile(r"'[^']*'|\b\d[\d.]*")
_OF_PARSERS = {"'t'", "'f'", "'filter'", "'result'"}
_tokens = lru_cache(maxsize=8)(tokenize)
_NAMING = ("Alias", "CTE Name")


def spellings(table: Table, project: Project, engine: Engine) -> Iterator[str]:
    """Its query as another client would send it, and as `lineage run` would."""
    dialect, explicit = get_dialect(engine.dialect, project), explicit_query(table, project)
    yield from _as_written(table, project)
    if table.query and table.dialect == engine.dialect:
        yield from (tree.sql(engine.dialect, comments=False) for tree in (explicit, table.query))
    with suppress(LineageError):
        yield dialect.sql(explicit, table)
        if traits_of(table.dialect).native:
            yield Statements(table, dialect).rows_sql


def _as_written(table: Table, project: Project) -> Iterator[str]:
    """The text in its file, since an engine's tree for ours may differ in small ways."""
    text = project.texts.get(table.location.file, "")
    with suppress(LineageError, ValueError):
        tokens = _tokens(text, Location(table.location.file, 1), table.dialect)
        first = 0 if table.dbt else bisect_left(tokens, table.location.line, key=attrgetter("line"))
        tokens = list(takewhile(lambda token: word_of(token) != ";", tokens[first:]))
        start = 0 if table.dbt else list(map(word_of, tokens)).index("AS") + 1
        names = (name_in(token, table.dialect) for token in tokens[:start])
        is_its_own = (table.dbt or table.relation in names) and not table.fixed_columns
        if is_its_own and tokens[start:] and not table.search_path:
            yield text[tokens[start].start : tokens[-1].end + 1]


def has_same_query(model: Defined, held: Defined, text: str, engine: Engine) -> bool:
    """`text` is the engine's own for the view. Raises LineageError if the engine cannot tell."""
    if table_parts(*model)[:2] == table_parts(*held)[:2]:
        return True
    ask, unspelt = (_printed, ()) if engine.respells_views else (_planned, _NOT_IN_PLANS)
    names = [[name.lower() for name in table.outputs] for table, _ in (model, held)]
    if names[0] != names[1] and sorted(names[0]) == sorted(names[1]):
        return False

    def spell(query: str) -> str:
        return ask(_RUN_TIME.sub("'2000-01-01'", query) if model[0].dbt else query, engine)

    # Its text spells out implicit casts, which a plan of the view itself does not show.
    itself = exp.select("*").from_(stored(held[0])).sql(engine.dialect)
    known, others, first = {(own := spell(text))}, chain([itself], spellings(*held, engine)), ""
    refusal = fault("its query cannot be written for this engine")
    for query in spellings(*model, engine):
        try:
            ours = spell(query)
        except LineageError as error:
            refusal = error
            continue
        first = first or ours
        while ours not in known and (other := next(others, None)):
            with suppress(LineageError):
                known.add(spell(other))
        if ours in known or (engine.respells_views and spell(ours) == own):  # printed twice too
            return not unspelt or _has_same_parts((model, held), unspelt, engine)
    if not first:
        raise refusal
    if engine.respells_views and _is_of_another_version(engine):
        constants = [set(_CONSTANT.findall(one.lower())) - _OF_PARSERS for one in (first, own)]
        if constants[0] == constants[1]:
            raise fault("another version of DuckDB has spelt its query")
    return False


def _printed(query: str, engine: Engine) -> str:
    """Without the names of the file and of its default schema, which a view may lose."""
    printed = engine.value("SELECT json_deserialize_sql(json_serialize_sql($1::text))", [query])
    places = rf"""('[^']*')|(?<![\w."])"?(?:{re.escape(engine.own_name)}"?\.(?=[^ .]+\.)|main\.)"""
    for _ in ("file", "schema"):
        printed = re.sub(places, r"\1", printed)
    return str(printed)


def _is_of_another_version(engine: Engine) -> bool:
    """A DuckDB file's header names the version that made it, whose parser made its views."""
    with Path(engine.label).expanduser().open("rb") as file:
        return f"v{engine.version}".encode() not in file.read(128)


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


_NOT_IN_PLANS = (exp.Limit, exp.Offset, exp.Fetch, exp.Window, exp.Values, exp.In)
"""The parts of a query whose values EXPLAIN leaves out."""


def _has_same_parts(sides: Iterable[Defined], kinds: _Kinds, engine: Engine) -> bool:
    def values(parts: set[tuple[str, ...]]) -> set[tuple[str, ...]]:
        texts = (", ".join(f"CAST({leaf} AS text)" for leaf in part) for part in parts if part)
        return {tuple(engine.value(f"SELECT ARRAY[{text}]")) for text in texts}

    ours, theirs = (
        {tuple(_leaves(node)) for node in explicit_query(*side).find_all(*kinds)} for side in sides
    )
    return ours == theirs or values(ours) == values(theirs)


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
    parts: dict[str, None] = {}
    node: exp.Expr
    for node in table.query.find_all(*kinds, bfs=False) if table.query else ():
        if node.name not in known and not node.is_star:
            while node.parent and not isinstance(node.parent, exp.Query | exp.And):
                node = node.parent
            parts[sql_text(node, table)] = None
    more = [f"and {len(parts) - 3:,} more"] if len(parts) > 3 else []
    return " | ".join([*list(parts)[:3], *more])
