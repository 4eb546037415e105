"""dbt's name for each table. Those of models must differ whatever their schemas."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from lineage.compiler.targets.blueprint import Blueprint
from lineage.compiler.targets.blueprint.fragments import Sql
from lineage.compiler.targets.texts import UNSUPPORTED, Names, jinja_text, safe_name
from lineage.model import Diagnostic, Diagnostics, Table

_UNESCAPED = re.compile(r"""["'\\\x00-\x1f]|^\s|\s$""")
"""dbt writes a table's name into SQL as it is, and trims it."""


class Nodes:
    def __init__(self, blueprint: Blueprint, diagnostics: Diagnostics) -> None:
        self._models, self.schema = blueprint.models, blueprint.schema
        tables = [model.table for model in blueprint.models.values()]
        counts, names = Counter(table.relation for table in tables), Names()
        self.names = {
            table.name: names.claim(
                table.schema if counts[table.relation] > 1 else "", table.relation
            )
            for table in sorted(tables, key=lambda table: (counts[table.relation], table.name))
        }
        self.names |= {table.name: safe_name(table.relation) for table in blueprint.sources}
        diagnostics.add(*_refusals([*blueprint.sources, *tables]))

    def folder(self, table: Table) -> str:
        return f"models/{safe_name(self.schema(table))}"

    def call(self, table: Table) -> str:
        name = self.names[table.name]
        if table.name in self._models:
            return f"ref('{name}')"
        return f"source('{safe_name(self.schema(table))}', '{name}')"

    def reference(self, table: Table) -> str:
        return f"{{{{ {self.call(table)} }}}}"

    def sql(self, sql: Sql, own: Table | None = None) -> str:
        return sql.text(lambda t: "{{ this }}" if t is own else self.reference(t), jinja_text)


def _refusals(tables: Iterable[Table]) -> Iterator[Diagnostic]:
    firsts: dict[str, Table] = {}
    for table in tables:
        if any(map(_UNESCAPED.search, (table.schema or "", table.relation))):
            message = f"dbt cannot write the name of the table {table.name}"
            fix = "take quotes, backslashes and outer spaces out of the name"
            yield Diagnostic(message, table.location, fix, code=UNSUPPORTED)
        if (first := firsts.setdefault(table.name.lower(), table)) is not table:
            message = f'dbt takes the tables "{first.name}" and "{table.name}" for one'
            yield Diagnostic(message, table.location, "rename one of them", code=UNSUPPORTED)
