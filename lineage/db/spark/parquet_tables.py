"""The warehouse's tables and the temporary ones, as one session reads and writes them."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pyspark.sql import DataFrame, types
from sqlglot import Dialect
from sqlglot.tokenizer_core import Token, TokenType

from lineage.db import change_statements
from lineage.db.engine import EngineError
from lineage.db.spark.session import Cluster
from lineage.db.spark.warehouse import SHARE_IT, Field, Stored, Warehouse
from lineage.model import table_name
from lineage.transpile.spark_dialect import quoted_name, text_literal


class Tables:
    """Each is a view of the session alone, so other users of the cluster see nothing of a run."""

    def __init__(self, cluster: Cluster, warehouse: Warehouse) -> None:
        self._cluster, self._warehouse = cluster, warehouse
        self.stored = warehouse.tables
        self.temporary: dict[str, list[Field]] = {}
        self._shown: dict[str, Stored] = {}

    def query(self, sql: str) -> DataFrame:
        return self._cluster.session.sql(with_tables(sql, self._view))

    def columns(self, key: str) -> list[Field]:
        if key not in self.temporary and key not in self.stored:
            raise EngineError(f"the warehouse has no table {key}")
        return self.temporary.get(key) or self.stored[key].columns

    def is_empty(self, key: str) -> bool:
        """As far as is known without a job."""
        return key not in self.temporary and not self.stored[key].rows

    def hold(self, key: str, rows: DataFrame) -> None:
        """Compute the rows, and keep them on the executors as a temporary table."""
        self.temporary[key] = fields(rows)
        rows.localCheckpoint().createOrReplaceTempView(quoted_name(key))

    def drop(self, key: str) -> None:
        self.columns(key)
        if self.temporary.pop(key, None) is None:
            del self.stored[key]
        else:
            self._cluster.session.catalog.dropTempView(key)

    def write(self, key: str, rows: DataFrame, given: Sequence[str] = (), *, append: bool) -> None:
        """Store rows beside the table's own or in their place. They have all columns or `given`."""
        given = given or [field.name for field in self.columns(key)]
        places = {name.lower(): f"c{at}" for at, name in enumerate(given)}
        values = [_value(key, field, places.get(field.name.lower())) for field in self.columns(key)]
        rows = rows.toDF(*places.values()).selectExpr(*values)
        if key in self.temporary:
            if append:
                rows = rows.union(self._cluster.session.table(quoted_name(key)))
            self.hold(key, rows)
            return
        part, before = self._warehouse.new_part(key), self.stored[key]
        rows.write.parquet(f"file:{self._warehouse.folder / part}")
        if not (self._warehouse.folder / part).is_dir():
            raise EngineError(f"what Spark wrote is not in {self._warehouse.folder}", SHARE_IT)
        count = self._warehouse.count(part)
        kept = before if append else replace(before, parts=[], rows=0)
        self.stored[key] = replace(
            kept, parts=kept.parts + [part] * bool(count), rows=kept.rows + count
        )
        self.require_unique(key)

    def require_unique(self, key: str) -> None:
        stored = self.stored[key]
        for index, names in stored.unique.items() if stored.rows > 1 else ():
            listed = ", ".join(map(quoted_name, names))
            repeated = self._frame(stored).selectExpr(*map(quoted_name, names)).dropna()
            repeated = repeated.groupBy(*map(quoted_name, names)).agg({"*": "count"})
            for *values, _ in repeated.where("`count(1)` > 1").head(1):
                shown = ", ".join(map(str, values))
                raise EngineError(
                    f"the unique index {index} has ({listed.replace('`', '')}) = ({shown}) twice"
                )

    def read(self, folders: Sequence[Path], schema: str | None = None) -> DataFrame:
        reader = self._cluster.session.read
        paths = ("file:" + re.sub(r"[][{}*?\\]", r"\\\g<0>", str(folder)) for folder in folders)
        return (reader.schema(schema) if schema else reader).parquet(*paths)

    def _view(self, key: str) -> str | None:
        if key in self.temporary or key not in self.stored:
            return None
        if self._shown.get(key) is not self.stored[key]:
            self._frame(self.stored[key]).createOrReplaceTempView(quoted_name(key))
            self._shown[key] = self.stored[key]
        return quoted_name(key)

    def _frame(self, stored: Stored) -> DataFrame:
        if not stored.parts:
            nothing = ", ".join(
                _value("", field._replace(required=False), None) for field in stored.columns
            )
            return self._cluster.session.sql(f"SELECT {nothing} LIMIT 0")
        schema = ", ".join(f"{quoted_name(field.name)} {field.type}" for field in stored.columns)
        return self.read([self._warehouse.folder / part for part in stored.parts], schema)


def fields(rows: DataFrame) -> list[Field]:
    return [Field(field.name, _type_sql(field.dataType)) for field in rows.schema]


def _type_sql(kind: types.DataType) -> str:
    """The type as the warehouse stores it.

    >>> _type_sql(types.StructType().add("timestamp", "timestamp").add("avoid", "void"))
    'struct<timestamp:timestamp_ltz,avoid:string>'
    """
    match kind:
        case types.NullType():
            return "string"
        case types.TimestampType():  # a plain `timestamp` would be read back as one without a zone
            return "timestamp_ltz"
        case types.ArrayType():
            return f"array<{_type_sql(kind.elementType)}>"
        case types.MapType():
            return f"map<{_type_sql(kind.keyType)},{_type_sql(kind.valueType)}>"
        case types.StructType():
            return f"struct<{','.join(f'{one.name}:{_type_sql(one.dataType)}' for one in kind)}>"
    return kind.simpleString()


def _value(table: str, field: Field, source: str | None) -> str:
    value = f"CAST({source or 'NULL'} AS {field.type})"
    if field.required:
        message = f"NOT NULL constraint failed: {table}.{field.name}"
        value = f"coalesce({value}, raise_error({text_literal(message)}))"
    return f"{value} AS {quoted_name(field.name)}"


_ALIAS, _PLACE = "_lineage_changed", "_lineage_place"


def apply(tables: Tables, change: change_statements.Change) -> None:
    """Raises EngineError, or one of Spark's exceptions."""
    match change:
        case change_statements.CreateTable():
            columns = [Field(_bare(c.name), c.type, c.required) for c in change.columns]
            tables.stored.setdefault(key_of(change.table), Stored(columns))
        case change_statements.CreateAs():
            _create_as(tables, change)
        case change_statements.SetNotNull():
            _require(tables, key_of(change.table), _bare(change.column))
        case change_statements.CreateIndex(unique=True):
            _index(tables, change)
        case change_statements.Insert():
            given = list(map(_bare, change.columns))
            tables.write(key_of(change.table), tables.query(change.query), given, append=True)
        case change_statements.Update():
            _update(tables, change)
        case change_statements.Delete():
            if not tables.is_empty(key := key_of(change.table)):
                tables.write(key, tables.query(_others(change)), append=False)
        case change_statements.Truncate():
            key = key_of(change.table)
            tables.stored[key] = replace(tables.stored[key], parts=[], rows=0)
        case change_statements.Drop(kind="index"):
            _drop_index(tables, change.name)
        case change_statements.Drop():
            tables.drop(key_of(change.name))
        case str():
            raise EngineError(f"a Spark warehouse cannot run {' '.join(change.split()[:3])}")
        case change_statements.Analyze() | change_statements.CreateIndex():
            pass  # they only make a database faster


def _bare(name: str) -> str:
    return parts_of(name)[0]


def _create_as(tables: Tables, change: change_statements.CreateAs) -> None:
    key, rows = key_of(change.table), tables.query(change.query)
    if change.temporary:
        tables.hold(key, rows)
    else:
        tables.stored[key] = Stored(fields(rows))
        tables.write(key, rows, append=False)


def _require(tables: Tables, key: str, name: str) -> None:
    stored = tables.stored[key]
    columns = [f._replace(required=f.required or f.name == name) for f in stored.columns]
    tables.stored[key] = replace(stored, columns=columns)


def _others(change: change_statements.Update | change_statements.Delete) -> str:
    """A query for the rows that the change leaves alone."""
    alias, beside, where = change.alias or _ALIAS, change.beside, change.where
    test = f"LEFT ANTI JOIN {beside} ON {where}" if beside else f"WHERE ({where}) IS NOT TRUE"
    return f"SELECT {alias}.* FROM {change.table} AS {alias} {test}"


def _update(tables: Tables, change: change_statements.Update) -> None:
    key, alias = key_of(change.table), change.alias or _ALIAS
    if tables.is_empty(key):
        return
    new = {_bare(name): value for name, value in change.values.items()}
    values = ", ".join(
        f"CAST({new.get(f.name) or f'{alias}.{quoted_name(f.name)}'} AS {f.type}) AS c{at}"
        for at, f in enumerate(tables.columns(key))
    )
    if change.beside:  # a row that matches several is changed once
        numbered = f"(SELECT *, monotonically_increasing_id() AS {_PLACE} FROM {change.table})"
        matched = f"{numbered} AS {alias} JOIN {change.beside} ON {change.where}"
        changed = tables.query(f"SELECT {values}, {_PLACE} FROM {matched}")
        changed = changed.dropDuplicates([_PLACE]).drop(_PLACE)
    else:
        matched = f"{change.table} AS {alias} WHERE {change.where}"
        changed = tables.query(f"SELECT {values} FROM {matched}")
    tables.write(key, changed.union(tables.query(_others(change))), append=False)


def _index(tables: Tables, change: change_statements.CreateIndex) -> None:
    stored = tables.stored[key := key_of(change.table)]
    unique = {**stored.unique, _bare(change.name): list(map(_bare, change.columns))}
    tables.stored[key] = replace(stored, unique=unique)
    tables.require_unique(key)


def _drop_index(tables: Tables, index: str) -> None:
    *schema, name = parts_of(index)
    for key, stored in tables.stored.items():
        if name in stored.unique and key.rpartition(".")[0] == "".join(schema).lower():
            others = {other: columns for other, columns in stored.unique.items() if other != name}
            tables.stored[key] = replace(stored, unique=others)


_SPARK = Dialect.get_or_raise("spark")
_OTHER_CLAUSES = frozenset(
    TokenType[word]
    for word in ("WITH", "VALUES", "WHERE", "GROUP_BY", "HAVING", "WINDOW", "ORDER_BY", "LIMIT")
)
_NOT_NAMES = _OTHER_CLAUSES | {TokenType.SELECT, TokenType.LATERAL, TokenType.L_PAREN}


def parts_of(written: str) -> list[str]:
    """Those of a dotted name, without their quotes."""
    # At the very start, a word such as `call` would be a command that swallows the rest.
    return [token.text for token in _SPARK.tokenize(f"({written})")[1:-1:2]]


def key_of(table: str) -> str:
    """The name under which the warehouse has a table."""
    return _key(parts_of(table))


def with_tables(query: str, view_of: Callable[[str], str | None]) -> str:
    """The query with each table's view in the place of its name, if `view_of` its key has one.

    >>> with_tables("SELECT extract(DAY FROM a.b) FROM a.b AS a, `C d`", lambda key: f"<{key}>")
    'SELECT extract(DAY FROM a.b) FROM <a.b> AS a, <c d>'
    """
    pieces, done = list[str](), 0
    for name in _table_names(_SPARK.tokenize(query)):
        if view := view_of(_key([token.text for token in name[::2]])):
            pieces += query[done : name[0].start], view
            done = name[-1].end + 1
    return "".join((*pieces, query[done:]))


def _key(parts: Sequence[str]) -> str:
    *schema, name = parts
    return table_name(schema[0] if schema else None, name).lower()


def _table_names(tokens: Sequence[Token]) -> Iterator[Sequence[Token]]:
    """Where a FROM item starts: after FROM, JOIN, or a comma or a parenthesis of that clause."""
    kinds = [*(token.token_type for token in tokens), None]
    clauses: list[TokenType | None] = [None]  # the current one, for each open parenthesis
    starts_item = False
    for at, kind in enumerate(kinds[:-1]):
        if kinds[at - 1] in (TokenType.DOT, TokenType.ALIAS) and kind != TokenType.L_PAREN:
            continue  # a name, even if it is spelt like a keyword
        if starts_item and kind not in _NOT_NAMES:
            end = at + 3 if kinds[at + 1] == TokenType.DOT else at + 1
            if kinds[end] != TokenType.L_PAREN:
                yield tokens[at:end]
        is_in_from = clauses[-1] == TokenType.FROM
        if kind in (TokenType.L_PAREN, TokenType.L_BRACKET):
            clauses.append(TokenType.FROM if starts_item else None)
            continue
        starts_item = is_in_from and kind in (TokenType.JOIN, TokenType.COMMA)
        if kind in (TokenType.R_PAREN, TokenType.R_BRACKET):
            clauses.pop()
        elif kind == TokenType.SELECT or (is_in_from and kind in _OTHER_CLAUSES):
            clauses[-1] = kind
        elif kind == TokenType.FROM and clauses[-1] == TokenType.SELECT:
            starts_item = kinds[at - 1] != TokenType.DISTINCT
            clauses[-1] = kind if starts_item else TokenType.SELECT
