"""Partitions. Each is the rows of its parent that lie within its bounds."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import takewhile

from sqlglot import exp

from lineage.model import Column, fault
from lineage.model.constraints import Constraint, ConstraintKind
from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.script import Partition, Reference, Script, ScriptTable, Write
from lineage.readers.sql.unfollowed import not_followed
from lineage.sql.trees import all_of, call

_Families = defaultdict[ScriptTable, dict[ScriptTable, Partition]]
"""For each partitioned table, its partitions."""
_ENDLESS = ("MINVALUE", "MAXVALUE")


def read_key(item: Cursor) -> exp.Expr:
    """One key of an index or of partitions, without its collation, operator class and order."""
    item.skip()
    while item.peek() in (".", "(") or item.peek(-1) == ".":
        item.skip()
    return item.part(0, item.at).expression()


def read_partition(cursor: Cursor, parent: Reference) -> Partition:
    """DEFAULT, or FOR VALUES and the bounds."""
    kind = cursor.expect("DEFAULT", "FOR VALUES FROM", "FOR VALUES IN", "FOR VALUES WITH")
    if kind == "DEFAULT":
        return Partition(parent, "default")
    items = cursor.group().items()
    if kind.endswith("IN"):
        return Partition(parent, "list", [item.expression() for item in items])
    if kind.endswith("WITH"):
        given = {item.expect("MODULUS", "REMAINDER"): item.expression() for item in items}
        return Partition(parent, "hash", [given[word] for word in sorted(given)])
    cursor.expect("TO")
    return Partition(parent, "range", _limits(items), _limits(cursor.group().items()))


def _limits(items: list[Cursor]) -> list[exp.Expr]:
    return [exp.var(word) if (word := i.take(*_ENDLESS)) else i.expression() for i in items]


def holds_inserted_rows(table: ScriptTable, script: Script) -> bool:
    """Whether it is a partition into which an INSERT into an ancestor may have put rows."""
    line = [table]
    for one in line:
        parent = one.partition and script.target(one.partition.parent)
        line += [parent] if parent and parent not in line else []
    return any(ancestor.inserts for ancestor in line[1:])


def note_lost_rows(table: ScriptTable, what: str, statement: Cursor, script: Script) -> None:
    """A partition that leaves takes its rows out of its parent."""
    parent = table.partition and script.target(table.partition.parent)
    if parent and holds_inserted_rows(table, script):
        not_followed(statement, script, f"the {what} of the partition {table.name}", parent.name)


def define_partitions(script: Script) -> None:
    """Give each partition its query, and its topmost ancestor whatever statements put into it."""
    families: _Families = defaultdict(dict)
    for table in script.tables:
        if table.partition and not (table.replaced or table.broken or table.dropped_in):
            with script.diagnostics.collecting():
                families[_parent(table, table.partition, script)][table] = table.partition
    parents = {table: parent for parent, family in families.items() for table in family}
    for parent, family in families.items():
        for table, partition in family.items():
            if table.writes:
                _move_writes(table, parents, families)
            _define(table, partition, parent, list(family.values()))
    for parent, family in families.items():
        if parent.partition_keys and all(p.kind in ("list", "range") for p in family.values()):
            label, fits = f"{parent.name.relation}_partitions", _in_any(family.values(), parent)
            bounds = Constraint(ConstraintKind.PARTITIONS, label, parent.location, fits)
            parent.constraints += (bounds,)


def _parent(table: ScriptTable, partition: Partition, script: Script) -> ScriptTable:
    parent = script.target(partition.parent)
    if parent and parent.replaced:
        parent = script.find(parent.name)
    if parent and (parent.partition_keys or parent.broken):
        return parent
    table.broken = True
    raise fault(
        f"{table.name} is a partition of {partition.parent.name}, which is no partitioned table",
        partition.parent.location,
        "add its CREATE TABLE statement, with PARTITION BY, to the model",
    )


def _define(
    table: ScriptTable, partition: Partition, parent: ScriptTable, family: list[Partition]
) -> None:
    name, at = parent.name, partition.parent.location
    node = exp.table_(name.relation, name.schema, name.database or None, quoted=True)
    query = exp.select("*").from_(node, copy=False)
    if test := _test(partition, parent, family):
        query.where(test, copy=False)
    source = Reference(name, at, (), parent, node, len(parent.edits))
    table.definition, table.inserts, table.columns = Write(query, at, [source]), [], []
    table.declared = True
    repeated = {one.name for one in parent.constraints}
    table.constraints = tuple(c for c in table.constraints if c.name not in repeated)
    table.edits = [e for e in table.edits if list(e.changes or ()) == ["description"]]


def _move_writes(
    table: ScriptTable, parents: dict[ScriptTable, ScriptTable], families: _Families
) -> None:
    """The root would pass a row on to any partition, so it must check that this one may have it."""
    root, seen, tests = table, set(), []
    while root in parents and root not in seen:  # linking reports a cycle
        seen.add(root)
        child, root = root, parents[root]
        partition, family = families[root][child], list(families[root].values())
        if partition.kind != "hash" and (test := _test(partition, root, family)):
            tests.append(test)
    fits = exp.paren(all_of(tests)).is_(exp.true())
    name, at = str(table.name), table.location
    bounds = Constraint(ConstraintKind.PARTITIONS, name, at, fits, validated=False)
    root.inserts += [replace(_for_parent(write, table), bounds=bounds) for write in table.writes]


def _for_parent(write: Write, partition: ScriptTable) -> Write:
    """A table that was attached may have the parent's columns in another order."""
    own = [c.name for c in partition.columns if isinstance(c, Column) and not c.generated]
    is_listed = all(isinstance(column, Column) for column in partition.columns)
    names = write.columns or (tuple(own) if is_listed else ())
    return replace(write, columns=names, by_name=write is partition.definition, edits_seen=None)


def _test(partition: Partition, parent: ScriptTable, family: list[Partition]) -> exp.Expr | None:
    keys, values = parent.partition_keys, partition.values
    if not keys:
        return None
    if partition.kind == "default":
        others = [other for other in family if other.kind != "default"]
        return _in_any(others, parent).not_() if others else None
    if partition.kind == "hash":
        operands = [exp.Literal.string(str(parent.name)), *values, *keys]
        return call("satisfies_hash_partition", *(operand.copy() for operand in operands))
    if partition.kind == "list":
        listed = [value for value in values if not isinstance(value, exp.Null)]
        tests: list[exp.Expr] = [keys[0].isin(*listed)] if listed else []
        tests += [keys[0].is_(exp.null())] if len(listed) < len(values) else []
        return exp.or_(*tests or [exp.false()])
    limits = [_beyond(keys, values, is_lower=True), _beyond(keys, partition.upper, is_lower=False)]
    return exp.and_(*(key.is_(exp.null()).not_() for key in keys), *filter(None, limits))


def _in_any(partitions: Iterable[Partition], parent: ScriptTable) -> exp.Expr:
    tests = (_test(partition, parent, []) for partition in partitions)
    return exp.paren(exp.or_(*tests, wrap=False)).is_(exp.true())


def _beyond(keys: list[exp.Expr], limits: Sequence[exp.Expr], is_lower: bool) -> exp.Expr | None:
    """Keys are compared as a row, up to the first MINVALUE or MAXVALUE."""
    given = list(takewhile(lambda limit: not isinstance(limit, exp.Var), limits))
    excludes_equal = is_lower == any(limit.name == "MAXVALUE" for limit in limits[len(given) :][:1])
    strict, loose = (exp.GT, exp.GTE) if is_lower else (exp.LT, exp.LTE)
    test: exp.Expr | None = None
    for key, limit in reversed(list(zip(keys, given, strict=False))):
        compare = strict if test or excludes_equal else loose
        own = compare(this=key.copy(), expression=limit.copy())
        test = exp.or_(own, exp.and_(key.eq(limit), test)) if test else own
    return test
