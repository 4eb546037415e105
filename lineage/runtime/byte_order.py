"""Tables that release 0.1.0 filled, in which the bytes of a text decided which row had a key.

They have the fingerprints that they have today, so an entry in the account tells the others.
"""

from dataclasses import replace

from lineage.compiler.dependencies import upstream
from lineage.model import Project, Table, fault
from lineage.model.quality import DUPLICATE
from lineage.runtime.bookkeeping.ledger import AccountEntry, Ledger
from lineage.sql.natural_order import naturally, without_natural_order

NATURAL_ORDER = "natural order"


def picks_rows(table: Table) -> bool:
    """Whether an order decides which of its query's rows the table keeps."""
    is_judged = bool(table.primary_key) and table.validation.action != "stop"
    return bool(table.query and (table.routing or is_judged))


def outdated(project: Project, ledger: Ledger) -> list[Table]:
    """Those of which natural order may keep other rows."""
    tables = [t for t in project.tables.values() if picks_rows(t) and t.name in ledger.tables]
    entries = ledger.read(AccountEntry) if tables else []
    natural = {e.table_name for e in entries if e.outcome == NATURAL_ORDER}
    repeated = {e.table_name for e in entries if e.reason == DUPLICATE}

    def has_numbered_files(table: Table) -> bool:
        names = (n for read in upstream([table.name], project) for n in ledger.files.get(read, ()))
        in_order = sorted(names)
        return in_order != sorted(in_order, key=naturally)

    return [
        table
        for table in tables
        if table.name not in natural
        and (table.routing or (table.name in repeated and has_numbered_files(table)))
    ]


def as_filled(project: Project, ledger: Ledger) -> Project:
    """The project with the queries that gave the stored rows. Raises LineageError."""
    tables = dict(project.tables)
    for table in outdated(project, ledger):
        if not (table.routing and table.query):
            message = f"{ledger.engine.label} is out of date: {table.name} may keep other rows now"
            raise fault(message, table.location, "bring it up to date with `lineage run`")
        rows, verdicts = map(without_natural_order, (table.routing.rows, table.routing.verdicts))
        routing = replace(table.routing, rows=rows, verdicts=verdicts)
        query = without_natural_order(table.query)
        tables[table.name] = replace(table, query=query, routing=routing)
    return replace(project, tables=tables)
