"""Saying why an operator turned a record's rows away."""

from collections.abc import Mapping, Sequence

from sqlglot import exp

from lineage.compiler import keys
from lineage.graph.formulas import sql_text
from lineage.model import Table
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, PRIMARY_KEY
from lineage.trace.plan import operators as op
from lineage.trace.plan.key_checks import Judged
from lineage.trace.plan.rows import Rows
from lineage.trace.plan.variables import Variable
from lineage.trace.results import Stopped
from lineage.trace.workspace import Workspace

_KEY_FAULTS = {
    PRIMARY_KEY: "a column of its key is NULL",
    FOREIGN_KEY: "the row that it refers to does not exist",
    DUPLICATE: "an earlier row has its key",
}


def explain(workspace: Workspace, table: Table, operator: Rows, rows: Rows) -> Stopped:
    if isinstance(operator, op.Filter) and isinstance(operator.input, Judged):
        verdict = [operator.input.verdict[name] for name in (keys.REASON, *keys.KEPT)]
        return key_fault(workspace, table, rows, verdict, operator.input.names)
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


def key_fault(
    workspace: Workspace,
    table: Table,
    rows: Rows,
    verdict: Sequence[Variable],
    columns: Mapping[str, Variable],
) -> Stopped:
    """A failed key check. `verdict` is the reason, then FILE and RECORD of the kept row."""
    shown = [*verdict, *(columns[name] for name in table.primary_key)]
    reason, file, record, *key = workspace.texts(rows, shown, shown, 1)[0]
    kept = dict(zip(table.primary_key, key, strict=True))
    kept |= {"FILE": file, "RECORD": record} if file or record else {}
    journal = table.validation.journal
    fate = f"it is journaled in {journal}" if journal else "it is dropped (IGNORE)"
    detail = f"{_KEY_FAULTS.get(reason, reason)}; {fate}"
    return Stopped(table.name, reason, detail, kept if reason == DUPLICATE else None)
