"""Tables that came or went, and changes to their rows, keys, constraints, loading and gaps."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from lineage.compiler.table_fingerprints import reading_settings
from lineage.diff.change_list import Change, ChangeClass, Finding
from lineage.diff.model_side import Side, is_recomputed, kept_tables
from lineage.graph.change_impact import decided_by, may_merge_rows
from lineage.graph.column_graph import Node
from lineage.graph.shown_sql import rule_text, sql_text
from lineage.graph_search import reachable
from lineage.model import DataType, Gap, Table, TableKind
from lineage.model.table import Constraint, ConstraintKind
from lineage.sql.explicit import explicit_expression
from lineage.sql.fingerprints import combine, fingerprint_of


def added_and_dropped_tables(old: Side, new: Side) -> Iterator[Finding]:
    for table in _defined_only_in(new, old):
        change = _change(ChangeClass.ADDITIVE, "table", table, f"{table.kind} added")
        yield Finding(change, (Node(table.name, None),))
    for table in _defined_only_in(old, new):
        still_read = ", but is still read" if old.new_name(table.name) in new.project.tables else ""
        change = _change(ChangeClass.BREAKING, "table", table, f"{table.kind} dropped{still_read}")
        yield Finding(replace(change, location=None), (Node(table.name, None),), in_old=True)


def _defined_only_in(side: Side, other: Side) -> Iterator[Table]:
    for name, table in side.tables.items():
        twin = other.tables.get(name)
        if _is_defined(table) and not (twin and _is_defined(twin)):
            yield table


def _is_defined(table: Table) -> bool:
    return table.kind is not TableKind.EXTERNAL


def _change(change_class: ChangeClass, kind: str, table: Table, detail: str) -> Change:
    return Change(change_class, f"{kind}:{table.name}", detail, table.name, table.location)


def row_changes(old: Side, new: Side) -> Iterator[Finding]:
    for was, now in kept_tables(old, new):
        rows = Node(now.name, None)
        merges = may_merge_rows(old.graph, was) or may_merge_rows(new.graph, now)
        if not (_is_defined(was) and _is_defined(now)):
            continue
        if is_recomputed(rows, old, new):
            before, after = _row_rules(old, was), _row_rules(new, now)
            change = replace(
                _change(ChangeClass.RESTATING, "rows", now, "rows are decided differently"),
                before=" ".join(rule for rule in before if rule not in after),
                after=" ".join(rule for rule in after if rule not in before),
            )
            yield Finding(change, (rows,), backfill=None)
        elif merges and _has_other_outputs(was, now) and _compared(old, was) != _compared(new, now):
            detail = "duplicates are now told by other columns"
            change = _change(ChangeClass.RESTATING, "rows", now, detail)
            yield Finding(change, (rows,), backfill=None)


def _row_rules(side: Side, table: Table) -> list[str]:
    sources = (f"FROM {side.new_name(name)}" for name in side.graph.row_sources[table.name])
    rules = (rule_text(rule, table) for rule in table.row_rules if rule.keyword != "FROM")
    return list(dict.fromkeys((*sources, *rules)))


def _compared(side: Side, table: Table) -> set[bytes]:
    nodes = (side.new_node(Node(table.name, name)) for name in table.outputs)
    return {side.fingerprint(node).digest for node in nodes}


def _has_other_outputs(was: Table, now: Table) -> bool:
    return set(was.outputs) != set(now.outputs)


class _Setting(NamedTuple):
    kind: str
    label: str
    change_class: ChangeClass
    text: Callable[[Table], str]
    decides_rows: Callable[[Table], bool]


def _foreign_keys(table: Table) -> str:
    return "; ".join(
        sorted(
            f"({', '.join(key.columns)}) to {key.table} ({', '.join(key.referenced)})"
            + ", its parent" * key.is_parent
            for key in table.foreign_keys
        )
    )


def _validation(table: Table) -> str:
    policy = table.validation
    journal = f" in {policy.journal}" if policy.journal else ""
    flag = f", marking {policy.duplicate_flag}" if policy.duplicate_flag else ""
    return f"{policy.action}{journal}{flag}"


def _loading(table: Table) -> str:
    return "; ".join(
        f"{name} {', '.join(map(str, value)) if isinstance(value, tuple) else value}"
        for name, value in reading_settings(table).items()
        if name != "data_folder"
    )


def _unique_indexes(table: Table) -> str:
    return "; ".join(sorted(f"({', '.join(one.columns)})" for one in table.indexes if one.unique))


def _drops_rows(table: Table) -> bool:
    return table.validation.action != "stop"


def _always(table: Table) -> bool:
    return True


def _never(table: Table) -> bool:
    return False


_BREAKING, _RESTATING = ChangeClass.BREAKING, ChangeClass.RESTATING
_SETTINGS = (
    _Setting("table", "kind", _BREAKING, lambda table: table.kind.value, _never),
    _Setting("table", "grain", _BREAKING, lambda table: " ".join(table.grain.split()), _always),
    _Setting("key", "primary key", _BREAKING, lambda t: ", ".join(t.primary_key), _always),
    _Setting("key", "foreign keys", _RESTATING, _foreign_keys, _drops_rows),
    _Setting("key", "unique indexes", _RESTATING, _unique_indexes, _never),
    _Setting("validation", "validation", _RESTATING, _validation, _always),
    _Setting("loading", "reading of files", _RESTATING, _loading, _always),
)


def setting_changes(old: Side, new: Side) -> Iterator[Finding]:
    for earlier, now in kept_tables(old, new):
        keys = (replace(key, table=old.new_name(key.table)) for key in earlier.foreign_keys)
        was = replace(earlier, foreign_keys=tuple(keys))
        for setting in _SETTINGS if _is_defined(was) and _is_defined(now) else ():
            before, after = setting.text(was), setting.text(now)
            if before != after:
                detail = f"{setting.label} changed"
                change = _change(setting.change_class, setting.kind, now, detail)
                decides = setting.decides_rows(was) or setting.decides_rows(now)
                tables = filter(None, (now.name, now.validation.journal)) if decides else ()
                nodes = tuple(Node(name, None) for name in tables)
                yield Finding(replace(change, before=before, after=after), nodes, backfill=None)


def constraint_changes(old: Side, new: Side) -> Iterator[Finding]:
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


def _by_meaning(table: Table, side: Side) -> dict[bytes, Constraint]:
    def meaning(one: Constraint) -> bytes:
        trees = (explicit_expression(tree, table, side.project) for tree in one.expressions)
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


def label_changes(old: Side, new: Side) -> Iterator[Finding]:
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


def _holds(datatype: DataType | None, name: str, side: Side) -> bool:
    """Whether a type is the named one, or has it in an array, a domain or a composite."""

    def parts(one: DataType) -> Iterable[DataType]:
        fields = (kind for _, kind in one.fields)
        return filter(None, (one.element, side.project.types.get(one.name), *fields))

    return any(one.name == name for one in reachable(filter(None, [datatype]), parts))


def gap_changes(old: Side, new: Side) -> Iterator[Finding]:
    """The gap of a table that is added or dropped is no change of its own."""
    for old_name in old.project.tables:
        name = old.new_name(old_name)
        was, now = _gaps_of_code(old, old_name), _gaps_of_code(new, name)
        is_settled = name in old.matching.same_code or name in old.matching.skipped
        if name in new.project.tables and not is_settled and (differing := _differing(was, now)):
            nodes = (node for gap in differing for node in decided_by(gap, name))
            yield _gap_finding(f"rows:{name}", name, differing, now, tuple(nodes))
    known = old.project.tables.keys() | new.project.tables.keys()
    was, now = ([g for g in v.project.gaps if known.isdisjoint(g.writes)] for v in (old, new))
    for gap in _differing(was, now):
        yield _gap_finding(f"gap:{gap.location}", None, [gap], now, ())


def _gaps_of_code(side: Side, name: str) -> list[Gap]:
    """A table's gaps, but for those about dbt's catalog, or about how much dbt compiled."""
    table, gaps = side.project.tables.get(name), side.project.gaps_into(name)
    return [gap for gap in gaps if gap.checksum or gap.is_error or not (table and table.dbt)]


def _differing(was: Sequence[Gap], now: Sequence[Gap]) -> list[Gap]:
    """The gaps that differ, the new side's first. Functions have a comparison of their own."""
    was, now = ([gap for gap in side if not gap.function] for side in (was, now))
    before, after = ([gap.checksum or gap.reason for gap in side] for side in (was, now))
    counts, counts_now = Counter(before), Counter(after)
    gaps = zip((*now, *was), (*after, *before), strict=True)
    # Without a checksum, nothing shows that a faulty definition is the same on both sides.
    found = [g for g, k in gaps if counts[k] != counts_now[k] or (g.is_error and not g.checksum)]
    return found or (list(now) if before != after else [])


def _gap_finding(
    subject: str, table: str | None, gaps: list[Gap], now: Sequence[Gap], nodes: tuple[Node, ...]
) -> Finding:
    is_new = [any(gap is other for other in now) for gap in gaps]
    verb = "new or moved" if all(is_new) else "changed" if any(is_new) else "gone"
    if any(gap.is_error for gap in gaps):
        change_class, detail = ChangeClass.BREAKING, "cannot be compared, because of an error"
    else:
        change_class, detail = ChangeClass.RESTATING, f"a step that is not followed is {verb}"
    location = gaps[0].location if is_new[0] else None
    change = Change(change_class, subject, f"{detail}: {gaps[0].reason}", table, location)
    return Finding(change, nodes, backfill=None)
