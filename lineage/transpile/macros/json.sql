-- JSON is taken apart as text. An engine's own parser would pass numbers through floats, take the
-- first of two equal keys, and lay out in its own way what it returns.

-- A pattern for a whole value or member. Beyond 64 levels it takes all the rest of the text.
json_part_pattern() AS
  '(?:[^][{}",]|"(?:[^"\\]|\\.)*"|[[{]'
  || repeat('(?:[^][{}"]|"(?:[^"\\]|\\.)*"|[[{]', 64) || '(?s:.*)' || repeat('(?:[]}]|$))*', 64)
  || '(?:[]}]|$))+';

json_split(inside) AS
  regexp_extract_all(inside, lineage.json_part_pattern());

bare(document) AS
  regexp_replace(regexp_replace(document, '^\s+', '', 'g'), '\s+$', '', 'g');

json_kind(document) AS
  CASE regexp_extract(document, '\S') WHEN '{' THEN 'object' WHEN '[' THEN 'array' WHEN '"' THEN 'string'
       WHEN 't' THEN 'boolean' WHEN 'f' THEN 'boolean' WHEN 'n' THEN 'null'
       ELSE CASE WHEN document IS NOT NULL THEN 'number' END END;

json_of_kind(document, wanted) AS
  CASE WHEN lineage.json_kind(document) <> wanted THEN error('expected a JSON ' || wanted)
       ELSE document END;

-- The elements of an array, or the members of an object.
json_parts(document) AS
  invoke(lambda parts:
    CASE WHEN parts[-1] <> 'end' THEN error('cannot read JSON that is more than 64 levels deep')
         ELSE list_transform(parts[1:len(parts) - 1], lambda part: lineage.bare(part)) END,
    lineage.json_split(regexp_replace(document, '^\s*[[{]\s*|[]}]\s*$', '', 'g') || ',end'));

json_name(member) AS
  lineage.json_unquoted(regexp_extract(member, '"[^"\\]*(?:\\.[^"\\]*)*"'));

json_value(member) AS
  regexp_replace(member, '^"[^"\\]*(?:\\.[^"\\]*)*"\s*:\s*', '', 'g');

json_last_named(document, name) AS
  CASE WHEN lineage.json_kind(document) = 'object' THEN lineage.json_value(
    list_filter(lineage.json_parts(document), lambda member: lineage.json_name(member) = name)[-1]) END;

json_first_part(rest) AS
  invoke(lambda part:
    CASE WHEN part = rest THEN error('cannot read JSON that is more than 64 levels deep')
         ELSE regexp_replace(part, '\s+$', '') END,
    regexp_extract(rest, '^' || lineage.json_part_pattern()));

-- The same in one pass, for a name that has one spelling. It is marked, so that the pattern is fixed.
json_last_marked(document, quoted) AS
  replace(
    lineage.json_first_part(regexp_replace(replace(document, quoted, '"' || chr(1) || '"'),
      '^\s*\{(?:' || lineage.json_part_pattern() || '(?:,|$))*(?:\s*"\x01"\s*:\s*|$)', '')),
    '"' || chr(1) || '"', quoted);

-- Most names are there only once. Then DuckDB's faster parser is right for a plain value.
json_member(document, name) AS
  CASE WHEN NOT regexp_full_match(name, '[A-Za-z_][\w -]*')
         OR (contains(document, '\') AND regexp_matches(document, '\\u00[2-7]'))
       THEN lineage.json_last_named(document, name)
       ELSE invoke(lambda found:
         CASE WHEN found IS NULL THEN NULL
              WHEN document LIKE '%"' || name || '"%"' || name || '"%'
              THEN lineage.json_last_marked(document, '"' || name || '"')
              WHEN starts_with(found, '"') AND NOT contains(document, '\') THEN found
              WHEN regexp_full_match(found, '[a-z]+|-?[1-9]\d*') THEN found
              ELSE lineage.json_first_part(
                regexp_replace(split_part(document, '"' || name || '"', 2), '^\s*:\s*', '')) END,
         CAST(json_extract(document, '/' || name) AS VARCHAR)) END;

json_element(document, place) AS
  CASE WHEN lineage.json_kind(document) = 'array'
       THEN lineage.json_parts(document)[CASE WHEN place < 0 THEN place ELSE CAST(place AS BIGINT) + 1 END] END;

json_child(document, step) AS
  CASE WHEN lineage.json_kind(document) = 'object' THEN lineage.json_member(document, step)
       WHEN regexp_full_match(step, '\s*[-+]?0*\d{1,9}')
       THEN lineage.json_element(document, CAST(lineage.bare(step) AS INTEGER)) END;

json_path(document, steps) AS
  CASE WHEN steps IS NOT NULL THEN list_reduce(list_prepend(lineage.bare(document), steps),
    lambda reached, next: lineage.json_child(reached, next)) END;

json_text(value) AS
  CASE WHEN starts_with(value, '"') THEN lineage.json_unquoted(value) ELSE nullif(value, 'null') END;

json_unquoted(string) AS
  CASE WHEN NOT contains(string, '\') THEN substring(string, 2, length(string) - 2)
       WHEN contains(replace(string, '\\', ''), '\u0000') THEN error('\u0000 cannot be converted to text')
       ELSE lineage.json_unescaped(string) END;

json_unescaped(string) AS
  json_extract_string(string, '$');

json_escaped(value) AS
  CAST(to_json(CAST(value AS VARCHAR)) AS VARCHAR);

-- PostgreSQL escapes only control characters, and with digits in lower case.
json_string(value) AS
  invoke(lambda string:
    CASE WHEN contains(string, '\u')
         THEN lineage.json_joined(list_transform(regexp_extract_all(string, '\\uD...\\u....|\\u....|\\.|[^\\]+'),
           lambda piece: CASE WHEN starts_with(piece, '\uD') THEN lineage.json_unescaped('"' || piece || '"')
                              WHEN starts_with(piece, '\') THEN lower(piece) ELSE piece END))
         ELSE string END,
    lineage.json_escaped(value));

json_joined(pieces) AS
  CASE WHEN pieces IS NOT NULL THEN coalesce(list_aggregate(pieces, 'string_agg', ''), '') END;

json_has(document, name) AS
  CASE WHEN name IS NULL THEN NULL
       WHEN lineage.json_kind(document) = 'object' THEN lineage.json_member(document, name) IS NOT NULL
       ELSE len(list_filter(
         CASE WHEN lineage.json_kind(document) = 'array' THEN lineage.json_parts(document)
              WHEN document IS NOT NULL THEN [lineage.bare(document)] END,
         lambda item: CASE WHEN starts_with(item, '"') THEN lineage.json_unquoted(item) = name END)) > 0 END;

json_boolean(document) AS
  CAST(lineage.bare(lineage.json_of_kind(document, 'boolean')) AS BOOLEAN);

json_float(value) AS
  CASE WHEN value LIKE '%N' OR value LIKE '%y' THEN '"' || value || '"' ELSE value END;

json_moment(written) AS
  '"' || regexp_replace(regexp_replace(written, '^(\S+) (\d)', '\1T\2', 'g'), '(:.*[-+]\d\d)$', '\1:00', 'g') || '"';

json_array(items, separator) AS
  '[' || lineage.join_texts(list_transform(items, lambda item: coalesce(item, 'null')), separator) || ']';

-- As json_agg lays out rows and arrays.
json_lines(items) AS
  regexp_replace(lineage.json_array(list_transform(items, lambda item: chr(10) || ' ' || item), ', '),
    '^\[\n ', '[', 'g');

-- DuckDB also reads a trailing comma, NaN and Infinity.
json_syntax(value) AS
  CASE WHEN regexp_matches(regexp_replace(value, '"([^"\\]|\\.)*"', '""', 'g'), '(?i),\s*[]}]|nan|inf')
       THEN error('invalid input syntax for JSON: ' || value) ELSE value END;
