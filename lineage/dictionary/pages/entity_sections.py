"""The sections that entities add to pages, and the page of how often each rule failed."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from markupsafe import Markup

from lineage.dictionary.jinja_environment import NOTHING, macros
from lineage.dictionary.page_context import Page, PageContext, ProjectFacts
from lineage.model import Column, Table, TableKind
from lineage.model.diagnostics import counted
from lineage.model.quality import (
    DUPLICATE,
    FLAGS,
    FOREIGN_KEY,
    OK,
    PRIMARY_KEY,
    Disposition,
    Entity,
)

if TYPE_CHECKING:
    from lineage.runtime.bookkeeping.accounts import Account, PastRun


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
    layout = [
        ("Bronze", "as delivered", "bronze", (0, 0), None),
        ("Deduped", deduped, "silver", (1, 0), (0, 0)),
        ("Kept", "in this table", "kept", (2, 0), (1, 0)),
        ("Flagged", f"{counted(flags, 'rule')} can flag", "flag", (3, 0), (2, 0)),
    ]
    if entity.dedupe:
        layout.append(("Superseded", "lost their key", "lost", (1, 1), (0, 0)))
    if entity.quarantine:
        note = f"{counted(rejects, 'rule')} can reject"
        layout.append(("Rejected", note, "quarantine", (2, 1), (1, 0)))
    most = max(counts.get("Bronze", 0), 1)
    return [
        Stage(
            *stage, counts.get(stage[0]), max(_THICKEST * counts.get(stage[0], 0) / most, _THINNEST)
        )
        for stage in layout
    ]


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


_MOST_RUNS = 30
_FATES = {"stop": "fail", "ignore": "drop", "journal": "journal"}
_RETIRED = "removed"


class Point(NamedTuple):
    run: "PastRun"
    failed: int | None
    """None if the run did not have the rule."""
    judged: int

    @property
    def rate(self) -> float:
        return (self.failed or 0) / (self.judged or 1)


class Series(NamedTuple):
    rule: str
    disposition: str
    points: list[Point]

    @property
    def peak(self) -> float:
        return max((point.rate for point in self.points), default=0)


def has_checks(facts: ProjectFacts) -> bool:
    return any(_checks(facts, table) for table in facts.project.tables.values())


def quality_pages(ctx: PageContext) -> Iterator[Page]:
    facts, template = ctx.facts, macros("quality")
    charts = []
    for table in facts.project.tables.values():
        if checks := _checks(facts, table):
            runs = [run for run in facts.history if table.name in run.accounts][-_MOST_RUNS:]
            series = sorted(_series(table, checks, runs), key=lambda one: (-one.peak, one.rule))
            charts.append(template.chart(ctx, table, series, runs))
    yield ctx.page("quality/", "Quality", template.head(ctx, NOTHING.join(charts)))


def _checks(facts: ProjectFacts, table: Table) -> Mapping[str, str]:
    """Each with its disposition. Key checks that can only stop a run leave nothing to chart."""
    if table.ruleset:
        return {r.name: r.disposition for r in table.ruleset.rules if not r.is_latent}
    if table.audits:
        checks = facts.project.reconciliations.values()
        return {check.name: check.disposition for check in checks if check.table == table.name}
    if table.kind is not TableKind.TABLE or table.validation.action == "stop":
        return {}
    reasons = [PRIMARY_KEY, DUPLICATE] * bool(table.primary_key)
    reasons += [FOREIGN_KEY] * bool(table.foreign_keys)
    return dict.fromkeys(reasons, _FATES[table.validation.action])


def _series(table: Table, checks: Mapping[str, str], runs: list["PastRun"]) -> Iterator[Series]:
    accounts = [run.accounts[table.name] for run in runs]
    failures = [_failures(table, account, checks) for account in accounts]
    latent = {r.name: r.disposition for r in table.ruleset.rules} if table.ruleset else {}
    past = {rule for counts in failures for rule, count in counts.items() if count}
    for rule in checks.keys() | past:
        points = [
            Point(run, counts.get(rule), account.evaluated)
            for run, account, counts in zip(runs, accounts, failures, strict=True)
        ]
        yield Series(rule, checks.get(rule) or latent.get(rule, _RETIRED), points)


def _failures(table: Table, account: "Account", checks: Mapping[str, str]) -> Mapping[str, int]:
    if table.ruleset or table.audits:
        return account.fired
    return {name: account.journaled.get(name, 0) + account.dropped.get(name, 0) for name in checks}
