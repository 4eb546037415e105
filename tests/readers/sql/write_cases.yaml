# Further spellings of writes, in the form of script_cases.yaml. The answers are model-labelled.

- name: raw_then_update
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE l (id int, v int);
    COPY l FROM '/x.csv';
    CREATE TABLE early AS SELECT v FROM l;
    UPDATE l SET v = s.x FROM s WHERE s.id = l.id;
  expect:
    early.v: {values: [], steers: [], never: [s.x, s.id]}

- name: pg_merge_returning
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    CREATE TABLE lg (act text, v int);
    WITH m AS (MERGE INTO t USING s ON s.id = t.id WHEN MATCHED THEN UPDATE SET a = s.x WHEN NOT MATCHED THEN INSERT (id, a) VALUES (s.id, s.y) RETURNING merge_action() AS act, t.a) INSERT INTO lg SELECT * FROM m;
  expect:
    lg.v: {values: [s.x, s.y], steers: [s.id], never: []}

- name: pg_temp_shadows
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    CREATE TEMP TABLE t AS SELECT id, x AS a FROM s;
    UPDATE t SET a = id;
    CREATE TABLE o AS SELECT a FROM t;
    DROP TABLE t;
    CREATE TABLE p AS SELECT a FROM t;
  expect:
    o.a: {values: [s.id], steers: [], never: [r.a]}
    p.a: {values: [r.a], steers: [], never: [s.x, s.id]}
    t.a: {values: [r.a], steers: [], never: [s.id]}

- name: pg_temp_on_commit
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    BEGIN;
    CREATE TEMP TABLE w ON COMMIT DROP AS SELECT a FROM r;
    CREATE TABLE o AS SELECT a FROM w;
    COMMIT;
    BEGIN;
    CREATE TEMP TABLE w ON COMMIT DROP AS SELECT x AS a FROM s;
    CREATE TABLE p AS SELECT a FROM w;
    COMMIT;
  expect:
    o.a: {values: [r.a], steers: [], never: [s.x]}
    p.a: {values: [s.x], steers: [], never: [r.a]}

- name: pg_cascade_delete
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE p (id int PRIMARY KEY, a int);
    CREATE TABLE k (id int REFERENCES p ON DELETE CASCADE, x int);
    INSERT INTO p SELECT id, a FROM r;
    INSERT INTO k SELECT id, x FROM s;
    DELETE FROM p WHERE a > 0;
  expect:
    k.x: {values: [s.x], steers: [r.a], never: []}

- name: pg_on_update_cascade
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int);
    CREATE TABLE s (id int, x int);
    CREATE TABLE p (id int PRIMARY KEY, a int);
    CREATE TABLE k (id int REFERENCES p ON DELETE RESTRICT ON UPDATE CASCADE, x int);
    INSERT INTO p SELECT id, a FROM r;
    INSERT INTO k SELECT id, x FROM s;
    UPDATE p SET a = 0;
    UPDATE p SET id = r.b FROM r WHERE r.id = p.id;
  expect:
    k.id: {values: [s.id, r.id, r.b], steers: [], never: [r.a]}
    k.x: {values: [s.x], steers: [], never: [r.b]}

- name: mysql_update_sets_a_variable
  dialect: mysql
  sql: |
    CREATE TABLE r (b int, c int, d int);
    CREATE TABLE t AS SELECT 0 AS a, 0 AS n, b, c, d FROM r;
    SET @n = 0;
    UPDATE t SET a = (@v := coalesce(b, 0) + 1), n = @n := @n + 1 WHERE c > 0;
    CREATE TABLE o AS SELECT @v AS v;
  expect:
    o.v: {values: [r.b], steers: [r.c], never: [r.d]}
    t.a: {values: [r.b], steers: [r.c], never: [r.d]}
    t.n: {values: [], steers: [r.c], never: [r.b]}

- name: pg_replace_view
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE VIEW v AS SELECT a FROM r;
    CREATE VIEW w AS SELECT a FROM v;
    CREATE TABLE one AS SELECT a FROM w;
    CREATE OR REPLACE VIEW v AS SELECT x AS a FROM s;
    CREATE TABLE two AS SELECT a FROM w;
  expect:
    w.a: {values: [s.x], steers: [], never: [r.a]}
    one.a: {values: [r.a], steers: [], never: [s.x]}
    two.a: {values: [s.x], steers: [], never: [r.a]}

- name: pg_keyword_cols
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE t AS SELECT a AS output, b AS "from", c AS log, id AS option FROM r;
    UPDATE t SET log = 1 * output, option = output WHERE output > 0;
  expect:
    t.log: {values: [r.c, r.a], steers: [], never: []}

- name: pg_copy_prefix
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE t AS SELECT * FROM r;
    COPY (SELECT a, b FROM t) TO '/tmp/o.csv' CSV;
    CREATE TABLE l (p int, q int);
    COPY l FROM '/tmp/o.csv.old' CSV;
    CREATE TABLE o AS SELECT p FROM l;
  expect:
    o.p: {values: [l.p], steers: [], never: [r.a]}

- name: ts_merge_output
  dialect: tsql
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    SELECT * INTO t FROM r;
    CREATE TABLE au (act varchar(9), o int, n int)
    MERGE t WITH (HOLDLOCK) AS d USING s ON s.id = d.id WHEN MATCHED THEN UPDATE SET a = s.x WHEN NOT MATCHED BY TARGET THEN INSERT (id, a) VALUES (s.id, s.y) OUTPUT $action, deleted.a, inserted.a INTO au;
  expect:
    au.o: {values: [r.a], steers: [], never: [s.z]}
    au.n: {values: [s.x, s.y], steers: [], never: []}

- name: ts_write
  dialect: tsql
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    SELECT CAST(a AS varchar(max)) AS v, b INTO t FROM r
    UPDATE t SET v.WRITE(CAST(b AS varchar(9)), 0, 1)
  expect:
    t.v: {values: [r.a, r.b], steers: [], never: []}

- name: my_multi_update
  dialect: mysql
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    CREATE TABLE u AS SELECT * FROM s;
    UPDATE t, u SET t.a = u.x, y = b WHERE t.id = u.id;
  expect:
    t.a: {values: [r.a, s.x], steers: [s.id], never: []}
    u.y: {values: [s.y, r.b], steers: [r.id], never: []}

- name: my_dup_alias_cols
  dialect: mysql
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t (id int PRIMARY KEY, a int, b int);
    INSERT INTO t (id, a) SELECT * FROM (SELECT id, x FROM s) AS q (k, v) ON DUPLICATE KEY UPDATE b = v;
  expect:
    t.b: {values: [s.x], steers: [s.id], never: []}

- name: my_values_alias
  dialect: mysql
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t (id int PRIMARY KEY, a int, b int);
    INSERT INTO t (id, a) VALUES (1, (SELECT max(x) FROM s)) AS n (k, v) ON DUPLICATE KEY UPDATE b = v;
  expect:
    t.b: {values: [s.x], steers: [], never: []}

- name: my_update_derived
  dialect: mysql
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    UPDATE (SELECT id, sum(x) m FROM s GROUP BY id) g JOIN t USING (id) SET a = g.m;
  expect:
    t.a: {values: [r.a, s.x], steers: [s.id], never: []}

- name: my_change_column
  dialect: mysql
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    ALTER TABLE t CHANGE a n BIGINT FIRST, DROP b;
    INSERT INTO t SELECT x, y, z FROM s;
  expect:
    t.n: {values: [r.a, s.x], steers: [], never: []}
    t.id: {values: [r.id, s.y], steers: [], never: []}

- name: ora_delete_nofrom
  dialect: oracle
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    DELETE t q WHERE EXISTS (SELECT 1 FROM s WHERE s.x = q.a);
    UPDATE t PARTITION (p1) q SET b = c;
  expect:
    t.b: {values: [r.b, r.c], steers: [s.x], never: []}

- name: ora_insert_subq
  dialect: oracle
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    INSERT INTO (SELECT id, b FROM t) SELECT id, y FROM s;
  expect:
    t.b: {values: [r.b, s.y], steers: [], never: []}

- name: sf_multi_dollar
  dialect: snowflake
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE p (v int, w int);
    INSERT OVERWRITE ALL INTO p VALUES ($2, DEFAULT) INTO p (w) VALUES (c) SELECT a, b, c FROM r;
  expect:
    p.v: {values: [r.b], steers: [], never: []}
    p.w: {values: [r.c], steers: [], never: []}

- name: bq_struct_position
  dialect: bigquery
  sql: |
    CREATE TABLE r (id INT64, a INT64, b INT64, c INT64);
    CREATE TABLE t (st STRUCT<p INT64, q INT64>, l ARRAY<STRUCT<m INT64, n INT64>>);
    INSERT t SELECT STRUCT(a AS q, b AS p), [(c, id)] FROM r;
    CREATE TABLE o AS SELECT st.p, e.n FROM t, UNNEST(l) e;
  expect:
    o.p: {values: [r.a], steers: [], never: [r.b]}
    o.n: {values: [r.id], steers: [], never: []}

- name: bq_merge_false
  dialect: bigquery
  sql: |
    CREATE TABLE r (id INT64, a INT64, b INT64, c INT64);
    CREATE TABLE s (id INT64, x INT64, y INT64, z INT64);
    CREATE TABLE t AS SELECT * FROM r;
    MERGE t USING s ON FALSE WHEN NOT MATCHED BY SOURCE THEN DELETE WHEN NOT MATCHED THEN INSERT ROW;
  expect:
    t.a: {values: [s.x], steers: [], never: [r.a]}

- name: dbx_replace_using
  dialect: databricks
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    INSERT INTO TABLE t REPLACE USING (id) SELECT * FROM s;
  expect:
    t.a: {values: [r.a, s.x], steers: [], never: []}

- name: dbx_replace_table
  dialect: databricks
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    REPLACE TABLE t AS SELECT x AS a FROM s;
    CREATE TABLE k DEEP CLONE t;
    OPTIMIZE t ZORDER BY (a);
    VACUUM t;
  expect:
    k.a: {values: [s.x], steers: [], never: [r.a]}

- name: rs_merge_dups
  dialect: redshift
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    CREATE TEMP TABLE g (LIKE t);
    INSERT INTO g SELECT * FROM s;
    MERGE INTO t USING g ON t.id = g.id REMOVE DUPLICATES;
  expect:
    t.a: {values: [r.a, s.x], steers: [], never: []}

- name: ch_mutation
  dialect: clickhouse
  sql: |
    CREATE TABLE r (id Int32, a Int32, b Int32, c Int32) ENGINE = Memory;
    CREATE TABLE t ENGINE = Memory AS SELECT * FROM r;
    ALTER TABLE t ON CLUSTER c UPDATE a = b, b = a WHERE 1 SETTINGS mutations_sync = 2;
  expect:
    t.a: {values: [r.b], steers: [], never: [r.a]}

- name: ch_two_mutations
  dialect: clickhouse
  sql: |
    CREATE TABLE r (id Int32, a Int32, b Int32, c Int32) ENGINE = Memory;
    CREATE TABLE s (id Int32, x Int32, y Int32, z Int32) ENGINE = Memory;
    CREATE TABLE t ENGINE = Memory AS SELECT * FROM r;
    ALTER TABLE t UPDATE a = b WHERE c = 1, DELETE WHERE id IN (SELECT x FROM s);
  expect:
    t.a: {values: [r.a, r.b], steers: [s.x], never: []}

- name: ch_insert_settings
  dialect: clickhouse
  sql: |
    CREATE TABLE r (id Int32, a Int32, b Int32, c Int32) ENGINE = Memory;
    CREATE TABLE s (id Int32, x Int32, y Int32, z Int32) ENGINE = Memory;
    CREATE TABLE t ENGINE = Memory AS SELECT * FROM r;
    TRUNCATE TABLE IF EXISTS t ON CLUSTER c SYNC;
    INSERT INTO t (* EXCEPT (b)) SETTINGS async_insert = 1 SELECT id, x, y FROM s;
  expect:
    t.c: {values: [s.y], steers: [], never: [r.c]}

- name: ch_delete
  dialect: clickhouse
  sql: |
    CREATE TABLE r (id Int32, a Int32, b Int32, c Int32) ENGINE = Memory;
    CREATE TABLE s (id Int32, x Int32, y Int32, z Int32) ENGINE = Memory;
    CREATE TABLE t ENGINE = Memory AS SELECT * FROM r;
    DELETE FROM t ON CLUSTER c WHERE a IN (SELECT x FROM s);
    ALTER TABLE t CLEAR COLUMN c;
  expect:
    t.b: {values: [r.b], steers: [s.x], never: []}

- name: ath_ctas
  dialect: athena
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t WITH (table_type = 'ICEBERG', location = 's3://b/t') AS SELECT id, CAST(ROW(a, b) AS ROW(p int, q int)) st FROM r;
    MERGE INTO t USING s ON t.id = s.id WHEN NOT MATCHED THEN INSERT VALUES (s.id, ROW(s.x, s.y));
    CREATE VIEW o AS SELECT st.q FROM t;
  expect:
    o.q: {values: [r.b, s.y], steers: [], never: [r.a, s.x]}

- name: sq_upserts
  dialect: sqlite
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t (id INTEGER PRIMARY KEY, a UNIQUE, b, c);
    INSERT INTO t (id, a) SELECT id, x FROM s WHERE true ON CONFLICT (id) DO UPDATE SET b = excluded.a ON CONFLICT (a) DO UPDATE SET c = excluded.id;
  expect:
    t.b: {values: [s.x], steers: [], never: []}
    t.c: {values: [s.id], steers: [], never: []}

- name: sq_update_indexed
  dialect: sqlite
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    UPDATE OR ROLLBACK t INDEXED BY i SET (a, b) = (SELECT x, y FROM s WHERE s.id = t.id);
  expect:
    t.b: {values: [s.y], steers: [], never: [r.b]}

- name: ext_raw_update
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE early AS SELECT v FROM e;
    UPDATE e SET v = s.x FROM s WHERE s.id = e.id;
    CREATE TABLE late AS SELECT v FROM e;
  expect:
    early.v: {values: [], steers: [], never: [s.x]}
    late.v: {values: [s.x], steers: [], never: []}

- name: raw_then_insert
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE l (v int);
    COPY l FROM '/x.csv';
    CREATE TABLE early AS SELECT v FROM l;
    INSERT INTO l SELECT x FROM s;
  expect:
    early.v: {values: [], steers: [], never: [s.x]}
    l.v: {values: [s.x], steers: [], never: []}

- name: raw_struct
  dialect: bigquery
  sql: |
    CREATE TABLE r (id INT64, a INT64, b INT64, c INT64);
    CREATE TABLE s (id INT64, x INT64, y INT64, z INT64);
    CREATE TABLE l (id INT64, st STRUCT<p INT64, q INT64>);
    CREATE TABLE early AS SELECT st.p FROM l;
    UPDATE l SET st.p = (SELECT max(x) FROM s) WHERE id > 0;
  expect:
    early.p: {values: [], steers: [], never: [s.x]}

- name: replace_table_under_view
  dialect: snowflake
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    CREATE VIEW v AS SELECT a FROM t;
    CREATE TABLE one AS SELECT a FROM v;
    CREATE OR REPLACE TABLE t AS SELECT x AS a FROM s;
    CREATE TABLE two AS SELECT a FROM v;
  expect:
    one.a: {values: [r.a], steers: [], never: [s.x]}
    two.a: {values: [s.x], steers: [], never: [r.a]}
    v.a: {values: [s.x], steers: [], never: [r.a]}

- name: swap_under_view
  dialect: snowflake
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    CREATE VIEW v AS SELECT a FROM t;
    CREATE TABLE n AS SELECT id, x AS a FROM s;
    ALTER TABLE t SWAP WITH n;
  expect:
    v.a: {values: [s.x], steers: [], never: [r.a]}

- name: rename_under_view_mysql
  dialect: mysql
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    CREATE VIEW v AS SELECT a FROM t;
    CREATE TABLE n AS SELECT id, x AS a FROM s;
    RENAME TABLE t TO old_t, n TO t;
  expect:
    v.a: {values: [s.x], steers: [], never: [r.a]}

- name: rename_under_view_pg
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    CREATE VIEW v AS SELECT a FROM t;
    CREATE TABLE n AS SELECT id, x AS a FROM s;
    ALTER TABLE t RENAME TO old_t;
    ALTER TABLE n RENAME TO t;
  expect:
    v.a: {values: [r.a], steers: [], never: [s.x]}

- name: dbx_temp_view_again
  dialect: databricks
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE OR REPLACE TEMP VIEW w AS SELECT a FROM r;
    CREATE OR REPLACE TEMP VIEW u AS SELECT a FROM w;
    CREATE TABLE one AS SELECT a FROM u;
    CREATE OR REPLACE TEMP VIEW w AS SELECT x AS a FROM s;
    CREATE TABLE two AS SELECT a FROM u;
  expect:
    one.a: {values: [r.a], steers: [], never: [s.x]}
    two.a: {values: [s.x], steers: [], never: [r.a]}

- name: set_null
  dialect: postgres
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE p (id int PRIMARY KEY, a int);
    CREATE TABLE k (id int, x int);
    ALTER TABLE k ADD FOREIGN KEY (id) REFERENCES p (id) ON UPDATE CASCADE ON DELETE SET NULL;
    INSERT INTO p SELECT id, a FROM r;
    INSERT INTO k SELECT id, x FROM s;
    DELETE FROM p WHERE a > 0;
  expect:
    k.id: {values: [s.id], steers: [r.a], never: []}
    k.x: {values: [s.x], steers: [], never: [r.a]}

- name: tsql_output_star
  dialect: tsql
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    SELECT * INTO t FROM r;
    CREATE TABLE au (id int, a int, b int, c int)
    MERGE t USING s ON s.id = t.id WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT (id, a) VALUES (s.id, s.x) OUTPUT inserted.* INTO au;
  expect:
    au.a: {values: [s.x], steers: [], never: []}

- name: bq_temp
  dialect: bigquery
  sql: |
    CREATE TABLE r (id INT64, a INT64, b INT64, c INT64);
    CREATE TABLE s (id INT64, x INT64, y INT64, z INT64);
    CREATE TEMP TABLE w AS SELECT a FROM r;
    INSERT _SESSION.w SELECT x FROM s;
    CREATE TABLE d.o AS SELECT a FROM _SESSION.w;
  expect:
    o.a: {values: [r.a, s.x], steers: [], never: []}

- name: my_set_alias
  dialect: mysql
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t (id int PRIMARY KEY, a int, b int);
    INSERT INTO t SET id = 1, a = (SELECT max(x) FROM s) AS n ON DUPLICATE KEY UPDATE b = n.a;
  expect:
    t.b: {values: [s.x], steers: [], never: []}

- name: dbx_schema_evolution
  dialect: databricks
  sql: |
    CREATE TABLE r (id int, a int, b int, c int);
    CREATE TABLE s (id int, x int, y int, z int);
    CREATE TABLE t AS SELECT * FROM r;
    MERGE WITH SCHEMA EVOLUTION INTO t USING (SELECT id, x AS a, y AS n FROM s) q ON q.id = t.id WHEN MATCHED THEN UPDATE SET * WHEN NOT MATCHED THEN INSERT *;
  expect:
    t.a: {values: [r.a, s.x], steers: [], never: []}
    t.n: {values: [s.y], steers: [], never: []}

- name: struct_of_star
  dialect: snowflake
  sql: |
    CREATE TABLE r (a int, b int);
    CREATE VIEW v AS SELECT {*} AS st FROM r;
  expect:
    v.st.a: {values: [r.a], steers: [], never: [r.b]}
