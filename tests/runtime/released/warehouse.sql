SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA audit;
CREATE SCHEMA bronze;
CREATE SCHEMA clinic;
CREATE SCHEMA gold;
CREATE SCHEMA lab;
CREATE SCHEMA lineage;
CREATE SCHEMA silver;
CREATE FUNCTION clinic.first_visits_validation() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', '$user', 'public'
    AS $$
#variable_conflict use_variable
DECLARE
  kept clinic.first_visits%ROWTYPE;
  failure text;
BEGIN
  failure := (CASE WHEN new.patient IS NULL THEN 'PRIMARY KEY' END);
  IF failure IS NULL THEN
    -- One inserting transaction at a time, so that each sees the keys of those before it.
    PERFORM pg_advisory_xact_lock(tg_relid::bigint);
    SELECT held.* INTO kept FROM clinic.first_visits AS held WHERE held.patient = new.patient;
    IF found THEN
      failure := 'DUPLICATE';
    END IF;
  END IF;
  IF failure IS NULL THEN
    RETURN new;
  END IF;
  INSERT INTO audit.first_visits (patient, half_fee, code, reason, ref_file, ref_record, recorded_at)
  VALUES (new.patient, new.half_fee, new.code, CAST(pg_catalog.varchar(CAST(failure AS varchar), 20, FALSE) AS varchar(16)), CAST(NULL AS varchar), CAST(NULL AS bigint), CAST(CURRENT_TIMESTAMP AS timestamp));
  RETURN NULL;
END
$$;
CREATE FUNCTION clinic.patients_validation() RETURNS trigger
    LANGUAGE plpgsql
    SET search_path TO 'public', '$user', 'public'
    AS $$
#variable_conflict use_variable
DECLARE
  kept clinic.patients%ROWTYPE;
  failure text;
BEGIN
  failure := (CASE WHEN new.id IS NULL THEN 'PRIMARY KEY' END);
  IF failure IS NULL THEN
    -- One inserting transaction at a time, so that each sees the keys of those before it.
    PERFORM pg_advisory_xact_lock(tg_relid::bigint);
    SELECT held.* INTO kept FROM clinic.patients AS held WHERE held.id = new.id;
    IF found THEN
      failure := 'DUPLICATE';
    END IF;
  END IF;
  IF failure IS NULL THEN
    RETURN new;
  END IF;
  INSERT INTO audit.patients (id, name, file, record, reason, ref_file, ref_record, recorded_at)
  VALUES (new.id, new.name, new.file, new.record, CAST(pg_catalog.varchar(CAST(failure AS varchar), 20, FALSE) AS varchar(16)), kept.file, kept.record, CAST(CURRENT_TIMESTAMP AS timestamp));
  RETURN NULL;
END
$$;
CREATE FUNCTION lab.scaled(level numeric) RETURNS numeric
    LANGUAGE sql IMMUTABLE
    AS $_$
SELECT
  round($1 / 3, 2) AS round
$_$;
CREATE FUNCTION lab.serial_of(extra jsonb) RETURNS text
    LANGUAGE sql IMMUTABLE
    AS $_$
SELECT
  $1 ->> 'serial' AS "?column?"
$_$;
CREATE FUNCTION lineage.try_cast(value anycompatible, type text, INOUT result anyelement) RETURNS anyelement
    LANGUAGE plpgsql STABLE
    AS $_$
BEGIN
  IF type IS NULL THEN
    result := value;  -- the same cast, without planning a query for each value
  ELSE
    EXECUTE format('SELECT CAST($1 AS %s)', type) INTO result USING value;
  END IF;
EXCEPTION WHEN data_exception THEN
  result := NULL;
END
$_$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE audit.first_visits (
    patient integer,
    half_fee numeric,
    code text,
    reason character varying(16),
    ref_file character varying,
    ref_record bigint,
    recorded_at timestamp without time zone
);
COMMENT ON TABLE audit.first_visits IS 'The rows that failed a key check of clinic.first_visits, each with its reason.';
COMMENT ON COLUMN audit.first_visits.reason IS 'The first check that the row failed: PRIMARY KEY, FOREIGN KEY or DUPLICATE.';
COMMENT ON COLUMN audit.first_visits.ref_file IS 'For a DUPLICATE, the FILE of the row that was kept.';
COMMENT ON COLUMN audit.first_visits.ref_record IS 'For a DUPLICATE, the RECORD of the row that was kept.';
COMMENT ON COLUMN audit.first_visits.recorded_at IS 'When the row was first journaled.';
CREATE TABLE audit.patients (
    id integer,
    name character varying,
    file character varying,
    record integer,
    reason character varying(16),
    ref_file character varying,
    ref_record integer,
    recorded_at timestamp without time zone
);
COMMENT ON TABLE audit.patients IS 'The rows that failed a key check of clinic.patients, each with its reason.';
COMMENT ON COLUMN audit.patients.reason IS 'The first check that the row failed: PRIMARY KEY, FOREIGN KEY or DUPLICATE.';
COMMENT ON COLUMN audit.patients.ref_file IS 'For a DUPLICATE, the FILE of the row that was kept.';
COMMENT ON COLUMN audit.patients.ref_record IS 'For a DUPLICATE, the RECORD of the row that was kept.';
COMMENT ON COLUMN audit.patients.recorded_at IS 'When the row was first journaled.';
CREATE TABLE bronze.meters (
    id text,
    level text,
    _ingested_at text,
    _load_id text,
    _source_row_id text,
    _file character varying,
    _record bigint
);
COMMENT ON TABLE bronze.meters IS 'The files of meters, as text.';
COMMENT ON COLUMN bronze.meters._ingested_at IS 'When that delivery arrived, in UTC.';
COMMENT ON COLUMN bronze.meters._load_id IS 'The delivery that the row came in.';
COMMENT ON COLUMN bronze.meters._source_row_id IS 'Identifies the row within its source.';
COMMENT ON COLUMN bronze.meters._file IS 'The file that this row was loaded from.';
COMMENT ON COLUMN bronze.meters._record IS 'The line of that file on which the record starts.';
CREATE TABLE bronze.tickets (
    id text,
    price text,
    _ingested_at text,
    _load_id text,
    _source_row_id text,
    _file character varying,
    _record bigint
);
COMMENT ON TABLE bronze.tickets IS 'The files of tickets, as text.';
COMMENT ON COLUMN bronze.tickets._ingested_at IS 'When that delivery arrived, in UTC.';
COMMENT ON COLUMN bronze.tickets._load_id IS 'The delivery that the row came in.';
COMMENT ON COLUMN bronze.tickets._source_row_id IS 'Identifies the row within its source.';
COMMENT ON COLUMN bronze.tickets._file IS 'The file that this row was loaded from.';
COMMENT ON COLUMN bronze.tickets._record IS 'The line of that file on which the record starts.';
CREATE TABLE clinic.visits_a (
    patient integer,
    fee numeric,
    weight double precision,
    notes jsonb,
    _file character varying,
    _record bigint
);
COMMENT ON TABLE clinic.visits_a IS 'Built by lineage.';
COMMENT ON COLUMN clinic.visits_a._file IS 'The file that this row was loaded from.';
COMMENT ON COLUMN clinic.visits_a._record IS 'The line of that file on which the record starts.';
CREATE TABLE clinic.visits_b (
    person integer,
    fee numeric,
    weight double precision,
    notes jsonb,
    _file character varying,
    _record bigint
);
COMMENT ON TABLE clinic.visits_b IS 'Built by lineage.';
COMMENT ON COLUMN clinic.visits_b._file IS 'The file that this row was loaded from.';
COMMENT ON COLUMN clinic.visits_b._record IS 'The line of that file on which the record starts.';
CREATE VIEW clinic.visits AS
 SELECT visits_a.patient,
    visits_a.fee,
    visits_a.weight,
    (visits_a.notes ->> 'code'::text) AS code
   FROM clinic.visits_a visits_a
UNION
 SELECT visits_b.person AS patient,
    visits_b.fee,
    visits_b.weight,
    (visits_b.notes ->> 'code'::text) AS code
   FROM clinic.visits_b visits_b;
COMMENT ON VIEW clinic.visits IS 'Built by lineage.';
CREATE MATERIALIZED VIEW clinic.fees AS
 SELECT visits.patient,
    sum(visits.fee) AS total,
    avg(visits.fee) AS mean_fee,
    sum(visits.weight) AS weight
   FROM clinic.visits visits
  WHERE (visits.patient IS NOT NULL)
  GROUP BY visits.patient
  WITH NO DATA;
COMMENT ON MATERIALIZED VIEW clinic.fees IS 'Built by lineage.';
CREATE TABLE clinic.first_visits (
    patient integer NOT NULL,
    half_fee numeric,
    code text
);
COMMENT ON TABLE clinic.first_visits IS 'Built by lineage.';
CREATE TABLE clinic.patients (
    id integer NOT NULL,
    name character varying,
    file character varying,
    record integer
);
COMMENT ON TABLE clinic.patients IS 'Built by lineage.';
CREATE TABLE gold.mart_data_quality (
    entity text,
    mapping text,
    rule text,
    disposition text,
    rows_evaluated bigint,
    rows_failed bigint,
    rows_quarantined bigint,
    rows_deduped bigint,
    run_id text,
    run_date date,
    run_day date,
    run_week date,
    run_month date,
    run_quarter date,
    run_year date
);
COMMENT ON TABLE gold.mart_data_quality IS 'Where each entity''s rows went, and how many fired each rule.';
COMMENT ON COLUMN gold.mart_data_quality.entity IS 'The entity.';
COMMENT ON COLUMN gold.mart_data_quality.mapping IS 'Its sources and its name.';
COMMENT ON COLUMN gold.mart_data_quality.rule IS 'A rule, a reconcile check, or (entity) for the entity''s accounting row.';
COMMENT ON COLUMN gold.mart_data_quality.disposition IS 'What happens to a row that fires the rule.';
COMMENT ON COLUMN gold.mart_data_quality.rows_evaluated IS 'In an accounting row: the rows that were kept or rejected.';
COMMENT ON COLUMN gold.mart_data_quality.rows_failed IS 'The rows that fired the rule, or the keys that are out of tolerance.';
COMMENT ON COLUMN gold.mart_data_quality.rows_quarantined IS 'In an accounting row: the rows that were rejected.';
COMMENT ON COLUMN gold.mart_data_quality.rows_deduped IS 'In an accounting row: the rows that lost their key to another.';
COMMENT ON COLUMN gold.mart_data_quality.run_id IS 'The run that made these counts.';
COMMENT ON COLUMN gold.mart_data_quality.run_date IS 'The day of that run, in UTC.';
COMMENT ON COLUMN gold.mart_data_quality.run_day IS 'The start of that day.';
COMMENT ON COLUMN gold.mart_data_quality.run_week IS 'The start of that week.';
COMMENT ON COLUMN gold.mart_data_quality.run_month IS 'The start of that month.';
COMMENT ON COLUMN gold.mart_data_quality.run_quarter IS 'The start of that quarter.';
COMMENT ON COLUMN gold.mart_data_quality.run_year IS 'The start of that year.';
CREATE TABLE gold.mart_data_quality_history (
    entity text,
    mapping text,
    rule text,
    disposition text,
    rows_evaluated bigint,
    rows_failed bigint,
    rows_quarantined bigint,
    rows_deduped bigint,
    run_id text,
    run_date date,
    run_day date,
    run_week date,
    run_month date,
    run_quarter date,
    run_year date
);
COMMENT ON TABLE gold.mart_data_quality_history IS 'The rows of gold.mart_data_quality after each run that built it.';
COMMENT ON COLUMN gold.mart_data_quality_history.entity IS 'The entity.';
COMMENT ON COLUMN gold.mart_data_quality_history.mapping IS 'Its sources and its name.';
COMMENT ON COLUMN gold.mart_data_quality_history.rule IS 'A rule, a reconcile check, or (entity) for the entity''s accounting row.';
COMMENT ON COLUMN gold.mart_data_quality_history.disposition IS 'What happens to a row that fires the rule.';
COMMENT ON COLUMN gold.mart_data_quality_history.rows_evaluated IS 'In an accounting row: the rows that were kept or rejected.';
COMMENT ON COLUMN gold.mart_data_quality_history.rows_failed IS 'The rows that fired the rule, or the keys that are out of tolerance.';
COMMENT ON COLUMN gold.mart_data_quality_history.rows_quarantined IS 'In an accounting row: the rows that were rejected.';
COMMENT ON COLUMN gold.mart_data_quality_history.rows_deduped IS 'In an accounting row: the rows that lost their key to another.';
COMMENT ON COLUMN gold.mart_data_quality_history.run_id IS 'The run that made these counts.';
COMMENT ON COLUMN gold.mart_data_quality_history.run_date IS 'The day of that run, in UTC.';
COMMENT ON COLUMN gold.mart_data_quality_history.run_day IS 'The start of that day.';
COMMENT ON COLUMN gold.mart_data_quality_history.run_week IS 'The start of that week.';
COMMENT ON COLUMN gold.mart_data_quality_history.run_month IS 'The start of that month.';
COMMENT ON COLUMN gold.mart_data_quality_history.run_quarter IS 'The start of that quarter.';
COMMENT ON COLUMN gold.mart_data_quality_history.run_year IS 'The start of that year.';
CREATE TABLE lab.readings (
    id integer NOT NULL,
    level numeric(6,2),
    taken date,
    extra jsonb,
    serial text GENERATED ALWAYS AS ((extra ->> 'serial'::text)) STORED,
    _file character varying,
    _record bigint
);
COMMENT ON TABLE lab.readings IS 'Built by lineage.';
COMMENT ON COLUMN lab.readings._file IS 'The file that this row was loaded from.';
COMMENT ON COLUMN lab.readings._record IS 'The line of that file on which the record starts.';
CREATE VIEW lab.labelled AS
 SELECT readings.id,
    lab.scaled(readings.level) AS scaled,
    to_char((readings.taken)::timestamp with time zone, 'YYYY-MM'::text) AS month,
    initcap((readings.extra ->> 'site'::text)) AS site
   FROM lab.readings readings;
COMMENT ON VIEW lab.labelled IS 'Built by lineage.';
CREATE TABLE lab.monthly (
    month text,
    total numeric,
    readings bigint
);
COMMENT ON TABLE lab.monthly IS 'Built by lineage.';
CREATE TABLE lab.serials (
    id integer,
    serial text
);
COMMENT ON TABLE lab.serials IS 'Built by lineage.';
CREATE TABLE lineage.accounts (
    run bigint,
    table_name text,
    file text,
    outcome text,
    reason text,
    row_count bigint
);
CREATE TABLE lineage.erasures (
    journal text,
    redacted text,
    is_done boolean
);
CREATE TABLE lineage.files (
    table_name text,
    file text,
    content_hash text,
    records_hash text,
    kept bigint,
    run bigint
);
CREATE TABLE lineage.format (
    version integer
);
CREATE TABLE lineage.loads (
    table_name text,
    file text,
    content_hash text,
    load bigint,
    revision bigint,
    loaded_at timestamp without time zone
);
CREATE TABLE lineage.objects (
    kind text,
    name text,
    owner text,
    target text,
    checksum text,
    sql_name text,
    removal text,
    "position" bigint
);
CREATE TABLE lineage.purged (
    journal text,
    source_relation text,
    _source_row_id text,
    _ingested_at timestamp without time zone,
    _file text,
    content_hash text
);
CREATE TABLE lineage.runs (
    run bigint,
    started_at timestamp without time zone
);
CREATE TABLE lineage.tables (
    name text,
    is_loaded boolean,
    definition text,
    inputs text,
    input_state text,
    shape text,
    row_count bigint,
    run bigint,
    rows_hash text
);
CREATE TABLE silver.meter (
    id text,
    level bigint,
    _load_id text,
    _ingested_at timestamp without time zone,
    _source_row_id text,
    _quality_flags text[],
    _quality_ok boolean,
    _file character varying,
    _record bigint
);
COMMENT ON TABLE silver.meter IS 'Built by lineage.';
COMMENT ON COLUMN silver.meter._load_id IS 'The delivery that the row came in.';
COMMENT ON COLUMN silver.meter._ingested_at IS 'When that delivery arrived, in UTC.';
COMMENT ON COLUMN silver.meter._source_row_id IS 'Identifies the row within its source.';
COMMENT ON COLUMN silver.meter._quality_flags IS 'The rules that flagged the row, sorted by name.';
COMMENT ON COLUMN silver.meter._quality_ok IS 'No rule flagged the row.';
COMMENT ON COLUMN silver.meter._file IS 'The file that the row was loaded from.';
COMMENT ON COLUMN silver.meter._record IS 'The line of that file on which the record starts.';
CREATE TABLE silver.meter__reject (
    reject_id text,
    source_relation text,
    mapping text,
    mapping_version integer,
    failed_rules text[],
    key_values json,
    raw json,
    _load_id text,
    _ingested_at timestamp without time zone,
    _source_row_id text,
    first_seen timestamp without time zone,
    last_seen timestamp without time zone,
    resolved_at timestamp without time zone,
    last_evaluated_at timestamp without time zone,
    _file character varying,
    _record bigint
);
COMMENT ON TABLE silver.meter__reject IS 'The rows that a rule kept out of silver.meter, until they are purged.';
COMMENT ON COLUMN silver.meter__reject.reject_id IS 'Identifies the reject: a SHA-256 of its source and its row id.';
COMMENT ON COLUMN silver.meter__reject.source_relation IS 'The source that the row came from.';
COMMENT ON COLUMN silver.meter__reject.mapping IS 'The source and the entity.';
COMMENT ON COLUMN silver.meter__reject.mapping_version IS 'The version of the mapping''s format.';
COMMENT ON COLUMN silver.meter__reject.failed_rules IS 'Every rule that the row fired, whatever its disposition.';
COMMENT ON COLUMN silver.meter__reject.key_values IS 'The transformed key, with null where it did not convert.';
COMMENT ON COLUMN silver.meter__reject.raw IS 'The source''s columns as they were delivered, without the redacted ones.';
COMMENT ON COLUMN silver.meter__reject._load_id IS 'The delivery that the row came in.';
COMMENT ON COLUMN silver.meter__reject._ingested_at IS 'When that delivery arrived, in UTC.';
COMMENT ON COLUMN silver.meter__reject._source_row_id IS 'Identifies the row within its source.';
COMMENT ON COLUMN silver.meter__reject.first_seen IS 'When the row was first delivered.';
COMMENT ON COLUMN silver.meter__reject.last_seen IS 'When it was last delivered.';
COMMENT ON COLUMN silver.meter__reject.resolved_at IS 'When it entered the entity. NULL while it has not.';
COMMENT ON COLUMN silver.meter__reject.last_evaluated_at IS 'When a replay last judged it.';
COMMENT ON COLUMN silver.meter__reject._file IS 'The file that the row was loaded from.';
COMMENT ON COLUMN silver.meter__reject._record IS 'The line of that file on which the record starts.';
CREATE TABLE silver.ticket (
    id text,
    price numeric,
    _load_id text,
    _ingested_at timestamp without time zone,
    _source_row_id text,
    _quality_flags text[],
    _quality_ok boolean,
    _file character varying,
    _record bigint
);
COMMENT ON TABLE silver.ticket IS 'Built by lineage.';
COMMENT ON COLUMN silver.ticket._load_id IS 'The delivery that the row came in.';
COMMENT ON COLUMN silver.ticket._ingested_at IS 'When that delivery arrived, in UTC.';
COMMENT ON COLUMN silver.ticket._source_row_id IS 'Identifies the row within its source.';
COMMENT ON COLUMN silver.ticket._quality_flags IS 'The rules that flagged the row, sorted by name.';
COMMENT ON COLUMN silver.ticket._quality_ok IS 'No rule flagged the row.';
COMMENT ON COLUMN silver.ticket._file IS 'The file that the row was loaded from.';
COMMENT ON COLUMN silver.ticket._record IS 'The line of that file on which the record starts.';
CREATE TABLE silver.ticket__reject (
    reject_id text,
    source_relation text,
    mapping text,
    mapping_version integer,
    failed_rules text[],
    key_values json,
    raw json,
    _load_id text,
    _ingested_at timestamp without time zone,
    _source_row_id text,
    first_seen timestamp without time zone,
    last_seen timestamp without time zone,
    resolved_at timestamp without time zone,
    last_evaluated_at timestamp without time zone,
    _file character varying,
    _record bigint
);
COMMENT ON TABLE silver.ticket__reject IS 'The rows that a rule kept out of silver.ticket, until they are purged.';
COMMENT ON COLUMN silver.ticket__reject.reject_id IS 'Identifies the reject: a SHA-256 of its source and its row id.';
COMMENT ON COLUMN silver.ticket__reject.source_relation IS 'The source that the row came from.';
COMMENT ON COLUMN silver.ticket__reject.mapping IS 'The source and the entity.';
COMMENT ON COLUMN silver.ticket__reject.mapping_version IS 'The version of the mapping''s format.';
COMMENT ON COLUMN silver.ticket__reject.failed_rules IS 'Every rule that the row fired, whatever its disposition.';
COMMENT ON COLUMN silver.ticket__reject.key_values IS 'The transformed key, with null where it did not convert.';
COMMENT ON COLUMN silver.ticket__reject.raw IS 'The source''s columns as they were delivered, without the redacted ones.';
COMMENT ON COLUMN silver.ticket__reject._load_id IS 'The delivery that the row came in.';
COMMENT ON COLUMN silver.ticket__reject._ingested_at IS 'When that delivery arrived, in UTC.';
COMMENT ON COLUMN silver.ticket__reject._source_row_id IS 'Identifies the row within its source.';
COMMENT ON COLUMN silver.ticket__reject.first_seen IS 'When the row was first delivered.';
COMMENT ON COLUMN silver.ticket__reject.last_seen IS 'When it was last delivered.';
COMMENT ON COLUMN silver.ticket__reject.resolved_at IS 'When it entered the entity. NULL while it has not.';
COMMENT ON COLUMN silver.ticket__reject.last_evaluated_at IS 'When a replay last judged it.';
COMMENT ON COLUMN silver.ticket__reject._file IS 'The file that the row was loaded from.';
COMMENT ON COLUMN silver.ticket__reject._record IS 'The line of that file on which the record starts.';
INSERT INTO audit.first_visits VALUES (1, 10.0000000000000000, 'c', 'DUPLICATE', NULL, NULL, '2027-01-02 10:29:30.069982');
INSERT INTO audit.patients VALUES (1, 'Again', 'patients/1.csv', 4, 'DUPLICATE', 'patients/1.csv', 2, '2027-01-02 10:29:28.150564');
INSERT INTO audit.patients VALUES (NULL, 'Nobody', 'patients/1.csv', 5, 'PRIMARY KEY', NULL, NULL, '2027-01-02 10:29:28.150564');
INSERT INTO audit.patients VALUES (2, 'Twice', 'patients/2.csv', 3, 'DUPLICATE', 'patients/1.csv', 3, '2027-01-02 10:29:30.069982');
INSERT INTO bronze.meters VALUES ('p', '1', '2027-01-02 10:29:28.343085', '00000001', '00000001-0001-000000000002', 'meters/1.csv', 2);
INSERT INTO bronze.meters VALUES ('q', '-3', '2027-01-02 10:29:28.343085', '00000001', '00000001-0001-000000000003', 'meters/1.csv', 3);
INSERT INTO bronze.meters VALUES ('r', '-9', '2027-01-02 10:29:28.343085', '00000001', '00000001-0001-000000000004', 'meters/1.csv', 4);
INSERT INTO bronze.meters VALUES ('p', '2', '2027-01-02 10:29:30.273839', '00000002', '00000002-0001-000000000002', 'meters/2.csv', 2);
INSERT INTO bronze.meters VALUES ('s', 'many', '2027-01-02 10:29:30.273839', '00000002', '00000002-0001-000000000003', 'meters/2.csv', 3);
INSERT INTO bronze.tickets VALUES ('a', '1.50', '2020-01-01', '1', '1', 'tickets/1.csv', 2);
INSERT INTO bronze.tickets VALUES ('b', '-2', '2020-01-01', '1', '2', 'tickets/1.csv', 3);
INSERT INTO bronze.tickets VALUES ('t', '9', '2020-01-01', '9', '3', 'tickets/1.csv', 4);
INSERT INTO bronze.tickets VALUES ('t', '10', '2020-01-01', '10', '4', 'tickets/2.csv', 2);
INSERT INTO bronze.tickets VALUES ('c', '-4', '2999-01-01', '10', '5', 'tickets/2.csv', 3);
INSERT INTO clinic.first_visits VALUES (1, 5.2500000000000000, 'a');
INSERT INTO clinic.first_visits VALUES (2, 1.5000000000000000, 'b');
INSERT INTO clinic.first_visits VALUES (3, 3.6250000000000000, '7');
INSERT INTO clinic.first_visits VALUES (5, 0.00000000000000000000, NULL);
INSERT INTO clinic.patients VALUES (1, 'Ann', 'patients/1.csv', 2);
INSERT INTO clinic.patients VALUES (2, 'Bob', 'patients/1.csv', 3);
INSERT INTO clinic.patients VALUES (3, 'Cy', 'patients/2.csv', 2);
INSERT INTO clinic.visits_a VALUES (1, 10.5, 70.25, '{"code": "a"}', 'visits_a/1.csv', 2);
INSERT INTO clinic.visits_a VALUES (2, 3, 80.5, '{"code": "b"}', 'visits_a/1.csv', 3);
INSERT INTO clinic.visits_a VALUES (1, 20, 71, '{"code": "c"}', 'visits_a/2.csv', 2);
INSERT INTO clinic.visits_b VALUES (3, 7.25, 60, '{"code": 7}', 'visits_b/1.csv', 2);
INSERT INTO clinic.visits_b VALUES (5, 0, 0, NULL, NULL, NULL);
INSERT INTO gold.mart_data_quality VALUES ('meter', 'meters->meter', '(entity)', '(entity)', 4, 0, 2, 1, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality VALUES ('meter', 'meters->meter', 'level_coercible', 'quarantine', 0, 1, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality VALUES ('meter', 'meters->meter', 'id_coercible', 'quarantine', 0, 0, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality VALUES ('meter', 'meters->meter', 'level_range_min', 'quarantine', 0, 1, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality VALUES ('ticket', 'tickets->ticket', 'id_coercible', 'quarantine', 0, 0, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality VALUES ('ticket', 'tickets->ticket', 'price_coercible', 'quarantine', 0, 0, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality VALUES ('ticket', 'tickets->ticket', '(entity)', '(entity)', 4, 0, 2, 1, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality VALUES ('ticket', 'tickets->ticket', 'price_range_min', 'quarantine', 0, 2, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', '(entity)', '(entity)', 3, 0, 2, 0, '1', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'level_coercible', 'quarantine', 0, 0, 0, 0, '1', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'id_coercible', 'quarantine', 0, 0, 0, 0, '1', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'level_range_min', 'quarantine', 0, 2, 0, 0, '1', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', '(entity)', '(entity)', 3, 0, 1, 0, '1', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'id_coercible', 'quarantine', 0, 0, 0, 0, '1', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'price_coercible', 'quarantine', 0, 0, 0, 0, '1', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'price_range_min', 'quarantine', 0, 1, 0, 0, '1', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', '(entity)', '(entity)', 3, 0, 1, 0, '2', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'level_coercible', 'quarantine', 0, 0, 0, 0, '2', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'id_coercible', 'quarantine', 0, 0, 0, 0, '2', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'level_range_min', 'quarantine', 0, 1, 0, 0, '2', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', '(entity)', '(entity)', 3, 0, 1, 0, '2', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'id_coercible', 'quarantine', 0, 0, 0, 0, '2', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'price_coercible', 'quarantine', 0, 0, 0, 0, '2', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'price_range_min', 'quarantine', 0, 1, 0, 0, '2', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', '(entity)', '(entity)', 4, 0, 2, 1, '3', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'level_coercible', 'quarantine', 0, 1, 0, 0, '3', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'id_coercible', 'quarantine', 0, 0, 0, 0, '3', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'level_range_min', 'quarantine', 0, 1, 0, 0, '3', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', '(entity)', '(entity)', 4, 0, 2, 1, '3', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'id_coercible', 'quarantine', 0, 0, 0, 0, '3', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'price_coercible', 'quarantine', 0, 0, 0, 0, '3', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'price_range_min', 'quarantine', 0, 2, 0, 0, '3', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', '(entity)', '(entity)', 4, 0, 2, 1, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'level_coercible', 'quarantine', 0, 1, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'id_coercible', 'quarantine', 0, 0, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('meter', 'meters->meter', 'level_range_min', 'quarantine', 0, 1, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'id_coercible', 'quarantine', 0, 0, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'price_coercible', 'quarantine', 0, 0, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', '(entity)', '(entity)', 4, 0, 2, 1, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO gold.mart_data_quality_history VALUES ('ticket', 'tickets->ticket', 'price_range_min', 'quarantine', 0, 2, 0, 0, '5', '2027-01-02', '2027-01-02', '2026-12-28', '2027-01-01', '2027-01-01', '2027-01-01');
INSERT INTO lab.monthly VALUES ('2024-02', 3.00, 1);
INSERT INTO lab.monthly VALUES ('2024-01', 2.50, 2);
INSERT INTO lab.readings VALUES (1, 3.00, '2024-01-05', '{"site": "north wing", "serial": 12345678901234567.89}', DEFAULT, 'readings/1.csv', 2);
INSERT INTO lab.readings VALUES (2, 4.50, '2024-01-20', '{"serial": 1.10}', DEFAULT, 'readings/1.csv', 3);
INSERT INTO lab.readings VALUES (3, 9.00, '2024-02-01', '{"serial": "x"}', DEFAULT, 'readings/2.csv', 2);
INSERT INTO lab.serials VALUES (1, '12345678901234567.89');
INSERT INTO lab.serials VALUES (2, '1.10');
INSERT INTO lab.serials VALUES (3, 'x');
INSERT INTO lineage.accounts VALUES (1, 'lab.readings', 'readings/1.csv', 'in', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'lab.readings', 'readings/1.csv', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'clinic.patients', 'patients/1.csv', 'in', '', 4);
INSERT INTO lineage.accounts VALUES (1, 'clinic.patients', 'patients/1.csv', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'clinic.patients', 'patients/1.csv', 'journaled', 'PRIMARY KEY', 1);
INSERT INTO lineage.accounts VALUES (1, 'clinic.patients', 'patients/1.csv', 'journaled', 'DUPLICATE', 1);
INSERT INTO lineage.accounts VALUES (1, 'clinic.visits_a', 'visits_a/1.csv', 'in', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'clinic.visits_a', 'visits_a/1.csv', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'bronze.meters', 'meters/1.csv', 'in', '', 3);
INSERT INTO lineage.accounts VALUES (1, 'bronze.meters', 'meters/1.csv', 'kept', '', 3);
INSERT INTO lineage.accounts VALUES (1, 'bronze.tickets', 'tickets/1.csv', 'in', '', 3);
INSERT INTO lineage.accounts VALUES (1, 'bronze.tickets', 'tickets/1.csv', 'kept', '', 3);
INSERT INTO lineage.accounts VALUES (1, 'lab.serials', '', 'in', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'lab.serials', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'lab.labelled', '', 'in', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'lab.labelled', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'clinic.visits', '', 'in', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'clinic.visits', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'silver.meter', '', 'flagged', '', 0);
INSERT INTO lineage.accounts VALUES (1, 'silver.meter', '', 'dropped', 'purged', 0);
INSERT INTO lineage.accounts VALUES (1, 'silver.meter', '', 'journaled', 'quarantined', 2);
INSERT INTO lineage.accounts VALUES (1, 'silver.meter', '', 'dropped', 'deduplicated', 0);
INSERT INTO lineage.accounts VALUES (1, 'silver.meter', '', 'fired', 'id_coercible', 0);
INSERT INTO lineage.accounts VALUES (1, 'silver.meter', '', 'fired', 'level_coercible', 0);
INSERT INTO lineage.accounts VALUES (1, 'silver.meter', '', 'fired', 'level_range_min', 2);
INSERT INTO lineage.accounts VALUES (1, 'silver.meter', '', 'in', '', 3);
INSERT INTO lineage.accounts VALUES (1, 'silver.meter', '', 'kept', '', 1);
INSERT INTO lineage.accounts VALUES (1, 'silver.ticket', '', 'flagged', '', 0);
INSERT INTO lineage.accounts VALUES (1, 'silver.ticket', '', 'dropped', 'purged', 0);
INSERT INTO lineage.accounts VALUES (1, 'silver.ticket', '', 'journaled', 'quarantined', 1);
INSERT INTO lineage.accounts VALUES (1, 'silver.ticket', '', 'dropped', 'deduplicated', 0);
INSERT INTO lineage.accounts VALUES (1, 'silver.ticket', '', 'fired', 'id_coercible', 0);
INSERT INTO lineage.accounts VALUES (1, 'silver.ticket', '', 'fired', 'price_coercible', 0);
INSERT INTO lineage.accounts VALUES (1, 'silver.ticket', '', 'fired', 'price_range_min', 1);
INSERT INTO lineage.accounts VALUES (1, 'silver.ticket', '', 'in', '', 3);
INSERT INTO lineage.accounts VALUES (1, 'silver.ticket', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'lab.monthly', '', 'in', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'lab.monthly', '', 'kept', '', 1);
INSERT INTO lineage.accounts VALUES (1, 'clinic.first_visits', '', 'in', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'clinic.first_visits', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'clinic.fees', '', 'in', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'clinic.fees', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (1, 'gold.mart_data_quality', '', 'in', '', 8);
INSERT INTO lineage.accounts VALUES (1, 'gold.mart_data_quality', '', 'kept', '', 8);
INSERT INTO lineage.accounts VALUES (2, 'silver.meter', '', 'flagged', '', 0);
INSERT INTO lineage.accounts VALUES (2, 'silver.meter', '', 'dropped', 'purged', 0);
INSERT INTO lineage.accounts VALUES (2, 'silver.meter', '', 'journaled', 'quarantined', 1);
INSERT INTO lineage.accounts VALUES (2, 'silver.meter', '', 'dropped', 'deduplicated', 0);
INSERT INTO lineage.accounts VALUES (2, 'silver.meter', '', 'fired', 'id_coercible', 0);
INSERT INTO lineage.accounts VALUES (2, 'silver.meter', '', 'fired', 'level_coercible', 0);
INSERT INTO lineage.accounts VALUES (2, 'silver.meter', '', 'fired', 'level_range_min', 1);
INSERT INTO lineage.accounts VALUES (2, 'silver.meter', '', 'in', '', 3);
INSERT INTO lineage.accounts VALUES (2, 'silver.meter', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (2, 'silver.ticket', '', 'flagged', '', 0);
INSERT INTO lineage.accounts VALUES (2, 'silver.ticket', '', 'dropped', 'purged', 0);
INSERT INTO lineage.accounts VALUES (2, 'silver.ticket', '', 'journaled', 'quarantined', 1);
INSERT INTO lineage.accounts VALUES (2, 'silver.ticket', '', 'dropped', 'deduplicated', 0);
INSERT INTO lineage.accounts VALUES (2, 'silver.ticket', '', 'fired', 'id_coercible', 0);
INSERT INTO lineage.accounts VALUES (2, 'silver.ticket', '', 'fired', 'price_coercible', 0);
INSERT INTO lineage.accounts VALUES (2, 'silver.ticket', '', 'fired', 'price_range_min', 1);
INSERT INTO lineage.accounts VALUES (2, 'silver.ticket', '', 'in', '', 3);
INSERT INTO lineage.accounts VALUES (2, 'silver.ticket', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (2, 'gold.mart_data_quality', '', 'in', '', 8);
INSERT INTO lineage.accounts VALUES (2, 'gold.mart_data_quality', '', 'kept', '', 8);
INSERT INTO lineage.accounts VALUES (3, 'lab.readings', 'readings/2.csv', 'in', '', 1);
INSERT INTO lineage.accounts VALUES (3, 'lab.readings', 'readings/2.csv', 'kept', '', 1);
INSERT INTO lineage.accounts VALUES (3, 'clinic.patients', 'patients/2.csv', 'in', '', 2);
INSERT INTO lineage.accounts VALUES (3, 'clinic.patients', 'patients/2.csv', 'kept', '', 1);
INSERT INTO lineage.accounts VALUES (3, 'clinic.patients', 'patients/2.csv', 'journaled', 'DUPLICATE', 1);
INSERT INTO lineage.accounts VALUES (3, 'clinic.visits_a', 'visits_a/2.csv', 'in', '', 1);
INSERT INTO lineage.accounts VALUES (3, 'clinic.visits_a', 'visits_a/2.csv', 'kept', '', 1);
INSERT INTO lineage.accounts VALUES (3, 'clinic.visits_b', 'visits_b/1.csv', 'in', '', 1);
INSERT INTO lineage.accounts VALUES (3, 'clinic.visits_b', 'visits_b/1.csv', 'kept', '', 1);
INSERT INTO lineage.accounts VALUES (3, 'bronze.meters', 'meters/2.csv', 'in', '', 2);
INSERT INTO lineage.accounts VALUES (3, 'bronze.meters', 'meters/2.csv', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (3, 'bronze.tickets', 'tickets/2.csv', 'in', '', 2);
INSERT INTO lineage.accounts VALUES (3, 'bronze.tickets', 'tickets/2.csv', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (3, 'lab.serials', '', 'in', '', 3);
INSERT INTO lineage.accounts VALUES (3, 'lab.serials', '', 'kept', '', 3);
INSERT INTO lineage.accounts VALUES (3, 'lab.labelled', '', 'in', '', 3);
INSERT INTO lineage.accounts VALUES (3, 'lab.labelled', '', 'kept', '', 3);
INSERT INTO lineage.accounts VALUES (3, 'clinic.visits', '', 'in', '', 4);
INSERT INTO lineage.accounts VALUES (3, 'clinic.visits', '', 'kept', '', 4);
INSERT INTO lineage.accounts VALUES (3, 'silver.meter', '', 'flagged', '', 0);
INSERT INTO lineage.accounts VALUES (3, 'silver.meter', '', 'dropped', 'purged', 0);
INSERT INTO lineage.accounts VALUES (3, 'silver.meter', '', 'journaled', 'quarantined', 2);
INSERT INTO lineage.accounts VALUES (3, 'silver.meter', '', 'dropped', 'deduplicated', 1);
INSERT INTO lineage.accounts VALUES (3, 'silver.meter', '', 'fired', 'id_coercible', 0);
INSERT INTO lineage.accounts VALUES (3, 'silver.meter', '', 'fired', 'level_coercible', 1);
INSERT INTO lineage.accounts VALUES (3, 'silver.meter', '', 'fired', 'level_range_min', 1);
INSERT INTO lineage.accounts VALUES (3, 'silver.meter', '', 'in', '', 5);
INSERT INTO lineage.accounts VALUES (3, 'silver.meter', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (3, 'silver.ticket', '', 'flagged', '', 0);
INSERT INTO lineage.accounts VALUES (3, 'silver.ticket', '', 'dropped', 'purged', 0);
INSERT INTO lineage.accounts VALUES (3, 'silver.ticket', '', 'journaled', 'quarantined', 2);
INSERT INTO lineage.accounts VALUES (3, 'silver.ticket', '', 'dropped', 'deduplicated', 1);
INSERT INTO lineage.accounts VALUES (3, 'silver.ticket', '', 'fired', 'id_coercible', 0);
INSERT INTO lineage.accounts VALUES (3, 'silver.ticket', '', 'fired', 'price_coercible', 0);
INSERT INTO lineage.accounts VALUES (3, 'silver.ticket', '', 'fired', 'price_range_min', 2);
INSERT INTO lineage.accounts VALUES (3, 'silver.ticket', '', 'in', '', 5);
INSERT INTO lineage.accounts VALUES (3, 'silver.ticket', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (3, 'lab.monthly', '', 'in', '', 3);
INSERT INTO lineage.accounts VALUES (3, 'lab.monthly', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (3, 'clinic.first_visits', '', 'journaled', 'DUPLICATE', 1);
INSERT INTO lineage.accounts VALUES (3, 'clinic.first_visits', '', 'in', '', 4);
INSERT INTO lineage.accounts VALUES (3, 'clinic.first_visits', '', 'kept', '', 3);
INSERT INTO lineage.accounts VALUES (3, 'clinic.fees', '', 'in', '', 4);
INSERT INTO lineage.accounts VALUES (3, 'clinic.fees', '', 'kept', '', 3);
INSERT INTO lineage.accounts VALUES (3, 'gold.mart_data_quality', '', 'in', '', 8);
INSERT INTO lineage.accounts VALUES (3, 'gold.mart_data_quality', '', 'kept', '', 8);
INSERT INTO lineage.accounts VALUES (4, 'clinic.visits', '', 'in', '', 5);
INSERT INTO lineage.accounts VALUES (4, 'clinic.visits', '', 'kept', '', 5);
INSERT INTO lineage.accounts VALUES (4, 'clinic.first_visits', '', 'journaled', 'DUPLICATE', 1);
INSERT INTO lineage.accounts VALUES (4, 'clinic.first_visits', '', 'in', '', 5);
INSERT INTO lineage.accounts VALUES (4, 'clinic.first_visits', '', 'kept', '', 4);
INSERT INTO lineage.accounts VALUES (4, 'clinic.fees', '', 'in', '', 5);
INSERT INTO lineage.accounts VALUES (4, 'clinic.fees', '', 'kept', '', 4);
INSERT INTO lineage.accounts VALUES (5, 'silver.meter', '', 'flagged', '', 0);
INSERT INTO lineage.accounts VALUES (5, 'silver.meter', '', 'dropped', 'purged', 0);
INSERT INTO lineage.accounts VALUES (5, 'silver.meter', '', 'journaled', 'quarantined', 2);
INSERT INTO lineage.accounts VALUES (5, 'silver.meter', '', 'dropped', 'deduplicated', 1);
INSERT INTO lineage.accounts VALUES (5, 'silver.meter', '', 'fired', 'id_coercible', 0);
INSERT INTO lineage.accounts VALUES (5, 'silver.meter', '', 'fired', 'level_coercible', 1);
INSERT INTO lineage.accounts VALUES (5, 'silver.meter', '', 'fired', 'level_range_min', 1);
INSERT INTO lineage.accounts VALUES (5, 'silver.meter', '', 'in', '', 5);
INSERT INTO lineage.accounts VALUES (5, 'silver.meter', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (5, 'silver.ticket', '', 'flagged', '', 0);
INSERT INTO lineage.accounts VALUES (5, 'silver.ticket', '', 'purged', 'price_range_min', 1);
INSERT INTO lineage.accounts VALUES (5, 'silver.ticket', '', 'dropped', 'purged', 1);
INSERT INTO lineage.accounts VALUES (5, 'silver.ticket', '', 'journaled', 'quarantined', 1);
INSERT INTO lineage.accounts VALUES (5, 'silver.ticket', '', 'dropped', 'deduplicated', 1);
INSERT INTO lineage.accounts VALUES (5, 'silver.ticket', '', 'fired', 'id_coercible', 0);
INSERT INTO lineage.accounts VALUES (5, 'silver.ticket', '', 'fired', 'price_coercible', 0);
INSERT INTO lineage.accounts VALUES (5, 'silver.ticket', '', 'fired', 'price_range_min', 2);
INSERT INTO lineage.accounts VALUES (5, 'silver.ticket', '', 'in', '', 5);
INSERT INTO lineage.accounts VALUES (5, 'silver.ticket', '', 'kept', '', 2);
INSERT INTO lineage.accounts VALUES (5, 'gold.mart_data_quality', '', 'in', '', 8);
INSERT INTO lineage.accounts VALUES (5, 'gold.mart_data_quality', '', 'kept', '', 8);
INSERT INTO lineage.erasures VALUES ('silver.meter__reject', 'reader', true);
INSERT INTO lineage.erasures VALUES ('silver.ticket__reject', '', true);
INSERT INTO lineage.files VALUES ('lab.readings', 'readings/1.csv', 'b9e72d08ffbc4b22c16fe187a06bfd487e0b2a0d4f7ea4032b0392635b54b0a5', '6ab5019346a9f9c7e877cd1d42c3c4a3dab8e21ce1fc94197c377e33d7fed371', 2, 1);
INSERT INTO lineage.files VALUES ('clinic.patients', 'patients/1.csv', '9378ed22c7792364a831029d6cd34084c0cbb06fc901f6c5a29181c2c7079824', '0e91c9646ada0fdc7d5b119830ac5bf358588926838d28937c9680e49b95d001', 2, 1);
INSERT INTO lineage.files VALUES ('clinic.visits_a', 'visits_a/1.csv', 'bbf79b23a7e89bdc341f908b06dd22573a45db6406daa9cfe7d8a60ed586e265', 'b7d1d0599c897025cf3a58573471cf27aadaa2c44c0891855f7820cfae4b19ef', 2, 1);
INSERT INTO lineage.files VALUES ('bronze.meters', 'meters/1.csv', '7d386985a6dd81093b23e9c8e1aea2694cd6535a1253babc6b85527adf07285d', 'a8a9c0bba5c9a76f50ace2eec2fb4f1080963e72e4a73ca40d5b120659cc878b', 3, 1);
INSERT INTO lineage.files VALUES ('bronze.tickets', 'tickets/1.csv', 'cda894b40780e3bff9b9cc1f4dff8d180b63f9818ba9d4b9dbad791904792b06', '36ad2ed6f1ef312ed79f9d2446135e81b51f279efec5e2de6ec74bb893386484', 3, 1);
INSERT INTO lineage.files VALUES ('lab.readings', 'readings/2.csv', '3eb6c0d62d2808a6414a25c6749f374f2645293ad7cab53e5afa5a88798348d2', 'bfc67b9502a066e44fae177868b84ac142467482bd153ac3e8e0195afb0721b2', 1, 3);
INSERT INTO lineage.files VALUES ('clinic.patients', 'patients/2.csv', '5fbd1eafd2fd22bff30a2a6e3a680e58c6bd51739a88ed3f45194162d3d8f778', '948e2c30f7fc8ab519865a2d44f4ac5e1dd1912b26dff60af30886cdf7c9c314', 1, 3);
INSERT INTO lineage.files VALUES ('clinic.visits_a', 'visits_a/2.csv', '263d607084734fd9ce7bcb1a73726e2cfdc903e03e216933bd69a51c32478613', '5c2289b9714d400f7d1495490fd853b6d50f9fb19c7c6cc5eda4d11c54e85cb7', 1, 3);
INSERT INTO lineage.files VALUES ('clinic.visits_b', 'visits_b/1.csv', '771009da3cbf8b3b0a55939a90dd39902b2a8a4977e288a1480b3cb60ed71c9a', '8e3f3cabf12a21e3439ababf5c86dbb4d0feb0134c7e5fd3fcd775145e846a42', 1, 3);
INSERT INTO lineage.files VALUES ('bronze.meters', 'meters/2.csv', '6772b9c0e32b4c50e940e4b2c9233f864f19910bbeb3ebccd33919e7b3ef44fd', '7ca2b155b39ad830e345ae04fbb6a19307af8b991f2c8c9a8db7af87321a348b', 2, 3);
INSERT INTO lineage.files VALUES ('bronze.tickets', 'tickets/2.csv', '9aacac684d2939dfa540517b269c17156194466a724105333d859b7063f451b6', '044571ffd4ee63e9ec37e68632db52a790d6b61746721aa79cd648a95863cc45', 2, 3);
INSERT INTO lineage.format VALUES (1);
INSERT INTO lineage.loads VALUES ('bronze.meters', 'meters/1.csv', '7d386985a6dd81093b23e9c8e1aea2694cd6535a1253babc6b85527adf07285d', 1, 1, '2027-01-02 10:29:28.343085');
INSERT INTO lineage.loads VALUES ('bronze.tickets', 'tickets/1.csv', 'cda894b40780e3bff9b9cc1f4dff8d180b63f9818ba9d4b9dbad791904792b06', 1, 1, '2027-01-02 10:29:28.349127');
INSERT INTO lineage.loads VALUES ('bronze.meters', 'meters/2.csv', '6772b9c0e32b4c50e940e4b2c9233f864f19910bbeb3ebccd33919e7b3ef44fd', 2, 1, '2027-01-02 10:29:30.273839');
INSERT INTO lineage.loads VALUES ('bronze.tickets', 'tickets/2.csv', '9aacac684d2939dfa540517b269c17156194466a724105333d859b7063f451b6', 2, 1, '2027-01-02 10:29:30.281635');
INSERT INTO lineage.objects VALUES ('function', 'lineage.try_cast', 'DROP FUNCTION IF EXISTS lineage.try_cast(value anycompatible, type text, INOUT result anyelement)', '', '88aaa32676c4686b008e5ec113c1cafb96532551879ce5c0568a693625c1993e', '', 'DROP FUNCTION IF EXISTS lineage.try_cast(value anycompatible, type text, INOUT result anyelement)', 1);
INSERT INTO lineage.objects VALUES ('function', 'lab.serial_of', 'DROP ROUTINE IF EXISTS lab.serial_of(jsonb)', '', '9f1f5cd5f70512e85867ea3714fed2ce7a173b245c9b750fe5e71900334a68f6', '', 'DROP ROUTINE IF EXISTS lab.serial_of(jsonb)', 2);
INSERT INTO lineage.objects VALUES ('function', 'lab.scaled', 'DROP ROUTINE IF EXISTS lab.scaled(numeric)', '', '408fe3952d3892c834f5dec555406780d6ca580ce969a9401c15d54509dc0765', '', 'DROP ROUTINE IF EXISTS lab.scaled(numeric)', 3);
INSERT INTO lineage.objects VALUES ('table', 'lab.readings', 'lab.readings', '', '75471d071ff0f939ee5fc03ae6f254f85422aaa1e1fac2b53a0acbbbb1bddd27', 'lab.readings', '', 4);
INSERT INTO lineage.objects VALUES ('comments', '', 'lab.readings', '', 'cc7f65fe4e01b15afe0f2f686e9cac3d9f3a4b2623313e1d293e6a8624b6cf84', '', 'COMMENT ON COLUMN lab.readings._file IS NULL; COMMENT ON COLUMN lab.readings._record IS NULL', 5);
INSERT INTO lineage.objects VALUES ('table', 'clinic.patients', 'clinic.patients', '', '21ce67eefe479a9b9d4d861bd870fb948ab895da09f4743276c3cfcfc73cbef2', 'clinic.patients', '', 6);
INSERT INTO lineage.objects VALUES ('table', 'audit.patients', 'audit.patients', '', '6d4808042df9bb6870f7808009c92f07d6d333c52a5e0840536e32948f29988d', 'audit.patients', '', 7);
INSERT INTO lineage.objects VALUES ('comments', '', 'clinic.patients', '', '99bda538c72b026d5f98bb61f1b57fceab82b3c306e08e2fe9d31799d4981595', '', '', 8);
INSERT INTO lineage.objects VALUES ('comments', '', 'audit.patients', '', '45ef4a0d4443335b508da7ab6371d0a11bd9c7c253e1a5bd9f76514720c35187', '', 'COMMENT ON COLUMN audit.patients.reason IS NULL; COMMENT ON COLUMN audit.patients.ref_file IS NULL; COMMENT ON COLUMN audit.patients.ref_record IS NULL; COMMENT ON COLUMN audit.patients.recorded_at IS NULL', 9);
INSERT INTO lineage.objects VALUES ('index', 'patients_name_idx', 'clinic.patients', '', '2c1d10a2b2d1e454fdd75b1495b69ed3c835dd319bf57e6176ecec7bb5744f17', 'clinic.patients_name_idx', '', 10);
INSERT INTO lineage.objects VALUES ('trigger', 'patients_validation', 'clinic.patients', '', '0e1ca11c6cc63daacb606b97f0c200870be0f3a0852a5ccee727d7a691047d62', '', 'DROP TRIGGER IF EXISTS patients_validation ON clinic.patients; DROP FUNCTION IF EXISTS clinic.patients_validation()', 11);
INSERT INTO lineage.objects VALUES ('index', 'patients_reason_idx', 'audit.patients', '', '4141364b5b4acad765604cc23cf035678659791d88d64444fc57720bbeaccdc8', 'audit.patients_reason_idx', '', 12);
INSERT INTO lineage.objects VALUES ('table', 'clinic.visits_a', 'clinic.visits_a', '', 'b24abac82719a4fd034131fff2a8fcfa252e7b7e738d86bb38fc298aeeab9683', 'clinic.visits_a', '', 13);
INSERT INTO lineage.objects VALUES ('comments', '', 'clinic.visits_a', '', 'cc6a834c9aa28281c87e0c047bfa9d956a0e5a843d11c3bee3b55a7239d73278', '', 'COMMENT ON COLUMN clinic.visits_a._file IS NULL; COMMENT ON COLUMN clinic.visits_a._record IS NULL', 14);
INSERT INTO lineage.objects VALUES ('table', 'clinic.visits_b', 'clinic.visits_b', '', '1b77920a64f97970b1e9a94ae863f4e43fc43ff07e281d67eea4ca12a55a2402', 'clinic.visits_b', '', 15);
INSERT INTO lineage.objects VALUES ('comments', '', 'clinic.visits_b', '', '18dc1a460d6580f071f28e0a8fb55bf420716d78ce8317b54d637b7d95407eb9', '', 'COMMENT ON COLUMN clinic.visits_b._file IS NULL; COMMENT ON COLUMN clinic.visits_b._record IS NULL', 16);
INSERT INTO lineage.objects VALUES ('table', 'bronze.meters', 'bronze.meters', '', 'a4b68163ff194f2a8a38e8870a3f63779dd218c0761d48090fd02527cc72d344', 'bronze.meters', '', 17);
INSERT INTO lineage.objects VALUES ('comments', '', 'bronze.meters', '', '0e3cfb3096bc5b5c6206ec2dcd19be2ca5389d6790e13e2face05a6979fd7790', '', 'COMMENT ON COLUMN bronze.meters._ingested_at IS NULL; COMMENT ON COLUMN bronze.meters._load_id IS NULL; COMMENT ON COLUMN bronze.meters._source_row_id IS NULL; COMMENT ON COLUMN bronze.meters._file IS NULL; COMMENT ON COLUMN bronze.meters._record IS NULL', 18);
INSERT INTO lineage.objects VALUES ('index', 'meters__source_row_id_idx', 'bronze.meters', '', 'c79f4c5637c410c0c5c18634712203fd0edfaf5f46dce48b288bbf859907feef', 'bronze.meters__source_row_id_idx', '', 19);
INSERT INTO lineage.objects VALUES ('table', 'bronze.tickets', 'bronze.tickets', '', '624187d2f4e76c72c7664baedf24b085a0733d5bb8a5bce3016a42ec94764fe2', 'bronze.tickets', '', 20);
INSERT INTO lineage.objects VALUES ('comments', '', 'bronze.tickets', '', 'b4484fe764f7461316d8bf34c3a49d4fb53ecff915b349b6b0eeafc4baaf06cb', '', 'COMMENT ON COLUMN bronze.tickets._ingested_at IS NULL; COMMENT ON COLUMN bronze.tickets._load_id IS NULL; COMMENT ON COLUMN bronze.tickets._source_row_id IS NULL; COMMENT ON COLUMN bronze.tickets._file IS NULL; COMMENT ON COLUMN bronze.tickets._record IS NULL', 21);
INSERT INTO lineage.objects VALUES ('index', 'tickets__source_row_id_idx', 'bronze.tickets', '', '558b41e0acc2e830e57683f9fe0cdf3569c7ae1d1360a02c69dbfe111c5df536', 'bronze.tickets__source_row_id_idx', '', 22);
INSERT INTO lineage.objects VALUES ('table', 'lab.serials', 'lab.serials', '', '14c6bba470ac763ecfce1adfaff282abb32068164559008f0dc3d5fd9801d6c0', 'lab.serials', '', 23);
INSERT INTO lineage.objects VALUES ('comments', '', 'lab.serials', '', '1fd477e8f58fd193f122dbaf1afdbec7c79aff3597c7f11aee878e2441138b91', '', '', 24);
INSERT INTO lineage.objects VALUES ('view', 'lab.labelled', 'lab.labelled', '', 'cc6dd11e02b36a29027ea4395abd56680f4e93514bf960ff34f3254c6f43c35d', 'lab.labelled', '', 25);
INSERT INTO lineage.objects VALUES ('comments', '', 'lab.labelled', '', 'a1615d9e5d4dbeb3ba01b68c33b2a8215c1c59264def52d28cd5415e702c5e93', '', '', 26);
INSERT INTO lineage.objects VALUES ('view', 'clinic.visits', 'clinic.visits', '', '14b1c711996c38d17ca2bdce95449e63657e7ca2f9ac0a0853b532f65596bfb2', 'clinic.visits', '', 27);
INSERT INTO lineage.objects VALUES ('comments', '', 'clinic.visits', '', '6f08dadec5cee1782640f38b88d1d83f0ee23288c3bc05f8c1589f624a47a5cf', '', '', 28);
INSERT INTO lineage.objects VALUES ('table', 'silver.meter__reject', 'silver.meter__reject', '', '8838e6611b733da5af1ff8f3e18af5d97d6d460de0635a876006601f3f21ab9a', 'silver.meter__reject', '', 31);
INSERT INTO lineage.objects VALUES ('comments', '', 'silver.meter__reject', '', 'd6e830018c5310fd376195900b6bd7ef6bcaf48912bf02e07d9d19e263920da0', '', 'COMMENT ON COLUMN silver.meter__reject.reject_id IS NULL; COMMENT ON COLUMN silver.meter__reject.source_relation IS NULL; COMMENT ON COLUMN silver.meter__reject.mapping IS NULL; COMMENT ON COLUMN silver.meter__reject.mapping_version IS NULL; COMMENT ON COLUMN silver.meter__reject.failed_rules IS NULL; COMMENT ON COLUMN silver.meter__reject.key_values IS NULL; COMMENT ON COLUMN silver.meter__reject.raw IS NULL; COMMENT ON COLUMN silver.meter__reject._load_id IS NULL; COMMENT ON COLUMN silver.meter__reject._ingested_at IS NULL; COMMENT ON COLUMN silver.meter__reject._source_row_id IS NULL; COMMENT ON COLUMN silver.meter__reject.first_seen IS NULL; COMMENT ON COLUMN silver.meter__reject.last_seen IS NULL; COMMENT ON COLUMN silver.meter__reject.resolved_at IS NULL; COMMENT ON COLUMN silver.meter__reject.last_evaluated_at IS NULL; COMMENT ON COLUMN silver.meter__reject._file IS NULL; COMMENT ON COLUMN silver.meter__reject._record IS NULL', 32);
INSERT INTO lineage.objects VALUES ('index', 'meter__reject_row_idx', 'silver.meter__reject', '', 'de5bf629a74f981a4a37a3bfcf2a096f67070f120ed66bba51fa0cef88e1b00d', 'silver.meter__reject_row_idx', '', 33);
INSERT INTO lineage.objects VALUES ('table', 'silver.ticket', 'silver.ticket', '', 'b2180bce4610c48dffc5c5136c0895bb746d1a216561316ce00e1c7cac49effa', 'silver.ticket', '', 34);
INSERT INTO lineage.objects VALUES ('comments', '', 'silver.ticket', '', 'b8dfc1194606258ad1f3e73d3b163b8d81792efa563f495fd1dcc6052e45f531', '', 'COMMENT ON COLUMN silver.ticket._load_id IS NULL; COMMENT ON COLUMN silver.ticket._ingested_at IS NULL; COMMENT ON COLUMN silver.ticket._source_row_id IS NULL; COMMENT ON COLUMN silver.ticket._quality_flags IS NULL; COMMENT ON COLUMN silver.ticket._quality_ok IS NULL; COMMENT ON COLUMN silver.ticket._file IS NULL; COMMENT ON COLUMN silver.ticket._record IS NULL', 35);
INSERT INTO lineage.objects VALUES ('table', 'silver.ticket__reject', 'silver.ticket__reject', '', 'fd56b745ea8d5ad52f5c30537b230bf4064145b9f7a7b6480d6a4329af5658ea', 'silver.ticket__reject', '', 36);
INSERT INTO lineage.objects VALUES ('comments', '', 'silver.ticket__reject', '', '3494ec781e9a4269b2eb5d2ab528b036eb357786807180c59130691e91d56b7d', '', 'COMMENT ON COLUMN silver.ticket__reject.reject_id IS NULL; COMMENT ON COLUMN silver.ticket__reject.source_relation IS NULL; COMMENT ON COLUMN silver.ticket__reject.mapping IS NULL; COMMENT ON COLUMN silver.ticket__reject.mapping_version IS NULL; COMMENT ON COLUMN silver.ticket__reject.failed_rules IS NULL; COMMENT ON COLUMN silver.ticket__reject.key_values IS NULL; COMMENT ON COLUMN silver.ticket__reject.raw IS NULL; COMMENT ON COLUMN silver.ticket__reject._load_id IS NULL; COMMENT ON COLUMN silver.ticket__reject._ingested_at IS NULL; COMMENT ON COLUMN silver.ticket__reject._source_row_id IS NULL; COMMENT ON COLUMN silver.ticket__reject.first_seen IS NULL; COMMENT ON COLUMN silver.ticket__reject.last_seen IS NULL; COMMENT ON COLUMN silver.ticket__reject.resolved_at IS NULL; COMMENT ON COLUMN silver.ticket__reject.last_evaluated_at IS NULL; COMMENT ON COLUMN silver.ticket__reject._file IS NULL; COMMENT ON COLUMN silver.ticket__reject._record IS NULL', 37);
INSERT INTO lineage.objects VALUES ('index', 'ticket__reject_row_idx', 'silver.ticket__reject', '', '413e2fec7f058178fc668c7bd078afc926bb934a29bb1a5119eb844d711fe765', 'silver.ticket__reject_row_idx', '', 38);
INSERT INTO lineage.objects VALUES ('table', 'lab.monthly', 'lab.monthly', '', '40c63aa2c068ca0167cabb75abd6e316840990a6090278b2a51309e8d63af331', 'lab.monthly', '', 39);
INSERT INTO lineage.objects VALUES ('comments', '', 'lab.monthly', '', 'adfa557c572a7f4cae1e58f7268d97a15ad2f0074ec9bdcbeaace56d01e32d63', '', '', 40);
INSERT INTO lineage.objects VALUES ('table', 'clinic.first_visits', 'clinic.first_visits', '', '73785f0df4943457eb840ae493871841eb57772ded7584bfae3be85321c37a21', 'clinic.first_visits', '', 41);
INSERT INTO lineage.objects VALUES ('table', 'audit.first_visits', 'audit.first_visits', '', 'a7dd9f907be598c6f1516ab9aace297f189e515d5e36d114b88a48e6b330a51c', 'audit.first_visits', '', 42);
INSERT INTO lineage.objects VALUES ('comments', '', 'clinic.first_visits', '', '23495594826388300ab2ae614b0f899437805a10ac18c9511cc99c440899a11d', '', '', 43);
INSERT INTO lineage.objects VALUES ('comments', '', 'audit.first_visits', '', '1d72cd43a8ed5b06c1751ca58cc84c5592df5d4efc2136ca73daf81bda346e68', '', 'COMMENT ON COLUMN audit.first_visits.reason IS NULL; COMMENT ON COLUMN audit.first_visits.ref_file IS NULL; COMMENT ON COLUMN audit.first_visits.ref_record IS NULL; COMMENT ON COLUMN audit.first_visits.recorded_at IS NULL', 44);
INSERT INTO lineage.objects VALUES ('trigger', 'first_visits_validation', 'clinic.first_visits', '', '91b3a88b1214190222b208d1cb161d41836dde5f47066e6d39d0ac6c9043c62f', '', 'DROP TRIGGER IF EXISTS first_visits_validation ON clinic.first_visits; DROP FUNCTION IF EXISTS clinic.first_visits_validation()', 45);
INSERT INTO lineage.objects VALUES ('materialized view', 'clinic.fees', 'clinic.fees', '', 'ab0318ff5da55e1dd33760804be8ad6ab4408826cd0c00f6909cfc1105240e86', 'clinic.fees', '', 47);
INSERT INTO lineage.objects VALUES ('comments', '', 'clinic.fees', '', 'c8da5ede45589ebbb75a9d9a382982a313661bcb2e49f749cb41bac7ebaf13aa', '', '', 48);
INSERT INTO lineage.objects VALUES ('table', 'gold.mart_data_quality', 'gold.mart_data_quality', '', '2e4c89998aeee20aa3bcf0fa14e84ac397dfd2c6285ea7258908b1c9e2f71250', 'gold.mart_data_quality', '', 50);
INSERT INTO lineage.objects VALUES ('comments', '', 'gold.mart_data_quality', '', 'a9fe0495d33c7c9cc6329096b70a060eff297e8728acae05336b9f01277f04ee', '', 'COMMENT ON COLUMN gold.mart_data_quality.entity IS NULL; COMMENT ON COLUMN gold.mart_data_quality.mapping IS NULL; COMMENT ON COLUMN gold.mart_data_quality.rule IS NULL; COMMENT ON COLUMN gold.mart_data_quality.disposition IS NULL; COMMENT ON COLUMN gold.mart_data_quality.rows_evaluated IS NULL; COMMENT ON COLUMN gold.mart_data_quality.rows_failed IS NULL; COMMENT ON COLUMN gold.mart_data_quality.rows_quarantined IS NULL; COMMENT ON COLUMN gold.mart_data_quality.rows_deduped IS NULL; COMMENT ON COLUMN gold.mart_data_quality.run_id IS NULL; COMMENT ON COLUMN gold.mart_data_quality.run_date IS NULL; COMMENT ON COLUMN gold.mart_data_quality.run_day IS NULL; COMMENT ON COLUMN gold.mart_data_quality.run_week IS NULL; COMMENT ON COLUMN gold.mart_data_quality.run_month IS NULL; COMMENT ON COLUMN gold.mart_data_quality.run_quarter IS NULL; COMMENT ON COLUMN gold.mart_data_quality.run_year IS NULL', 51);
INSERT INTO lineage.objects VALUES ('table', 'gold.mart_data_quality_history', 'gold.mart_data_quality_history', '', '9e0ba66a7e3a8c4e1a1863283bd4b28293df4a7035012de2b8044a4b4b776e52', 'gold.mart_data_quality_history', '', 52);
INSERT INTO lineage.objects VALUES ('comments', '', 'gold.mart_data_quality_history', '', 'e563a4d0324719f6ea4e29a1857acc366fc5538c29b4b2edc64b6f32556a7dee', '', 'COMMENT ON COLUMN gold.mart_data_quality_history.entity IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.mapping IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.rule IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.disposition IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.rows_evaluated IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.rows_failed IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.rows_quarantined IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.rows_deduped IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.run_id IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.run_date IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.run_day IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.run_week IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.run_month IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.run_quarter IS NULL; COMMENT ON COLUMN gold.mart_data_quality_history.run_year IS NULL', 53);
INSERT INTO lineage.objects VALUES ('table', 'silver.meter', 'silver.meter', '', '61ad3c4b9c147511e49b62a3295df47c6859082d94e5b5e4b5f668ff9a4e79f5', 'silver.meter', '', 54);
INSERT INTO lineage.objects VALUES ('comments', '', 'silver.meter', '', 'b8ff22d573b5327861326b39b045aace9a29e72dad70b5d0e0486c9758a75cc0', '', 'COMMENT ON COLUMN silver.meter._load_id IS NULL; COMMENT ON COLUMN silver.meter._ingested_at IS NULL; COMMENT ON COLUMN silver.meter._source_row_id IS NULL; COMMENT ON COLUMN silver.meter._quality_flags IS NULL; COMMENT ON COLUMN silver.meter._quality_ok IS NULL; COMMENT ON COLUMN silver.meter._file IS NULL; COMMENT ON COLUMN silver.meter._record IS NULL', 55);
INSERT INTO lineage.objects VALUES ('index', 'first_visits_reason_idx', 'audit.first_visits', '', '10a8c6bf6972f889e16affd502eb83e28fcea71c0202e5f6daeaa68750bc05cd', 'audit.first_visits_reason_idx', '', 58);
INSERT INTO lineage.objects VALUES ('index', 'fees_pkey', 'clinic.fees', '', '2fd20aae3d6355189f96e238b5b79809eb82ad7fd403e3c07d347e9c30cceb81', 'clinic.fees_pkey', '', 59);
INSERT INTO lineage.purged VALUES ('silver.ticket__reject', 'tickets', '2', '2020-01-01 00:00:00', 'tickets/1.csv', '0a7dfe1d352b6ccf68d0f7fb53ca5adf');
INSERT INTO lineage.runs VALUES (1, '2027-01-02 10:29:28.19777');
INSERT INTO lineage.runs VALUES (2, '2027-01-02 10:29:29.1735');
INSERT INTO lineage.runs VALUES (3, '2027-01-02 10:29:30.252408');
INSERT INTO lineage.runs VALUES (4, '2027-01-02 10:29:31.59313');
INSERT INTO lineage.runs VALUES (5, '2027-01-02 10:29:32.563544');
INSERT INTO lineage.tables VALUES ('lab.readings', true, 'dabf7bfd3261959f1e56d8bea5e08f78996310a8763fc54b91f05fdf99ad2240', '[]', '2925a7b520103070bbe0f77df7696318cd45d56641462fb75ae383b262e4f58b', 'c218dd08e4f87edb 150018 3ab190cc1597fea3', 3, 3, '150018 20786612407524968371');
INSERT INTO lineage.tables VALUES ('clinic.patients', true, 'e36c2491b87f1da0f358170edde3cfdd30879ea41e49f60b77ddc38695f7f113', '[]', '2925a7b520103070bbe0f77df7696318cd45d56641462fb75ae383b262e4f58b', '0d4981f9bec9ee66 150018 3ab190cc1597fea3', 3, 3, '150018 12259043163913644502');
INSERT INTO lineage.tables VALUES ('audit.patients', true, '3507099fec77d41e984d3701a44c485593dbbeb4278b7b2f51a9f650fa265ca8', '["clinic.patients"]', '', 'f79d61161b54200a 150018 3ab190cc1597fea3', 3, 3, '150018 8361632959207981793');
INSERT INTO lineage.tables VALUES ('clinic.visits_a', true, '95e542dca96de063e7b29a42a1add9ea4a3c954a9268f5a3a538757beb57e5ad', '[]', '2925a7b520103070bbe0f77df7696318cd45d56641462fb75ae383b262e4f58b', 'b20b4aff9573ad18 150018 3ab190cc1597fea3', 3, 3, '150018 -1995402740965326959');
INSERT INTO lineage.tables VALUES ('clinic.visits_b', true, '43898523958fbc9830d59b65e8a6e61a19ba396bdadbf7ca01d2643cf6934a87', '[]', '2925a7b520103070bbe0f77df7696318cd45d56641462fb75ae383b262e4f58b', '237aa29984057ee0 150018 3ab190cc1597fea3', 1, 3, '150018 5979682213359368349');
INSERT INTO lineage.tables VALUES ('bronze.meters', true, '1857ad9aba87bd477cc1dfc6ba4b95ce2965fcd807de437fb9334dc539ee8639', '[]', '2925a7b520103070bbe0f77df7696318cd45d56641462fb75ae383b262e4f58b', '9daf50129af3c886 150018 3ab190cc1597fea3', 5, 3, '150018 -5422142891501802792');
INSERT INTO lineage.tables VALUES ('bronze.tickets', true, 'f0112c7ba46727cf5919d47ed803bde6bea8bc5099e636418448757ae32493a7', '[]', '2925a7b520103070bbe0f77df7696318cd45d56641462fb75ae383b262e4f58b', 'b919694be77a505d 150018 3ab190cc1597fea3', 5, 3, '150018 -26114986789070492319');
INSERT INTO lineage.tables VALUES ('lab.serials', false, '8e5c8f6e59978db26fb67a95f3bbca2c2b495b1fffdbd9dd84e4dfcbf5bbddc1', '["lab.readings"]', 'a831c4ffe220e184efb867eeb73179bf7be2e226663d137574f3ff6e6fa5de80', '6572926c6bd88c54 150018 3ab190cc1597fea3', 3, 3, '150018 -11548030967727048148');
INSERT INTO lineage.tables VALUES ('lab.labelled', false, '533b7675c6c72aaa61e3fa5ed965a4dd0dc84bdbd85c095d464e87d06c1fb14d', '["lab.readings"]', 'a831c4ffe220e184efb867eeb73179bf7be2e226663d137574f3ff6e6fa5de80', 'f04b0e54fb1f2d99 150018 d58d1460a642c934', 3, 3, '');
INSERT INTO lineage.tables VALUES ('lab.monthly', false, '98eb5136bc4120ffc49e582fcf20c59b027e146762d6a8f142d9667b26d6915a', '["lab.labelled"]', '064104aa3ea137d92c2259ba9bb6e65a4ce64a4ed19c8260f5c10c7a8af8e4b7', '961df86c45191991 150018 3ab190cc1597fea3', 2, 3, '150018 -9866467276747866172');
INSERT INTO lineage.tables VALUES ('clinic.visits', false, '1a17372bece0148781ee12e863e71ba01106f77e6f378ccfd8d992b916225d73', '["clinic.visits_a", "clinic.visits_b"]', '8f1dccbac0f32fa179235dba3f50f816387f3d8ef1a99e96e8f84339917ee2bd', 'f04b0e54fb1f2d99 150018 6c82b2152f3fde4b', 5, 4, '');
INSERT INTO lineage.tables VALUES ('clinic.first_visits', false, 'a7ccb8f254cc4b046b2c0c59b867e115f44cad3413f5aa8dc92b95e3577a24d6', '["clinic.visits"]', 'e188f8e9ef61e6c17a918c0a783cfae3da273dee85498f0c277970c16880da3d', 'ea2a8fa50fea81ed 150018 3ab190cc1597fea3', 4, 4, '150018 -10104661799636465601');
INSERT INTO lineage.tables VALUES ('audit.first_visits', false, 'd471b4dc5eafd4ee8ab29ef798292e485bc3b6f6ade8922e3bbab9c383a81995', '["clinic.first_visits"]', 'e188f8e9ef61e6c17a918c0a783cfae3da273dee85498f0c277970c16880da3d', 'e076ff2e2e76dc4c 150018 3ab190cc1597fea3', 1, 4, '150018 -12146766126310619');
INSERT INTO lineage.tables VALUES ('clinic.fees', false, 'a3fec95c951f6d67e80e980a4027dd393b17387aed4f4225feb0cedb18894117', '["clinic.visits"]', 'e188f8e9ef61e6c17a918c0a783cfae3da273dee85498f0c277970c16880da3d', '2cea3b90d1c06dd1 150018 0dae2dc9806eb983', 4, 4, '');
INSERT INTO lineage.tables VALUES ('silver.meter__reject', false, '12bb05f3c823cfb16682fe82281ff08aa63fc68d2894c10ee94686ab1b61dd34', '[]', '', 'df0dfcb9f9007070 150018 3ab190cc1597fea3', 3, 5, '');
INSERT INTO lineage.tables VALUES ('silver.meter', false, 'aab132f47a838a0a410452665d78daaf971b7c015af4f9706f9e1e71ce925f0e', '["bronze.meters"]', '6eff0375bb3534ce932480af7861a7c86da8cbde5932f54c896d94fb42fa93ee', '010e51238dad8a76 150018 3ab190cc1597fea3', 2, 5, '150018 -1301662106020262719');
INSERT INTO lineage.tables VALUES ('silver.ticket__reject', false, '55dfca6196c9721cf12f540c06eb66630e71a77e19aad082513d7b54c532cd10', '[]', '', 'df0dfcb9f9007070 150018 3ab190cc1597fea3', 1, 5, '');
INSERT INTO lineage.tables VALUES ('silver.ticket', false, '4384d95bab438392a410fd0237e52f6044f157234c08d98047ceb1335e17ac6a', '["bronze.tickets"]', '5bac087fad3aa1eab6aa076b9b8b801a861b773e31852d4ef6e93e4cd525c858', 'f54b6e0126c176a4 150018 3ab190cc1597fea3', 2, 5, '150018 -13016800030875488781');
INSERT INTO lineage.tables VALUES ('gold.mart_data_quality_history', false, '211034ff90b90fceb49a6825b0db0cdb8ea0ea72de3c1c37cbc5c1cdef7d5b82', '[]', '', 'a20f04317e7a5b36 150018 3ab190cc1597fea3', 32, 5, '');
INSERT INTO lineage.tables VALUES ('gold.mart_data_quality', false, '4de044a5cb431af1411a8287912df99f2f6d2f1bc3543d3124fdc070cca73f15', '["bronze.meters", "bronze.tickets", "silver.meter", "silver.meter__reject", "silver.ticket", "silver.ticket__reject"]', '985387d6042201d5994759066578628208157c98ecd4e10e354a0a1a562f8d84', 'a20f04317e7a5b36 150018 3ab190cc1597fea3', 8, 5, '150018 6245290157205583202');
INSERT INTO silver.meter VALUES ('p', 2, '00000002', '2027-01-02 10:29:30.273839', '00000002-0001-000000000002', '{}', true, 'meters/2.csv', 2);
INSERT INTO silver.meter VALUES ('q', -3, '00000001', '2027-01-02 10:29:28.343085', '00000001-0001-000000000003', '{}', true, 'meters/1.csv', 3);
INSERT INTO silver.meter__reject VALUES ('c3e3be0cea66eba4438b57bb5dd59ac677a4ab6b7a2c53a12a2c7eb003e988c4', 'meters', 'meters->meter', 1, '{level_range_min}', '{"id" : "q"}', '{"_ingested_at" : "2027-01-02 10:29:28.343085", "_load_id" : "00000001", "_source_row_id" : "00000001-0001-000000000003", "id" : "q", "level" : "-3"}', '00000001', '2027-01-02 10:29:28.343085', '00000001-0001-000000000003', '2027-01-02 10:29:28.343085', '2027-01-02 10:29:28.343085', '2027-01-02 10:29:29.110793', '2027-01-02 10:29:29.110793', 'meters/1.csv', 3);
INSERT INTO silver.meter__reject VALUES ('a577aa1f3c2e8dd6565859fcfea9483c2c0fb1191b3af23e1c4c91a07c2a227a', 'meters', 'meters->meter', 1, '{level_range_min}', '{"id" : "r"}', '{"_ingested_at" : "2027-01-02 10:29:28.343085", "_load_id" : "00000001", "_source_row_id" : "00000001-0001-000000000004", "id" : "r", "level" : "-9"}', '00000001', '2027-01-02 10:29:28.343085', '00000001-0001-000000000004', '2027-01-02 10:29:28.343085', '2027-01-02 10:29:28.343085', NULL, '2027-01-02 10:29:29.110793', 'meters/1.csv', 4);
INSERT INTO silver.meter__reject VALUES ('85f9ea21182af7699c9d8aa9613c12013b4a0190811947f57fb99a636b05fc14', 'meters', 'meters->meter', 1, '{level_coercible}', '{"id" : "s"}', '{"_ingested_at" : "2027-01-02 10:29:30.273839", "_load_id" : "00000002", "_source_row_id" : "00000002-0001-000000000003", "id" : "s", "level" : "many"}', '00000002', '2027-01-02 10:29:30.273839', '00000002-0001-000000000003', '2027-01-02 10:29:30.273839', '2027-01-02 10:29:30.273839', NULL, NULL, 'meters/2.csv', 3);
INSERT INTO silver.ticket VALUES ('a', 1.50, '1', '2020-01-01 00:00:00', '1', '{}', true, 'tickets/1.csv', 2);
INSERT INTO silver.ticket VALUES ('t', 9.00, '9', '2020-01-01 00:00:00', '3', '{}', true, 'tickets/1.csv', 4);
INSERT INTO silver.ticket__reject VALUES ('12a5f90094c338390996616299cdf4e6dc51b1d7ff3a3b4b32b261e412d42dc4', 'tickets', 'tickets->ticket', 1, '{price_range_min}', '{"id" : "c"}', '{"_ingested_at" : "2999-01-01", "_load_id" : "10", "_source_row_id" : "5", "id" : "c", "price" : "-4"}', '10', '2999-01-01 00:00:00', '5', '2999-01-01 00:00:00', '2999-01-01 00:00:00', NULL, NULL, 'tickets/2.csv', 3);
ALTER TABLE ONLY clinic.first_visits
    ADD CONSTRAINT first_visits_pkey PRIMARY KEY (patient);
ALTER TABLE ONLY clinic.patients
    ADD CONSTRAINT patients_pkey PRIMARY KEY (id);
ALTER TABLE ONLY lab.readings
    ADD CONSTRAINT readings_pkey PRIMARY KEY (id);
CREATE INDEX first_visits_reason_idx ON audit.first_visits USING btree (reason);
CREATE INDEX patients_reason_idx ON audit.patients USING btree (reason);
CREATE INDEX meters__source_row_id_idx ON bronze.meters USING btree (_source_row_id);
CREATE INDEX tickets__source_row_id_idx ON bronze.tickets USING btree (_source_row_id);
CREATE UNIQUE INDEX fees_pkey ON clinic.fees USING btree (patient);
CREATE INDEX patients_name_idx ON clinic.patients USING btree (name);
CREATE INDEX purged_rows ON lineage.purged USING btree (_source_row_id);
CREATE INDEX meter__reject_row_idx ON silver.meter__reject USING btree (_source_row_id);
CREATE INDEX ticket__reject_row_idx ON silver.ticket__reject USING btree (_source_row_id);
CREATE TRIGGER first_visits_validation BEFORE INSERT ON clinic.first_visits FOR EACH ROW WHEN ((current_setting('lineage.judged'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION clinic.first_visits_validation();
CREATE TRIGGER patients_validation BEFORE INSERT ON clinic.patients FOR EACH ROW WHEN ((current_setting('lineage.judged'::text, true) IS DISTINCT FROM 'on'::text)) EXECUTE FUNCTION clinic.patients_validation();
REFRESH MATERIALIZED VIEW clinic.fees;
