"""Changes to entities: their fields, their dedupe and their quarantine."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

from lineage.graph.core import Node
from lineage.graph.plan.changes import Change, ChangeClass, Finding
from lineage.graph.plan.rules import rule_changes
from lineage.graph.plan.versions import Version
from lineage.graph.plan.widening import is_widening
from lineage.model import DataType, did_you_mean
from lineage.model.quality import RAW, Entity, Field
from lineage.model.refusals import RenameTargetMissing

_ADDITIVE, _WIDENING, _RENAME, _RESTATING, _BREAKING = ChangeClass


def entity_changes(old: Version, new: Version) -> Iterator[Finding]:
    was, now = old.project.entities, new.project.entities
    for name in (name for name in was if name not in now):
        change = Change(_BREAKING, f"entity:{name}", "entity dropped", name)
        yield Finding(change, (Node(was[name].table, None),), in_old=True)
    for name, entity in now.items():
        if name in was:
            for compare in (_settings, _quarantine, _fields, rule_changes):
                yield from compare(was[name], entity)
        else:
            change = Change(_ADDITIVE, f"entity:{name}", "entity added", name, entity.location)
            yield Finding(change, (Node(entity.table, None),))


class _Setting(NamedTuple):
    label: str
    change_class: ChangeClass
    values: Callable[[Entity], Iterable[str]]
    decides_rows: bool = False
    subject: str = "entity"


_SETTINGS = (
    _Setting("grain", _BREAKING, lambda entity: [entity.grain]),
    _Setting("key", _BREAKING, lambda entity: entity.key, decides_rows=True),
    _Setting("materialization", _BREAKING, lambda entity: [entity.materialization]),
    _Setting("partitioning", _ADDITIVE, lambda entity: entity.partition_by),
    _Setting("source", _RESTATING, lambda e: [feed.name for feed in e.feeds], decides_rows=True),
    _Setting("dedupe", _RESTATING, lambda e: e.dedupe, decides_rows=True, subject="dedupe"),
)


def _settings(was: Entity, now: Entity) -> Iterator[Finding]:
    for label, change_class, values, decides, kind in _SETTINGS:
        before, after = ", ".join(values(was)), ", ".join(values(now))
        if before != after:
            subject = f"{kind}:{now.name}"
            change = Change(
                change_class, subject, f"{label} changed", now.name, now.location, before, after
            )
            rows = (Node(now.table, None),) if decides or change_class is _BREAKING else ()
            yield Finding(change, rows, backfill=(now.name,) * decides)


def _quarantine(was: Entity, now: Entity) -> Iterator[Finding]:
    def found(change_class: ChangeClass, detail: str, *nodes: Node) -> Finding:
        change = Change(change_class, f"quarantine:{now.name}", detail, now.name, now.location)
        return Finding(change, nodes, in_old=not now.quarantine)

    before, after = was.quarantine, now.quarantine
    if after and not before:
        yield found(_ADDITIVE, "quarantine added", Node(after.journal, None))
    if before and not after:
        yield found(_BREAKING, "quarantine removed", Node(before.journal, None))
    if not (before and after):
        return
    if before.retention != after.retention:
        yield found(_ADDITIVE, f"retention changed from {before.kept_for} to {after.kept_for}")
    hidden, hides = set(before.redacted), set(after.redacted)
    kept, keeps = ({name for feed in one.feeds for name in feed.kept_raw} for one in (was, now))
    for change_class, label, names in (
        (_RESTATING, "now redacted", hides - hidden),
        (_ADDITIVE, "no longer redacted", hidden - hides),
        (_RESTATING, "no longer kept in raw", kept - keeps - hides),
        (_ADDITIVE, "now kept in raw", keeps - kept - hidden),
    ):
        if names:
            yield found(
                change_class, f"{label}: {', '.join(sorted(names))}", Node(after.journal, RAW)
            )


def _fields(was: Entity, now: Entity) -> Iterator[Finding]:
    left = {field.name: field for field in was.fields}
    known = set(left)
    pairs = [(left.pop(field.name, None), field) for field in now.fields]
    for before, field in pairs:
        if field.renamed_from and not before:
            before = _renamed(field, left, now)
            change = _change(_RENAME, now, field, f"renamed from {before.name}")
            yield Finding(change, (Node(was.table, before.name),), in_old=True)
        if before:
            yield from _kept_field(before, field, was, now)
        elif field.name not in known:
            change_class = _BREAKING if field.required else _ADDITIVE
            change = _change(change_class, now, field, f"{'required ' * field.required}field added")
            yield Finding(change, (Node(now.table, field.name),))
    for field in left.values():
        change = replace(_change(_BREAKING, now, field, "field dropped"), location=None)
        yield Finding(change, (Node(was.table, field.name),), in_old=True)


def _renamed(field: Field, left: dict[str, Field], entity: Entity) -> Field:
    if field.renamed_from not in left:
        raise RenameTargetMissing.of(
            f'"{field.name}" is renamed from "{field.renamed_from}", '
            f"which is not a field that {entity.name} has lost",
            field.location,
            did_you_mean(field.renamed_from or "", left, "remove the old name"),
        )
    return left.pop(field.renamed_from)


def _change(change_class: ChangeClass, entity: Entity, field: Field, detail: str) -> Change:
    return Change(change_class, f"field:{field.name}", detail, entity.name, field.location)


def _kept_field(was: Field, now: Field, old: Entity, entity: Entity) -> Iterator[Finding]:
    node = Node(entity.table, now.name)
    if was.type != now.type:
        change_class = _WIDENING if _holds(now.type, was.type) else _BREAKING
        detail = f"type changed from {was.type} to {now.type}"
        yield Finding(_change(change_class, entity, now, detail), (node,))
    if was.required != now.required:
        verdict = (_BREAKING, "now required") if now.required else (_WIDENING, "now optional")
        yield Finding(_change(verdict[0], entity, now, verdict[1]), (node,))
    if was.asserted != now.asserted:
        yield Finding(_change(_ADDITIVE, entity, now, "assert changed"))
    before, after = (_origins(field) for field in (was, now))
    if before != after:
        change = replace(
            _change(_RESTATING, entity, now, "mapping changed"), before=before, after=after
        )
        decides = now.name in (*entity.key, *entity.dedupe, *old.dedupe) or any(
            now.name in rule.columns and rule.disposition == "quarantine" for rule in entity.rules
        )
        yield Finding(
            change, (node, *[Node(entity.table, None)] * decides), backfill=(entity.name,)
        )


def _holds(new: DataType, old: DataType) -> bool:
    return new.name == "json" or (new.name == old.name and is_widening(old, new))


def _origins(field: Field) -> str:
    return "; ".join(dict.fromkeys(" → ".join((one.path, *one.steps)) for one in field.origins))
