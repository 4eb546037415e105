"""One node, as a table."""

import csv
import os
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from lineage.model import (
    UNKNOWN_COLUMNS,
    Column,
    Diagnostics,
    EdgeKind,
    Loading,
    Read,
    RowRule,
    Table,
    TableKind,
    fault,
)
from lineage.readers.dbt.declared import drop_implied_casts, own_query, with_declarations
from lineage.readers.dbt.describing import described
from lineage.readers.dbt.entries import SeedConfig
from lineage.readers.dbt.keys import with_keys
from lineage.readers.dbt.manifest import Node
from lineage.readers.dbt.naming import Naming
from lineage.readers.dbt.snapshots import with_history_columns
from lineage.readers.definitions import Definitions
from lineage.readers.files import read_files
from lineage.readers.sql.unfollowed import writing_verb
from lineage.sql.catalog import Catalog
from lineage.sql.parsing import parse_query, parse_type
from lineage.sql.resolve.shape import output_names

_KINDS = {
    "dynamic_table": TableKind.MATERIALIZED_VIEW,
    "ephemeral": TableKind.EPHEMERAL,
    "materialized_view": TableKind.MATERIALIZED_VIEW,
    "view": TableKind.VIEW,
}


class Lowering:
    def __init__(
        self, node: Node, naming: Naming, definitions: Definitions, diagnostics: Diagnostics
    ) -> None:
        """Raises LineageError if the node's SQL does not parse."""
        self.node, self.naming = node, naming
        self.definitions, self.diagnostics = definitions, diagnostics
        kind = _KINDS.get(node.entry.config.materialized, TableKind.TABLE)
        self.table = Table(*naming.parts(node), node.location, kind, dialect=node.dialect)
        self.inputs = [naming.name(parent) for parent in naming.parents(node)]
        if node.code and not node.is_python:
            definitions.texts[node.location.file] = node.code
            query = parse_query(naming.code(node), node.location, node.dialect)
            drop_implied_casts(query)
            own = own_query(query, node)
            self.inputs = naming.write(own or query, node)
            self.table = replace(self.table, query=own or query)
            self.table = with_declarations(self.table, node) if own else self.table
        self._warn_of_hooks()

    def needs(self, known: Collection[str]) -> Iterable[str]:
        return [name for name in self.inputs if name in known and name != self.table.name]

    def lower(self, tables: Mapping[str, Table]) -> Table:
        table = self.table
        if not table.query:
            return self._without_query()
        catalog = Catalog(tables, self.definitions.functions, self.definitions.types)
        if self.node.resource == "snapshot":
            query = with_history_columns(table.query, output_names(table, catalog), self.node)
            table = replace(table, query=query)
        if table.name in self.inputs:
            # An incremental model reads itself, so its columns must be known beforehand.
            columns = tuple(Column(name, table.location) for name in output_names(table, catalog))
            table = replace(table, columns=columns, fixed_columns=True)
        return table

    def finish(self, table: Table) -> Table:
        if self.node.is_python:
            reads = tuple(Read(name, None, EdgeKind.JOIN) for name in self.inputs)
            table = replace(table, row_rules=(RowRule("FROM", (), reads),))
        return with_keys(described(table, self.node, self.diagnostics), self.node, self.naming)

    def _without_query(self) -> Table:
        node, table = self.node, self.table
        columns = self._catalogued_columns() or self._declared_columns() or self._seed_columns()
        if node.is_python:
            self.diagnostics.warn(
                f"{table.name} is a Python model, so only the tables that it reads are known",
                table.location,
                "write it in SQL to see the lineage of its columns",
            )
            return replace(table, columns=columns or (Column(UNKNOWN_COLUMNS, table.location),))
        if columns:
            return with_declarations(replace(table, columns=columns, loading=self._loading()), node)
        self.diagnostics.warn(
            f"the columns of {table.name} are not known, so it is shown as external",
            table.location,
            "run `dbt docs generate`, and keep catalog.json beside the manifest",
        )
        names = [
            node.fold(name) if entry.quote else name.lower()
            for name, entry in node.entry.columns.items()
        ]
        columns = tuple(Column(name, table.location) for name in names if "." not in name)
        return replace(table, kind=TableKind.EXTERNAL, columns=columns)

    def _loading(self) -> Loading:
        folder = self.node.project_folder
        if self.node.resource != "seed":
            return Loading(data_folder=folder and folder / "data")
        return Loading((self.node.location.file,), data_folder=folder)

    def _catalogued_columns(self) -> tuple[Column, ...]:
        node = self.node
        entries = node.catalogued.columns.values()
        return tuple(
            Column(node.fold(entry.name), node.location, parse_type(entry.type, node.dialect))
            for entry in sorted(entries, key=lambda entry: entry.index)
            # BigQuery also lists each field of a struct.
            if node.dialect != "bigquery" or "." not in entry.name
        )

    def _declared_columns(self) -> tuple[Column, ...]:
        return tuple(
            Column(name, self.node.location, parse_type(written, "postgres") if written else None)
            for name, written in self.node.ours.columns
        )

    def _seed_columns(self) -> tuple[Column, ...]:
        node = self.node
        path = node.project_folder and node.project_folder / node.location.file
        # Path.is_file raises on a name that is too long.
        if node.resource != "seed" or not path or not os.path.isfile(path):  # noqa: PTH113
            return ()
        lines = [file.text.partition("\n")[0] for file in read_files([path], self.diagnostics)]
        try:
            header = next(
                csv.reader(lines, delimiter=node.read(node.config, SeedConfig).delimiter), []
            )
        except (csv.Error, TypeError, ValueError) as error:
            fix = "check the file, and the seed's `delimiter`"
            raise fault(f"cannot read this seed's header: {error}", node.location, fix) from None
        fold = str.lower if node.dialect == "snowflake" else node.fold
        return tuple(Column(fold(name), node.location) for name in header)

    def _warn_of_hooks(self) -> None:
        config = self.node.entry.config
        for key, hooks in (("pre-hook", config.pre_hooks), ("post-hook", config.post_hooks)):
            for hook in hooks:
                code = hook if isinstance(hook, str) else hook.sql
                if verb := writing_verb(re.sub(r"{{.*?}}", "this", code)):
                    self.diagnostics.warn(
                        f"the {verb} in a {key} of {self.table.name} is not followed, "
                        "so the data that it moves has no lineage",
                        self.table.location,
                        "to see it, write it as a model",
                    )
