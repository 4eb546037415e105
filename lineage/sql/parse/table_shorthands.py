"""Other engines' ways to name rows in FROM, rewritten as tables and subqueries."""

import re
from collections.abc import Callable
from contextlib import suppress
from itertools import islice

from sqlglot import exp
from sqlglot.errors import SqlglotError

from lineage.model import UNKNOWN_COLUMNS
from lineage.sql.dialects import traits_of
from lineage.sql.names import NAMES_FILE, fold_name, table_references, written_parts
from lineage.sql.trees import call, column, identifier, literal, select_from

_FILE_READERS = (exp.ReadCSV, exp.ReadParquet)
_FILE_READER_PREFIXES = ("read_", "parquet_scan", "delta_scan", "iceberg_scan")
_WINDOW = ("window_start", "window_end")
_ADDED_COLUMNS = {
    "table_changes": ("_change_type", "_commit_version", "_commit_timestamp"),
    **dict.fromkeys(("appends", "changes"), ("_change_type", "_change_timestamp")),
    **dict.fromkeys(("hop", "tumble"), _WINDOW),
    **dict.fromkeys(("gap_fill", "view"), ()),
}
"""Table functions that give the rows of their first argument, with these further columns."""
_ON_THIS_CLUSTER = ("cluster", "clusterallreplicas")


def table_source(node: exp.Table, dialect: str) -> None:
    traits, inner = traits_of(dialect), node.this
    node.set("indexed", None)
    if path := _file_of(inner, dialect):
        node.set("this", exp.to_identifier(path, quoted=True))
        node.meta[NAMES_FILE] = True
        if traits.pipelines and (names := _schema_of_files(inner, dialect)):
            files = exp.Table(this=node.this)
            files.meta[NAMES_FILE] = True
            _replace(node, select_from(files, list(map(column, names))), "files")
    elif traits.unnest == "element" and node.db and _starts_with_alias(node):
        _as_unnest(node, dialect)
    elif isinstance(inner, exp.Dot) and isinstance(inner.expression, exp.Identifier):
        if traits.remote_tables == "four_parts":
            _put_on_server(node, [part.name for part in node.parts])
    elif isinstance(inner, exp.Func):
        _rows_of_call(node, inner, dialect)
    elif traits.pipelines and node.db == "live":
        node.set("db", None)
    elif node.name == traits.one_row_table and node.db in ("", "sys"):
        _replace(node, exp.select(exp.alias_(literal("X"), "dummy")), node.name)
    elif traits.remote_tables == "link" and "@" in node.name and not node.alias:
        node.set("alias", exp.TableAlias(this=identifier(node.name.partition("@")[0])))


def _replace(node: exp.Expr, query: exp.Query, name: str) -> None:
    """Put a subquery in the place of an item of FROM."""
    kept = {key: node.args.get(key) for key in ("alias", "joins", "pivots")}
    kept["alias"] = kept["alias"] or exp.TableAlias(this=identifier(name))
    node.replace(exp.Subquery(this=query, **kept))


def _put_on_server(node: exp.Table, parts: list[str]) -> None:
    """A server is part of the schema's name, so that no local table is taken for its table."""
    node.set("this", identifier(parts[-1]))
    node.set("db", identifier(".".join(filter(None, parts[:-1]))))
    node.set("catalog", None)


def _rows_of_call(node: exp.Table, function: exp.Expr, dialect: str) -> None:
    name = function.name.lower() if isinstance(function, exp.Anonymous) else ""
    arguments = function.expressions
    if isinstance(function, exp.Predict):
        rows = _rows_in(function.expression, dialect)
        predicted = call("predict", exp.Star())
        outputs = [exp.Star(), exp.Alias(this=predicted, alias=identifier(UNKNOWN_COLUMNS))]
        _replace(node, select_from(rows or function.expression, outputs), "predict")
    elif name in traits_of(dialect).server_readers and arguments[1:]:
        if table := named_table(arguments[1:3], dialect):
            if name not in _ON_THIS_CLUSTER:
                host = arguments[0].name.rpartition("@")[2]
                _put_on_server(table, [host, *(part.name for part in table.parts)])
            _replace(node, select_from(table), table.name)
    elif name in _ADDED_COLUMNS and arguments and not node.db:
        rows = _rows_in(arguments[0], dialect)
        if isinstance(rows, exp.Table) or (rows and name != "table_changes"):
            is_window = _ADDED_COLUMNS[name] is _WINDOW and arguments[1:]
            time = (
                [exp.Column(this=written_parts(arguments[1].name, dialect)[-1])]
                if is_window
                else []
            )
            added = [
                exp.Alias(this=call(name, *(one.copy() for one in time)), alias=identifier(label))
                for label in _ADDED_COLUMNS[name]
            ]
            _replace(node, select_from(rows, [exp.Star(), *added]), name)


def _rows_in(argument: exp.Expr, dialect: str) -> exp.Expr | None:
    if isinstance(argument, exp.TableArgument):
        return argument.this  # type: ignore[no-any-return]
    if isinstance(argument, exp.Query):
        return argument if isinstance(argument, exp.Subquery) else argument.subquery()
    return named_table([argument], dialect) if argument.is_string else None


def named_table(arguments: list[exp.Expr], dialect: str) -> exp.Table | None:
    """The table that a function is given as `'db.t'`, `db.t`, `db, t` or `currentDatabase(), t`."""
    parts: list[exp.Expr] = []
    for one in arguments:
        if not parts[1:] and (one.is_string or isinstance(one, exp.Column)):
            parts += one.parts if isinstance(one, exp.Column) else written_parts(one.name, dialect)
    keys = zip(("this", "db", "catalog"), reversed(parts), strict=False)
    return exp.Table(**{key: part.copy() for key, part in keys if part.name}) if parts else None


def unwrap(node: exp.Final | exp.Stream, dialect: str) -> None:
    """`t FINAL` and `STREAM(t)` give the rows of t."""
    inner = node.this
    if isinstance(inner, exp.Subquery) and isinstance(inner.this, exp.Table):
        inner.this.set("alias", inner.args.get("alias") or inner.this.args.get("alias"))
        inner = inner.this
    node.replace(inner)


def remote_query(node: exp.Table, parse: Callable[[str], exp.Query], dialect: str) -> None:
    """Follow the text of `OPENQUERY(server, '...')` or of `EXTERNAL_QUERY('server', '...')`."""
    function = node.this
    name = function.name.lower() if isinstance(function, exp.Anonymous) else ""
    if name in ("external_query", "openquery", "openrowset") and function.expressions[1:]:
        server, text = function.expressions[0].name, function.expressions[1]
        if name == "openrowset":  # a provider, a connection string, and a query or a table
            host = re.search(r"(?i)\b(?:server|data source|database)=([^;]+)", text.name)
            server, text = host[1] if host else server, function.expressions[-1]
        query = parse(text.name if text.is_string else f"SELECT * FROM {text.sql(dialect)}")
        for table in list(table_references(query, dialect)):
            _put_on_server(table, [server, *(part.name for part in table.parts)])
        _replace(node, query, name)


def _file_of(function: exp.Expr | None, dialect: str) -> str | None:
    """A file, a stage or a name that only a run can tell is an external table, named as written."""
    if isinstance(function, exp.Var) or (isinstance(function, exp.Literal) and function.is_string):
        return function.name
    if isinstance(function, exp.DynamicIdentifier):
        return function.sql("snowflake")
    name = function.name.lower() if isinstance(function, exp.Anonymous) else ""
    is_reader = name.startswith(_FILE_READER_PREFIXES) or name in traits_of(dialect).file_readers
    if function and (is_reader or isinstance(function, _FILE_READERS)):
        first = next(islice(function.iter_expressions(), name.endswith("cluster"), None), None)
        paths = first.expressions if isinstance(first, exp.Array) else [first]
        if all(path and path.is_string for path in paths):
            return ", ".join(path.name for path in paths if path)
    return None


def _schema_of_files(function: exp.Expr, dialect: str) -> list[str]:
    """The columns of `read_files(..., schema => 'a INT, b STRING')`."""
    for option in function.find_all(exp.Kwarg):
        if option.this.name.lower() == "schema" and option.expression.is_string:
            with suppress(SqlglotError):
                fields = exp.DataType.build(
                    f"STRUCT<{option.expression.name}>", dialect
                ).expressions
                return [field.name.lower() for field in fields]
    return []


def _starts_with_alias(node: exp.Table) -> bool:
    first, select = node.parts[0].name.lower(), node.parent_select
    while select:
        if first in map(str.lower, names_in_from(select, node)):
            return True
        select = select.parent_select
    return False


def names_in_from(select: exp.Expr, without: exp.Expr | None = None) -> list[str]:
    clauses = [select.args.get("from_"), *(select.args.get("joins") or [])]
    items = [clause.this for clause in clauses if clause]
    for item in items:
        items += [join.this for join in item.args.get("joins") or []]
        is_bracketed = isinstance(item, exp.Subquery) and isinstance(item.this, exp.Table)
        items += [item.this] if is_bracketed else []
    items = [
        item.this if isinstance(item, exp.AtIndex) else item
        for item in items
        if item is not without
    ]
    return [name for item in items for name in item.alias_column_names or [item.alias_or_name]]


def _as_unnest(node: exp.Table, dialect: str) -> None:
    """In BigQuery and Redshift, `FROM t.tags` unnests the array of an earlier table."""
    names = [fold_name(part.name, bool(part.args.get("quoted")), dialect) for part in node.parts]
    first, second, *rest = map(identifier, names)
    array: exp.Expr = exp.Column(this=second, table=first)
    for part in rest:
        array = exp.Dot(this=array, expression=part)
    alias = exp.TableAlias(columns=[identifier(node.alias or names[-1])])
    node.replace(exp.Unnest(expressions=[array], alias=alias))


def unnest_with_place(node: exp.AtIndex, dialect: str) -> None:
    """Redshift's `t.tags AS tag AT place`, and its `UNPIVOT t.facts AS value AT key`."""
    alias = exp.TableAlias(columns=[identifier(node.this.alias)])
    rows = exp.Unnest(expressions=[node.this.unalias()], alias=alias, offset=node.expression)
    if isinstance(node.parent, exp.Pivot):
        node.parent.replace(rows)
        node.parent.set("this", None)
    else:
        node.replace(rows)
