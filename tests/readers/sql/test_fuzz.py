"""Damaged scripts give a graph or a diagnostic with its line."""

import re
from functools import cache, partial

import pytest

from lineage import LineageError, build_graph, load_project
from lineage.graph.exports.json import render
from lineage.readers import SQL_DIALECTS
from tests.fuzzing import fuzz, mutate_text
from tests.readers.sql import test_dump, test_partitions, test_scripts, test_statements
from tests.sql.resolve import test_dialects, test_postgres, test_rare_forms
from tests.sql.resolve.notation import TABLES, cases

WORDS = """
    ALL ALTER ARRAY AS BEGIN BY CASE COMMENT CREATE CYCLE DEFAULT DISTINCT END EXCEPT EXCLUDE FILTER
    FROM GROUP IN INSERT INTERVAL INTO JOIN LATERAL LIKE LIMIT NATURAL NOT NULL ON ORDER OVER
    PARTITION PIVOT RECURSIVE RETURNS ROW ROWS SELECT SET STRUCT TABLE UNION UNNEST UNPIVOT USING
    VALUES WINDOW WITH a t t.* u x f() () [] "" '' :: := => -> $1 :name :'name' ${name} 1.5 \\gset
"""
TOKENS = [f" {word} " for word in WORDS.split()]
INSIDE = r"(?:[^()]|\((?:[^()]|\([^()]*\))*\))*"
PARTS = [
    re.compile(rf"(?=\b([a-z$][\w.*]*(?:\({INSIDE}\))?))"),
    re.compile(rf"(?=\(({INSIDE})\))"),
    re.compile(r"(?<=SELECT )(.*?)(?= FROM)"),
    re.compile(r"(?<=FROM )([^;\n]*)"),
    re.compile(r"([^;]+)"),
]
"""Names and calls, what brackets hold, select lists, what follows FROM, and statements."""
DUMPED = """
\\restrict key
SET statement_timeout = 0;
SELECT pg_catalog.set_config('search_path', '', false);
CREATE TABLE public.k (id integer NOT NULL, note character varying(9) DEFAULT 'x'::text);
ALTER TABLE public.k OWNER TO postgres;
COPY public.k (id, note) FROM stdin;
1\t\\N
\\.
ALTER TABLE ONLY public.k ADD CONSTRAINT k_pkey PRIMARY KEY (id);
COMMENT ON COLUMN public.k.note IS 'It''s' ' long';
\\set limit 5
CREATE VIEW public.w AS SELECT k.id, :'note' AS note FROM public.k WHERE (k.id > :limit);
"""


def scripts(dialect):
    queries = test_dialects.ALL.get(dialect) or test_postgres.CONSTRUCTS + test_postgres.FUNCTIONS
    for sql, _ in cases(queries):
        definitions, _, query = sql.rpartition(";\n")
        yield f"{definitions};\nCREATE VIEW v AS {query}"
    statements = test_statements.OTHERS.get(dialect, test_statements.POSTGRES)
    yield from (sql for sql, _ in cases(statements + test_scripts.ALL.get(dialect, "")))
    if dialect == "postgres":
        yield from [test_dump.SCHEMA, test_partitions.SCHEMA.replace(" t ", " k "), DUMPED] * 4
        for query in test_rare_forms.QUERIES.strip().splitlines():
            yield f"DROP TABLE t; {test_rare_forms.SCHEMA} CREATE VIEW v AS {query}"


def mutate(script, chance, tokens):
    """Half of the time, swap whole terms and brackets, since that mostly still parses."""
    if chance.random() < 0.5:
        return mutate_text(script, chance, tokens)
    for _ in range(chance.randint(1, 2)):
        pattern = chance.choice(PARTS)
        if spans := [found.span(1) for found in pattern.finditer(script)]:
            start, end = chance.choice(spans)
            other = chance.choice([*chance.choices(parts_like(pattern), k=3), ""])
            script = script[:start] + other + script[end:]
    return script


@cache
def parts_like(pattern):
    return pattern.findall(" ; ".join(s for dialect in SQL_DIALECTS for s in scripts(dialect)))


def check(script, dialect):
    setup = TABLES + (test_postgres.SETUP + ";" if dialect == "postgres" else "")
    try:
        project = load_project({"m.sql": f"{setup}\n{script}"}, dialect)
        found = project.warnings
        render(build_graph(project))
    except LineageError as error:
        found = error.diagnostics
    assert all(one.location.file == "m.sql" and one.location.line > 0 for one in found), found


@pytest.mark.parametrize("dialect", SQL_DIALECTS)
def test_fuzz(dialect):
    fuzz(partial(check, dialect=dialect), scripts(dialect), mutate, rounds=120, tokens=TOKENS)
