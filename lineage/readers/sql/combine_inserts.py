"""The inserts into one table, as one query."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sqlglot import exp

from lineage.model import UNKNOWN_COLUMNS, Column, DataType, did_you_mean, fault
from lineage.readers.sql.script_table import Write
from lineage.sql import trees
from lineage.sql.dialects import Traits
from lineage.sql.names import call_name
from lineage.sql.trees import identifier, union_all


def combine(
    columns: Sequence[Column], listed: list[Write], own: set[int]
) -> tuple[exp.Query, tuple[str, ...]]:
    """The UNION ALL of writes that list their columns, and the columns that it computes.

    `own` holds the ids of the nodes that name the table itself.
    """
    by_name = {column.name: column for column in columns}
    for write in listed:
        _type_values(write, by_name)
    listed = _merge_values(listed)
    if len(listed) == 1 and not listed[0].constants and set(listed[0].columns) <= set(by_name):
        return listed[0].query, _names_for(listed[0], listed[0].columns)
    used = {name for write in listed for name in (*write.columns, *write.constants)}
    reads_itself = any(id(r.node) in own for write in listed[1:] for r in write.references)
    wanted = [c for c in columns if c.name in used or (reads_itself and not c.generated)]
    names = tuple(column.name for column in wanted)
    earlier: list[exp.CTE] = []
    branches: list[exp.Query] = []
    for write in listed:
        nodes = [r.node for r in write.references if r.node and id(r.node) in own]
        if nodes and branches:
            earlier.append(_rows_so_far(branches, names, len(earlier) + 1, nodes))
            branches = [trees.select_from(trees.table(earlier[-1].alias))]
        branches.append(_aligned(write, wanted))
    query = union_all(branches)
    if earlier:
        query.set("with_", exp.With(expressions=earlier))
    return query, _names_for(listed[0], names)


def _names_for(first: Write, names: tuple[str, ...]) -> tuple[str, ...]:
    """Past the star of an unknown table, the query that made this one has the right names."""
    if UNKNOWN_COLUMNS in names and first.verb.startswith("CREATE"):
        return names[: names.index(UNKNOWN_COLUMNS)]
    return tuple(name for name in names if name != UNKNOWN_COLUMNS)


def copy_of(write: Write) -> Write:
    """`combine` takes over the trees that it is given."""
    constants = {name: value.copy() for name, value in write.constants.items()}
    return replace(write, query=write.query.copy(), constants=constants)


def filled_columns(
    table: str, write: Write, columns: Sequence[Column], outputs: Sequence[str], traits: Traits
) -> tuple[str, ...]:
    """The columns that a statement's query fills, in the query's order."""
    known = {column.name.lower(): column.name for column in columns}
    known |= {column.name: column.name for column in columns}
    given = write.columns or (outputs if write.by_name else ())
    for name in (*given, *write.constants):
        if name not in known:
            raise fault(
                f'this {write.verb} fills "{name}", which {table} does not have',
                write.location,
                did_you_mean(name, known.values(), "add the column to the table"),
            )
    free = [c.name for c in columns if not c.generated and c.name not in write.constants]
    if traits.inserts_skip_identity and len(outputs) < len(free):
        counters = {c.name for c in columns if c.default and call_name(c.default) == "nextval"}
        free = [name for name in free if name not in counters]
    names = [known[name] for name in given] or free[: len(outputs)]
    if UNKNOWN_COLUMNS in outputs:
        return tuple(names if given else free)
    if len(names) != len(outputs):
        raise fault(
            f"this {write.verb} gives {len(outputs)} values for {len(names)} columns of {table}",
            write.location,
            "give one value for each column",
        )
    return tuple(names)


def values_of(query: exp.Query) -> exp.Values | None:
    """The rows of a query that is nothing but VALUES."""
    source = query.args.get("from_")
    is_bare = query.is_star and sum(map(bool, query.args.values())) == 2
    if source and is_bare and isinstance(source.this, exp.Values) and len(query.selects) == 1:
        return source.this
    return None


def with_earlier_defaults(write: Write, changed: Mapping[str, Column]) -> Write:
    """Rows keep the defaults of their time. `changed` has those columns as they then were."""
    for name, value in _cells(write) if changed else ():
        if name in changed and is_default(value):
            value.replace(_default(changed[name]))
    left_out = {name: _default(c) for name, c in changed.items() if name not in write.columns}
    return replace(write, constants=left_out | write.constants)


def through_earlier_types(write: Write, earlier: Mapping[str, Sequence[DataType]]) -> Write:
    """A value was rounded to each type that its column had before its last."""

    def converted(name: str, value: exp.Expr) -> exp.Expr:
        for datatype in earlier.get(name, ()):
            value = trees.cast(value, datatype)
        return value

    if not any(earlier.get(name) for name in write.columns):
        return write
    if values_of(write.query):
        for name, value in _cells(write):
            if not is_default(value):
                value.replace(converted(name, value.copy()))
        return write
    outputs: list[exp.Expr] = [
        exp.Alias(this=converted(name, trees.column(name)), alias=identifier(name))
        for name in write.columns
    ]
    return replace(write, query=selected_from(write.query, write.columns, outputs))


def selected_from(query: exp.Query, names: Sequence[str], outputs: list[exp.Expr]) -> exp.Select:
    """These outputs, of a query whose own have these names."""
    alias = exp.TableAlias(this=identifier("inserted"), columns=list(map(identifier, names)))
    return trees.select_from(exp.Subquery(this=query, alias=alias), outputs)


def _type_values(write: Write, columns: dict[str, Column]) -> None:
    """In an INSERT, a string takes the column's type, and DEFAULT the column's default."""
    for name, value in _cells(write):
        column = columns.get(name) or Column(name, write.location)
        datatype = column.declared_type
        if is_default(value):
            value.replace(_default(column))
        elif value.is_string and datatype and not datatype.is_text:
            value.replace(trees.cast(value.copy(), datatype))


def _cells(write: Write) -> Iterator[tuple[str, exp.Expr]]:
    """Each of an INSERT's VALUES, with the name of its column."""
    values = values_of(write.query)
    for row in values.expressions if values else []:
        yield from zip(write.columns, list(row.expressions), strict=False)


def is_default(value: exp.Expr) -> bool:
    return isinstance(value, exp.Var) and value.name.upper() == "DEFAULT"


def _merge_values(writes: list[Write]) -> list[Write]:
    merged = writes[:1]
    for write in writes[1:]:
        last = merged[-1]
        rows, more = values_of(last.query), values_of(write.query)
        is_plain = not write.references and write.constants == last.constants
        if rows and more and is_plain and last.columns == write.columns:
            for row in more.expressions:
                rows.append("expressions", row)
        else:
            merged.append(write)
    return merged


def _default(column: Column) -> exp.Expr:
    if column.default:
        return column.default.copy()
    datatype = column.declared_type
    return trees.cast(exp.null(), datatype) if datatype else exp.null()


def _aligned(write: Write, wanted: Sequence[Column]) -> exp.Query:
    """A branch that has the wanted columns, in their order."""
    query = write.query
    if write.columns == tuple(column.name for column in wanted):
        has_tail = any(query.args.get(key) for key in ("with_", "order", "limit", "offset"))
        return exp.Subquery(this=query) if has_tail or not isinstance(query, exp.Select) else query
    outputs: list[exp.Expr] = [
        trees.column(column.name)
        if column.name in write.columns
        else exp.alias_(
            write.constants.get(column.name) or _default(column), identifier(column.name)
        )
        for column in wanted
    ]
    return selected_from(query, write.columns, outputs)


def _rows_so_far(
    branches: list[exp.Query], names: Sequence[str], number: int, readers: list[exp.Table]
) -> exp.CTE:
    """A CTE of the earlier inserts, which an insert that reads its own table then reads."""
    name = identifier(f"inserted_before_{number}")
    for node in readers:
        node.set("alias", node.args.get("alias") or exp.TableAlias(this=node.this.copy()))
        node.set("this", name.copy())
        node.set("db", None)
        node.set("catalog", None)
    alias = exp.TableAlias(this=name, columns=list(map(identifier, names)))
    return exp.CTE(this=union_all(branches), alias=alias)
