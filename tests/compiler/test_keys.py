"""The set-based checks and the trigger, against a loop that takes one row at a time."""

import random

import psycopg
import pytest

from lineage import load_project
from lineage.compiler import key_queries
from lineage.compiler.incoming_rows import Incoming
from lineage.db import open_database
from lineage.sql.trees import table_node
from lineage.targets import compile_project
from lineage.transpile import get_dialect

MODEL = """
d:
  schema.audit: audit
  tables:
    parents:
      columns: [{p: INT}]
      primary_key: [p]
      children:
        rows:
          columns:
            - p: INT
            - k: INT
            - kept: VARCHAR(12) DEFAULT 'a name that the trigger uses too'::varchar(6)
            - quality: VARCHAR(12) DEFAULT 'PASS'
            - half: {type: INT, source: {type: generated, code: GENERATED ALWAYS AS (k / 2) STORED}}
            - file: {source: {type: file}}
            - record: {type: INT, source: {type: record}}
          primary_key: [half]
          invalid.records: {action: INSERT, target: {schema: $schema.audit}}
"""
PROJECT = load_project({"model.yaml": MODEL})
PARENTS = (1, 2, 3)


def random_rows(seed):
    chance = random.Random(seed)
    return [
        (chance.choice([*PARENTS, 4, None]), chance.choice([*range(40), None, None]), file, record)
        for file in ("B.csv", "a.csv")
        for record in range(2, 40)
    ]


def one_by_one(rows):
    """For each FILE and RECORD: the reason, the kept row, and whether it had duplicates."""
    holders, verdicts = {}, {}
    for parent, k, *place in rows:
        place = tuple(place)
        if k is None:
            verdicts[place] = ("PRIMARY KEY", None, None, False)
        elif parent not in PARENTS:
            verdicts[place] = ("FOREIGN KEY", None, None, False)
        elif (holder := holders.setdefault(k // 2, place)) != place:
            verdicts[place] = ("DUPLICATE", *holder, False)
            verdicts[holder] = (None, None, None, True)
        else:
            verdicts[place] = (None, None, None, False)
    return verdicts


def values(rows):
    return ", ".join(map(repr, rows)).replace("None", "NULL")


@pytest.mark.parametrize("seed", range(3))
def test_judged_rows(db, seed):
    rows = random_rows(seed)
    incoming = Incoming(PROJECT.tables["rows"], PROJECT)
    complete = incoming.complete(table_node(None, "given"), ["tag"])
    judged = key_queries.judged_rows(incoming, complete, ["tag"])
    with open_database(db, write=True) as engine:
        engine.execute(f"""
            CREATE TABLE parents AS SELECT * FROM (VALUES (1), (2), (3)) AS v (p);
            CREATE TABLE given AS SELECT *, 'x' AS kept, 'PASS' AS quality, record + 1 AS tag
            FROM (VALUES {values(random.Random(0).sample(rows, len(rows)))})
                AS v (p, k, file, record)""")
        sql = get_dialect(engine.dialect, PROJECT, standalone=True).sql(judged)
        verdict = ", ".join((key_queries.REASON, *key_queries.KEPT, key_queries.DUPLICATED))
        found = engine.rows(f"SELECT file, tag - 1, {verdict} FROM ({sql}) AS judged")
    assert len(found) == len(rows)
    assert {row[:2]: row[2:] for row in found} == one_by_one(rows)


@pytest.mark.parametrize("seed", range(3))
def test_the_trigger(postgres, seed):
    rows = random_rows(seed)
    (script,) = compile_project(PROJECT, "sql", "postgres")
    with psycopg.connect(postgres, autocommit=True) as client:
        client.execute(script.content)
        client.execute("INSERT INTO parents (p) VALUES (1), (2), (3); SET search_path = audit")
        client.execute(f"INSERT INTO public.rows (p, k, file, record) VALUES {values(rows)}")
        found = client.execute("""
            SELECT file, record, NULL, NULL, NULL, quality = 'DUPLICATE' FROM public.rows UNION ALL
            SELECT file, record, reason, ref_file, ref_record, false FROM audit.rows
            WHERE half IS NOT DISTINCT FROM k / 2 AND recorded_at IS NOT NULL""").fetchall()
    assert len(found) == len(rows)
    assert {row[:2]: row[2:] for row in found} == one_by_one(rows)
