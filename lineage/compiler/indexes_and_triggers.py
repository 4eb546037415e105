"""What belongs to a table but can change without it: comments, indexes, constraints, trigger."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from itertools import count

from sqlglot import exp

from lineage.compiler import key_queries
from lineage.compiler.constraint_queries import Violators
from lineage.compiler.incoming_rows import stored_kind
from lineage.compiler.statements import Statements
from lineage.db.change_statements import JUDGED_SETTING, Change, CreateIndex
from lineage.model import Diagnostics, ForeignKey, Index, Project, Table, TableKind
from lineage.model.diagnostics import UNDESCRIBED
from lineage.model.quality import DUPLICATE, FOREIGN_KEY, PRIMARY_KEY
from lineage.model.table import Constraint, ConstraintKind
from lineage.sql import trees
from lineage.sql.fingerprints import checksum

REFERENCE = "constraint"
"""The kind of a declared CHECK too."""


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
    constraint: Constraint | None = None
    """What the stored rows must pass before it is attached."""
    meaning: tuple[str, ...] = ()
    """What else makes it another one when it changes."""

    @property
    def checksum(self) -> str:
        return checksum(*map(str, self.create), *self.meaning)


def attachments(sql: Statements) -> list[Attachment]:
    """In the order of their creation."""
    found = [_comments(sql)] if sql.traits.comments else []
    if sql.kind != TableKind.VIEW:
        found += (_index(sql, index) for index in _indexes(sql))
    found += _constraints(sql)
    if sql.kind == TableKind.TABLE and sql.traits.foreign_keys:
        declared = [
            key for key in sql.table.foreign_keys if can_be_declared(sql.dialect.project, key)
        ]
        found += (_foreign_key(sql, key, number) for number, key in enumerate(declared, 1))
    if sql.traits.triggers and sql.table.validation.action != "stop":
        found.append(_trigger(sql))
    if sql.table.readable_by and sql.traits.grants:
        found += (_grant(sql, role) for role in dict.fromkeys(sql.table.readable_by))
    return found


def _grant(sql: Statements, role: str) -> Attachment:
    right, reader = f"SELECT ON {sql.name}", sql.dialect.identifier(role)
    return Attachment(
        "grant", role, (f"GRANT {right} TO {reader}",), f"REVOKE {right} FROM {reader}"
    )


def _comments(sql: Statements) -> Attachment:
    """The table always has one: a table of its name without any was made by someone else."""

    write = sql.dialect.generator().generate  # no engine that takes comments rewrites a string

    @cache  # the columns of a wide table often share their descriptions
    def literal(text: str) -> str:
        return write(trees.literal(text.strip().replace("\0", "")), copy=False) if text else "NULL"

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
    yield from (index for index in table.indexes if index.unique or sql.traits.indexes)


def _index(sql: Statements, index: Index) -> Attachment:
    name = sql.short(index.name or "_".join((sql.table.relation, *index.columns, "idx")))
    is_tuned = sql.traits.indexes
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


def _constraints(sql: Statements) -> list[Attachment]:
    """One that the engine cannot declare creates nothing: it records that the rows have passed."""
    violators, diagnostics = Violators(sql.incoming), Diagnostics()
    found: dict[str, Attachment] = {}
    for constraint in sql.table.constraints:
        with diagnostics.collecting():
            probe = violators.written(constraint, sql.dialect)
            called = (function.definition for function in violators.functions(constraint))
            meaning = (probe, str(constraint.validated), *called)
            stem = _declared_name(sql, constraint)
            name = next(n for at in count() if (n := sql.short(f"{stem}{at or ''}")) not in found)
            part = Attachment("verified", name, ())
            if declares(sql, constraint):
                part = _declared(sql, violators, constraint, name)
            found[name] = replace(part, constraint=constraint, meaning=meaning)
    diagnostics.settle({})
    return list(found.values())


def declares(sql: Statements, constraint: Constraint) -> bool:
    """PostgreSQL takes no subquery, and of a materialized view only an index."""
    fits = sql.kind == TableKind.TABLE or constraint.kind is ConstraintKind.UNIQUE
    has_query = any(tree.find(exp.Query) for tree in constraint.expressions)
    is_of_some_rows = constraint.kind is ConstraintKind.PARTITIONS and not constraint.validated
    return sql.traits.checks and fits and not has_query and not is_of_some_rows


def _declared_name(sql: Statements, constraint: Constraint) -> str:
    is_of_type = constraint.of_domain or constraint.kind is ConstraintKind.LABELS
    words = (sql.table.relation, *constraint.columns, constraint.name.rpartition(".")[2])
    return "_".join(words) if is_of_type else constraint.name


def _declared(sql: Statements, violators: Violators, one: Constraint, name: str) -> Attachment:
    def written(tree: exp.Expr) -> str:
        return f"({sql.dialect.sql(violators.explicit(tree).unnest(), sql.table)})"

    own, keys = sql.dialect.identifier(name), list(map(written, one.keys))
    condition = written(one.condition) if one.condition else ""
    where = condition and f" WHERE {condition}"
    if one.kind is ConstraintKind.UNIQUE:
        nulls = "" if one.nulls_distinct else " NULLS NOT DISTINCT"
        create = f"{CreateIndex(own, sql.name, keys, unique=True)}{nulls}{where}"
        return Attachment("index", name, (create,), sql_name=sql.qualified(sql.table.schema, name))
    add, removal = (f"ALTER TABLE {sql.name} {verb} CONSTRAINT {own}" for verb in ("ADD", "DROP"))
    if not keys:
        spares = "" if one.validated else " NOT VALID"
        return Attachment(REFERENCE, name, (f"{add} CHECK {condition}{spares}",), removal)
    operators = [clash.operator for clash in one.clashes]
    elements = ", ".join(map(" WITH ".join, zip(keys, operators, strict=True)))
    create = f"{add} EXCLUDE USING {sql.dialect.identifier(one.using)} ({elements}){where}"
    # Without this extension, GiST cannot compare plain values.
    needs = one.using == "gist" and not {"=", "<>", "!="}.isdisjoint(operators)
    extension = ["CREATE EXTENSION IF NOT EXISTS btree_gist"] * needs
    return Attachment("index", name, (*extension, create), removal)


def can_be_declared(project: Project, key: ForeignKey) -> bool:
    other: Table | None = project.tables.get(key.table)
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
    return Attachment(REFERENCE, name, (create,), removal, target=key.table)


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


def trigger_function(sql: Statements, name: str) -> str:
    lines = [
        "#variable_conflict use_variable",
        "DECLARE",
        f"  kept {sql.name}%ROWTYPE;",
        "  failure text;",
        "BEGIN",
        *(f"  {line}" for line in _body(sql)),
        "END",
    ]
    body, quote = "\n".join(lines), "$validation$"
    while quote in body:
        quote = f"{quote[:-1]}_$"
    return (
        f"CREATE FUNCTION {name}() RETURNS trigger\n"
        f"LANGUAGE plpgsql SET search_path FROM CURRENT AS {quote}\n{body}\n{quote}"
    )


def _body(sql: Statements) -> Iterator[str]:
    incoming, table = sql.incoming, sql.table
    new = incoming.columns("new", table.by_name)
    # PostgreSQL computes generated columns after this trigger, but keys and the journal need them.
    for name, value in incoming.generated.items():
        yield f"{sql.sql(new[name])} := {sql.sql(trees.substitute(value, new))};"
    failures = [(_lacks_parent(sql, key), FOREIGN_KEY) for key in table.foreign_keys]
    if table.primary_key:
        has_null = trees.any_of(trees.is_null(new[name].copy()) for name in table.primary_key)
        failures.insert(0, (has_null, PRIMARY_KEY))
    verdict = trees.case(*((test, trees.literal(reason)) for test, reason in failures))
    yield f"failure := ({sql.sql(verdict)});"
    if table.primary_key:
        yield "IF failure IS NULL THEN"
        yield from (f"  {line}" for line in _duplicate_check(sql))
        yield "END IF;"
    yield "IF failure IS NULL THEN"
    yield "  RETURN new;"
    yield "END IF;"
    if sql.journal:
        kept = [
            incoming.columns("kept", [name])[name] if name in table.by_name else exp.null()
            for name in map(str, incoming.origin)
        ]
        values = key_queries.journal_values(incoming, new, [trees.column("failure"), *kept])
        yield f"INSERT INTO {sql.journal.name} ({sql.names_sql(values)})"
        yield f"VALUES ({', '.join(map(sql.sql, values.values()))});"
    yield "RETURN NULL;"


def _lacks_parent(sql: Statements, key: ForeignKey) -> exp.Expr:
    ours = list(sql.incoming.columns("new", key.columns).values())
    theirs = [trees.column(name, "parent") for name in key.referenced]
    parent = trees.aliased(trees.stored(sql.dialect.project.tables[key.table]), "parent")
    match = exp.select("1").from_(parent, copy=False)
    match.where(trees.all_of(map(trees.equals, theirs, ours)), copy=False)
    complete = [] if key.is_parent else [trees.is_set(value.copy()) for value in ours]
    return trees.all_of([*complete, exp.Not(this=exp.Exists(this=match))])


def _duplicate_check(sql: Statements) -> Iterator[str]:
    held, new = (sql.incoming.columns(of, sql.table.primary_key).values() for of in ("held", "new"))
    same_key = trees.all_of(map(trees.equals, held, new))
    yield "-- One inserting transaction at a time, so that each sees the keys of those before it."
    yield "PERFORM pg_advisory_xact_lock(tg_relid::bigint);"
    yield f"SELECT held.* INTO kept FROM {sql.name} AS held WHERE {sql.sql(same_key)};"
    yield "IF found THEN"
    yield f"  failure := '{DUPLICATE}';"
    yield from (f"  {update};" for update in sql.flag(same_key))
    yield "END IF;"
