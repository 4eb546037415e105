-- Each function takes (a, b, s), and is compared with PostgreSQL on every row of arguments.

CREATE FUNCTION shadows(a int, b numeric, s text) RETURNS text LANGUAGE plpgsql AS $$
<<outer_block>>
DECLARE
    first ALIAS FOR $1;
    v CONSTANT int := first + 1;
    w v%TYPE DEFAULT 2.5;
BEGIN
    DECLARE v text := v || s;
    BEGIN
        first := coalesce(length(v), 9);
        shadows.b := outer_block.v;
        RETURN concat(v, '/', a, '/', b::int, '/', w);
    END;
END $$;

CREATE FUNCTION records(a int, b numeric, s text) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE r rates%ROWTYPE; other record;
BEGIN
    SELECT * INTO r FROM rates WHERE k = a;
    IF NOT FOUND THEN r.n := 1.005; END IF;
    SELECT count(*) AS size, 7 AS seven INTO other FROM rates WHERE label > r.label;
    RETURN r.n + other.size + other.seven;
END $$;

CREATE FUNCTION one_output(a int, b numeric, s text, OUT total rates.k%TYPE) AS $$
DECLARE spare int := 5;
BEGIN
    total := b;
    IF a IS NULL THEN RETURN; END IF;
    SELECT k INTO total, spare FROM rates WHERE k < a UNION SELECT 1 ORDER BY 1 DESC;
    total := total + coalesce(spare, 100);
END $$ LANGUAGE plpgsql;

CREATE FUNCTION stops(a int, b numeric, s text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE code varchar(1) NOT NULL := 'z';
BEGIN
    code := s;
    ASSERT a <> 4, 'four';
    CASE WHEN a > 0 THEN RETURN 6 / a; WHEN a = 0 THEN NULL; END CASE;
END $$;

CREATE FUNCTION next_rate(a int, b numeric, s text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE v text;
BEGIN
    SELECT DISTINCT label INTO v FROM rates WHERE k = a AND n > 2 ORDER BY label;
    IF v IS NULL AND a < 6 THEN RETURN next_rate(a + 1, b, s || '+'); END IF;
    RETURN v || s;
END $$;

CREATE FUNCTION share(n int) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF n = 0 THEN RAISE EXCEPTION 'no share of %', n USING HINT = 'ask for more'; END IF;
    RETURN (SELECT count(*) FROM rates) / n;
END $$;
CREATE FUNCTION share(n text, plus int DEFAULT 10) RETURNS int STRICT LANGUAGE plpgsql AS $$
BEGIN RETURN share(length(n)) + plus; END $$;
CREATE FUNCTION overloads(a int, b numeric, s text) RETURNS int LANGUAGE plpgsql AS $$
BEGIN
    IF a = 0 THEN RETURN share(s); END IF;
    RETURN share(a) + CASE WHEN a <> 1 THEN share(a - 1) ELSE 0 END;
END $$;

CREATE FUNCTION padded(value anyelement) RETURNS char(2) LANGUAGE plpgsql AS $$
BEGIN RETURN btrim(to_char(value::int, '000')); END $$;
CREATE FUNCTION patterns(a int, b numeric, s text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE letter text := '[a-q]'; pattern varchar;
BEGIN
    pattern := '^' || letter || E'\\w*$';
    IF s ~ pattern THEN RETURN padded(a) || padded('12'::text) || padded(b); END IF;
    RETURN letter;
END $$;

CREATE FUNCTION same(a int, b numeric, s text) RETURNS int LANGUAGE plpgsql AS 'BEGIN RETURN a; END';

CREATE FUNCTION prefers_variables(k int, b numeric, s text) RETURNS numeric LANGUAGE plpgsql AS $$
#variable_conflict use_variable
BEGIN RETURN sum(n) FROM rates WHERE rates.k = k; END $$;

CREATE FUNCTION null_record(a int, b numeric, s text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE r record;
BEGIN
    SELECT k, n INTO r FROM rates WHERE k = a;
    IF r IS NULL THEN RETURN -1; ELSIF r IS NOT NULL THEN RETURN 1; END IF;
    RETURN 0;
END $$;
