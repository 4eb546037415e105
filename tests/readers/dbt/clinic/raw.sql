CREATE SCHEMA raw;
CREATE TABLE raw.patients AS SELECT 1 AS id, 'Ann' AS name, 'north' AS region;
CREATE TABLE raw.visits AS
SELECT 1 AS id, 1 AS patient_id, 'er' AS kind, 500 AS cents, current_date::timestamp AS seen_at;
