"""The sections that entities add to pages."""

from typing import NamedTuple

from markupsafe import Markup

from lineage.dictionary.jinja_environment import NOTHING, macros
from lineage.dictionary.page_context import PageContext
from lineage.model import Column, Table
from lineage.model.diagnostics import counted
from lineage.model.quality import FLAGS, OK, Disposition, Entity

_THINNEST, _THICKEST = 1.5, 22


class Stage(NamedTuple):
    """A box of the routing diagram, with the band that leads to it."""

    title: str
    note: str
    style: str
    box: tuple[int, int]
    band: tuple[int, int] | None
    """Where the band starts."""
    rows: int | None
    thickness: float


def routing(ctx: PageContext, table: Table) -> Markup:
    if not table.ruleset:
        return NOTHING
    entity = ctx.facts.project.entities[table.relation]
    return macros("quality").routing(ctx, table, entity, _stages(ctx, entity))


def _stages(ctx: PageContext, entity: Entity) -> list[Stage]:
    counts = _counts(ctx, entity)
    flags, rejects = (
        sum(rule.disposition is one and not rule.is_latent for rule in entity.rules)
        for one in (Disposition.FLAG, Disposition.QUARANTINE)
    )
    deduped = "one row per key" if entity.dedupe else "no dedupe: all rows"
    deduped = "one row per version" if entity.has_history else deduped
    layout = [
        ("Bronze", "as delivered", "bronze", (0, 0), None),
        ("Deduped", deduped, "silver", (1, 0), (0, 0)),
        ("Kept", "in this table", "kept", (2, 0), (1, 0)),
        ("Flagged", f"{counted(flags, 'rule')} can flag", "flag", (3, 0), (2, 0)),
    ]
    if entity.dedupe or entity.has_history:
        note = "start no version" if entity.has_history else "lost their key"
        layout.append(("Superseded", note, "lost", (1, 1), (0, 0)))
    if entity.quarantine:
        note = f"{counted(rejects, 'rule')} can reject"
        layout.append(("Rejected", note, "quarantine", (2, 1), (1, 0)))
    most = max(counts.get("Bronze", 0), 1)
    stages = [
        Stage(
            *stage, counts.get(stage[0]), max(_THICKEST * counts.get(stage[0], 0) / most, _THINNEST)
        )
        for stage in layout
    ]
    return [one._replace(style="lost") if one.rows == 0 else one for one in stages]


def _counts(ctx: PageContext, entity: Entity) -> dict[str, int]:
    account = ctx.facts.accounts.get(entity.table)
    if not account:
        return {}
    return {
        "Bronze": account.rows_in,
        "Deduped": account.evaluated,
        "Superseded": account.rows_in - account.evaluated,
        "Kept": account.kept,
        "Flagged": account.flagged,
        "Rejected": account.evaluated - account.kept,
    }


def rules(ctx: PageContext, table: Table, column: Column | None = None) -> Markup:
    """All the table's, or those that bear on one column."""
    own = table.ruleset.rules if table.ruleset else ()
    if column:
        flags = Disposition.FLAG if column.name in (FLAGS, OK) else None
        own = tuple(r for r in own if column.name in r.columns or r.disposition is flags)
    return macros("quality").rules(ctx, table, own) if own else NOTHING


def mapping(ctx: PageContext, table: Table, column: Column) -> Markup:
    if not table.ruleset:
        return NOTHING
    entity = ctx.facts.project.entities[table.relation]
    feeds = {feed.name: feed.table for feed in entity.feeds}
    fields = (field for field in entity.fields if field.name == column.name)
    return NOTHING.join(macros("quality").mapping(ctx, entity, one, feeds) for one in fields)


def measures(ctx: PageContext, table: Table) -> Markup:
    project = ctx.facts.project
    marts = (mart for mart in project.marts.values() if mart.table == table.name)
    metrics = [project.metrics[name] for mart in marts for name in mart.measures]
    return macros("quality").metrics(metrics) if metrics else NOTHING
