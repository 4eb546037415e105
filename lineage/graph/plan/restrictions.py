"""Constraints and enum labels that came, went or changed."""

from collections.abc import Iterator
from dataclasses import replace

from lineage.graph.core import Node
from lineage.graph.formulas import sql_text
from lineage.graph.plan.changes import Change, ChangeClass, Finding
from lineage.graph.plan.fingerprints import combine
from lineage.graph.plan.shapes import fingerprint_of
from lineage.graph.plan.versions import Version, kept_tables
from lineage.model import DataType, Table, TableKind
from lineage.model.constraints import Constraint, ConstraintKind
from lineage.sql.explicit import explicit_expression


def constraint_changes(old: Version, new: Version) -> Iterator[Finding]:
    """They are compared by meaning. The name only tells which old one a new one replaces."""
    for was, now in kept_tables(old, new):
        if TableKind.EXTERNAL in (was.kind, now.kind):
            continue
        before, after = _by_meaning(was, old), _by_meaning(now, new)
        gone = [one for meaning, one in before.items() if meaning not in after]
        for one in (one for meaning, one in after.items() if meaning not in before):
            earlier = next((other for other in gone if _replaces(one, other)), None)
            gone = [other for other in gone if other is not earlier]
            if not one.columns or was.by_name.keys() & set(one.columns):  # or it came with them
                yield _finding(now, one, "changed" if earlier else "added", earlier, one)
        for one in gone:
            if now.by_name.keys() >= set(one.columns):  # otherwise it went with its column
                yield _finding(now, one, "dropped", one, None)


def _replaces(one: Constraint, other: Constraint) -> bool:
    is_same_column = not one.of_domain or one.columns == other.columns
    return (one.kind, one.name) == (other.kind, other.name) and is_same_column


def _by_meaning(table: Table, version: Version) -> dict[bytes, Constraint]:
    def meaning(one: Constraint) -> bytes:
        trees = (explicit_expression(tree, table, version.project) for tree in one.expressions)
        settings = (one.kind, len(one.keys), one.nulls_distinct, one.validated, one.unread)
        operators = (clash.operator for clash in one.clashes)
        return combine(*settings, *operators, *map(fingerprint_of, trees)).digest

    told_elsewhere = ConstraintKind.LABELS, ConstraintKind.PARTITIONS
    return {meaning(c): c for c in table.constraints if c.kind not in told_elsewhere}


def _finding(
    table: Table, one: Constraint, verb: str, before: Constraint | None, after: Constraint | None
) -> Finding:
    kind, change_class = "constraint", ChangeClass.BREAKING if after else ChangeClass.WIDENING
    if one.kind is ConstraintKind.UNIQUE:
        kind, change_class = "key", ChangeClass.RESTATING  # as for any unique index
    detail = f"{str(one).removeprefix('the ')} {verb}"
    location = after.location if after else table.location
    change = Change(change_class, f"{kind}:{table.name}", detail, table.name, location)
    shown = replace(change, before=_text(before, table), after=_text(after, table))
    return Finding(shown, tuple(Node(table.name, name) for name in one.columns))


def _text(one: Constraint | None, table: Table) -> str:
    if not one or one.unread:
        return one.unread if one else ""
    condition = sql_text(one.condition, table) if one.condition else ""
    keys = [sql_text(key, table) for key in one.keys]
    if not keys:
        return f"CHECK ({condition}){' NOT VALID' * (not one.validated)}"
    if one.clashes:
        pairs = (f"{key} WITH {c.operator}" for key, c in zip(keys, one.clashes, strict=True))
        head = f"EXCLUDE ({', '.join(pairs)})"
    else:
        head = f"UNIQUE{' NULLS NOT DISTINCT' * (not one.nulls_distinct)} ({', '.join(keys)})"
    return head + (condition and f" WHERE {condition}")


def label_changes(old: Version, new: Version) -> Iterator[Finding]:
    for name, now in new.project.types.items():
        was = old.project.types.get(name)
        if not was or was.labels == now.labels:
            continue
        if kept_all := set(was.labels) <= set(now.labels):
            in_order = was.labels == tuple(label for label in now.labels if label in was.labels)
            change_class = ChangeClass.WIDENING if in_order else ChangeClass.RESTATING
            detail = "labels added" if in_order else "labels sort in another order"
        else:
            change_class, detail = ChangeClass.BREAKING, "labels dropped"
        change = Change(
            change_class, f"type:{name}", detail, None, None, _listed(was), _listed(now)
        )
        nodes = tuple(
            Node(table.name, column.name)
            for table in new.project.tables.values()
            for column in table.columns
            if _holds(column.type, name, new)
        )
        yield Finding(change, nodes, backfill=None if kept_all and not in_order else ())


def _listed(enum: DataType) -> str:
    return ", ".join(map(repr, enum.labels))


def _holds(datatype: DataType | None, name: str, version: Version) -> bool:
    """Directly, or in an array, a domain or a composite."""
    waiting = [datatype] if datatype else []
    for one in waiting:
        inner = (one.element, version.project.types.get(one.name), *(t for _, t in one.fields))
        waiting += [part for part in inner if part and part not in waiting]
    return any(one.name == name for one in waiting)
