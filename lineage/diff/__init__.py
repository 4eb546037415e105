"""What a change to a model does. Start at `plan`, which runs each of the _COMPARISONS."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from lineage.compiler.rule_queries import with_orphans
from lineage.diff.change_list import Change, ChangeClass, Finding, Plan, Scope
from lineage.diff.column_changes import column_changes, function_changes, routine_changes
from lineage.diff.entity_changes import (
    declared_tables,
    entity_changes,
    measure_changes,
    reached_metrics,
)
from lineage.diff.model_side import Matching, Side
from lineage.diff.table_changes import (
    added_and_dropped_tables,
    constraint_changes,
    gap_changes,
    label_changes,
    row_changes,
    setting_changes,
)
from lineage.graph.column_graph import Node
from lineage.graph.reached_consumers import reached_consumers
from lineage.graph_search import reachable
from lineage.model import Project, TableKind
from lineage.model.masking import masked_sql
from lineage.process_settings import our_settings

if TYPE_CHECKING:
    from lineage.diff.dbt_changes import DbtComparison

__all__ = ["Change", "ChangeClass", "Plan", "Scope", "plan"]

_COMPARISONS: tuple[Callable[[Side, Side], Iterable[Finding]], ...] = (
    added_and_dropped_tables,
    function_changes,
    routine_changes,
    setting_changes,
    row_changes,
    column_changes,
    constraint_changes,
    label_changes,
    gap_changes,
    entity_changes,
    measure_changes,
)
_STORED = (TableKind.TABLE, TableKind.MATERIALIZED_VIEW)


@our_settings()
def plan(old: Project | None, new: Project) -> Plan:
    """Compare two loaded projects. With no old one, everything is new."""
    old = old or Project({})
    drift = _drift(old, new)
    dbt = None if drift else _dbt_comparison(old, new)
    matching = dbt.matching if dbt else Matching()
    shared = {name for name, table in new.tables.items() if old.tables.get(name) is table}
    was = Side(old, {*declared_tables(old), *shared}, matching)
    now = Side(new, {*declared_tables(new), *matching.skipped, *shared})
    was.scripted = now.scripted = was.scripted | now.scripted
    findings, not_compared = drift or (
        [found for compare in _COMPARISONS for found in compare(was, now)],
        {},
    )
    findings += dbt.findings({found.change.entity for found in findings}) if dbt else ()
    changes: list[Change] = []
    backfill: dict[str, None] = {}
    replay: dict[str, None] = {}
    stale: set[str] = set()
    for finding in findings:
        side, change = was if finding.in_old else now, finding.change
        # An entity or a field that no mapping fills is not in the graph.
        reached = side.impact.of(node for node in finding.nodes if node in side.graph)
        order = side.shown_columns
        affected = sorted(reached & order.keys(), key=order.__getitem__)
        touched = {node.table for node in affected}
        changes.append(
            replace(
                change,
                before=masked_sql(change.before),
                after=masked_sql(change.after),
                affects=tuple(str(side.new_node(node)) for node in affected),
                gaps=tuple(gap for gap in side.project.gaps if not touched.isdisjoint(gap.tables)),
                consumers=_consumers(side.project, reached, finding.consumer),
            )
        )
        if finding.backfill is None:
            stale.update(node.table for node in affected)
        backfill.update(dict.fromkeys(finding.backfill or ()))
        replay.update(dict.fromkeys(finding.replay))
    tables = now.project.tables.values()
    backfill.update((t.name, None) for t in tables if t.name in stale and t.kind in _STORED)
    changes.sort(key=lambda change: -change.change_class.severity)
    impact = sorted({name for change in changes for name in change.affects})
    scopes = Scope(tuple(backfill)), Scope(with_orphans(replay, new))
    unknown = dict.fromkeys((*now.project.gaps, *(gap for gap in was.project.gaps if gap.is_error)))
    modified = dbt.modified() if dbt else ()
    return Plan(tuple(changes), *scopes, tuple(impact), tuple(unknown), modified, not_compared)


def _drift(old: Project, new: Project) -> tuple[list[Finding], dict[str, str]] | None:
    """None unless a side is a database. Two databases of one engine are compared as models are."""
    held = [side for side in (new, old) if _is_database(side)]
    if not held or (held[1:] and len({"://" in side.databases[0] for side in held}) == 1):
        return None
    from lineage.db import open_database
    from lineage.diff.drift import Drift

    database = min(held, key=lambda side: "://" in side.databases[0])
    with open_database(database.databases[0]) as engine:
        drift = Drift(old if database is new else new, database, engine, database is new)
        return list(drift.findings()), drift.not_compared


def _is_database(side: Project) -> bool:
    """Whether it is one database and nothing else. The scripts of a catalog are in one folder."""
    return len(side.databases) == 1 and len({name.partition("/")[0] for name in side.texts}) < 2


def _dbt_comparison(old: Project, new: Project) -> "DbtComparison | None":
    if not any(table.dbt for table in new.tables.values()):
        return None
    from lineage.diff.dbt_changes import DbtComparison

    return DbtComparison(old, new)


def _consumers(project: Project, reached: set[Node], changed: str) -> tuple[str, ...]:
    """The consumers that read the nodes, or that use the `changed` one."""
    known, metrics = project.consumers, reached_metrics(project, reached, changed)
    starts = [changed, *metrics]
    users = reachable(starts, lambda used: (key for key in known if used in known[key].uses))
    found = (*reached_consumers(project, reached), *(known[k] for k in users if k not in starts))
    return (*metrics, *dict.fromkeys(f"{one.kind}:{one.name}" for one in found))
