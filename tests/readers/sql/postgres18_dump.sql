\restrict example
SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE COLLATION public.bi (provider = builtin, locale = 'C.UTF-8');
CREATE EXTENSION IF NOT EXISTS btree_gist WITH SCHEMA public;
COMMENT ON EXTENSION btree_gist IS 'support for indexing common datatypes in GiST';
CREATE DOMAIN public.payload AS text CONSTRAINT nn NOT NULL
	CONSTRAINT payload_check CHECK ((VALUE IS JSON));
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.par (
    x integer,
    y integer
);
CREATE FUNCTION public.bump(p integer) RETURNS integer
    LANGUAGE sql
    BEGIN ATOMIC
 UPDATE public.par SET x = 1
   WHERE (par.y = bump.p)
   RETURNING WITH (OLD AS o) o.x;
END;
CREATE TABLE public.rooms (
    id integer NOT NULL,
    valid daterange NOT NULL,
    price integer CONSTRAINT price_given NOT NULL,
    a integer NOT NULL NO INHERIT,
    b integer,
    c integer CONSTRAINT c_nn NOT NULL
);
CREATE FUNCTION public.mrg() RETURNS text
    LANGUAGE sql
    BEGIN ATOMIC
 MERGE INTO public.par
    USING public.rooms r
    ON (r.id = par.x)
    WHEN NOT MATCHED BY SOURCE
     THEN DELETE
   RETURNING MERGE_ACTION() AS "merge_action";
END;
CREATE TABLE public.docs (
    id integer NOT NULL,
    doc jsonb,
    js json,
    raw text,
    bin bytea,
    k text,
    n integer,
    fallback text,
    path jsonpath,
    at timestamp with time zone,
    t time with time zone,
    shown boolean,
    twice integer GENERATED ALWAYS AS ((n * 2)),
    thrice integer GENERATED ALWAYS AS ((n * 3)),
    name text GENERATED ALWAYS AS (JSON_VALUE(doc, '$."name"' RETURNING text)) STORED,
    d json DEFAULT JSON_OBJECT('a' : 1 RETURNING json),
    who text DEFAULT SYSTEM_USER,
    CONSTRAINT is_json CHECK ((raw IS JSON OBJECT WITH UNIQUE KEYS))
);
CREATE FUNCTION public.name_of(p integer) RETURNS text
    LANGUAGE sql STABLE
    BEGIN ATOMIC
 SELECT JSON_VALUE(docs.doc, '$."name"' RETURNING text) AS "json_value"
    FROM public.docs
   WHERE (docs.id = name_of.p);
END;
CREATE FUNCTION public.wrap(p text) RETURNS json
    LANGUAGE sql
    RETURN JSON_OBJECT('a' : p RETURNING json);
CREATE TABLE public.chi (
    NOT NULL x,
    CONSTRAINT yy NOT NULL y,
    z integer
)
INHERITS (public.par);
CREATE MATERIALIZED VIEW public.mv AS
 SELECT JSON_QUERY(doc, '$' RETURNING jsonb WITHOUT WRAPPER KEEP QUOTES) AS "json_query"
   FROM public.docs
  WITH NO DATA;
CREATE TABLE public.pt (
    id integer NOT NULL,
    d date NOT NULL
)
PARTITION BY RANGE (d);
CREATE TABLE public.pt1 (
    id integer CONSTRAINT pt_id_not_null NOT NULL,
    d date CONSTRAINT pt_d_not_null NOT NULL
);
ALTER TABLE public.pt ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.pt_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.stays (
    id integer,
    room integer,
    during daterange,
    doc integer,
    u integer,
    s text
);
ALTER TABLE ONLY public.stays ALTER COLUMN s SET STORAGE EXTERNAL;
CREATE VIEW public.v_agg AS
 SELECT k,
    JSON_OBJECTAGG(raw : n ABSENT ON NULL WITH UNIQUE KEYS RETURNING jsonb) FILTER (WHERE shown) AS a,
    JSON_ARRAYAGG(raw FORMAT JSON ORDER BY n DESC, id NULL ON NULL RETURNING text) AS b,
    JSON_ARRAYAGG(n RETURNING json) AS c,
    any_value(fallback) AS d,
    json_agg_strict(n) AS e,
    jsonb_object_agg_unique_strict(raw, n) AS f
   FROM public.docs
  GROUP BY k;
CREATE VIEW public.v_build AS
 SELECT JSON_OBJECT(k : n, 'r' : raw FORMAT JSON ABSENT ON NULL WITH UNIQUE KEYS RETURNING jsonb) AS a,
    JSON_OBJECT( RETURNING json) AS b,
    JSON_OBJECT( RETURNING text) AS c,
    JSON_ARRAY(n, k, raw FORMAT JSON NULL ON NULL RETURNING character varying(40)) AS d,
    JSON_ARRAY( RETURNING json) AS e,
    ( SELECT JSON_ARRAYAGG(q.a RETURNING jsonb) AS "json_arrayagg"
           FROM ( SELECT rooms.price
                   FROM public.rooms
                  WHERE (rooms.id = docs.id)
                  ORDER BY rooms.b) q(a)) AS f,
    JSON(raw) AS g,
    JSON(bin FORMAT JSON ENCODING UTF8 WITH UNIQUE KEYS) AS h,
    JSON_SCALAR(at) AS i,
    JSON_SERIALIZE(js RETURNING bytea) AS j,
    JSON_SERIALIZE(raw FORMAT JSON RETURNING text) AS l,
    "json_object"(ARRAY[k, raw]) AS m,
    JSON_OBJECT('a' : JSON_OBJECT('b' : JSON_ARRAY(n RETURNING json) RETURNING json), (k || 'x'::text) : (n)::text RETURNING json) AS o,
    ( SELECT JSON_ARRAYAGG(q.a FORMAT JSON RETURNING json) AS "json_arrayagg"
           FROM ( SELECT stays.s
                   FROM public.stays) q(a)) AS p
   FROM public.docs;
CREATE VIEW public.v_fn AS
 SELECT public.name_of(id) AS a,
    public.wrap(s) AS b
   FROM public.stays;
CREATE VIEW public.v_inv WITH (security_invoker='true') AS
 SELECT id
   FROM public.docs;
CREATE VIEW public.v_is AS
 SELECT (raw IS JSON) AS a,
    (NOT (raw IS JSON ARRAY)) AS b,
    (k IS JSON SCALAR) AS c,
    (js IS JSON OBJECT WITH UNIQUE KEYS) AS d,
    (bin IS JSON) AS e
   FROM public.docs;
CREATE VIEW public.v_misc AS
 SELECT (at AT LOCAL) AS a,
    ((t AT LOCAL))::text AS b,
    ((at AT LOCAL) AT TIME ZONE k) AS c,
    SYSTEM_USER AS d,
    ((((n + 1000) + 31) + 7) + 1) AS e,
    ( SELECT max(unnamed_subquery.price) AS max
           FROM ( SELECT rooms.price
                   FROM public.rooms) unnamed_subquery) AS f,
    array_sample(ARRAY[n], 1) AS g,
    date_add(at, '1 day'::interval, k) AS h,
    casefold(k) AS i,
    uuidv7() AS j,
    random(1, n) AS l,
    xmltext(k) AS m,
    XMLSERIALIZE(DOCUMENT (raw)::xml AS text INDENT) AS o,
    XMLSERIALIZE(CONTENT (raw)::xml AS text NO INDENT) AS p,
    'infinity'::interval AS q,
    (k COLLATE pg_c_utf8) AS r,
    to_bin(n) AS s,
    array_sort(ARRAY[n]) AS u,
    pg_input_is_valid(k, 'int'::text) AS w
   FROM public.docs;
CREATE VIEW public.v_names AS
 SELECT JSON_OBJECT(t.value : t.path, t.error : t.value, 'x' :
        CASE
            WHEN (t.empty IS NULL) THEN t.value
            ELSE NULL::text
        END, 'i' : (t.format IS JSON), 'm' : t.value, 'n' : NULL::text RETURNING json) AS a,
    JSON_VALUE(t.passing, '$' PASSING t.passing AS passing RETURNING text DEFAULT NULL::unknown ON EMPTY) AS b,
    JSON_ARRAY(t.format, t.error, t.keep RETURNING json) AS c,
    ((t.at AT LOCAL) AT TIME ZONE t.keep) AS z,
    ((((1000.0001 + (255)::numeric) + (2)::numeric) + '10000000000'::numeric) + (15)::numeric) AS num,
    '00011111'::"bit" AS bits
   FROM ( SELECT docs.k AS value,
            docs.raw AS path,
            docs.fallback AS error,
            docs.n AS empty,
            docs.k AS format,
            docs.doc AS passing,
            docs.k AS keep,
            docs.doc AS columns,
            docs.at
           FROM public.docs) t,
    LATERAL JSON_TABLE(
            t.columns, '$' AS json_table_path_0
            COLUMNS (
                path path PATH '$',
                nested text PATH '$."nested"',
                "exists" integer EXISTS PATH '$."exists"',
                columns text PATH '$."columns"'
            )
        ) j
  WHERE false;
CREATE VIEW public.v_query AS
 SELECT JSON_QUERY(doc, '$."a"' RETURNING jsonb WITHOUT WRAPPER KEEP QUOTES) AS a,
    JSON_QUERY(doc, '$."a"' RETURNING text WITH CONDITIONAL WRAPPER KEEP QUOTES EMPTY ARRAY ON EMPTY EMPTY OBJECT ON ERROR) AS b,
    JSON_QUERY(doc, '$."a"' RETURNING integer[] WITHOUT WRAPPER OMIT QUOTES) AS c,
    JSON_QUERY(doc, '$' PASSING raw FORMAT JSON AS r RETURNING bytea WITH UNCONDITIONAL WRAPPER KEEP QUOTES) AS d,
    JSON_EXISTS(doc, '$."a"?(@ > $"x")' PASSING n AS x UNKNOWN ON ERROR) AS e
   FROM public.docs
  WHERE JSON_EXISTS(js, 'strict $."b"' TRUE ON ERROR);
CREATE VIEW public.v_table AS
 SELECT d.id,
    j.pos,
    j.sku,
    j."Qty",
    j.tags,
    j.txt,
    j.has,
    j.last,
    j.part,
    j.path,
    j.nested
   FROM public.docs d,
    LATERAL JSON_TABLE(
            d.doc, '$."items"[*]' AS root
            PASSING
                d.n AS "least"
            COLUMNS (
                pos FOR ORDINALITY,
                sku text PATH '$."sku"' DEFAULT 'x'::text ON EMPTY ERROR ON ERROR,
                "Qty" numeric(5,1) PATH '$."Qty"',
                tags jsonb PATH '$."tags"' WITH UNCONDITIONAL WRAPPER KEEP QUOTES,
                txt text FORMAT JSON PATH '$."t"' WITHOUT WRAPPER OMIT QUOTES EMPTY ARRAY ON ERROR,
                has boolean EXISTS PATH '$."x"' UNKNOWN ON ERROR,
                last text PATH '$."last"',
                NESTED PATH '$."parts"[*]' AS parts
                COLUMNS (
                    part integer PATH '$',
                    NESTED PATH '$."z"' AS json_table_path_0
                    COLUMNS (
                        path timestamp with time zone PATH '$."path"',
                        nested integer[] PATH '$."nested"' WITHOUT WRAPPER KEEP QUOTES
                    )
                )
            ) ERROR ON ERROR
        ) j;
CREATE VIEW public.v_table2 AS
 SELECT j.a,
    j.b
   FROM (public.docs
     LEFT JOIN LATERAL JSON_TABLE(
            docs.raw FORMAT JSON, '$[*]' AS json_table_path_0
            COLUMNS (
                a integer PATH '$."a"',
                b text PATH '$."b"'
            )
        ) j ON (true));
CREATE VIEW public.v_table3 AS
 SELECT "json_table".a
   FROM public.docs,
    LATERAL JSON_TABLE(
            docs.js, '$[*]' AS json_table_path_0
            COLUMNS (
                a integer PATH '$."a"'
            )
        );
CREATE VIEW public.v_value2 AS
 SELECT JSON_VALUE(doc, '$."a"' RETURNING text) AS a,
    JSON_VALUE(doc, '$."a"[$"i"]' PASSING n AS i, k AS "Key" RETURNING numeric(8,2) DEFAULT ((1 + 2))::numeric(8,2) ON EMPTY ERROR ON ERROR) AS b,
    JSON_VALUE(raw FORMAT JSON, path RETURNING timestamp with time zone DEFAULT '2000-01-01 00:00:00+00'::timestamp with time zone ON ERROR) AS c,
    JSON_VALUE(js, (k)::jsonpath RETURNING text) AS "json_value"
   FROM public.docs;
CREATE VIEW public.v_win AS
 SELECT JSON_ARRAYAGG(n RETURNING json) OVER (PARTITION BY k) AS a,
    JSON_OBJECTAGG(k : n RETURNING json) OVER w AS b
   FROM public.docs
  WINDOW w AS (ORDER BY id);
ALTER TABLE ONLY public.pt ATTACH PARTITION public.pt1 FOR VALUES FROM ('2020-01-01') TO ('2021-01-01');
SELECT * FROM pg_catalog.pg_restore_relation_stats(
	'version', '180006'::integer,
	'schemaname', 'public',
	'relname', 'par',
	'relpages', '1'::integer,
	'reltuples', '2'::real,
	'relallvisible', '0'::integer,
	'relallfrozen', '0'::integer
);
SELECT * FROM pg_catalog.pg_restore_attribute_stats(
	'version', '180006'::integer,
	'schemaname', 'public',
	'relname', 'par',
	'attname', 'x',
	'inherited', 'f'::boolean,
	'null_frac', '0'::real,
	'avg_width', '4'::integer,
	'n_distinct', '-1'::real,
	'histogram_bounds', '{1,3}'::text,
	'correlation', '1'::real
);
SELECT * FROM pg_catalog.pg_restore_attribute_stats(
	'version', '180006'::integer,
	'schemaname', 'public',
	'relname', 'par',
	'attname', 'x',
	'inherited', 't'::boolean,
	'null_frac', '0'::real,
	'avg_width', '4'::integer,
	'n_distinct', '-1'::real,
	'histogram_bounds', '{1,3}'::text,
	'correlation', '1'::real
);
CREATE INDEX docs_json_value_idx ON public.docs USING btree (JSON_VALUE(doc, '$."x"' RETURNING integer));
ALTER TABLE ONLY public.docs
    ADD CONSTRAINT docs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.rooms
    ADD CONSTRAINT rooms_pkey PRIMARY KEY (id, valid WITHOUT OVERLAPS);
ALTER TABLE ONLY public.rooms
    ADD CONSTRAINT rooms_price_valid_key UNIQUE (price, valid WITHOUT OVERLAPS);
ALTER TABLE ONLY public.stays
    ADD CONSTRAINT stays_u_key UNIQUE NULLS NOT DISTINCT (u);
ALTER TABLE public.rooms
    ADD CONSTRAINT b_given NOT NULL b NOT VALID;
ALTER TABLE public.docs
    ADD CONSTRAINT has CHECK (JSON_EXISTS(doc, '$."a"')) NOT ENFORCED;
ALTER TABLE ONLY public.stays
    ADD CONSTRAINT stays_doc_fkey FOREIGN KEY (doc) REFERENCES public.docs(id) NOT ENFORCED;
ALTER TABLE ONLY public.stays
    ADD CONSTRAINT stays_room_during_fkey FOREIGN KEY (room, PERIOD during) REFERENCES public.rooms(id, PERIOD valid);
GRANT MAINTAIN ON TABLE public.docs TO PUBLIC;
\unrestrict example
