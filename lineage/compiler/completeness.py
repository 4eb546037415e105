"""Refusing to build a table whose rows something that was not followed could change."""

from collections.abc import Iterable

from lineage.compiler.dependencies import upstream
from lineage.model import Diagnostics, Project, TableKind

_NAMED = 3


def require_followed(project: Project, tables: Iterable[str] | None = None) -> None:
    """Raises LineageError if a gap could change these tables, or any that they need.

    By default, all the model's own.
    """
    gaps = [gap for gap in project.gaps if gap.changes_rows]
    if not gaps:
        return
    own = (name for name, table in project.tables.items() if table.kind is not TableKind.EXTERNAL)
    needed, refusals = upstream(own if tables is None else tables, project), Diagnostics()
    for gap in gaps:
        if changed := [name for name in gap.writes if name in needed]:
            more = f" and {len(changed) - _NAMED} more" if changed[_NAMED:] else ""
            refusals.error(
                f"{', '.join(changed[:_NAMED])}{more} could get the wrong rows: {gap.reason}",
                gap.location,
                f"{gap.fix or 'remove it'}; `lineage run --table` builds the other tables",
            )
    refusals.settle(project.texts)
