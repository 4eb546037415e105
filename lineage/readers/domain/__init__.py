"""The reader of Dorieh's domain language.

domain_keys.py lists its keys. `table_definitions.read_table` reads one table, as loaded from files
(loaded_tables.py), made by a SELECT (selected_tables.py) or by a UNION (federation.py).
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

from lineage.model import Diagnostics, Domain, Layer, Table, fault
from lineage.readers.definitions import Deferred, Definitions, Part
from lineage.readers.domain.column_definitions import ExpansionLimits, read_columns
from lineage.readers.domain.domain_keys import (
    INHERITED,
    NOT_A_DOMAIN,
    Fields,
    json_schema,
    read_fields,
    schema_in,
)
from lineage.readers.domain.invalid_records import journal, read_policy
from lineage.readers.domain.sql_fragments import schema_and_relation
from lineage.readers.domain.table_definitions import ModelState, read_table, uniquely_named
from lineage.readers.yaml import Value
from lineage.readers.yaml.key_schema import name_in

__all__ = ["json_schema", "read"]

MOST_GENERATIONS = 100


def read(documents: list[Value], definitions: Definitions, diagnostics: Diagnostics) -> None:
    """Adds the domains and their tables to `definitions`, and every fault to `diagnostics`."""
    state = ModelState(diagnostics, definitions.gaps)
    domains: dict[str, Domain] = {}
    for document in documents:
        file_schema = document.mapping().get("schema")
        if file_schema and file_schema.tag != "str":
            file_schema = None
        for key, value in document.pairs():
            with diagnostics.collecting():
                if value != file_schema and not re.match(NOT_A_DOMAIN, key.text()):
                    fields = _domain_fields(key, value, file_schema, diagnostics)
                    _add(_read_domain(name_in(key), fields, state, definitions), domains)
    definitions.domains += domains.values()


def _domain_fields(
    key: Value, value: Value, file_schema: Value | None, diagnostics: Diagnostics
) -> Fields:
    fields = read_fields("domain", value, diagnostics) if value.tag == "map" else None
    if not fields or "tables" not in map(str.lower, value.mapping()):
        raise fault(
            f'"{key.text()}" is not a domain, since it has no "tables"',
            key.location,
            'start a model with a domain\'s name, and put "tables:" below that',
        )
    if file_schema:
        fields.values.setdefault("schema", file_schema)
    return fields


def _add(domain: Domain, domains: dict[str, Domain]) -> None:
    """A domain may be spread over several files."""
    earlier = domains.get(domain.name, Domain(domain.name, ()))
    domains[domain.name] = Domain(
        domain.name,
        earlier.tables + domain.tables,
        earlier.description or domain.description,
        earlier.reference or domain.reference,
    )


def _read_domain(name: str, fields: Fields, state: ModelState, definitions: Definitions) -> Domain:
    schema = schema_in(fields["schema"]) if fields.text("schema") else None
    reader = _DomainReader(fields, schema, state, definitions)
    tables = tuple(reader.tables(fields.pairs("tables"), ()))
    return Domain(name, tables, fields.prose()[0], fields.text("reference"))


def _outline(head: Table, value: Value, limits: ExpansionLimits, name: str) -> Table | None:
    """What a faulty table says of itself and of its columns."""
    if name != head.name:
        return None
    with (faults := Diagnostics()).collecting():
        fields = read_fields("table", value, faults)
        head = replace(head, **fields.described())
        entries = read_columns(fields, limits, faults)
        head = replace(head, columns=tuple(replace(one.column, source=None) for one in entries))
        return replace(head, layer=Layer(fields.read("layer")) if "layer" in fields else None)
    return head


@dataclass(frozen=True, slots=True)
class _DomainReader:
    domain: Fields
    schema: str | None
    state: ModelState
    definitions: Definitions

    def tables(self, pairs: list[tuple[Value, Value]], above: tuple[str, ...]) -> Iterator[str]:
        """Define these tables, their journals and their children, and yield all their names."""
        diagnostics = self.state.diagnostics
        for key, value in pairs:
            with diagnostics.collecting():
                head = self._head(key)
                if len(above) >= MOST_GENERATIONS or head.name in above:
                    fix = f"keep to {MOST_GENERATIONS} levels, with no table inside itself"
                    raise fault("children are nested too deeply", key.location, fix)
                self.definitions.parts.append(Part((key, value), [head.name]))
                self.definitions.outliners.append(partial(_outline, head, value, self.state.limits))
                if value.tag != "map":
                    self.definitions.broken.add(head.name)
                fields = read_fields("table", value, diagnostics)
                yield from self._define(head, fields, above[-1] if above else None)
                yield from self.tables(fields.pairs("children"), (*above, head.name))

    def _head(self, key: Value) -> Table:
        schema, relation = schema_and_relation(name_in(key))
        if not relation:
            raise fault(
                f'"{key.text()}" is not a table\'s name', key.location, "end it with a name"
            )
        schema = schema or self.schema
        search_path = (self.schema,) if self.schema else ()
        return Table(
            None if schema == "public" else schema, relation, key.location, search_path=search_path
        )

    def _define(self, head: Table, fields: Fields, parent: str | None) -> list[str]:
        self.state.index_names.add((head.schema, head.relation))
        inherited = {key: self.domain[key] for key in INHERITED if key in self.domain}
        fields = replace(fields, values=inherited | fields.values)
        diagnostics, policy, definition = self.state.diagnostics, None, None
        with diagnostics.collecting():
            policy = read_policy(fields, self.domain, head.schema, head.relation, diagnostics)
        with diagnostics.collecting():
            definition = read_table(head, fields, policy, parent, self.state)
        tables, finishers = self.definitions.tables, self.definitions.finishers
        if definition:
            tables.append(Deferred(head.name, head.location, definition.needs, definition.lower))
            finishers.setdefault(head.name, definition.finish)
        else:
            self.definitions.broken.add(head.name)
        if not policy or not policy.journal:
            return [head.name]
        kept = journal(head.name, *policy.journal, policy.location)
        tables.append(kept)
        finishers.setdefault(kept.name, partial(uniquely_named, taken=self.state.index_names))
        return [head.name, kept.name]
