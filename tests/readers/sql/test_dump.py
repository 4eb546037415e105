"""A schema reads the same as written and as pg_dump writes it."""

import psycopg

from lineage import load_project
from tests.sql.resolve.judge import dump
from tests.sql.resolve.notation import lineage_of

SCHEMA = """
CREATE SCHEMA clinic;
CREATE EXTENSION IF NOT EXISTS hstore;
CREATE TYPE mood AS ENUM ('good', 'bad');
CREATE DOMAIN zip AS varchar(5) CHECK (VALUE ~ '^\\d+$');
CREATE TYPE clinic.place AS (street text COLLATE "C", code zip);
COMMENT ON COLUMN clinic.place.street IS 'Street';
CREATE TYPE span AS RANGE (subtype = float8);
CREATE TABLE clinic.patients (
    id serial PRIMARY KEY,
    "Full Name" character varying(40) NOT NULL UNIQUE,
    born timestamp(0) with time zone CHECK (born > '1900-01-01'),
    feels mood DEFAULT 'good',
    home clinic.place,
    bits bit varying(3)[],
    wait interval day to second(2),
    exclude boolean,
    initial text GENERATED ALWAYS AS (left("Full Name", 1)) STORED
);
CREATE TABLE visits (
    id bigint GENERATED ALWAYS AS IDENTITY,
    patient int REFERENCES clinic.patients ON DELETE SET NULL DEFERRABLE,
    day date NOT NULL,
    cost numeric(8, 2),
    PRIMARY KEY (id, day)
) PARTITION BY RANGE (day);
CREATE TABLE notes (body text, during tsrange, EXCLUDE USING gist (during WITH &&));
CREATE TABLE signed_notes (author text) INHERITS (notes);
CREATE INDEX by_patient ON notes USING hash (body);
CREATE INDEX ON notes (lower(body));
CREATE UNIQUE INDEX newest ON clinic.patients (born DESC NULLS LAST) INCLUDE (feels);
COMMENT ON TABLE visits IS 'One row for each visit; it''s
two lines';
COMMENT ON COLUMN clinic.patients."Full Name" IS E'As on the card\\\\';
COMMENT ON COLUMN signed_notes.body IS 'Inherited';
COMMENT ON SCHEMA clinic IS 'Clinic';
CREATE FUNCTION spent(who int, since date DEFAULT '2000-01-01') RETURNS numeric LANGUAGE sql STABLE
    BEGIN ATOMIC SELECT sum(CASE WHEN cost > 0 THEN cost END) FROM visits
                 WHERE patient = who AND day > since; END;
CREATE FUNCTION twice(double precision) RETURNS double precision IMMUTABLE STRICT RETURN $1 * 2;
CREATE FUNCTION names(VARIADIC ids int[], OUT id int, OUT name text) RETURNS SETOF record
    LANGUAGE sql SET search_path = clinic
    AS $body$ SELECT id, "Full Name" FROM patients WHERE id = ANY (ids) $body$;
CREATE FUNCTION scrub(text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
\\\\ RETURN 'x';
END $$;
CREATE AGGREGATE product(numeric) (sfunc = numeric_mul, stype = numeric);
-- It leans on the primary key, so pg_dump writes a dummy of it first.
CREATE VIEW totals AS
    SELECT p.id, scrub(p."Full Name") AS name, (home).code, product(cost) AS product, spent(p.id)
    FROM clinic.patients p JOIN visits ON patient = p.id GROUP BY p.id;
COMMENT ON COLUMN totals.name IS 'Scrubbed';
CREATE MATERIALIZED VIEW doubled AS SELECT twice(spent), n.name FROM totals, names(totals.id, 1) n;
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON notes USING (body = current_user);
CREATE STATISTICS together ON patient, day FROM visits;
GRANT SELECT ON totals TO PUBLIC;
ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC;
CREATE TABLE visits_2020 PARTITION OF visits FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
"""


def summary(table):
    columns = [(c.name, str(c.type), c.description) for c in table.columns]
    # A partition's keys are its parent's, and only pg_dump repeats them.
    keys = () if table.name == "visits_2020" else (table.primary_key, table.foreign_keys)
    indexes = sorted((index.columns, index.unique, index.include) for index in table.indexes)
    return table.kind, table.description, lineage_of(table), columns, keys, indexes


def test_a_dump_gives_the_same_model(postgres):
    with psycopg.connect(postgres) as connection:
        connection.execute("SET check_function_bodies = off")
        connection.execute(SCHEMA.encode())
    written, dumped = (load_project({"m.sql": text}) for text in (SCHEMA, dump(postgres)))
    assert written.warnings == dumped.warnings == ()
    assert written.tables.keys() == dumped.tables.keys()
    for name, table in written.tables.items():
        assert summary(table) == summary(dumped.tables[name])
    assert written.types == dumped.types
    assert lineage_of(dumped.tables["doubled"]) == (
        "twice: totals.spent transformation; name: clinic.patients.Full Name transformation; "
        "rows: clinic.patients.id filter, totals.id filter"
    )
    assert dumped.tables["visits"].description == "One row for each visit; it's\ntwo lines"
    assert dumped.tables["visits"].foreign_keys[0].referenced == ("id",)
    assert dumped.tables["totals"].by_name["name"].functions == ("scrub",)
