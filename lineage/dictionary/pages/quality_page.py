"""The page of the checks that rows fail: now, as the tables' pages count them, and run by run."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, NamedTuple

from lineage.dictionary.jinja_environment import macros
from lineage.dictionary.page_context import Page, PageContext, ProjectFacts
from lineage.model import Table, TableKind
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, PRIMARY_KEY

if TYPE_CHECKING:
    from lineage.runtime.bookkeeping.accounts import Account, PastRun

_MOST_RUNS = 30
_FATES = {"ignore": "drop", "journal": "journal"}
_RETIRED = "removed"


class Point(NamedTuple):
    run: "PastRun"
    failed: int | None
    """None if the run did not have the rule."""
    judged: int

    @property
    def rate(self) -> float:
        return (self.failed or 0) / (self.judged or 1)


class Check(NamedTuple):
    name: str
    disposition: str
    failed: int | None
    """Of all that the table has judged. None if no run has had the check."""
    points: list[Point]

    @property
    def is_new(self) -> bool:
        return self.failed is None

    @property
    def peak(self) -> float:
        return max((point.rate for point in self.points), default=0)


def has_checks(facts: ProjectFacts) -> bool:
    if any(account.nulls for account in facts.accounts.values()):
        return True
    tables = facts.project.tables.values()
    return any(_dispositions(facts, t) or any(test.status for test in t.tests) for t in tables)


def quality_pages(ctx: PageContext) -> Iterator[Page]:
    facts, template = ctx.facts, macros("quality")
    tables = facts.project.tables.values()
    checked = [(table, checks) for table in tables if (checks := _checks(facts, table))]
    checked.sort(key=lambda pair: not pair[1][0].failed)
    tests = [(table, test) for table in tables for test in table.tests if test.status]
    every = [check for _, checks in checked for check in checks if check.disposition != _RETIRED]
    yield ctx.page("quality/", "Quality", template.page(ctx, checked, every, tests))


def _dispositions(facts: ProjectFacts, table: Table) -> Mapping[str, str]:
    """Key checks that can only stop a run leave nothing to chart."""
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


def _checks(facts: ProjectFacts, table: Table) -> list[Check]:
    """The worst first."""
    if not (own := _dispositions(facts, table)):
        return []

    def failures(account: "Account") -> Mapping[str, int]:
        has_rules = table.ruleset or table.audits
        return account.fired if has_rules else {name: account.left_out[name] for name in own}

    now = failures(facts.accounts[table.name]) if table.name in facts.accounts else {}
    runs = facts.runs_of(table)[-_MOST_RUNS:]
    past = [(run, failures(run.accounts[table.name])) for run in runs]
    ruled = {r.name: r.disposition for r in table.ruleset.rules} if table.ruleset else {}
    checks = (
        Check(
            name,
            own.get(name) or ruled.get(name, _RETIRED),
            now.get(name, 0 if now and name not in own else None),
            [Point(run, n.get(name), run.accounts[table.name].evaluated) for run, n in past],
        )
        for name in own.keys() | {name for _, counts in past for name in counts if counts[name]}
    )
    return sorted(checks, key=lambda one: (-(one.failed or 0), -one.peak, one.name))
