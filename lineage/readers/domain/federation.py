"""A table whose `from` holds patterns: a UNION with one branch for each match."""

import fnmatch
import glob
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from sqlglot import exp

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    DataType,
    Diagnostics,
    LineageError,
    Location,
    Table,
    array_of,
    did_you_mean,
    fault,
    table_name,
)
from lineage.model.datatype import VARCHAR
from lineage.model.table import EQUAL_ROWS, MERGED, UNDECIDED
from lineage.readers.domain import sql_fragments
from lineage.readers.domain.column_definitions import (
    ColumnDefinition,
    ExpansionLimits,
    expand_macros,
)
from lineage.readers.domain.domain_keys import Fields
from lineage.readers.yaml import Value
from lineage.readers.yaml.key_schema import name_in
from lineage.sql.trees import cast, size

_SLOT = "{column_name}"
_CATALOG_NAMES = {
    "varchar": "character varying",
    "char": "character",
    "time": "time without time zone",
    "timetz": "time with time zone",
    "timestamp": "timestamp without time zone",
    "timestamptz": "timestamp with time zone",
}
"""Where information_schema names a type otherwise than the model does."""


@dataclass(slots=True)
class FederatedColumn:
    """How one column of a federation finds its value in each table."""

    column: Column
    at: Location
    candidates: tuple[str, ...] = ()
    arrays: tuple[tuple[str, ...], ...] = ()
    sql: exp.Expr | None = None
    optional: bool = False
    written_type: str = ""
    casts: Mapping[str, exp.Expr] = field(default_factory=dict)

    @property
    def size(self) -> int:
        """The nodes and array elements that it adds to each branch. Each counts as a character."""
        trees = filter(None, (self.sql, *self.casts.values()))
        return sum(map(size, trees)) + sum(map(len, self.arrays))


def read_picks(
    create: Fields,
    entries: list[ColumnDefinition],
    limits: ExpansionLimits,
    diagnostics: Diagnostics,
) -> list[FederatedColumn]:
    for key in ("select", "group by", "nullable group by"):
        if key in create:
            fix = "move it to a second table that reads this one"
            raise fault(f'a federation has no "{key}"', create[key].location, fix)
    picks = []
    for entry in (entry for entry in entries if not entry.column.generated):
        picks.append(FederatedColumn(entry.column, entry.column.location, sql=exp.Null()))
        with diagnostics.collecting():
            picks[-1] = _pick(entry, limits)
    return picks


def _pick(entry: ColumnDefinition, limits: ExpansionLimits) -> FederatedColumn:
    fields, column = entry.fields, entry.column
    sources = [] if entry.describes_only else fields.each("source")
    at = fields["source"].location if sources else column.location
    if entry.source:
        fix = "write candidate columns, or SQL in parentheses"
        raise fault("a federation cannot have this kind of source", at, fix)
    if len(sources) == 1 and sources[0].text().lstrip().startswith("("):
        sql = sql_fragments.expression(sources[0].sql(), sources[0].text_location)
        return FederatedColumn(column, at, sql=sql)
    for source in sources:
        if re.search(r"[(']|::|\|\|", source.text()):
            fix = "put SQL in parentheses, as the column's only source"
            raise fault(f'"{source.text().strip()}" is not a column\'s name', source.location, fix)
    plain = [name_in(source) for source in sources if "$" not in source.text()]
    casts = {name_in(key): _cast(value) for key, value in fields.pairs("cast")}
    return FederatedColumn(
        column,
        at,
        candidates=tuple(dict.fromkeys(plain)) if sources else (column.name,),
        arrays=tuple(expand_macros(s, fields, limits) for s in sources if "$" in s.text()),
        optional=fields.flag("optional"),
        written_type=fields.text("type").lower(),
        casts=casts if "type" in fields else {},
    )


def _cast(template: Value) -> exp.Expr:
    # A cast is a Python format string, in which a doubled brace is one brace.
    text = template.sql().replace("{{", "{").replace("}}", "}")
    return sql_fragments.expression(text, template.text_location, _SLOT)


def federate(
    name: str,
    create: Fields,
    picks: Sequence[FederatedColumn],
    tables: Sequence[Table],
    faults: Diagnostics,
) -> exp.Query:
    """The query of the table `name`."""
    at, columns = create["from"].location, []
    for pick in picks:
        try:
            values = _values(f"{name}.{pick.column.name}", pick, tables)
        except LineageError as error:
            faults.add(*error.diagnostics)
            values = [_null(pick, tables) for _ in tables]
        columns.append(
            [sql_fragments.output(v, pick.column.name, pick.column.location) for v in values]
        )
    branches: list[exp.Query] = [
        exp.Select(
            expressions=outputs,
            from_=exp.From(this=sql_fragments.table(table.schema or "public", table.relation, at)),
        )
        for table, *outputs in zip(tables, *columns, strict=True)
    ]
    is_decided = "distinct" in create
    merges = create.flag("distinct") if is_decided else len(branches) > 1
    query = reduce(lambda a, b: exp.Union(this=a, expression=b, distinct=merges), branches)
    if merges:
        query.meta[EQUAL_ROWS] = MERGED if is_decided else UNDECIDED
        if isinstance(query, exp.Select):
            query.set("distinct", exp.Distinct())
    return query


def _values(name: str, pick: FederatedColumn, tables: Sequence[Table]) -> list[exp.Expr]:
    """One column's expression in each branch."""
    tables = [_with_candidate(pick, table) for table in tables]
    values = [_value(name, pick, table) for table in tables]
    lacking = [table for table, value in zip(tables, values, strict=True) if value is None]
    if lacking and not pick.optional:
        raise _no_candidate(name, pick, lacking)
    null = _null(pick, tables) if lacking else exp.Null()
    return [value or null.copy() for value in values]


def _with_candidate(pick: FederatedColumn, table: Table) -> Table:
    """A faulty table may have any column, so it is taken to have the first that is asked for."""
    if UNKNOWN_COLUMNS not in table.by_name or _found(pick, table):
        return table
    names = pick.candidates[:1] or next(iter(pick.arrays), ())
    assumed = (Column(name, table.location, pick.column.declared_type) for name in names)
    return replace(table, columns=(*table.columns, *assumed))


def _value(name: str, pick: FederatedColumn, table: Table) -> exp.Expr | None:
    if pick.sql:
        return pick.sql.copy()
    found = _found(pick, table)
    if len(found) > 1:
        raise fault(
            f"{name} has more than one candidate in {table.name}: "
            + " and ".join(names[0] for names in found),
            pick.at,
            "keep one of them, or choose between them with SQL in parentheses",
        )
    if not found:
        return None
    if found[0] in pick.arrays:
        return exp.Array(expressions=[sql_fragments.column(part, pick.at) for part in found[0]])
    return _converted(name, pick, table, table.by_name[found[0][0]])


def _found(pick: FederatedColumn, table: Table) -> list[tuple[str, ...]]:
    """The table's complete macro candidates, or else its plain ones."""
    arrays = [names for names in pick.arrays if all(name in table.by_name for name in names)]
    return arrays or [(name,) for name in pick.candidates if name in table.by_name]


def _converted(name: str, pick: FederatedColumn, table: Table, source: Column) -> exp.Expr:
    value: exp.Expr = sql_fragments.column(source.name, pick.at)
    datatype = source.stored_type or source.type or DataType("unknown")
    type_name = _CATALOG_NAMES.get(datatype.name, datatype.name)
    if not pick.casts or type_name == pick.written_type:
        return value
    template = pick.casts.get(type_name) or pick.casts.get("*")
    if not template:
        raise fault(
            f"{name} has no cast from {type_name}, the type of {table.name}.{source.name}",
            pick.at,
            f'add "{type_name}" or "*" to its "cast"',
        )
    if datatype.is_text:
        value = exp.Nullif(this=exp.Trim(this=value), expression=exp.Literal.string(""))
    return sql_fragments.fill(template.copy(), _SLOT, value)


def _null(pick: FederatedColumn, tables: Sequence[Table]) -> exp.Expr:
    """Typed as the other branches are, since PostgreSQL takes a union of two NULLs for text."""
    datatype = pick.column.declared_type
    for table in () if datatype else tables:
        if found := _found(pick, table):
            source = table.by_name[found[0][0]]
            datatype = source.stored_type or source.type
            if found[0] in pick.arrays:
                datatype = array_of(datatype)
            break
    return cast(exp.Null(), datatype or VARCHAR)


def _no_candidate(name: str, pick: FederatedColumn, lacking: Sequence[Table]) -> LineageError:
    first = lacking[0]
    wanted = [
        *pick.candidates,
        *(next(part for part in names if part not in first.by_name) for names in pick.arrays),
    ]
    others = f" and {len(lacking) - 1} more" if len(lacking) > 1 else ""
    nearest = did_you_mean(wanted[0], first.by_name)
    return fault(
        f"{name} finds no column {' or '.join(wanted)} in {first.name}{others}",
        pick.at,
        f'{nearest} Otherwise add its name there to "source", or set "optional: true"'
        if nearest
        else 'add its name there to "source", or set "optional: true"',
    )


def holds_default(pick: FederatedColumn, tables: Sequence[Table]) -> bool:
    """Whether a stored table fills this column itself, as it does `quality`."""
    named_only = pick.candidates == (pick.column.name,) and not pick.arrays
    return bool(pick.column.default) and named_only and not any(_found(pick, t) for t in tables)


def is_federation(create: Fields) -> bool:
    if "from" not in create:
        return False
    return create["from"].tag == "seq" or bool(re.fullmatch(r"[^\s(]*\*\S*", create.text("from")))


def matching_tables(
    create: Fields, schema: str | None, names: Collection[str], diagnostics: Diagnostics
) -> list[str]:
    """Those of `names` that `from` matches and `exclude` does not, in alphabetical order."""
    patterns = {pattern: _matches(pattern, schema, names) for pattern in create.each("from")}
    matches = {name for found in patterns.values() for name in found}
    for pattern in create.each("exclude"):
        matches -= set(_matches(pattern, "*", matches)) | set(_matches(pattern, None, matches))
    if not matches:
        written = ", ".join(pattern.text() for pattern in patterns)
        fix = did_you_mean(written, names, "correct the patterns, or add the tables' model with -m")
        if any(patterns.values()):
            fix = '"exclude" leaves out every match; shorten it'
        raise fault(f'no table matches "{written}"', create["from"].location, fix)
    for pattern, found in patterns.items():
        if not found and "*" not in pattern.text():
            fix = did_you_mean(
                pattern.text(),
                names,
                "add its model with -m, or end the name with * if it may be missing",
            )
            diagnostics.warn(f'no table is named "{pattern.text()}"', pattern.location, fix)
    return sorted(matches)


def _matches(pattern: Value, own_schema: str | None, names: Collection[str]) -> list[str]:
    """A pattern without a schema looks in the domain's, then the default one, then all others."""
    schema, relation = sql_fragments.schema_and_relation(name_in(pattern))
    for place in [schema] if schema else [own_schema, None, "*"]:
        whole = table_name(place, relation)
        escaped = "*".join(map(glob.escape, whole.split("*")))
        match = re.compile(fnmatch.translate(escaped), re.IGNORECASE).match
        if found := [name for name in names if match(name) and ("." in name) == ("." in whole)]:
            return found
    return []
