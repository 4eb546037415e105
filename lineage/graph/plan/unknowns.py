"""Gaps that came, went or changed. What one does is not known, so all that it writes may change."""

from collections import Counter
from collections.abc import Iterator, Sequence

from lineage.graph.core import Node
from lineage.graph.impact import decided_by
from lineage.graph.plan.changes import Change, ChangeClass, Finding
from lineage.graph.plan.versions import Version
from lineage.model import Gap


def gap_changes(old: Version, new: Version) -> Iterator[Finding]:
    """That of a table which is added or dropped goes with the table."""
    for name in (name for name in new.project.tables if name in old.project.tables):
        was, now = old.project.gaps_into(name), new.project.gaps_into(name)
        if differing := _differing(was, now):
            nodes = (node for gap in differing for node in decided_by(gap, name))
            yield _finding(f"rows:{name}", name, differing, now, tuple(nodes))
    known = old.project.tables.keys() | new.project.tables.keys()
    was, now = (tuple(g for g in v.project.gaps if known.isdisjoint(g.writes)) for v in (old, new))
    for gap in _differing(was, now):
        yield _finding(f"gap:{gap.location}", None, [gap], now, ())


def _differing(was: Sequence[Gap], now: Sequence[Gap]) -> list[Gap]:
    """The new side's first. Functions have a comparison of their own."""
    was, now = ([gap for gap in side if not gap.function] for side in (was, now))
    before, after = ([gap.checksum or gap.reason for gap in side] for side in (was, now))
    counts, counts_now = Counter(before), Counter(after)
    gaps = zip((*now, *was), (*after, *before), strict=True)
    # Without a checksum, nothing shows that a faulty definition is the same on both sides.
    found = [g for g, k in gaps if counts[k] != counts_now[k] or (g.is_error and not g.checksum)]
    return found or (list(now) if before != after else [])


def _finding(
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
