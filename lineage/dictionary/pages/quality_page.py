"""The quality page: how often each rule and each key check failed, run by run."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from lineage.dictionary.jinja_environment import NOTHING, macros
from lineage.dictionary.page_context import Page, PageContext, ProjectFacts
from lineage.model import Table, TableKind
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, PRIMARY_KEY

if TYPE_CHECKING:
    from lineage.runtime.bookkeeping.accounts import Account, PastRun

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
