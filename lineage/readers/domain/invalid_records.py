"""`invalid.records`: what happens to a row that fails a key check, and the journal."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlglot import exp

from lineage.model import (
    Column,
    DataType,
    Diagnostics,
    Index,
    Location,
    Table,
    TableKind,
    Validation,
    did_you_mean,
    fault,
    table_name,
)
from lineage.model.datatype import BIGINT, VARCHAR
from lineage.readers.definitions import Deferred
from lineage.readers.domain.domain_keys import Facts, Fields, read_fields, schema_in
from lineage.readers.yaml.key_schema import name_in

_FLAG_COLUMN = "quality"


@dataclass(frozen=True, slots=True)
class Policy:
    """Without a journal, failed rows are dropped."""

    location: Location
    facts: Facts
    journal: tuple[str | None, str] | None = None

    @property
    def journal_name(self) -> str | None:
        return table_name(*self.journal) if self.journal else None


def read_policy(
    fields: Fields, domain: Fields, schema: str | None, relation: str, diagnostics: Diagnostics
) -> Policy | None:
    if "invalid.records" not in fields:
        return None
    policy = read_fields("policy", fields["invalid.records"], diagnostics)
    at = policy["action"].location
    notes = (("invalid records", policy.prose()[0]), ("policy", policy.text("reference")))
    facts = tuple(note for note in notes if note[1])
    if policy.read("action") == "ignore":
        return Policy(at, facts)
    target = read_fields("target", policy["target"], diagnostics)
    journal = _name(target, "schema", domain) or schema, _name(target, "table", domain) or relation
    if table_name(*journal) == table_name(schema, relation):
        fix = 'give "target" another schema or table'
        raise fault("a table cannot be its own journal", target.whole.location, fix)
    return Policy(at, facts, journal)


def _name(target: Fields, key: str, domain: Fields) -> str | None:
    name = name_in(target[key]) if key in target else None
    if not name or not name.startswith("$"):
        return name
    if name[1:] not in domain:
        schemas = [f"${known}" for known in domain.values if known.startswith("schema.")]
        fix = did_you_mean(name, schemas, f'add "{name[1:]}" to the domain')
        raise fault(f'the domain has no key "{name[1:]}"', target[key].location, fix)
    return schema_in(domain[name[1:]])


def validated(table: Table, policy: Policy | None) -> Table:
    if not policy:
        return table
    if table.kind is not TableKind.TABLE:
        fix = 'set "type: table" under "create", or remove "invalid.records"'
        raise fault(f"a {table.kind} cannot turn rows away", policy.location, fix)
    if not table.primary_key and not table.foreign_keys:
        raise fault(f"{table.name} has no key to check", policy.location, 'add a "primary_key"')
    validation = Validation(
        "journal" if policy.journal else "ignore",
        policy.journal_name,
        _FLAG_COLUMN if _FLAG_COLUMN in table.by_name else None,
    )
    return replace(table, validation=validation, facts=table.facts + policy.facts)


def journal(checked: str, schema: str | None, relation: str, at: Location) -> Deferred:
    """A copy of the checked table without its keys, and with the reason for each row."""

    def lower(tables: Mapping[str, Table]) -> Table:
        table = tables[checked]
        added = _added_columns(table, at)
        if taken := [column.name for column in added if column.name in table.by_name]:
            fix = f"rename it in {checked}"
            raise fault(f'the journal needs the name "{taken[0]}" for its own column', at, fix)
        return Table(
            schema,
            relation,
            at,
            columns=(*map(_unchecked, table.columns), *added),
            query=table.query and table.query.copy(),
            search_path=table.search_path,
            fixed_columns=table.fixed_columns,
            journal_of=checked,
            indexes=(Index(f"{relation}_reason_idx", ("reason",)),),
            description=f"The rows that failed a key check of {checked}, each with its reason.",
            tags=table.tags,
            owner=table.owner,
        )

    return Deferred(
        table_name(schema, relation), at, lambda _: [checked], lower, journal_of=checked
    )


def _unchecked(column: Column) -> Column:
    default, generated = (tree and tree.copy() for tree in (column.default, column.generated))
    return replace(
        column, not_null=False, default=default, generated=generated, derivations=(), functions=()
    )


def _added_columns(table: Table, at: Location) -> tuple[Column, ...]:
    references = (name for key in table.foreign_keys for name in key.columns)
    record = table.record_column or table.by_name.get("record")
    return (
        Column(
            "reason",
            at,
            DataType("varchar", (16,)),
            "The first check that the row failed: PRIMARY KEY, FOREIGN KEY or DUPLICATE.",
            decided_by=tuple(dict.fromkeys((*table.primary_key, *references))),
        ),
        Column(
            "ref_file",
            at,
            VARCHAR,
            "For a DUPLICATE, the FILE of the row that was kept.",
            decided_by=table.primary_key,
        ),
        Column(
            "ref_record",
            at,
            (record and record.type) or BIGINT,
            "For a DUPLICATE, the RECORD of the row that was kept.",
            decided_by=table.primary_key,
        ),
        Column(
            "recorded_at",
            at,
            DataType("timestamp"),
            "When the row was first journaled.",
            default=exp.CurrentTimestamp(),
        ),
    )
