-- Java keeps a frame on its stack for each round of a repeat, unless that is possessive.
lineage.json_split(inside) AS
  own.regexp_extract_all(inside,
    '(?:[^\]\[{}",]++|"(?:[^"\\]++|\\.)*+"|[\[{]'
    || repeat('(?:[^\]\[{}"]++|"(?:[^"\\]++|\\.)*+"|[\[{]', 64) || '(?s:.*)' || repeat('(?:[\]}]|\z))*+', 64)
    || '(?:[\]}]|\z))++', 0);

lineage.json_member(document, name) AS
  lineage.json_last_named(document, name);

-- As for DuckDB, but with fewer lambdas, of which Spark resolves only a hundred in a row.
lineage.last_of_each(items, ranks) AS
  invoke(lambda sorted:
    own.flatten(own.zip_with(sorted, own.slice(sorted, 2, len(sorted)), lambda one, next:
      CASE WHEN left(one, -9) IS DISTINCT FROM left(next, -9) THEN [items[CAST(right(one, 9) AS INTEGER)]] ELSE [] END)),
    own.array_sort(own.zip_with(ranks, lineage.indexes(len(ranks)), lambda rank, place: rank || lineage.nine_digits(place))));

lineage.json_joined(pieces) AS
  list_join(pieces, '');

lineage.json_syntax(value) AS
  CASE WHEN json_valid(value) THEN value ELSE error('invalid input syntax for JSON: ' || value) END;
