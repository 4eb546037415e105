"""Tables that came or went, and changes to their rows, keys, validation and loading."""

from collections.abc import Callable, Iterator
from dataclasses import fields, replace
from typing import NamedTuple

from lineage.graph.core import Node
from lineage.graph.deduplication import may_merge_rows
from lineage.graph.formulas import rule_text
from lineage.graph.plan.changes import Change, ChangeClass, Finding
from lineage.graph.plan.versions import Version, kept_tables
from lineage.model import Table, TableKind


def added_and_dropped_tables(old: Version, new: Version) -> Iterator[Finding]:
    for table in _defined_only_in(new, old):
        change = _change(ChangeClass.ADDITIVE, "table", table, f"{table.kind} added")
        yield Finding(change, (Node(table.name, None),))
    for table in _defined_only_in(old, new):
        still_read = ", but is still read" if table.name in new.project.tables else ""
        change = _change(ChangeClass.BREAKING, "table", table, f"{table.kind} dropped{still_read}")
        yield Finding(replace(change, location=None), (Node(table.name, None),), in_old=True)


def _defined_only_in(version: Version, other: Version) -> Iterator[Table]:
    for name, table in version.tables.items():
        twin = other.tables.get(name)
        if _is_defined(table) and not (twin and _is_defined(twin)):
            yield table


def _is_defined(table: Table) -> bool:
    return table.kind is not TableKind.EXTERNAL


def _change(change_class: ChangeClass, kind: str, table: Table, detail: str) -> Change:
    return Change(change_class, f"{kind}:{table.name}", detail, table.name, table.location)


def row_changes(old: Version, new: Version) -> Iterator[Finding]:
    for was, now in kept_tables(old, new):
        rows = Node(now.name, None)
        merges = may_merge_rows(old.graph, was) or may_merge_rows(new.graph, now)
        if not (_is_defined(was) and _is_defined(now)):
            continue
        if old.fingerprints[rows].digest != new.fingerprints[rows].digest:
            before, after = _row_rules(old, was), _row_rules(new, now)
            change = replace(
                _change(ChangeClass.RESTATING, "rows", now, "rows are decided differently"),
                before=" ".join(rule for rule in before if rule not in after),
                after=" ".join(rule for rule in after if rule not in before),
            )
            yield Finding(change, (rows,), backfill=None)
        elif merges and _compared(old, was) != _compared(new, now) and _reshaped(was, now):
            detail = "duplicates are now told by other columns"
            change = _change(ChangeClass.RESTATING, "rows", now, detail)
            yield Finding(change, (rows,), backfill=None)


def _row_rules(version: Version, table: Table) -> list[str]:
    sources = (f"FROM {name}" for name in version.graph.row_sources[table.name])
    return list(dict.fromkeys((*sources, *(rule_text(rule, table) for rule in table.row_rules))))


def _compared(version: Version, table: Table) -> set[bytes]:
    return {version.fingerprints[Node(table.name, name)].digest for name in table.outputs}


def _reshaped(was: Table, now: Table) -> bool:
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
            for key in table.foreign_keys
        )
    )


def _validation(table: Table) -> str:
    policy = table.validation
    journal = f" in {policy.journal}" if policy.journal else ""
    flag = f", marking {policy.duplicate_flag}" if policy.duplicate_flag else ""
    return f"{policy.action}{journal}{flag}"


def _loading(table: Table) -> str:
    if table.loading is None:
        return ""
    settings = ((one, getattr(table.loading, one.name)) for one in fields(table.loading))
    return "; ".join(
        f"{one.name} {', '.join(value) if isinstance(value, tuple) else value}"
        for one, value in settings
        if value != one.default and one.name != "data_folder"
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


def setting_changes(old: Version, new: Version) -> Iterator[Finding]:
    for was, now in kept_tables(old, new):
        for setting in _SETTINGS if _is_defined(was) and _is_defined(now) else ():
            before, after = setting.text(was), setting.text(now)
            if before != after:
                detail = f"{setting.label} changed"
                change = _change(setting.change_class, setting.kind, now, detail)
                decides = setting.decides_rows(was) or setting.decides_rows(now)
                tables = filter(None, (now.name, now.validation.journal)) if decides else ()
                nodes = tuple(Node(name, None) for name in tables)
                yield Finding(replace(change, before=before, after=after), nodes, backfill=None)
