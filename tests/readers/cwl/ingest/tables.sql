CREATE TABLE raw.visits (id integer, ward text);
CREATE TABLE raw.wards (ward text, floor integer);
CREATE VIEW care.visits AS SELECT id, floor FROM raw.visits JOIN raw.wards USING (ward);
CREATE VIEW care.floors AS SELECT floor, count(*) AS visits FROM care.visits GROUP BY floor;
