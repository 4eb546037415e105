"""Changes to an entity's rules, and which of them may let a reject in."""

from collections.abc import Collection, Iterator
from typing import Any

from lineage.graph.core import Node
from lineage.graph.plan.changes import Change, ChangeClass, Finding
from lineage.model import Project
from lineage.model.quality import FAILED_RULES, FLAGS, OK, Disposition, Entity, Rule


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


def with_orphans(names: Collection[str], project: Project) -> tuple[str, ...]:
    """These entities and the children that reject their orphans, each after its parents."""
    found: list[str] = []
    for table in project.tables.values():
        if table.routing:
            entity = table.routing.entity
            parents = {r.parent for r in entity.rules if r.disposition is Disposition.QUARANTINE}
            if entity.name in names or parents.intersection(found):
                found.append(entity.name)
    return tuple(found)
