CREATE TABLE lab.readings (
    id int PRIMARY KEY,
    level numeric(6, 2) CHECK (level >= 0),
    taken date,
    extra jsonb,
    serial text GENERATED ALWAYS AS (extra ->> 'serial') STORED
);

CREATE FUNCTION lab.scaled(level numeric) RETURNS numeric
LANGUAGE sql IMMUTABLE AS 'SELECT round(level / 3, 2)';

CREATE FUNCTION lab.serial_of(extra jsonb) RETURNS text
LANGUAGE sql IMMUTABLE AS $$ SELECT extra ->> 'serial' $$;

CREATE TABLE lab.serials AS SELECT id, lab.serial_of(extra) AS serial FROM lab.readings;

CREATE VIEW lab.labelled AS
SELECT id, lab.scaled(level) AS scaled, to_char(taken, 'YYYY-MM') AS month,
    initcap(extra ->> 'site') AS site
FROM lab.readings;

CREATE TABLE lab.monthly AS
SELECT month, sum(scaled) AS total, count(*) AS readings FROM lab.labelled GROUP BY month;
