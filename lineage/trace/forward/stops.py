"""Saying why an operator turned a record's rows away."""

from sqlglot import exp

from lineage.compiler import keys
from lineage.graph.formulas import sql_text
from lineage.model import Table
from lineage.trace.plan import operators as op
from lineage.trace.plan.key_checks import Judged
from lineage.trace.results import Stopped
from lineage.trace.samples import sample
from lineage.trace.workspace import Workspace

_KEY_FAULTS = {
    keys.PRIMARY_KEY: "a column of its key is NULL",
    keys.FOREIGN_KEY: "the row that it refers to does not exist",
    keys.DUPLICATE: "an earlier row has its key",
}


def explain(workspace: Workspace, table: Table, operator: op.Rows, rows: op.Rows) -> Stopped:
    if isinstance(operator, op.Filter) and isinstance(operator.input, Judged):
        return _key_check(workspace, table, operator.input, rows)
    if isinstance(operator, op.Filter):
        failed = (
            written
            for condition, written in zip(operator.conditions, operator.written, strict=False)
            if condition in operator.testable and not workspace.count(rows, [condition])
        )
        shown = next(failed, None) or (operator.written and exp.and_(*operator.written))
        detail = f"it fails {sql_text(shown, table)}" if shown else "other rows come before it"
        return Stopped(table.name, operator.reason, detail)
    if isinstance(operator, op.Join):
        conditions = " and ".join(sql_text(condition, table) for condition in operator.written)
        return Stopped(table.name, "no join partner", conditions and f"no row matches {conditions}")
    if isinstance(operator, op.Combine):
        has = "has" if operator.operation is exp.Except else "lacks"
        return Stopped(table.name, operator.operation.key.upper(), f"the other side {has} this row")
    return Stopped(table.name, "no elements", "the array or set that it is spread over is empty")


def _key_check(workspace: Workspace, table: Table, judged: Judged, rows: op.Rows) -> Stopped:
    key = {name: judged.names[name] for name in table.primary_key}
    _, (row, *_) = sample(workspace, rows, {**judged.verdict, **key})
    named = {name: row[name] for name in key}
    return key_fault(table, row[keys.REASON] or "", row[keys.KEPT[0]], row[keys.KEPT[1]], named)


def key_fault(
    table: Table, reason: str, file: str | None, record: str | None, key: dict[str, str | None]
) -> Stopped:
    """A failed key check. For a duplicate, `file` and `record` are those of the kept row."""
    kept = {**key, **({"FILE": file, "RECORD": record} if file or record else {})}
    journal = table.validation.journal
    fate = f"it is journaled in {journal}" if journal else "it is dropped (IGNORE)"
    detail = f"{_KEY_FAULTS.get(reason, reason)}; {fate}"
    return Stopped(table.name, reason, detail, kept if reason == keys.DUPLICATE else None)
