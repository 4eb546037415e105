"""Changes to reconcile checks, marts and metrics."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from lineage.graph.core import Node
from lineage.graph.plan.changes import Change, ChangeClass, Finding
from lineage.graph.plan.versions import Version
from lineage.model import Location, Project
from lineage.model.quality import Settings


class _Definition(NamedTuple):
    location: Location
    settings: Settings
    table: str | None = None
    entity: str | None = None
    offers: frozenset[str] = frozenset()
    """What others may rely on."""


def _checks(project: Project) -> Mapping[str, _Definition]:
    return {
        name: _Definition(
            one.location, (*one.settings, ("disposition", one.disposition)), one.table, one.entity
        )
        for name, one in project.reconciliations.items()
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


_KINDS = (
    ("reconcile", "reconcile check", _checks, ChangeClass.RESTATING),
    ("mart", "mart", _marts, ChangeClass.BREAKING),
    ("metric", "metric", _metrics, ChangeClass.BREAKING),
)
"""The subject, the noun, the definitions, and the class of removing one."""


def measure_changes(old: Version, new: Version) -> Iterator[Finding]:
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
                yield Finding(change, nodes, in_old=not after)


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
