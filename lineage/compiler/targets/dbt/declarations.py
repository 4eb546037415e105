"""What stands beside a table's query, for `meta`. By it, a manifest reads back as this model."""

from dataclasses import asdict, replace

from lineage.compiler.incoming import Incoming
from lineage.compiler.targets.blueprint import OWN_QUERY
from lineage.compiler.targets.texts import jinja_text
from lineage.model import Column, Project, Table, TableKind
from lineage.model.dbt_meta import HELD, ColumnMeta, TableMeta, checksum_of
from lineage.model.loading import Computed

_HOLDS: dict[type, str] = {type(source): word for word, source in HELD.items()}


def of_table(table: Table, project: Project, code: str = "") -> dict[str, object]:
    """`code` is the text of a model's file. A source has none."""
    keeps_case = any(name != name.lower() for name in (table.name, *table.by_name))
    checksum = checksum_of(code) if code else ""
    meta = TableMeta(default_schema=not table.schema, keeps_case=keeps_case, checksum=checksum)
    if not code and table.kind != TableKind.EXTERNAL:
        meta = replace(meta, columns=tuple((c.name, str(c.type or "")) for c in table.columns))
    if f"WITH {OWN_QUERY} AS" in code:
        checked = project.tables[table.journal_of or table.name]
        borrowed = Incoming(checked, project).borrowed
        meta = replace(meta, query=OWN_QUERY, borrowed=borrowed)
        if len(set(map(str.lower, checked.outputs))) < len(checked.outputs):
            meta = replace(meta, outputs=checked.outputs)
        if checked.validation.action != "stop":
            fail = f"fail the key checks of {checked.name}"
            verdict = fail if table.journal_of else "pass the key checks"
            meta = replace(meta, rows=f"Those of its query that {verdict}.")
    return _written(meta)


def of_column(column: Column) -> dict[str, object]:
    generated = column.generated.sql("postgres", comments=False) if column.generated else ""
    meta = ColumnMeta(generated, column.decided_by, _HOLDS.get(type(column.source), ""))
    if isinstance(column.source, Computed):
        meta = replace(meta, computed=column.source.code, parameters=column.source.parameters)
    return _written(meta)


def _written(meta: TableMeta | ColumnMeta) -> dict[str, object]:
    """dbt renders each text of `meta` with Jinja."""

    def escaped(value: object) -> object:
        if isinstance(value, tuple):
            return list(map(escaped, value))
        return jinja_text(value) if isinstance(value, str) else value

    return {key: escaped(value) for key, value in asdict(meta).items() if value}
