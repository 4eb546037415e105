"""Procedural code in each language, beside the lineage of its table `x` (see `roots`)."""

import pytest

from tests.readers.sql.procedural.roots import load, summary
from tests.sql.resolve.notation import cases

POSTGRES = """
CREATE TABLE y (p int PRIMARY KEY, q int);
CREATE FUNCTION g() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN INSERT INTO x VALUES (NEW.q, 0); RETURN NEW; END $$;
CREATE TRIGGER g AFTER UPDATE ON y FOR EACH ROW EXECUTE FUNCTION g(); UPDATE y SET q = 1;
INSERT INTO y SELECT DISTINCT ON (a) a, b FROM t WHERE a > 0
  ON CONFLICT (p) DO UPDATE SET q = excluded.q
=> p: t.b / t.a; q: / t.a

DO $$ DECLARE v int; w int := 1; BEGIN
  SELECT a, b INTO v, w FROM t; v := (SELECT max(d) FROM u); INSERT INTO x VALUES (v, w); END $$
=> p: u.d; q: t.b

DO $$ DECLARE v int; BEGIN
  SELECT d INTO STRICT v FROM u WHERE k = 1; INSERT INTO x SELECT a, b + v FROM t; END $$
=> p: t.a; q: t.b u.d / u.k

DO $$ DECLARE v int := (SELECT max(a) FROM t); BEGIN
  IF EXISTS (SELECT FROM u WHERE k > 0) THEN v := (SELECT max(b) FROM t);
  ELSIF false THEN v := 0; ELSE v := (SELECT max(c) FROM t); END IF;
  INSERT INTO x VALUES (v, 1); END $$
=> p: t.b t.c / u.k; q:

DO $$ DECLARE v int; BEGIN
  CASE (SELECT max(k) FROM u) WHEN 1, 2 THEN v := (SELECT min(a) FROM t); ELSE NULL; END CASE;
  INSERT INTO x VALUES (v, 1); END $$
=> p: t.a / u.k; q:

DO $$ BEGIN
  IF (SELECT max(d) FROM u) > 5 THEN RETURN; END IF; INSERT INTO x SELECT a, b FROM t; END $$
=> p: t.a / u.d; q: t.b / u.d

DO $$ DECLARE v int; w int; z int; r record; BEGIN
  FOR r IN SELECT * FROM t LOOP INSERT INTO x VALUES (v, r.b); v := w; w := z; z := r.a; END LOOP;
END $$
=> p: t.a; q: t.b

DO $$ DECLARE n int := 0; BEGIN
  <<again>> LOOP n := n + 1; INSERT INTO x VALUES (n, 0);
  EXIT again WHEN n > (SELECT max(d) FROM u) OR n > 9; END LOOP again; END $$
=> p: / u.d; q: / u.d

DO $$ DECLARE r t%ROWTYPE; BEGIN
  FOR r IN TABLE t LOOP CONTINUE WHEN r.c > 4; INSERT INTO x VALUES (r.a, 1); END LOOP; END $$
=> p: t.a / t.c; q: / t.c

DO $$ BEGIN FOR i IN 1..(SELECT max(d) FROM u) LOOP INSERT INTO x VALUES (i, 0); END LOOP; END $$
=> p: / u.d; q: / u.d

DO $$ DECLARE r record; s x%ROWTYPE; BEGIN
  SELECT * INTO r FROM t; s.q := r.a; SELECT * INTO r FROM u; s.p := r.d;
  INSERT INTO x VALUES (s.*); END $$
=> p: u.d; q: t.a

DO $$ DECLARE r record; last record; n int := 0; BEGIN
  FOR r IN SELECT a, b FROM t LOOP
    IF n > 0 THEN INSERT INTO x VALUES (r.a, last.b); END IF; last := r; n := 1; END LOOP; END $$
=> p: t.a; q: t.b

DO $$ DECLARE cur CURSOR (low int) FOR SELECT a, b FROM t WHERE c > low; v int; w int; BEGIN
  OPEN cur((SELECT min(d) FROM u));
  LOOP FETCH NEXT FROM cur INTO v, w; EXIT WHEN NOT FOUND; INSERT INTO x VALUES (w, v); END LOOP;
  CLOSE cur; END $$
=> p: t.b / t.c u.d; q: t.a / t.c u.d

INSERT INTO x SELECT a, b FROM t;
DO $$ DECLARE cur CURSOR FOR SELECT p FROM x WHERE p > 3 FOR UPDATE; BEGIN
  FOR r IN cur LOOP UPDATE x SET q = r.p WHERE CURRENT OF cur; END LOOP; END $$
=> p: t.a; q: t.a t.b

DO $$ DECLARE v int; BEGIN
  BEGIN v := (SELECT max(a) FROM t); v := 1 / (v - v); v := 0;
  EXCEPTION WHEN division_by_zero THEN INSERT INTO x VALUES (v, (SELECT max(d) FROM u)); END;
END $$
=> p: t.a; q: u.d

DO $$ DECLARE v int; n int; BEGIN
  CREATE TEMP TABLE w (z int); INSERT INTO w SELECT a FROM t WHERE c > 4;
  GET DIAGNOSTICS n = ROW_COUNT; INSERT INTO w SELECT max(d) FROM u RETURNING z INTO v;
  INSERT INTO x VALUES (n, v); END $$
=> p: / t.c; q: u.d

CREATE PROCEDURE twice(v int, INOUT w int, more int DEFAULT 0) LANGUAGE plpgsql AS $$
  BEGIN w := 2 * v + more; END $$;
DO $$ DECLARE one int; two int; m int := (SELECT max(a) FROM t); n int := (SELECT max(b) FROM t);
BEGIN CALL twice(m, one); CALL twice(w => two, v => 1, more => n); INSERT INTO x VALUES (one, two);
END $$
=> p: t.a; q: t.b

CREATE PROCEDURE down(n int, v int, w int) LANGUAGE plpgsql AS $$ BEGIN
  IF n = 0 THEN INSERT INTO x VALUES (v, 0); ELSE CALL down(n - 1, w, v); END IF; END $$;
DO $$ DECLARE v int := (SELECT max(a) FROM t); BEGIN CALL down(1, 0, v); END $$
=> p: t.a; q:

CREATE FUNCTION store_one(int) RETURNS void LANGUAGE plpgsql AS $$
  BEGIN INSERT INTO x VALUES ($1, 0); END $$;
SELECT store_one(a) FROM t WHERE b > 4
=> p: t.a / t.b; q: / t.b

CREATE FUNCTION look(key int, more int, unused int) RETURNS int LANGUAGE plpgsql STABLE AS $$
  DECLARE v int; BEGIN SELECT max(d) INTO v FROM u WHERE k = key; RETURN v + more; END $$;
INSERT INTO x SELECT look(a, b, c), 1 FROM t
=> p: t.b u.d / t.a u.k; q:

CREATE FUNCTION pairs(low int) RETURNS TABLE (one int, two int) LANGUAGE plpgsql AS $$ BEGIN
  RETURN QUERY SELECT d, 0 FROM u WHERE k > low; one := 1; two := (SELECT max(c) FROM t);
  RETURN NEXT; END $$;
INSERT INTO x SELECT two, one FROM t, pairs(a)
=> p: t.c / t.a u.k; q: u.d / t.a u.k

CREATE FUNCTION copy_of(source text) RETURNS void LANGUAGE plpgsql AS $$ DECLARE v int; BEGIN
  EXECUTE format('SELECT max(%I) FROM %I', 'd', 'u') INTO v;
  EXECUTE 'INSERT INTO x SELECT a, $1 FROM ' || quote_ident(source) USING v; END $$;
SELECT copy_of('t')
=> p: t.a; q: u.d

DO $$ DECLARE name text; BEGIN FOREACH name IN ARRAY ARRAY['a', 'b'] LOOP
  EXECUTE format('INSERT INTO x SELECT %I, %L FROM t', name, (SELECT max(d) FROM u)); END LOOP;
END $$
=> p: t.a t.b; q: u.d

CREATE TABLE y (z int, w int);
CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  IF TG_OP = 'UPDATE' THEN INSERT INTO x VALUES (OLD.z, NEW.z); END IF; RETURN NULL; END $$;
CREATE TRIGGER g AFTER UPDATE ON y FOR EACH ROW EXECUTE FUNCTION noted();
INSERT INTO y SELECT a, b FROM t; UPDATE y SET z = w
=> p: t.a; q: t.b

CREATE FUNCTION filled() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  NEW.q := (SELECT max(d) FROM u WHERE k = NEW.p); RETURN NEW; END $$;
CREATE TRIGGER g BEFORE INSERT ON x FOR EACH ROW EXECUTE FUNCTION filled();
INSERT INTO x (p) SELECT a FROM t
=> p: t.a; q: u.d / t.a u.k

CREATE PROCEDURE two() LANGUAGE sql AS 'INSERT INTO x SELECT a, b FROM t; UPDATE x SET q = p';
CALL two()
=> p: t.a; q: t.a

DO $$ DECLARE n int; BEGIN
  WITH added AS (INSERT INTO x SELECT a, 1 FROM t RETURNING p) SELECT max(p) INTO n FROM added;
  UPDATE x SET q = n; END $$
=> p: t.a; q: t.a

DO $$ DECLARE found u%ROWTYPE; BEGIN
  SELECT * INTO found FROM u; INSERT INTO x VALUES (found.d, 1); END $$
=> p: u.d; q:

DO $$ DECLARE name text := 'a'; BEGIN
  IF (SELECT max(d) FROM u) > 4 THEN name := 'b'; END IF;
  EXECUTE format('INSERT INTO x SELECT %I, 1 FROM t', name); END $$
=> p: t.a t.b / u.d; q: / u.d

CREATE FUNCTION known() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
  IF NEW.p > (SELECT min(d) FROM u) THEN RETURN NULL; END IF; RETURN NEW; END $$;
CREATE TRIGGER g BEFORE INSERT ON x FOR EACH ROW EXECUTE FUNCTION known();
INSERT INTO x SELECT a, b FROM t
=> p: t.a / u.d; q: t.b / t.a u.d

PREPARE fill (int) AS INSERT INTO x SELECT a, $1 FROM t; EXECUTE fill(3)
=> p: t.a; q:

CREATE PROCEDURE l(p_mode text) LANGUAGE plpgsql AS $$ BEGIN IF p_mode = 'full' THEN INSERT INTO
  x SELECT a, b FROM t; ELSE INSERT INTO x SELECT k, d FROM u; END IF; END $$; CALL l('full')
=> p: t.a; q: t.b

CREATE FUNCTION g() RETURNS trigger AS $$ BEGIN NEW.q := NEW.p * 2; RETURN NEW; END; $$ LANGUAGE
  plpgsql;
CREATE TRIGGER g BEFORE INSERT OR UPDATE ON x FOR EACH ROW EXECUTE PROCEDURE g(); INSERT INTO x
  SELECT a, b FROM t
=> p: t.a; q: t.a

CREATE FUNCTION band(v int, unused int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN IF v
  > 10 THEN RETURN 1; END IF; RETURN 0; END $$;
INSERT INTO x SELECT band(a, c), b FROM t
=> p: / t.a; q: t.b

DO $$ DECLARE r record; BEGIN FOR r IN SELECT a, b FROM t ORDER BY c LOOP INSERT INTO x VALUES
  (r.a, r.b); END LOOP; END $$
=> p: t.a; q: t.b

DO $$ DECLARE r record; BEGIN FOR r IN SELECT * FROM u LOOP UPDATE x SET q = r.d WHERE p = r.k;
  IF NOT FOUND THEN INSERT INTO x VALUES (r.k, r.d); END IF; END LOOP; END $$
=> p: u.k; q: u.d / u.k

CREATE VIEW v AS SELECT p, q FROM x; CREATE FUNCTION g() RETURNS trigger AS $$ BEGIN INSERT INTO
  x VALUES (NEW.q, NEW.p); RETURN NEW; END $$ LANGUAGE plpgsql; CREATE TRIGGER g INSTEAD OF
  INSERT ON v FOR EACH ROW EXECUTE FUNCTION g(); INSERT INTO v SELECT a, b FROM t
=> p: t.b; q: t.a

CREATE TABLE y (p int, q int);
CREATE FUNCTION g() RETURNS trigger AS $$ BEGIN INSERT INTO x VALUES (OLD.q, NEW.q); RETURN NEW;
  END $$ LANGUAGE plpgsql; INSERT INTO y SELECT a, b FROM t; CREATE TRIGGER g AFTER UPDATE OF p
  ON y FOR EACH ROW EXECUTE FUNCTION g(); UPDATE y SET p = (SELECT max(k) FROM u); UPDATE y SET
  q = (SELECT max(d) FROM u)
=> p: t.b; q: t.b

CREATE PROCEDURE l(do_u boolean DEFAULT false) LANGUAGE plpgsql AS $$ BEGIN INSERT INTO x SELECT
  a, b FROM t; IF do_u THEN INSERT INTO x TABLE u; END IF; END $$; CALL l()
=> p: t.a; q: t.b

CREATE PROCEDURE l(m text) LANGUAGE plpgsql AS $$ BEGIN IF m = 'a' THEN m := 'b'; END IF; IF m =
  'b' THEN INSERT INTO x SELECT a, b FROM t; END IF; END $$; CALL l('a')
=> p: t.a; q: t.b

CREATE PROCEDURE l(m text) LANGUAGE plpgsql AS $$ BEGIN CASE upper(m) WHEN 'T', 'TT' THEN INSERT
  INTO x (p) SELECT a FROM t; WHEN 'U' THEN INSERT INTO x (p) SELECT k FROM u; ELSE INSERT INTO
  x (q) SELECT c FROM t; END CASE; END $$; CALL l('tt')
=> p: t.a; q:

CREATE PROCEDURE l(m int) LANGUAGE plpgsql AS $$ BEGIN IF m = 0 THEN INSERT INTO x SELECT a, b
  FROM t; ELSE CALL l2(m - 1); END IF; END $$; CREATE PROCEDURE l2(m int) LANGUAGE plpgsql AS $$
  BEGIN CALL l(m); END $$; CALL l(2)
=> p: t.a; q: t.b

CREATE FUNCTION f(v text) RETURNS int LANGUAGE plpgsql AS $$ DECLARE n int; BEGIN n := v::int;
  RETURN 1; EXCEPTION WHEN invalid_text_representation THEN RETURN 0; END $$; INSERT INTO x
  SELECT f(a::text), b FROM t
=> p: / t.a; q: t.b

CREATE FUNCTION g() RETURNS trigger AS $$ BEGIN NEW.q := 0; RETURN NEW; END; $$ LANGUAGE
  plpgsql; CREATE TRIGGER g BEFORE INSERT ON x FOR EACH ROW EXECUTE PROCEDURE g(); INSERT INTO x
  (p) SELECT a FROM t; INSERT INTO x (q, p) SELECT k, d FROM u ON CONFLICT DO NOTHING
=> p: t.a u.d; q:

CREATE FUNCTION g() RETURNS trigger AS $$ BEGIN IF NEW.q < 0 THEN RETURN NULL; END IF; NEW.q :=
  0; RETURN NEW; END; $$ LANGUAGE plpgsql; CREATE TRIGGER g BEFORE INSERT ON x FOR EACH ROW
  EXECUTE PROCEDURE g(); INSERT INTO x SELECT a, b FROM t
=> p: t.a / t.b; q: / t.b

CREATE TABLE y (p int, q int);
CREATE FUNCTION g() RETURNS trigger AS $$ BEGIN INSERT INTO x VALUES (NEW.q, 0); RETURN NEW; END
  $$ LANGUAGE plpgsql; CREATE TRIGGER g AFTER INSERT ON y FOR EACH ROW EXECUTE FUNCTION g();
  INSERT INTO y VALUES (1, 1); CREATE VIEW v AS SELECT * FROM y; INSERT INTO v SELECT a, b FROM
  t
=> p: t.b; q:

CREATE FUNCTION g() RETURNS trigger AS $$ BEGIN NEW.n := NEW.m; RETURN NEW; END; $$ LANGUAGE
  plpgsql; CREATE TABLE z (id serial, m int, n int, o int GENERATED ALWAYS AS (n + 1) STORED);
  CREATE TRIGGER g BEFORE INSERT ON z FOR EACH ROW EXECUTE PROCEDURE g(); INSERT INTO z VALUES
  (1, (SELECT max(a) FROM t), (SELECT max(b) FROM t)); INSERT INTO x SELECT n, o FROM z
=> p: t.a; q: t.a

CREATE FUNCTION g() RETURNS trigger AS $$ BEGIN NEW.q := 0; RETURN NEW; END; $$ LANGUAGE
  plpgsql; CREATE TRIGGER g BEFORE INSERT ON x FOR EACH ROW EXECUTE PROCEDURE g(); ALTER TABLE x
  DISABLE TRIGGER ALL; INSERT INTO x SELECT a, b FROM t; ALTER TABLE x ENABLE TRIGGER ALL
=> p: t.a; q: t.b

CREATE FUNCTION g() RETURNS trigger AS $$ BEGIN NEW.q := 0; RETURN NEW; END; $$ LANGUAGE
  plpgsql; CREATE TRIGGER g BEFORE INSERT ON x FOR EACH ROW EXECUTE PROCEDURE g(); WITH w AS
  (INSERT INTO x (p, q) SELECT k, d FROM u RETURNING p) INSERT INTO x SELECT a, b FROM t
=> p: t.a u.k; q:

CREATE PROCEDURE l(v int, m int) LANGUAGE plpgsql AS $$ BEGIN SELECT max(d) INTO m FROM u; IF m
  = 1 THEN INSERT INTO x SELECT a, b FROM t; END IF; END $$; CALL l(1, 0)
=> p: t.a / u.d; q: t.b / u.d
"""

UNCALLED = """
DO $$ DECLARE name text; BEGIN FOREACH name IN ARRAY ARRAY['p', 'q'] LOOP
  EXECUTE 'INSERT INTO x (' || name || ') SELECT ' || name || ' FROM elsewhere'; END LOOP; END $$
=> p: elsewhere.p; q: elsewhere.q

DO $$ DECLARE more text := 'b'; none text; BEGIN
  EXECUTE 'INSERT INTO x SELECT a' || CASE WHEN more <> '' THEN ', ' || more ELSE ', c' END
    || ' FROM t' || CASE WHEN coalesce(none, '') <> '' THEN ' WHERE c > 0' ELSE '' END; END $$
=> p: t.a; q: t.b

DO $$ <<top>> DECLARE v int := (SELECT max(a) FROM t); r record; BEGIN
  DECLARE v int := 1; BEGIN SELECT k, d AS e INTO r FROM u;
  INSERT INTO x SELECT top.v + v, e FROM elsewhere WHERE r.e > 0; END; END $$
=> p: t.a / u.d; q: elsewhere.e / u.d

CREATE TABLE y (z int);
CREATE PROCEDURE last() LANGUAGE sql AS 'TRUNCATE x; INSERT INTO x SELECT z, 1 FROM y';
CREATE PROCEDURE first(low int) LANGUAGE sql AS 'INSERT INTO y SELECT a FROM t WHERE b > low'
=> p: t.a / t.b; q: / t.b

CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql AS $$
  BEGIN INSERT INTO x SELECT k, d FROM fresh; RETURN NULL; END $$;
CREATE TRIGGER g AFTER INSERT ON u REFERENCING NEW TABLE AS fresh EXECUTE FUNCTION noted()
=> p: u.k; q: u.d

\\if :full
INSERT INTO x SELECT a, 1 FROM t;
\\else
TRUNCATE x; INSERT INTO x SELECT d, 1 FROM u;
\\endif
=> p: t.a u.d; q:
"""

TSQL = """
DECLARE @v int = 0, @w int
SELECT TOP 1 @v = d, @w += k FROM u
IF @w > 0 INSERT x SELECT a, @v FROM t ELSE BEGIN PRINT 'none' SET @v = 1 END
=> p: t.a / u.k; q: u.d / u.k

CREATE PROC fill @low int = 0, @high int OUTPUT AS
SET NOCOUNT ON SELECT @high = max(a) FROM t WHERE b > @low RETURN 0
GO
DECLARE @v int, @n int = (SELECT min(d) FROM u), @status int
EXEC @status = dbo.fill @high = @v OUTPUT, @low = @n
INSERT INTO x VALUES (@v, @status)
=> p: t.a / t.b u.d; q:

DECLARE @rows TABLE (one int PRIMARY KEY, two int)
INSERT @rows SELECT a, b FROM t
UPDATE r SET two = d FROM @rows r JOIN u ON k = one
;WITH s AS (SELECT * FROM @rows) INSERT x SELECT * FROM s
=> p: t.a; q: t.b u.d / t.a u.k

DECLARE @v int
DECLARE c CURSOR LOCAL FAST_FORWARD FOR SELECT a FROM t WHERE b = 1
OPEN c FETCH NEXT FROM c INTO @v
WHILE @@FETCH_STATUS = 0 BEGIN INSERT x VALUES (@v, 0) FETCH NEXT FROM c INTO @v END
CLOSE c DEALLOCATE c
=> p: t.a / t.b; q: / t.b

CREATE PROCEDURE load_x AS BEGIN
  BEGIN TRY BEGIN TRAN TRUNCATE TABLE x
    INSERT x SELECT a, b FROM t UPDATE x SET q = p COMMIT END TRY
  BEGIN CATCH IF @@TRANCOUNT > 0 ROLLBACK; THROW; END CATCH
END
=> p: t.a; q: t.a

CREATE TYPE dbo.list AS TABLE (v int PRIMARY KEY)
GO
CREATE PROC fill @given list READONLY AS INSERT x SELECT v, 0 FROM @given
GO
DECLARE @mine dbo.list INSERT @mine SELECT a FROM t EXEC fill @mine
=> p: t.a; q:

CREATE PROC inside AS INSERT #w SELECT a FROM t
GO
CREATE PROC outside AS CREATE TABLE #w (z int) EXEC inside INSERT x SELECT z, 0 FROM #w
=> p: t.a; q:

CREATE PROCEDURE listed AS SELECT d, k FROM u
GO
INSERT INTO x (q, p) EXEC listed
=> p: u.k; q: u.d

CREATE PROC fill @v int AS INSERT x VALUES (@v, 0)
GO
DECLARE @name sysname = 'fill', @v int = (SELECT max(a) FROM t) EXEC @name @v
=> p: t.a; q:

DECLARE @sql nvarchar(max) = N'SELECT @out = max(a) FROM ' + QUOTENAME('t'), @v int, @n int
SELECT @n = d FROM u
IF @n > 0 SET @sql += ' WHERE b = @low'
EXEC sp_executesql @sql, N'@low int, @out int OUTPUT', @n, @out = @v OUTPUT
INSERT x VALUES (@v, 0) EXEC ('UPDATE x ' + 'SET q = (SELECT max(c) FROM t)')
=> p: t.a / t.b u.d; q: t.c

CREATE FUNCTION dbo.looked_up(@key int) RETURNS TABLE AS RETURN SELECT d FROM u WHERE k = @key
GO
CREATE FUNCTION dbo.one(@v int) RETURNS int AS BEGIN
  DECLARE @r int; SELECT @r = max(c) FROM t; RETURN @r + @v END
GO
INSERT x SELECT i.d, dbo.one(b) FROM t CROSS APPLY dbo.looked_up(a) i
=> p: u.d / t.a u.k; q: t.b t.c / t.a u.k

CREATE FUNCTION many(@key int) RETURNS @found TABLE (one int, two int) AS BEGIN
  INSERT @found (one) SELECT d FROM u UPDATE @found SET two = @key RETURN END
GO
INSERT x SELECT one, two FROM t CROSS APPLY many(a)
=> p: u.d; q: t.a

CREATE TRIGGER g ON u AFTER UPDATE AS
IF UPDATE(d) INSERT x SELECT i.d, deleted.k FROM inserted i CROSS JOIN deleted
=> p: u.d; q: u.k

CREATE PROCEDURE skips AS
IF EXISTS (SELECT 1 FROM u WHERE k = 1) GOTO done
IF OBJECT_ID('tempdb..#w') IS NOT NULL DROP TABLE #w
SELECT a INTO #w FROM t
INSERT x SELECT a, 0 FROM #w
done: RETURN
=> p: t.a / u.k; q: / u.k

DECLARE @v int = 0 INSERT x SELECT a, 0 FROM t UPDATE x SET @v = q = @v + p
=> p: t.a; q: t.a

CREATE TABLE y (p int, q int);
GO
DECLARE @v int INSERT y SELECT a, b FROM t UPDATE y SET @v = q, p = 0 INSERT x VALUES (@v, 1)
=> p: t.b; q:

CREATE PROC get_max @r int OUTPUT AS SELECT @r = MAX(d) FROM u
GO
DECLARE @v int = (SELECT MIN(a) FROM t) EXEC get_max @v INSERT x VALUES (@v, 1)
=> p: t.a; q:

CREATE FUNCTION dbo.age (@dob int, @at int, @dbg int) RETURNS int AS BEGIN DECLARE @r int SET @r
  = @at - @dob RETURN @r END
GO
INSERT x SELECT dbo.age(a, b, c), 1 FROM t
=> p: t.a t.b; q:

CREATE TRIGGER trg ON x INSTEAD OF INSERT AS INSERT x (p, q) SELECT p, 0 FROM inserted
GO
INSERT x SELECT a, b FROM t
=> p: t.a; q:

CREATE PROC l @mode char(1) AS IF @mode = 'T' INSERT x SELECT a, b FROM t ELSE IF @mode = 'U'
  INSERT x SELECT k, d FROM u
GO
EXEC l 'U'
=> p: u.k; q: u.d

CREATE PROC l @full bit = 0 AS IF @full = 1 TRUNCATE TABLE x INSERT x SELECT a, b FROM t
GO
INSERT x SELECT k, d FROM u EXEC l @full = 1
=> p: t.a; q: t.b

CREATE PROC l @d int = NULL AS IF @d IS NULL SELECT @d = MAX(d) FROM u INSERT x SELECT a, @d
  FROM t
GO
EXEC l 5
=> p: t.a; q:

DECLARE @v int = 0 INSERT x SELECT a, 0 FROM t UPDATE z SET @v += u.d, q = @v FROM x z JOIN u ON
  u.k = z.p
=> p: t.a; q: u.d / t.a u.k

CREATE TRIGGER trg ON x INSTEAD OF INSERT AS INSERT x (p, q) SELECT p, 0 FROM inserted
GO
DISABLE TRIGGER trg ON x
INSERT x SELECT a, b FROM t
=> p: t.a; q: t.b

CREATE TRIGGER trg ON x INSTEAD OF DELETE AS PRINT 'no'
GO
INSERT x SELECT a, b FROM t DELETE x
=> p: t.a; q: t.b

CREATE TABLE stg.z (m int) INSERT stg.z SELECT a FROM t
GO
ALTER SCHEMA dw TRANSFER stg.z
GO
INSERT x SELECT m, 1 FROM dw.z
=> p: t.a; q:

DECLARE @w TABLE (id int, v int) INSERT @w SELECT a, 0 FROM t UPDATE @w SET v = d FROM u WHERE
  u.k = [@w].id INSERT x SELECT * FROM @w
=> p: t.a; q: u.d / t.a u.k
"""

ORACLE = """
SET SERVEROUTPUT ON
PROMPT it's loading
CREATE OR REPLACE PACKAGE etl AS rate NUMBER; PROCEDURE fill(low IN NUMBER DEFAULT 0); END etl;
/
CREATE OR REPLACE PACKAGE BODY etl AS
  FUNCTION top RETURN NUMBER IS v u.d%TYPE; BEGIN SELECT max(d) INTO v FROM u; RETURN v; END;
  PROCEDURE fill(low IN NUMBER DEFAULT 0) IS BEGIN
    INSERT INTO x SELECT a * rate, top FROM t WHERE b > low; dbms_output.put_line(SQL%ROWCOUNT);
  END fill;
END;
/
BEGIN SELECT max(k) INTO etl.rate FROM u; END;
/
EXEC etl.fill(low => 3)
=> p: t.a u.k / t.b; q: u.d / t.b

DECLARE
  CURSOR cur IS SELECT a, b FROM t WHERE c > 0;
  TYPE rows_type IS TABLE OF cur%ROWTYPE INDEX BY PLS_INTEGER;
  taken rows_type;
BEGIN
  OPEN cur;
  LOOP FETCH cur BULK COLLECT INTO taken LIMIT 100; EXIT WHEN taken.COUNT = 0;
    FORALL i IN 1..taken.COUNT INSERT INTO x VALUES (taken(i).b, taken(i).a);
  END LOOP;
END;
=> p: t.b / t.c; q: t.a / t.c

DECLARE one x%ROWTYPE; a NUMBER := 5;
  PROCEDURE add_one(v OUT NUMBER) IS BEGIN SELECT max(d) INTO v FROM u; END;
BEGIN
  SELECT max(a) INTO one.p FROM t; add_one(one.q); INSERT INTO x VALUES one;
EXCEPTION WHEN NO_DATA_FOUND THEN raise_application_error(-20000, SQLERRM);
END;
=> p: t.a; q: u.d

DECLARE TYPE map_type IS TABLE OF NUMBER INDEX BY PLS_INTEGER; ds map_type; BEGIN
  FOR r IN (SELECT k, d FROM u) LOOP ds(r.k) := r.d; END LOOP;
  FOR r IN (SELECT * FROM t) LOOP INSERT INTO x (p) VALUES (ds(r.a)); END LOOP;
END;
=> p: u.d / t.a u.k; q:

DECLARE v NUMBER; cur SYS_REFCURSOR; BEGIN
  OPEN cur FOR 'SELECT d FROM u WHERE k = :key' USING 1; FETCH cur INTO v;
  EXECUTE IMMEDIATE 'INSERT INTO x SELECT :1, a + :2 FROM t' USING v, 2;
END;
=> p: u.d / u.k; q: t.a

CREATE TRIGGER g BEFORE INSERT ON x FOR EACH ROW WHEN (new.p > 0)
BEGIN SELECT max(d) INTO :NEW.q FROM u; END;
/
INSERT INTO x (p) SELECT a FROM t
=> p: t.a; q: u.d / t.a

DECLARE r x%ROWTYPE; BEGIN INSERT INTO x SELECT a, b FROM t; SELECT k, d INTO r FROM u; UPDATE x
  SET ROW = r; END;
=> p: u.k; q: u.d

CREATE OR REPLACE PACKAGE BODY etl AS g_rate NUMBER; FUNCTION conv(p NUMBER) RETURN NUMBER IS
  BEGIN RETURN p * g_rate; END; PROCEDURE run IS BEGIN SELECT MAX(d) INTO g_rate FROM u; INSERT
  INTO x SELECT conv(a), b FROM t; END run; END etl;
/
=> p: t.a u.d; q: t.b

CREATE OR REPLACE TRIGGER trg BEFORE INSERT ON x FOR EACH ROW BEGIN SELECT MAX(d) INTO :NEW.q
  FROM u; END;
/
INSERT INTO x SELECT a, b FROM t;
=> p: t.a; q: u.d

CREATE TABLE y (p int, q int);
CREATE OR REPLACE TRIGGER trg FOR INSERT ON y COMPOUND TRIGGER v NUMBER; AFTER EACH ROW IS BEGIN
  v := :NEW.q; END AFTER EACH ROW; AFTER STATEMENT IS BEGIN INSERT INTO x VALUES (v, 1); END
  AFTER STATEMENT; END trg;
/
INSERT INTO y SELECT a, b FROM t;
=> p: t.b; q:

DECLARE v NUMBER; BEGIN SELECT d INTO v FROM u WHERE k = 1; EXCEPTION WHEN NO_DATA_FOUND THEN
  INSERT INTO x SELECT a, b FROM t; END;
=> p: t.a / u.k; q: t.b / u.k

CREATE OR REPLACE PROCEDURE cp(p_src VARCHAR2, p_col VARCHAR2) AUTHID CURRENT_USER IS PRAGMA
  AUTONOMOUS_TRANSACTION; BEGIN EXECUTE IMMEDIATE 'INSERT INTO x (p) SELECT ' || p_col || ' FROM
  ' || DBMS_ASSERT.SIMPLE_SQL_NAME(p_src); END;
/
BEGIN cp('t', 'a'); cp(p_col => 'd', p_src => 'u'); END;
=> p: t.a u.d; q:

CREATE OR REPLACE FUNCTION isn(v VARCHAR2) RETURN NUMBER IS n NUMBER; BEGIN n := TO_NUMBER(v);
  RETURN 1; EXCEPTION WHEN VALUE_ERROR THEN RETURN 0; END;
/
INSERT INTO x SELECT isn(a), b FROM t;
=> p: / t.a; q: t.b
"""

MYSQL = """
DELIMITER $$
CREATE DEFINER = `me`@`host` PROCEDURE fill(IN c INT, OUT most INT) MODIFIES SQL DATA
BEGIN
  DECLARE done, v INT DEFAULT 0;
  DECLARE cur CURSOR FOR SELECT a + c FROM t WHERE b > 0;
  DECLARE CONTINUE HANDLER FOR NOT FOUND SET done = 1; # it's the end
  OPEN cur;
  each_row: LOOP FETCH cur INTO v; IF done THEN LEAVE each_row; END IF;
    INSERT INTO x VALUES (v, 0); END LOOP each_row;
  SELECT max(d) FROM u INTO most;
END$$
DELIMITER ;
CALL fill(1, @most); UPDATE x SET q = @most
=> p: t.a / t.b; q: u.d / t.b

SELECT @v := max(d) FROM u;
SET @name = 't', @sql = CONCAT('INSERT INTO x SELECT a, ? FROM ', @name);
PREPARE s FROM @sql; EXECUTE s USING @v; DEALLOCATE PREPARE s
=> p: t.a; q: u.d

INSERT INTO x SELECT @last, @last := a FROM t
=> p: t.a; q: t.a

CREATE TRIGGER g BEFORE INSERT ON x FOR EACH ROW SET NEW.q = NEW.p + 1;
INSERT INTO x (p) SELECT a FROM t
=> p: t.a; q: t.a

CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY DO INSERT INTO x SELECT k, d FROM u
=> p: u.k; q: u.d

CREATE TRIGGER g BEFORE INSERT ON x FOR EACH ROW SET NEW.q = NEW.p + 1; INSERT INTO x SELECT a,
  b FROM t;
=> p: t.a; q: t.a

CREATE TABLE y (p int, q int);
DELIMITER //
CREATE PROCEDURE l() BEGIN DECLARE v INT DEFAULT 0; DECLARE CONTINUE HANDLER FOR SQLEXCEPTION
  SET v = (SELECT MAX(d) FROM u); INSERT INTO y SELECT a, b FROM t; INSERT INTO x VALUES (v, 1);
  END//
=> p: u.d; q:
"""

SNOWFLAKE = """
CREATE PROCEDURE fill(source VARCHAR) RETURNS VARCHAR LANGUAGE SQL EXECUTE AS CALLER AS $$
DECLARE v INT; found RESULTSET;
BEGIN
  SELECT max(d) INTO :v FROM u;
  found := (SELECT a FROM IDENTIFIER(:source) WHERE b > 0);
  LET cur CURSOR FOR found;
  FOR r IN cur DO LET w := r.a; INSERT INTO x VALUES (:w, :v); END FOR;
  RETURN 'done';
EXCEPTION WHEN OTHER THEN RETURN SQLERRM;
END $$;
CALL fill('t')
=> p: t.a / t.b; q: u.d / t.b

EXECUTE IMMEDIATE $$ BEGIN
  FOR i IN 1 TO 3 DO EXECUTE IMMEDIATE 'INSERT INTO x SELECT a, ? FROM t' USING (i); END FOR;
END $$
=> p: t.a; q:

CREATE STREAM s ON TABLE u;
CREATE TASK load WHEN SYSTEM$STREAM_HAS_DATA('s') AS BEGIN INSERT INTO x SELECT k, d FROM s; END
=> p: u.k; q: u.d

INSERT INTO x SELECT a, 1 FROM t; SET most = (SELECT max(p) FROM x);
UPDATE x SET p = (SELECT max(d) FROM u); UPDATE x SET q = $most
=> p: u.d; q: t.a

CREATE PROCEDURE g() RETURNS TABLE (m INT, n INT) LANGUAGE SQL AS DECLARE r RESULTSET; BEGIN r
  := (SELECT a, b FROM t); RETURN TABLE(r); END; CALL g(); INSERT INTO x SELECT n, m FROM
  TABLE(RESULT_SCAN(LAST_QUERY_ID()));
=> p: t.b; q: t.a

CREATE PROCEDURE m() RETURNS INT AS BEGIN RETURN (SELECT MAX(d) FROM u); END; DECLARE v INT;
  BEGIN v := (CALL m()); INSERT INTO x VALUES (:v, 1); END;
=> p: u.d; q:

CREATE OR REPLACE PROCEDURE l(m STRING) RETURNS STRING LANGUAGE SQL AS 'BEGIN IF (m = ''T'')
  THEN INSERT INTO x SELECT a, b FROM t; ELSEIF (:m = ''U'') THEN INSERT INTO x SELECT k, d FROM
  u; END IF; RETURN ''ok''; END'; CALL l('U');
=> p: u.k; q: u.d

SELECT b, a FROM t; INSERT INTO x SELECT $1, $2 FROM TABLE(RESULT_SCAN(LAST_QUERY_ID()));
=> p: t.b; q: t.a
"""

BIGQUERY = """
CREATE PROCEDURE d.most(OUT v INT64) BEGIN SET v = (SELECT max(d) FROM u); END;
DECLARE n INT64; CALL d.most(n);
FOR r IN (SELECT a FROM t) DO
  EXECUTE IMMEDIATE FORMAT('INSERT INTO %s VALUES (@one, @two)', 'x') USING n AS two, r.a AS one;
END FOR
=> p: t.a; q: u.d

DECLARE a, n INT64 DEFAULT 0;
REPEAT SET n = n + 1; UNTIL n > (SELECT max(d) FROM u) END REPEAT;
INSERT INTO x SELECT a, n FROM t
=> p: t.a; q: / u.d

DECLARE s STRUCT<m INT64, n INT64>; SET s = (SELECT AS STRUCT MAX(a) AS m, MAX(b) AS n FROM t);
  INSERT INTO x VALUES (s.n, s.m);
=> p: t.b; q: t.a

DECLARE s DEFAULT (SELECT STRUCT(MAX(a) AS m, MAX(b) AS n) FROM t); INSERT INTO x SELECT s.n,
  s.m;
=> p: t.b; q: t.a

DECLARE ks ARRAY<STRUCT<m INT64, n INT64>>; SET ks = ARRAY(SELECT AS STRUCT k AS m, d AS n FROM
  u); INSERT INTO x SELECT z.n, z.m FROM UNNEST(ks) z;
=> p: u.d; q: u.k
"""

REDSHIFT = """
CREATE OR REPLACE PROCEDURE fill(low IN int) AS $$ DECLARE r RECORD; BEGIN
  SELECT INTO r * FROM u; INSERT INTO x SELECT a, r.d FROM t WHERE b > low; END; $$ LANGUAGE plpgsql
=> p: t.a / t.b; q: u.d / t.b
"""

DATABRICKS = """
CREATE PROCEDURE fill(IN low INT) LANGUAGE SQL SQL SECURITY INVOKER AS BEGIN
  DECLARE v INT DEFAULT (SELECT max(d) FROM u);
  FOR r AS SELECT a FROM t WHERE b > low DO SET v = v + 1; INSERT INTO x VALUES (r.a, v); END FOR;
END
=> p: t.a / t.b; q: u.d / t.b
"""

DUCKDB = """
INSERT INTO x SELECT a, 1 FROM t; SET VARIABLE most = (SELECT max(p) FROM x);
UPDATE x SET p = (SELECT max(d) FROM u); UPDATE x SET q = getvariable('most')
=> p: u.d; q: t.a
"""

SQLITE = """
.mode csv
CREATE TRIGGER g AFTER INSERT ON u FOR EACH ROW WHEN new.k > 0
BEGIN INSERT INTO x VALUES (new.d, 1); END
=> p: u.d / u.k; q: / u.k

WITH w AS (SELECT a, b FROM t) REPLACE INTO x SELECT * FROM w; PRAGMA foo; SELECT 1
=> p: t.a; q: t.b
"""

ALL = [
    ("postgres", POSTGRES + UNCALLED),
    ("tsql", TSQL),
    ("oracle", ORACLE),
    ("mysql", MYSQL),
    ("snowflake", SNOWFLAKE),
    ("bigquery", BIGQUERY),
    ("redshift", REDSHIFT),
    ("databricks", DATABRICKS),
    ("duckdb", DUCKDB),
    ("sqlite", SQLITE),
]


@pytest.mark.parametrize(
    ("dialect", "sql", "expected"),
    [
        pytest.param(d, *case, id=f"{d}-{at}")
        for d, text in ALL
        for at, case in enumerate(cases(text))
    ],
)
def test_lineage(dialect, sql, expected):
    project = load(sql, dialect)
    assert (summary(project), project.gaps) == (expected, ())
