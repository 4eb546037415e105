json_step(name) AS
  '/' || replace(replace(name, '~', '~0'), '/', '~1');

json_member(document, name) AS
  CASE WHEN json_type(document) = 'OBJECT' THEN json_extract(document, lineage.json_step(name)) END;

json_element(document, place) AS
  json_extract(document, '$[' || CASE WHEN place < 0 THEN '#' ELSE '' END || place || ']');

json_elements(document) AS
  json_extract(document, '$[*]');

json_path(document, steps) AS
  CASE WHEN list_count(steps) < len(steps) THEN NULL
       WHEN len(steps) = 0 THEN document
       WHEN len(list_filter(steps, lambda step: regexp_full_match(step, '-\d+|0\d+'))) > 0
       THEN error('cannot follow a JSON path with a negative or padded subscript')
       ELSE json_extract(document, list_aggregate(
         list_transform(steps, lambda step: lineage.json_step(step)), 'string_agg', '')) END;

-- DuckDB lays out an object or an array in its own way, so that text would differ.
json_text(document) AS
  CASE WHEN json_type(document) IN ('OBJECT', 'ARRAY')
       THEN error('cannot give the text of a JSON object or array; take it with -> and not ->>')
       ELSE json_extract_string(document, '$') END;

json_has(document, name) AS
  CASE WHEN name IS NULL THEN NULL
       WHEN json_type(document) = 'OBJECT' THEN list_contains(json_keys(document), name)
       WHEN json_type(document) = 'ARRAY' THEN list_contains(json_extract(document, '$[*]'), to_json(name))
       ELSE json_extract(document, '$') = to_json(name) END;

json_kind(document) AS
  CASE WHEN json_type(document) IN ('BIGINT', 'UBIGINT', 'HUGEINT', 'DOUBLE') THEN 'number'
       ELSE replace(lower(json_type(document)), 'varchar', 'string') END;

json_of_type(document, wanted) AS
  CASE WHEN json_type(document) <> wanted THEN error('expected a JSON ' || lower(wanted))
       ELSE document END;

json_boolean(document) AS
  CAST(CAST(lineage.json_of_type(document, 'BOOLEAN') AS VARCHAR) AS BOOLEAN);

json_float(value) AS
  CASE WHEN value LIKE '%N' OR value LIKE '%y' THEN to_json(value) ELSE CAST(value AS JSON) END;

-- jsonb keeps shorter keys first.
jsonb_order(names) AS
  list_transform(list_sort(list_transform(names, lambda name: row(strlen(name), name))),
    lambda pair: pair[2]);

-- DuckDB also reads a trailing comma, NaN and Infinity.
json_syntax(value) AS
  CASE WHEN regexp_matches(regexp_replace(value, '"([^"\\]|\\.)*"', '""', 'g'), '(?i),\s*[]}]|nan|inf')
       THEN error('invalid input syntax for JSON: ' || value) ELSE value END;

json_moment(moment) AS
  to_json(regexp_replace(replace(CAST(moment AS VARCHAR), ' ', 'T'), '[-+]\d\d$', '\0:00'));
