"""The functions that we add to PostgreSQL."""

from lineage.compiler.dialects.base import HELPER_SCHEMA, Support

HLL_EXTENSION = Support("extension", None, "hll", "CREATE EXTENSION IF NOT EXISTS hll", "")


def _helper(name: str, parameters: str, rest: str) -> tuple[str, Support]:
    head = f"{HELPER_SCHEMA}.{name}({parameters})"
    create, drop = f"CREATE OR REPLACE FUNCTION {head}\n{rest}", f"DROP FUNCTION IF EXISTS {head}"
    return name, Support("function", HELPER_SCHEMA, name, create, drop)


HELPERS = dict(
    [
        _helper(
            "hll_arr_agg",
            "items anyarray",
            """RETURNS hll LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
SET search_path FROM CURRENT AS $$
  SELECT coalesce(hll_add_agg(hll_hash_text(item::text)), hll_empty()) FROM unnest(items) AS item
$$""",
        ),
        _helper(
            "fitted",
            "items text[], size integer",
            """RETURNS text[] LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE AS $$
  SELECT CASE WHEN count(pg_catalog.varchar(item, size + 4, false)) >= 0 THEN items END
  FROM unnest(items) AS item
$$""",
        ),
        _helper(
            "try_cast",
            "value anycompatible, type text, INOUT result anyelement",
            """LANGUAGE plpgsql STABLE AS $$
BEGIN
  IF type IS NULL THEN
    result := value;  -- the same cast, without planning a query for each value
  ELSE
    EXECUTE format('SELECT CAST($1 AS %s)', type) INTO result USING value;
  END IF;
EXCEPTION WHEN data_exception THEN
  result := NULL;
END
$$""",
        ),
    ]
)
