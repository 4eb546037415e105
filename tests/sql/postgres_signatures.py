"""Reads PostgreSQL's catalog. To renew our copy: `python -m tests.sql.postgres_signatures`."""

from collections import defaultdict

from tests.support import ROOT, postgres_server

SPELLINGS = {
    "character varying": "varchar",
    "character": "char",
    "name": "text",
    "time without time zone": "time",
    "timestamp without time zone": "timestamp",
    "timestamp with time zone": "timestamptz",
    '"any"': "any",
}
TYPES = {
    *SPELLINGS.values(),
    *["smallint", "integer", "bigint", "numeric", "real", "double precision", "boolean", "date"],
    *["interval", "json", "jsonb", "jsonpath", "uuid", "bytea", "hll", "hll_hashval", "record"],
    *["anyelement", "anyarray", "anynonarray", "anycompatible", "anycompatiblearray"],
}

FUNCTIONS = """
SELECT proname, proargtypes::oid[]::regtype[]::text[], prorettype::regtype::text,
       provariadic::regtype::text, pronargdefaults, prokind, proretset
FROM pg_proc
WHERE coalesce(obj_description(oid, 'pg_proc'), '')
    !~ '^(implementation of|I/O|aggregate \\w+ function|hash)'
  AND NOT (proargtypes::oid[] || prorettype)::regtype[] && '{internal,cstring}'
  AND pronamespace::regnamespace::text <> 'information_schema'
UNION ALL
SELECT oprname, array_remove(ARRAY[oprleft, oprright], 0)::regtype[]::text[],
       oprresult::regtype::text, '-', 0, 'f', false
FROM pg_operator
WHERE oprname !~ '^[*]..?$|~[<>]=?~'
"""


def spell(name):
    return spell(name[:-2]) + "[]" if name.endswith("[]") else SPELLINGS.get(name, name)


def signatures(connection):
    """One line for each name, with its overloads over the types that models use."""
    connection.execute("CREATE EXTENSION IF NOT EXISTS hll")
    found = defaultdict(set)
    for name, parameters, result, variadic, defaults, _, _ in connection.execute(FUNCTIONS):
        overloads = found[name]
        if variadic != "-":
            parameters[-1] = variadic
        parameters = [spell(parameter) for parameter in parameters]
        if all(parameter.removesuffix("[]") in TYPES for parameter in parameters):
            if variadic != "-":
                parameters[-1] += "..."
            for count in range(len(parameters) - defaults, len(parameters) + 1):
                overloads.add(f"{','.join(parameters[:count])}>{spell(result)}")
    return "".join(
        f"{name} {';'.join(sorted(found[name]))}".strip() + "\n" for name in sorted(found)
    )


if __name__ == "__main__":
    import psycopg

    with (
        postgres_server() as port,
        psycopg.connect(f"host=127.0.0.1 port={port} user=postgres") as c,
    ):
        (ROOT / "lineage/sql/types/signatures.txt").write_text(signatures(c))
