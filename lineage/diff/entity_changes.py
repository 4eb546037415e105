"""Changes to entities and their rules, and to reconcile checks, marts and metrics."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from lineage.diff.change_list import Change, ChangeClass, Finding
from lineage.diff.column_changes import is_widening
from lineage.diff.model_side import Side
from lineage.graph.column_graph import Node
from lineage.graph_search import reachable
from lineage.model import DataType, Location, Project, did_you_mean
from lineage.model.error_classes import RenameTargetMissing
from lineage.model.quality import (
    FAILED_RULES,
    FLAGS,
    OK,
    RAW,
    Disposition,
    Entity,
    Field,
    Rule,
    Settings,
)

_ADDITIVE, _WIDENING, _RENAME, _RESTATING, _BREAKING = ChangeClass


def entity_changes(old: Side, new: Side) -> Iterator[Finding]:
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
    _Setting(
        "scd", _BREAKING, lambda e: ["type2" if e.has_history else "type1"], decides_rows=True
    ),
    _Setting("materialization", _BREAKING, lambda entity: [entity.materialization]),
    _Setting("grants", _ADDITIVE, lambda entity: entity.readable_by),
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
    if was.meaning != now.meaning:
        yield Finding(_change(_RESTATING, entity, now, "meaning in the catalog changed"), (node,))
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


def rule_changes(old: Entity, new: Entity) -> Iterator[Finding]:
    was, now = ({r.name: r for r in entity.rules if not r.is_latent} for entity in (old, new))
    for name in sorted(was.keys() | now.keys()):
        before, after = was.get(name), now.get(name)
        if not (detail := _detail(before, after)):
            continue
        change = Change(
            ChangeClass.RESTATING,
            f"quality:{name}",
            f"quality rule {detail}",
            new.name,
            after.location if after else None,
            _in_words(before),
            _in_words(after),
        )
        nodes = tuple(node for rule in (before, after) if rule for node in _nodes(rule, new))
        replays = before and _may_admit_more(before, after)
        yield Finding(change, nodes, backfill=(new.name,), replay=(new.name,) if replays else ())


def _in_words(rule: Rule | None) -> str:
    return f"{rule.disposition} when {rule.fires_when}" if rule else ""


def _detail(before: Rule | None, after: Rule | None) -> str:
    if not (before and after):
        return "added" if after else "removed"
    parts = [
        part
        for part in ("disposition", "settings")
        if getattr(before, part) != getattr(after, part)
    ]
    return f"changed ({', '.join(parts)})" if parts else ""


def _nodes(rule: Rule, entity: Entity) -> Iterator[Node]:
    yield Node(entity.table, FLAGS)
    if rule.disposition is Disposition.FLAG:
        yield Node(entity.table, OK)
        if rule.replaces:
            yield from (Node(entity.table, name) for name in rule.columns)
    if rule.disposition is Disposition.QUARANTINE:
        yield Node(entity.table, None)
    if entity.quarantine:
        rejects = rule.disposition is Disposition.QUARANTINE
        yield Node(entity.quarantine.journal, None if rejects else FAILED_RULES)


def _may_admit_more(before: Rule, after: Rule | None) -> bool:
    if before.disposition is not Disposition.QUARANTINE:
        return False
    if not after or after.disposition is Disposition.FLAG:
        return True
    if before.settings == after.settings:
        return False
    was, now = before.limits, after.limits
    if not (was and now):
        return True  # two patterns or expressions cannot be compared
    is_wider = _is_beyond(was.low, now.low) or _is_beyond(now.high, was.high)
    return is_wider or not now.members <= was.members


def _is_beyond(greater: Any, lesser: Any) -> bool:
    return greater != lesser and (type(greater) is not type(lesser) or greater > lesser)


class _Definition(NamedTuple):
    location: Location
    settings: Settings
    table: str | None = None
    entity: str | None = None
    offers: frozenset[str] = frozenset()
    """What others may rely on."""


def _checks(kind: str, project: Project) -> Mapping[str, _Definition]:
    return {
        name: _Definition(
            one.location, (*one.settings, ("disposition", one.disposition)), one.table, one.entity
        )
        for name, one in project.reconciliations.items()
        if one.kind == kind
    }


def _marts(project: Project) -> Mapping[str, _Definition]:
    return {
        name: _Definition(
            one.location, one.settings, one.table, None, frozenset(one.measures + one.dimensions)
        )
        for name, one in project.marts.items()
        if one.settings
    }


def _metrics(project: Project) -> Mapping[str, _Definition]:
    metrics = project.metrics.items()
    return {name: _Definition(one.location, one.settings) for name, one in metrics if one.settings}


_Read = Callable[[Project], Mapping[str, _Definition]]
_KINDS: tuple[tuple[str, str, _Read, ChangeClass], ...] = (
    *(
        (k, f"{k} check", partial(_checks, k), _RESTATING)
        for k in ("reconcile", "coverage", "assert")
    ),
    ("mart", "mart", _marts, ChangeClass.BREAKING),
    ("metric", "metric", _metrics, ChangeClass.BREAKING),
)
"""The subject, the noun, the definitions, and the class of removing one."""


def measure_changes(old: Side, new: Side) -> Iterator[Finding]:
    for kind, noun, definitions, removal in _KINDS:
        was, now = definitions(old.project), definitions(new.project)
        for name, one in {**was, **now}.items():
            before, after = was.get(name), now.get(name)
            if before and after:
                verdict = _compared(before, after)
            else:
                verdict = (ChangeClass.ADDITIVE, "added") if after else (removal, "removed")
            if verdict:
                shown = (_differing(before, after), _differing(after, before))
                place = after and after.location
                change = Change(
                    verdict[0], f"{kind}:{name}", f"{noun} {verdict[1]}", one.entity, place, *shown
                )
                nodes = (Node(one.table, None),) if one.table else ()
                yield Finding(change, nodes, in_old=not after, consumer=change.subject)


def reached_metrics(project: Project, reached: set[Node], changed: str) -> list[str]:
    """As `metric:name`: those that read the nodes, and the formulas of these or of `changed`."""
    declared = {f"metric:{name}": one for name, one in project.metrics.items() if one.settings}
    parts = {key: [f"metric:{name}" for name in one.parts] for key, one in declared.items()}
    direct = (
        f"metric:{name}"
        for mart in project.marts.values()
        for name in mart.measures
        if (metric := project.metrics[name]).aggregate
        and any(Node(mart.table, own) in reached for own in (None, *metric.columns))
    )
    found = reachable(
        [changed, *direct],
        lambda used: (key for key in declared if used in parts[key]),
    )
    return [key for key in declared if key in found and key != changed]


def _compared(before: _Definition, after: _Definition) -> tuple[ChangeClass, str] | None:
    lost, gained = sorted(before.offers - after.offers), sorted(after.offers - before.offers)
    if before.settings == after.settings:
        return None
    if lost:
        return ChangeClass.BREAKING, f"loses {', '.join(lost)}"
    if set(before.settings) <= set(after.settings):
        return ChangeClass.ADDITIVE, f"gains {', '.join(gained)}"
    return ChangeClass.RESTATING, "changed"


def _differing(own: _Definition | None, other: _Definition | None) -> str:
    pairs = (pair for pair in own.settings if pair not in other.settings) if own and other else ()
    return "; ".join(f"{label}: {value}" for label, value in pairs)


def declared_tables(project: Project) -> set[str]:
    """The tables that follow from entities, checks and marts, whose changes speak for them."""
    names = {check.table for check in project.reconciliations.values()}
    names |= {mart.table for mart in project.marts.values()}
    for entity in project.entities.values():
        names |= {entity.table, *(feed.table for feed in entity.feeds)}
    return names | {name for name, table in project.tables.items() if table.journal_of in names}
