array_text(items) AS
  '{' || lineage.join_texts(list_transform(items, lambda item:
    CASE WHEN item IS NULL THEN 'NULL'
         WHEN regexp_matches(item, '(?i)^(null)?$|[{}",\\\s]')
         THEN '"' || regexp_replace(item, '["\\]', '\\\0', 'g') || '"'
         ELSE item END), ',') || '}';

parse_array(value) AS
  CASE WHEN regexp_full_match(value,
         '(?s)\s*\{(\s*|\s*("([^"\\]|\\.)*"\s*|[^{}",\\\s][^{}",\\]*)(,\s*("([^"\\]|\\.)*"\s*|[^{}",\\\s][^{}",\\]*))*)\}\s*')
       THEN list_transform(
         regexp_extract_all(value, '(?s)"(?:[^"\\]|\\.)*"|[^{}",\s](?:[^{}",]*[^{}",\s])?'),
         lambda item:
           CASE WHEN item LIKE '"%' THEN regexp_replace(item, '(?s)^"|"$|\\(.)', '\1', 'g')
                WHEN lower(item) <> 'null' THEN item END)
       ELSE error('cannot read as an array of one dimension: "' || value || '"') END;

-- DuckDB's own function takes only a literal for the separator.
join_texts(items, separator) AS
  CASE WHEN items IS NOT NULL AND separator IS NOT NULL THEN coalesce(substring(
    list_aggregate(list_transform(items, lambda item: separator || item), 'string_agg', ''),
    length(separator) + 1), '') END;

concatenate(one, other) AS
  CASE WHEN one IS NOT NULL OR other IS NOT NULL THEN list_concat(one, other) END;

holds_all(items, wanted) AS
  CASE WHEN items IS NOT NULL
       THEN list_has_all(items, wanted) AND list_count(wanted) = len(wanted) END;

-- ANY and ALL over the outcomes of a comparison, of which some may be NULL.
any_true(tests) AS
  CASE WHEN list_contains(tests, true) THEN true WHEN list_count(tests) = len(tests) THEN false END;

all_true(tests) AS
  CASE WHEN list_contains(tests, false) THEN false WHEN list_count(tests) = len(tests) THEN true END;

-- DuckDB counts a negative subscript from the end.
slice(items, low, high) AS
  CASE WHEN low IS NOT NULL AND high IS NOT NULL THEN items[greatest(low, 1):greatest(high, 0)] END;

series_step(step) AS
  CASE WHEN step = -step THEN error('step size cannot equal zero') ELSE step END;

positions(items, wanted) AS
  list_filter(
    list_transform(items, lambda item, place:
      CASE WHEN item IS NOT DISTINCT FROM wanted THEN CAST(place AS INTEGER) END),
    lambda place: place IS NOT NULL);
