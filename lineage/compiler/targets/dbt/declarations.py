"""What stands beside a table's query, for `meta`. By it, a manifest reads back as this model."""

from hashlib import sha256

from lineage.compiler.incoming import Incoming
from lineage.compiler.targets.blueprint import OWN_QUERY
from lineage.compiler.targets.texts import filled, jinja_text
from lineage.model import Column, Project, Table
from lineage.model.loading import Computed, FileName, RecordNumber

_HELD: dict[type, str] = {FileName: "file", RecordNumber: "record"}


def of_model(table: Table, project: Project, code: str) -> dict[str, object]:
    """Nothing, if the model's `code` is just the table's query."""
    if f"WITH {OWN_QUERY} AS" not in code:
        return {}
    checked = project.tables[table.journal_of or table.name]
    rows = "Those of its query that pass the key checks."
    if table.journal_of:
        rows = jinja_text(f"Those of its query that fail the key checks of {checked.name}.")
    return filled(
        query=OWN_QUERY,
        checksum=sha256(" ".join(code.split()).encode()).hexdigest()[:16],
        borrowed=list(Incoming(checked, project).borrowed),
        rows=checked.validation.action != "stop" and rows,
    )


def of_column(column: Column) -> dict[str, object]:
    computed = column.source if isinstance(column.source, Computed) else None
    generated = column.generated and column.generated.sql("postgres", comments=False)
    return filled(
        generated=generated and jinja_text(generated),
        decided_by=list(map(jinja_text, column.decided_by)),
        holds=_HELD.get(type(column.source)),
        computed=computed and jinja_text(computed.code),
        parameters=computed and list(map(jinja_text, computed.parameters)),
    )
