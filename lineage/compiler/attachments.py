"""What belongs to a table but can change without it: comments, indexes, foreign keys, trigger."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from lineage.compiler import trees
from lineage.compiler.abilities import JUDGED_SETTING
from lineage.compiler.incoming import stored_kind
from lineage.compiler.statements import Statements
from lineage.compiler.trigger import trigger_function
from lineage.model import ForeignKey, Index, Table, TableKind

FOREIGN_KEY = "constraint"


@dataclass(frozen=True, slots=True)
class Attachment:
    kind: str
    name: str
    create: tuple[str, ...]
    removal: str
    target: str = ""
    """The table that a foreign key refers to."""
    before_loading: bool = False


def attachments(sql: Statements) -> list[Attachment]:
    """In the order of their creation."""
    found = [_comments(sql)]
    if sql.kind != TableKind.VIEW:
        found += (_index(sql, index) for index in _indexes(sql))
    if sql.kind == TableKind.TABLE and sql.abilities.foreign_keys:
        declared = [key for key in sql.table.foreign_keys if can_be_declared(sql, key)]
        found += (_foreign_key(sql, key, number) for number, key in enumerate(declared, 1))
    if sql.abilities.triggers and sql.table.validation.action != "stop":
        found.append(_trigger(sql))
    return found


def _comments(sql: Statements) -> Attachment:
    """The table always has one: a table of its name without any was made by someone else."""

    @cache  # the columns of a wide table often share their descriptions
    def literal(text: str) -> str:
        return sql.dialect.sql(trees.text(text.strip().replace("\0", ""))) if text else "NULL"

    def comment(subject: str, text: str) -> str:
        return f"COMMENT ON {subject} IS {literal(text)}"

    table = sql.table
    described = {
        f"COLUMN {sql.name}.{sql.dialect.identifier(column.name)}": column.description
        for column in table.columns
        if column.description
    }
    own = comment(
        f"{sql.kind.upper()} {sql.name}", table.description.strip() or "Built by lineage."
    )
    create = (own, *(comment(subject, text) for subject, text in described.items()))
    removal = "; ".join(comment(subject, "") for subject in described)
    return Attachment("comments", "", create, removal, before_loading=True)


def _indexes(sql: Statements) -> Iterator[Index]:
    table = sql.table
    if sql.kind == TableKind.MATERIALIZED_VIEW and table.primary_key:
        yield Index(f"{table.relation}_pkey", table.primary_key, unique=True)
    yield from (index for index in table.indexes if index.unique or sql.abilities.indexes)


def _index(sql: Statements, index: Index) -> Attachment:
    name = sql.short(index.name or "_".join((sql.table.relation, *index.columns, "idx")))
    words = ["CREATE UNIQUE INDEX" if index.unique else "CREATE INDEX"]
    words += [sql.dialect.identifier(name), "ON", sql.name]
    if index.using and sql.abilities.indexes:
        words += ["USING", sql.dialect.identifier(index.using.lower())]
    words.append(f"({sql.names_sql(index.columns)})")
    if index.include and sql.abilities.indexes:
        words.append(f"INCLUDE ({sql.names_sql(index.include)})")
    removal = f"DROP INDEX {sql.qualified(sql.table.schema, name)}"
    return Attachment("index", name, (" ".join(words),), removal, "", index.before_loading)


def can_be_declared(sql: Statements, key: ForeignKey) -> bool:
    other: Table | None = sql.dialect.project.tables.get(key.table)
    if not other or stored_kind(other) != TableKind.TABLE:
        return False
    unique = [other.primary_key, *(index.columns for index in other.indexes if index.unique)]
    return any(set(columns) == set(key.referenced) for columns in unique if columns)


def _foreign_key(sql: Statements, key: ForeignKey, number: int) -> Attachment:
    other = sql.dialect.project.tables[key.table]
    name = sql.short(f"{sql.table.relation}_{other.relation}_fkey{number if number > 1 else ''}")
    constraint = f"CONSTRAINT {sql.dialect.identifier(name)}"
    create = (
        f"ALTER TABLE {sql.name} ADD {constraint}\n  FOREIGN KEY ({sql.names_sql(key.columns)}) "
        f"REFERENCES {sql.table_sql(other)} ({sql.names_sql(key.referenced)})"
    )
    removal = f"ALTER TABLE {sql.name} DROP {constraint}"
    return Attachment(FOREIGN_KEY, name, (create,), removal, key.table)


def _trigger(sql: Statements) -> Attachment:
    name = sql.short(f"{sql.table.relation}_validation")
    function, trigger = sql.qualified(sql.table.schema, name), sql.dialect.identifier(name)
    create = (
        f"CREATE TRIGGER {trigger} BEFORE INSERT ON {sql.name} FOR EACH ROW\n"
        f"  WHEN (current_setting('{JUDGED_SETTING}', true) IS DISTINCT FROM 'on')\n"
        f"  EXECUTE FUNCTION {function}()"
    )
    removal = (
        f"DROP TRIGGER IF EXISTS {trigger} ON {sql.name}; DROP FUNCTION IF EXISTS {function}()"
    )
    return Attachment("trigger", name, (trigger_function(sql, function), create), removal)
