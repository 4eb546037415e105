"""Partitions. Each is the rows of its parent that lie within its bounds."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile

from sqlglot import exp

from lineage.model import Column, fault
from lineage.model.constraints import Constraint, ConstraintKind
from lineage.readers.sql.cursor import Cursor
from lineage.readers.sql.script import Draft, Fill, Partition, Reference, Script
from lineage.readers.sql.unfollowed import not_followed

_ENDLESS = ("MINVALUE", "MAXVALUE")


def read_partition_keys(cursor: Cursor) -> list[exp.Expr]:
    """What follows PARTITION BY RANGE, LIST or HASH."""
    return [read_key(item) for item in cursor.group().items()]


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


def holds_inserted_rows(draft: Draft, script: Script) -> bool:
    """Whether it is a partition into which an INSERT into an ancestor may have put rows."""
    line = [draft]
    for one in line:
        parent = one.partition and script.target(one.partition.parent)
        line += [parent] if parent and parent not in line else []
    return any(ancestor.inserts for ancestor in line[1:])


def note_lost_rows(draft: Draft, what: str, statement: Cursor, script: Script) -> None:
    """A partition that leaves takes its rows out of its parent."""
    parent = draft.partition and script.target(draft.partition.parent)
    if parent and holds_inserted_rows(draft, script):
        not_followed(statement, script, f"the {what} of the partition {draft.name}", parent.name)


def define_partitions(script: Script) -> None:
    """Give each partition its query, and its parent whatever statements put into it."""
    families: defaultdict[Draft, dict[Draft, Partition]] = defaultdict(dict)
    for draft in script.drafts:
        if draft.partition and not (draft.replaced or draft.broken or draft.dropped_in):
            with script.diagnostics.collecting():
                families[_parent(draft, draft.partition, script)][draft] = draft.partition
    parents = {draft: parent for parent, family in families.items() for draft in family}
    for parent, family in families.items():
        for draft, partition in family.items():
            _root(parent, parents).inserts += [_for_parent(fill, draft) for fill in draft.fills]
            name, at = parent.name, partition.parent.location
            table = exp.table_(name.relation, name.schema, name.database or None, quoted=True)
            query = exp.select("*").from_(table, copy=False)
            if test := _test(partition, parent, list(family.values())):
                query.where(test, copy=False)
            source = Reference(name, at, (), parent, table, len(parent.edits))
            draft.definition, draft.inserts, draft.columns = Fill(query, at, [source]), [], []
            draft.declared = True
            repeated = {one.name for one in parent.constraints}
            draft.constraints = tuple(c for c in draft.constraints if c.name not in repeated)
            draft.edits = [e for e in draft.edits if list(e.changes or ()) == ["description"]]
    for parent, family in families.items():
        if parent.partition_keys and all(p.kind in ("list", "range") for p in family.values()):
            fits = exp.paren(exp.or_(*(_test(p, parent, []) for p in family.values()), wrap=False))
            label = f"{parent.name.relation}_partitions"
            bounds = Constraint(
                ConstraintKind.PARTITIONS, label, parent.location, fits.is_(exp.true())
            )
            parent.constraints += (bounds,)


def _parent(draft: Draft, partition: Partition, script: Script) -> Draft:
    parent = script.target(partition.parent)
    if parent and parent.replaced:
        parent = script.find(parent.name)
    if parent and (parent.partition_keys or parent.broken):
        return parent
    draft.broken = True
    raise fault(
        f"{draft.name} is a partition of {partition.parent.name}, which is no partitioned table",
        partition.parent.location,
        "add its CREATE TABLE statement, with PARTITION BY, to the model",
    )


def _root(draft: Draft, parents: dict[Draft, Draft]) -> Draft:
    seen = set()
    while draft in parents and draft not in seen:  # linking reports a cycle
        seen.add(draft)
        draft = parents[draft]
    return draft


def _for_parent(fill: Fill, partition: Draft) -> Fill:
    """A table that was attached may have the parent's columns in another order."""
    own = [c.name for c in partition.columns if isinstance(c, Column) and not c.generated]
    is_listed = all(isinstance(column, Column) for column in partition.columns)
    names = fill.columns or (tuple(own) if is_listed else ())
    return replace(fill, columns=names, by_name=fill is partition.definition, edits_seen=None)


def _test(partition: Partition, parent: Draft, family: list[Partition]) -> exp.Expr | None:
    keys, values = parent.partition_keys, partition.values
    if not keys:
        return None
    if partition.kind == "default":
        others = [_test(other, parent, family) for other in family if other.kind != "default"]
        return exp.paren(exp.or_(*others, wrap=False)).is_(exp.true()).not_() if others else None
    if partition.kind == "hash":
        operands = [exp.Literal.string(str(parent.name)), *values, *keys]
        return exp.Anonymous(
            this="satisfies_hash_partition", expressions=[o.copy() for o in operands]
        )
    if partition.kind == "list":
        listed = [value for value in values if not isinstance(value, exp.Null)]
        tests: list[exp.Expr] = [keys[0].isin(*listed)] if listed else []
        tests += [keys[0].is_(exp.null())] if len(listed) < len(values) else []
        return exp.or_(*tests or [exp.false()])
    limits = [_beyond(keys, values, is_lower=True), _beyond(keys, partition.upper, is_lower=False)]
    return exp.and_(*(key.is_(exp.null()).not_() for key in keys), *filter(None, limits))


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
