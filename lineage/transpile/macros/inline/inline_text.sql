substring(value, start) AS
  own.substr(value, start);

substring(value, start, size) AS
  own.substr(value, start, size);

left(value, size) AS
  own.substr(value, 1, CASE WHEN size < 0 THEN length(value) + size ELSE size END);

right(value, size) AS
  own.substr(value, CASE WHEN size < 0 THEN 1 - size WHEN size > length(value) THEN 1
    ELSE length(value) - size + 1 END);

lpad(value, size, fill) AS
  own.lpad(value, CASE WHEN size < 0 THEN 0 ELSE size END, fill);

rpad(value, size, fill) AS
  own.rpad(value, CASE WHEN size < 0 THEN 0 ELSE size END, fill);

reverse(value) AS
  own.reverse(value);

concat(texts...) AS
  own.concat_ws('', texts);

concat_ws(texts...) AS
  own.concat_ws(texts);

chr(code) AS
  own.chr(code);

lineage.parse_uuid(value) AS
  CASE WHEN regexp_full_match(value, '([[:xdigit:]]{4}-?){7}[[:xdigit:]]{4}')
       THEN regexp_replace(lower(replace(value, '-', '')), '(.{8})(.{4})(.{4})(.{4})', '\1-\2-\3-\4-')
       ELSE error('cannot read as a uuid: "' || value || '"') END;

split_part(value, separator, number) AS
  lineage.split_part(value, separator, number);

lineage.upper(value) AS
  upper(value);

list_transform(items, change) AS
  own.transform(items, change);

list_filter(items, test) AS
  own.filter(items, test);

len(items) AS
  own.cardinality(items);

list_count(items) AS
  len(lineage.present(items));

list_reduce(items, step) AS
  own.reduce(own.slice(items, 2, len(items)), items[1], step, lambda result: result);

list_reverse(items) AS
  own.reverse(items);

list_contains(items, wanted) AS
  len(list_filter(items, lambda item: item = wanted)) > 0;

list_slice(items, low, high) AS
  own.slice(items, low, greatest(least(high, len(items)) - low + 1, 0));

list_concat(one, other) AS
  own.concat(coalesce(one, []), coalesce(other, []));

list_append(items, item) AS
  own.concat(coalesce(items, []), [item]);

list_prepend(item, items) AS
  own.concat([item], coalesce(items, []));

list_position(items, wanted) AS
  lineage.positions(items, wanted)[1];

list_has_any(one, other) AS
  own.arrays_overlap(lineage.present(one), lineage.present(other));

list_has_all(items, wanted) AS
  len(own.array_except(lineage.present(wanted), items)) = 0;

list_join(items, separator) AS
  own.array_join(items, separator);

list_sum(items) AS
  own.reduce(items, 0e0, lambda total, item: total + item, lambda total: total);

list_sort(items, direction) AS
  CASE WHEN direction = 'ASC' THEN own.array_sort(items) ELSE own.reverse(own.array_sort(items)) END;

-- The first of the longest runs in a sorted list.
list_mode(items) AS
  invoke(lambda starts:
    invoke(lambda sizes: items[starts[CAST(own.array_position(sizes, own.array_max(lineage.present(sizes))) AS INTEGER)]],
      own.zip_with(list_slice(starts, 2, len(starts)), starts, lambda beyond, start: beyond - start)),
    list_filter(lineage.indexes(len(items) + 1), lambda place: items[place] IS DISTINCT FROM items[place - 1]));

range(low, beyond) AS
  lineage.series(low, beyond - 1, 1);

if(test, yes, no) AS
  CASE WHEN test THEN yes ELSE no END;

lineage.present(items) AS
  list_filter(items, lambda item: item IS NOT NULL);

-- The engines' own series counts down when the second bound is the lower.
lineage.series(low, high, step) AS
  CASE WHEN low IS NULL OR high IS NULL OR step IS NULL THEN NULL
       WHEN step = 0 THEN error('step size cannot equal zero')
       WHEN (step > 0 AND low > high) OR (step < 0 AND low < high) THEN []
       ELSE own.sequence(low, high, step) END;

lineage.indexes(size) AS
  CASE WHEN size > 0 THEN own.sequence(1, size) WHEN size <= 0 THEN [] END;

lineage.positions(items, wanted) AS
  CAST(list_filter(lineage.indexes(len(items)),
    lambda place: items[place] IS NOT DISTINCT FROM wanted) AS INTEGER[]);

lineage.join_texts(items, separator) AS
  list_join(items, separator);

lineage.joined(items, separator) AS
  CASE WHEN list_count(items) > 0 THEN list_join(items, separator) END;

-- NULL equals NULL inside an array, and comes after any value. This form holds no NULL.
lineage.array_key(items) AS
  list_transform(items, lambda item: pair(item IS NULL, lineage.present([item])));

-- The same sketch as on DuckDB.
lineage.hll_of(hashes) AS
  invoke(lambda sorted:
    CASE WHEN len(sorted) > 1024 OR sorted[1] = -1
         THEN list_prepend(-1, lineage.present(own.zip_with(sorted, list_prepend(-1, sorted),
           lambda hash, before: CASE WHEN shift_right(hash, 51) <> shift_right(before, 51) THEN hash END)))
         ELSE sorted END,
    own.array_sort(own.array_distinct(lineage.present(hashes))));

lineage.hll_merged(sketches) AS
  CASE WHEN list_count(sketches) > 0 THEN lineage.hll_of(own.flatten(lineage.present(sketches))) END;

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
