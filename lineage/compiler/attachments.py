"""What belongs to a table but can change without it: comments, indexes, foreign keys, trigger."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

from lineage.compiler import trees
from lineage.compiler.abilities import JUDGED_SETTING
from lineage.compiler.changes import Change, CreateIndex
from lineage.compiler.dependencies import checksum
from lineage.compiler.incoming import stored_kind
from lineage.compiler.statements import Statements
from lineage.compiler.trigger import trigger_function
from lineage.model import ForeignKey, Index, Table, TableKind
from lineage.model.wording import UNDESCRIBED

FOREIGN_KEY = "constraint"


@dataclass(frozen=True, slots=True)
class Attachment:
    kind: str
    name: str
    create: tuple[Change, ...]
    removal: str = ""
    """The SQL that removes it, unless it can be dropped by `sql_name`."""
    sql_name: str = ""
    target: str = ""
    """The table that a foreign key refers to."""
    before_loading: bool = False

    @property
    def checksum(self) -> str:
        return checksum(*map(str, self.create))


def attachments(sql: Statements) -> list[Attachment]:
    """In the order of their creation."""
    found = [_comments(sql)] if sql.abilities.comments else []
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
    own = comment(f"{sql.kind.upper()} {sql.name}", table.description.strip() or UNDESCRIBED)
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
    is_tuned = sql.abilities.indexes
    create = CreateIndex(
        sql.dialect.identifier(name),
        sql.name,
        sql.identifiers(index.columns),
        index.unique,
        sql.dialect.identifier(index.using.lower()) if index.using and is_tuned else "",
        sql.identifiers(index.include) if is_tuned else (),
    )
    sql_name = sql.qualified(sql.table.schema, name)
    return Attachment(
        "index", name, (create,), sql_name=sql_name, before_loading=index.before_loading
    )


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
    return Attachment(FOREIGN_KEY, name, (create,), removal, target=key.table)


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
