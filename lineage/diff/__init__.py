"""What a change to a model does. Start at `plan`, which runs each of the _COMPARISONS."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from lineage.compiler.rule_queries import with_orphans
from lineage.diff.change_list import Change, ChangeClass, Finding, Plan, Scope
from lineage.diff.column_changes import column_changes, function_changes
from lineage.diff.entity_changes import declared_tables, entity_changes, measure_changes
from lineage.diff.model_version import Version
from lineage.diff.table_changes import (
    added_and_dropped_tables,
    constraint_changes,
    gap_changes,
    label_changes,
    row_changes,
    setting_changes,
)
from lineage.graph.column_graph import Node
from lineage.model import Project, TableKind
from lineage.model.masking import masked_sql
from lineage.process_settings import our_settings

__all__ = ["Change", "ChangeClass", "Plan", "Scope", "plan"]

_COMPARISONS: tuple[Callable[[Version, Version], Iterable[Finding]], ...] = (
    added_and_dropped_tables,
    function_changes,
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
    was, now = Version(old, declared_tables(old)), Version(new, declared_tables(new))
    changes: list[Change] = []
    backfill: dict[str, None] = {}
    replay: dict[str, None] = {}
    stale: set[str] = set()
    for finding in (found for compare in _COMPARISONS for found in compare(was, now)):
        side, change = was if finding.in_old else now, finding.change
        affected = _affected(finding, side)
        touched = {node.table for node in affected}
        gaps = tuple(gap for gap in side.project.gaps if not touched.isdisjoint(gap.tables))
        shown = replace(change, before=masked_sql(change.before), after=masked_sql(change.after))
        changes.append(replace(shown, affects=tuple(map(str, affected)), gaps=gaps))
        if finding.backfill is None:
            stale.update(node.table for node in affected)
        backfill.update(dict.fromkeys(finding.backfill or ()))
        replay.update(dict.fromkeys(finding.replay))
    backfill.update((n, None) for n, t in new.tables.items() if n in stale and t.kind in _STORED)
    changes.sort(key=lambda change: -change.change_class.severity)
    impact = sorted({name for change in changes for name in change.affects})
    scopes = Scope(tuple(backfill)), Scope(with_orphans(replay, new))
    unknown = dict.fromkeys((*new.gaps, *(gap for gap in old.gaps if gap.is_error)))
    return Plan(tuple(changes), *scopes, tuple(impact), tuple(unknown))


def _affected(finding: Finding, version: Version) -> list[Node]:
    # An entity or a field that no mapping fills is not in the graph.
    nodes = tuple(node for node in finding.nodes if node in version.graph.columns)
    reached, order = version.impact.of(nodes), version.shown_columns
    return sorted(reached & order.keys(), key=order.__getitem__)
