-- Each case starts with the table raw (id, k, x), which is loaded. PostgreSQL is the judge.

-- # a loaded table is cleaned, converted and then given its key
CREATE TABLE before AS SELECT * FROM raw;
DELETE FROM raw WHERE k IS NULL;
ALTER TABLE raw ADD PRIMARY KEY (id), ADD COLUMN label text DEFAULT 'n/a';
UPDATE raw SET label = '1,' || id WHERE x > 2;
UPDATE raw SET label = NULL WHERE label = 'n/a';
ALTER TABLE raw ALTER label DROP DEFAULT, ALTER label TYPE int USING replace(label, ',', '')::int;
ALTER TABLE raw RENAME k TO kind;
ALTER TABLE raw ALTER x TYPE numeric(5, 1);
UPDATE raw SET label = label + kind;
ALTER TABLE raw DROP COLUMN kind;

-- # a to b to a, dropped, renamed and made again
CREATE SCHEMA other;
CREATE TABLE other.a AS SELECT id, x FROM raw;
CREATE TABLE b (LIKE other.a);
INSERT INTO b SELECT id + 10, x FROM other.a;
INSERT INTO other.a SELECT * FROM b;
ALTER TABLE other.a RENAME TO old;
CREATE TABLE other.a AS SELECT count(*) AS n FROM other.old;
DROP TABLE other.old;
TRUNCATE b;
INSERT INTO b SELECT n, 1 FROM other.a;
CREATE MATERIALIZED VIEW early AS SELECT count(*) AS n FROM b;
CREATE MATERIALIZED VIEW late AS SELECT count(*) AS n FROM b;
INSERT INTO b DEFAULT VALUES;
REFRESH MATERIALIZED VIEW late;

-- # temporary tables are gone
CREATE TEMP TABLE sums AS SELECT k, sum(x) AS x FROM raw GROUP BY k;
CREATE TEMP VIEW large AS SELECT * FROM sums WHERE x > 3;
CREATE TABLE kept AS SELECT * FROM large;

-- # sequences
CREATE SEQUENCE shared START 100 INCREMENT BY 10;
CREATE TABLE a (n int GENERATED ALWAYS AS IDENTITY (START WITH 5), code text DEFAULT 'c' || nextval('shared'), k int UNIQUE);
CREATE TABLE b (n bigserial PRIMARY KEY, m int);
INSERT INTO a (k) SELECT k FROM raw ON CONFLICT (k) DO NOTHING;
INSERT INTO b (m) VALUES (nextval('shared')), (1);
TRUNCATE b RESTART IDENTITY;
WITH new AS (INSERT INTO a (k) VALUES (8), (9) RETURNING n) INSERT INTO b (m) SELECT n FROM new ORDER BY n DESC;
INSERT INTO b VALUES (50, 0), (DEFAULT, 0);

-- # upserts on a partial index, on a constraint and on several keys
CREATE TABLE t (id int CONSTRAINT own PRIMARY KEY, name text, is_live bool DEFAULT true, n int DEFAULT 0);
CREATE UNIQUE INDEX ON t (lower(name)) WHERE is_live;
INSERT INTO t VALUES (1, 'Ann', true), (2, 'ann', false), (3, NULL, true), (4, NULL, true), (5, 'ANN', true) ON CONFLICT DO NOTHING;
INSERT INTO t (id, name) VALUES (6, 'aNN'), (7, 'Bo') ON CONFLICT (lower(name)) WHERE is_live DO UPDATE SET n = t.n + excluded.id;
INSERT INTO t (id) VALUES (2), (8) ON CONFLICT ON CONSTRAINT own DO UPDATE SET (n, name) = (9, 'x');

-- # a MERGE into a loaded table, and matches that agree
MERGE INTO raw USING (VALUES (1, 9.999), (9, 1)) v (id, x) ON v.id = raw.id
WHEN MATCHED THEN UPDATE SET x = v.x WHEN NOT MATCHED THEN INSERT VALUES (v.id, DEFAULT, v.x);
WITH known AS (SELECT k FROM raw) UPDATE raw SET id = known.k + 20 FROM known WHERE known.k = raw.k;
UPDATE raw SET (k, x) = (SELECT 5, sum(o.x) FROM raw o WHERE o.k > raw.k);

-- # equal rows are told apart by ctid, and RETURNING names a match
DELETE FROM raw a USING raw b WHERE a.id = b.id AND a.ctid > b.ctid;
CREATE TABLE t AS SELECT 1 AS id, 0 AS n;
CREATE TABLE seen (id int, n int, x numeric(5, 1));
WITH hit AS (UPDATE t SET n = 2.5 FROM raw WHERE raw.id = t.id RETURNING t.*, raw.x) INSERT INTO seen TABLE hit;

-- # an updated row has a later ctid, also in a derived table
CREATE TABLE t AS SELECT * FROM raw;
UPDATE t SET x = 0 WHERE id = 1;
DELETE FROM t WHERE ctid IN (SELECT ctid FROM (SELECT ctid, row_number() OVER (PARTITION BY k ORDER BY ctid) AS n FROM t) d WHERE n > 1);

-- # rows are numbered by ALTER and by CREATE
CREATE SEQUENCE s START 7;
CREATE TABLE t AS SELECT nextval('s') AS n, * FROM raw;
ALTER TABLE raw ADD COLUMN n serial;
INSERT INTO raw (id) VALUES (nextval('s'));
DELETE FROM t WHERE id = 2;

-- # loops over dates and constant rows, under a handler
CREATE TABLE t (day date, n int);
DO $$ DECLARE d date := '2021-01-31'; r record; started timestamptz := clock_timestamp(); BEGIN
    WHILE d < '2021-03-29' LOOP
        INSERT INTO t VALUES (d);
        d := d + interval '1 month';
    END LOOP;
    FOR r IN SELECT n * 2 AS n FROM generate_series(1, 2) n ORDER BY 1 DESC LOOP
        IF to_regclass('public.t') IS NOT NULL THEN UPDATE t SET n = r.n; END IF;
    END LOOP;
EXCEPTION WHEN OTHERS THEN NULL;
END $$;

-- # cascades of two levels
CREATE TABLE a (id int PRIMARY KEY);
CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a ON DELETE CASCADE);
CREATE TABLE c (b int DEFAULT 3 REFERENCES b ON DELETE SET DEFAULT, a int REFERENCES a ON DELETE SET NULL);
INSERT INTO a VALUES (1), (2);
INSERT INTO b VALUES (1, 1), (2, NULL), (3, 2);
INSERT INTO c VALUES (1, 1), (2, 2), (NULL, 1);
DELETE FROM a WHERE id IN (SELECT k FROM raw WHERE x > 2);

-- # procedures, variables and loops
CREATE TABLE t (n int, x numeric(6, 3), note text);
CREATE FUNCTION twice(x numeric) RETURNS numeric LANGUAGE plpgsql AS $$ BEGIN RETURN x * 2; END $$;
CREATE PROCEDURE put(p_n int, INOUT total numeric, p_note text DEFAULT 'plain') LANGUAGE plpgsql AS $$
DECLARE
    rounded raw.x%TYPE := total + 0.126;
BEGIN
    IF p_n > 2 THEN
        IF EXISTS (SELECT 1 FROM t WHERE n = 99) THEN RETURN; END IF;
        INSERT INTO t VALUES (99, 0, 'once');
    END IF;
    INSERT INTO t VALUES (p_n, twice(rounded), p_note) RETURNING x INTO total;
EXCEPTION WHEN OTHERS THEN
    RAISE NOTICE 'failed';
END $$;
DO $$
DECLARE
    i int := 0; total numeric := 0; best record; name text;
BEGIN
    WHILE i < 4 LOOP
        i := i + 1;
        CALL put(i, total);
    END LOOP;
    LOOP
        i := i - 1;
        EXIT WHEN i = 2;
        UPDATE t SET n = n + i;
    END LOOP;
    FOR j IN REVERSE 9..1 BY 4 LOOP
        EXIT WHEN (SELECT count(*) FROM t) > 5;
        INSERT INTO t (n) VALUES (j);
    END LOOP;
    SELECT * INTO best FROM raw WHERE x IS NOT NULL ORDER BY x;
    FOREACH name IN ARRAY ARRAY['a', 'b'] LOOP
        CREATE TEMP TABLE one AS SELECT best.id AS id, name AS note;
        EXECUTE format('INSERT INTO %I (n, note) SELECT * FROM one', 't');
        DROP TABLE one;
    END LOOP;
END $$;

-- # names with schemas, a procedure in SQL, and a transaction
CREATE SCHEMA other;
CREATE TABLE other.t (id int PRIMARY KEY, k int, day date, "Note" text);
CREATE PROCEDURE other.fill(k int) LANGUAGE sql AS $$
    WITH own AS (SELECT DISTINCT id, k FROM raw)
    INSERT INTO other.t SELECT id, k, '2020-01-31' FROM own
    ON CONFLICT (id) DO UPDATE SET k = other.t.k + excluded.k + fill.k;
$$;
BEGIN;
CALL other.fill(1);
CALL other.fill(k => 10);
COMMIT;
SET search_path TO other, public;
UPDATE t SET day = day + interval '1 month', "Note" = x FROM raw WHERE raw.id = other.t.id AND x < 7;
UPDATE other.t SET day = '2021-02-03' WHERE other.t.k IS NULL;

-- # an UPDATE with two matches names them
CREATE TABLE t AS SELECT 1 AS k, 0.0 AS x;
UPDATE t SET x = raw.x FROM raw WHERE raw.k = t.k; -- stops: matched by raw.csv:2 and raw.csv:3

-- # so does one whose source has no lines of its own
CREATE TABLE t AS SELECT 1 AS k, 0.0 AS x;
CREATE TEMP TABLE copy AS SELECT k, x FROM raw;
UPDATE t SET x = s.x FROM (SELECT k, -x AS x FROM copy) s WHERE s.k = t.k; -- stops: raw.csv:2 and raw.csv:3

-- # what would enter a handler stops the run, even if nothing reads it
CREATE TABLE t (n int);
DO $$ DECLARE n int; BEGIN
    SELECT 1 / (k - 2) INTO n FROM raw WHERE id = 3; -- stops: division by zero
    INSERT INTO t VALUES (1);
EXCEPTION WHEN OTHERS THEN INSERT INTO t VALUES (0);
END $$;

-- # the catalog is not asked
CREATE TABLE t AS SELECT 1 AS n;
DO $$ DECLARE n int; BEGIN
    SELECT count(*) INTO n FROM pg_tables WHERE tablename = 't'; -- stops: the catalog
    IF n > 0 THEN DELETE FROM t; END IF;
END $$;

-- # a MERGE hits a row twice
CREATE TABLE t AS SELECT 1 AS k;
MERGE INTO t USING raw ON raw.k = t.k WHEN MATCHED THEN DELETE; -- stops: a second time

-- # an upsert hits a row twice
CREATE TABLE t (id int PRIMARY KEY, k int);
INSERT INTO t SELECT id, k FROM raw ON CONFLICT (id) DO UPDATE SET k = 1; -- stops: (id) = (4)

-- # a key is broken for a while
CREATE TABLE t (id int PRIMARY KEY);
INSERT INTO t SELECT id FROM raw; -- stops: share their id
TRUNCATE t;

-- # a foreign key is broken for a while
CREATE TABLE a (id int PRIMARY KEY);
CREATE TABLE b (a int REFERENCES a);
INSERT INTO a VALUES (1);
INSERT INTO b VALUES (1);
DELETE FROM a; -- stops: a row of b has none in a
DELETE FROM b;

-- # an exception is raised
DO $$ BEGIN
    IF (SELECT count(*) FROM raw) > 3 THEN
        RAISE EXCEPTION 'too many rows'; -- stops: too many rows
    END IF;
END $$;

-- # a trigger is refused
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.k := 0; RETURN NEW; END $$;
CREATE TRIGGER stamps BEFORE UPDATE ON raw FOR EACH ROW EXECUTE FUNCTION stamp(); -- stops: TRIGGER stamps
UPDATE raw SET x = 1;

-- # a loop over rows is refused
CREATE TABLE t (id int);
DO $$ DECLARE r record; BEGIN
    FOR r IN SELECT * FROM raw LOOP INSERT INTO t VALUES (r.id); END LOOP; -- stops: constant bounds
END $$;

-- # a function that reads an earlier version is refused
CREATE FUNCTION most() RETURNS numeric LANGUAGE sql AS 'SELECT max(x) FROM raw';
CREATE TABLE t AS SELECT most(); -- stops: changes later
UPDATE raw SET x = 0;
