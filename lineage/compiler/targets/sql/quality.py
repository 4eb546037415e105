"""Rules, rejects and audits in the script that builds an empty database."""

from collections.abc import Iterator

from lineage.compiler.audits import Companions
from lineage.compiler.changes import Change, CreateAs
from lineage.compiler.statements import Statements
from lineage.compiler.targets.sql.checks import failing
from lineage.model.quality import VERDICTS


def routed(sql: Statements, companions: Companions) -> Iterator[Change]:
    """Leaves VERDICTS for `audited`."""
    routing = sql.table.routing
    assert routing
    yield CreateAs(VERDICTS, sql.sql(companions.verdicts), temporary=True)
    yield sql.insert(companions.kept())
    if routing.entries and sql.lasting_journal:
        rejected = routing.entries.where("_won AND _rejected")
        yield sql.lasting_journal.insert(companions.explicit(rejected))


def audited(sql: Statements, companions: Companions) -> Iterator[str]:
    """Each audit is a query that fails, with the audit's name, if there is an offender."""
    table = sql.table
    for audit in (audit for audit in companions.audits if audit.blocking):
        offenders = sql.sql(companions.explicit(audit.query))
        yield failing(sql, offenders, f"the audit {audit.name} fails")
    if table.routing:
        yield f"DROP TABLE {VERDICTS}"
    if table.scorecard and sql.lasting_journal:
        yield f"INSERT INTO {sql.lasting_journal.name} SELECT * FROM {sql.name}"
