"""Owners, grants and row security outlast every edit of a model, on PostgreSQL."""

import uuid

import pytest

from tests.readers.entities.specs import entity, mapping, model, rules
from tests.runtime.warehouse import CUSTOMERS, ORDERS, SHOP, Warehouse, ask

MODEL = """
CREATE TABLE a (n int, site text);
CREATE TABLE b (n int);
CREATE FUNCTION twice(n int) RETURNS int LANGUAGE sql AS 'SELECT n * 2';
CREATE TABLE t AS SELECT twice(n) AS n, site FROM a;
CREATE VIEW v AS SELECT n, site FROM t;
CREATE MATERIALIZED VIEW "M m" AS SELECT n, site FROM v;
"""
GRANTS = """
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO {other};
GRANT SELECT, UPDATE (n) ON a, t, v TO {reader} WITH GRANT OPTION;
GRANT SELECT (site) ON "M m" TO {reader}; GRANT INSERT ON t TO PUBLIC;
SET ROLE {reader}; GRANT SELECT (n) ON t TO {other}; RESET ROLE;
REVOKE EXECUTE ON FUNCTION twice FROM PUBLIC; GRANT EXECUTE ON FUNCTION twice TO {reader};
ALTER FUNCTION twice OWNER TO {other}; ALTER TABLE a OWNER TO {other};
"""
GUARDS = """
ALTER TABLE t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY, SET (fillfactor = 70);
CREATE POLICY "own site" ON t FOR SELECT TO {reader} USING (site = 'N');
CREATE POLICY small ON t AS RESTRICTIVE FOR UPDATE USING (n < 9) WITH CHECK (twice(n) < 99);
CREATE POLICY known ON b USING (n IN (SELECT v.n FROM v));
ALTER VIEW v SET (security_barrier, security_invoker = on);
"""
ACCESS = """
SELECT oid::regclass::text, relowner::regrole::text, relrowsecurity, relforcerowsecurity,
    reloptions,
    ARRAY(SELECT a::text FROM aclexplode(coalesce(relacl, acldefault('r', relowner))) a ORDER BY 1),
    ARRAY(SELECT attname || a::text FROM pg_attribute, aclexplode(attacl) a
        WHERE attrelid = c.oid ORDER BY 1),
    ARRAY(SELECT p::text FROM pg_policies p WHERE tablename = relname ORDER BY 1)
FROM pg_class c WHERE oid > 16383 AND relkind IN ('r', 'v', 'm')
UNION ALL SELECT proname, proowner::regrole::text, NULL, NULL, NULL,
    ARRAY(SELECT a::text FROM aclexplode(proacl) a ORDER BY 1), NULL, NULL
FROM pg_proc WHERE proname = 'twice' ORDER BY 1"""


@pytest.fixture
def roles(postgres):
    """Roles belong to the server, which all tests share."""
    names = {role: f'"{role} {uuid.uuid4().hex[:8]}"' for role in ("reader", "other", "builder")}
    ask(postgres, "; ".join(f"CREATE ROLE {name} LOGIN" for name in names.values()))
    return names


@pytest.fixture
def house(tmp_path, postgres, cli):
    return Warehouse(tmp_path, postgres, cli)


def build(house):
    house.script(MODEL)
    house.file("a/1.csv", "n,site\n1,N\n2,S\n")
    house.run()


@pytest.fixture
def granted(house, roles):
    build(house)
    house.ask(GRANTS.format(**roles))
    return house


@pytest.fixture
def guarded(granted, roles):
    granted.ask(GUARDS.format(**roles))
    return granted


@pytest.mark.parametrize(
    ("old", "new", "options"),
    [
        ("FROM a;", "FROM a WHERE n > 0;", ()),
        ("n * 2", "n * 3", ()),
        ("n, site FROM t", "n, site, 1 AS one FROM t", ("--table", "v")),
        ("site text", "site text, more int DEFAULT 1", ("--reset",)),
        ("site text", "site text, more int DEFAULT 1", ("--reset", "--incremental")),
    ],
)
def test_all_outlasts_an_edit(guarded, roles, old, new, options):
    before = guarded.ask(ACCESS)
    guarded.edit(old, new)
    guarded.run(*options)
    assert guarded.ask(ACCESS) == before
    assert "up to date" in guarded.run()
    as_reader = f"{guarded.db}?user={roles['reader'][1:-1].replace(' ', '%20')}"
    assert ask(as_reader, "SELECT site FROM v") == [("N",)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("CREATE VIEW v", "CREATE TABLE v"),
        ("CREATE TABLE t", "CREATE VIEW t"),
        ("MATERIALIZED VIEW", "VIEW"),
        ("twice(n int) RETURNS int", "twice(n bigint) RETURNS bigint"),
    ],
)
def test_grants_outlast_a_change_of_kind_or_parameters(granted, old, new):
    before = granted.ask(ACCESS)
    granted.edit(old, new)
    granted.run()
    assert granted.ask(ACCESS) == before


def test_a_grant_goes_with_its_column(granted, roles):
    granted.edit("n, site FROM v", "n FROM v")
    granted.run()
    may_read = (
        f"""has_any_column_privilege({roles["reader"].replace('"', "'")}, '"M m"', 'SELECT')"""
    )
    assert granted.ask(f"SELECT {may_read}") == [(False,)]


@pytest.mark.parametrize("options", [(), ("--incremental",)])
@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("site", "place", "the policy own site on t cannot be kept"),
        ("CREATE TABLE t", "CREATE VIEW t", "row-level security, which a view cannot keep"),
        ("CREATE VIEW v", "CREATE TABLE v", "security_invoker, which a table cannot keep"),
    ],
)
def test_what_cannot_be_kept_stops_the_run(guarded, old, new, said, options):
    before = guarded.ask(ACCESS)
    loaded, _, built = MODEL.partition("CREATE FUNCTION")
    built = built.replace(old, new).replace("place FROM a", "site AS place FROM a")
    guarded.script(f"{loaded}CREATE FUNCTION{built}")
    guarded.file("a/2.csv", "n,site\n3,N\n")
    assert said in guarded.refusal(*options)
    assert guarded.ask(ACCESS) == before


def test_grants_outlast_an_incremental_run_that_stops_halfway(granted):
    before = granted.ask(ACCESS)
    granted.edit("n * 2", "n * 3")
    granted.file("a/2.csv", "n,site\n3,N\n")
    granted.file("a/3.csv", "n,site\nmany,N\n")
    stopped = granted.cli("run", "--incremental", "-m", granted.folder, "--db", granted.db)
    assert (stopped.exit_code, len(granted.rows("a"))) == (1, 3)
    granted.file("a/3.csv", None)
    granted.run()
    assert granted.ask(ACCESS) == before
    assert granted.rows("lineage.objects WHERE kind = 'access'") == []


def test_journals_keep_their_grants(house, roles):
    house.model(SHOP)
    house.file("customers.csv", CUSTOMERS)
    house.file("orders.csv", ORDERS)
    house.run()
    house.ask(f"GRANT SELECT ON ALL TABLES IN SCHEMA shop, audit TO {roles['reader']}")
    before = house.ask(ACCESS)
    house.edit("amount: INT", "amount: BIGINT")
    house.run("--reset")
    assert house.ask(ACCESS) == before


def as_builder(house, roles):
    """An owner of the database who is no superuser."""
    house.ask(f"ALTER DATABASE {house.db.rpartition('/')[2]} OWNER TO {roles['builder']}")
    admin = house.db
    house.db += f"?user={roles['builder'][1:-1].replace(' ', '%20')}"
    return admin


def test_replay_and_purge_keep_all_and_see_every_row(house, roles):
    admin = as_builder(house, roles)
    house.model(model({"m": entity({"x": "int"})}, mapping("m", {"x": rules("range, min: 0")})))
    header = "id,x,_load_id,_ingested_at,_source_row_id\n"
    house.file("ms/1.csv", f"{header}p,-1,L,2020-01-01,1\nq,-9,L,2020-01-01,2\n")
    house.run()
    for table in ("bronze.ms", "silver.m", "silver.m__reject"):
        house.ask(
            f"GRANT SELECT ON {table} TO {roles['reader']};"
            f"ALTER TABLE {table} ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
            f"CREATE POLICY nothing ON {table} USING (false)"
        )
    before = house.ask(ACCESS)
    house.edit("min: 0", "min: -5")
    for command in ("replay", "purge", "run"):
        done = house.cli(command, "-m", house.folder, "--db", house.db)
        assert done.exit_code == 0, done.stderr
        assert house.ask(ACCESS) == before
    assert ask(admin, "SELECT id FROM silver.m") == [("p",)]
    assert ask(admin, "SELECT count(*) FROM silver.m__reject") == [(1,)]


def test_forced_row_security_hides_nothing_from_a_run_or_a_trace(house, roles):
    admin = as_builder(house, roles)
    build(house)
    house.ask(
        "ALTER TABLE a ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;"
        "CREATE POLICY north ON a USING (site = 'N')"
    )
    house.file("a/2.csv", "n,site\n3,S\n")
    house.file("a/3.csv", "n,site\n4,S\n")
    house.run("--incremental")
    assert (len(house.rows("a")), len(ask(admin, "TABLE v"))) == (1, 4)
    traced = house.cli("trace", "v.n", "--where", "n = 2", "-m", house.folder, "--db", house.db)
    assert "BYPASSRLS" in traced.stderr


def test_an_external_table_with_hidden_rows_is_read_only_if_the_role_says_so(house, roles):
    house.ask(
        "CREATE TABLE e AS SELECT generate_series(1, 3) AS n; GRANT SELECT ON e TO PUBLIC;"
        "ALTER TABLE e ENABLE ROW LEVEL SECURITY; CREATE POLICY few ON e USING (n < 3)"
    )
    admin = as_builder(house, roles)
    house.script("CREATE TABLE t AS SELECT sum(n) AS total FROM e;")
    said = house.refusal()
    assert "row-level security" in said
    assert "SET row_security = on" in said
    ask(admin, f"ALTER ROLE {roles['builder']} SET row_security = on")
    house.run()
    assert house.rows("t") == [(3,)]


def test_a_table_does_not_silently_leave_a_publication(house):
    build(house)
    house.ask("CREATE PUBLICATION feed FOR TABLE t")
    house.edit("n * 2", "n * 3")
    assert "the place in the publication feed" in house.refusal()
