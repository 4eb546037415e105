CREATE VIEW odd."../up {{ 1 }}" AS
SELECT
  id AS "ticket {{ id }}",
  '{{ ref("x") }} {% if %} {# @start_ds @{x} ''q'' \ invoke(lambda a: a, 1)' AS "me@home",
  odd.braced(queue) AS "order",
  odd.hours_of(queue) AS hours,
  id / 2 AS half
FROM odd.tickets;

CREATE TABLE "odd one".keyed ("ticket {{ id }}" integer PRIMARY KEY, "order" text);
INSERT INTO "odd one".keyed SELECT "ticket {{ id }}", "order" FROM odd."../up {{ 1 }}";

CREATE VIEW queues AS SELECT queue, hours FROM odd.queues;

CREATE TABLE odd.chain (id integer PRIMARY KEY, earlier integer REFERENCES odd.chain (id));
INSERT INTO odd.chain SELECT id, lag(id) OVER (ORDER BY id) FROM odd.tickets;

-- What DuckDB needs spelt otherwise: an idle cast, an implied cast, and an implied order.
CREATE VIEW odd.respelt AS
SELECT id::int AS same, id AS widened FROM odd.tickets
UNION ALL SELECT id, minutes FROM odd.tickets;

CREATE VIEW odd.gathered AS
SELECT string_agg(DISTINCT queue, ', ') AS names, array_agg(DISTINCT minutes) AS lengths
FROM odd.tickets;

-- DuckDB ignores case, and our names do not.
CREATE TABLE odd."Desks" ("Id" integer PRIMARY KEY, "Twice" integer GENERATED ALWAYS AS ("Id" * 2) STORED);
INSERT INTO odd."Desks" ("Id") SELECT id FROM odd.tickets;
CREATE TABLE odd.seats (desk integer REFERENCES odd."Desks" ("Id"));
INSERT INTO odd.seats SELECT "Twice" / 2 FROM odd."Desks";
CREATE TABLE odd.guests ("Full Name" text, doc jsonb);
CREATE VIEW odd.seated AS SELECT "Full Name", e.value FROM odd.guests, jsonb_each(doc) AS e;
