"""Each derived table `t` beside the query that it means. PostgreSQL must accept each query."""

import psycopg
import pytest

from lineage.readers import load_project
from tests.readers.domain.support import load

CASES = {
    "sources and plain names": (
        """
        t:
          create: {type: view, from: raw.visits_1}
          columns: [ID, Twice: {source: '"M_1" * 2'}, state: {source: {name: ST}}]
        """,
        'SELECT id, "m_1" * 2 AS twice, st AS state FROM raw.visits_1',
    ),
    "group by drops NULL keys": (
        """
        t:
          create: {from: raw.visits_1, group by: [st, m_1 + 1]}
          columns: [st, next: {source: m_1 + 1}, n: {source: COUNT(*)}]
        """,
        "SELECT st, m_1 + 1 AS next, COUNT(*) AS n FROM raw.visits_1"
        " WHERE st IS NOT NULL AND (m_1 + 1) IS NOT NULL GROUP BY st, m_1 + 1",
    ),
    "nullable group by keeps them": (
        "t: {create: {from: raw.visits_1, nullable group by: st}, columns: [st]}",
        "SELECT st FROM raw.visits_1 GROUP BY st",
    ),
    "a group key may be an output's name": (
        "t: {create: {from: raw.visits_1, group by: [state]}, columns: [state: {source: st}]}",
        "SELECT st AS state FROM raw.visits_1 WHERE st IS NOT NULL GROUP BY st",
    ),
    "select with a group": (
        "t: {create: {select: 'st, MAX(id) AS id', from: raw.visits_1, nullable group by: [st]}}",
        "SELECT st, MAX(id) AS id FROM raw.visits_1 GROUP BY st",
    ),
    "columns follow select": (
        """
        t:
          create: {type: view, select: "id, m_1 AS m -- the first", from: raw.visits_1}
          columns: [m: {source: None}, id, st, more: {source: m_2 + 1}]
        """,
        "SELECT id, m_1 AS m, st, m_2 + 1 AS more FROM raw.visits_1",
    ),
    "a stored table's further columns are not selected": (
        """
        t:
          create: {select: id, from: raw.visits_1}
          columns: [quality: VARCHAR DEFAULT 'PASS']
        """,
        "SELECT id FROM raw.visits_1",
    ),
    "nor is a column with a default that FROM lacks": (
        """
        t:
          create: {from: raw.visits_1}
          columns: [id: INT DEFAULT 0, quality: VARCHAR DEFAULT 'PASS']
        """,
        "SELECT id FROM raw.visits_1",
    ),
    "from continues the last select of a union": (
        "t: {create: {select: id FROM raw.visits_1 UNION ALL SELECT id, from: raw.visits_2}}",
        "SELECT id FROM raw.visits_1 UNION ALL SELECT id FROM raw.visits_2",
    ),
    "natural join": (
        "t: {create: {select: '*', from: raw.visits_1 Natural Join raw.states}}",
        "SELECT * FROM raw.visits_1 NATURAL JOIN raw.states",
    ),
    "a database is ignored": (
        """
        t:
          create: {from: db.raw.visits_1}
          columns:
            - name:
                source: (SELECT name FROM db.raw.states s WHERE s.st = db.raw.visits_1.st)
        """,
        "SELECT (SELECT name FROM raw.states AS s WHERE s.st = raw.visits_1.st) AS name"
        " FROM raw.visits_1",
    ),
    "identifiers": (
        """
        t:
          create: {from: raw.visits_1, nullable group by: [id]}
          columns:
            - id: {identifier: true}
            - born: {source: "MIN(born)::INT", identifier: true}
            - st: {source: "string_agg(distinct st, ',')", identifier: true}
            - m: {source: "(array_agg(m_1 ORDER BY m_2))[1]", identifier: true}
            - n: {source: "COUNT(DISTINCT {identifiers})"}
        """,
        "SELECT id, CAST(MIN(born) AS INT) AS born, STRING_AGG(DISTINCT st, ',') AS st,"
        " (ARRAY_AGG(m_1 ORDER BY m_2))[1] AS m, COUNT(DISTINCT (id, born, st, m_1)) AS n"
        " FROM raw.visits_1 GROUP BY id",
    ),
    "wildcards": (
        """
        t:
          create: {from: raw.visits_1}
          columns:
            - month[$n=1:2]_x: {source: m_$n * $n}
            - max_[$c=id,st]: {source: $c}
        """,
        "SELECT m_1 * 1 AS month1_x, m_2 * 2 AS month2_x, id AS max_id, st AS max_st"
        " FROM raw.visits_1",
    ),
    "a subquery is correlated through source names": (
        """
        other:
          create: {type: view, from: raw.visits_1}
          columns: [id, state: {source: ST}, m_1]
        t:
          create: {from: raw.visits_1, group by: [id, st]}
          columns:
            - n: {source: {select: COUNT(*), from: other, where: m_1 = 1 OR m_1 = 2}}
        """,
        "SELECT (SELECT COUNT(*) FROM d.other WHERE visits_1.id = other.id"
        " AND visits_1.st = other.state AND (m_1 = 1 OR m_1 = 2)) AS n FROM raw.visits_1"
        " WHERE id IS NOT NULL AND st IS NOT NULL GROUP BY id, st",
    ),
    "a subquery on the same table, with nullable keys": (
        """
        t:
          create: {from: raw.visits_1, nullable group by: [st]}
          columns: [n: {source: {select: MAX(id), from: raw.visits_1}}]
        """,
        "SELECT (SELECT MAX(id) FROM raw.visits_1 AS other_visits_1"
        " WHERE visits_1.st IS NOT DISTINCT FROM other_visits_1.st) AS n"
        " FROM raw.visits_1 GROUP BY st",
    ),
    "a child gets its parent's key, with its source": (
        """
        p:
          create: {from: raw.visits_1, group by: [st]}
          columns: [state: {source: st}]
          children:
            t: {create: {from: raw.visits_1}, columns: [id]}
        """,
        "SELECT id, st AS state FROM raw.visits_1",
    ),
    "or by name, where its own FROM has it": (
        """
        p:
          create: {from: raw.visits_1, group by: [st]}
          columns: [state: {source: st}]
          children:
            t: {create: {from: raw.visits_2}, columns: [id]}
        """,
        "SELECT id, state FROM raw.visits_2",
    ),
    "a parent may read its child": (
        """
        t:
          create: {from: raw.states}
          columns: [st, n: {source: (SELECT COUNT(*) FROM c)}]
          primary_key: st
          children:
            c: {create: {type: view, from: raw.visits_1}, columns: [st]}
        """,
        "SELECT st, (SELECT COUNT(*) FROM d.c) AS n FROM raw.states",
    ),
    "federation of candidates, optional columns and SQL": (
        """
        t:
          create: {type: view, from: raw.visits_*}
          columns:
            - state: {source: [ST, state]}
            - m_2: {optional: true}
            - gone: {optional: true, type: DATE}
            - next: {source: (id + 1)}
        """,
        "SELECT st AS state, m_2, CAST(NULL AS DATE) AS gone, (id + 1) AS next FROM raw.visits_1"
        " UNION SELECT state, CAST(NULL AS INT) AS m_2, CAST(NULL AS DATE) AS gone,"
        " (id + 1) AS next FROM raw.visits_2",
    ),
    "casts go by the source's type": (
        """
        t:
          create: {from: [raw.visits_2, raw.visits_1, raw.none_*]}
          columns:
            - born:
                type: Date
                cast: {character varying: "to_date({column_name}, 'YYYYMMDD')", "*": "NULL"}
            - id: {type: INT, cast: {"*": "{column_name} + m_1"}}
        """,
        "SELECT TO_DATE(NULLIF(TRIM(born), ''), 'YYYYMMDD') AS born, id + m_1 AS id"
        " FROM raw.visits_1 UNION SELECT born, id + m_1 AS id FROM raw.visits_2",
    ),
    "a complete macro beats plain candidates and takes no cast": (
        """
        t:
          create: {from: [raw.visits_*]}
          columns:
            - m:
                type: INT[]
                source: [m_1, m_$k]
                k: [1, 2]
                cast: {"*": "ARRAY[{column_name}]"}
        """,
        "SELECT ARRAY[m_1, m_2] AS m FROM raw.visits_1"
        " UNION SELECT ARRAY[m_1] AS m FROM raw.visits_2",
    ),
    "exclude": (
        "t: {create: {from: [raw.*], exclude: [states, raw.*_1]}, columns: [id]}",
        "SELECT id FROM raw.visits_2",
    ),
    "a table matches neither itself nor its journal": (
        """
        t0: {create: {type: view, from: raw.visits_1}, columns: [id]}
        t:
          create: {from: t*}
          columns: [id, quality: VARCHAR DEFAULT 'PASS']
          primary_key: [id]
          invalid.records: {action: insert, target: {table: t_failed}}
        """,
        "SELECT id FROM d.t0",
    ),
}


def sql(table):
    return table.query.sql("postgres", comments=False)


@pytest.fixture(scope="module")
def connection(new_postgres):
    with psycopg.connect(new_postgres()) as connection:
        yield connection


@pytest.mark.parametrize(("tables", "expected"), CASES.values(), ids=CASES)
def test_query(tables, expected):
    project = load(tables)
    assert sql(project.tables["d.t"]) == expected
    assert not project.warnings


@pytest.mark.parametrize("tables", [tables for tables, _ in CASES.values()], ids=CASES)
def test_postgres_finds_the_same_outputs(tables, connection):
    with connection.transaction(force_rollback=True):
        connection.execute("CREATE SCHEMA raw; CREATE SCHEMA d")
        for table in load(tables).tables.values():
            if table.query:
                connection.execute(f"CREATE VIEW {table.name} AS {sql(table)}")
                found = connection.execute(f"TABLE {table.name}").description
                assert tuple(column.name for column in found) == table.outputs
            else:
                columns = ", ".join(f"{c.name} {c.type}" for c in table.columns if not c.hidden)
                connection.execute(f"CREATE TABLE {table.name} ({columns})")


@pytest.mark.parametrize(
    ("create", "key"),
    [
        ("group by: [id, st]", ("id", "state")),
        ("group by: [id, st, m_1]", ()),
        ("nullable group by: [id, st]", ()),
    ],
)
def test_implied_primary_key(create, key):
    tables = (
        f"t: {{create: {{from: raw.visits_1, {create}}}, columns: [id, state: {{source: st}}]}}"
    )
    table = load(tables).tables["d.t"]
    assert table.primary_key == key
    where = table.query.args.get("where")
    assert bool(where and where.meta["null_group_key"]) == create.startswith("group by")


def test_a_thousand_branches():
    tables = [f"y{n:04}: {{columns: [id]}}" for n in range(1000)]
    project = load("\n".join(["t: {create: {from: y*}, columns: [id]}", *tables]))
    reads = project.tables["d.t"].by_name["id"].reads
    assert [read.table for read in reads] == [f"d.y{n:04}" for n in range(1000)]


def test_a_domain_may_span_files_and_have_no_schema():
    project = load_project(
        {
            "a.yaml": "x-anchors: [1]\nd: {tables: {a_1: {columns: [id]}}}",
            "b.yaml": "D: {description: Both, tables: {b: {create: {from: a_*}, columns: [id]}}}",
            "c.yaml": "schema: s\ne: {tables: {c: {create: {from: b}, columns: [id]}}}",
        }
    )
    assert [(d.name, d.tables, d.description) for d in project.domains] == [
        ("d", ("a_1", "b"), "Both"),
        ("e", ("s.c",), ""),
    ]
    assert [read.table for read in project.tables["s.c"].by_name["id"].reads] == ["b"]
