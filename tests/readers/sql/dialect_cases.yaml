# Model-labelled. `columns` gives all of a table's columns, in order, as "values | what steers them".
# `rows` gives what decides its rows. Sources are one hop away.

- name: tsql table as SSMS scripts it
  dialect: tsql
  sql: |
    CREATE TABLE [dbo].[Stay](
      [Id] [int] IDENTITY(1,1) NOT FOR REPLICATION NOT NULL,
      [Ward] [nvarchar](max) MASKED WITH (FUNCTION = 'default()') COLLATE Latin1_General_CI_AS NULL,
      [Days] int CONSTRAINT [DF] DEFAULT ((0)) SPARSE,
      [Fee] AS ([Days]) * id PERSISTED,
      [Since] datetime2 GENERATED ALWAYS AS ROW START HIDDEN NOT NULL,
      PERIOD FOR SYSTEM_TIME (Since, Since), INDEX by_ward NONCLUSTERED (Ward),
      CONSTRAINT [PK] PRIMARY KEY CLUSTERED ([ID] ASC) WITH (PAD_INDEX = OFF) ON [PRIMARY],
    ) ON [PRIMARY] TEXTIMAGE_ON [PRIMARY]
    GO
    CREATE CLUSTERED COLUMNSTORE INDEX packed ON stay
    GO
    EXEC sys.sp_addextendedproperty @name=N'MS_Description', @value=N'Nights in bed.',
      @level0type=N'SCHEMA', @level0name=N'dbo', @level1type=N'TABLE', @level1name=N'Stay',
      @level2type=N'COLUMN', @level2name=N'Days'
  columns:
    dbo.stay: {id: "", ward: "", days: "", fee: dbo.stay.days dbo.stay.id, since: ""}
  keys: {dbo.stay: [id]}
  descriptions: {dbo.stay.days: Nights in bed.}

- name: tsql outputs
  dialect: tsql
  sql: |
    CREATE TABLE t (a int, b varchar(9), d date, x xml);
    CREATE TABLE v WITH (DISTRIBUTION = HASH(a), CLUSTERED COLUMNSTORE INDEX) AS
    SELECT TOP 5 n = a, 'q' = b, user AS u, NEXT VALUE FOR dbo.s AS s, $1.50 * a AS m,
           DATE_BUCKET(week, 1, d) AS w, x.value('(/a)[1]', 'int') AS xv, dbo.value(a) AS f
    FROM db..t WITH (NOLOCK INDEX(i)) WHERE a !< 1 ORDER BY d;
  columns:
    v: {n: t.a, q: t.b, u: "", s: "", m: t.a, w: t.d, xv: t.x, f: t.a}
  rows: {v: t.a t.d}

- name: tsql documents and pivots
  dialect: tsql
  sql: |
    CREATE TABLE t (a int, b varchar(9), d date, j nvarchar(max));
    SELECT STUFF((SELECT ',' + b FROM t i WHERE i.a = t.a ORDER BY d FOR XML PATH(''), TYPE)
                 .value('.', 'nvarchar(max)'), 1, 1, '') AS listed, o.*
    INTO v FROM t CROSS APPLY OPENJSON(j) WITH (k int '$.k', m int) o;
    SELECT * INTO p FROM (SELECT a, b, d FROM t) s PIVOT (MAX(d) FOR a IN ([1], two)) p;
  columns:
    v: {listed: t.b | t.a t.d, k: t.j, m: t.j}
    p: {b: t.b, "1": t.d | t.a, two: t.d | t.a}

- name: tsql names
  dialect: tsql
  sql: |
    CREATE TABLE dbo.t (a int); CREATE TABLE sales.u (a int); CREATE TABLE dbo.u (a int);
    CREATE SYNONYM short FOR sales.u;
    SELECT a INTO #1st FROM short;
    SELECT a INTO kept FROM tempdb..#1st;
    EXEC sp_rename 'dbo.kept', 'renamed';
    GO
    CREATE VIEW sales.v AS SELECT t.a, u.a AS b, far.a AS c, asked.z, opened.a AS d
    FROM t, u, hq.db.dbo.t far, OPENQUERY(hq, 'SELECT y AS z FROM t') asked,
      OPENROWSET('MSOLEDBSQL', 'Server=old;Pwd=secret', db.dbo.t) opened
  columns:
    renamed: {a: short.a}
    sales.v: {a: dbo.t.a, b: sales.u.a, c: '"hq.db.dbo".t.a', z: hq.t.y, d: '"old.db.dbo".t.a'}

- name: tsql insert skips the identity
  dialect: tsql
  sql: |
    CREATE TABLE t (a int, b int); CREATE TABLE u (id int IDENTITY, x int, y int);
    INSERT INTO u SELECT a, b FROM t;
  columns:
    u: {id: "", x: t.a, y: t.b}

- name: writing through a synonym
  dialect: oracle
  sql: |
    CREATE TABLE t (a NUMBER); CREATE TABLE hr.u (x NUMBER);
    CREATE PUBLIC SYNONYM short FOR hr.u;
    INSERT /*+ APPEND */ INTO short SELECT a FROM t;
  columns:
    hr.u: {x: t.a}

- name: redshift
  dialect: redshift
  sql: |
    CREATE EXTERNAL SCHEMA lake FROM DATA CATALOG DATABASE 'x' IAM_ROLE DEFAULT;
    CREATE TABLE t (a int IDENTITY(1, 1) ENCODE az64 DISTKEY, d date DEFAULT sysdate ENCODE raw,
                    s super) BACKUP NO COMPOUND SORTKEY (a, d);
    CREATE VIEW v AS
    SELECT a + 1 AS p, p * 2 AS q, user AS u, date_part(dow, d) AS w, o.price, place, fact
    FROM t, t.s.orders o AT place, UNPIVOT o.facts AS fact AT label WITH NO SCHEMA BINDING;
  columns:
    v: {p: t.a, q: t.a, u: "", w: t.d, price: t.s, place: t.s, fact: t.s}

- name: mysqldump
  dialect: mysql
  sql: |
    /*!40101 SET NAMES utf8 */;
    CREATE TABLE `t` (
      `a` int(11) unsigned zerofill NOT NULL AUTO_INCREMENT COMMENT 'Not /*!1 code */.',
      `b` varchar(9) CHARACTER SET utf8 COLLATE utf8_bin DEFAULT NULL,
      `date` timestamp DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
      PRIMARY KEY USING BTREE (`a`), UNIQUE KEY `u` (`b`(3)), KEY date (`date`), FULLTEXT KEY f (b)
    ) ENGINE=InnoDB /*!50100 PARTITION BY HASH (a) */;
    /*!50001 CREATE VIEW `v` AS SELECT 1 AS `n`*/;
    LOCK TABLES `t` WRITE;
    /*!40000 ALTER TABLE `t` DISABLE KEYS */;
    UNLOCK TABLES;
    /*!50001 DROP VIEW IF EXISTS `v`*/;
    /*!50001 CREATE ALGORITHM=UNDEFINED */
    /*!50013 DEFINER=`root`@`localhost` SQL SECURITY DEFINER */
    /*!50001 VIEW `v` AS select sum(`t`.`a`) AS `n` from `t` group by b having n > 1 */;
  columns:
    t: {a: "", b: "", date: ""}
    v: {n: t.a}
  rows: {v: t.a t.b}
  keys: {t: [a]}
  descriptions: {t.a: Not /*!1 code */.}

- name: mysql matches a query's columns by name
  dialect: mysql
  sql: |
    CREATE TABLE t (a int, b int);
    ALTER TABLE t ADD INDEX i (a), DROP INDEX i, CHANGE a z bigint COMMENT 'Renamed.';
    CREATE TABLE c (id int AUTO_INCREMENT PRIMARY KEY, z int) SELECT b, z FROM t;
    CREATE VIEW v AS SELECT utc_date AS d, y FROM dual, (VALUES ROW(1, 2)) r (x, y);
  columns:
    c: {id: "", b: t.b, z: t.z}
    v: {d: "", y: ""}
  descriptions: {t.z: Renamed.}

- name: oracle
  dialect: oracle
  sql: |
    CREATE TABLE "T" ("A" NUMBER(*,0) DEFAULT ON NULL 0 NOT NULL ENABLE, b VARCHAR2(9 BYTE),
      d TIMESTAMP(6) WITH LOCAL TIME ZONE, g AS (a + 1) VIRTUAL, x CLOB,
      SUPPLEMENTAL LOG DATA (ALL) COLUMNS
    ) PCTFREE 10 STORAGE (INITIAL 65536) LOB (x) STORE AS SECUREFILE (TABLESPACE u);
    CREATE MATERIALIZED VIEW LOG ON t WITH ROWID;
    CREATE OR REPLACE FORCE EDITIONABLE VIEW v AS
    SELECT rownum, s.currval, user AS u, rates.usual AS r, t.c,
           MAX(own.b) KEEP (DENSE_RANK FIRST ORDER BY own.d) AS k,
           XMLAGG(XMLELEMENT(e, own.b).EXTRACT('//text()')).getclobval() AS listed
    FROM t own, t@far.example.org WHERE own.a > = 1 WITH READ ONLY CONSTRAINT fixed;
    CREATE VIEW days AS SELECT sysdate + level AS d FROM sys.dual CONNECT BY level < 5;
  columns:
    t: {a: "", b: "", d: "", g: t.a, x: ""}
    v: {rownum: "", currval: "", u: "", r: "", c: '"t@far.example.org".c', k: t.b | t.d, listed: t.b}
    days: {d: ""}

- name: a notebook's pipeline
  dialect: databricks
  sql: |
    -- Databricks notebook source
    -- MAGIC %md It's a pipeline, and its cells are in no order.
    -- COMMAND ----------
    CREATE LIVE TABLE names AS SELECT name FROM LIVE.latest
    -- COMMAND ----------
    -- MAGIC %sql
    -- MAGIC CREATE OR REFRESH STREAMING TABLE latest
    -- COMMAND ----------
    APPLY CHANGES INTO LIVE.latest FROM STREAM(LIVE.feed) KEYS (id)
    APPLY AS DELETE WHEN op = "D" SEQUENCE BY seq COLUMNS * EXCEPT (op, seq)
    -- COMMAND ----------
    CREATE STREAMING TABLE history;
    CREATE FLOW f AS AUTO CDC INTO history FROM STREAM feed KEYS (id) SEQUENCE BY seq
    COLUMNS (name) STORED AS SCD TYPE 2;
    CREATE STREAMING TABLE twice FLOW INSERT BY NAME SELECT name, id FROM STREAM feed;
    CREATE FLOW g AS INSERT INTO ONCE twice BY NAME SELECT seq AS id, op FROM feed;
    CREATE OR REFRESH STREAMING TABLE feed (
      id INT, name STRING, op STRING, seq INT,
      CONSTRAINT named EXPECT (name IS NOT NULL) ON VIOLATION DROP ROW,
      CONSTRAINT watched EXPECT (seq > 0)
    ) AS SELECT * FROM STREAM read_files('/feed', format => 'json')
  columns:
    feed: {id: /feed.id, name: /feed.name, op: /feed.op, seq: /feed.seq}
    latest: {id: feed.id, name: feed.name}
    names: {name: latest.name}
    twice: {name: feed.name, id: feed.id feed.seq, op: feed.op}
    history: {name: feed.name, __start_at: feed.seq, __end_at: feed.seq | feed.id feed.seq}
  rows: {feed: /feed.name, latest: feed.id feed.op feed.seq}

- name: changes of a table whose columns are not known
  dialect: databricks
  sql: |
    CREATE STREAMING TABLE history;
    APPLY CHANGES INTO history FROM STREAM(feed) KEYS (id) SEQUENCE BY seq STORED AS SCD TYPE 2;
    CREATE LIVE TABLE names AS SELECT name FROM LIVE.history;
  columns:
    names: {name: history.name}

- name: delta keeps partition columns in place
  dialect: databricks
  sql: |
    CREATE TABLE t (a INT, b INT) PARTITIONED BY (a);
    CREATE TABLE files (a INT, b INT) USING parquet PARTITIONED BY (a);
    CREATE TABLE moved USING parquet PARTITIONED BY (a) AS SELECT * FROM t;
    CREATE TABLE c SHALLOW CLONE t VERSION AS OF 3;
    CREATE VIEW v AS SELECT b, _change_type FROM table_changes('t', 2);
    CREATE VIEW named AS SELECT identifier('b') FROM identifier('t');
    CREATE VIEW IDENTIFIER('r' || 1) AS SELECT * FROM read_files('/r', schema => 'k DECIMAL(9, 2), n INT');
  columns:
    named: {b: t.b}
    r1: {k: /r.k, n: /r.n}
    files: {b: "", a: ""}
    moved: {b: t.b, a: t.a}
    c: {a: t.a, b: t.b}
    v: {b: t.b, _change_type: ""}

- name: clickhouse definitions
  dialect: clickhouse
  sql: |
    CREATE TABLE t ON CLUSTER '{c}' (
      id UInt32 CODEC(Delta, ZSTD(1)), Price Nullable(Int8) DEFAULT 0 COMMENT 'Net.',
      at DateTime TTL at + INTERVAL 1 DAY, day Date MATERIALIZED toDate(at), index UInt8,
      INDEX by_price Price TYPE minmax GRANULARITY 1, PROJECTION p (SELECT id ORDER BY at)
    ) ENGINE = MergeTree ORDER BY id TTL at + INTERVAL 1 MONTH TO DISK 'cold';
    CREATE TABLE everywhere AS t ENGINE = Distributed('{c}', currentDatabase(), t, rand());
    CREATE VIEW days AS SELECT day FROM everywhere;
    CREATE VIEW far AS SELECT id FROM remote('old', default.t, 'user', 'secret');
    CREATE DICTIONARY prices (id UInt64, Price Int8) PRIMARY KEY id
    SOURCE(CLICKHOUSE(TABLE 't')) LAYOUT(FLAT()) LIFETIME(0);
    CREATE VIEW v AS SELECT *, dictGet('prices', 'Price', index) AS price FROM t FINAL PREWHERE id > 1;
  columns:
    t: {id: "", Price: "", at: "", day: t.at, index: ""}
    far: {id: '"old.default".t.id'}
    days: {day: everywhere.day}
    prices: {id: t.id, Price: t.Price}
    v: {id: t.id, Price: t.Price, at: t.at, index: t.index, price: prices.Price | t.index}
  rows: {v: t.id}
  descriptions: {t.Price: Net.}

- name: clickhouse views fill tables in any order
  dialect: clickhouse
  sql: |
    CREATE TABLE raw (a Int8, b Int8) ENGINE = Null;
    CREATE TABLE mid (b Int8, a Int8) ENGINE = Memory;
    CREATE TABLE last (a Int8) ENGINE = Memory;
    CREATE MATERIALIZED VIEW second TO last AS SELECT a FROM mid;
    CREATE MATERIALIZED VIEW first TO mid (a Int8, b Int8) AS SELECT a, b FROM raw;
  columns:
    mid: {b: first.b, a: first.a}
    second: {a: mid.a}
    last: {a: second.a}

# ClickHouse gave the same answers for these aliases.
- name: clickhouse aliases
  dialect: clickhouse
  sql: |
    CREATE TABLE t (a Int8, b Int8, c Int8, arr Array(Int8), `n.k` Array(Int8)) ENGINE = Memory;
    CREATE VIEW hidden AS SELECT a AS z, b AS a, t.a AS own, (c AS k) + 1 AS d, k AS e FROM t
    WHERE a = 1;
    CREATE VIEW swapped AS SELECT b AS a, a AS b FROM t;
    CREATE VIEW named AS WITH 2 * c AS k SELECT k FROM t UNION ALL SELECT k + a FROM t;
    CREATE VIEW spread AS SELECT arr, k FROM t ARRAY JOIN arr, n.k AS k LIMIT 1 BY c;
    CREATE VIEW joined AS SELECT a, y.a FROM t JOIN (SELECT b AS a, c FROM t) y USING c;
    CREATE VIEW totals AS SELECT sumIf(a, b = 1) AS s, argMaxStateIf(a, b, c > 0) AS m,
      quantileIf(0.5)(a, b = 1) AS q, multiIf(a > 1, b, c) AS i FROM t;
  columns:
    hidden: {z: t.b, a: t.b, own: t.a, d: t.c, e: t.c}
    swapped: {a: t.a, b: t.b}
    named: {k: t.a t.c}
    spread: {arr: t.arr, k: t.n.k}
    joined: {a: t.a, y.a: t.b}
    totals: {s: t.a | t.b, m: t.a | t.b t.c, q: t.a | t.b, i: t.b t.c | t.a}
  rows: {hidden: t.b, spread: t.arr t.c t.n.k}

- name: athena
  dialect: athena
  sql: |
    CREATE EXTERNAL TABLE `t` (`a` int COMMENT 'It\'s; odd.', arr array<struct<x:int>> COMMENT "List.")
    PARTITIONED BY (`dt` string) ROW FORMAT SERDE 'x' WITH SERDEPROPERTIES ("quoteChar" = "\"")
    STORED AS INPUTFORMAT 'a' OUTPUTFORMAT 'b' LOCATION 's3://bucket/t';
    CREATE VIEW "V" AS SELECT "sum"("A") s, e.x, dt, '\' b, q
    FROM "awsdatacatalog"."default"."t" CROSS JOIN UNNEST(arr) u (e), (VALUES ROW (1, 2)) r (p, q);
  columns:
    v: {s: t.a, x: t.arr.x, dt: t.dt, b: "", q: ""}
  descriptions: {t.a: It's; odd., t.arr: List.}

- name: bigquery's tables and table functions
  dialect: bigquery
  sql: |
    CREATE VIEW ds.wide AS SELECT b FROM `ds.t_*` WHERE _TABLE_SUFFIX > '1';
    CREATE TABLE ds.t_1 (a INT64, b INT64); CREATE TABLE ds.t_2 (b INT64, a INT64);
    CREATE TABLE other.t_3 (b INT64);
    CREATE VIEW ds.timed AS SELECT b, window_end FROM TUMBLE(TABLE ds.t_1, 'a', INTERVAL 1 HOUR);
    CREATE VIEW ds.guessed AS SELECT b, guess FROM ML.PREDICT(MODEL ds.m, TABLE ds.t_1);
  columns:
    ds.t_*: {a: ds.t_1.a ds.t_2.a, b: ds.t_1.b ds.t_2.b}
    ds.wide: {b: ds.t_*.b}
    ds.timed: {b: ds.t_1.b, window_end: ds.t_1.a}
    ds.guessed: {b: ds.t_1.b, guess: ds.t_1.a ds.t_1.b}

- name: snowflake's IDENTIFIER
  dialect: snowflake
  sql: |
    CREATE TABLE IDENTIFIER('raw."Mixed.Up"') (a INT);
    CREATE TABLE IDENTIFIER('MART.T') AS SELECT a FROM IDENTIFIER('raw."Mixed.Up"');
  columns:
    mart.t: {a: raw."Mixed.Up".a}

- name: mysql inserts values
  dialect: mysql
  sql: |
    CREATE TABLE t (a int); CREATE TABLE u (x int, y int);
    INSERT INTO u VALUES (1, 0), (2, 1 + (SELECT max(a) FROM t));
  columns:
    u: {x: "", y: t.a}

- name: redshift inserts values
  dialect: redshift
  sql: |
    CREATE TABLE t (a int); CREATE TABLE u (x int, y int);
    INSERT INTO u VALUES (1, 0), (2, 1 + (SELECT max(a) FROM t));
  columns:
    u: {x: "", y: t.a}

- name: clickhouse inserts values
  dialect: clickhouse
  sql: |
    CREATE TABLE t (a int); CREATE TABLE u (x int, y int);
    INSERT INTO u VALUES (1, 0), (2, 1 + (SELECT max(a) FROM t));
  columns:
    u: {x: "", y: t.a}

- name: oracle's object type
  dialect: oracle
  sql: |
    CREATE TYPE visit AS OBJECT (a NUMBER, MEMBER FUNCTION f RETURN NUMBER);
    /
    CREATE TABLE t OF visit;
  columns:
    t: {a: ""}

- name: clickhouse modifies a view's query
  dialect: clickhouse
  sql: |
    CREATE TABLE raw (a Int8, b Int8) ENGINE = Null; CREATE TABLE t (x Int8, y Int8) ENGINE = Memory;
    CREATE MATERIALIZED VIEW feed TO t AS SELECT a AS x FROM raw;
    ALTER TABLE feed MODIFY QUERY SELECT b AS x, a AS y FROM raw;
  columns:
    feed: {x: raw.b, y: raw.a}
    t: {x: feed.x, y: feed.y}
