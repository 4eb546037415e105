"""Reading who may do what with a PostgreSQL table, view or function, and making it so again."""

from collections.abc import Iterator
from typing import NamedTuple

from lineage.db.engine import Engine


class Grant(NamedTuple):
    privilege: str
    column: str
    """Empty for the whole object."""
    grantee: str
    grantor: str
    is_grantable: bool


class Access(NamedTuple):
    """Every name in it is SQL."""

    name: str
    """With the types of a function's parameters."""
    kind: str
    owner: str
    grants: list[Grant]
    options: list[str]
    """Such as `security_barrier='true'`."""
    row_security: list[str]
    """ENABLE and FORCE."""


class Policy(NamedTuple):
    schema: str
    table: str
    name: str
    create: str
    drop: str


_GRANTS = """(
    SELECT coalesce(json_agg(json_build_array(
        privilege_type, part,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
        grantor::regrole::text, is_grantable) ORDER BY place, ordinality), '[]')
    FROM ({}) AS lists (place, part, acl), aclexplode(acl) WITH ORDINALITY)"""
_OF_COLUMNS = """
    SELECT 0, '', coalesce(relacl, acldefault('r', relowner)) UNION ALL
    SELECT attnum, quote_ident(attname), attacl FROM pg_attribute
    WHERE attrelid = c.oid AND NOT attisdropped"""
_OF_RELATION = f"""
    SELECT format('%s.%I', relnamespace::regnamespace, relname),
        CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' ELSE 'TABLE' END,
        relowner::regrole::text, {_GRANTS.format(_OF_COLUMNS)},
        ARRAY(SELECT format('%I=%L', option_name, option_value)
            FROM pg_options_to_table(reloptions)),
        array_remove(ARRAY[CASE WHEN relrowsecurity THEN 'ENABLE' END,
            CASE WHEN relforcerowsecurity OR oid = ANY($3::oid[]) THEN 'FORCE' END], NULL)
    FROM pg_class AS c
    WHERE relnamespace = to_regnamespace(quote_ident($1)) AND relname = $2::name"""
_OF_ROUTINES = f"""
    SELECT oid::regprocedure::text, 'ROUTINE', proowner::regrole::text,
        {_GRANTS.format("SELECT 0, '', coalesce(proacl, acldefault('f', proowner))")},
        ARRAY[]::text[], ARRAY[]::text[]
    FROM pg_proc WHERE pronamespace = to_regnamespace(quote_ident($1)) AND proname = $2::name"""
_POLICIES = """
    SELECT schemaname, tablename, policyname,
        concat_ws(' ', format('CREATE POLICY %I ON %I.%I', policyname, schemaname, tablename),
            'AS', permissive, 'FOR', cmd,
            'TO', (SELECT string_agg(quote_ident(role), ', ') FROM unnest(roles) AS role),
            'USING (' || qual || ')', 'WITH CHECK (' || with_check || ')'),
        format('DROP POLICY %I ON %I.%I', policyname, schemaname, tablename)
    FROM pg_policies WHERE (schemaname, tablename, policyname) IN (
        SELECT nspname, relname, polname FROM pg_policy AS p
        JOIN pg_class AS c ON c.oid = polrelid JOIN pg_namespace AS n ON n.oid = relnamespace
        JOIN pg_depend ON classid = 'pg_policy'::regclass AND objid = p.oid WHERE refobjid = {})"""
_OUR_ROLE = "SELECT coalesce(quote_ident(nullif(current_setting('role'), 'none')), 'NONE')"
_ROLES = """
    SELECT oid::regrole::text, pg_has_role(oid, 'MEMBER') AND has_schema_privilege(oid, $1, 'USAGE')
    FROM pg_roles"""
_COLUMNS = """
    SELECT quote_ident(attname) FROM pg_attribute
    WHERE attrelid = $1::text::regclass AND NOT attisdropped"""


def read_access(engine: Engine, schema: str, name: str, *, is_routine: bool) -> list[Access]:
    """One for a table or view, and one for each overload of a function."""
    if is_routine:
        return [as_access(row) for row in engine.rows(_OF_ROUTINES, [schema, name])]
    unforced = list(engine.unforced.values())
    return [as_access(row) for row in engine.rows(_OF_RELATION, [schema, name, unforced])]


def as_access(values: tuple[object, ...]) -> Access:
    """From a row, or from JSON."""
    access = Access._make(values)
    return access._replace(grants=[Grant(*grant) for grant in access.grants])


def policies_using(engine: Engine, access: Access) -> list[Policy]:
    """Those on the object, and those that read or call it."""
    kind = "regprocedure" if access.kind == "ROUTINE" else "regclass"
    found = engine.rows(_POLICIES.format(f"$1::text::{kind}"), [access.name])
    return [Policy(*row) for row in found]


def restore_access(engine: Engine, schema: str, before: Access, now: Access) -> None:
    """Give a new object what the one before it had, whatever default privileges gave it."""
    if before == now:
        return
    can_act_as: dict[str, bool] = dict(engine.rows(_ROLES, [schema]))
    owner = before.owner if before.owner in can_act_as else now.owner
    alter = f"ALTER {now.kind} {now.name}"
    changes = [f"{alter} {word} ROW LEVEL SECURITY" for word in before.row_security]
    if before.options and before.kind == now.kind:
        changes.append(f"{alter} SET ({', '.join(before.options)})")
    if owner != now.owner:
        changes.append(f"{alter} OWNER TO {owner}")
    subject = f"{'ROUTINE' if now.kind == 'ROUTINE' else 'TABLE'} {now.name}"
    holders = ", ".join({owner, *(grant.grantee for grant in now.grants)})
    changes.append(f"REVOKE ALL ON {subject} FROM {holders} CASCADE")
    found = [] if now.kind == "ROUTINE" else engine.rows(_COLUMNS, [now.name])
    columns = {"", *(name for (name,) in found)}
    grants = [
        grant
        for grant in before.grants
        if grant.column in columns and grant.grantee in (*can_act_as, "PUBLIC")
    ]
    engine.apply(*changes, *_granting(engine, subject, owner, grants, can_act_as))


def _granting(
    engine: Engine, subject: str, owner: str, grants: list[Grant], can_act_as: dict[str, bool]
) -> Iterator[str]:
    """Each by its grantor where we may act as that role, so that it can still revoke the grant."""
    ours = engine.value(_OUR_ROLE)
    options: set[tuple[str, str, str]] = set()
    for grant in sorted(grants, key=lambda grant: grant.grantor != owner):
        privilege, column, grantee, grantor, is_grantable = grant
        statement = f"GRANT {privilege} {column and f'({column})'} ON {subject} TO {grantee}"
        statement += " WITH GRANT OPTION" * is_grantable
        has_option = not options.isdisjoint((privilege, part, grantor) for part in ("", column))
        if has_option and can_act_as[grantor]:
            statement = f"SET LOCAL ROLE {grantor}; {statement}; SET LOCAL ROLE {ours}"
        if is_grantable:
            options.add((privilege, column, grantee))
        yield statement
